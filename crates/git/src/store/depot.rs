//! The repository that holds the stores, taken as a whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use git2::{Config, FileMode};
use sys::{Result, crash, fs};

use super::checkout::{CHECKED_OUT, private_folder, read_id};
use super::snapshot::found;
use super::{Snapshot, Within, author, oid};
use crate::pool::Pooled;
use crate::{Branch, CommitId, Location};

pub struct Depot {
    repository: Pooled,
    path: PathBuf,
}

impl Depot {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { repository: super::open(path)?, path: path.to_owned() })
    }

    pub fn tip(&self, reference: &str) -> Result<Option<CommitId>> {
        Ok(found(self.repository.refname_to_id(reference)).within(&self.path)?.map(|id| CommitId(id.to_string())))
    }

    /// The refs that start with `prefix`, by their names without it.
    pub fn references(&self, prefix: &str) -> Result<BTreeMap<String, CommitId>> {
        let entry = |found: git2::Reference<'_>| {
            Some((found.name().ok()?.strip_prefix(prefix)?.to_owned(), CommitId(found.target()?.to_string())))
        };
        Ok(self
            .repository
            .references_glob(&format!("{prefix}*"))
            .within(&self.path)?
            .flatten()
            .filter_map(entry)
            .collect())
    }

    /// `None` deletes it. The caller must hold a lock that makes it the ref's only writer.
    pub fn set_ref(&self, reference: &str, to: Option<&CommitId>) -> Result<()> {
        if self.tip(reference)?.as_ref() == to {
            return Ok(());
        }
        fs::remove_file(&self.path.join(format!("{reference}.lock")))?;
        let set = || match to {
            Some(commit) => self.repository.reference(reference, oid(commit)?, true, "lyx").map(drop),
            None => self.repository.find_reference(reference)?.delete(),
        };
        crash::around(format_args!("setting {reference}"), set).within(&self.path)
    }

    /// Whether `ancestor` is `commit`, or in its history.
    pub fn contains(&self, commit: &CommitId, ancestor: &CommitId) -> bool {
        let descends = || self.repository.graph_descendant_of(oid(commit)?, oid(ancestor)?);
        commit == ancestor || descends().unwrap_or(false)
    }

    /// The files of `commit`, or none. Errors name them as if they were checked out at `folder`.
    pub fn snapshot(&self, commit: Option<&CommitId>, folder: &Path) -> Result<Snapshot> {
        let head = commit.map(oid).transpose().within(folder)?;
        Ok(Snapshot { repository: super::open(&self.path)?, head, folder: folder.to_owned() })
    }

    /// As [`Depot::snapshot`], of a ref's tip, without opening the repository a second time.
    pub fn into_snapshot(self, reference: &str, folder: &Path) -> Result<Snapshot> {
        let head = found(self.repository.refname_to_id(reference)).within(&self.path)?;
        Ok(Snapshot { repository: self.repository, head, folder: folder.to_owned() })
    }

    /// Makes a commit that has one file and no history.
    pub fn note(&self, subject: &str, name: &str, content: &[u8]) -> Result<CommitId> {
        let make = || {
            let mut tree = self.repository.treebuilder(None)?;
            tree.insert(name, self.repository.blob(content)?, FileMode::Blob.into())?;
            self.repository.commit(
                None,
                &author()?,
                &author()?,
                subject,
                &self.repository.find_tree(tree.write()?)?,
                &[],
            )
        };
        make().map(|id| CommitId(id.to_string())).within(&self.path)
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        found(self.config()?.get_string(key)).within(&self.path)
    }

    /// `None` removes it.
    pub fn set(&self, key: &str, value: Option<&str>) -> Result<()> {
        // libgit2 does not sync a config, so it edits a copy.
        let temporary = sys::temporary::folder()?;
        let copy = temporary.path().join("config");
        fs::copy_with_time(&self.path.join("config"), &copy)?;
        let mut config = Config::open(&copy).within(&self.path)?;
        match value {
            Some(value) => config.set_str(key, value).within(&self.path)?,
            None => found(config.remove(key)).map(drop).within(&self.path)?,
        }
        fs::write(&self.path.join("config"), fs::read(&copy)?.unwrap_or_default())
    }

    /// The branch that the checkout at `folder` was last on, and the commit that it was brought up to.
    pub fn last_checkout(&self, folder: &Path) -> Result<Option<(Branch, CommitId)>> {
        let private = private_folder(&self.path, folder);
        let head = String::from_utf8_lossy(&fs::read(&private.join("HEAD"))?.unwrap_or_default()).into_owned();
        let branch = head.trim_end().strip_prefix("ref: ").and_then(Branch::from_reference);
        Ok(branch.zip(read_id(&private.join(CHECKED_OUT))?.map(|id| CommitId(id.to_string()))))
    }

    /// Whether `folder` is a checkout of the tip of `branch`, edited or not.
    pub fn has_checkout(&self, branch: &Branch, folder: &Path) -> Result<bool> {
        let private = private_folder(&self.path, folder);
        let is_linked = !folder.is_symlink() && Location::of(folder).is_some_and(|found| found.private == private);
        let wanted = self.tip(&branch.reference())?.map(|tip| (branch.clone(), tip));
        Ok(is_linked && wanted.is_some() && self.last_checkout(folder)? == wanted)
    }

    fn config(&self) -> Result<Config> {
        Config::open(&self.path.join("config")).within(&self.path)
    }
}
