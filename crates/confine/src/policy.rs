//! What a program in a sandbox may read, write and connect to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The folders in which programs keep temporary files. Bubblewrap replaces them with each program's own.
pub(crate) const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The path of a strictly confined command's home folder, inside its sandbox.
pub(crate) const STRICT_HOME: &str = "/tmp/home";

/// The rules for one sandboxed program: which paths it may read and write, and what it may reach on the network.
///
/// The policy does not depend on the kind of sandbox. Bubblewrap, Landlock and Seatbelt each translate it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SandboxPolicy {
    /// What the program sees where no rule in `paths` applies.
    pub view: DefaultView,
    /// The rules by path. Each holds for all below its path, except where a deeper rule does. They are sorted, so a
    /// folder comes before what lies in it.
    pub paths: BTreeMap<PathBuf, PathAccess>,
    /// What the program can reach on the network.
    pub reach: NetworkAccess,
}

/// What a sandboxed program sees of the file system where no rule of its policy applies: everything, or nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum DefaultView {
    /// The whole machine, read-only. `temporary` is the program's own folder, which replaces `/tmp` where the sandbox
    /// can do that.
    Machine { temporary: PathBuf },
    /// Nothing. `home` is the folder that the program gets as its home.
    Nothing { home: PathBuf },
}

/// What a sandboxed program may do with one path and all below it, such as read it, write it or not see it at all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum PathAccess {
    Read,
    Write,
    /// As `Write`, for a path that the user has opened in the settings. Where Landlock cannot both allow new files and
    /// keep a part closed, it allows them.
    Opened,
    /// As `Read`, for a path in a folder where new files must be made. Landlock cannot enforce that, and lets it be
    /// written.
    ReadIfPossible,
    /// As `ReadIfPossible`, for a path that could not be put back. Under Landlock the supervisor refuses the writes,
    /// which slows every write of the program a little.
    ReadAmongWritable,
    /// The path can be neither read nor written.
    Hidden,
    /// The path is a socket, or a folder of sockets, that must not be connected to. Landlock leaves it readable, and
    /// the other sandboxes hide it.
    Sockets,
    /// The program reads the given file in place of this path. A sandbox that cannot do that hides the path.
    Replaced(PathBuf),
    /// As `Replaced`, for a file without which programs fail. A sandbox that cannot replace it leaves it as it is.
    ReplacedIfPossible(PathBuf),
    /// The program sees an empty folder in place of this path.
    Empty,
}

/// How much of the network a sandboxed program can reach: all of it, none, or only lyx's proxy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum NetworkAccess {
    All,
    Nothing,
    /// Only the proxy, and some ports of this machine.
    Proxy {
        /// The proxy's Unix socket, for a sandbox that has a network of its own.
        socket: PathBuf,
        /// The proxy's TCP port on localhost.
        port: u16,
        /// The other ports of this machine that the program may connect to.
        local_ports: Vec<u16>,
    },
}

impl SandboxPolicy {
    pub fn new(view: DefaultView) -> Self {
        Self { view, paths: BTreeMap::new(), reach: NetworkAccess::All }
    }

    /// Adds a rule for `path`, unless the path does not exist. Under [`DefaultView::Machine`], links are resolved
    /// first, so the rule is for what they lead to.
    pub fn set(&mut self, path: &Path, access: PathAccess) {
        let path = match self.view {
            DefaultView::Machine { .. } => path.canonicalize().ok(),
            DefaultView::Nothing { .. } => path.exists().then(|| path.components().collect()),
        };
        self.paths.extend(path.filter(|path| path.is_absolute() && path.to_str().is_some()).map(|path| (path, access)));
    }

    /// Returns the access that the nearest rule at or above `path` gives, or else the default view's.
    pub fn access_to(&self, path: &Path) -> &PathAccess {
        let rule = path.ancestors().find_map(|folder| self.paths.get(folder));
        rule.unwrap_or(if let DefaultView::Machine { .. } = self.view {
            &PathAccess::Read
        } else {
            &PathAccess::Hidden
        })
    }

    /// Whether the program can read the real `path`.
    pub fn shows(&self, path: &Path) -> bool {
        matches!(
            self.access_to(path),
            PathAccess::Read
                | PathAccess::Write
                | PathAccess::Opened
                | PathAccess::ReadIfPossible
                | PathAccess::ReadAmongWritable
        )
    }

    pub fn lets_write(&self, path: &Path) -> bool {
        matches!(self.access_to(path), PathAccess::Write | PathAccess::Opened)
    }

    /// Returns the rules for what lies inside `folder`, without the folder's own.
    pub fn rules_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a PathAccess)> {
        let from_here = self.paths.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder));
        from_here.filter(move |(path, _)| *path != folder)
    }

    /// Returns the access that `path` would have without a rule of its own.
    pub fn access_around(&self, path: &Path) -> &PathAccess {
        self.access_to(path.parent().unwrap_or(path))
    }
}
