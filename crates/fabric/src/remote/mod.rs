//! A hub's remotes, and what it last saw there.
//!
//! The weft's remote has the hub's branches, a claim for each task, and the archives of ended tasks. What was last
//! seen of them is kept under `refs/remotes/`, so that reading a task needs no network.

mod catch_up;
mod claim;
mod held_claim;
mod hub_report;
mod pacing;
mod project;
mod pusher;
mod queue;
mod shared;

use std::time::Duration;

use git::{CommitId, Git, GitRemote, RefUpdate, RemoteUrl};
use sys::{Lock, Result, fs};

pub use self::claim::TaskClaim;
pub use self::held_claim::HeldClaim;
pub use self::queue::LandingQueue;
use crate::{Hub, Pair};

/// The key in the weft's git config that holds the URL of its remote.
const WEFT_URL: &str = "remote.origin.url";
/// The key in the weft's git config that names the project's remote.
const WARP_REMOTE: &str = "lyx.warpRemote";

/// Each prefix of refs on the weft's remote, with the prefix of the local refs that track them.
const TRACKED: [(&str, &str); 4] = [
    ("refs/heads/", "refs/remotes/origin/"),
    ("refs/claims/", "refs/remotes/claims/"),
    ("refs/archive/", "refs/remotes/archive/"),
    (hub_report::HUB_REPORTS, "refs/remotes/bulletins/"),
];

/// The time limits for working with a hub's remotes: for a claim, for one fetch or push, and for a landing's retries.
#[derive(Debug, Clone, Copy)]
pub struct RemoteTiming {
    /// How long a claim holds unless it is renewed.
    pub claim_duration: Duration,
    /// How long one fetch or push may take.
    pub timeout: Duration,
    /// How long a landing keeps trying to reach the remotes.
    pub landing_retry_time: Duration,
}

impl RemoteTiming {
    /// The shortest timeout that a project's first clone is given.
    pub(crate) const CLONE: Duration = Duration::from_secs(3600);
}

/// A hub's two git remotes, the weft's and the project's. Through them, hubs on different machines share tasks, claims
/// and the board.
#[derive(Clone)]
pub struct Remotes {
    hub: Hub,
    /// The URL of the weft's remote.
    url: RemoteUrl,
    weft: GitRemote,
    /// The project's remote. Without one, a task's commits stay on this machine, and the task lands here.
    pub warp: Option<GitRemote>,
    pub timing: RemoteTiming,
}

impl Hub {
    /// Returns the URL of the weft's remote. `None` for a hub that does not push.
    pub fn weft_url(&self) -> Result<Option<RemoteUrl>> {
        self.open_weft_repo()?.setting(WEFT_URL)?.map(|url| RemoteUrl::parse(&url, &self.root)).transpose()
    }

    /// Returns the name of the project's remote that the hub pushes to.
    pub fn warp_remote(&self) -> Result<Option<String>> {
        self.open_weft_repo()?.setting(WARP_REMOTE)
    }

    /// Returns the hub's remotes. For a hub that does not push it returns `None`, without calling `timing`.
    pub fn remotes(&self, timing: impl FnOnce() -> Result<RemoteTiming>) -> Result<Option<Remotes>> {
        let Some(url) = self.weft_url()? else { return Ok(None) };
        Ok(Some(Remotes::at(self, &url, self.warp_remote()?.as_deref(), timing()?)))
    }

    /// Makes the hub stop pushing, and forgets what it has seen on the remote.
    pub fn disconnect(&self) -> Result<()> {
        self.remember_remotes(None, None).and_then(|()| self.forget_tracked())
    }

    /// Stores the weft's URL and the name of the project's remote in the weft's git config. `None` unsets one.
    pub(crate) fn remember_remotes(&self, weft: Option<&RemoteUrl>, warp: Option<&str>) -> Result<()> {
        let _lock = self.tracking_lock()?;
        let weft_repo = self.open_weft_repo()?;
        weft_repo.set_setting(WARP_REMOTE, warp)?;
        weft_repo.set_setting(WEFT_URL, weft.map(RemoteUrl::as_str))
    }

    /// Deletes all remote-tracking refs of the weft's repository.
    fn forget_tracked(&self) -> Result<()> {
        let _lock = self.tracking_lock()?;
        let weft_repo = self.open_weft_repo()?;
        weft_repo
            .references("refs/remotes/")?
            .keys()
            .try_for_each(|name| weft_repo.set_ref(&format!("refs/remotes/{name}"), None))
    }

    /// Takes the lock that is held while the tracking refs or the weft's config are written.
    fn tracking_lock(&self) -> Result<Lock> {
        let lock = Lock::take_quietly(&self.lock_path("_remote"))?;
        let repository = self.weft_repository();
        if lock.previous_holder_died() {
            let files = fs::files_below(&repository.join("refs/remotes"));
            files.filter(|file| fs::name_of(file).ends_with(".lock")).try_for_each(|file| fs::remove_file(&file))?;
        }
        Ok(lock)
    }
}

impl Remotes {
    pub(crate) fn at(hub: &Hub, url: &RemoteUrl, warp: Option<&str>, timing: RemoteTiming) -> Self {
        let weft = GitRemote::at(Git::bare(&hub.weft_repository()), url, timing.timeout);
        let warp = warp.map(|name| GitRemote::named(hub.warp(), name, timing.timeout));
        Self { hub: hub.clone(), url: url.clone(), weft, warp, timing }
    }

    /// Fetches all that has changed on the weft's remote.
    pub fn fetch_all(&self) -> Result<()> {
        self.fetch_matching(&TRACKED.map(|(theirs, _)| format!("{theirs}*")))
    }

    /// Fetches one task's weft branch, claim and archives, if they have changed.
    pub fn fetch_task(&self, pair: &Pair) -> Result<()> {
        let branch = pair.weft_branch();
        self.fetch_matching(&[branch.reference(), pair.claim_ref(), format!("refs/archive/{branch}/*")])
    }

    /// Updates the tracking refs for the remote's refs that match `patterns`. A pattern is a ref's full name, or a
    /// prefix followed by `*`.
    fn fetch_matching(&self, patterns: &[String]) -> Result<()> {
        let mut theirs = self.weft.list(&Vec::from_iter(patterns.iter().map(String::as_str)))?;
        let is_wanted = |name: &str| {
            patterns.iter().any(|it| it.strip_suffix('*').map_or(name == it, |start| name.starts_with(start)))
        };
        // Git matches a pattern against the end of a name too.
        theirs.retain(|name, _| is_wanted(name));
        let _lock = self.hub.tracking_lock()?;
        let weft_repo = self.hub.open_weft_repo()?;
        for (prefix, tracked) in TRACKED {
            for name in weft_repo.references(tracked)?.keys().map(|name| format!("{prefix}{name}")) {
                match theirs.get(&name) {
                    None if is_wanted(&name) => weft_repo.set_ref(&tracking(&name), None)?,
                    Some(commit) if weft_repo.tip(&tracking(&name))?.as_ref() == Some(commit) => {
                        drop(theirs.remove(&name))
                    }
                    _ => {}
                }
            }
        }
        let has_changed = |pattern: &&String| theirs.keys().any(|name| name.starts_with(pattern.trim_end_matches('*')));
        let refspecs: Vec<String> =
            patterns.iter().filter(has_changed).map(|it| format!("+{it}:{}", tracking(it))).collect();
        if refspecs.is_empty() { Ok(()) } else { self.weft.fetch(&refspecs) }
    }

    /// Returns the commit at which the remote's `reference` was last seen.
    fn tracked(&self, reference: &str) -> Result<Option<CommitId>> {
        self.hub.open_weft_repo()?.tip(&tracking(reference))
    }

    /// Pushes `updates` to the weft's remote, and moves their tracking refs.
    fn push(&self, updates: &[RefUpdate]) -> Result<()> {
        self.weft.push(updates)?;
        let _lock = self.hub.tracking_lock()?;
        let weft_repo = self.hub.open_weft_repo()?;
        updates.iter().try_for_each(|update| weft_repo.set_ref(&tracking(&update.reference), update.to.as_ref()))
    }
}

/// Returns the name of the local ref that tracks the remote's `reference`.
fn tracking(reference: &str) -> String {
    let rename = |(theirs, ours): (&str, &str)| Some(format!("{ours}{}", reference.strip_prefix(theirs)?));
    TRACKED.into_iter().find_map(rename).unwrap_or_default()
}
