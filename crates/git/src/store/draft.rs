//! Making a commit in memory, so that its objects can then be written and synced side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, Odb, Oid, Repository, Tree};
use sys::Result;

use super::{Git2Result, Store, Within, author};

/// Most of an object's time is spent waiting for the disk, which takes several at once.
const WRITERS: usize = 4;

struct Draft {
    commit: Oid,
    objects: Vec<(ObjectType, Vec<u8>)>,
}

impl Store {
    /// Writes a commit of `edits` durably, and moves no ref. An edit of `None` removes its file.
    pub(super) fn make_commit(
        &self,
        edits: &BTreeMap<String, Option<Vec<u8>>>,
        message: &str,
        even_if_empty: bool,
    ) -> Result<Option<Oid>> {
        let Some(draft) = self.draft(edits, message, even_if_empty).within(self.folder())? else { return Ok(None) };
        write(self.repository().commondir(), &draft.objects, WRITERS).map(|()| Some(draft.commit))
    }

    fn draft(
        &self,
        edits: &BTreeMap<String, Option<Vec<u8>>>,
        message: &str,
        even_if_empty: bool,
    ) -> Git2Result<Option<Draft>> {
        if edits.is_empty() && !even_if_empty {
            return Ok(None);
        }
        let database = Odb::new()?;
        database.add_new_mempack_backend(i32::MAX)?;
        database.add_disk_alternate(&self.repository().commondir().join("objects").to_string_lossy())?;
        let repository = Repository::from_odb(database)?;

        let parents = self.graft.into_iter().chain(self.committed.head).map(|parent| repository.find_commit(parent));
        let parents = parents.collect::<Git2Result<Vec<_>>>()?;
        let old = match parents.last().filter(|_| self.committed.head.is_some()) {
            Some(head) => head.tree()?,
            None => repository.find_tree(repository.treebuilder(None)?.write()?)?,
        };
        let mut before = Listing::of(&repository, &old);
        let mut update = git2::build::TreeUpdateBuilder::new();
        for (path, content) in edits {
            if let Some(bytes) = content {
                update.upsert(path, repository.blob(bytes)?, FileMode::Blob)?;
            } else if before.id_at(Path::new(path)).is_some() {
                update.remove(path)?;
            }
        }
        let new = repository.find_tree(update.create_updated(&repository, &old)?)?;
        if new.id() == old.id() && !even_if_empty {
            return Ok(None);
        }
        let author = author()?;
        let message = message.replace('\0', "");
        let commit = repository.commit(None, &author, &author, &message, &new, &Vec::from_iter(&parents))?;

        let mut after = Listing::of(&repository, &new);
        let paths = BTreeSet::from_iter(edits.keys().flat_map(|path| Path::new(path).ancestors()));
        let changed =
            paths.into_iter().filter_map(|path| after.id_at(path).filter(|id| before.id_at(path) != Some(*id)));
        let database = repository.odb()?;
        let object = |id| database.read(id).map(|object| (object.kind(), object.data().to_owned()));
        let objects = BTreeSet::from_iter(changed.chain([new.id(), commit])).into_iter().map(object);
        Ok(Some(Draft { commit, objects: objects.collect::<Git2Result<_>>()? }))
    }
}

/// Looks up many paths in one tree. libgit2 keeps no large folder, and would read it again for each.
struct Listing<'a> {
    repository: &'a Repository,
    folders: BTreeMap<PathBuf, Option<Tree<'a>>>,
}

impl<'a> Listing<'a> {
    fn of(repository: &'a Repository, top: &Tree<'a>) -> Self {
        Self { repository, folders: [(PathBuf::new(), Some(top.clone()))].into() }
    }

    fn id_at(&mut self, path: &Path) -> Option<Oid> {
        let folder = path.parent()?;
        let name = path.file_name()?.to_str()?;
        if !self.folders.contains_key(folder) {
            let tree = self.id_at(folder).and_then(|id| self.repository.find_tree(id).ok());
            self.folders.insert(folder.to_owned(), tree);
        }
        self.folders.get(folder)?.as_ref()?.get_name(name).map(|entry| entry.id())
    }
}

fn write(folder: &Path, objects: &[(ObjectType, Vec<u8>)], writers: usize) -> Result<()> {
    if writers > 1 && objects.len() > 1 {
        let (some, others) = objects.split_at(objects.len() / 2);
        let (some, others) =
            sys::threads::both(|| write(folder, some, writers / 2), || write(folder, others, writers / 2));
        return some.and(others);
    }
    let repository = super::open(folder)?;
    let database = repository.odb().within(folder)?;
    objects.iter().try_for_each(|(kind, content)| database.write(*kind, content).map(drop)).within(folder)
}
