//! Where a new hub is put, and who may look into it.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use git::Location;
use sys::{Code, Error, IoContext, Result, fs};

use crate::Hub;

/// How much of the checkout's name stands in those of the hub and its weft, in bytes. A file's name has at most 255.
const NAME_LIMIT: usize = 200;
/// How many hubs of one name may stand side by side.
const NAMESAKE_LIMIT: u32 = 1000;

/// What decides the place of a new hub.
#[derive(Debug, Default)]
pub struct Siting {
    /// The user's choice, as an absolute path.
    pub chosen: Option<PathBuf>,
    /// The folder for hubs that cannot stand near their checkouts.
    pub spare: Option<PathBuf>,
    /// A repository at or above this, as of dotfiles, is no superproject.
    pub home: Option<PathBuf>,
}

impl Siting {
    /// For a hub of lyx's own in a temporary folder, which may lie anywhere.
    pub fn at(root: PathBuf) -> Self {
        Self { home: Some(root.clone()), chosen: Some(root), spare: None }
    }

    pub(crate) fn require_agreement(&self, hub: &Hub) -> Result<()> {
        let Some(chosen) = self.chosen.as_ref().filter(|chosen| resolved(chosen) != hub.root) else { return Ok(()) };
        let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
        Err(Error::new(Code::WrongState, format!("this checkout has its hub already, at {}", hub.root.display())).hint(
            format!("to move it: mv {0} {1} && lyx fabric reconcile --hub {1}", quoted(&hub.root), quoted(chosen)),
        ))
    }

    /// The hub around `prime`; or else `<prime>-hub` beside it, beside its superproject, or in the spare folder.
    pub(crate) fn root_for(&self, prime: &Path) -> Result<PathBuf> {
        let Some(beside) = prime.parent().filter(|_| prime.to_str().is_some()) else {
            let message = format!("a hub cannot be made for {}", prime.display());
            return Err(Error::new(Code::UnsupportedRepository, message)
                .hint("move the checkout to a folder with a UTF-8 path"));
        };
        if let Some(chosen) = &self.chosen {
            return self.accept(resolved(chosen), prime);
        }
        if Hub::at(beside)?.is_some_and(|around| around.prime == prime) {
            return Ok(beside.to_owned());
        }
        let near =
            self.checkout_around(beside).map_or(Some(beside), Path::parent).filter(|folder| fs::is_writable(folder));
        let folder = near.map(Path::to_owned).or(self.spare.as_deref().map(resolved));
        let name = short_name(prime);
        let names =
            (1..=NAMESAKE_LIMIT).map(|n| if n == 1 { format!("{name}-hub") } else { format!("{name}-hub-{n}") });
        let root = folder.and_then(|folder| names.map(|name| folder.join(name)).find(|root| is_free(root, prime)));
        root.ok_or_else(|| {
            Error::new(Code::Io, format!("there is no place for a hub near {}", prime.display()))
                .hint("lyx fabric adopt --hub DIR")
        })
    }

    fn accept(&self, root: PathBuf, prime: &Path) -> Result<PathBuf> {
        let around = root.starts_with(prime).then_some(prime).or(root.parent().and_then(|it| self.checkout_around(it)));
        let fault = match around {
            _ if root.to_str().is_none() => "its path is not UTF-8".to_owned(),
            Some(checkout) => format!("`git clean` in {} would delete it", checkout.display()),
            None if !is_free(&root, prime) => "it is not an empty folder".to_owned(),
            None => return Ok(root),
        };
        Err(Error::new(Code::BadInput, format!("the hub cannot be at {}: {fault}", root.display()))
            .hint("name a new folder outside every checkout"))
    }

    /// The outermost checkout that `folder` lies in.
    fn checkout_around<'a>(&self, folder: &'a Path) -> Option<&'a Path> {
        let holds_the_home = |top: &Path| self.home.as_ref().is_some_and(|home| home.starts_with(top));
        folder.ancestors().filter(|top| Location::of(top).is_some() && !holds_the_home(top)).last()
    }
}

/// The checkout's name, or as much of it as leaves room for an ending.
pub(crate) fn short_name(prime: &Path) -> String {
    let mut name = fs::name_of(prime);
    name.truncate(name.floor_char_boundary(NAME_LIMIT));
    name
}

/// Takes from the hub's folder each right of others that the checkout, or a folder on the way to that, denies them.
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

fn is_free(root: &Path, prime: &Path) -> bool {
    let is_unused = || fs::entries(root).is_ok_and(|found| found.iter().all(|file| fs::is_temporary(file)));
    // A hub that names this prime and has no task is what a crash or `unwire` has left.
    let is_idle = |hub: Hub| hub.prime == prime && hub.pairs().unwrap_or_default().is_empty();
    !root.is_symlink() && (is_unused() || Hub::at(root).is_ok_and(|hub| hub.is_some_and(is_idle)))
}

/// `path` without links, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let plain = fs::without_dots(path);
    let real =
        plain.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(plain.strip_prefix(start).ok()?)));
    real.unwrap_or(plain).components().collect()
}
