//! A user's Python virtual environment, and the stand-in that a worktree gets for it.
//!
//! A stand-in is an empty virtual environment that falls back on the user's packages. It is made in milliseconds, and
//! what is installed into it leaves the user's environment as it was.

use std::path::{Path, PathBuf};

use sys::fs::{self, OwnedFolder};
use sys::{Machine, Result};

use crate::TargetWorktree;

/// The file that makes a folder a virtual environment.
const CONFIG: &str = "pyvenv.cfg";
/// The file that marks a virtual environment as a stand-in.
const MARKER: &str = "lyx-stand-in";
const USUAL_NAMES: [&str; 4] = [".venv", "venv", "env", ".env"];
/// The most folders of a checkout in which environments are looked for.
const SEARCH_LIMIT: usize = 300;
/// The size in bytes of the largest script in `bin`. A larger file is taken for a compiled program, which names no
/// interpreter.
const SCRIPT_LIMIT: u64 = 64 << 10;

/// A Python virtual environment on disk, identified by its folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Venv(PathBuf);

impl Venv {
    /// Returns the environment in which the user runs Python in `folder` of their checkout: the active one, or else the
    /// nearest one at or above `folder`.
    pub fn usual(machine: &Machine, checkout: &Path, folder: &Path) -> Option<Self> {
        let python = machine.find_program("python3");
        let on_the_path = python.as_deref().and_then(|program| program.parent()?.parent());
        let active = on_the_path.into_iter().chain(machine.variable("VIRTUAL_ENV").map(Path::new)).find_map(Self::at);
        active.or_else(|| folder.ancestors().find_map(|folder| Self::by_usual_name(&checkout.join(folder))))
    }

    /// Returns the environments at the top of `checkout` and up to two folders below it, as in `services/api/.venv`.
    pub(crate) fn all_in(checkout: &Path) -> Vec<Self> {
        let children = subfolders(checkout);
        let grandchildren = children.iter().flat_map(|child| subfolders(child));
        let folders = [checkout.to_owned()].into_iter().chain(children.iter().cloned()).chain(grandchildren);
        folders.take(SEARCH_LIMIT).filter_map(|folder| Self::by_usual_name(&folder)).collect()
    }

    fn by_usual_name(folder: &Path) -> Option<Self> {
        USUAL_NAMES.iter().find_map(|name| Self::at(&folder.join(name)))
    }

    fn at(folder: &Path) -> Option<Self> {
        (folder.is_absolute() && folder.join(CONFIG).is_file()).then(|| Self(folder.components().collect()))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn has_program(&self, name: &str) -> bool {
        self.0.join("bin").join(name).exists()
    }

    /// Whether a stand-in may be made at `place`: it is missing, empty, or a stand-in already, perhaps an unfinished
    /// one.
    pub(crate) fn can_make_stand_in_at(place: &Path) -> bool {
        place.join(MARKER).exists() || fs::entries(place).is_ok_and(|entries| entries.is_empty())
    }

    pub(crate) fn remove_stand_in(target: &TargetWorktree<'_>, place: &Path) -> Result<()> {
        let owner = if place.starts_with(&target.files) { &target.files } else { target.top };
        if place.join(MARKER).exists() { OwnedFolder(owner).delete(place) } else { Ok(()) }
    }

    /// Makes the stand-in at `place`, or adds what it lacks. `startup` is the folder of `lyx_redirect.py`.
    pub(crate) fn make_stand_in(&self, target: &TargetWorktree<'_>, place: &Path, startup: &Path) -> Result<()> {
        let config = fs::read(&self.0.join(CONFIG))?.unwrap_or_default();
        // A stand-in names both folders, so it is valid only while neither has moved and the interpreter is the same.
        let marker = [format!("{}\n{}\n", self.0.display(), place.display()).as_bytes(), &config].concat();
        if fs::read(&place.join(MARKER))?.is_some_and(|found| found != marker) {
            Self::remove_stand_in(target, place)?;
        }
        target.write(&place.join(MARKER), &marker)?;
        target.hide_from_git(place)?;
        target.write(&place.join(CONFIG), &config)?;
        if self.0.join("lib64").is_symlink() {
            fs::link(Path::new("lib"), &place.join("lib64"))?;
        }
        for version in fs::entries(&self.0.join("lib"))? {
            let theirs = version.join("site-packages");
            let ours = place.join("lib").join(fs::name_of(&version)).join("site-packages");
            if theirs.is_dir() {
                // Python reads such files in the order of their names, and what the worktree installs must come first.
                target.write(&ours.join("zz_lyx.pth"), fallback_pth_file(&theirs, startup).as_bytes())?;
            }
        }
        for program in fs::entries(&self.0.join("bin"))?.iter().filter(|program| program.is_file()) {
            let counterpart = place.join("bin").join(fs::name_of(program));
            if !fs::occupied(&counterpart) {
                self.copy_program(target, program, place, &counterpart)?;
            }
        }
        Ok(())
    }

    /// Gives the stand-in at `place` one program of this environment, at `counterpart`. A script is copied with its
    /// paths rewritten, and anything else is linked.
    fn copy_program(
        &self,
        target: &TargetWorktree<'_>,
        program: &Path,
        place: &Path,
        counterpart: &Path,
    ) -> Result<()> {
        let is_small = !program.is_symlink() && program.metadata().is_ok_and(|found| found.len() <= SCRIPT_LIMIT);
        let bytes = if is_small { fs::read(program)? } else { None };
        let Some(script) = bytes.and_then(|bytes| String::from_utf8(bytes).ok()) else {
            return fs::link(program, counterpart);
        };
        let staged = target.files.join("program");
        target.write(&staged, relocate_script(&script, &self.0, place).as_bytes())?;
        if fs::is_executable(program) {
            fs::make_executable(&staged)?;
        }
        fs::copy_via(&target.files, &staged, counterpart)?;
        fs::remove_file(&staged)
    }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path());
    let is_searched = |folder: &PathBuf| !fs::name_of(folder).starts_with('.') && !folder.ends_with("node_modules");
    folders.filter(is_searched).take(SEARCH_LIMIT).collect()
}

/// Returns the text of a `.pth` file that adds the user's `packages`, and then redirects those that are editable.
fn fallback_pth_file(packages: &Path, startup: &Path) -> String {
    let packages = python_string(packages);
    let startup = python_string(startup);
    format!(
        "import site; site.addsitedir({packages}); site.addsitedir({startup}); import lyx_redirect; lyx_redirect.apply()\n"
    )
}

/// Returns `path` as a Python string literal. It is in ASCII, since older Pythons read a `.pth` file in the locale's
/// encoding.
fn python_string(path: &Path) -> String {
    let escape = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '/' | '.' | '_' | '-' => letter.to_string(),
        _ => format!("\\U{:08x}", u32::from(letter)),
    };
    format!("'{}'", String::from_iter(path.to_string_lossy().chars().map(escape)))
}

/// Returns a script of the environment at `old`, rewritten for the environment at `new`.
fn relocate_script(script: &str, old: &Path, new: &Path) -> String {
    let old = old.to_string_lossy();
    let new = new.to_string_lossy();
    let (first_line, rest) = script.split_once('\n').unwrap_or((script, ""));
    match first_line.strip_prefix("#!").and_then(|line| line.strip_prefix(&*old)) {
        // The kernel takes neither a long `#!` line nor a space in its path, so a shell starts the interpreter.
        // Python reads the shell's lines as a string.
        Some(interpreter) if new.contains(' ') || new.len() > 100 => {
            let (interpreter, options) = interpreter.split_once(' ').unwrap_or((interpreter, ""));
            let interpreter = format!("{new}{interpreter}");
            format!("#!/bin/sh\n'''exec' {} {options} \"$0\" \"$@\"\n' '''\n{rest}", shell_words::quote(&interpreter))
        }
        _ => script.replace(&*old, &new),
    }
}
