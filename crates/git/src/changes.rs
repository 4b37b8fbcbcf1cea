//! What differs: between trees, and between a checkout and its HEAD.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use sys::{IoContext, Result};

use crate::runner::{BIG_FILE, path, records};
use crate::trees::differences;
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
    /// Those that are tracked, even if deleted, and those that could be.
    pub fn worktree_files(&self) -> Result<Vec<PathBuf>> {
        self.call(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).paths()
    }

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

    /// The files that differ from HEAD although `git status` is told not to look at them.
    pub fn hidden_edits(&self) -> Result<Vec<PathBuf>> {
        let index = self.call(["ls-files", "-z", "-v"]).bytes()?;
        let head = self.head()?;
        let mut edited = Vec::new();
        let is_hidden = |record: &&[u8]| record.first().is_some_and(|tag| *tag == b'S' || tag.is_ascii_lowercase());
        for file in records(&index).filter(is_hidden).filter_map(|record| record.get(2..)).map(path) {
            let on_disk = self.folder().join(&file);
            if on_disk.is_file()
                && !on_disk.is_symlink()
                && sys::fs::read(&on_disk)? != self.content_in(&head, &file)?
            {
                edited.push(file);
            }
        }
        Ok(edited)
    }

    pub fn files_in(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        let ask = || self.call(["ls-tree", "-r", "-z", "--name-only", "--full-tree", &commit.0]).paths();
        self.paths_changed_in_process(None, commit).map_or_else(ask, Ok)
    }

    /// Those of `paths` that the commit has.
    pub fn found_in(&self, commit: &CommitId, paths: &[&Path]) -> Result<Vec<PathBuf>> {
        let in_process = || {
            let repository = self.open()?;
            let tree = repository.revparse_single(&commit.0).ok()?.peel_to_tree().ok()?;
            Some(paths.iter().filter(|path| tree.get_path(path).is_ok()).map(|path| path.to_path_buf()).collect())
        };
        let list =
            |some| self.call(["--literal-pathspecs", "ls-tree", "-z", "--name-only", &commit.0, "--"]).args(some);
        in_process().map_or_else(
            || Ok(paths.chunks(256).map(|some| list(some).paths()).collect::<Result<Vec<_>>>()?.concat()),
            Ok,
        )
    }

    /// A line for each of `files` that the commit has, with its path and the id of its content.
    pub fn object_ids_in(&self, commit: &CommitId, files: &[PathBuf]) -> Result<Vec<String>> {
        let list = |some: &[PathBuf]| self.call(["--literal-pathspecs", "ls-tree", &commit.0, "--"]).args(some).line();
        files.chunks(256).map(list).collect()
    }

    /// The files that `to` has and `from` lacks.
    pub fn paths_added(&self, from: &CommitId, to: &CommitId) -> Result<Vec<PathBuf>> {
        let mut changed = self.paths_changed(from, to)?;
        let old = BTreeSet::from_iter(self.found_in(from, &Vec::from_iter(changed.iter().map(PathBuf::as_path)))?);
        changed.retain(|path| !old.contains(path));
        Ok(changed)
    }

    /// Whether any commit of `to` that `from` lacks changes one of `paths`.
    pub fn is_touched(&self, from: &CommitId, to: &CommitId, paths: &[&Path]) -> Result<bool> {
        let range = format!("{from}..{to}");
        for some in paths.chunks(256).filter(|_| from != to) {
            let list = self.call(["--literal-pathspecs", "rev-list", "--full-history", "-1", &range, "--"]);
            if !list.args(some).line()?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The index as a tree, unless it holds conflicts.
    pub fn staged_tree(&self) -> Result<Option<TreeId>> {
        let output = self.call(["write-tree"]).expecting(&[0, 128])?;
        Ok((output.code == 0).then(|| TreeId(String::from_utf8_lossy(&output.stdout).trim().to_owned())))
    }

    /// The files outside the index, ignored or not, that `patterns` match. Those are read as a `.gitignore` in
    /// `folder` would be.
    pub fn unknown_files_matching(&self, folder: &Path, patterns: &str) -> Result<Vec<PathBuf>> {
        let prefix = Some(folder).filter(|folder| !folder.as_os_str().is_empty());
        let temporary = sys::temporary::folder()?;
        let file = temporary.path().join("patterns");
        let rooted: String = patterns.lines().map(|line| rooted(prefix, line) + "\n").collect();
        std::fs::write(&file, rooted).cannot("write", &file)?;
        self.call(["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).args([file]).paths()
    }

    /// The tracked files that are meant to pass through this filter.
    pub fn files_filtered_by(&self, filter: &str) -> Result<Vec<PathBuf>> {
        self.call(["ls-files", "-z", "--", &format!(":(attr:filter={filter})")]).paths()
    }

    /// The file as a checkout would write it, if the commit has it.
    pub fn content_in(&self, commit: &CommitId, file: &Path) -> Result<Option<Vec<u8>>> {
        let mut object = OsString::from(format!("{commit}:"));
        object.push(file);
        let output = self.call(["cat-file", "--filters"]).args([object]).expecting(&[0, 128])?;
        Ok((output.code == 0).then_some(output.stdout))
    }

    pub fn paths_changed(&self, from: &CommitId, to: &CommitId) -> Result<Vec<PathBuf>> {
        if from == to {
            return Ok(Vec::new());
        }
        let ask = || self.call(["diff-tree", "-r", "-z", "--name-only", "--no-renames", &from.0, &to.0]).paths();
        self.paths_changed_in_process(Some(from), to).map_or_else(ask, Ok)
    }

    fn paths_changed_in_process(&self, from: Option<&CommitId>, to: &CommitId) -> Option<Vec<PathBuf>> {
        let repository = self.open()?;
        let tree = |commit: &CommitId| repository.revparse_single(&commit.0)?.peel_to_tree();
        let old = from.map(tree).transpose().ok()?;
        let new = tree(to).ok()?;
        Some(differences(&repository, [old.as_ref(), Some(&new)]).ok()?.into_iter().map(|it| it.path).collect())
    }

    /// A patch that rebuilds `to` from `from` exactly. Of a big file it has only the id, by which git finds the content
    /// in the repository.
    pub fn patch(&self, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
        self.patch_with("--patch", from, to)
    }

    /// `form` is the option that says how many unchanged lines are shown.
    pub(crate) fn patch_with(&self, form: &str, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
        let diff = || self.call(["diff-tree", "-r", form, "--full-index", "--no-renames", &from.0, &to.0]);
        let big = self.big_files_changed(from, to).unwrap_or_default();
        let pathspecs = |magic: &str| {
            Vec::from_iter(big.iter().map(|path| OsString::from_iter([OsStr::new(magic), path.as_os_str()])))
        };
        let mut patch = diff().args(["--binary", "--"]).args(pathspecs(":(exclude,literal)")).bytes()?;
        if !big.is_empty() {
            patch.extend(diff().args(["--"]).args(pathspecs(":(literal)")).bytes()?);
        }
        Ok(patch)
    }

    /// `None` for a repository that libgit2 cannot read.
    fn big_files_changed(&self, from: &TreeId, to: &TreeId) -> Option<Vec<PathBuf>> {
        let repository = self.open()?;
        let objects = repository.odb().ok()?;
        let [old, new] = [from, to].map(|tree| repository.find_tree(tree.0.parse().ok()?).ok());
        let is_big = |id: &git2::Oid| objects.read_header(*id).is_ok_and(|(size, _)| size as u64 > BIG_FILE);
        let changed = differences(&repository, [Some(&old?), Some(&new?)]).ok()?.into_iter();
        Some(changed.filter(|it| it.old.iter().chain(&it.new).any(is_big)).map(|it| it.path).collect())
    }

    /// A diff for reading, with a summary at its top.
    pub fn diff(&self, from: &CommitId, to: &CommitId) -> Result<Vec<u8>> {
        self.call(["-c", "core.quotePath=false", "diff-tree", "-r", "--stat=120", "--patch", "-M", &from.0, &to.0])
            .bytes()
    }

    /// As [`Git::diff`], from the tree with this id, unless the repository lacks it.
    pub fn diff_from_tree(&self, id: &str, to: &CommitId) -> Result<Option<Vec<u8>>> {
        self.object_id(&format!("{id}^{{tree}}"))?.map(|tree| self.diff(&CommitId(tree), to)).transpose()
    }

    /// As [`Git::diff`] between two trees, with `folder` before each path. From no tree, all files are new.
    pub fn diff_below(&self, folder: &str, from: Option<&TreeId>, to: &TreeId) -> Result<(Vec<PathBuf>, Vec<u8>)> {
        let from = from.map_or_else(|| self.call(["mktree"]).line(), |tree| Ok(tree.0.clone()))?;
        let diff = || self.call(["-c", "core.quotePath=false", "diff-tree", "-r", &from, &to.0]);
        let prefixes = [format!("--src-prefix=a/{folder}"), format!("--dst-prefix=b/{folder}")];
        Ok((diff().args(["-z", "--name-only"]).paths()?, diff().args(["--patch", "-M"]).args(prefixes).bytes()?))
    }

    /// Stages these paths as they are on disk, which marks a conflict in them as resolved.
    pub fn stage_paths(&self, paths: &[PathBuf]) -> Result<()> {
        let add = self.call(["--literal-pathspecs", "add", "--all", "--sparse", "--pathspec-file-nul"]);
        add.args(["--pathspec-from-file=-"]).input_paths(paths).run()?;
        self.stage_submodules(None, paths.iter().cloned())
    }

    /// From git 2.54 on, `add` passes over a submodule with `ignore = all`.
    fn stage_submodules(&self, index: Option<&Path>, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let index = index.map(|path| ("GIT_INDEX_FILE", path));
        let nested = Vec::from_iter(paths.filter(|path| sys::fs::occupied(&self.folder().join(path).join(".git"))));
        if nested.is_empty() {
            return Ok(());
        }
        // One whose removal is staged still has its folder.
        let known = self.call(["--literal-pathspecs", "ls-files", "-z", "--"]).envs(index).args(nested).paths()?;
        self.call(["update-index", "-z", "--stdin"]).envs(index).input_paths(known).run()
    }

    /// Takes these paths out of the index, and leaves their files.
    pub fn untrack(&self, paths: &[&Path]) -> Result<()> {
        self.call(["update-index", "--force-remove", "-z", "--stdin"]).input_paths(paths).run()
    }

    /// Stages every change to tracked files and the `new` files, unstages `never`, and gives the index's tree.
    pub fn stage(&self, new: &[&Path], never: &[&Path]) -> Result<TreeId> {
        self.stage_in(None, new, never)
    }

    /// The tree that [`Git::stage`] would give, leaving the index as it is.
    pub fn tree_if_staged(&self, new: &[&Path], never: &[&Path]) -> Result<TreeId> {
        let index = self.private_path("index")?;
        let folder = sys::temporary::folder()?;
        let copy = folder.path().join("index");
        // Git trusts an entry's recorded size and time only if they are older than the index file itself.
        sys::fs::copy_with_time(&index, &copy)?;
        self.stage_in(Some(&copy), new, never)
    }

    fn stage_in(&self, index: Option<&Path>, new: &[&Path], never: &[&Path]) -> Result<TreeId> {
        if self.folder().join(".gitmodules").exists() {
            self.stage_submodules(index, self.changes()?.into_iter().filter(Change::is_tracked).map(|it| it.path))?;
        }
        let index = index.map(|path| ("GIT_INDEX_FILE", path));
        self.call(["add", "--update", "--sparse"]).envs(index).run()?;
        if !never.is_empty() {
            self.call(["update-index", "--force-remove", "-z", "--stdin"]).envs(index).input_paths(never).run()?;
        }
        if !new.is_empty() {
            self.call(["update-index", "--add", "--replace", "-z", "--stdin"]).envs(index).input_paths(new).run()?;
        }
        self.call(["write-tree"]).envs(index).line().map(TreeId)
    }
}

/// A line of a `.gitignore` in `folder`, as it would stand in one at the top.
fn rooted(folder: Option<&Path>, line: &str) -> String {
    let (negation, pattern) = line.strip_prefix('!').map_or(("", line), |pattern| ("!", pattern));
    let Some(folder) = folder.filter(|_| !pattern.trim().is_empty() && !line.starts_with('#')) else {
        return line.to_owned();
    };
    let escape = |letter| if r"\*?[".contains(letter) { format!("\\{letter}") } else { String::from(letter) };
    let folder: String = folder.to_string_lossy().chars().map(escape).collect();
    let depth = if pattern.trim_end().trim_end_matches('/').contains('/') { "" } else { "**/" };
    format!("{negation}/{folder}/{depth}{}", pattern.trim_start_matches('/'))
}
