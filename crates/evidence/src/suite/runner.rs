//! Finds the scripts and settings files that decide which tests a verify command runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{CommitId, Git};
use lazy_regex::{Lazy, Regex, lazy_regex, regex, regex_is_match};
use sys::Result;

/// Matches a path, a program or a script's name in a command.
static WORD: Lazy<Regex> = lazy_regex!(r"[\w./:*-]+");
/// The most scripts that are followed from a command.
const SCRIPT_LIMIT: usize = 100;
/// The programs that read a file of rules, such as make, each with the names that its file can have.
const RULE_FILES: [(&str, &[&str]); 4] = [
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile"]),
    ("rake", &["Rakefile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
];

/// The scripts, rule files and settings that steer a project's test runner, as opposed to the code that it tests.
#[derive(Debug, Default)]
pub struct RunnerFiles {
    /// The scripts and rule files that the command names, and those that they name in turn.
    scripts: BTreeSet<PathBuf>,
    /// Every word of the command and of `scripts`. The words tell which scripts of a `package.json` are run.
    pub(super) words: BTreeSet<String>,
}

impl RunnerFiles {
    /// Finds the runner's files for `command`, which is run in `folder` of `commit`.
    pub fn of(command: &str, folder: &Path, git: &Git, commit: &CommitId) -> Result<Self> {
        Self::with_reader(command, folder, |file| Ok(git.texts_in(commit, &[file])?.pop().flatten()))
    }

    /// As [`RunnerFiles::of`], with `read` to give each file's text, or `None` for a missing file.
    fn with_reader(command: &str, folder: &Path, read: impl Fn(&Path) -> Result<Option<String>>) -> Result<Self> {
        let mut found = Self::default();
        // Any word may be a folder that a script enters, as in `cd api && make test`.
        let mut folders = BTreeSet::from([folder.to_owned(), PathBuf::new()]);
        let mut unread = vec![command.to_owned()];
        let mut tried = BTreeSet::new();
        let mut names = BTreeSet::new();
        while let Some(text) = unread.pop().filter(|_| tried.len() < 100 * SCRIPT_LIMIT) {
            for entered in regex!(r#"(?:\bcd|\s-C|--prefix|--dir)[ =]+["']?([\w./-]+)"#).captures_iter(&text) {
                folders.insert(path_from_top(folder, &entered[1]));
            }
            found.words.extend(words_in(&text).map(String::from));
            names.extend(files_run_by(&text).map(String::from));
            for file in folders.iter().flat_map(|folder| names.iter().map(|name| path_from_top(folder, name))) {
                if found.scripts.len() == SCRIPT_LIMIT || !tried.insert(file.clone()) {
                    continue;
                }
                let Some(text) = read(&file)? else { continue };
                if file.ends_with("package.json") {
                    unread.extend(super::manifests::scripts_run(&text, &found.words).into_values());
                } else if file.extension().is_some() || text.starts_with("#!") || is_a_rule_file(&file) {
                    unread.push(if is_a_makefile(&file) { rules_in_use(&text, &found.words) } else { text });
                    found.scripts.insert(file);
                }
            }
        }
        Ok(found)
    }

    /// Returns whether the whole file at `path` is there to steer the runner, as one of the scripts or as a well-known
    /// settings file.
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
    WORD.find_iter(text).map(|word| word.as_str())
}

/// Returns the files that a command or a script may run. A source file that is only compiled, linted or tested is left
/// out.
fn files_run_by(text: &str) -> impl Iterator<Item = &str> {
    // What stands before a script that is run: an interpreter, a variable that holds one, or nothing of this command.
    let runs_what_follows = regex!(
        r#"(?x) ( (\b(python[0-9.]*|node|tsx|ts-node|bun|ruby|perl|run) | \$[({]?\w+[)}]?"?) (\ +-\S+)*\ + | (^|[;&|=])[\s@]* )
        ["']? (\$[({]?(\w+[)}])?)? $"#
    );
    let may_be_run = move |before: &str, word: &str| {
        let is_compiled = regex_is_match!(r"\.([ch]|[ch]pp|cc|rs|go|java|kt|cs)$", word);
        let is_interpreted = regex_is_match!(r"\.(py|[cm]?js|ts|rb|pl)$", word);
        !is_compiled && (!is_interpreted || runs_what_follows.is_match(before))
    };
    text.lines().flat_map(move |line| {
        let words = WORD.find_iter(line);
        let words = words.filter(move |word| may_be_run(line.get(..word.start()).unwrap_or_default(), word.as_str()));
        words.flat_map(|word| files_named_by(word.as_str()))
    })
}

/// Returns the Makefile's text without the rules that neither `words` nor its first rule lead to, such as a rule that
/// starts the program.
fn rules_in_use(makefile: &str, words: &BTreeSet<String>) -> String {
    let rule = regex!(r"(?m)^([\w./-]+(?: +[\w./-]+)*) *:(?:[^=\n].*)?(?:\n(?:\t.*)?)*$");
    let mut unused = Vec::from_iter(rule.captures_iter(makefile).map(|found| found.extract::<1>()));
    unused.retain(|(_, [targets])| *targets != ".PHONY");
    let mut used = rule.replace_all(makefile, "").into_owned();
    let mut reached = Vec::from_iter(unused.first().map(|(_, [targets])| *targets).into_iter().flat_map(words_in));
    let outside_rules = used.clone();
    reached.extend(words.iter().map(String::as_str).chain(words_in(&outside_rules)));
    while let Some(word) = reached.pop() {
        for (text, _) in Vec::from_iter(unused.extract_if(.., |(_, [targets])| words_in(targets).any(|it| it == word)))
        {
            reached.extend(words_in(text));
            used.extend(["\n", text]);
        }
    }
    used
}

fn is_a_makefile(path: &Path) -> bool {
    regex_is_match!(r"^(GNUm|m|M)akefile$", &sys::fs::name_of(path))
}

/// Returns the scripts and rule files that one word of a command stands for.
fn files_named_by(word: &str) -> Vec<&str> {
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

/// Returns `path`, which is relative to `folder`, as a path from the project's top. A leading slash is ignored, since
/// it is what is left of a word such as `$ROOT/scripts/test.sh`.
fn path_from_top(folder: &Path, path: &str) -> PathBuf {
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
            let found = RunnerFiles::with_reader(command, Path::new(folder), read).unwrap();
            Vec::from_iter(found.scripts.iter().map(|path| path.display().to_string())).join(" ")
        };
        assert_eq!(scripts("make test", ""), "Makefile rules.mk web/tools/go.js");
        assert_eq!(scripts("cd .. && sh ./check.sh", "web"), "check.sh");
        assert_eq!(scripts("cargo test", ""), "");
    }

    #[test]
    fn a_program_that_is_only_linted_or_that_another_rule_starts_is_no_script_of_the_runners() {
        let makefile = ".PHONY: all start test\nall:\n\nstart:\n\tpython3 run.py\n\ntest: lint tools/a.c\n\
                        \t$(PYTHON) -u manage.py test\n\t./tools/go.rb\nlint:\n\truff check tools/b.py\n\tsh tools/lint.sh\n";
        let read = |path: &Path| Ok(Some(if path == Path::new("Makefile") { makefile } else { "" }.to_owned()));
        let found = RunnerFiles::with_reader("make test", Path::new(""), read).unwrap();
        let is_included = |file: &str| found.includes(file.as_ref());
        assert_eq!(["manage.py", "tools/go.rb", "tools/lint.sh"].map(is_included), [true; 3]);
        assert_eq!(["run.py", "tools/a.c", "tools/b.py"].map(is_included), [false; 3]);
    }
}
