//! What a gateway is given to work with. A live run, a replay and the hubless verbs each give their own.

use std::path::PathBuf;
use std::time::Duration;

use fabric::Pair;
use git::CommitId;
use records::hook::RecordEditHook;
use shed::Flow;
use shuttle::{AgentEnvironment, Attempt, AttemptParameters, AttemptStatus, Brief, ModelSpec, Role, StencilSet};
use sys::{Interrupt, Result};
use task::StepId;

use crate::{Record, Spent};

/// The parts of a gateway that differ between a live run, a replay and a verb without a hub.
pub struct Services {
    pub agents: Box<dyn Agents>,
    pub control: Box<dyn Control>,
    /// `None` where nobody reads the prompts.
    pub stencils: Option<StencilSet>,
    /// `None` there too, and where the project's records and contracts are not to reach the prompts.
    pub enricher: Option<Box<dyn BriefEnricher>>,
    pub interrupt: Interrupt,
    /// A folder of this machine's, which holds a folder for each attempt.
    pub scratch: PathBuf,
    /// `None` where there is no hub, and so no lanes and no clean checkout.
    pub pair: Option<Pair>,
}

/// Adds what the project knows to the facts from which a prompt is made.
pub trait BriefEnricher {
    fn enrich(&self, brief: &mut Brief, scene: &StepScene<'_>) -> Result<Enrichment>;
}

/// Where an agent step takes place, for reading only.
pub struct StepScene<'a> {
    pub record: &'a Record,
    /// The checkout that the agent works in.
    pub git: &'a git::Git,
    /// The parent's commit that the task has taken in.
    pub base: &'a CommitId,
}

/// What an agent's session gets beside its enriched prompt.
#[derive(Default)]
pub struct Enrichment {
    /// Tells the agent of the records about each further file that it edits.
    pub reminder: Option<RecordEditHook>,
    /// Whether it gets lyx's tools for contracts.
    pub has_tools: bool,
}

/// Whatever answers agent steps: a client, or the record of an earlier run.
pub trait Agents {
    /// Whether the answers are those of an earlier run, and have crossed the gate then.
    fn are_recorded(&self) -> bool {
        false
    }

    /// Checks that steps can be started.
    fn probe(&self) -> Result<()> {
        Ok(())
    }

    /// Says who is to make the next attempt, or stops at a cap. While it waits out a usage limit, it keeps calling `idle`.
    fn cast(&mut self, need: &Need<'_>, idle: &mut dyn FnMut() -> Flow<()>) -> Flow<ModelSpec>;

    /// Stops at a cap that the agents at work have reached together. `is_paying` says that one of them uses tokens.
    fn require_funds(&self, _spent: &Spent, _is_paying: bool) -> Flow<()> {
        Ok(())
    }

    fn start(&mut self, launch: Launch<'_>) -> Result<()>;

    /// Waits for the end of an attempt, which an earlier process may have started.
    fn finish(&mut self, attempt: &Attempt, role: Role, row: &str, interrupt: &Interrupt) -> Result<AttemptStatus>;
}

/// The attempt for which an agent is to be chosen.
pub struct Need<'a> {
    pub role: Role,
    pub row: &'a str,
    pub spent: &'a Spent,
    /// How long the step has stood still after each of the limits that it has met in a row.
    pub waits: &'a [Duration],
}

/// All that it takes to start one attempt.
pub struct Launch<'a> {
    pub step: &'a StepId,
    /// Counts every attempt at the step, from 1.
    pub number: usize,
    pub attempt: &'a Attempt,
    pub brief: &'a Brief,
    pub job: AttemptParameters,
    /// The parent's commit that the task has taken in.
    pub base: CommitId,
    pub spent: &'a Spent,
    pub lane: Option<u32>,
    pub surroundings: AgentEnvironment,
}

/// Lets a row report progress, and check for a pause between steps.
pub trait Control {
    /// Called before anything is begun, so that the run can take requests and stop.
    fn boundary(&mut self, record: &Record) -> Flow<()>;

    /// Called when an agent's answer is recorded, before its row acts on it. A live run does not pause here.
    fn after_step(&mut self, _: &Record) -> Flow<()> {
        Ok(())
    }

    /// Whether a lane may make this move now. Only a replay, which keeps to the recorded order, ever says no.
    fn grant(&mut self, _: Turn<'_>) -> bool {
        true
    }

    /// Says what the run is doing now.
    fn announce(&self, activity: &str);
}

/// A move whose place among the other lanes' moves depends on timing, and is therefore recorded.
#[derive(Clone, Copy)]
pub enum Turn<'a> {
    Take(u32),
    Attempt(&'a StepId),
    Join(u32),
}
