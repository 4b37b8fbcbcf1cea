//! The work on one batch: implement it, check it, and after a failure choose who tries next.

use evidence::ChangeKind;
use formats::ReportStatus;
use gateway::{Answer, Assignment, Gateway, GaveUp, RecordWriter};
use knowledge::{Knowledge, Radius};
use shed::{Flow, Halt, Stop};
use shuttle::{Role, TaskDocument};
use sys::Result;
use task::{Limits, StepId};

use crate::batch::Hand;
use crate::progress::{Current, Progress, Stage};
use crate::regression::Runners;
use crate::{Move, Regression, planned_work};

pub struct Webster {
    pub limits: Limits,
    /// The base fails the verify command, so only the last batch is held to it.
    pub has_red_base: bool,
    /// The operator's command for a regression test.
    pub regression: Option<String>,
    /// Make only this move, and then wait.
    pub only: Option<Move>,
    /// Has the contracts by which a batch may be checked.
    pub knowledge: Knowledge,
}

/// How work on one batch came to an end.
pub(crate) enum End {
    Finished,
    /// Its cards have gone back to the planner; or, from a lane, are to.
    Replanned,
    Stuck(Stop),
}

impl Webster {
    /// Takes the batch up where it stands, in the gateway's worktree.
    pub(crate) fn work_on(&self, hand: &Hand<'_>, progress: &mut Progress, gateway: &mut Gateway) -> Flow<End> {
        gateway.expect_work_in(hand.cards.iter().flat_map(|card| card.changed_paths()))?;
        let mut current = hand.take_up(progress.of(hand.first_card()), gateway);
        if current.stage != Stage::Check
            && let Some(failure) = gateway.set_up_if_stale()?.filter(|_| current.findings.is_empty())
        {
            current.findings.push(failure);
        }
        let mut made = None;
        loop {
            // Saved with the intent of the step that follows, so a resumed run asks for the same step.
            progress.put(current.clone());
            gateway.save(Progress::PATH, progress)?;
            if let Some(made) = made.filter(|_| !matches!(current.stage, Stage::Spent { .. })) {
                // So that a replay puts a person's edit before the checks, where they made it.
                gateway.work_mut().set_answer_unread((made, self.only) == (Move::Await, Some(Move::Await)));
                self.wait_after(made)?;
            }
            made = match current.stage {
                Stage::Work { .. } => Some(Move::Await),
                Stage::Check => Some(Move::Record),
                _ => None,
            };

            current.stage = match current.stage.clone() {
                Stage::Climb => match self.local_step(hand, &mut current, progress, gateway)? {
                    Some(stage) => stage,
                    None => self.climb(&mut current, progress, gateway, false),
                },
                Stage::Work { id, role: Role::Write, round } => {
                    self.write_locally(hand, Assignment::new(id, Role::Write, round), &mut current, progress, gateway)?
                }
                Stage::Work { id, role, round } => {
                    let next = self.work(hand, Assignment::new(id, role, round), &mut current, progress, gateway)?;
                    let Some(next) = next else { return Ok(End::Replanned) };
                    next
                }
                Stage::Check => {
                    gateway.work_mut().set_answer_unread(false);
                    let failure = self.check_whole(hand, gateway);
                    // So that a replay puts what a person does next before the check that they have cut off.
                    let is_cut_off = failure.is_err() && !gateway.work().check_failed();
                    gateway.work_mut().set_answer_unread(is_cut_off);
                    let Some(failure) = failure? else { return Ok(End::Finished) };
                    current.findings = vec![failure];
                    self.climb(&mut current, progress, gateway, true)
                }
                Stage::Replan { id } => return replan(id, &current, progress, gateway).map(|()| End::Replanned),
                Stage::Spent { claimed_done, .. } => {
                    let why = match (claimed_done, hand.is_red) {
                        (true, true) => "has no regression test that fails because of the bug",
                        (true, false) => "still fails its checks",
                        (false, _) => "is not finished",
                    };
                    let reason = format!("card {} {why}, and its attempts are spent", current.first_card);
                    return Ok(End::Stuck(Stop::spent(reason).with(current.findings)));
                }
            };
        }
    }

    /// Gives the next stage; or in a lane none, if the planner may be needed, who works on the whole task.
    fn work(
        &self,
        hand: &Hand<'_>,
        mut assignment: Assignment,
        current: &mut Current,
        progress: &mut Progress,
        gateway: &mut Gateway,
    ) -> Flow<Option<Stage>> {
        let is_apart = progress.apart.contains_key(&current.first_card);
        assignment.brief.cards = hand.texts();
        assignment.brief.findings = current.findings.clone();
        assignment.brief.red_first = hand.is_red;
        assignment.brief.regression = regression_commands(gateway)?;
        assignment.message = Some(hand.message());
        assignment.continues =
            current.last_step.clone().filter(|_| assignment.brief.role == Role::Implement && current.rung > 1);
        // A client finds a session only in the folder where it began.
        if self.limits.master && assignment.brief.role == Role::Implement && !is_apart {
            assignment.forks = master(hand, gateway)?;
        }
        let report = self.ask(&assignment, gateway)?.map(|answer| answer.report());
        current.last_step = Some(assignment.id);
        match report {
            Err(GaveUp(stop)) => current.findings = stop.lines(),
            Ok(report) => {
                let report = report?;
                if report.status == ReportStatus::Done {
                    return Ok(Some(Stage::Check));
                }
                if is_apart && report.status != ReportStatus::Stuck {
                    return Ok(None);
                }
                let said =
                    format!("the agent on card {} reported `{}`: {}", current.first_card, report.status, report.prose);
                // The failure that it was sent to mend still stands, and the next agent must hear of both.
                current.findings.truncate(1);
                current.findings.push(said);
                let epoch = gateway.journal().epoch();
                let replans = progress.replans.iter().filter(|spent_in| **spent_in == epoch).count();
                if report.status != ReportStatus::Stuck && replans < self.limits.replans as usize {
                    progress.replans.push(epoch);
                    return Ok(Some(Stage::Replan { id: StepId::new(format!("replan-{}", progress.replans.len())) }));
                }
            }
        }
        // An implementer that has given up gains nothing from being asked again.
        current.rung = current.rung.max(self.limits.first_recovery());
        Ok(Some(self.climb(current, progress, gateway, false)))
    }

    pub(crate) fn ask(&self, assignment: &Assignment, gateway: &mut Gateway) -> Flow<Result<Answer, GaveUp>> {
        if self.only == Some(Move::Begin) {
            gateway.begin(assignment)?;
            self.wait_after(Move::Begin)?;
        }
        gateway.ask(assignment)
    }

    /// Until the last batch, what was red before it may stay so.
    pub(crate) fn may_be_red(&self, hand: &Hand<'_>, gateway: &Gateway) -> Result<bool> {
        Ok(!hand.is_last && (self.has_red_base || !regression_commands(gateway)?.is_empty()))
    }

    /// The planned work is there, it passes its checks, and at the end of the plan that pass is audited.
    fn check_whole(&self, hand: &Hand<'_>, gateway: &mut Gateway) -> Flow<Option<String>> {
        let departures = match planned_work::check(hand, gateway)? {
            Ok(departures) => departures,
            Err(failure) => {
                log::info!("a file that card {} names is missing from its work", hand.first_card());
                gateway.work_mut().mark_check_failed();
                return Ok(Some(failure));
            }
        };
        let mut failure = self.check(hand, gateway)?;
        // Where a quicker check has stood in for the verify command, the review is the first to run that.
        let head = gateway.git().head()?;
        let verified =
            gateway.terms().verify.as_ref().map(|command| gateway.last_run(command, &head)).transpose()?.flatten();
        if failure.is_none() && hand.is_last && !hand.is_red && verified.is_some() {
            failure = audit::run(gateway)?;
        }
        for departure in departures.into_iter().filter(|_| failure.is_none()) {
            gateway.journal_mut().add_departure(departure);
        }
        Ok(failure)
    }

    pub(crate) fn check(&self, hand: &Hand<'_>, gateway: &mut Gateway) -> Flow<Option<String>> {
        if let Some(failure) = gateway.set_up_if_stale()? {
            return Ok(Some(failure));
        }
        let mut own = hand.cards.iter().filter_map(|card| card.verify.as_deref());
        if hand.is_red {
            let runners = Runners {
                template: self.regression.as_deref(),
                of_the_card: own.next(),
                has_red_base: self.has_red_base,
            };
            return Regression::establish(&runners, gateway);
        }
        let regression = regression_commands(gateway)?;
        let may_be_red = self.may_be_red(hand, gateway)?;
        for command in own.chain(regression.iter().map(String::as_str).filter(|_| !may_be_red)) {
            if let Some(failure) = gateway.check(command)? {
                return Ok(Some(failure));
            }
        }
        match (!may_be_red).then(|| self.knowledge.check_radius(&hand.cards, gateway)).transpose()? {
            None | Some(Radius::Passed) => Ok(None),
            Some(Radius::Failed(failure)) => Ok(Some(failure)),
            Some(Radius::Incomplete) => gateway.verify_fast(),
        }
    }

    pub(crate) fn wait_after(&self, made: Move) -> Flow<()> {
        if self.only == Some(made) {
            Err(Halt::Waiting(Stop { has_made_its_move: true, ..Stop::because(made.reason()) }))
        } else {
            Ok(())
        }
    }

    /// Chooses who works next.
    fn climb(&self, current: &mut Current, progress: &mut Progress, gateway: &Gateway, claimed_done: bool) -> Stage {
        if current.epoch != gateway.journal().epoch() {
            current.rung = 0;
            current.epoch = gateway.journal().epoch();
        }
        let Some(role) = self.limits.role_at(current.rung) else {
            return Stage::Spent { revision: gateway.work().revision().clone(), claimed_done };
        };
        current.rung += 1;
        let (id, round) = progress.next_step(current.first_card, role);
        Stage::Work { id, role, round }
    }
}

fn regression_commands(gateway: &Gateway) -> Result<Vec<String>> {
    let regression = Regression::of(gateway.weft())?.filter(|_| gateway.terms().kind == ChangeKind::Bugfix);
    Ok(regression.map(|regression| regression.gates(gateway.terms().verify.as_deref())).unwrap_or_default())
}

/// The step that has read this plan. None is made for one batch, and without one an implementer starts cold.
fn master(hand: &Hand<'_>, gateway: &mut Gateway) -> Flow<Option<StepId>> {
    let plan = gateway.journal().documents().get(&TaskDocument::Plan).cloned().unwrap_or_default();
    let id = StepId::new(format!("master-{}", sys::text::abbreviate(&plan)));
    if hand.is_last && gateway.record().step(&id)?.is_none() {
        return Ok(None);
    }
    Ok(gateway.ask(&Assignment::new(id.clone(), Role::Master, 1))?.ok().map(|_| id))
}

fn replan(id: StepId, current: &Current, progress: &Progress, gateway: &mut Gateway) -> Flow<()> {
    let mut assignment = Assignment::new(id, Role::Plan, u32::try_from(progress.replans.len() + 1).unwrap_or(1));
    assignment.brief.findings = current.findings.clone();
    gateway.insist(&assignment).map(drop)
}
