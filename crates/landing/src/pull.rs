//! Seeing a pull request through. Each pass looks at the git host and makes one move, so any move can be made twice.

use std::time::{Duration, Instant};

use burler::Feedback;
use forge::{PullRequest, PullRequestState, TitleAndBody};
use formats::{ReviewFinding, ReviewSeverity};
use gateway::{Gateway, RecordWriter};
use git::CommitId;
use shed::{Flow, Halt, Stop};
use sys::{ErrorCode, Result};
use task::{Action, Mode, News, Verb};

use crate::pull_request_target::halt;
use crate::state::{Landed, Pull, State, spent};
use crate::{HandMerge, Landing, PullRequestTarget, deliver, land, merge};

/// The most remarks in one round. Any others are in the next.
const REMARK_LIMIT: usize = 50;
const LOOK_AGAIN: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
const TICK: Duration = Duration::from_millis(100);

/// Does what `news` means for the task: remarks become a round of feedback, and a merge ends the landing.
pub fn take_in_news(news: &News, writer: &mut impl RecordWriter) -> Result<()> {
    match news {
        News::Remarks { findings } => Feedback::add(writer, findings.clone()),
        News::Merged { commit } => {
            let record = writer.record();
            let mut state = State::load(record)?;
            let source =
                state.pull.as_ref().and_then(Pull::last_pushed).unwrap_or(record.journal().work().head()).clone();
            state.landed = Some(Landed::Merged { commit: commit.clone(), source });
            state.save(writer)
        }
    }
}

fn record_news(news: News, gateway: &mut Gateway) -> Result<()> {
    gateway.add_step(Action::Verb(Verb::Pull(news.clone())))?;
    take_in_news(&news, gateway)?;
    gateway.commit("Record news of the pull request")
}

impl Landing<'_> {
    pub(crate) fn see_through(&self, gateway: &mut Gateway) -> Flow<()> {
        let start = Instant::now();
        loop {
            gateway.boundary()?;
            let state = State::load(gateway.record())?;
            let idle = match (state.pull.clone(), self.pr_target) {
                _ if state.landed.is_some() => return Ok(()),
                (Some(pull), Some(pr_target)) if gateway.work().open_step().is_none() => {
                    self.look(pr_target, pull, gateway)?
                }
                (Some(_), None) if !self.is_outdated(&state, true, gateway)? => Some("the pull request".to_owned()),
                _ => self.take_turn(gateway).map(|()| None)?,
            };
            let Some(url) = idle else { continue };
            let left =
                self.pr_target.map(|pr_target| pr_target.watch.saturating_sub(start.elapsed())).unwrap_or_default();
            if left.is_zero() {
                let stop = Stop::because(format!("{url} waits to be reviewed and merged"));
                return Err(Halt::Waiting(stop.hint("merge it there, or comment on it")));
            }
            gateway.announce(&format!("watching {url}"));
            let until = Instant::now() + (start.elapsed() / 4).clamp(LOOK_AGAIN.0, LOOK_AGAIN.1).min(left);
            while Instant::now() < until {
                gateway.boundary()?;
                std::thread::sleep(TICK);
            }
        }
    }

    /// Makes the next move. Gives the pull request's URL if there is none to make.
    fn look(&self, pr_target: &PullRequestTarget, mut pull: Pull, gateway: &mut Gateway) -> Flow<Option<String>> {
        let found = match pull.number {
            Some(number) => pr_target.forge.pull_request(number).map(Some),
            None => pr_target.forge.pull_request_from(pr_target.branch.as_str()),
        };
        let found = found.map_err(halt)?;
        if let Some(found) = &found {
            pull.number = Some(found.number);
            pull.url = Some(found.url.clone());
            pull.save(gateway)?;
            if let PullRequestState::Merged { commit } = &found.state {
                return self.conclude(pr_target, commit, gateway).map(|()| None);
            }
            if found.state == PullRequestState::Closed {
                let stop = Stop::because(format!("{} was closed without being merged", found.url));
                let stop = stop.hint(format!("to give the task up: {}", gateway.command("loom abandon")));
                return Err(Halt::Blocked(stop.hint("or reopen it there")));
            }
        }

        let tip = pr_target.own_tip()?;
        let git = gateway.git().clone();
        let contains = |one: &CommitId, other: &CommitId| git.is_ancestor(other, one);
        pull.is_pushed |= tip.as_ref().map(|tip| contains(tip, &pull.head)).transpose()? == Some(true);
        pull.is_pushed &= tip.is_some();
        if let Some(found) = found.as_ref().filter(|_| pull.is_pushed) {
            hear(pr_target, found, &mut pull, gateway)?;
        }
        let is_in_the_way =
            !pull.is_pushed && tip.as_ref().map(|tip| contains(&pull.head, tip)).transpose()? == Some(false);
        let needs_parent = found.as_ref().is_some_and(|found| found.needs_its_base);
        if is_in_the_way || self.is_outdated(&State::load(gateway.record())?, needs_parent, gateway)? {
            tip.as_ref().map(|tip| self.take_in(pr_target, tip, gateway)).transpose()?;
            Pull { onto: tip, ..pull }.save(gateway)?;
            return self.take_turn(gateway).map(|()| None);
        }
        if !pull.is_pushed {
            let head = git.head()?;
            self.gates.meet(gateway)?;
            self.tenure.map(|tenure| tenure.confirm()).transpose().map_err(halt)?;
            gateway.announce(&format!("pushing {}", pr_target.branch));
            pull.is_pushed = git.head()? == head && pr_target.push(&git, tip, &pull.head)?;
            if let Some(url) = pull.url.as_ref().filter(|_| pull.is_pushed) {
                log::info!("{} is pushed to {url}", pull.head.short());
            }
            return Ok(pull.save(gateway).map(|()| None)?);
        }
        self.describe(pr_target, found, pull, gateway).map(Some)
    }

    /// Whether the pull request needs another commit.
    fn is_outdated(&self, state: &State, needs_parent: bool, gateway: &mut Gateway) -> Flow<bool> {
        let git = gateway.git();
        let head = state.pull.as_ref().map(|pull| &pull.head);
        let is_changed = head.map(|head| git.tree_of(head)).transpose()? != Some(git.tree_of(&git.head()?)?);
        if is_changed || state.pending.is_some() || git.is_merging()? || Feedback::of(gateway.record())?.is_open() {
            return Ok(true);
        }
        let parent = self.dock(gateway).1;
        Ok(needs_parent && !merge::has_taken_in(&self.target(&parent, gateway)?.old, gateway)?)
    }

    /// Takes in what people have pushed to the pull request, as their edit.
    fn take_in(&self, pr_target: &PullRequestTarget, tip: &CommitId, gateway: &mut Gateway) -> Flow<()> {
        let git = gateway.git().clone();
        if git.is_merging()? {
            return Ok(());
        }
        if !git.is_ancestor(tip, &git.head()?)? {
            let pair = self.hub.pair(&gateway.terms().task.parse()?);
            HandMerge::open(&pair)?.start(pr_target.branch.as_str(), tip, None).map_err(|error| match error.code {
                ErrorCode::Conflict => {
                    crate::upstream::waiting("what was pushed to the pull request conflicts with the task", error)
                }
                _ => Halt::Failed(error),
            })?;
        }

        let fork = git.merge_base(&pr_target.tip_of(&gateway.terms().parent)?, &git.head()?)?;
        if let Some(fork) = fork.filter(|fork| *fork != *gateway.work().base())
            && git.is_ancestor(gateway.work().base(), &fork)?
        {
            gateway.work_mut().begin_merge_of(fork);
        }
        gateway.take_in_code()
    }

    /// Opens the pull request, or brings its text up to date unless a person has edited that. Gives its URL.
    fn describe(
        &self,
        pr_target: &PullRequestTarget,
        found: Option<PullRequest>,
        mut pull: Pull,
        gateway: &mut Gateway,
    ) -> Flow<String> {
        let is_stale = |found: &PullRequest| {
            pull.texts.contains(&found.body_hash()) && pull.described.as_ref() != Some(&pull.head)
        };
        if let Some(found) = found.as_ref().filter(|found| !is_stale(found)) {
            return Ok(found.url.clone());
        }
        let message = self.gates.message(gateway)?;
        let draft = TitleAndBody { title: &message.subject, body: &message.whole_body() };
        // Noted first, so that a text whose answer never came is still known to be lyx's own.
        pull.texts.insert(draft.body_hash());
        pull.save(gateway)?;
        gateway.commit("Draft the pull request's text")?;
        let found = match found {
            Some(found) => pr_target.forge.replace_pull_request_body(found.number, &draft),
            None => {
                pr_target.forge.create_pull_request(pr_target.branch.as_str(), gateway.terms().parent.as_str(), &draft)
            }
        }
        .map_err(halt)?;
        pull.number = Some(found.number);
        pull.url = Some(found.url.clone());
        Pull { described: Some(pull.head.clone()), ..pull }.save(gateway)?;
        gateway.commit("Describe the pull request")?;
        Ok(found.url)
    }

    fn conclude(&self, pr_target: &PullRequestTarget, commit: &str, gateway: &mut Gateway) -> Flow<()> {
        let (dock, parent) = self.dock(gateway);
        let _lock = land::enter(&dock, gateway)?;
        parent.warp.clear_abandoned_locks()?;
        parent.undo_interrupted_move()?;
        pr_target.tip_of(&parent.branch)?;
        let commit = parent.warp.resolve(commit)?.ok_or_else(|| {
            let stop = Stop::because(format!("the pull request is merged, and {} lacks its commit", parent.branch));
            Halt::Waiting(stop.hint("if it went to another branch, give that to `lyx run` as --base"))
        })?;
        deliver::follow(&parent, &commit, gateway)?;
        Ok(record_news(News::Merged { commit }, gateway)?)
    }

    /// A task whose pull request is open is not done, even if there is nothing left in it.
    pub(crate) fn require_no_pull(&self, state: &State, gateway: &Gateway) -> Flow<()> {
        let Some(url) = state.pull.as_ref().and_then(|pull| pull.url.as_ref()).filter(|_| self.mode == Mode::Pr) else {
            return Ok(());
        };
        let stop = Stop::because(format!("{} already has all that {url} would bring", gateway.terms().parent));
        Err(Halt::Waiting(
            stop.hint(format!("if that is not merged, close it, and: {}", gateway.command("loom abandon"))),
        ))
    }
}

/// Turns new remarks into a round of findings.
fn hear(pr_target: &PullRequestTarget, found: &PullRequest, pull: &mut Pull, gateway: &mut Gateway) -> Flow<()> {
    let mut findings = Vec::new();
    for remark in pr_target.forge.remarks(found, &pull.heard).map_err(halt)? {
        if let Some(login) = remark.outsider {
            log::info!("a comment by {login} is passed over, since they have no write access");
            pull.heard.insert(remark.key);
        } else if findings.len() < REMARK_LIMIT {
            findings.push(ReviewFinding {
                key: remark.key,
                severity: ReviewSeverity::Blocking,
                location: remark.location,
                summary: remark.text,
            });
        }
    }
    if findings.is_empty() {
        return Ok(pull.save(gateway)?);
    }
    if spent(&pull.rounds, gateway.record()) >= pr_target.rounds as usize {
        let stop = Stop::spent(format!("{} has new remarks, and no round is left to answer them", found.url));
        return Err(Halt::Blocked(stop.with(findings.iter().map(ReviewFinding::to_string))));
    }
    let first_line = |it: &ReviewFinding| sys::text::shorten(it.summary.lines().next().unwrap_or_default(), 100);
    let heard = String::from_iter(findings.iter().take(5).map(|finding| format!("\n- {}", first_line(finding))));
    log::info!("the pull request has {}:{heard}", sys::text::count(findings.len(), "new remark"));
    pull.heard.extend(findings.iter().map(|finding| finding.key.clone()));
    pull.rounds.push(gateway.journal().epoch());
    pull.save(gateway)?;
    Ok(record_news(News::Remarks { findings }, gateway)?)
}

impl Pull {
    fn last_pushed(&self) -> Option<&CommitId> {
        if self.is_pushed { Some(&self.head) } else { self.onto.as_ref() }
    }

    fn save(&self, gateway: &mut Gateway) -> Result<()> {
        State { pull: Some(self.clone()), ..State::load(gateway.record())? }.save(gateway)
    }
}

impl State {
    /// Says whether the pull request's branch already has the task's files, and the parent's commit `old`.
    pub(crate) fn keep_pull_if_current(&mut self, old: &CommitId, gateway: &Gateway) -> Result<bool> {
        let (git, Some(onto)) = (gateway.git(), self.pull.as_ref().and_then(|pull| pull.onto.clone())) else {
            return Ok(false);
        };
        let is_current = git.tree_of(&onto)? == git.tree_of(&git.head()?)? && git.is_ancestor(old, &onto)?;
        if is_current {
            self.propose(onto, gateway.work());
        }
        Ok(is_current)
    }
}
