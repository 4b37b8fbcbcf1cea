//! Finding the checkout, the hub and the task that a folder belongs to.

use std::path::{Path, PathBuf};

use git::{Git, GitDirs};
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, IoContext, Result};

use crate::hub::{LANES_FOLDER, parse_lane_name};
use crate::{Hub, Pair, Slug};

/// The checkout, the hub and the task that a folder belongs to. A command finds it for the folder in which it is run,
/// to know what to act on.
#[derive(Debug, Clone)]
pub struct FolderContext {
    /// The checkout of the project that the folder belongs to; in a weft, the one that the weft is paired with.
    pub checkout: PathBuf,
    /// The folder's path from the top of `checkout`. Empty if the folder is not inside the checkout.
    pub subfolder: PathBuf,
    /// The project's hub. `None` if it has none yet.
    pub hub: Option<Hub>,
    /// The task whose worktree, weft or scratch holds the folder.
    pub task: Option<Slug>,
}

/// The content of `lyx/hub.json` in a repository's git folder, which leads from any checkout of the repository to its
/// hub.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct HubPointer {
    /// The hub's id, as in its `_hub.json`.
    pub id: String,
    /// The hub's folder. It is relative to the git folder if that lies in the hub, and otherwise absolute.
    hub: PathBuf,
}

impl Stored for HubPointer {
    const VERSION: u32 = 1;
}

impl HubPointer {
    pub fn path(location: &GitDirs) -> PathBuf {
        location.common.join("lyx/hub.json")
    }

    pub fn load(location: &GitDirs) -> Result<Option<Self>> {
        stored::load(&Self::path(location))
    }

    /// Returns the pointer that leads from the repository at `location` to `hub`.
    pub fn to(hub: &Hub, location: &GitDirs) -> Self {
        let upwards = location.common.strip_prefix(&hub.root).map(|inside| inside.iter().map(|_| "..").collect());
        Self { id: hub.marker.id.clone(), hub: upwards.unwrap_or_else(|_| hub.root.clone()) }
    }

    pub fn save(hub: &Hub) -> Result<()> {
        let location = hub.warp().git_dirs()?;
        stored::save(&Self::path(&location), &Self::to(hub, &location))
    }

    /// Returns the folder of the hub that the pointer leads to.
    pub fn root(&self, location: &GitDirs) -> PathBuf {
        let root = location.common.join(&self.hub);
        root.canonicalize().unwrap_or(root)
    }
}

impl FolderContext {
    /// Finds what `folder` belongs to. Fails if it is in neither a checkout nor a hub. Starts no process and writes
    /// nothing.
    pub fn of(folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().cannot("open", folder)?;
        let mut submodule = None;
        for ancestor in folder.ancestors() {
            if let Some(hub) = Hub::at(ancestor)? {
                return Self::in_hub(hub, &folder);
            }
            let Some(location) = GitDirs::of(ancestor) else { continue };
            // In a hub that was moved or copied, a worktree's `.git` file still leads to the old place.
            if ancestor.join(".git").is_file() && ancestor.parent().is_some_and(|it| Hub::marker_path(it).exists()) {
                continue;
            }
            let hub = hub_of(&location)?;
            if location.common.ends_with("_weft.git") || hub.as_ref().is_some_and(|hub| folder.starts_with(&hub.root)) {
                continue;
            }
            let context = Self::new(&folder, ancestor.to_owned(), hub, None);
            // A submodule is a project of its own, unless it is part of a task.
            if location.common.components().any(|part| part.as_os_str() == "modules") && context.hub.is_none() {
                submodule.get_or_insert(context);
                continue;
            }
            return Ok(submodule.unwrap_or(context));
        }
        submodule.ok_or_else(|| {
            if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
                let message = format!("{} is a bare repository, and lyx starts from a checkout", folder.display());
                return Error::new(ErrorCode::NotARepository, message)
                    .hint("git worktree add DIR BRANCH, and run lyx in DIR");
            }
            Error::new(ErrorCode::NotARepository, format!("{} is not inside a git checkout", folder.display()))
                .hint("go to your project's checkout, or name it with -C DIR")
                .hint("for a new project: git init, then commit something")
        })
    }

    fn new(folder: &Path, checkout: PathBuf, hub: Option<Hub>, task: Option<Slug>) -> Self {
        Self { subfolder: folder.strip_prefix(&checkout).map(Path::to_owned).unwrap_or_default(), checkout, hub, task }
    }

    /// Returns the context of the top folder of a pair's worktree.
    pub fn in_pair(pair: &Pair) -> Self {
        Self::new(&pair.warp, pair.warp.clone(), Some(pair.hub.clone()), Some(pair.slug.clone()))
    }

    pub fn require_hub(&self) -> Result<&Hub> {
        self.hub.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::NoHub, format!("{} has no hub yet, and so no tasks", self.checkout.display()))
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
            Some(LANES_FOLDER) => names.next().and_then(parse_lane_name).map(|(slug, _)| slug),
            name => name.map(|name| name.strip_suffix("-weft").unwrap_or(name)),
        };
        let pair = name.and_then(|name| name.parse().ok()).map(|slug| hub.pair(&slug));
        Ok(match pair {
            Some(pair) if pair.is_here()? => Self::new(folder, pair.warp, Some(hub), Some(pair.slug)),
            _ => Self::new(folder, hub.prime.clone(), Some(hub), None),
        })
    }
}

/// Fails if the hub is unwired, if its prime is gone, or if the prime points to a hub in another folder.
fn require_its_prime(hub: &Hub) -> Result<()> {
    let root = hub.root.display();
    let prime = hub.prime.display();
    if hub.marker.is_unwired {
        return Err(Error::new(ErrorCode::NoHub, format!("the hub {root} is unwired"))
            .hint(format!("in {prime}: lyx fabric adopt")));
    }
    let location = GitDirs::of(&hub.prime).ok_or_else(|| prime_gone_error(hub))?;
    match HubPointer::load(&location)?.map(|pointer| pointer.root(&location)).filter(|known| *known != hub.root) {
        Some(known) => {
            let message = format!("this hub is at {root}, and {prime} takes its hub to be at {}", known.display());
            Err(Error::new(ErrorCode::Damaged, message).hint("if you moved it: lyx fabric reconcile"))
        }
        None => Ok(()),
    }
}

/// Returns the hub that a repository points to. `None` if it has no pointer, if the hub is unwired, or if the hub
/// belongs to another repository.
pub(crate) fn hub_of(location: &GitDirs) -> Result<Option<Hub>> {
    let Some(pointer) = HubPointer::load(location)? else { return Ok(None) };
    let root = pointer.root(location);
    let Some(hub) = Hub::at(&root)? else {
        let file = HubPointer::path(location);
        return Err(Error::new(ErrorCode::NoHub, format!("this repository's hub is no longer at {}", root.display()))
            .hint("if you moved it: lyx fabric reconcile --hub NEW_PATH")
            .hint(format!("if you deleted it, start a new one by deleting {} too", file.display())));
    };
    match GitDirs::of(&hub.prime) {
        _ if hub.marker.is_unwired => Ok(None),
        Some(prime) if prime.common == location.common => Ok(Some(hub)),
        // A copy of a repository carries the original's pointer, and must not share its hub.
        Some(_) => Ok(None),
        None => Err(prime_gone_error(&hub)),
    }
}

/// Returns the error for a hub whose prime is gone.
fn prime_gone_error(hub: &Hub) -> Error {
    let message =
        format!("the hub {} belongs to a checkout at {}, which is gone", hub.root.display(), hub.prime.display());
    Error::new(ErrorCode::Damaged, message).hint("if you moved it, run there: lyx fabric reconcile")
}
