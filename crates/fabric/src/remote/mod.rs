//! A hub's remotes, and what it last saw there.
//!
//! The weft's remote has the hub's branches, a claim for each task, and the archives of ended tasks. What was last
//! seen of them is kept under `refs/remotes/`, so that reading a task needs no network.

mod bulletin;
mod catch_up;
mod claim;
mod exchange;
mod project;
mod queue;
mod shared;
mod tenure;

use std::time::Duration;

use git::{CommitId, Git, Remote, Update, Url};
use sys::{Lock, Result, fs};

pub use self::claim::Claim;
pub use self::queue::Queue;
pub use self::tenure::Tenure;
use crate::{Hub, Pair};

const WEFT_URL: &str = "remote.origin.url";
const WARP_REMOTE: &str = "lyx.warpRemote";

/// Where each kind of the remote's refs is tracked.
const TRACKED: [(&str, &str); 4] = [
    ("refs/heads/", "refs/remotes/origin/"),
    ("refs/claims/", "refs/remotes/claims/"),
    ("refs/archive/", "refs/remotes/archive/"),
    (bulletin::BULLETINS, "refs/remotes/bulletins/"),
];

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// How long a claim holds unless it is renewed.
    pub claim: Duration,
    /// How long one fetch or push may take.
    pub timeout: Duration,
    /// How long a landing keeps trying to reach the remotes.
    pub patience: Duration,
}

impl Timing {
    /// The least that a project's first clone is given.
    pub(crate) const CLONE: Duration = Duration::from_secs(3600);
}

#[derive(Clone)]
pub struct Remotes {
    hub: Hub,
    url: Url,
    weft: Remote,
    /// Without one, the task's commits stay on this machine, and it lands here.
    pub warp: Option<Remote>,
    pub timing: Timing,
}

impl Hub {
    pub fn weft_url(&self) -> Result<Option<Url>> {
        self.depot()?.setting(WEFT_URL)?.map(|url| Url::parse(&url, &self.root)).transpose()
    }

    /// The name of the project's remote that the hub pushes to.
    pub fn warp_remote(&self) -> Result<Option<String>> {
        self.depot()?.setting(WARP_REMOTE)
    }

    /// `None` for a hub that does not push.
    pub fn remotes(&self, timing: impl FnOnce() -> Result<Timing>) -> Result<Option<Remotes>> {
        let Some(url) = self.weft_url()? else { return Ok(None) };
        Ok(Some(Remotes::at(self, &url, self.warp_remote()?.as_deref(), timing()?)))
    }

    /// Makes the hub one that does not push.
    pub fn disconnect(&self) -> Result<()> {
        self.remember_remotes(None, None).and_then(|()| self.forget_tracked())
    }

    pub(crate) fn remember_remotes(&self, weft: Option<&Url>, warp: Option<&str>) -> Result<()> {
        let _lock = self.tracking_lock()?;
        let depot = self.depot()?;
        depot.set(WARP_REMOTE, warp)?;
        depot.set(WEFT_URL, weft.map(Url::as_str))
    }

    fn forget_tracked(&self) -> Result<()> {
        let _lock = self.tracking_lock()?;
        let depot = self.depot()?;
        depot
            .references("refs/remotes/")?
            .keys()
            .try_for_each(|name| depot.set_ref(&format!("refs/remotes/{name}"), None))
    }

    /// Held while the tracking refs or the weft's config are written.
    fn tracking_lock(&self) -> Result<Lock> {
        let lock = Lock::take_quietly(&self.lock_path("_remote"))?;
        let repository = self.weft_repository();
        if lock.follows_a_death() {
            let files = fs::files_below(&repository.join("refs/remotes"));
            files.filter(|file| fs::name_of(file).ends_with(".lock")).try_for_each(|file| fs::remove_file(&file))?;
        }
        Ok(lock)
    }
}

impl Remotes {
    pub(crate) fn at(hub: &Hub, url: &Url, warp: Option<&str>, timing: Timing) -> Self {
        let weft = Remote::at(Git::bare(&hub.weft_repository()), url, timing.timeout);
        let warp = warp.map(|name| Remote::named(hub.warp(), name, timing.timeout));
        Self { hub: hub.clone(), url: url.clone(), weft, warp, timing }
    }

    /// Fetches all that has changed on the weft's remote.
    pub fn look(&self) -> Result<()> {
        self.look_for(&TRACKED.map(|(theirs, _)| format!("{theirs}*")))
    }

    /// Fetches what has changed of one task.
    pub fn look_at(&self, pair: &Pair) -> Result<()> {
        let branch = pair.weft_branch();
        self.look_for(&[branch.reference(), pair.claim_ref(), format!("refs/archive/{branch}/*")])
    }

    /// A pattern is a ref's name, or its start and a star.
    fn look_for(&self, patterns: &[String]) -> Result<()> {
        let mut theirs = self.weft.list(&Vec::from_iter(patterns.iter().map(String::as_str)))?;
        let is_wanted = |name: &str| {
            patterns.iter().any(|it| it.strip_suffix('*').map_or(name == it, |start| name.starts_with(start)))
        };
        // Git matches a pattern against the end of a name too.
        theirs.retain(|name, _| is_wanted(name));
        let _lock = self.hub.tracking_lock()?;
        let depot = self.hub.depot()?;
        for (prefix, tracked) in TRACKED {
            for name in depot.references(tracked)?.keys().map(|name| format!("{prefix}{name}")) {
                match theirs.get(&name) {
                    None if is_wanted(&name) => depot.set_ref(&tracking(&name), None)?,
                    Some(commit) if depot.tip(&tracking(&name))?.as_ref() == Some(commit) => drop(theirs.remove(&name)),
                    _ => {}
                }
            }
        }
        let has_news = |pattern: &&String| theirs.keys().any(|name| name.starts_with(pattern.trim_end_matches('*')));
        let refspecs: Vec<String> =
            patterns.iter().filter(has_news).map(|it| format!("+{it}:{}", tracking(it))).collect();
        if refspecs.is_empty() { Ok(()) } else { self.weft.fetch(&refspecs) }
    }

    /// Where the remote's `reference` was last seen.
    fn tracked(&self, reference: &str) -> Result<Option<CommitId>> {
        self.hub.depot()?.tip(&tracking(reference))
    }

    fn push(&self, updates: &[Update]) -> Result<()> {
        self.weft.push(updates)?;
        let _lock = self.hub.tracking_lock()?;
        let depot = self.hub.depot()?;
        updates.iter().try_for_each(|update| depot.set_ref(&tracking(&update.reference), update.to.as_ref()))
    }
}

fn tracking(reference: &str) -> String {
    let rename = |(theirs, ours): (&str, &str)| Some(format!("{ours}{}", reference.strip_prefix(theirs)?));
    TRACKED.into_iter().find_map(rename).unwrap_or_default()
}
