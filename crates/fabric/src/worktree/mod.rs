//! A task's checkout of the project: what in it is work, and how work is committed or set aside.

mod authorship;
mod checks;
mod copies;
mod gate;
mod held_back;
mod power_cut;
mod set_up;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use git::{Branch, Change, ChangeKind, Changed, CommitId, Committed, Git, HookHost, TreeId};
use sys::{Result, stored};

pub use self::authorship::Authorship;
pub use self::set_up::SetUp;
use crate::litter::Litter;
use crate::{Hub, LINKS, Lane, Origin, Pair, Place};

pub(crate) const RESCUE: &str = "refs/lyx/rescue/";
/// The messages of the commits in which a rescue keeps what was not committed.
pub(crate) const STAGED: &str = "Staged work";
pub(crate) const UNCOMMITTED: &str = "Uncommitted work";

pub struct Worktree {
    hub: Hub,
    git: Git,
    branch: Branch,
    /// The branch after which its rescue refs are named: for a lane, the task's.
    owner: Branch,
    pub origin: Origin,
    litter: Litter,
    litter_path: PathBuf,
    /// `None` for someone's own checkout, which is no task's.
    pair: Option<Pair>,
}

impl Worktree {
    pub(crate) fn open(pair: &Pair, origin: Origin) -> Result<Self> {
        Self::at(pair, &pair.warp, pair.branch(), &pair.scratch, origin)
    }

    pub(crate) fn of_lane(pair: &Pair, lane: &Lane) -> Result<Self> {
        Self::at(pair, &lane.folder, lane.branch(), &lane.scratch, pair.origin()?)
    }

    fn at(pair: &Pair, folder: &Path, branch: Branch, scratch: &Path, origin: Origin) -> Result<Self> {
        let hub = pair.hub.clone();
        let git = Git::at(folder);
        let litter_path = Litter::path(scratch);
        let owner = pair.branch();
        let litter = Litter::load(&litter_path)?;
        Ok(Self { hub, git, branch, owner, origin, litter, litter_path, pair: Some(pair.clone()) })
    }

    /// The checkout of `place`, on the branch that it is on. What lyx must remember of it is kept in `scratch`.
    pub fn borrow(place: &Place, scratch: &Path) -> Result<Self> {
        Self::borrowed_at(Origin::choose(&Place { task: None, ..place.clone() }, None)?, place, scratch)
    }

    /// As [`Worktree::borrow`], for work that lyx commits nothing of. So the checkout may be on no branch.
    pub fn borrow_as_it_is(place: &Place, scratch: &Path) -> Result<Self> {
        let git = place.git();
        let parent = git.current_branch()?.unwrap_or_else(|| Branch::new("HEAD"));
        Self::borrowed_at(Origin { parent, base: git.head()?, folder: place.subfolder.clone() }, place, scratch)
    }

    fn borrowed_at(origin: Origin, place: &Place, scratch: &Path) -> Result<Self> {
        let litter_path = Litter::path(scratch);
        let hub = Hub::new(scratch, &place.checkout);
        let branch = origin.parent.clone();
        let litter = Litter::load(&litter_path)?;
        Ok(Self { hub, git: place.git(), owner: branch.clone(), branch, origin, litter, litter_path, pair: None })
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Has `host` run the hooks of its commits.
    pub fn set_hook_host(&mut self, host: Arc<dyn HookHost>) {
        self.git = self.git.clone().with_hook_host(host);
    }

    pub fn folder(&self) -> &Path {
        self.git.folder()
    }

    pub fn branch(&self) -> &Branch {
        &self.branch
    }

    pub fn is_on_its_branch(&self) -> Result<bool> {
        Ok(self.git.current_branch()?.as_ref() == Some(&self.branch))
    }

    /// Brings each submodule that nobody has moved to the commit that the index names.
    pub fn follow_submodules(&self) -> Result<()> {
        if self.pair.is_none() { Ok(()) } else { self.git.update_submodules(&self.hub.source, Changed::Kept) }
    }

    /// The uncommitted work. Litter, copies, lyx's links and nested repositories are not work.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = self.git.changes()?;
        changes.retain(|change| self.is_work(change));
        Ok(changes)
    }

    /// The uncommitted work, and litter that someone has written to since a check did.
    pub(crate) fn unsaved(&self) -> Result<Vec<Change>> {
        let edited = |change: &Change| self.litter.is_edited(self.folder(), &change.path);
        let mut changes = self.git.changes()?;
        changes.retain(|change| self.is_work(change) || edited(change));
        Ok(changes)
    }

    /// Commits all uncommitted work, and concludes a merge. With nothing to commit it gives HEAD.
    pub fn commit(&self, message: &str) -> Result<Committed> {
        // One that lags behind a merge would be staged, and so taken back.
        self.follow_submodules()?;
        let mut never = self.never_committed()?;
        let mut changes = self.git.changes()?;
        let head = self.git.head()?;
        let is_merging = self.git.is_merging()?;
        for nested in changes.iter().filter(|change| change.kind == ChangeKind::Repository) {
            log::warn!("{} is a repository of its own, so nothing in it is committed", nested.path.display());
        }
        changes.retain(|change| self.is_work(change));
        let committed = self.git.found_in(&head, &never)?;
        never.retain(|path| committed.iter().chain(changes.iter().map(|it| &it.path)).any(|it| it.starts_with(path)));
        let is_clean = changes.is_empty() && !is_merging && committed.is_empty();
        if is_clean || (self.git.stage(&untracked(&changes), &never)? == self.git.tree_of(&head)? && !is_merging) {
            return Ok(Committed::As(head));
        }
        self.git.commit(message)
    }

    /// The tree that [`Worktree::commit`] would commit.
    pub fn tree_as_it_stands(&self) -> Result<TreeId> {
        self.git.tree_if_staged(&untracked(&self.changes()?), &self.never_committed()?)
    }

    /// Keeps HEAD and all uncommitted work under a rescue ref, and gives the ref's name.
    pub fn rescue(&self) -> Result<String> {
        self.keep(&self.commit_aside()?)
    }

    /// HEAD with all uncommitted work on top, in commits that no ref names yet. What no commit may hold is shelved.
    pub(crate) fn commit_aside(&self) -> Result<CommitId> {
        self.rescue_left_git()?;
        self.shelve_what_the_gate_refuses()?;
        let tree = self.git.tree_if_staged(&untracked(&self.unsaved()?), &self.never_committed()?)?;
        let head = self.git.head()?;
        let staged = self.git.staged_tree()?;
        let committed = self.git.tree_of(&head)?;
        // What is staged may differ from both, and becomes a commit in between.
        let mut kept = head;
        for tree in staged.iter().filter(|staged| **staged != committed && **staged != tree) {
            kept = self.git.commit_object(tree, &[&kept], STAGED)?;
        }
        if tree != self.git.tree_of(&kept)? {
            kept = self.git.commit_object(&tree, &[&kept], UNCOMMITTED)?;
        }
        Ok(kept)
    }

    /// Keeps `commit` under a rescue ref, and gives the ref's name.
    pub fn keep(&self, commit: &CommitId) -> Result<String> {
        let reference = self.rescue_ref_for(commit);
        self.git.set_ref(&reference, commit).map(|()| reference)
    }

    pub fn rescue_ref_for(&self, commit: &CommitId) -> String {
        rescue_ref(&self.owner, commit)
    }

    /// Keeps HEAD under a rescue ref if a move to `commit` would leave it to no ref.
    pub fn keep_head_for(&self, commit: &CommitId) -> Result<Option<String>> {
        let head = self.git.head()?;
        let is_kept = || Ok::<_, sys::Error>(self.git.refs_containing(&head)?.iter().any(|it| it.starts_with(RESCUE)));
        if self.git.is_ancestor(&head, commit)? || is_kept()? { Ok(None) } else { self.keep(&head).map(Some) }
    }

    /// Rescues the work and takes the worktree back to `commit`.
    pub fn set_aside(&self, commit: &CommitId) -> Result<String> {
        let reference = self.rescue()?;
        // A reset deletes new files only once they are staged, so it deletes exactly those that were rescued.
        self.git.stage(&untracked(&self.changes()?), &self.never_committed()?)?;
        self.reset(commit).map(|()| reference)
    }

    fn reset(&self, commit: &CommitId) -> Result<()> {
        self.git.reset_hard(commit).and_then(|()| self.follow_submodules())
    }

    /// Takes the branch to `commit`. Uncommitted work, if there is any, is rescued first.
    pub fn move_to(&self, commit: &CommitId) -> Result<()> {
        if self.changes()?.is_empty() {
            return self.reset(commit);
        }
        let reference = self.set_aside(commit)?;
        log::warn!("uncommitted changes in {} are set aside as {reference}", self.folder().display());
        Ok(())
    }

    /// As [`Worktree::set_aside`], for a program's changes alone. Gives the rescue ref and what was set aside, unless
    /// that is nothing.
    pub fn set_aside_by(&self, commit: &CommitId, authorship: &Authorship) -> Result<Option<(String, String)>> {
        let strays = || -> Result<Vec<Change>> {
            Ok(self.changes()?.into_iter().filter(|change| self.is_by(authorship, &change.path)).collect())
        };
        let has_committed = self.git.head()? != *commit && authorship.is_in_time(&self.git.private_path("logs/HEAD")?);
        let found = strays()?;
        if found.is_empty() && !has_committed {
            return Ok(None);
        }
        let what = if found.is_empty() { "a commit".to_owned() } else { Change::name_some(&found) };
        if let Authorship::All = authorship {
            return Ok(Some((self.set_aside(commit)?, what)));
        }
        let reference = self.rescue()?;
        if has_committed {
            self.git.reset_soft(commit)?;
        }
        let paths: Vec<PathBuf> = strays()?.into_iter().map(|change| change.path).collect();
        self.git.restore(&self.git.head()?, &paths)?;
        Ok(Some((reference, what)))
    }

    fn save_litter(&self) -> Result<()> {
        stored::save(&self.litter_path, &self.litter)
    }

    fn is_work(&self, change: &Change) -> bool {
        match change.kind {
            ChangeKind::Untracked => self.is_untracked_work(&change.path),
            ChangeKind::Repository => false,
            ChangeKind::Tracked | ChangeKind::Conflicted(_) => true,
        }
    }

    /// Whether an untracked file would be committed.
    pub fn is_untracked_work(&self, file: &Path) -> bool {
        !self.is_given(file) && !self.litter.covers(file) && !self.litter.holds_back(file)
    }

    /// Whether lyx has put it here.
    fn is_given(&self, path: &Path) -> bool {
        LINKS.iter().any(|link| path == Path::new(link)) || self.litter.copies.contains_key(path)
    }
}

pub(crate) fn rescue_ref(branch: &Branch, commit: &CommitId) -> String {
    format!("{RESCUE}{}/{}", branch.as_str().trim_start_matches("lyx/"), commit.short())
}

fn untracked(changes: &[Change]) -> Vec<&Path> {
    changes.iter().filter(|change| change.kind == ChangeKind::Untracked).map(|change| change.path.as_path()).collect()
}
