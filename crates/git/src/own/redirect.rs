//! Leading a program's git from the checkout to the directory of its own, and back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::fs::{self, Owned};
use sys::{Lock, Machine, Result, Variables};

use super::{DIRECTORY, GLOBAL_CONFIG, LOCK, OwnGit, config, stood_in_for};
use crate::Git;
use crate::worktrees::named_by;

/// The copy of a worktree's `.git` file that a sandbox mounts over it.
const POINTER: &str = "pointer";
const SUBMODULES_CONFIG: &str = "submodules.config";

/// Stands before git on PATH. It leaves alone each git that is meant for another repository, as a test's may be.
const WRAPPER: &str = r#"#!/bin/sh
is_for_the_checkout() (
    while [ $# -gt 1 ]; do
        case $1 in
        -C) cd -- "$2" || exit && shift 2 ;;
        -c) shift 2 ;;
        --git-dir*) exit 1 ;;
        -*) shift ;;
        *) break ;;
        esac
    done
    case ${1-} in init | clone) exit 1 ;; esac
    [ -z "${GIT_DIR-}" ] && [ "$(@GIT@ rev-parse --show-toplevel)" = @TOP@ ]
)
if is_for_the_checkout "$@" 2>/dev/null; then
    export GIT_DIR=@DIRECTORY@ GIT_WORK_TREE=@TOP@
fi
exec @GIT@ "$@"
"#;

/// How git comes to use the directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Redirect {
    /// The sandbox mounts [`OwnGit::pointer`] over the worktree's `.git` file. Outside, nothing changes.
    Mount,
    /// The worktree's `.git` file is rewritten for the time.
    Rewrite,
    /// A script named `git` stands first on PATH. It is for the user's own checkout, whose `.git` lyx never touches.
    Wrapper,
}

impl Git {
    /// The git directory of a program that is at work here, if the worktree's `.git` file leads to it.
    pub fn own_git_in_use(&self) -> Option<PathBuf> {
        let named = named_by(self.folder())?;
        let is_in_use = stood_in_for(&named).is_some() && Lock::is_held(&named.with_file_name(LOCK));
        is_in_use.then_some(named)
    }
}

impl OwnGit {
    /// For [`Redirect::Mount`].
    pub fn pointer(&self) -> PathBuf {
        self.folder.join(POINTER)
    }

    pub(super) fn prepare_redirect(&self) -> Result<()> {
        let pointer = pointer_to(&self.checkout.location()?.private);
        let files = [(POINTER, pointer), (SUBMODULES_CONFIG, config::without_signing_or_pushing())];
        fs::write_files(&self.folder, &files.map(|(name, text)| (name.to_owned(), text.into())).into())
    }

    /// Adds to the program's `variables` those that its git needs.
    pub fn set_variables(&self, machine: &Machine, variables: &mut Variables) -> Result<()> {
        if self.start.redirect == Redirect::Wrapper {
            return self.put_wrapper_on_path(machine, variables);
        }
        if !self.checkout.folder().join(".gitmodules").exists() {
            return Ok(());
        }
        let count = variables.value(machine, "GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
        let count: usize = count.unwrap_or(0);
        let modules = self.checkout.private_path("modules")?.to_string_lossy().replace(['*', '?', '[', '\\'], "?");
        variables.set(&format!("GIT_CONFIG_KEY_{count}"), format!("includeIf.gitdir:{modules}/.path"));
        variables.set(&format!("GIT_CONFIG_VALUE_{count}"), self.folder.join(SUBMODULES_CONFIG));
        variables.set("GIT_CONFIG_COUNT", (count + 1).to_string());
        Ok(())
    }

    /// Has `git config --global` change a copy. That is not for checks, whose tests may give git another home.
    pub fn stand_in_for_global_config(&self, variables: &mut Variables) {
        variables.set("GIT_CONFIG_GLOBAL", self.directory().join(GLOBAL_CONFIG));
    }

    fn put_wrapper_on_path(&self, machine: &Machine, variables: &mut Variables) -> Result<()> {
        let Some(git) = machine.find_program("git") else { return Ok(()) };
        let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
        let script = WRAPPER
            .replace("@GIT@", &quoted(&git))
            .replace("@DIRECTORY@", &quoted(&self.directory()))
            .replace("@TOP@", &quoted(self.checkout.folder()));
        let folder = self.folder.join("bin");
        // A login shell sets PATH anew, and bash reads this file after that.
        let earlier = variables.value(machine, "BASH_ENV").map(|file| format!(". {}\n", quoted(file.as_ref())));
        let start = format!("{}PATH={}:$PATH\n", earlier.unwrap_or_default(), quoted(&folder));
        fs::write_files(&folder, &[("git".to_owned(), script.into()), ("bash-env".to_owned(), start.into())].into())?;
        variables.set("BASH_ENV", folder.join("bash-env"));
        fs::make_executable(&folder.join("git"))?;
        let mut path = OsString::from(folder);
        path.extend(variables.value(machine, "PATH").into_iter().flat_map(|rest| [":".as_ref(), rest]));
        variables.set("PATH", path);
        Ok(())
    }

    /// From now on the program's git uses this directory.
    pub fn switch(&self) -> Result<()> {
        let pointer = pointer_to(&self.directory());
        match self.start.redirect {
            // In place, since a mount stays with the file and not with its name. The new text is the longer one.
            Redirect::Mount => fs::overwrite(&self.pointer(), pointer),
            Redirect::Rewrite => fs::write_via(&self.folder, &self.checkout.folder().join(".git"), pointer),
            Redirect::Wrapper => Ok(()),
        }
    }

    /// Makes the worktree an ordinary one again, even if the program has deleted or replaced its `.git`.
    pub fn switch_back(&self) -> Result<()> {
        match self.start.redirect {
            Redirect::Mount => return Ok(()),
            Redirect::Wrapper => return self.restore_users_checkout(),
            Redirect::Rewrite => {}
        }
        let top = self.checkout.folder();
        let dot_git = top.join(".git");
        if top.is_dir() && (dot_git.is_dir() || named_by(top).is_none()) {
            Owned(top).delete(&dot_git)?;
            fs::write_via(&self.folder, &dot_git, pointer_to(&self.directory()))?;
        }
        lead_back(&self.checkout, &self.folder)
    }
}

/// Has the `.git` file of `checkout` name its real directory, if it names the one in `folder`.
pub(super) fn lead_back(checkout: &Git, folder: &Path) -> Result<()> {
    let directory = folder.join(DIRECTORY);
    match stood_in_for(&directory).filter(|_| named_by(checkout.folder()).as_ref() == Some(&directory)) {
        Some(real) => fs::write_via(folder, &checkout.folder().join(".git"), pointer_to(real)),
        None => Ok(()),
    }
}

fn pointer_to(directory: &Path) -> String {
    format!("gitdir: {}\n", directory.display())
}
