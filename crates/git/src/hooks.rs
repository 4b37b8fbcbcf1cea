//! The repository's commit hooks, apart from a commit.

use sys::{Result, Variables, fs};

use crate::Git;

impl Git {
    /// This git, whose commits run their hooks with these changes to the environment.
    #[must_use]
    pub fn with_hook_variables(mut self, variables: Variables) -> Self {
        self.hook_variables = variables;
        self
    }

    /// Whether a commit here may run a hook that can refuse it. From git 2.54 on, hooks may stand in the config too.
    pub fn has_commit_hooks(&self) -> Result<bool> {
        let folder = self.location()?.common.join("hooks");
        let has_a_file = ["pre-commit", "commit-msg"].iter().any(|hook| folder.join(hook).exists());
        let configured =
            || self.call(["config", "--null", "--get-regexp", r"^(core\.hookspath|hook\..*)$"]).optional_line();
        Ok(has_a_file || configured()?.is_some())
    }

    /// Runs the hooks that can refuse a commit, with nothing staged. Gives the words of each one that fails.
    pub fn try_commit_hooks(&self) -> Result<Vec<String>> {
        let message = self.private_path("COMMIT_EDITMSG")?;
        fs::replace_via(&self.location()?.private, &message, "chore: try the hooks\n")?;
        let mut refusals = Vec::new();
        for (hook, argument) in [("pre-commit", None), ("commit-msg", Some(&message))] {
            let call = self.call(["hook", "run", "--ignore-missing", hook, "--"]).args(argument);
            // Git passes the hook's own exit code on.
            let output = call.variables(&self.hook_variables).expecting(&Vec::from_iter(0..=255))?;
            refusals.extend((output.code != 0).then_some(output.stderr));
        }
        Ok(refusals)
    }
}
