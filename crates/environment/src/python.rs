//! Making Python import the worktree's code, and install into an environment of the worktree's own.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lazy_regex::regex_is_match;
use sys::{EnvChanges, Result};

use crate::{TargetWorktree, Venv, WorktreeEnvironment, variables};

/// The Python files that redirect imports to the worktree, by name. Every interpreter runs a `sitecustomize` that it
/// finds on its path, whichever environment it belongs to.
const STARTUP_FILES: [(&str, &str); 2] = [
    ("lyx_redirect.py", include_str!("../python/lyx_redirect.py")),
    ("sitecustomize.py", include_str!("../python/sitecustomize.py")),
];
/// The tools that make a project's `.venv`, each with the lock file from which it does so.
const MANAGERS: [(&str, &str); 2] = [("uv", "uv.lock"), ("poetry", "poetry.lock")];

/// Makes a stand-in for each of the user's virtual environments, and sets the variables by which Python and its package
/// managers use the worktree.
pub(crate) fn redirect(target: &TargetWorktree<'_>, environment: &mut WorktreeEnvironment) -> Result<()> {
    let startup = write_startup_files(target)?;
    let usual = Venv::usual(target.machine, &target.project.checkout, &target.project.folder);
    for venv in usual.iter().cloned().chain(Venv::all_in(&target.project.checkout)) {
        if environment.stand_ins.iter().all(|(known, _)| *known != venv) {
            let stand_in = place_of_stand_in(target, &venv)?;
            venv.make_stand_in(target, &stand_in, &startup)?;
            environment.stand_ins.push((venv, stand_in));
        }
    }

    let variables = &mut environment.variables;
    variables::prepend(target, variables, "PYTHONPATH", &startup);
    // Python trusts cached bytecode if its source has the same size and time in whole seconds. So the cache must lie in
    // the worktree, and be deleted with it.
    variables.unset("PYTHONPYCACHEPREFIX");
    if let Some((venv, stand_in)) = environment.stand_ins.first().filter(|_| usual.is_some()) {
        remove_from_path(target, variables, &venv.folder().join("bin"));
        activate(target, variables, stand_in);
    }
    let workdir = target.top.join(&target.project.folder);
    let mut folders = workdir.ancestors().take_while(|folder| folder.starts_with(target.top));
    if let Some(folder) = folders.find(|folder| has_lock_file(target, folder)) {
        activate(target, variables, &folder.join(".venv"));
    } else if setup_command_makes_venv(target) {
        activate(target, variables, &target.top.join(".venv"));
    }
    // Poetry would otherwise leave an environment in the user's cache for each worktree, or install into theirs.
    variables.set("POETRY_VIRTUALENVS_IN_PROJECT", "true");
    variables.set("POETRY_VIRTUALENVS_CREATE", "true");
    let is_outside = |folder: &Path| folder.is_absolute() && !folder.starts_with(target.top);
    if variables.value(target.machine, "UV_PROJECT_ENVIRONMENT").is_some_and(|it| is_outside(it.as_ref())) {
        variables.unset("UV_PROJECT_ENVIRONMENT");
    }
    Ok(())
}

/// Writes the [`STARTUP_FILES`] and the list of checkouts that they read. Returns the folder that holds them.
fn write_startup_files(target: &TargetWorktree<'_>) -> Result<PathBuf> {
    let folder = target.files.join("python");
    for (name, text) in STARTUP_FILES {
        target.write(&folder.join(name), text.as_bytes())?;
    }
    let tops = [target.top].into_iter().chain(target.checkouts.others());
    let list = Vec::from_iter(tops.map(|top| top.as_os_str().as_bytes())).join(&0);
    target.write(&folder.join("checkouts"), &list)?;
    Ok(folder)
}

/// Returns the folder for the stand-in of `venv`.
///
/// If possible, it is the path in the worktree that `venv` has in the user's checkout, so that `.venv/bin/pytest`
/// works. Otherwise, as when the set-up makes an environment there, it is a folder outside the worktree.
fn place_of_stand_in(target: &TargetWorktree<'_>, venv: &Venv) -> Result<PathBuf> {
    let name = sys::text::digest([venv.folder().as_os_str().as_bytes()]);
    let apart = target.files.join(format!("venv-{}", sys::text::abbreviate(&name)));
    let Some(relative) = target.checkouts.locate(venv.folder()) else { return Ok(apart) };
    let counterpart = target.top.join(relative);
    let Some(folder) = counterpart.parent().filter(|folder| folder.is_dir() && counterpart != target.top) else {
        return Ok(apart);
    };
    if has_lock_file(target, folder) || setup_command_makes_venv(target) {
        Venv::remove_stand_in(target, &counterpart)?;
        return Ok(apart);
    }
    Ok(if Venv::can_make_stand_in_at(&counterpart) { counterpart } else { apart })
}

/// Whether `folder` has the lock file of an installed tool that makes a `.venv` from it.
fn has_lock_file(target: &TargetWorktree<'_>, folder: &Path) -> bool {
    MANAGERS.iter().any(|(program, lock)| folder.join(lock).exists() && target.machine.find_program(program).is_some())
}

/// Whether the user's set-up command makes a virtual environment itself.
fn setup_command_makes_venv(target: &TargetWorktree<'_>) -> bool {
    let setup = target.project.setup.as_deref().unwrap_or_default();
    regex_is_match!(r"-m +venv\b|\bvirtualenv |\buv +(venv|sync)\b|\b(poetry|pdm|pipenv) +(install|sync)\b", setup)
}

/// Does what `bin/activate` does. An environment that is yet to be made is only put on the path.
fn activate(target: &TargetWorktree<'_>, variables: &mut EnvChanges, venv: &Path) {
    remove_from_path(target, variables, &venv.join("bin"));
    variables::prepend(target, variables, "PATH", &venv.join("bin"));
    if venv.exists() {
        variables.set("VIRTUAL_ENV", venv);
    } else {
        // Poetry installs into whichever of these is active.
        variables.unset("VIRTUAL_ENV");
        variables.unset("CONDA_PREFIX");
    }
}

fn remove_from_path(target: &TargetWorktree<'_>, variables: &mut EnvChanges, folder: &Path) {
    let folders = variables.value(target.machine, "PATH").into_iter().flat_map(std::env::split_paths);
    if let Ok(others) = std::env::join_paths(folders.filter(|other| other != folder)) {
        variables.set("PATH", others);
    }
}
