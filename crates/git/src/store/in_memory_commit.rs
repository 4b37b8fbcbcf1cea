//! Building a commit in memory, so that its objects can then be written and synced in parallel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, Odb, Oid, Repository, Tree};
use sys::Result;

use super::{Git2Result, Store, WeftErrorContext, author};

/// The number of threads that write objects. Most of the time goes to waiting for the disk, which takes several writes
/// at once.
const WRITERS: usize = 4;

/// A commit that has been built in memory, with the new git objects that must be written to disk for it.
struct InMemoryCommit {
    commit: Oid,
    /// The type and the content of each new object, the commit itself included.
    objects: Vec<(ObjectType, Vec<u8>)>,
}

impl Store {
    /// Writes a commit of `edits` durably, and moves no ref. An edit of `None` removes its file. Returns `None` if the
    /// edits change nothing, unless `even_if_empty` is set.
    pub(super) fn make_commit(
        &self,
        edits: &BTreeMap<String, Option<Vec<u8>>>,
        message: &str,
        even_if_empty: bool,
    ) -> Result<Option<Oid>> {
        let Some(built) = self.commit_in_memory(edits, message, even_if_empty).weft_context(self.folder())? else {
            return Ok(None);
        };
        write(self.repository().commondir(), &built.objects, WRITERS).map(|()| Some(built.commit))
    }

    /// As [`Store::make_commit`], but writes nothing to disk.
    fn commit_in_memory(
        &self,
        edits: &BTreeMap<String, Option<Vec<u8>>>,
        message: &str,
        even_if_empty: bool,
    ) -> Git2Result<Option<InMemoryCommit>> {
        if edits.is_empty() && !even_if_empty {
            return Ok(None);
        }
        let database = Odb::new()?;
        database.add_new_mempack_backend(i32::MAX)?;
        database.add_disk_alternate(&self.repository().commondir().join("objects").to_string_lossy())?;
        let repository = Repository::from_odb(database)?;

        let parents =
            self.extra_parent.into_iter().chain(self.committed.head).map(|parent| repository.find_commit(parent));
        let parents = parents.collect::<Git2Result<Vec<_>>>()?;
        let old = match parents.last().filter(|_| self.committed.head.is_some()) {
            Some(head) => head.tree()?,
            None => repository.find_tree(repository.treebuilder(None)?.write()?)?,
        };
        let mut before = TreeLookup::of(&repository, &old);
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

        let mut after = TreeLookup::of(&repository, &new);
        let paths = BTreeSet::from_iter(edits.keys().flat_map(|path| Path::new(path).ancestors()));
        let changed =
            paths.into_iter().filter_map(|path| after.id_at(path).filter(|id| before.id_at(path) != Some(*id)));
        let database = repository.odb()?;
        let object = |id| database.read(id).map(|object| (object.kind(), object.data().to_owned()));
        let objects = BTreeSet::from_iter(changed.chain([new.id(), commit])).into_iter().map(object);
        Ok(Some(InMemoryCommit { commit, objects: objects.collect::<Git2Result<_>>()? }))
    }
}

/// A cache of the folders of one git tree, for looking up many paths in it. libgit2 does not cache a large folder, and
/// would read it again for each path.
struct TreeLookup<'a> {
    repository: &'a Repository,
    /// The folders looked up so far, by path; `None` where the tree has no such folder.
    folders: BTreeMap<PathBuf, Option<Tree<'a>>>,
}

impl<'a> TreeLookup<'a> {
    fn of(repository: &'a Repository, top: &Tree<'a>) -> Self {
        Self { repository, folders: [(PathBuf::new(), Some(top.clone()))].into() }
    }

    /// Returns the id of the file or folder at `path`, if the tree has one.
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

/// Writes `objects` into the repository at `folder`, on up to `writers` threads.
fn write(folder: &Path, objects: &[(ObjectType, Vec<u8>)], writers: usize) -> Result<()> {
    if writers > 1 && objects.len() > 1 {
        let (some, others) = objects.split_at(objects.len() / 2);
        let (some, others) =
            sys::threads::both(|| write(folder, some, writers / 2), || write(folder, others, writers / 2));
        return some.and(others);
    }
    let repository = super::open(folder)?;
    let database = repository.odb().weft_context(folder)?;
    objects.iter().try_for_each(|(kind, content)| database.write(*kind, content).map(drop)).weft_context(folder)
}
