//! What differs: between trees, and between a checkout and its HEAD.

use std::path::{Path, PathBuf};

use sys::{IoContext, Result};

use crate::runner::{path, records};
use crate::{CommitId, Git, TreeId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Tracked,
    /// With how the two sides of the merge differ.
    Conflicted(&'static str),
    Untracked,
    /// An untracked repository inside this one, whose files no commit here can hold.
    Repository,
}

impl Change {
    pub fn is_tracked(&self) -> bool {
        matches!(self.kind, ChangeKind::Tracked | ChangeKind::Conflicted(_))
    }

    pub fn is_conflicted(&self) -> bool {
        matches!(self.kind, ChangeKind::Conflicted(_))
    }

    /// A few of the changed paths, for a message.
    pub fn name_some(changes: &[Self]) -> String {
        sys::text::some_of(changes.iter().map(|change| change.path.to_string_lossy()))
    }
}

impl Git {
    /// Everything that is staged, edited or untracked. Edits inside submodules are left out.
    pub fn changes(&self) -> Result<Vec<Change>> {
        self.status(["--untracked-files=all", "--ignore-submodules=dirty"])
    }

    /// As [`Git::changes`], with a wholly untracked folder as one path.
    pub fn changes_by_folder(&self) -> Result<Vec<Change>> {
        self.status(["--untracked-files=normal", "--ignore-submodules=dirty"])
    }

    fn status(&self, options: [&str; 2]) -> Result<Vec<Change>> {
        let output = self.call(["status", "--porcelain=v1", "-z", "--no-renames"]).args(options).bytes()?;
        let parse = |record: &[u8]| {
            let (state, name) = record.split_at_checked(3)?;
            let kind = match state {
                b"?? " if name.ends_with(b"/") => ChangeKind::Repository,
                b"?? " => ChangeKind::Untracked,
                b"UU " => ChangeKind::Conflicted("changed by both"),
                b"AA " => ChangeKind::Conflicted("added by both"),
                b"DD " => ChangeKind::Conflicted("deleted or renamed by both"),
                b"AU " => ChangeKind::Conflicted("added by us"),
                b"UA " => ChangeKind::Conflicted("added by them"),
                b"DU " => ChangeKind::Conflicted("deleted by us, changed by them"),
                b"UD " => ChangeKind::Conflicted("changed by us, deleted by them"),
                _ => ChangeKind::Tracked,
            };
            Some(Change { path: path(name), kind })
        };
        Ok(records(&output).filter_map(parse).collect())
    }

    /// The files at or below `paths` that are not in the index, ignored ones too.
    pub fn unknown_files(&self, paths: &[&Path]) -> Result<Vec<PathBuf>> {
        let list = |some: &[&Path]| self.call(["--literal-pathspecs", "ls-files", "-z", "--others", "--"]).args(some);
        Ok(paths.chunks(256).map(|some| list(some).paths()).collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn files_in(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        self.call(["ls-tree", "-r", "-z", "--name-only", "--full-tree", &commit.0]).paths()
    }

    /// Whether the commit has any of these paths.
    pub fn has_any_of(&self, commit: &CommitId, names: &[&str]) -> Result<bool> {
        let in_process = || {
            let repository = self.open()?;
            let tree = repository.revparse_single(&commit.0).ok()?.peel_to_tree().ok()?;
            Some(names.iter().any(|name| tree.get_path(Path::new(name)).is_ok()))
        };
        in_process().map_or_else(
            || Ok(!self.call(["--literal-pathspecs", "ls-tree", &commit.0, "--"]).args(names).bytes()?.is_empty()),
            Ok,
        )
    }

    /// The index as a tree, unless it holds conflicts.
    pub fn staged_tree(&self) -> Result<Option<TreeId>> {
        let output = self.call(["write-tree"]).expecting(&[0, 128])?;
        Ok((output.code == 0).then(|| TreeId(String::from_utf8_lossy(&output.stdout).trim().to_owned())))
    }

    /// The submodules that are checked out here.
    pub fn populated_submodules(&self) -> Result<Vec<PathBuf>> {
        let index = self.call(["ls-files", "-z", "--stage"]).bytes()?;
        let links = records(&index).filter(|record| record.starts_with(b"160000 "));
        let paths = links.filter_map(|record| record.splitn(2, |byte| *byte == b'\t').nth(1)).map(path);
        Ok(paths.filter(|path| self.folder().join(path).join(".git").exists()).collect())
    }

    /// The file as a checkout would write it, if the commit has it.
    pub fn content_in(&self, commit: &CommitId, file: &Path) -> Result<Option<Vec<u8>>> {
        let mut object = std::ffi::OsString::from(format!("{commit}:"));
        object.push(file);
        let output = self.call(["cat-file", "--filters"]).args([object]).expecting(&[0, 128])?;
        Ok((output.code == 0).then_some(output.stdout))
    }

    pub fn paths_changed(&self, from: &CommitId, to: &CommitId) -> Result<Vec<PathBuf>> {
        if from == to {
            return Ok(Vec::new());
        }
        self.call(["diff-tree", "-r", "-z", "--name-only", "--no-renames", &from.0, &to.0]).paths()
    }

    /// A patch that rebuilds `to` from `from` exactly.
    pub fn patch(&self, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
        self.call(["diff-tree", "-r", "--patch", "--binary", "--full-index", "--no-renames", &from.0, &to.0]).bytes()
    }

    /// A diff for reading, with a summary at its top.
    pub fn diff(&self, from: &CommitId, to: &CommitId) -> Result<Vec<u8>> {
        self.call(["-c", "core.quotePath=false", "diff-tree", "-r", "--stat=120", "--patch", "-M", &from.0, &to.0])
            .bytes()
    }

    /// Stages every change to tracked files and the `new` files, unstages `never`, and gives the index's tree.
    pub fn stage(&self, new: &[&Path], never: &[&str]) -> Result<TreeId> {
        self.stage_in(None, new, never)
    }

    /// The tree that [`Git::stage`] would give, leaving the index as it is.
    pub fn tree_if_staged(&self, new: &[&Path], never: &[&str]) -> Result<TreeId> {
        let index = self.private_path("index")?;
        let folder = tempfile::tempdir_in(self.private_path("")?).cannot("copy", &index)?;
        let copy = folder.path().join("index");
        std::fs::copy(&index, &copy).cannot("copy", &index)?;
        // Git trusts an entry's recorded size and time only if they are older than the index file itself.
        let written = index.metadata().and_then(|metadata| metadata.modified());
        written.and_then(|time| std::fs::File::open(&copy)?.set_modified(time)).cannot("copy", &index)?;
        self.stage_in(Some(&copy), new, never)
    }

    fn stage_in(&self, index: Option<&Path>, new: &[&Path], never: &[&str]) -> Result<TreeId> {
        let index = index.map(|path| ("GIT_INDEX_FILE", path));
        self.call(["add", "--update", "--sparse"]).envs(index).run()?;
        self.call(["update-index", "--force-remove", "--"]).args(never).envs(index).run()?;
        if !new.is_empty() {
            self.call(["update-index", "--add", "--replace", "-z", "--stdin"]).envs(index).input_paths(new).run()?;
        }
        self.call(["write-tree"]).envs(index).line().map(TreeId)
    }
}
