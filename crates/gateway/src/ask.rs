//! An agent step up to the agent's start: the budget, the prompt, and the record of the intent.

use std::path::Path;

use shed::{Flow, Halt, Stop};
use shuttle::{Attempt, Brief, Document, Expectation, Job, Output, Role, Spec, Surroundings};
use sys::Result;
use sys::fs::Files;
use task::{Action, AgentStep, AttemptRecord, Step, StepId};

use crate::settle::Witness;
use crate::{Answer, Assignment, Gateway, GaveUp, Journal, Launch, Need};

const DIFF: &str = "change.diff";

impl Gateway {
    /// Has an agent do `assignment`, unless the record already holds its answer.
    pub fn ask(&mut self, assignment: &Assignment) -> Flow<Result<Answer, GaveUp>> {
        loop {
            self.record.journal.answer_unread = false;
            // A lane's code is entered again while its attempt is open.
            if self.lanes.inside().is_none() || self.record.journal.open.is_none() {
                match self.agent_step(&assignment.id)? {
                    Some(step) if step.is_accepted() => return Ok(Ok(self.answer(&assignment.id, &step)?)),
                    Some(step) if step.spent(Some(self.record.journal.epoch)) >= self.terms.attempts => {
                        return Ok(Err(gave_up(&assignment.id, &step)));
                    }
                    _ => self.begin(assignment)?,
                }
            }
            self.settle(Witness::Watching)?;
            self.tools.control.after_step(&self.record)?;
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
        let journal = &self.record.journal;
        if let Some(question) = step.question().filter(|_| self.terms.is_interactive && journal.answer.is_none()) {
            return Err(Halt::Waiting(
                Stop::because(format!("the {} agent has a question", step.role))
                    .with([question.to_owned()])
                    .hint(self.command("loom answer \"YOUR ANSWER\""))
                    .hint(format!("or to let it decide: {}", self.command("run --unattended"))),
            ));
        }
        let row = self.record.row().to_string();
        let waits = step.waits(journal.epoch);
        let need = Need { role: step.role, row: &row, spent: &self.spent_so_far(), waits: &waits };
        let spec = self.tools.agents.cast(&need, &mut || self.tools.control.boundary(&self.record))?;
        self.start_attempt(assignment, step, spec)
    }

    fn start_attempt(&mut self, assignment: &Assignment, mut step: AgentStep, spec: Spec) -> Flow<()> {
        self.require_branch()?;
        let id = &assignment.id;
        let number = step.attempts.len() + 1;
        let epoch = self.record.journal.epoch;
        let attempt = id.attempt_in(&self.tools.scratch, number);
        let (mut brief, files) = self.brief(assignment, &step, &attempt)?;
        let has_tools = self.tell_of_contracts(&mut brief)?;
        let lane = self.lanes.inside();
        let reminder = self.recall(&mut brief)?;
        // Only a client's session has a way to ask, and a person answers one agent at a time.
        brief.interactive =
            self.terms.is_interactive && spec.engine.is_client() && step.role != Role::Master && lane.is_none();
        // An operator may be halfway through an edit, so a broken stencil is a reason to wait and costs nothing.
        let prompt = self.tools.stencils.as_ref().map(|stencils| stencils.render(&brief)).transpose();
        let prompt = prompt.map_err(|error| Halt::Waiting(error.into()))?.unwrap_or_default();
        attempt.prepare(&brief, &prompt.text, files)?;
        self.worktree.hide_from_own_gits()?;
        let environment = self.tools.checker.environment(self.worktree.git())?;
        let surroundings = Surroundings {
            boundary: self.tools.checker.boundary().clone(),
            variables: environment.variables,
            written: environment.written,
            reads_strangers_text: self.terms.is_by_a_stranger,
        };

        let job = Job {
            expectation: step.expectation.clone(),
            complaints_allowed: self.terms.attempts.saturating_sub(step.spent(Some(epoch)) + 1),
            continuation: self.continuation(assignment, &step, spec.engine)?,
            limits_met: step.waits(epoch).len().try_into().unwrap_or(u32::MAX),
            spec: spec.clone(),
            tether: None,
            reminder,
            has_tools,
        };
        let began = self.record.next_moment();
        step.attempts.push(AttemptRecord {
            began,
            epoch,
            spec,
            stencils: prompt.stencils,
            versions: prompt.parts,
            before: self.worktree.git().head()?,
            stash: self.worktree.git().stash()?,
            result: None,
        });
        let began = step.attempts.first().map_or(began, |first| first.began);
        let step = Step { id: id.clone(), row: self.record.row().clone(), began, action: Action::Agent(step) };
        self.record.store.save(id.path(), &step)?;
        self.record.store.write(id.attempt_path(number, "prompt.md"), prompt.text);
        if number == 1 {
            let home = self.lanes.home().unwrap_or(self.worktree.folder());
            let at_home = brief.clone().moved(self.worktree.folder(), home);
            let hub = home.parent().unwrap_or(Path::new("/"));
            self.record.store.save(id.brief_path(), &at_home.moved(hub, Path::new("")))?;
        }
        self.record.journal.open = Some(id.clone());
        self.record.commit(&format!("Begin {id}, attempt {number}"))?;
        let base = self.record.journal.base.clone();
        let spent = &self.spent_so_far();
        Ok(self.tools.agents.start(Launch {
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
        let Brief { role, round, cards, .. } = &assignment.brief;
        AgentStep {
            role: *role,
            round: *round,
            cards: cards.iter().map(|card| card.number).collect(),
            may_edit: assignment.message.is_some(),
            message: assignment.message.clone().unwrap_or_default(),
            subject: first_subject.unwrap_or_else(|| assignment.subject.clone()),
            is_validated_later: assignment.is_validated_later,
            expectation: Expectation {
                outputs: role.outputs().into_iter().chain(assignment.overlay.map(Document::output)).collect(),
                plain: Vec::new(),
                artifact: assignment.artifact.clone(),
                footing: self.record.journal.footing.clone(),
                conflicts: self.record.journal.conflicts.clone(),
                to_waive: assignment.brief.to_waive.clone(),
            },
            attempts: earlier.map(|step| step.attempts).unwrap_or_default(),
        }
    }

    /// The facts for the prompt, and the files for the attempt's folder.
    fn brief(&self, assignment: &Assignment, step: &AgentStep, attempt: &Attempt) -> Result<(Brief, Files)> {
        let journal = &self.record.journal;
        let failure = step.last_failure();
        let rejected = failure.map(|(number, _)| assignment.id.attempt_in(&self.tools.scratch, number).outbox());
        let question = step.results().rev().find_map(|result| result.outcome.ending.question());
        let mut brief = Brief {
            task: self.terms.task.clone(),
            intent: self.terms.intent.clone(),
            row: self.record.row().to_string(),
            attempt: step.spent(None) + 1,
            worktree: self.worktree.folder().to_owned(),
            workdir: self.worktree.origin.folder_in(self.worktree.folder())?,
            may_edit: step.may_edit,
            verify: self.terms.verify.clone().unwrap_or_default(),
            kind: self.terms.kind.to_string(),
            small_cards: if step.expectation.outputs.contains(&Output::Plan) {
                self.terms.small_cards.clone()
            } else {
                String::new()
            },
            erosion: if assignment.brief.is_about_code() { self.erosion()? } else { Vec::new() },
            inputs: Document::ALL
                .into_iter()
                .filter(|document| journal.documents.contains_key(document))
                .map(|document| (document.to_string(), self.record.store.folder().join(document.path())))
                .chain(
                    journal
                        .artifacts
                        .keys()
                        .map(|name| (name.clone(), self.record.store.folder().join(Journal::artifact_path(name)))),
                )
                .chain(journal.by_hand.iter().map(|path| ("by_hand".to_owned(), self.record.store.folder().join(path))))
                .chain(assignment.brief.inputs.clone())
                .collect(),
            outputs: step.expectation.paths_in(&attempt.outbox()),
            finished: journal.footing.finished.clone(),
            litter: self.worktree.litter().into_iter().take(20).collect(),
            held_back: self.held_back_in_words(),
            interrupted: step.results().next_back().is_some_and(|result| result.outcome.ending.is_cut_off()),
            question: question.unwrap_or_default().to_owned(),
            answer: journal.answer.clone().unwrap_or_default(),
            complaints: failure.map(|(_, result)| result.complaints.clone()).unwrap_or_default(),
            rejected: rejected.filter(|outbox| sys::fs::files_below(outbox).next().is_some()).unwrap_or_default(),
            ..assignment.brief.clone()
        };

        let copies = self.starting_outputs(assignment)?.into_iter();
        let mut files: Files = copies.map(|(path, content)| (format!("outbox/{path}"), content)).collect();
        if brief.is_about_code()
            || brief.role == Role::Recover
            || (brief.role == Role::Agent && journal.head != journal.base)
        {
            let git = self.worktree.git();
            files.insert(DIFF.to_owned(), git.diff(&journal.base, &git.head()?)?);
            brief.inputs.insert("diff".to_owned(), attempt.folder.join(DIFF));
        }
        Ok((brief, files))
    }

    /// What the outbox holds at the start: an overlay's copy, or for a planner the cards that it must keep.
    fn starting_outputs(&self, assignment: &Assignment) -> Result<Files> {
        if let Some(document) = assignment.overlay {
            return self.record.document(document);
        }
        let finished = &self.record.journal.footing.finished;
        let mut cards =
            if assignment.brief.role == Role::Plan { self.record.document(Document::Plan)? } else { Files::new() };
        cards.retain(|path, _| {
            Path::new(path).file_stem().is_some_and(|stem| finished.iter().any(|name| stem == name.as_str()))
        });
        Ok(cards)
    }

    pub(crate) fn agent_step(&self, id: &StepId) -> Result<Option<AgentStep>> {
        Ok(self.record.step(id)?.and_then(|step| if let Action::Agent(step) = step.action { Some(step) } else { None }))
    }

    fn answer(&self, id: &StepId, step: &AgentStep) -> Result<Answer> {
        let folder = id.attempt_path(step.attempts.len(), "outputs");
        Ok(Answer {
            subject: step.subject.clone(),
            files: sys::fs::relative_to(&folder, self.record.store.read_all(&folder)?),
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
