//! Shed's host: it produces each row through the gateway, and saves the walk. A live run and a replay share it.

use std::rc::Rc;

use confine::Workplace;
use evidence::{Checker, CheckerSettings};
use gateway::{Agents, BriefEnricher, Control, Custody, RunState, Services, Terms};
use knowledge::Knowledge;
use landing::PullRequestTarget;
use recipe::{RecipeEnding, RowWork, SetUpBy};
use shed::{Flow, Halt, Host, Outcome, RowName, State, Visit, Walk};
use shuttle::StencilSet;
use sys::clock::Timestamp;
use sys::{Interrupt, Machine, Result};

use crate::engines::{AnyEngine, RecipeRow, RowContext, recipe_in};
use crate::{Course, Held, Observer, Run, run};

/// What differs between a live run and a replay.
pub(crate) struct Outfit<'a> {
    pub machine: &'a Machine,
    pub interrupt: &'a Interrupt,
    pub agents: Box<dyn Agents>,
    pub control: Box<dyn Control>,
    pub stencils: Option<StencilSet>,
    pub knowledge: Knowledge,
    pub observer: Rc<dyn Observer>,
    pub conditions: &'a CheckerSettings,
    pub id: Option<String>,
    pub pr_target: Option<PullRequestTarget>,
}

pub(crate) struct Driver {
    state: RunState,
    pub(super) rows: RowContext,
    observer: Rc<dyn Observer>,
    begun: Option<(RowName, usize)>,
}

impl Driver {
    pub fn new(held: &Held, run: Run, outfit: Outfit<'_>) -> Result<(Self, Walk)> {
        let pair = &held.pair;
        let Run { record, course: Course { walk, task, recipe, parent } } = run;
        held.mend()?;
        pair.stamp().mark_in_use()?;
        let rules = &task.rules;
        let worktree = pair.worktree()?;
        let workplace =
            Workplace::Worktree { hub: pair.hub.root.clone(), users_checkout: pair.hub.source_checkout.clone() };
        let mut checker =
            Checker::new(outfit.machine, outfit.conditions, workplace, rules.check_timeout, &pair.scratch)?;
        checker.task = pair.slug.to_string();
        checker.locks = pair.hub.locks_folder();
        checker.project = Some(environment::UserProject {
            checkout: pair.hub.source_checkout.clone(),
            folder: worktree.origin.folder.clone(),
            setup: rules.setup.clone(),
        });
        let terms = Terms {
            task: pair.slug.to_string(),
            intent: task.whole_intent(),
            is_by_a_stranger: task.flags.issue.is_some(),
            parent,
            verify: task.test_command().map(String::from),
            fast: rules.gates.fast.as_ref().map(|command| worktree.origin.command_from_top(command)),
            setup: rules.setup.clone(),
            is_audited: rules.gates.is_audited,
            // A person who lands a change by hand answers for its tests.
            is_probed: rules.gates.is_probed && task.by_hand.is_none(),
            reruns: rules.gates.reruns,
            kind: task.flags.kind.unwrap_or_default(),
            tests: rules.gates.tests.clone(),
            attempts: rules.attempts,
            is_interactive: task.flags.interactive == Some(true),
            small_cards: rules.webster.local.map(task::Small::in_words).unwrap_or_default(),
            custody: Custody::Lyx,
        };
        let services = Services {
            agents: outfit.agents,
            control: outfit.control,
            enricher: outfit.stencils.is_some().then(|| Box::new(outfit.knowledge.clone()) as Box<dyn BriefEnricher>),
            stencils: outfit.stencils.clone(),
            interrupt: outfit.interrupt.clone(),
            scratch: pair.scratch.clone(),
            pair: Some(pair.clone()),
        };
        let state = RunState::new(terms, services, record, worktree, checker);
        let rows = RowContext {
            pair: pair.clone(),
            tenure: held.tenure.clone(),
            recipe: if task.by_hand.is_some() { crate::by_hand_recipe()? } else { recipe },
            task,
            id: outfit.id,
            pr_target: outfit.pr_target,
            stencils: outfit.stencils,
            knowledge: outfit.knowledge,
            only: None,
        };
        Ok((Self { state, rows, observer: outfit.observer, begun: None }, walk))
    }

    /// Leaves the walk running if the task has got another recipe, which needs another driver.
    pub fn drive(&mut self, walk: &mut Walk) -> Result<()> {
        // What it has stopped for may be a file that the person has provided since.
        if !walk.history.is_empty() {
            self.state.renew_copies()?;
        }
        walk.resume();
        self.begin_row(&walk.row);
        if let Err(halt) = self.take_up(walk).or_else(|halt| self.on_halt(halt)) {
            walk.halt(halt, self.now());
        }
        self.save(walk)?;
        walk.run(&self.rows.recipe.graph.clone(), self)?;
        if !self.is_routed(walk) {
            return Ok(());
        }
        walk.enter_afresh(recipe_in(self.state.record().store())?.entry_after_preflight());
        walk.state = State::Running;
        self.save(walk)
    }

    /// A resumed run is at work on its row before the walk enters that, and says so once.
    fn begin_row(&mut self, row: &RowName) {
        let place = (row.clone(), self.state.record().rows_done());
        if self.begun.replace(place.clone()).as_ref() != Some(&place) {
            self.observer.row_began(row, place.1);
        }
    }

    fn is_routed(&self, walk: &Walk) -> bool {
        let ending = self.rows.recipe.descriptor(&walk.row).and_then(|row| row.ending);
        walk.state == State::Done && ending == Some(RecipeEnding::ChoosesRecipe)
    }

    /// Looks at the world before acting: an agent that outlived its driver, and what a person has changed.
    fn take_up(&mut self, walk: &mut Walk) -> Flow<()> {
        let gateway = &mut self.state.gateway();
        gateway.renew_boundary()?;
        gateway.finish_open_step()?;
        landing::recover_merge(gateway)?;
        let edited = gateway.take_in_edits()?;
        // An edited document goes through its validator again, if the run has come that far.
        let recipe = &self.rows.recipe;
        let mut to_repeat = edited.into_iter().flat_map(|document| recipe.rows_to_repeat_for(document));
        if let Some(row) = to_repeat.find(|row| walk.has_visited(&row.name)) {
            walk.enter_afresh(row);
        }
        let has_lanes = self.rows.task.rules.webster.lanes > 1;
        match recipe.descriptor(&walk.row).map(|row| row.on_resume.set_up).unwrap_or_default() {
            SetUpBy::Row => return Ok(()),
            SetUpBy::RowInLanes if has_lanes && !gateway.has_a_corrected_set_up() => {}
            SetUpBy::RowInLanes | SetUpBy::Driver => gateway.set_up_if_new()?,
        }
        self.rows.try_corrected_verify(gateway)
    }

    fn on_halt<T>(&mut self, halt: Halt) -> Flow<T> {
        if let Halt::Failed(_) = halt {
            self.state.record_mut().roll_back()?;
        }
        Err(halt)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // If this fails, the next boot is only taken for a power cut.
        let _ = self.rows.pair.stamp().mark_idle();
    }
}

impl Host<RowWork<AnyEngine>> for Driver {
    fn produce(&mut self, row: &RecipeRow, visit: &Visit) -> Flow<Outcome> {
        self.begin_row(&row.name);
        let gateway = &mut self.state.gateway();
        let outcome = gateway.boundary().and_then(|()| self.rows.run_row(row, visit, gateway));
        outcome.or_else(|halt| self.on_halt(halt))
    }

    fn save(&mut self, walk: &Walk) -> Result<()> {
        // It is saved together with its entry into the chosen recipe, so that nobody takes it for done.
        if self.is_routed(walk) {
            return Ok(());
        }
        let ended = walk.history.get(self.state.record().rows_done());
        let subject = match (ended, walk.state) {
            (Some(entry), State::Running | State::Done) => format!("{}: {}", entry.row, entry.outcome),
            _ => format!("{}: {}", walk.row, walk.state),
        };
        if walk.state == State::Blocked {
            self.state.record_mut().journal_mut().count_block();
        }
        run::save(self.state.record_mut(), walk, &subject)?;
        ended.inspect(|entry| self.observer.row_ended(entry, if walk.stop.is_none() { &walk.findings } else { &[] }));
        Ok(())
    }

    fn now(&self) -> Timestamp {
        sys::clock::now()
    }
}
