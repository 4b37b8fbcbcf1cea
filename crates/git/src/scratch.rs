//! Throwaway repositories that lyx makes for itself: to replay a run in, and for the demo.

use std::path::Path;

use sys::{IoContext, Result, fs};

use crate::hook_names::{COMMIT_HOOKS, OTHER_HOOKS};
use crate::worktrees::GIT_CRYPT;
use crate::{Branch, CommitId, Git, TreeId};

impl Git {
    /// Makes an empty repository in which the user's hooks, signing and line-ending settings do not apply.
    pub fn init_plain(folder: &Path, branch: &Branch) -> Result<Self> {
        fs::make_folder(folder)?;
        let git = Self::at(folder);
        git.call(["init", "--quiet", "--template=", "--initial-branch", &branch.0]).run()?;
        git.configure([("core.hooksPath", "/dev/null"), ("commit.gpgSign", "false"), ("core.autocrlf", "false")])?;
        let path = folder.join(".git/config");
        let hooks = config_disabling_hooks(COMMIT_HOOKS.into_iter().chain(OTHER_HOOKS));
        fs::write(&path, fs::read_text(&path)? + &hooks)?;
        Ok(git)
    }

    /// Makes a repository at `folder` that borrows this one's objects, settings and commit hooks, and shares no ref
    /// with it. Its HEAD is detached at `head`, and nothing is checked out.
    pub fn scratch_copy(&self, folder: &Path, head: &CommitId) -> Result<Self> {
        let ours = folder.join(".git");
        let theirs = self.git_dirs()?.common;
        fs::make_folder(folder)?;
        let copy = Self::at(folder);
        let format = if head.0.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        copy.call(["init", "--quiet", "--template=", format]).envs([("GIT_DEFAULT_REF_FORMAT", "files")]).run()?;
        fs::write(&ours.join("objects/info/alternates"), format!("{}\n", theirs.join("objects").display()))?;
        for name in ["shallow", "info/exclude", "info/attributes"] {
            fs::read(&theirs.join(name))?.map(|content| fs::write(&ours.join(name), content)).transpose()?;
        }
        self.git_crypt_keys()?.map(|keys| fs::link(&keys, &ours.join(GIT_CRYPT))).transpose()?;

        // Only the commit hooks are kept. The others may have effects outside the repository, and a replay must not.
        let hooks = self.folder().join(self.hooks_folder()?);
        for hook in COMMIT_HOOKS.map(|name| hooks.join(name)).into_iter().filter(|hook| hook.is_file()) {
            // Called by its own path, since a hook may look for its helpers beside itself.
            let quoted = shell_words::quote(&hook.to_string_lossy()).into_owned();
            let wrapper = ours.join("hooks").join(fs::name_of(&hook));
            fs::write(&wrapper, format!("#!/bin/sh\nexec {quoted} \"$@\"\n"))?;
            hook.metadata()
                .and_then(|found| std::fs::set_permissions(&wrapper, found.permissions()))
                .cannot("copy", &hook)?;
        }
        // What stands after an include overrides it, so these go into an include of their own. Git ignores an
        // included `refStorage`, and libgit2 does not.
        let overrides = "[core]\nbare = false\nsparseCheckout = false\n[commit]\ngpgSign = false\n\
                         [extensions]\nrefStorage = files\n";
        fs::write(&ours.join("overrides"), config_disabling_hooks(OTHER_HOOKS) + overrides)?;
        let paths = [theirs.join("config"), ours.join("overrides"), ours.join("hooks"), theirs.join("lfs")]
            .map(|path| path.to_string_lossy().into_owned());
        copy.call(["config", "--file", ".git/overrides", "core.hooksPath", &paths[2]]).run()?;
        copy.configure([("lfs.storage", &paths[3]), ("include.path", &paths[0]), ("include.path", &paths[1])])?;
        copy.call(["update-ref", "--no-deref", "HEAD", &head.0]).run()?;
        Ok(copy)
    }

    /// Applies `patch` to HEAD's tree in a separate index, and returns the new tree. The inner error is git's message
    /// if the patch does not apply.
    pub fn tree_with_patch(&self, patch: &[u8]) -> Result<Result<TreeId, String>> {
        let path = self.private_path("lyx-patched-index")?;
        let index = [("GIT_INDEX_FILE", &path)];
        self.call(["read-tree", "HEAD"]).envs(index).run()?;
        let apply = self.call(["apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace"]);
        let applied = apply.envs(index).input(patch).expecting(&[0, 1, 128])?;
        if applied.code != 0 {
            return Ok(Err(applied.stderr));
        }
        self.call(["write-tree"]).envs(index).line().map(|tree| Ok(TreeId(tree)))
    }

    /// Makes the index and the files those of `tree`. HEAD and a merge in progress stay as they are.
    pub fn check_out_tree(&self, tree: &TreeId) -> Result<()> {
        self.call(["read-tree", "--reset", "-u", &tree.0]).run()
    }

    /// Adds these keys and values to the repository's config.
    fn configure<const N: usize>(&self, settings: [(&str, &str); N]) -> Result<()> {
        settings.into_iter().try_for_each(|(key, value)| self.call(["config", "--add", key, value]).run())
    }
}

/// Returns the text of a git config that disables these hooks.
fn config_disabling_hooks<'a>(hooks: impl IntoIterator<Item = &'a str>) -> String {
    hooks.into_iter().map(|hook| format!("[hook \"{hook}\"]\nenabled = false\n")).collect()
}
