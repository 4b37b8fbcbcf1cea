use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Code, Error, IoContext, Result, process, text};

/// The facts about this process's environment that the layers below `main` need.
#[derive(Debug, Clone)]
pub struct Machine {
    /// This binary. Helpers are started by this path, since another `lyx` may be on PATH.
    pub lyx: PathBuf,
    /// The value of PATH.
    pub search_path: Option<OsString>,
    /// The names of the variables that are set and not empty.
    pub variables: Vec<OsString>,
}

impl Machine {
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.search_path.as_ref(), "/").ok()
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|set| set == name)
    }

    pub fn host_name() -> String {
        rustix::system::uname().nodename().to_string_lossy().into_owned()
    }

    /// The words that start one of lyx's helper processes.
    pub fn helper_words(&self, name: &str) -> [String; 3] {
        [self.lyx.to_string_lossy().into_owned(), "internal".to_owned(), name.to_owned()]
    }

    pub fn helper(&self, name: &str) -> Command {
        let [program, words @ ..] = self.helper_words(name);
        let mut command = process::command(program);
        command.args(words);
        command
    }

    /// A private path for something of `owner`'s. It lies in /tmp because a socket's is limited to about 100 bytes.
    pub fn private_path(owner: &Path, kind: &str) -> Result<PathBuf> {
        let user = rustix::process::geteuid().as_raw();
        let folder = PathBuf::from(format!("/tmp/lyx-{user}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).cannot("create", &folder)?;
        let metadata = folder.symlink_metadata().cannot("inspect", &folder)?;
        if !metadata.is_dir() || metadata.uid() != user || metadata.mode() & 0o077 != 0 {
            let message = format!("{} is not a private folder of yours", folder.display());
            return Err(Error::new(Code::Io, message).hint("remove it, and lyx will make it again"));
        }
        let digest = text::digest([owner.as_os_str().as_encoded_bytes()]);
        Ok(folder.join(format!("{}.{kind}", text::abbreviate(&digest))))
    }
}
