//! A verify command for a project whose operator has named none.

use std::path::Path;

use git::{CommitId, Git};

#[derive(Debug, PartialEq, Eq)]
pub struct Proposal {
    pub command: String,
    /// The file that suggested it.
    pub source: &'static str,
}

/// Judges by the files in `folder` of `commit`, since those are what the task will have.
pub fn propose(git: &Git, commit: &CommitId, folder: &Path) -> Option<Proposal> {
    from_files(|name| {
        let file = git.found_in(commit, &[&folder.join(name)]).ok()?.pop()?;
        sys::text::decode(&git.content_in(commit, &file).ok()??)
    })
}

fn from_files(read: impl Fn(&str) -> Option<String>) -> Option<Proposal> {
    let has = |name| read(name).is_some();
    let any = |_: &str| true;
    let mentions_pytest = |text: &str| text.contains("pytest") || text.contains("py.test");
    let has_test_rule = |text: &str| lazy_regex::regex_is_match!(r"(?m)^([\w.-]+ +)*test( +[\w.-]+)* *:([^=]|$)", text);
    let has_test_script = |text: &str| {
        let manifest: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        manifest["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"))
    };
    let node = [("pnpm-lock.yaml", "pnpm test"), ("yarn.lock", "yarn test")].into_iter().find(|(lock, _)| has(lock));
    let python = if has("uv.lock") { "uv run pytest" } else { "python3 -m pytest" };

    // A project's own `test` rule comes first, since it knows best.
    type Test<'a> = &'a dyn Fn(&str) -> bool;
    let rules: [(&'static str, Test<'_>, &str); 14] = [
        ("Makefile", &has_test_rule, "make test"),
        ("justfile", &has_test_rule, "just test"),
        ("Cargo.toml", &any, "cargo test --workspace"),
        ("go.mod", &any, "go test ./..."),
        ("package.json", &has_test_script, node.map_or("npm test", |(_, command)| command)),
        ("pytest.ini", &any, python),
        ("pyproject.toml", &mentions_pytest, python),
        ("setup.cfg", &mentions_pytest, python),
        ("tox.ini", &mentions_pytest, python),
        ("conftest.py", &any, python),
        ("tests/conftest.py", &any, python),
        ("requirements-dev.txt", &mentions_pytest, python),
        ("gradlew", &any, "./gradlew test"),
        ("pom.xml", &any, "mvn --batch-mode test"),
    ];
    let (source, _, command) = rules.into_iter().find(|(file, fits, _)| read(file).is_some_and(|text| fits(&text)))?;
    Some(Proposal { command: command.to_owned(), source })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command_for(files: &[(&str, &str)]) -> Option<String> {
        from_files(|name| files.iter().find(|file| file.0 == name).map(|file| file.1.to_owned()))
            .map(|found| found.command)
    }

    #[test]
    fn only_a_project_that_has_tests_gets_a_command() {
        let script = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);
        let placeholder = ("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#);
        assert_eq!(command_for(&[script, ("pnpm-lock.yaml", "")]).unwrap(), "pnpm test");
        assert_eq!(command_for(&[("Cargo.toml", ""), ("Makefile", "all:\ntest: all\n")]).unwrap(), "make test");
        assert_eq!(command_for(&[("Cargo.toml", ""), ("Makefile", "all:\n")]).unwrap(), "cargo test --workspace");
        assert_eq!(command_for(&[("requirements-dev.txt", "pytest\n")]).unwrap(), "python3 -m pytest");
        assert_eq!(command_for(&[("Makefile", "check test: all\n")]).unwrap(), "make test");
        assert_eq!(command_for(&[("Makefile", "test := a\n.PHONY: test\n")]), None);
        assert_eq!(command_for(&[placeholder, ("pyproject.toml", "[project]")]), None);
    }
}
