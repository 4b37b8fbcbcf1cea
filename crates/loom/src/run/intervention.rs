//! What people do to a run. Each verb is recorded as a step and applied in one place, by a live run and by a replay.

use burler::Feedback;
use evidence::{Approval, Claim};
use gateway::Action;
use git::Branch;
use serde::{Deserialize, Serialize};
use shed::{State, Stop};
use shuttle::Document;
use sys::{Code, Error, IoContext, Result};

use crate::approval::rejection;
use crate::recipe::Work;
use crate::run::task::Task;
use crate::run::{RECIPE, Run};
use crate::{Flags, Recipe};

#[derive(Debug, Clone, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "verb", content = "detail", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Verb {
    /// The task's terms: at its start, and whenever a flag or the config has changed them.
    Run {
        task: Box<Task>,
        recipe: String,
        parent: Branch,
    },
    Retry {},
    /// `revision` is the change that the person saw.
    Approve {
        revision: String,
        by: String,
        #[serde(default)]
        approval: Option<Box<Approval>>,
        /// At an `Approval` row, what that had put before them.
        #[serde(default)]
        row: Option<String>,
    },
    Reject {
        revision: String,
        by: String,
        why: String,
        #[serde(default)]
        row: Option<String>,
    },
    /// What people and checks have done to the task's pull request.
    Pull(landing::News),
    Amend {
        text: String,
    },
    /// Goes straight to the landing, with this message for its commit.
    Merge {
        message: String,
        /// In place of the task's own.
        verify: Option<String>,
    },
    /// For an agent's question that has outlasted its session.
    Answer {
        text: String,
    },
    /// Gives the batch in hand to a recovery agent.
    Recover {},
    Abandon {},
}

impl Verb {
    /// Begins the message of the commit that records one.
    pub const SUBJECT: &str = "Record `";

    /// The verb of a recorded step, if it is one.
    pub fn of(action: &Action) -> Result<Option<Self>> {
        let Action::Verb { verb, detail } = action else { return Ok(None) };
        let parsed = serde_json::from_value(serde_json::json!({ "verb": verb, "detail": detail }));
        parsed
            .map(Some)
            .map_err(|cause| Error::new(Code::Damaged, format!("a recorded `{verb}` cannot be read: {cause}")))
    }
}

impl Run {
    /// Carries out `verb`, and commits it together with its record.
    pub fn apply(&mut self, verb: &Verb) -> Result<()> {
        self.take_in(verb)?;
        self.save(&format!("{}{}`", Verb::SUBJECT, <&str>::from(verb)))
    }

    /// As [`Run::apply`], without the commit.
    pub fn take_in(&mut self, verb: &Verb) -> Result<()> {
        let name: &str = verb.into();
        let detail = serde_json::to_value(verb).cannot("record", name)?["detail"].take();
        self.record.add_step(name, Action::Verb { verb: name.to_owned(), detail })?;
        match verb {
            Verb::Run { task, recipe, parent } => {
                self.course.recipe = Recipe::parse(RECIPE.as_ref(), recipe.clone())?;
                self.record.journal.has_untried_verify |=
                    task.rules.gates.is_audited && task.verify != self.course.task.verify;
                self.course.task = Task::clone(task);
                self.course.parent = parent.clone();
                self.record.store.write(RECIPE, recipe.as_str());
                if self.course.recipe.graph.row(&self.course.walk.row).is_none() && task.by_hand.is_none() {
                    self.course.walk.enter_afresh(self.course.recipe.entry_after_preflight());
                }
                fabric::Origin::update(&mut self.record.store, |origin| origin.parent.clone_from(parent))?;
            }
            Verb::Retry {} => self.retry(),
            Verb::Approve { revision, by, approval, row } => {
                if let Some(subject) = row {
                    self.record.attest(Claim::approval_of(subject), true, by, None)?;
                    self.record.journal.objection = None;
                }
                self.record.approve(revision, by, approval.as_deref().cloned())?;
                self.if_it_awaits_approval_say("approved, and ready to go on");
            }
            Verb::Reject { revision, by, why, row } => {
                self.record.attest(Claim::approval_of(revision), false, by, None)?;
                let journal = &mut self.record.journal;
                if row.as_ref() != Some(revision) {
                    journal.rejected_by = Some(by.clone());
                }
                match row {
                    Some(_) => journal.objection = Some(format!("{by} has rejected it: {why}")),
                    None => Feedback::add(
                        &mut self.record,
                        vec![rejection(format!("{by} has rejected the change: {why}"))],
                    )?,
                }
                self.if_it_awaits_approval_say("rejected, and ready to send that back to an agent");
            }
            Verb::Pull(news) => news.take_in(&mut self.record)?,
            Verb::Amend { text } => self.amend(text)?,
            Verb::Merge { message, verify } => {
                self.course.task = self.course.task.updated(&Flags { verify: verify.clone(), ..Flags::default() });
                self.course.task.by_hand = Some(message.clone());
                self.course.walk.enter_afresh(Recipe::by_hand()?.graph.entry());
                self.course.walk.state = State::Running;
                self.course.walk.stop = None;
                // A commit that was handed off is now to land.
                self.record.store.remove(landing::State::PATH)?;
            }
            Verb::Answer { text } => {
                self.record.journal.answer = Some(text.clone());
                self.course.walk.stop = Some(Stop::because("answered, and ready to go on"));
            }
            Verb::Recover {} => webster::call_recovery(&mut self.record, self.course.task.rules.webster)?,
            Verb::Abandon {} => self.course.walk.stop = Some(Stop::because("abandoned")),
        }
        self.record.store.save(Task::PATH, &self.course.task)
    }

    fn if_it_awaits_approval_say(&mut self, reason: &str) {
        if let Some(stop) = self.course.walk.stop.as_mut().filter(|stop| stop.awaits_approval) {
            *stop = Stop { awaits_approval: true, ..Stop::because(reason) };
        }
    }

    fn retry(&mut self) {
        self.course.walk.renew_budgets();
        self.record.journal.renew_budgets();
        if let Some(stop) = self.course.walk.stop.as_mut().filter(|stop| stop.is_out_of_budget) {
            *stop = Stop::because("its budgets are renewed, and it is ready to go on").with(stop.findings.clone());
        }
    }

    /// Adds to the intent. If the run has come as far as its plan, it goes back there.
    fn amend(&mut self, text: &str) -> Result<()> {
        let course = &mut self.course;
        let record = &mut self.record;
        course.task.amendments.push(text.to_owned());
        let planner = course.recipe.first_with(&Work::Write(Document::Plan));
        let executor = course.recipe.first_with(&Work::Webster);
        match (planner, executor) {
            (Some(row), _) if course.walk.has_visited(&row.name) => {
                course.walk.enter_afresh(row);
                course.walk.findings =
                    vec![format!("The user has added to the task, and the plan must cover this too:\n{text}")];
            }
            // Without a planner the intent was a card, and so is what is added to it.
            (None, Some(row)) if !record.document(Document::Plan)?.is_empty() => {
                let mut files = record.document(Document::Plan)?;
                formats::plan::Plan::add_card(Document::Plan.path(), &mut files, text);
                record.put_document(Document::Plan, &files)?;
                course.walk.enter_afresh(row);
            }
            _ => {}
        }
        course.walk.state = State::Paused;
        course.walk.stop = Some(Stop::because("amended, and ready to go on"));
        Ok(())
    }
}
