//! Adapts the user's environment (variables, Python environments, linked packages and cargo's build folder), so that a
//! command in a task's worktree uses that worktree's code.
//!
//! A developer's shell leads back to their own checkout in many ways. A command that inherited those would test the
//! user's code, whatever the worktree holds. A [`WorktreeEnvironment`] leads each of them to the worktree instead.
//!
//! - [`OtherCheckouts`] finds the paths that lie in another checkout of the project, and `variables` rewrites them.
//! - `python` and `venv` handle editable installs and virtual environments.
//! - `links` handles programs and packages that are linked onto a search path.
//! - `cargo` handles a build folder that several checkouts share.

mod cargo;
mod checkouts;
mod links;
mod python;
mod variables;
mod venv;

use std::path::{Path, PathBuf};

use git::Git;
use sys::{EnvChanges, Machine, Result, fs};

pub use checkouts::{CheckoutMention, OtherCheckouts};
pub use venv::Venv;

/// The name of the folder for the files that a worktree's environment needs. It lies in the worktree's private git
/// folder, and so is deleted with the worktree.
pub const FOLDER: &str = "lyx-environment";

/// The facts about the user's project from which each worktree's environment is made: where the user's checkout is,
/// which folder the task works in, and how the project is set up.
#[derive(Debug, Clone)]
pub struct UserProject {
    /// The user's own checkout.
    pub checkout: PathBuf,
    /// The folder that the task works in, relative to the top of a checkout.
    pub folder: PathBuf,
    /// The set-up command, if the user has set one.
    pub setup: Option<String>,
}

/// The changed variables and the extra folders that make a command use one worktree's code, and no other checkout's.
#[derive(Debug, Default)]
pub struct WorktreeEnvironment {
    /// The changes to make to the command's variables.
    pub variables: EnvChanges,
    /// The folders outside the worktree that the command writes to.
    pub written_folders: Vec<PathBuf>,
    /// The user's virtual environments, each with the folder of the stand-in that replaces it for this worktree.
    stand_ins: Vec<(Venv, PathBuf)>,
}

/// The worktree for which an environment is being made, with the inputs that each part of that work needs.
struct TargetWorktree<'a> {
    machine: &'a Machine,
    project: &'a UserProject,
    /// The worktree's top folder.
    top: &'a Path,
    /// The path of the worktree's [`FOLDER`].
    files: PathBuf,
    checkouts: OtherCheckouts,
}

impl UserProject {
    /// Returns the environment for `worktree`, and writes the files that it needs where they are missing or out of
    /// date. The variables in `left_alone` keep their values, even if those lead into another checkout.
    pub fn environment(&self, machine: &Machine, worktree: &Git, left_alone: &[&str]) -> Result<WorktreeEnvironment> {
        let target = TargetWorktree {
            machine,
            project: self,
            top: worktree.folder(),
            files: worktree.private_path(FOLDER)?,
            checkouts: OtherCheckouts::other_than(worktree.folder(), &self.checkout)?,
        };
        fs::make_folder(&target.files)?;
        let mut environment =
            WorktreeEnvironment { written_folders: vec![target.files.clone()], ..WorktreeEnvironment::default() };
        variables::redirect(&target, left_alone, &mut environment.variables);
        python::redirect(&target, &mut environment)?;
        links::redirect(&target, &mut environment.variables)?;
        cargo::redirect(&target, &mut environment.variables)?;
        Ok(environment)
    }
}

impl WorktreeEnvironment {
    /// Returns the folders of the user's that a command reads: the virtual environments on which the stand-ins fall
    /// back.
    pub fn read_folders(&self) -> impl Iterator<Item = &Path> {
        self.stand_ins.iter().map(|(venv, _)| venv.folder())
    }

    /// Returns `command`, with each path to a program in one of the user's virtual environments led to its stand-in.
    pub fn redirect_command(&self, command: &str) -> String {
        let mut command = command.to_owned();
        for (venv, stand_in) in &self.stand_ins {
            let theirs = format!("{}/bin/", venv.folder().display());
            let ours = format!("{}/bin/", stand_in.display());
            // The command quotes the user's path only as far as that path needs, so the new path must need no more.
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

impl TargetWorktree<'_> {
    /// Writes a file unless it has that content already, so that its time tells when it last changed.
    fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        if fs::read(path)?.as_deref() == Some(content) { Ok(()) } else { fs::replace_via(&self.files, path, content) }
    }

    /// Makes git ignore everything in `folder`, whatever the project's own rules say.
    fn hide_from_git(&self, folder: &Path) -> Result<()> {
        self.write(&folder.join(".gitignore"), b"*\n")
    }
}
