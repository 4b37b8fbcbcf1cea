//! Choosing the folder of a new hub, and restricting who may read it.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use git::GitDirs;
use sys::{Error, ErrorCode, IoContext, Result, fs};

use crate::hub::{Hub, short_name};

/// The most hubs in one folder for checkouts of the same name.
const SAME_NAME_LIMIT: u32 = 1000;

/// The inputs that decide in which folder a new hub is created.
#[derive(Debug, Default)]
pub struct HubPlacement {
    /// The folder that the user has asked for, as an absolute path.
    pub chosen: Option<PathBuf>,
    /// The folder in which a hub is created if the folder beside its checkout is not writable.
    pub fallback_folder: Option<PathBuf>,
    /// The user's home folder. A repository at or above it, such as one of dotfiles, does not count as enclosing a
    /// checkout or a hub.
    pub home: Option<PathBuf>,
}

impl HubPlacement {
    /// Puts the hub at `root`, even if that is inside a checkout. For lyx's own hubs in temporary folders.
    pub fn at(root: PathBuf) -> Self {
        Self { home: Some(root.clone()), chosen: Some(root), fallback_folder: None }
    }

    /// Fails if the user has chosen a folder other than that of the existing `hub`.
    pub(crate) fn require_same_folder(&self, hub: &Hub) -> Result<()> {
        let Some(chosen) = self.chosen.as_ref().filter(|chosen| resolved(chosen) != hub.root) else { return Ok(()) };
        let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
        Err(Error::new(ErrorCode::WrongState, format!("this checkout has its hub already, at {}", hub.root.display()))
            .hint(format!(
                "to move it: mv {0} {1} && lyx fabric reconcile --hub {1}",
                quoted(&hub.root),
                quoted(chosen)
            )))
    }

    /// Returns the folder for the hub of `prime`. That is the chosen folder; or else the hub around `prime`; or else
    /// `<prime>-hub` beside `prime`, beside the outermost checkout around it, or in the fallback folder.
    pub(crate) fn root_for(&self, prime: &Path) -> Result<PathBuf> {
        let Some(beside) = prime.parent().filter(|_| prime.to_str().is_some()) else {
            let message = format!("a hub cannot be made for {}", prime.display());
            return Err(Error::new(ErrorCode::UnsupportedRepository, message)
                .hint("move the checkout to a folder with a UTF-8 path"));
        };
        if let Some(chosen) = &self.chosen {
            return self.validate_chosen(resolved(chosen), prime);
        }
        if Hub::at(beside)?.is_some_and(|around| around.prime == prime) {
            return Ok(beside.to_owned());
        }
        let near =
            self.checkout_around(beside).map_or(Some(beside), Path::parent).filter(|folder| fs::is_writable(folder));
        let folder = near.map(Path::to_owned).or(self.fallback_folder.as_deref().map(resolved));
        let name = short_name(prime);
        let names =
            (1..=SAME_NAME_LIMIT).map(|n| if n == 1 { format!("{name}-hub") } else { format!("{name}-hub-{n}") });
        let root = folder.and_then(|folder| names.map(|name| folder.join(name)).find(|root| is_free(root, prime)));
        root.ok_or_else(|| {
            Error::new(ErrorCode::Io, format!("there is no place for a hub near {}", prime.display()))
                .hint("lyx fabric adopt --hub DIR")
        })
    }

    /// Returns `root` if a hub can be made there: it is unused, has a UTF-8 path, and is outside every checkout.
    fn validate_chosen(&self, root: PathBuf, prime: &Path) -> Result<PathBuf> {
        let around = root.starts_with(prime).then_some(prime).or(root.parent().and_then(|it| self.checkout_around(it)));
        let fault = match around {
            _ if root.to_str().is_none() => "its path is not UTF-8".to_owned(),
            Some(checkout) => format!("`git clean` in {} would delete it", checkout.display()),
            None if !is_free(&root, prime) => "it is not an empty folder".to_owned(),
            None => return Ok(root),
        };
        Err(Error::new(ErrorCode::BadInput, format!("the hub cannot be at {}: {fault}", root.display()))
            .hint("name a new folder outside every checkout"))
    }

    /// Returns the outermost checkout that contains `folder` and does not contain the home folder.
    fn checkout_around<'a>(&self, folder: &'a Path) -> Option<&'a Path> {
        let holds_the_home = |top: &Path| self.home.as_ref().is_some_and(|home| home.starts_with(top));
        folder.ancestors().filter(|top| GitDirs::of(top).is_some() && !holds_the_home(top)).last()
    }
}

/// Removes the group's and others' permissions from the hub's folder if they may not enter the prime, or a folder on
/// the way to it. Never adds a permission.
pub(crate) fn make_as_private_as_its_checkout(hub: &Hub) -> Result<()> {
    let root = hub.root.metadata().cannot("inspect", &hub.root)?;
    let mut mode = root.mode() & 0o7777;
    for folder in
        hub.prime.ancestors().take_while(|folder| !hub.root.starts_with(folder) && !hub.prime.starts_with(&hub.root))
    {
        let found = folder.metadata().cannot("inspect", folder)?;
        let others_may_enter = found.mode() & 0o001 != 0;
        let group_may_enter = if found.gid() == root.gid() { found.mode() & 0o010 != 0 } else { others_may_enter };
        mode &= !(if others_may_enter { 0 } else { 0o007 } | if group_may_enter { 0 } else { 0o070 });
    }
    if mode == root.mode() & 0o7777 || root.uid() != sys::Machine::user_id() {
        return Ok(());
    }
    std::fs::set_permissions(&hub.root, std::fs::Permissions::from_mode(mode)).cannot("protect", &hub.root)
}

/// Whether the hub of `prime` can be made at `root` without overwriting anything.
fn is_free(root: &Path, prime: &Path) -> bool {
    let is_unused = || fs::entries(root).is_ok_and(|found| found.iter().all(|file| fs::is_temporary(file)));
    // A crash or `unwire` leaves a hub that names this prime and has no task. It can be used again.
    let is_idle = |hub: Hub| hub.prime == prime && hub.pairs().unwrap_or_default().is_empty();
    !root.is_symlink() && (is_unused() || Hub::at(root).is_ok_and(|hub| hub.is_some_and(is_idle)))
}

/// Returns `path` with symbolic links resolved in the part of it that exists.
fn resolved(path: &Path) -> PathBuf {
    let plain = fs::without_dots(path);
    let real =
        plain.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(plain.strip_prefix(start).ok()?)));
    real.unwrap_or(plain).components().collect()
}
