//! Choosing the environment variables that are part of a pass key. If all of them were, no pass would outlive its
//! shell.

use std::collections::BTreeSet;

use lazy_regex::{regex, regex_is_match};
use sys::text::digest;

use super::PassKeyContext;
use crate::runner::TestRunner;

/// The prefixes of the variables that affect any program.
const GENERAL_VARIABLES: [&str; 3] = ["TZ", "LANG", "LC_"];
/// The word that marks code which may read any variable, because it computes a variable's name or lists them all.
pub(super) const ANY_VARIABLE: &str = "environ";

impl PassKeyContext<'_> {
    /// Returns a hash of the platform, the sandbox, and the variables that count: those that affect `runner`, those in
    /// the settings, and those that `words` name, in full or up to an underscore. `words` are taken from the code.
    pub(super) fn environment<'a>(&self, runner: TestRunner, words: impl IntoIterator<Item = &'a str>) -> String {
        let words = BTreeSet::from_iter(words);
        let reads_any = [ANY_VARIABLE, "environb", "getenv", "expandvars", "BaseSettings", "decouple", "environs"]
            .iter()
            .any(|it| words.contains(it));
        let counts = |name: &str| {
            let is_listed = |it: &String| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start));
            let mut starts = name.match_indices('_').filter_map(|(at, _)| name.get(..=at)).chain([name]);
            GENERAL_VARIABLES.iter().chain(runner.variables()).any(|start| name.starts_with(start))
                || self.settings.variables.iter().any(is_listed)
                || starts.any(|start| start.len() > 1 && words.contains(start))
                || (reads_any
                    && !regex_is_match!(r"^(TERM|TMUX|SSH_|XDG_SESSION|DBUS_|WINDOW|COLUMNS|LINES|CLAUDE|CODEX)", name))
        };
        let top = self.executor.top().to_string_lossy();
        let variables = self.executor.machine.variables.iter().filter_map(|(name, value)| {
            let name =
                name.to_str().filter(|it| !regex_is_match!(r"^(_|PWD|OLDPWD|SHLVL|LYX_.*)$", it) && counts(it))?;
            Some(format!("{name}={}", value.to_string_lossy().replace(&*top, ".")))
        });
        digest(variables.chain([
            std::env::consts::OS.to_owned(),
            std::env::consts::ARCH.to_owned(),
            self.executor.sandbox_description(),
        ]))
    }

    /// Returns the names of the variables that the project's scripts and settings files expand.
    pub(super) fn expanded_variables(&self) -> BTreeSet<String> {
        let is_script = |name: &str| {
            regex_is_match!(r"(^|/)[^./]+$|\.(\w*sh|mk|pl|rb|xml|\w+proj|props|properties|ini|toml)$", name)
        };
        let texts = self.listing.files().filter(|(name, _)| is_script(name)).filter_map(|(_, entry)| entry.text());
        let names = |text: String| {
            let found = regex!(r#"(?:\$[{(]?(?:env\.)?|ENV[\[{]["']?)([A-Z]\w+)"#).captures_iter(&text);
            Vec::from_iter(found.map(|it| it[1].to_owned()))
        };
        texts.flat_map(names).collect()
    }
}
