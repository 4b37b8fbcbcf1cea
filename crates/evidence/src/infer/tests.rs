use std::collections::BTreeMap;

use sys::fs;

use super::*;

const NPM_TESTS: (&str, &str) =
    ("package.json", r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3"}}"#);
const PYTEST: (&str, &str) = ("pyproject.toml", "[project]\n[dependency-groups]\ndev = ['pytest']\n");

/// Returns the set-up commands and the verify command, with ` | ` between them. `installed` are untracked files of the
/// user's checkout, and those in `tools/` are on PATH.
fn commands_in(folder: &str, files: &[(&str, &str)], installed: &[&str]) -> String {
    let checkout = tempfile::tempdir().unwrap();
    for file in installed.iter().map(|file| checkout.path().join(file)) {
        fs::write(&file, "").and_then(|()| fs::make_executable(&file)).unwrap();
    }
    let search_path = Some(checkout.path().join("tools").into());
    let machine = Machine { lyx: PathBuf::new(), search_path, variables: BTreeMap::new() };
    let project = ProjectFiles {
        machine: &machine,
        checkout: checkout.path(),
        files: files.iter().map(|(path, _)| path.into()).collect(),
        reader: Box::new(|path| files.iter().find(|file| Path::new(file.0) == path).map(|file| file.1.to_owned())),
    };
    let inferred = project.setup_commands(folder.as_ref()).into_iter().chain(project.verify_command(folder.as_ref()));
    Vec::from_iter(inferred.map(|it| it.command)).join(" | ")
}

fn commands(files: &[(&str, &str)]) -> String {
    commands_in("", files, &[])
}

#[test]
fn a_projects_own_test_rule_comes_first() {
    assert_eq!(commands(&[("Cargo.toml", ""), ("Makefile", "all:\ntest: all\n")]), "make test");
    assert_eq!(commands(&[("Makefile", "check test: all\n")]), "make test");
    assert_eq!(commands(&[("Makefile", "test := a\n.PHONY: test\n")]), "");
    let just = [("go.mod", ""), ("justfile", "test *flags:\n")];
    assert_eq!(commands_in("", &just, &["tools/just"]), "just test");
    assert_eq!(commands(&just), "go test ./...");
}

#[test]
fn each_lock_file_of_nodes_names_its_tool() {
    for (lock, text, expected) in [
        ("package-lock.json", "", "npm ci --no-audit --no-fund | npm test"),
        ("pnpm-lock.yaml", "", "pnpm install --frozen-lockfile | pnpm test"),
        ("yarn.lock", "", "yarn install --frozen-lockfile | yarn test"),
        ("yarn.lock", "#\n__metadata:\n", "yarn install --immutable | yarn test"),
        ("bun.lock", "", "bun install --frozen-lockfile | bun run test"),
        ("README.md", "", "npm install --no-package-lock --no-audit --no-fund | npm test"),
    ] {
        assert_eq!(commands(&[NPM_TESTS, (lock, text)]), expected);
    }
    assert_eq!(commands(&[("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\""}}"#)]), "");
}

#[test]
fn a_script_that_watches_is_run_once() {
    assert_eq!(
        commands(&[("package.json", r#"{"scripts": {"test": "jest --watchAll -i"}}"#)]),
        "npm exec --no -c 'jest -i'"
    );
    assert_eq!(
        commands(&[("package.json", r#"{"scripts": {"test": "jest --watch", "test:ci": "jest"}}"#)]),
        "npm run test:ci"
    );
}

#[test]
fn a_workspace_is_installed_at_its_top_and_built_if_the_user_has_built_it() {
    let member =
        ("packages/a/package.json", r#"{"exports": {".": "./dist/a.js"}, "scripts": {"test": "node --test"}}"#);
    let files = [
        ("package.json", r#"{"scripts": {"build": "tsc"}}"#),
        ("pnpm-workspace.yaml", ""),
        ("pnpm-lock.yaml", ""),
        member,
    ];
    assert_eq!(commands(&files), "pnpm install --frozen-lockfile | pnpm --recursive test");
    assert_eq!(commands_in("packages/a", &files, &[]), "pnpm install --frozen-lockfile | pnpm test");
    assert_eq!(
        commands_in("", &files, &["packages/a/dist/a.js", "packages/a/node_modules/x"]),
        "pnpm install --frozen-lockfile | pnpm run build && pnpm --recursive test"
    );
}

#[test]
fn a_subproject_is_set_up_if_the_user_has_set_it_up() {
    let files = [("Makefile", "test:\n"), ("my web/package.json", "{}"), ("my web/package-lock.json", "")];
    assert_eq!(commands(&files), "make test");
    assert_eq!(
        commands_in("", &files, &["my web/node_modules/x"]),
        "cd './my web' && npm ci --no-audit --no-fund | make test"
    );
}

#[test]
fn python_is_run_by_the_tool_that_has_locked_it_or_else_in_the_users_environment() {
    let venv = [".venv/pyvenv.cfg", ".venv/bin/pip"];
    let pip = "python3 -m pip install --quiet --disable-pip-version-check --retries 1";
    let uv = [PYTEST, ("uv.lock", "")];
    assert_eq!(commands_in("", &uv, &["tools/uv"]), "uv sync --frozen | uv run --frozen python -m pytest");
    assert_eq!(commands_in("", &uv, &venv), format!("{pip} --editable . | python3 -m pytest"));
    let poetry = [("pyproject.toml", "[tool.poetry.group.test.dependencies]\npytest = '*'"), ("poetry.lock", "")];
    assert_eq!(
        commands_in("", &poetry, &["tools/poetry"]),
        "poetry install --no-interaction --with test | poetry run python -m pytest"
    );
    let django = [("manage.py", ""), ("requirements.txt", "django")];
    assert_eq!(
        commands_in("", &django, &venv),
        format!("{pip} --requirement requirements.txt | python3 manage.py test")
    );
    // Nothing is ever installed into the system's Python.
    assert_eq!(commands(&[PYTEST]), "python3 -m pytest");
}

#[test]
fn without_pytest_the_standard_runner_is_pointed_at_the_tests() {
    assert_eq!(commands(&[("a.py", ""), ("test_a.py", "")]), "python3 -m unittest");
    assert_eq!(commands(&[("tests/test_a.py", "")]), "python3 -m unittest discover --start-directory ./tests");
    assert_eq!(commands(&[("script.py", "")]), "");
}

#[test]
fn the_other_ecosystems_have_their_usual_commands() {
    assert_eq!(commands(&[("Cargo.toml", ""), ("Cargo.lock", "")]), "cargo fetch | cargo test --workspace");
    assert_eq!(commands(&[("go.mod", ""), ("go.sum", "")]), "go mod download | go test ./...");
    assert_eq!(commands(&[("pom.xml", "")]), "mvn --batch-mode dependency:go-offline | mvn --batch-mode test");
    assert_eq!(
        commands(&[("pom.xml", ""), ("mvnw", "")]),
        "./mvnw --batch-mode dependency:go-offline | ./mvnw --batch-mode test"
    );
    assert_eq!(commands(&[("build.gradle.kts", ""), ("gradlew", "")]), "./gradlew dependencies | ./gradlew test");
    assert_eq!(commands(&[("Gemfile", ""), ("spec/a_spec.rb", "")]), "bundle install | bundle exec rspec");
    assert_eq!(commands(&[("t/a.t", "")]), "prove --lib --recurse t");
    assert_eq!(
        commands(&[("Gemfile", ""), ("Rakefile", ""), ("test/a.rb", "")]),
        "bundle install | bundle exec rake test"
    );
}
