//! Python projects.

use std::path::Path;

use environment::Venv;
use lazy_regex::regex_is_match;
use toml::{Table, Value};

use super::{Folder, Proposal};

/// The files that may set pytest up, or ask for it.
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
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "requirements.txt"];

/// What makes the project's environment.
#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Uv,
    Poetry,
    /// The user does, with pip or the like.
    User,
}

pub(super) fn verify_command(folder: Folder<'_>) -> Option<Proposal> {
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
                if has_pytest && manager == Manager::User { "pytest".to_owned() } else { unittest(folder, first_test) },
            )
        }
    };
    let arguments = if source == "manage.py" { runner } else { format!("-m {runner}") };
    let python = match manager {
        Manager::Uv => "uv run --frozen python",
        Manager::Poetry => "poetry run python",
        Manager::User => "python3",
    };
    folder.propose(source, format!("{python} {arguments}"))
}

pub(super) fn setup_command(folder: Folder<'_>) -> Option<Proposal> {
    let project: Table = folder.read("pyproject.toml").and_then(|text| text.parse().ok()).unwrap_or_default();
    let with_pytest = |flag: &str, keys: &[&str]| {
        let names =
            tables_that_list_pytest(&project, keys).into_iter().filter(|name| *name != "dev" || flag != "--group");
        String::from_iter(names.take(1).map(|name| format!(" {flag} {}", shell_words::quote(name))))
    };
    match manager_of(folder) {
        Manager::Uv => {
            let members =
                if value_at(&project, &["tool", "uv", "workspace"]).is_some() { " --all-packages" } else { "" };
            let group = with_pytest("--group", &["dependency-groups"]);
            let extra = with_pytest("--extra", &["project", "optional-dependencies"]);
            folder.propose("uv.lock", format!("uv sync --frozen{members}{group}{extra}"))
        }
        Manager::Poetry => {
            let group = with_pytest("--with", &["tool", "poetry", "group"]);
            let extra = with_pytest("--extras", &["project", "optional-dependencies"]);
            folder.propose("poetry.lock", format!("poetry install --no-interaction{group}{extra}"))
        }
        Manager::User => install_into_the_stand_in(folder, &project),
    }
}

/// A worktree's stand-in for the user's environment has their packages already. This adds what the task depends on
/// beyond those, and makes what the project's build does, such as a version file or an extension.
fn install_into_the_stand_in(folder: Folder<'_>, project: &Table) -> Option<Proposal> {
    let venv = venv_of(folder)?;
    let pip = match venv.has_program("pip") {
        true => "python3 -m pip install --quiet --disable-pip-version-check --retries 1",
        false if folder.has_program("uv") => "uv pip install --quiet",
        false => return None,
    };
    let is_a_package =
        folder.has("setup.py") || project.contains_key("build-system") || project.contains_key("project");
    if !is_a_package {
        return folder.propose("requirements.txt", format!("{pip} --requirement requirements.txt"));
    }
    let extras = tables_that_list_pytest(project, &["project", "optional-dependencies"]);
    let package =
        extras.into_iter().find(|name| name.starts_with("test")).map_or(".".to_owned(), |name| format!(".[{name}]"));
    let command = format!("{pip} --editable {}", shell_words::quote(&package));
    folder.propose("pyproject.toml", &command).or_else(|| folder.propose("setup.py", &command))
}

fn manager_of(folder: Folder<'_>) -> Manager {
    let is_locked_by =
        |program: &str, lock: &str| folder.upwards().any(|it| it.has(lock)) && folder.has_program(program);
    if is_locked_by("uv", "uv.lock") {
        Manager::Uv
    } else if is_locked_by("poetry", "poetry.lock") {
        Manager::Poetry
    } else {
        Manager::User
    }
}

fn venv_of(folder: Folder<'_>) -> Option<Venv> {
    Venv::usual(folder.survey.machine, folder.survey.checkout, folder.path)
}

/// Its search for tests enters only packages, so any other folder must be named.
fn unittest(folder: Folder<'_>, first_test: Option<&Path>) -> String {
    let top = first_test.and_then(|file| file.parent()?.iter().next()?.to_str());
    match top.filter(|top| !folder.has(&format!("{top}/__init__.py"))) {
        Some(top) => format!("unittest discover --start-directory {}", shell_words::quote(&format!("./{top}"))),
        None => "unittest".to_owned(),
    }
}

fn value_at<'a>(project: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(project.get(*first)?, |value, key| value.get(key))
}

/// The names of the groups or extras under `keys` that have pytest, those named for tests first.
fn tables_that_list_pytest<'a>(project: &'a Table, keys: &[&str]) -> Vec<&'a str> {
    let entries = value_at(project, keys).and_then(Value::as_table).into_iter().flatten();
    let mut names =
        Vec::from_iter(entries.filter(|(_, list)| list.to_string().contains("pytest")).map(|(name, _)| name.as_str()));
    names.sort_by_key(|name| !name.starts_with("test"));
    names
}
