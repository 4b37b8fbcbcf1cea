//! Submodules in the worktrees that lyx makes: checking them out, keeping them at the commits that the index names, and
//! finding unsaved work in them.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sys::{Error, ErrorCode, Result, durable, fs};

use crate::output::{path, split_at_nuls};
use crate::{CommitId, Git, GitDirs, UncommittedChange};

/// The ref, in a submodule, for the commit at which it last agreed with its parent's index. If the index has moved on,
/// a submodule that is still at this commit lags behind, and one that is elsewhere was moved on purpose.
const IN_STEP: &str = "refs/lyx/in-step";
/// The prefix of the refs, in a submodule, that keep the commits which lyx has moved it away from.
const KEPT: &str = "refs/lyx/rescue";

/// A submodule of a checkout, as `.gitmodules` describes it and the index records it.
struct Submodule {
    name: String,
    path: PathBuf,
    /// The commit that the parent's index names.
    commit: CommitId,
    /// Whether `.gitmodules` has `update = none`, which says not to check it out unasked.
    is_optional: bool,
}

/// The choice of what an update of submodules does with one that someone has edited or moved to another commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangedSubmodulePolicy {
    /// Edits are kept, and a submodule that was moved on purpose stays where it is.
    Keep,
    /// The submodule is forced to the commit that the index names.
    Discard,
}

impl Git {
    /// Brings every submodule to the commit that the index names. Commits are taken from the submodules of `source`,
    /// another checkout of the project, before the network is tried.
    pub fn update_submodules(&self, source: &Path, policy: ChangedSubmodulePolicy) -> Result<()> {
        for submodule in self.submodules()? {
            let inside = Self::at(self.folder().join(&submodule.path));
            let copy = source.join(&submodule.path);
            let head = if inside.is_populated() { inside.resolve("HEAD")? } else { None };
            let in_step = if head.is_some() { inside.reference(IN_STEP)? } else { None };
            let is_moved = head.is_some() && in_step.is_some() && head != in_step;
            let is_wanted = head.is_some() || !submodule.is_optional || GitDirs::of(&copy).is_some();
            let is_there = head.as_ref() == Some(&submodule.commit);
            if !is_wanted || (is_moved && !is_there && policy == ChangedSubmodulePolicy::Keep) {
                continue;
            }
            if !is_there || in_step.is_none() || policy == ChangedSubmodulePolicy::Discard {
                if let Some(head) = head.filter(|_| !is_there && policy == ChangedSubmodulePolicy::Keep) {
                    inside.set_ref(&format!("{KEPT}/{}", head.short()), &head)?;
                }
                // A submodule without an index may be one that a crash left half checked out.
                let is_forced =
                    policy == ChangedSubmodulePolicy::Discard || (is_there && !inside.private_path("index")?.exists());
                match self.check_out_submodule(&submodule, &copy, is_forced) {
                    // The user's checkout lacks this submodule too, perhaps because they have no access to it.
                    Err(error) if !inside.is_populated() && GitDirs::of(&copy).is_none() => {
                        log::warn!("the submodule {} stays empty: {error}", submodule.path.display());
                        continue;
                    }
                    other => other?,
                }
            }
            if in_step.as_ref() != Some(&submodule.commit) {
                inside.sync_git_files()?;
                inside.set_ref(IN_STEP, &submodule.commit)?;
            }
            inside.update_submodules(&copy, policy)?;
        }
        Ok(())
    }

    /// Checks out the submodule's commit. It clones or fetches from `copy`, the same submodule in another checkout, and
    /// falls back on `git submodule update`.
    fn check_out_submodule(&self, submodule: &Submodule, copy: &Path, is_forced: bool) -> Result<()> {
        let Submodule { name, path, commit, .. } = submodule;
        let inside = Self::at(self.folder().join(path));
        let has_commit = || Ok::<_, Error>(inside.is_populated() && inside.resolve(&commit.0)?.is_some());
        if let Some(url) = GitDirs::of(copy).map(|_| Self::at(copy).setting("remote.origin.url")).transpose()? {
            if !inside.is_populated() {
                let modules = self.private_path("modules")?;
                let folder = modules.join(name);
                fs::make_folder(folder.parent().unwrap_or(&modules))?;
                if !folder.exists() {
                    let clone =
                        self.call(["clone", "--quiet", "--no-checkout", "--origin=origin", "--separate-git-dir"]);
                    clone.args([&folder, Path::new("--"), copy, path]).run()?;
                }
                inside.link_submodule(&folder)?;
                url.map(|url| inside.call(["config", "--", "remote.origin.url", &url]).run()).transpose()?;
            }
            if !has_commit()? {
                let fetch = inside.call(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--"]);
                fetch.args([copy.as_os_str(), commit.0.as_ref()]).expecting(&[0, 1, 128])?;
            }
        }
        let force = is_forced.then_some("--force");
        if has_commit()? {
            return inside.call(["checkout", "--quiet", "--detach"]).args(force).args([&commit.0]).run();
        }
        let update = self.call(["--literal-pathspecs", "submodule", "--quiet", "update", "--init", "--checkout"]);
        update.args(force).args([Path::new("--"), path]).run().map_err(|error| {
            let message = format!("the submodule {} cannot be brought to {}: {error}", path.display(), commit.short());
            Error::new(ErrorCode::Git, message)
                .hint(format!("if a task made it, in that task's submodule: git push origin {commit}:refs/heads/NAME"))
        })
    }

    /// Repairs the links between the submodules and their git directories, after either has been moved.
    pub fn relink_submodules(&self) -> Result<()> {
        for Submodule { name, path, .. } in self.submodules()? {
            let inside = Self::at(self.folder().join(path));
            let folder = self.private_path("modules")?.join(name);
            if inside.folder().join(".git").is_file() && folder.is_dir() {
                inside.link_submodule(&folder)?;
                inside.relink_submodules()?;
            }
        }
        Ok(())
    }

    /// Syncs the files of this submodule's git directory, which git does not do for a new clone. An object that is a
    /// hard link is durable already.
    fn sync_git_files(&self) -> Result<()> {
        let is_new = |file: &PathBuf| file.metadata().is_ok_and(|found| found.nlink() == 1);
        let files = fs::files_below(&self.git_dirs()?.private).filter(is_new);
        durable::sync_files(
            files.filter(|file| !fs::name_of(file).ends_with(".sample")).chain([self.folder().join(".git")]),
        )
    }

    /// Makes this submodule's folder and the git directory `git_files` point to each other.
    fn link_submodule(&self, git_files: &Path) -> Result<()> {
        let config = git_files.join("config");
        let set = Self::at("/").call(["config", "--file"]);
        set.args([&config, Path::new("core.worktree"), self.folder()]).run()?;
        fs::write(&self.folder().join(".git"), format!("gitdir: {}\n", git_files.display()))
    }

    /// Finds the first submodule with work that neither its remote nor its copy in the checkout `source` has. Returns
    /// its folder, and a few words on that work, such as "a stash".
    pub fn unsaved_submodule(&self, source: &Path) -> Result<Option<(PathBuf, String)>> {
        for (path, _) in self.gitlinks()? {
            let inside = Self::at(self.folder().join(&path));
            let copy = source.join(&path);
            let what = match inside.is_populated() {
                true => match inside.changes()?.as_slice() {
                    [] => inside.unsaved_commits(&copy)?.map(String::from),
                    changes => Some(format!("uncommitted changes ({})", UncommittedChange::name_some(changes))),
                },
                // Git does not look into the folder of a submodule that is not checked out.
                false => (!fs::entries(inside.folder())?.is_empty()).then(|| "files".to_owned()),
            };
            if let Some(what) = what {
                return Ok(Some((inside.folder().to_owned(), what)));
            }
            if let Some(nested) = inside.is_populated().then(|| inside.unsaved_submodule(&copy)).transpose()?.flatten()
            {
                return Ok(Some(nested));
            }
        }
        Ok(None)
    }

    /// Returns whether this checkout's git directory holds the repository of a submodule that is not checked out.
    pub fn has_unused_submodule_repository(&self) -> Result<bool> {
        let mut repositories = BTreeSet::new();
        for head in fs::files_below(&self.private_path("modules")?).filter(|file| file.ends_with("HEAD")) {
            repositories.extend(head.parent().filter(|folder| folder.join("objects").is_dir()).map(Path::to_owned));
        }
        Ok(repositories.len() > self.count_populated()?)
    }

    /// Returns the folders of the submodules that are checked out.
    pub(crate) fn submodule_folders(&self) -> Result<Vec<PathBuf>> {
        let folders = self.submodules()?.into_iter().map(|submodule| self.folder().join(submodule.path));
        Ok(folders.filter(|folder| GitDirs::of(folder).is_some()).collect())
    }

    /// Returns how many submodules, at any depth, are checked out with their git directory elsewhere.
    fn count_populated(&self) -> Result<usize> {
        let all = self.gitlinks()?.into_iter().map(|(path, _)| Self::at(self.folder().join(path)));
        let linked = all.filter(|inside| inside.is_populated() && inside.folder().join(".git").is_file());
        linked.map(|inside| Ok(1 + inside.count_populated()?)).sum()
    }

    /// Returns a few words for a message if this submodule has a stash, or commits that neither a remote nor the
    /// checkout `copy` has.
    fn unsaved_commits(&self, copy: &Path) -> Result<Option<&'static str>> {
        if self.stash()?.is_some() {
            return Ok(Some("a stash"));
        }
        let kept = format!("--glob={KEPT}");
        let own =
            self.call(["rev-list", "--ignore-missing", "HEAD", "--branches", &kept, "--not", "--remotes"]).line()?;
        for commit in own.lines() {
            if GitDirs::of(copy).is_none() || Self::at(copy).resolve(commit)?.is_none() {
                return Ok(Some("commits that are not pushed"));
            }
        }
        Ok(None)
    }

    /// Returns whether this submodule's folder is linked to a repository.
    fn is_populated(&self) -> bool {
        GitDirs::of(self.folder()).is_some_and(|location| location.private.join("HEAD").exists())
    }

    /// Returns the submodules that `.gitmodules` describes, and that a sparse checkout does not leave out.
    fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.folder().join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let described = self.settings(&["--file=.gitmodules"], r"^submodule\.")?;
        let describe = |(path, commit): (PathBuf, CommitId)| {
            let (key, _) = described.iter().find(|(key, value)| key.ends_with(".path") && path == Path::new(value))?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?.to_owned();
            // The name becomes a path, and comes from the project's files.
            let is_plain = Path::new(&name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
            let is_optional = described.get(&format!("submodule.{name}.update")).is_some_and(|mode| mode == "none");
            let is_here = self.folder().join(&path).symlink_metadata().is_ok_and(|found| found.is_dir());
            (is_plain && is_here).then_some(Submodule { name, path, commit, is_optional })
        };
        Ok(self.gitlinks()?.into_iter().filter_map(describe).collect())
    }

    /// Returns the path and the commit of each submodule entry in the index, apart from conflicted ones.
    fn gitlinks(&self) -> Result<Vec<(PathBuf, CommitId)>> {
        let index = self.call(["ls-files", "-z", "--stage"]).bytes()?;
        let parse = |item: &[u8]| {
            let mut parts = item.strip_prefix(b"160000 ")?.splitn(2, |byte| *byte == b'\t');
            let commit = String::from_utf8_lossy(parts.next()?.strip_suffix(b" 0")?).into_owned();
            Some((path(parts.next()?), CommitId(commit)))
        };
        Ok(split_at_nuls(&index).filter_map(parse).collect())
    }
}
