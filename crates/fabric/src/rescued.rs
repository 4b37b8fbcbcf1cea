//! What lyx has saved, and making a task of it again.

use git::{CommitId, Git, Snapshot};
use serde::Serialize;
use sys::clock::Timestamp;
use sys::{Code, Error, Result, fs};

use crate::hub::TASK_BRANCHES;
use crate::origin::Identity;
use crate::worktree::{RESCUE, STAGED, UNCOMMITTED};
use crate::{Hub, Origin, Pair, Place, Slug};

#[derive(Debug, Clone, Serialize)]
pub struct Rescued {
    /// A ref, or for files a path.
    pub name: String,
    pub kind: Kind,
    pub task: Option<Slug>,
    pub commit: Option<CommitId>,
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// What no commit could hold.
    Files,
    /// A state of a weft that was set aside.
    Record,
    /// Commits and uncommitted work, in the project's repository.
    Code,
    /// A removed task's record, which names its code.
    Archive,
}

impl Hub {
    /// Oldest first.
    pub fn rescued(&self) -> Result<Vec<Rescued>> {
        let warp = self.warp();
        let depot = self.depot()?;
        let mut all = Vec::new();
        let task_in = |name: &str| name.split('/').next()?.parse().ok();
        for (name, commit) in warp.references(RESCUE)? {
            let task = task_in(&name);
            let at = warp.time_of(&commit)?;
            all.push(Rescued { name: format!("{RESCUE}{name}"), kind: Kind::Code, task, at, commit: Some(commit) });
        }
        for (prefix, kind) in [("refs/rescue/", Kind::Record), ("refs/archive/", Kind::Archive)] {
            for (name, commit) in depot.references(prefix)? {
                let task = name.strip_prefix(TASK_BRANCHES).and_then(task_in);
                let at = self.record_at(&commit)?.time();
                all.push(Rescued { name: format!("{prefix}{name}"), kind, task, at, commit: Some(commit) });
            }
        }
        for folder in fs::entries(&self.shelf())? {
            for path in fs::entries(&folder)? {
                let name = path.display().to_string();
                let at = fs::modified(&folder);
                all.push(Rescued { name, kind: Kind::Files, task: None, at, commit: None });
            }
        }
        all.sort_by_key(|rescued| (rescued.at, rescued.kind));
        Ok(all)
    }

    /// Makes a new pair of what `name` holds: a ref, or a task's name for the last that was saved of it.
    pub fn restore(&self, place: &Place, name: &str, slug: Option<&Slug>) -> Result<Pair> {
        let all = self.rescued()?;
        let of_task = |task: &str| {
            let found = all.iter().filter(|it| it.task.as_ref().is_some_and(|slug| slug.as_str() == task));
            found.max_by_key(|it| it.kind)
        };
        let found = all.iter().find(|it| it.name == name).or_else(|| of_task(name)).ok_or_else(|| {
            Error::new(Code::BadInput, format!("nothing is saved as `{name}`")).hint("lyx fabric rescued")
        })?;
        let (Some(task), Some(commit)) = (&found.task, &found.commit) else {
            let show = found.commit.as_ref().map(|it| format!("git -C {} show {it}", self.board_folder().display()));
            let error = Error::new(Code::BadInput, format!("{name} is no task's commit, so no pair can be made of it"));
            return Err(error.hint(show.unwrap_or("those are plain files: copy what you need".to_owned())));
        };

        let record = (found.kind != Kind::Code).then(|| self.record_at(commit)).transpose()?;
        let code = record.as_ref().map_or(Some(commit.clone()), Snapshot::warp_commit);
        let code = code.filter(|code| self.warp().has(code).unwrap_or(false)).ok_or_else(|| {
            let show = format!("to read its record: git -C {} show {commit}", self.board_folder().display());
            Error::new(Code::Damaged, format!("the repository no longer has the code of {name}")).hint(show)
        })?;
        let archive = of_task(task.as_str()).filter(|it| it.kind == Kind::Archive).and_then(|it| it.commit.as_ref());
        let known = [Some(commit).filter(|_| record.is_some()), self.pair(task).ours()?.commit().as_ref(), archive]
            .into_iter()
            .find_map(|commit| Identity::of(&self.record_at(commit?).ok()?).ok()?);
        let origin = known.map_or_else(|| Origin::choose(place, None), |known| Ok(known.origin))?;

        let pair = match slug {
            Some(slug) => self.pair(slug),
            None if self.pair(task).obstacle()?.is_none() => self.pair(task),
            None => self.free_pair(&format!("{} restored", sys::text::shorten(task.as_str(), 30)))?,
        };
        pair.make_from(&origin, &code, record).map(|()| pair)
    }

    /// The records of removed tasks, with those that the remote was last seen to have.
    pub fn archives(&self) -> Result<impl Iterator<Item = (Slug, Result<Snapshot>)>> {
        let mut tips = self.depot()?.references(&format!("refs/remotes/archive/{TASK_BRANCHES}"))?;
        tips.extend(self.depot()?.references(&format!("refs/archive/{TASK_BRANCHES}"))?);
        let record =
            |(name, commit): (String, CommitId)| Some((name.split('/').next()?.parse().ok()?, self.record_at(&commit)));
        Ok(tips.into_iter().filter_map(record))
    }

    fn record_at(&self, commit: &CommitId) -> Result<Snapshot> {
        self.depot()?.snapshot(Some(commit), &self.weft_repository())
    }
}

impl Pair {
    fn make_from(&self, origin: &Origin, code: &CommitId, record: Option<Snapshot>) -> Result<()> {
        let lock = self.try_lock()?.ok_or_else(|| self.busy())?;
        let git = Git::at(&self.warp);
        let base = self.hub.warp().merge_base(&origin.base, code)?.unwrap_or(code.clone());
        self.create(&lock, &Origin { base, ..origin.clone() })?;
        let staged = below(&git, code, UNCOMMITTED)?;
        let head = below(&git, &staged, STAGED)?;
        self.worktree()?.move_to(code)?;
        git.reset_soft(&head)?;
        git.reset_index(&staged)?;

        let mut store = self.store(&lock)?;
        if let Some(record) = record {
            let mut files = record.read_everything()?;
            files.extend(store.read_all(Origin::PATH)?);
            store.graft_onto(&record);
            store.replace_everything(files)?;
        }
        store.commit_for("Restore what was saved", Some(&head))
    }
}

/// The parent of `commit` if a rescue made it with this message, and otherwise `commit`.
fn below(git: &Git, commit: &CommitId, message: &str) -> Result<CommitId> {
    let parent = git.resolve(&format!("{commit}^"))?;
    let is_made = git.message_of(commit)? == message;
    Ok(parent.filter(|_| is_made).unwrap_or(commit.clone()))
}
