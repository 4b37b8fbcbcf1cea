//! The user's environment, pointed at one worktree.
//!
//! A developer's shell leads back to their own checkout in many ways. A command that inherited those would test the
//! user's code, whatever the worktree holds. An [`Environment`] leads each of them to the worktree instead.
//!
//! - [`Checkouts`] finds the paths that lie in another checkout of the project, and `variables` rewrites them.
//! - `python` and `venv` handle editable installs and virtual environments, `links` handles packages that are linked
//!   onto a search path, and `cargo` a shared build folder.

mod cargo;
mod checkouts;
mod links;
mod python;
mod variables;
mod venv;

use std::path::{Path, PathBuf};

use git::Git;
use sys::{Machine, Result, Variables, fs};

pub use checkouts::{Checkouts, Mention};
pub use venv::Venv;

/// The folder, among a worktree's own git files, for what its environment needs. It is deleted with the worktree.
pub const FOLDER: &str = "lyx-environment";

/// What a task's environments are made from.
#[derive(Debug, Clone)]
pub struct Project {
    /// The user's own checkout.
    pub checkout: PathBuf,
    /// The task's place of work, from the top of a checkout.
    pub folder: PathBuf,
    /// The set-up command, if the user has set one.
    pub setup: Option<String>,
}

/// What a command needs in order to see one worktree's code, and no other checkout's.
#[derive(Debug, Default)]
pub struct Environment {
    pub variables: Variables,
    /// The folders outside the worktree that such a command writes to.
    pub written: Vec<PathBuf>,
    /// The user's virtual environments, each with the one that stands in for it.
    stand_ins: Vec<(Venv, PathBuf)>,
}

/// The worktree for which an environment is being made.
struct Target<'a> {
    machine: &'a Machine,
    project: &'a Project,
    top: &'a Path,
    /// The worktree's [`FOLDER`].
    files: PathBuf,
    checkouts: Checkouts,
}

impl Project {
    /// Makes the files that the environment of `worktree` needs, where they are missing or out of date.
    pub fn environment(&self, machine: &Machine, worktree: &Git) -> Result<Environment> {
        let target = Target {
            machine,
            project: self,
            top: worktree.folder(),
            files: worktree.private_path(FOLDER)?,
            checkouts: Checkouts::other_than(worktree.folder(), &self.checkout)?,
        };
        fs::make_folder(&target.files)?;
        let mut environment = Environment { written: vec![target.files.clone()], ..Environment::default() };
        variables::redirect(&target, &mut environment.variables);
        python::redirect(&target, &mut environment)?;
        links::redirect(&target, &mut environment.variables)?;
        cargo::redirect(&target, &mut environment.variables)?;
        Ok(environment)
    }
}

impl Environment {
    /// The folders of the user's that such a command reads.
    pub fn borrowed(&self) -> impl Iterator<Item = &Path> {
        self.stand_ins.iter().map(|(venv, _)| venv.folder())
    }

    /// `command`, with each program that it names in a virtual environment of the user's taken from the stand-in.
    pub fn translate(&self, command: &str) -> String {
        let mut command = command.to_owned();
        for (venv, stand_in) in &self.stand_ins {
            let theirs = format!("{}/bin/", venv.folder().display());
            let ours = format!("{}/bin/", stand_in.display());
            // The user has quoted their own path as far as it needs, and that must do for ours.
            let is_quoted_enough = ours
                .chars()
                .all(|letter| letter.is_alphanumeric() || "/._-".contains(letter) || theirs.contains(letter));
            if is_quoted_enough {
                command = command.replace(&theirs, &ours);
            }
        }
        command
    }
}

impl Target<'_> {
    /// Writes a file unless it has that content already, so that its time tells when it last changed.
    fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        if fs::read(path)?.as_deref() == Some(content) { Ok(()) } else { fs::replace_via(&self.files, path, content) }
    }

    /// Has git ignore all in `folder`, whatever the project's own rules say.
    fn hide_from_git(&self, folder: &Path) -> Result<()> {
        self.write(&folder.join(".gitignore"), b"*\n")
    }
}
