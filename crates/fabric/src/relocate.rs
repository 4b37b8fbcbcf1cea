//! Finding a hub and its prime again, after either has been moved.

use std::path::{Path, PathBuf};

use git::{Git, GitDirs};
use sys::{Error, ErrorCode, IoContext, Result, fs};

use crate::locate::HubPointer;
use crate::{FolderContext, Hub};

impl Hub {
    /// Returns the hub that goes with `folder`, with the current paths of the hub and its prime. `given` is where the
    /// user says that the hub is. Saves nothing.
    pub fn relocate(folder: &Path, given: Option<&Path>) -> Result<Self> {
        let given = given.map(hub_at_given_path).transpose()?;
        let around = folder.ancestors().find_map(|ancestor| Self::at(ancestor).transpose()).transpose()?;
        let is_top = |ancestor: &&Path| match &around {
            // In a hub, only the prime has a git folder of its own.
            Some(hub) => ancestor.parent() == Some(&hub.root) && ancestor.join(".git").is_dir(),
            None => GitDirs::of(ancestor).is_some(),
        };
        let found = match (folder.ancestors().find(is_top), &around) {
            (Some(checkout), _) => from_checkout(&Git::at(checkout), given)?,
            (None, Some(hub)) => from_hub(hub.clone())?,
            (None, None) => given.map(from_hub).transpose()?.flatten(),
        };
        // If nothing was found, the usual search gives the error that says what is wrong.
        found.map_or_else(|| FolderContext::of(folder)?.require_hub().cloned(), Ok)
    }
}

/// Returns the hub at the path that the user has given.
fn hub_at_given_path(root: &Path) -> Result<Hub> {
    Hub::at(&root.canonicalize().cannot("open", root)?)?.ok_or_else(|| {
        Error::new(ErrorCode::NoHub, format!("{} is not a hub", root.display()))
            .hint("name the folder that has _hub.json")
    })
}

/// Searches for the hub of `checkout`: it is `given`, where the repository points, around the checkout, or beside
/// either of those.
fn from_checkout(checkout: &Git, given: Option<Hub>) -> Result<Option<Hub>> {
    let location = checkout.git_dirs()?;
    let pointer = HubPointer::load(&location).unwrap_or_default();
    let main = crate::adopt::main_checkout(checkout)?;
    let known = pointer.as_ref().map(|pointer| pointer.root(&location));
    let nearby = known.iter().cloned().chain(main.parent().map(Path::to_owned));
    let roots = nearby.chain(neighbours(known.iter().chain([&main])));
    let is_ours = |hub: &Hub| pointer.as_ref().map_or(hub.prime == main, |pointer| pointer.id == hub.marker.id);
    if let Some(hub) = given.as_ref().filter(|hub| !is_ours(hub)) {
        let message = format!("{} is the hub of another repository", hub.root.display());
        return Err(Error::new(ErrorCode::NoHub, message).hint("name this repository's hub"));
    }
    let mut hubs = given.into_iter().chain(roots.filter_map(|root| Hub::at(&root).ok()?));
    Ok(hubs.find(|hub| is_ours(hub) && !hub.marker.is_unwired).and_then(|hub| match GitDirs::of(&hub.prime) {
        Some(prime) if prime.common == location.common => Some(hub),
        // A copy of a repository must not take the hub from the original.
        Some(_) if points_to(&hub.prime, &hub) => None,
        _ => Some(hub.with_prime(&main)),
    }))
}

/// Searches for the prime of `hub`, and returns the hub with that prime. `None` if there is none, if the hub is
/// unwired, or if the prime has another hub.
fn from_hub(hub: Hub) -> Result<Option<Hub>> {
    if hub.marker.is_unwired {
        return Ok(None);
    }
    let inside = fs::entries(&hub.root)?.into_iter().chain(neighbours([&hub.prime, &hub.root]));
    let mut primes = inside.filter(|folder| folder.join(".git").is_dir() && points_to(folder, &hub));
    let Some(prime) = GitDirs::of(&hub.prime).map(|_| hub.prime.clone()).or_else(|| primes.next()) else {
        return Ok(None);
    };
    // A copy of a hub must not take the repository from the original.
    let location = Git::at(&prime).git_dirs()?;
    let known = HubPointer::load(&location).unwrap_or_default().map(|pointer| pointer.root(&location));
    let is_taken = known.is_some_and(|known| known != hub.root && Hub::marker_path(&known).exists());
    Ok((!is_taken).then(|| hub.with_prime(&prime)))
}

/// Whether the repository of `checkout` has a pointer with the id of `hub`.
fn points_to(checkout: &Path, hub: &Hub) -> bool {
    GitDirs::of(checkout).and_then(|found| HubPointer::load(&found).ok()?).is_some_and(|it| it.id == hub.marker.id)
}

/// Returns all entries but links in the parent folder of each of `paths`.
fn neighbours<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let all = paths.into_iter().filter_map(|path| fs::entries(path.parent()?).ok()).flatten();
    all.filter(|path| !path.is_symlink()).collect()
}
