//! Infers the set-up and verify commands of a Python project.

use std::path::Path;

use environment::Venv;
use lazy_regex::regex_is_match;
use toml::{Table, Value};

use super::{InferredCommand, ProjectFolder};

/// The files that may configure pytest, or list it as a dependency.
const PYTEST_FILES: [&str; 9] = [
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements.txt",
];
/// The files that show that a folder is a Python project.
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "requirements.txt"];

/// The tool that creates and fills a Python project's virtual environment.
#[derive(Clone, Copy, PartialEq)]
enum VenvManager {
    Uv,
    Poetry,
    /// The user manages the environment by hand, with pip or the like.
    User,
}

/// Infers the command that runs the project's tests: with pytest, Django's `manage.py` or unittest.
pub(super) fn verify_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let by_its_name = ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().find(|file| folder.has(file));
    let by_its_text = || PYTEST_FILES.into_iter().find(|file| folder.mentions(file, "pytest"));
    let first_test =
        folder.files().find(|file| regex_is_match!(r"^(test_.*|.*_test|tests?)\.py$", &sys::fs::name_of(file)));
    let manager = manager_of(folder);

    let (source, runner) = match by_its_name.or_else(by_its_text) {
        Some(source) => (source, "pytest".to_owned()),
        None if folder.has("manage.py") => ("manage.py", "manage.py test".to_owned()),
        None => {
            let source =
                first_test.and_then(Path::to_str).or(PROJECT_FILES.into_iter().find(|file| folder.has(file)))?;
            let has_pytest = match venv_of(folder) {
                Some(venv) => venv.has_program("pytest"),
                None => folder.has_program("pytest"),
            };
            (
                source,
                if has_pytest && manager == VenvManager::User {
                    "pytest".to_owned()
                } else {
                    unittest_arguments(folder, first_test)
                },
            )
        }
    };
    let arguments = if source == "manage.py" { runner } else { format!("-m {runner}") };
    let python = match manager {
        VenvManager::Uv => "uv run --frozen python",
        VenvManager::Poetry => "poetry run python",
        VenvManager::User => "python3",
    };
    folder.infer_from(source, format!("{python} {arguments}"))
}

/// Infers the command that installs the project's dependencies, with the group or extra that has pytest.
pub(super) fn setup_command(folder: ProjectFolder<'_>) -> Option<InferredCommand> {
    let pyproject: Table = folder.read("pyproject.toml").and_then(|text| text.parse().ok()).unwrap_or_default();
    let with_pytest = |flag: &str, keys: &[&str]| {
        let names =
            tables_that_list_pytest(&pyproject, keys).into_iter().filter(|name| *name != "dev" || flag != "--group");
        String::from_iter(names.take(1).map(|name| format!(" {flag} {}", shell_words::quote(name))))
    };
    match manager_of(folder) {
        VenvManager::Uv => {
            let members =
                if value_at(&pyproject, &["tool", "uv", "workspace"]).is_some() { " --all-packages" } else { "" };
            let group = with_pytest("--group", &["dependency-groups"]);
            let extra = with_pytest("--extra", &["project", "optional-dependencies"]);
            folder.infer_from("uv.lock", format!("uv sync --frozen{members}{group}{extra}"))
        }
        VenvManager::Poetry => {
            let group = with_pytest("--with", &["tool", "poetry", "group"]);
            let extra = with_pytest("--extras", &["project", "optional-dependencies"]);
            folder.infer_from("poetry.lock", format!("poetry install --no-interaction{group}{extra}"))
        }
        VenvManager::User => pip_install_command(folder, &pyproject),
    }
}

/// Infers the pip command for the virtual environment that stands in for the user's own in a worktree. That environment
/// has the user's packages already. The command adds what the task depends on beyond those, and makes what the
/// project's build does, such as a version file or an extension.
fn pip_install_command(folder: ProjectFolder<'_>, pyproject: &Table) -> Option<InferredCommand> {
    let venv = venv_of(folder)?;
    let pip = match venv.has_program("pip") {
        true => "python3 -m pip install --quiet --disable-pip-version-check --retries 1",
        false if folder.has_program("uv") => "uv pip install --quiet",
        false => return None,
    };
    let is_a_package =
        folder.has("setup.py") || pyproject.contains_key("build-system") || pyproject.contains_key("project");
    if !is_a_package {
        return folder.infer_from("requirements.txt", format!("{pip} --requirement requirements.txt"));
    }
    let extras = tables_that_list_pytest(pyproject, &["project", "optional-dependencies"]);
    let package =
        extras.into_iter().find(|name| name.starts_with("test")).map_or(".".to_owned(), |name| format!(".[{name}]"));
    let command = format!("{pip} --editable {}", shell_words::quote(&package));
    folder.infer_from("pyproject.toml", &command).or_else(|| folder.infer_from("setup.py", &command))
}

/// Returns the tool that is installed and has a lock file in `folder` or above it, or else `User`.
fn manager_of(folder: ProjectFolder<'_>) -> VenvManager {
    let is_locked_by =
        |program: &str, lock: &str| folder.upwards().any(|it| it.has(lock)) && folder.has_program(program);
    if is_locked_by("uv", "uv.lock") {
        VenvManager::Uv
    } else if is_locked_by("poetry", "poetry.lock") {
        VenvManager::Poetry
    } else {
        VenvManager::User
    }
}

/// Returns the virtual environment that the user has for this folder, if any.
fn venv_of(folder: ProjectFolder<'_>) -> Option<Venv> {
    Venv::usual(folder.project.machine, folder.project.checkout, folder.path)
}

/// Returns the module and arguments that run the tests with unittest. Its search for tests enters only packages, so any
/// other folder must be named.
fn unittest_arguments(folder: ProjectFolder<'_>, first_test: Option<&Path>) -> String {
    let top = first_test.and_then(|file| file.parent()?.iter().next()?.to_str());
    match top.filter(|top| !folder.has(&format!("{top}/__init__.py"))) {
        Some(top) => format!("unittest discover --start-directory {}", shell_words::quote(&format!("./{top}"))),
        None => "unittest".to_owned(),
    }
}

fn value_at<'a>(pyproject: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(pyproject.get(*first)?, |value, key| value.get(key))
}

/// Returns the names of the groups or extras under `keys` that list pytest. Names that start with `test` come first.
fn tables_that_list_pytest<'a>(pyproject: &'a Table, keys: &[&str]) -> Vec<&'a str> {
    let entries = value_at(pyproject, keys).and_then(Value::as_table).into_iter().flatten();
    let mut names =
        Vec::from_iter(entries.filter(|(_, list)| list.to_string().contains("pytest")).map(|(name, _)| name.as_str()));
    names.sort_by_key(|name| !name.starts_with("test"));
    names
}
