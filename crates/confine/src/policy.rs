//! What a program in a sandbox may read, write and reach.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub view: View,
    /// Each holds for all below its path, up to the next. They are sorted, so a folder comes before what lies in it.
    pub paths: BTreeMap<PathBuf, Access>,
    pub reach: Reach,
}

/// What a program sees where no rule says anything.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum View {
    /// All of the machine, to read. `temporary` is its own folder, which stands in for `/tmp` where the sandbox can.
    Machine { temporary: PathBuf },
    /// Nothing. `home` is the folder that it gets for one.
    Nothing { home: PathBuf },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Access {
    Read,
    Write,
    /// As `Write`, at the user's word. Where Landlock cannot both allow new files and keep a part closed, it allows them.
    Opened,
    /// As `Read`, for a path in a folder where new files must be made. Landlock cannot do that, and lets it be written.
    ReadIfPossible,
    Hidden,
    /// A socket, or a folder of them. It is hidden, or where that would cost more, only kept from being connected to.
    Sockets,
    /// This other file is read in its place. A sandbox that cannot do that hides it.
    Replaced(PathBuf),
    /// An empty folder stands in its place.
    Empty,
}

/// What of the network a program reaches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reach {
    All,
    Nothing,
    /// Only a proxy, and some ports of this machine.
    Proxy {
        /// Where it listens for a sandbox that has a network of its own.
        socket: PathBuf,
        port: u16,
        local_ports: Vec<u16>,
    },
}

impl Policy {
    pub fn new(view: View) -> Self {
        Self { view, paths: BTreeMap::new(), reach: Reach::All }
    }

    /// A path that does not exist gets no rule. A link's goes to what it leads to, unless only the named paths are shown.
    pub fn set(&mut self, path: &Path, access: Access) {
        let path = match self.view {
            View::Machine { .. } => path.canonicalize().ok(),
            View::Nothing { .. } => path.exists().then(|| path.components().collect()),
        };
        self.paths.extend(path.filter(|path| path.is_absolute() && path.to_str().is_some()).map(|path| (path, access)));
    }

    pub fn access_to(&self, path: &Path) -> &Access {
        let rule = path.ancestors().find_map(|folder| self.paths.get(folder));
        rule.unwrap_or(if let View::Machine { .. } = self.view { &Access::Read } else { &Access::Hidden })
    }

    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.access_to(path), Access::Read | Access::Write | Access::Opened | Access::ReadIfPossible)
    }

    pub fn lets_write(&self, path: &Path) -> bool {
        matches!(self.access_to(path), Access::Write | Access::Opened)
    }

    /// The rules for what lies inside `folder`.
    pub fn rules_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Access)> {
        let from_here = self.paths.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder));
        from_here.filter(move |(path, _)| *path != folder)
    }

    /// The access that `path` would have without a rule of its own.
    pub fn access_around(&self, path: &Path) -> &Access {
        self.access_to(path.parent().unwrap_or(path))
    }
}
