//! What people do to a run. Each verb is recorded as a step and applied in one place, by a live run and by a replay.

use burler::{Feedback, rejection};
use gateway::RecordWriter;
use recipe::Descriptor;
use shed::{State, Stop};
use shuttle::TaskDocument;
use sys::{Result, fs};
use task::weft::RECIPE;
use task::{Action, Content, Flags, Requests, Task, Verb};

use crate::{Recipe, Run};

impl Run {
    /// Carries out `verb`, and commits it together with its record.
    pub fn apply(&mut self, verb: &Verb) -> Result<()> {
        self.take_in(verb)?;
        self.save(&format!("Record `{}`", <&str>::from(verb)))
    }

    /// As [`Run::apply`], without the commit.
    pub fn take_in(&mut self, verb: &Verb) -> Result<()> {
        self.record.add_step(Action::Verb(verb.clone()))?;
        match verb {
            Verb::Run { task, recipe, parent } => {
                self.course.recipe = Recipe::parse(RECIPE.as_ref(), recipe.clone())?;
                if task.rules.gates.is_audited && task.verify != self.course.task.verify {
                    self.record.journal_mut().mark_verify_changed();
                }
                self.course.task = Task::clone(task);
                self.course.parent = parent.clone();
                self.record.write(RECIPE, recipe.as_str());
                if self.course.recipe.graph.row(&self.course.walk.row).is_none() && task.by_hand.is_none() {
                    self.course.walk.enter_afresh(self.course.recipe.entry_after_preflight());
                }
                self.record.set_parent(parent)?;
            }
            Verb::Retry {} => self.retry(),
            Verb::Approve { revision, by, approval, row } => {
                if let Some(subject) = row {
                    self.record.approve(&Content::Documents(subject.clone()), by, None)?;
                    self.record.journal_mut().take_objection();
                }
                self.record.approve(revision, by, approval.as_deref().cloned())?;
                self.if_it_awaits_approval_say("approved, and ready to go on");
            }
            Verb::Reject { revision, by, why, row } => {
                self.record.reject(revision, by)?;
                let journal = self.record.journal_mut();
                if matches!(revision, Content::Code(_)) {
                    journal.reject_code(by.clone());
                }
                match row {
                    Some(_) => journal.raise_objection(format!("{by} has rejected it: {why}")),
                    None => Feedback::add(
                        &mut self.record,
                        vec![rejection(format!("{by} has rejected the change: {why}"))],
                    )?,
                }
                self.if_it_awaits_approval_say("rejected, and ready to send that back to an agent");
            }
            Verb::Pull(news) => landing::take_in_news(news, &mut self.record)?,
            Verb::Amend { text } => self.amend(text)?,
            Verb::Merge { message, verify } => {
                self.course.task = self.course.task.updated(&Flags { verify: verify.clone(), ..Flags::default() });
                self.course.task.by_hand = Some(message.clone());
                self.course.walk.enter_afresh(crate::by_hand_recipe()?.graph.entry());
                self.course.walk.state = State::Running;
                self.course.walk.stop = None;
                // A commit that was handed off is now to land.
                self.record.remove(landing::State::PATH)?;
            }
            Verb::Answer { text } => {
                self.record.journal_mut().give_answer(text.clone());
                self.course.walk.stop = Some(Stop::because("answered, and ready to go on"));
            }
            Verb::Recover {} => webster::call_recovery(&mut self.record, self.course.task.rules.webster)?,
            Verb::Abandon {} => self.course.walk.stop = Some(Stop::because("abandoned")),
        }
        self.record.save(Task::PATH, &self.course.task)
    }

    fn if_it_awaits_approval_say(&mut self, reason: &str) {
        if let Some(stop) = self.course.walk.stop.as_mut().filter(|stop| stop.awaits_approval) {
            *stop = Stop { awaits_approval: true, ..Stop::because(reason) };
        }
    }

    fn retry(&mut self) {
        self.course.walk.renew_budgets();
        self.record.journal_mut().renew_budgets();
        if let Some(stop) = self.course.walk.stop.as_mut().filter(|stop| stop.is_out_of_budget) {
            *stop = Stop::because("its budgets are renewed, and it is ready to go on").with(stop.findings.clone());
        }
    }

    /// Adds to the intent. If the run has come as far as its plan, it goes back there.
    fn amend(&mut self, text: &str) -> Result<()> {
        let course = &mut self.course;
        let record = &mut self.record;
        course.task.amendments.push(text.to_owned());
        let planner = course.recipe.first_row(Descriptor::is_a_planner);
        let executor = course.recipe.implementing_row();
        match (planner, executor) {
            (Some(row), _) if course.walk.has_visited(&row.name) => {
                course.walk.enter_afresh(row);
                course.walk.findings =
                    vec![format!("The user has added to the task, and the plan must cover this too:\n{text}")];
            }
            // Without a planner the intent was a card, and so is what is added to it.
            (None, Some(row)) if !record.document(TaskDocument::Plan)?.is_empty() => {
                let mut files = record.document(TaskDocument::Plan)?;
                formats::plan::Plan::add_card(TaskDocument::Plan.path(), &mut files, text);
                record.put_document(TaskDocument::Plan, &files)?;
                course.walk.enter_afresh(row);
            }
            _ => {}
        }
        course.walk.state = State::Paused;
        course.walk.stop = Some(Stop::because("amended, and ready to go on"));
        Ok(())
    }

    /// Applies the actions that people have left while another process held the task.
    pub fn apply_requests(&mut self, requests: &Requests) -> Result<()> {
        for (verb, file) in requests.verbs()? {
            self.apply(&verb)?;
            fs::remove_durably(&file)?;
        }
        Ok(())
    }
}
