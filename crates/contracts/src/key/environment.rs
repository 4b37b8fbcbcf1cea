//! Which variables of the environment are part of a key. With all of them, no pass would outlive its shell.

use std::collections::BTreeSet;

use lazy_regex::{regex, regex_is_match};
use sys::text::digest;

use super::Site;
use crate::runner::Runner;

/// These steer any program.
const GENERAL: [&str; 3] = ["TZ", "LANG", "LC_"];
/// Stands among the words of code that computes a variable's name, or lists them all.
pub(super) const ANY: &str = "environ";

impl Site<'_> {
    /// Of the variables that steer `runner`, and those that `words` name, in full or up to an underscore.
    pub(super) fn environment<'a>(&self, runner: Runner, words: impl IntoIterator<Item = &'a str>) -> String {
        let words = BTreeSet::from_iter(words);
        let reads_any = [ANY, "environb", "getenv", "expandvars", "BaseSettings", "decouple", "environs"]
            .iter()
            .any(|it| words.contains(it));
        let counts = |name: &str| {
            let is_listed = |it: &String| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start));
            let mut starts = name.match_indices('_').filter_map(|(at, _)| name.get(..=at)).chain([name]);
            GENERAL.iter().chain(runner.variables()).any(|start| name.starts_with(start))
                || self.settings.variables.iter().any(is_listed)
                || starts.any(|start| start.len() > 1 && words.contains(start))
                || (reads_any
                    && !regex_is_match!(r"^(TERM|TMUX|SSH_|XDG_SESSION|DBUS_|WINDOW|COLUMNS|LINES|CLAUDE|CODEX)", name))
        };
        let top = self.yard.top().to_string_lossy();
        let variables = self.yard.machine.variables.iter().filter_map(|(name, value)| {
            let name =
                name.to_str().filter(|it| !regex_is_match!(r"^(_|PWD|OLDPWD|SHLVL|LYX_.*)$", it) && counts(it))?;
            Some(format!("{name}={}", value.to_string_lossy().replace(&*top, ".")))
        });
        digest(variables.chain([std::env::consts::OS.to_owned(), std::env::consts::ARCH.to_owned(), self.yard.walls()]))
    }

    /// The variables that the project's scripts and settings expand.
    pub(super) fn expanded_variables(&self) -> BTreeSet<String> {
        let is_script = |name: &str| {
            regex_is_match!(r"(^|/)[^./]+$|\.(\w*sh|mk|pl|rb|xml|\w+proj|props|properties|ini|toml)$", name)
        };
        let texts = self.survey.files().filter(|(name, _)| is_script(name)).filter_map(|(_, entry)| entry.text());
        let names = |text: String| {
            let found = regex!(r#"(?:\$[{(]?(?:env\.)?|ENV[\[{]["']?)([A-Z]\w+)"#).captures_iter(&text);
            Vec::from_iter(found.map(|it| it[1].to_owned()))
        };
        texts.flat_map(names).collect()
    }
}
