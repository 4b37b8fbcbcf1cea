//! What lyx knows of the Python that runs a project's tests. `key` finds it out, and `runner` runs pytest with it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The Python interpreter that runs one pytest suite: the command that starts it, and what it has installed.
pub(crate) struct PythonInterpreter {
    /// The command that starts the interpreter, quoted for the shell.
    pub command: String,
    /// The suite's folder, from the checkout's top.
    pub root: String,
    /// The folders of this checkout to put on `PYTHONPATH`, so that they go before the same folders of another worktree
    /// from which a package is installed as editable.
    pub own_paths: Vec<PathBuf>,
    pub toolchain: PythonToolchain,
}

/// What a Python interpreter reports about itself: its version, its search path and its installed packages.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PythonToolchain {
    pub version: String,
    /// A hash of the interpreter's version and its packages.
    pub identity: String,
    /// The interpreter's program and the folders on its path. A cached copy of this report holds while none of them
    /// changes.
    pub watched: Vec<PathBuf>,
    /// The folders on the interpreter's path that hold the standard library or installed packages.
    pub installed: Vec<PathBuf>,
    /// The other folders that it imports from, which hold sources, as those of an editable package do.
    pub outside: Vec<PathBuf>,
    /// The top-level names of all installed modules.
    pub modules: BTreeSet<String>,
    /// The installed packages that are pytest plugins.
    pub plugins: Vec<String>,
}

impl PythonInterpreter {
    pub fn has_plugin(&self, name: &str) -> bool {
        self.toolchain.plugins.iter().any(|it| it == name)
    }

    /// Returns whether `file` belongs to the standard library or to an installed package.
    pub fn has_installed(&self, file: &Path) -> bool {
        self.toolchain.installed.iter().any(|folder| file.starts_with(folder))
    }
}
