//! From any folder to its checkout, its hub and its task.

use std::path::{Path, PathBuf};

use git::{Git, Location};
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Code, Error, IoContext, Result};

use crate::{Hub, Pair, Slug};

/// What surrounds a folder.
#[derive(Debug, Clone)]
pub struct Place {
    /// The checkout of the project that the folder belongs to; in a weft, the one that the weft is paired with.
    pub checkout: PathBuf,
    /// The way from the checkout's top to the folder. Empty if it lies elsewhere.
    pub subfolder: PathBuf,
    pub hub: Option<Hub>,
    /// The task whose worktree, weft or scratch holds the folder.
    pub task: Option<Slug>,
}

/// `lyx/hub.json` in a repository's git folder: leads from any of its checkouts to its hub.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pointer {
    pub hub: PathBuf,
}

impl Stored for Pointer {
    const VERSION: u32 = 1;
}

impl Pointer {
    pub fn path(location: &Location) -> PathBuf {
        location.common.join("lyx/hub.json")
    }
}

impl Place {
    /// Starts no process and writes nothing.
    pub fn of(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().cannot("open", folder)?;
        let mut submodule = None;
        for ancestor in folder.ancestors() {
            if let Some(hub) = Hub::at(ancestor)? {
                return Self::in_hub(hub, &folder);
            }
            let Some(location) = Location::of(ancestor) else { continue };
            let hub = hub_of(&location)?;
            if location.common.ends_with("_weft.git") || hub.as_ref().is_some_and(|hub| folder.starts_with(&hub.root)) {
                continue;
            }
            let place = Self::new(&folder, ancestor.to_owned(), hub, None);
            // A submodule is a project of its own, unless it is part of a task.
            if location.common.components().any(|part| part.as_os_str() == "modules") && place.hub.is_none() {
                submodule.get_or_insert(place);
                continue;
            }
            return Ok(submodule.unwrap_or(place));
        }
        submodule.ok_or_else(|| {
            Error::new(Code::NotARepository, format!("{} is not inside a git checkout", folder.display()))
                .hint("go to your project's checkout, or name it with -C DIR")
                .hint("for a new project: git init, then commit something")
        })
    }

    fn new(folder: &Path, checkout: PathBuf, hub: Option<Hub>, task: Option<Slug>) -> Self {
        Self { subfolder: folder.strip_prefix(&checkout).map(Path::to_owned).unwrap_or_default(), checkout, hub, task }
    }

    /// The top of a pair's worktree.
    pub fn in_pair(pair: &Pair) -> Self {
        Self::new(&pair.warp, pair.warp.clone(), Some(pair.hub.clone()), Some(pair.slug.clone()))
    }

    pub fn require_hub(&self) -> Result<&Hub> {
        self.hub.as_ref().ok_or_else(|| {
            Error::new(Code::NoHub, format!("{} has no hub yet, and so no tasks", self.checkout.display()))
                .hint("lyx run \"WHAT TO DO\"")
        })
    }

    pub fn git(&self) -> Git {
        Git::at(&self.checkout)
    }

    fn in_hub(hub: Hub, folder: &Path) -> Result<Self> {
        if Location::of(&hub.prime).is_none() {
            return Err(moved(&hub));
        }
        let mut names = folder.strip_prefix(&hub.root).into_iter().flatten().filter_map(|name| name.to_str());
        let name = match names.next() {
            Some("_scratch") => names.next(),
            name => name.map(|name| name.strip_suffix("-weft").unwrap_or(name)),
        };
        let pair = name.and_then(|name| name.parse().ok()).map(|slug| hub.pair(&slug));
        Ok(match pair {
            Some(pair) if pair.exists()? => Self::new(folder, pair.warp, Some(hub), Some(pair.slug)),
            _ => Self::new(folder, hub.prime.clone(), Some(hub), None),
        })
    }
}

pub(crate) fn hub_of(location: &Location) -> Result<Option<Hub>> {
    let pointer = Pointer::path(location);
    let Some(Pointer { hub: root }) = stored::load(&pointer)? else { return Ok(None) };
    let Some(hub) = Hub::at(&root)? else {
        return Err(Error::new(Code::NoHub, format!("this repository's hub is no longer at {}", root.display()))
            .hint("if you moved it, move it back")
            .hint(format!("if you deleted it, start a new one by deleting {} too", pointer.display())));
    };
    match Location::of(&hub.prime) {
        Some(prime) if prime.common == location.common => Ok(Some(hub)),
        // A copy of a repository carries the original's pointer, and must not share its hub.
        Some(_) => Ok(None),
        None => Err(moved(&hub)),
    }
}

fn moved(hub: &Hub) -> Error {
    let message =
        format!("the hub {} belongs to a checkout at {}, which is gone", hub.root.display(), hub.prime.display());
    Error::new(Code::Damaged, message).hint("move the checkout back to that path")
}
