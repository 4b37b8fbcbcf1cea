//! From any folder to its checkout, its hub and its task.

use std::path::{Path, PathBuf};

use git::{Git, Location};
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Code, Error, IoContext, Result};

use crate::{Hub, Pair, Slug, lane};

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
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Pointer {
    pub id: String,
    /// From the git folder, if that lies in the hub.
    hub: PathBuf,
}

impl Stored for Pointer {
    const VERSION: u32 = 1;
}

impl Pointer {
    pub fn path(location: &Location) -> PathBuf {
        location.common.join("lyx/hub.json")
    }

    pub fn load(location: &Location) -> Result<Option<Self>> {
        stored::load(&Self::path(location))
    }

    pub fn to(hub: &Hub, location: &Location) -> Self {
        let upwards = location.common.strip_prefix(&hub.root).map(|inside| inside.iter().map(|_| "..").collect());
        Self { id: hub.marker.id.clone(), hub: upwards.unwrap_or_else(|_| hub.root.clone()) }
    }

    pub fn save(hub: &Hub) -> Result<()> {
        let location = hub.warp().location()?;
        stored::save(&Self::path(&location), &Self::to(hub, &location))
    }

    pub fn root(&self, location: &Location) -> PathBuf {
        let root = location.common.join(&self.hub);
        root.canonicalize().unwrap_or(root)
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
            // A pair of a hub that was moved or copied still leads to the old place.
            if ancestor.join(".git").is_file() && ancestor.parent().is_some_and(|it| Hub::marker_path(it).exists()) {
                continue;
            }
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
            if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
                let message = format!("{} is a bare repository, and lyx starts from a checkout", folder.display());
                return Error::new(Code::NotARepository, message)
                    .hint("git worktree add DIR BRANCH, and run lyx in DIR");
            }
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
                .hint("if its hub was unwired: lyx fabric adopt")
                .hint("if its hub is elsewhere: lyx fabric reconcile --hub PATH")
        })
    }

    pub fn git(&self) -> Git {
        Git::at(&self.checkout)
    }

    fn in_hub(hub: Hub, folder: &Path) -> Result<Self> {
        require_its_prime(&hub)?;
        let mut names = folder.strip_prefix(&hub.root).into_iter().flatten().filter_map(|name| name.to_str());
        let name = match names.next() {
            Some("_scratch") => names.next(),
            Some(lane::FOLDER) => names.next().and_then(lane::parse_name).map(|(slug, _)| slug),
            name => name.map(|name| name.strip_suffix("-weft").unwrap_or(name)),
        };
        let pair = name.and_then(|name| name.parse().ok()).map(|slug| hub.pair(&slug));
        Ok(match pair {
            Some(pair) if pair.is_here()? => Self::new(folder, pair.warp, Some(hub), Some(pair.slug)),
            _ => Self::new(folder, hub.prime.clone(), Some(hub), None),
        })
    }
}

fn require_its_prime(hub: &Hub) -> Result<()> {
    let root = hub.root.display();
    let prime = hub.prime.display();
    if hub.marker.is_unwired {
        return Err(
            Error::new(Code::NoHub, format!("the hub {root} is unwired")).hint(format!("in {prime}: lyx fabric adopt"))
        );
    }
    let location = Location::of(&hub.prime).ok_or_else(|| moved(hub))?;
    match Pointer::load(&location)?.map(|pointer| pointer.root(&location)).filter(|known| *known != hub.root) {
        Some(known) => {
            let message = format!("this hub is at {root}, and {prime} takes its hub to be at {}", known.display());
            Err(Error::new(Code::Damaged, message).hint("if you moved it: lyx fabric reconcile"))
        }
        None => Ok(()),
    }
}

pub(crate) fn hub_of(location: &Location) -> Result<Option<Hub>> {
    let Some(pointer) = Pointer::load(location)? else { return Ok(None) };
    let root = pointer.root(location);
    let Some(hub) = Hub::at(&root)? else {
        let file = Pointer::path(location);
        return Err(Error::new(Code::NoHub, format!("this repository's hub is no longer at {}", root.display()))
            .hint("if you moved it: lyx fabric reconcile --hub NEW_PATH")
            .hint(format!("if you deleted it, start a new one by deleting {} too", file.display())));
    };
    match Location::of(&hub.prime) {
        _ if hub.marker.is_unwired => Ok(None),
        Some(prime) if prime.common == location.common => Ok(Some(hub)),
        // A copy of a repository carries the original's pointer, and must not share its hub.
        Some(_) => Ok(None),
        None => Err(moved(&hub)),
    }
}

fn moved(hub: &Hub) -> Error {
    let message =
        format!("the hub {} belongs to a checkout at {}, which is gone", hub.root.display(), hub.prime.display());
    Error::new(Code::Damaged, message).hint("if you moved it, run there: lyx fabric reconcile")
}
