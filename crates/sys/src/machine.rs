//! This process's environment variables and executable, and the user's private folder in `/tmp`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, ErrorCode, IoContext, Result, fs, process, text};

/// A snapshot of this process's environment: its variables, its PATH, and the path of the lyx executable.
///
/// Library crates take it as an argument instead of reading the environment themselves.
#[derive(Clone)]
pub struct Machine {
    /// The path of this executable. Helper processes are started by this path, since another `lyx` may be on PATH.
    pub lyx: PathBuf,
    /// The value of PATH.
    pub search_path: Option<OsString>,
    /// The variables that are set and not empty. Some are secrets.
    pub variables: BTreeMap<OsString, OsString>,
}

impl Machine {
    pub fn of_this_process() -> Result<Self> {
        let variables = BTreeMap::from_iter(std::env::vars_os());
        Ok(Self {
            lyx: std::env::current_exe().cannot("find", "lyx itself")?,
            search_path: variables.get(OsStr::new("PATH")).cloned(),
            variables: variables.into_iter().filter(|(_, value)| !value.is_empty()).collect(),
        })
    }

    /// Returns the path of the program `name` on PATH, if it is installed.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.search_path.as_ref(), "/").ok()
    }

    /// Returns the word by which a shell starts this executable: `lyx` if PATH finds it, and its path otherwise.
    pub fn lyx_command(&self) -> String {
        let on_path = self.find_program("lyx").and_then(|path| path.canonicalize().ok());
        if on_path.as_ref() == Some(&self.lyx) { "lyx".to_owned() } else { self.lyx.to_string_lossy().into_owned() }
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.contains_key(OsStr::new(name))
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str()
    }

    /// Returns the user's home folder, if HOME is an absolute path.
    pub fn home(&self) -> Option<&Path> {
        self.variable("HOME").map(Path::new).filter(|home| home.is_absolute())
    }

    /// Returns the absolute folder that the variable `name` holds, or else the folder `usual` in the home folder.
    pub fn folder_from_variable(&self, name: &str, usual: &str) -> Option<PathBuf> {
        let named = self.variable(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
        named.or_else(|| Some(self.home()?.join(usual)))
    }

    /// Returns the absolute folders on PATH.
    pub fn program_folders(&self) -> Vec<PathBuf> {
        self.search_path.iter().flat_map(std::env::split_paths).filter(|folder| folder.is_absolute()).collect()
    }

    /// Gives `command` this process's values of the variables in `names`, where they are set.
    pub fn pass_variables<'a>(&self, command: &mut Command, names: impl IntoIterator<Item = &'a str>) {
        command.envs(names.into_iter().filter_map(|name| self.variables.get_key_value(OsStr::new(name))));
    }

    pub fn host_name() -> String {
        rustix::system::uname().nodename().to_string_lossy().into_owned()
    }

    /// Returns the command line that starts one of lyx's helper processes: `lyx internal NAME`.
    pub fn helper_argv(&self, name: &str) -> [String; 3] {
        [self.lyx.to_string_lossy().into_owned(), "internal".to_owned(), name.to_owned()]
    }

    /// Returns the command that starts lyx's helper process `name`.
    pub fn helper(&self, name: &str) -> Command {
        let [program, words @ ..] = self.helper_argv(name);
        let mut command = process::command(program);
        command.args(words);
        command
    }

    /// Returns this process's effective user id.
    pub fn user_id() -> u32 {
        rustix::process::geteuid().as_raw()
    }

    /// Returns the folder that holds this user's [`Machine::private_path`]s.
    pub fn private_folder() -> PathBuf {
        PathBuf::from(format!("/tmp/lyx-{}", Self::user_id()))
    }

    /// Returns a path that only this user can reach, for a socket, pipe or small file that belongs to `owner`.
    ///
    /// The name is a hash of `owner`, with `kind` as its extension. It lies in `/tmp` because a socket's path is
    /// limited to about 100 bytes.
    pub fn private_path(owner: &Path, kind: &str) -> Result<PathBuf> {
        let user = Self::user_id();
        let folder = Self::private_folder();
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).cannot("create", &folder)?;
        let metadata = folder.symlink_metadata().cannot("inspect", &folder)?;
        if !metadata.is_dir() || metadata.uid() != user || metadata.mode() & 0o077 != 0 {
            let message = format!("{} is not a private folder of yours", folder.display());
            return Err(Error::new(ErrorCode::Io, message).hint("remove it, and lyx will make it again"));
        }
        let digest = text::digest([owner.as_os_str().as_encoded_bytes()]);
        Ok(folder.join(format!("{}.{kind}", text::abbreviate(&digest))))
    }

    /// Deletes the files that a killed process has left at `owner`'s private paths.
    pub fn clear_private_paths(owner: &Path) -> Result<()> {
        let stem = Self::private_path(owner, "")?;
        let mut all = fs::entries(stem.parent().unwrap_or(&stem))?;
        all.retain(|path| fs::name_of(path).starts_with(&fs::name_of(&stem)));
        all.iter().try_for_each(|path| {
            // Opening a named pipe frees a process that waits to write to it, which would otherwise wait for ever.
            let _reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
            fs::remove_file(path)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clearing_frees_one_who_waits_for_a_named_pipe() {
        let owner = PathBuf::from(process::unique_name());
        let pipe = Machine::private_path(&owner, "tap").unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| File::options().write(true).open(&pipe));
            std::thread::sleep(std::time::Duration::from_millis(100));
            Machine::clear_private_paths(&owner).unwrap();
        });
        assert!(!pipe.exists());
    }
}
