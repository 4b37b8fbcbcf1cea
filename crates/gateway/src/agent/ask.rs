//! An agent step up to the agent's start: the budget, the prompt, and the record of the intent.

use std::path::Path;

use shed::{Flow, Halt, Stop};
use shuttle::{AgentEnvironment, AttemptParameters, Brief, ExpectedOutputs, ModelSpec, Role, TaskDocument};
use sys::Result;
use task::{Action, AgentStep, AttemptRecord, Step, StepId};

use super::Witness;
use crate::{Answer, Assignment, Custody, Enrichment, Gateway, GaveUp, Launch, Need, RecordWriter};

impl Gateway<'_> {
    /// Has an agent do `assignment`, unless the record already holds its answer.
    pub fn ask(&mut self, assignment: &Assignment) -> Flow<Result<Answer, GaveUp>> {
        loop {
            self.work_mut().set_answer_unread(false);
            // A lane's code is entered again while its attempt is open.
            if self.lane.is_none() || self.work().open_step().is_none() {
                match self.agent_step(&assignment.id)? {
                    Some(step) if step.is_accepted() => return Ok(Ok(self.answer(&assignment.id, &step)?)),
                    Some(step) if step.spent(Some(self.journal().epoch())) >= self.terms.attempts => {
                        return Ok(Err(gave_up(&assignment.id, &step)));
                    }
                    _ => self.begin(assignment)?,
                }
            }
            self.settle(Witness::Watching)?;
            self.services.control.after_step(self.record)?;
        }
    }

    /// As [`Gateway::ask`], for a step without which the row can only stop for a person.
    pub fn insist(&mut self, assignment: &Assignment) -> Flow<Answer> {
        self.ask(assignment)?.map_err(|GaveUp(stop)| Halt::Blocked(stop))
    }

    /// Starts the next attempt at `assignment`, and leaves it open.
    pub fn begin(&mut self, assignment: &Assignment) -> Flow<()> {
        self.boundary()?;
        self.await_turn(&assignment.id)?;
        let step = self.describe(assignment, self.agent_step(&assignment.id)?);
        let journal = self.record.journal();
        if let Some(question) = step.question().filter(|_| self.terms.is_interactive && journal.answer().is_none()) {
            return Err(Halt::Waiting(
                Stop::because(format!("the {} agent has a question", step.role))
                    .with([question.to_owned()])
                    .hint(self.command("loom answer \"YOUR ANSWER\""))
                    .hint(format!("or to let it decide: {}", self.command("run --unattended"))),
            ));
        }
        let row = self.record.row().to_string();
        let waits = step.waits(journal.epoch());
        let need = Need { role: step.role, row: &row, spent: &self.spent_so_far(), waits: &waits };
        let spec = self.services.agents.cast(&need, &mut || self.services.control.boundary(self.record))?;
        self.start_attempt(assignment, step, spec)
    }

    fn start_attempt(&mut self, assignment: &Assignment, mut step: AgentStep, spec: ModelSpec) -> Flow<()> {
        if self.terms.custody == Custody::Lyx {
            self.require_branch()?;
            self.worktree.exclude_from_private_git_dirs()?;
        }
        let id = &assignment.id;
        let number = step.attempts.len() + 1;
        let epoch = self.journal().epoch();
        let attempt = id.attempt_in(&self.services.scratch, number);
        let (mut brief, files) = self.brief(assignment, &step, &attempt)?;
        let lane = self.lane.as_ref().map(|lane| lane.number);
        let scene = self.scene();
        let enriched = self.services.enricher.as_ref().map(|enricher| enricher.enrich(&mut brief, &scene));
        let Enrichment { reminder, has_tools } = enriched.transpose()?.unwrap_or_default();
        // Only a client's session has a way to ask, and a person answers one agent at a time.
        brief.interactive =
            self.terms.is_interactive && spec.engine.is_client() && step.role != Role::Master && lane.is_none();
        // An operator may be halfway through an edit, so a broken stencil is a reason to wait and costs nothing.
        let prompt = self.services.stencils.as_ref().map(|stencils| stencils.render(&brief)).transpose();
        let prompt = prompt.map_err(|error| Halt::Waiting(error.into()))?.unwrap_or_default();
        attempt.prepare(&brief, &prompt.text, files)?;
        let environment = self.checker.environment(self.git())?;
        let surroundings = AgentEnvironment {
            boundary: self.checker.boundary().clone(),
            variables: environment.variables,
            written: environment.written_folders,
            reads_strangers_text: self.terms.is_by_a_stranger,
        };

        let job = AttemptParameters {
            expectation: step.expectation.clone(),
            complaints_allowed: self.terms.attempts.saturating_sub(step.spent(Some(epoch)) + 1),
            continuation: self.continuation(assignment, &step, spec.engine)?,
            limits_met: step.waits(epoch).len().try_into().unwrap_or(u32::MAX),
            spec: spec.clone(),
            tether: None,
            reminder,
            has_tools,
        };
        let began = self.next_moment();
        step.attempts.push(AttemptRecord {
            began,
            epoch,
            spec,
            stencils: prompt.stencils_hash,
            versions: prompt.stencil_versions,
            before: self.git().head()?,
            stash: self.git().stash()?,
            result: None,
        });
        let began = step.attempts.first().map_or(began, |first| first.began);
        let step = Step { id: id.clone(), row: self.record.row().clone(), began, action: Action::Agent(step) };
        self.record.save(&id.path(), &step)?;
        self.record.write(id.attempt_path(number, "prompt.md"), prompt.text);
        if number == 1 {
            let home = self.lane.as_ref().map_or(self.worktree.folder(), |lane| &lane.task_worktree);
            let at_home = brief.clone().moved(self.worktree.folder(), home);
            let hub = home.parent().unwrap_or(Path::new("/"));
            self.record.save(&id.brief_path(), &at_home.moved(hub, Path::new("")))?;
        }
        self.work_mut().begin_step(id.clone());
        self.commit(&format!("Begin {id}, attempt {number}"))?;
        let base = self.work().base().clone();
        let spent = &self.spent_so_far();
        Ok(self.services.agents.start(Launch {
            step: id,
            number,
            attempt: &attempt,
            brief: &brief,
            job,
            base,
            spent,
            lane,
            surroundings,
        })?)
    }

    fn describe(&self, assignment: &Assignment, earlier: Option<AgentStep>) -> AgentStep {
        // What earlier attempts have changed is part of this step's work.
        let first_subject = earlier.as_ref().filter(|step| step.may_edit).map(|step| step.subject.clone());
        let prepared = assignment.prepared.as_ref().map(|prepared| prepared.expectation.clone());
        let Brief { role, round, cards, .. } = &assignment.brief;
        AgentStep {
            role: *role,
            round: *round,
            cards: cards.iter().map(|card| card.number).collect(),
            may_edit: assignment.message.is_some(),
            message: assignment.message.clone().unwrap_or_default(),
            subject: first_subject.unwrap_or_else(|| assignment.subject.clone()),
            is_validated_later: assignment.is_validated_later,
            expectation: prepared.unwrap_or_else(|| ExpectedOutputs {
                outputs: role.outputs().into_iter().chain(assignment.overlay.map(TaskDocument::output)).collect(),
                plain: Vec::new(),
                artifact: assignment.artifact.clone(),
                footing: self.work().footing().clone(),
                conflicts: self.journal().conflicts().clone(),
                to_waive: assignment.brief.to_waive.clone(),
            }),
            attempts: earlier.map(|step| step.attempts).unwrap_or_default(),
        }
    }

    /// Checks that agents can be started.
    pub fn probe_agents(&self) -> Result<()> {
        self.services.agents.probe()
    }

    /// The accepted outputs of the step `id`, if the record has any.
    pub fn answer_to(&self, id: &StepId) -> Result<Option<Answer>> {
        self.agent_step(id)?.filter(AgentStep::is_accepted).map(|step| self.answer(id, &step)).transpose()
    }

    pub(crate) fn agent_step(&self, id: &StepId) -> Result<Option<AgentStep>> {
        Ok(self.record.step(id)?.and_then(|step| if let Action::Agent(step) = step.action { Some(step) } else { None }))
    }

    fn answer(&self, id: &StepId, step: &AgentStep) -> Result<Answer> {
        let folder = id.attempt_path(step.attempts.len(), "outputs");
        Ok(Answer {
            subject: step.subject.clone(),
            files: sys::fs::relative_to(&folder, self.weft().read_all(&folder)?),
        })
    }
}

fn gave_up(id: &StepId, step: &AgentStep) -> GaveUp {
    let tries = sys::text::count(step.spent(None) as usize, "attempt");
    let complaints = step.last_failure().map(|(_, result)| result.complaints.clone()).unwrap_or_default();
    GaveUp(
        Stop::spent(format!("the {} agent gave no usable result in {tries} (step {id})", step.role)).with(complaints),
    )
}
