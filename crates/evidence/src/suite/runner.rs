//! The files that decide what a verify command runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{CommitId, Git};
use lazy_regex::{regex, regex_is_match};
use sys::Result;

/// The most scripts that are followed from a command.
const SCRIPT_LIMIT: usize = 100;
/// The programs that read a file of rules, with the names that it can have.
const RULE_FILES: [(&str, &[&str]); 4] = [
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile"]),
    ("rake", &["Rakefile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
];

/// The scripts, rule files and settings that steer a project's test runner, as opposed to the code that it tests.
#[derive(Debug, Default)]
pub struct RunnerFiles {
    /// Those that the command names, and those that they name in turn.
    scripts: BTreeSet<PathBuf>,
    /// Every word of the command and of those scripts. It tells which scripts of a `package.json` are run.
    pub(super) words: BTreeSet<String>,
}

impl RunnerFiles {
    /// For `command`, which is run in `folder` of `commit`.
    pub fn of(command: &str, folder: &Path, git: &Git, commit: &CommitId) -> Result<Self> {
        Self::by_reading(command, folder, |file| Ok(git.texts_in(commit, &[file])?.pop().flatten()))
    }

    fn by_reading(command: &str, folder: &Path, read: impl Fn(&Path) -> Result<Option<String>>) -> Result<Self> {
        let mut found = Self::default();
        // Any word may be a folder that a script enters, as in `cd api && make test`.
        let mut folders = BTreeSet::from([folder.to_owned(), PathBuf::new()]);
        let mut unread = vec![command.to_owned()];
        let mut tried = BTreeSet::new();
        while let Some(text) = unread.pop().filter(|_| tried.len() < 100 * SCRIPT_LIMIT) {
            for entered in regex!(r#"(?:\bcd|\s-C|--prefix|--dir)[ =]+["']?([\w./-]+)"#).captures_iter(&text) {
                folders.insert(within(folder, &entered[1]));
            }
            found.words.extend(words_in(&text).map(String::from));
            let names = Vec::from_iter(found.words.iter().flat_map(|word| files_run_by(word)));
            for file in folders.iter().flat_map(|folder| names.iter().map(|name| within(folder, name))) {
                if found.scripts.len() == SCRIPT_LIMIT || !tried.insert(file.clone()) {
                    continue;
                }
                let Some(text) = read(&file)? else { continue };
                if file.ends_with("package.json") {
                    unread.extend(super::manifests::scripts_run(&text, &found.words).into_values());
                } else if file.extension().is_some() || text.starts_with("#!") || is_a_rule_file(&file) {
                    found.scripts.insert(file);
                    unread.push(text);
                }
            }
        }
        Ok(found)
    }

    /// Whether all of this file is there to steer the runner.
    pub fn includes(&self, path: &Path) -> bool {
        let is_a_setting = regex_is_match!(
            r"(?x) (^|/)( conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | sitecustomize\.py | \.coveragerc
            | (jest|vitest|vite|playwright|ava)\.(config|workspace|setup)\.\w+ | karma\.conf\.\w+ | \.mocharc\.\w+ | \.taprc
            | bunfig\.toml | \.rspec | phpunit\.xml(\.dist)? | \.cargo/config(\.toml)? | nextest\.toml | \.mvn/maven\.config )$",
            &path.to_string_lossy()
        );
        is_a_setting || self.scripts.contains(path)
    }
}

pub(super) fn words_in(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"[\w./:*-]+").find_iter(text).map(|word| word.as_str())
}

/// The files that a word of a command may have run. A source file that is only compiled or tested is none of them.
fn files_run_by(word: &str) -> Vec<&str> {
    let program = word.rsplit('/').next().unwrap_or(word);
    if let Some((_, files)) = RULE_FILES.iter().find(|(name, _)| name.eq_ignore_ascii_case(program)) {
        return files.to_vec();
    }
    if ["npm", "pnpm", "yarn", "bun"].contains(&program) {
        return vec!["package.json"];
    }
    let is_a_script = regex_is_match!(
        r"(?x) \.(mk|make)$ | (^|/)(gradlew|mvnw)$ | (^|/)(scripts?|tools|hack|\.?ci)/[\w./-]+$
        | (^|/)([\w-]*[_-])?(run|runner|check|verify|ci|manage|(run)?tests?)(\.(sh|bash|py|[cm]?js|ts|rb|pl))?$",
        word
    );
    Vec::from_iter(is_a_script.then_some(word))
}

fn is_a_rule_file(path: &Path) -> bool {
    RULE_FILES.iter().flat_map(|(_, files)| *files).any(|file| path.ends_with(file))
}

/// The path from the project's top. A leading slash is what is left of `$ROOT/scripts/test.sh`.
fn within(folder: &Path, path: &str) -> PathBuf {
    let joined = sys::fs::without_dots(&Path::new("/").join(folder).join(path.trim_start_matches('/')));
    joined.strip_prefix("/").unwrap_or(&joined).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_followed_from_the_command_and_the_code_that_they_test_is_left_out() {
        let files = [
            ("Makefile", "include rules.mk\ntest: main.c\n\tcd web && npm test\n\tsh lib.sh\n"),
            ("rules.mk", ""),
            (
                "web/package.json",
                r#"{"scripts": {"test": "npm run unit", "unit": "node tools/go.js", "ship": "sh tools/ship.sh"}}"#,
            ),
            ("web/tools/go.js", ""),
            ("web/tools/ship.sh", ""),
            ("main.c", ""),
            ("lib.sh", ""),
            ("check.sh", ""),
        ];
        let read = |path: &Path| Ok(files.iter().find(|file| path == Path::new(file.0)).map(|file| file.1.to_owned()));
        let scripts = |command, folder| {
            let found = RunnerFiles::by_reading(command, Path::new(folder), read).unwrap();
            Vec::from_iter(found.scripts.iter().map(|path| path.display().to_string())).join(" ")
        };
        assert_eq!(scripts("make test", ""), "Makefile rules.mk web/tools/go.js");
        assert_eq!(scripts("cd .. && sh ./check.sh", "web"), "check.sh");
        assert_eq!(scripts("cargo test", ""), "");
    }
}
