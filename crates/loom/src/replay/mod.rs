//! Running a task again in scratch, with no model.
//!
//! The same driver walks the same recipe in a scratch repository and hub. Parsing, checks, hooks and git are real.
//! What came from outside the program is played from the record: agents' answers, people's edits and verbs, and
//! the commits that the parent moved to.

mod player;
mod tape;

use std::cell::RefCell;
use std::rc::Rc;

use fabric::{Pair, TaskOrigin};
use knowledge::Knowledge;
use serde::Serialize;
use settings::config::Config;
use shed::{Halt, State, Walk};
use sys::{Error, ErrorCode, Interrupt, Machine, Result};
use task::{Action, Verb};

use crate::driver::{Driver, Outfit};
use crate::replay::player::Player;
use crate::replay::tape::Tape;
use crate::{Held, Observer, Recipe, Run, StandIn};

#[derive(Debug, Serialize)]
pub struct Replayed {
    pub identical: bool,
    /// How many agent attempts were answered from the record.
    pub answered: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differs: Option<Difference>,
}

/// The first place where the replay left the record.
#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    /// A step's id; or a row's name, where the route itself differs.
    pub step: String,
    pub reason: String,
}

/// Writes nothing to the task, its hub or its repository.
pub fn replay(machine: &Machine, pair: &Pair, observer: Rc<dyn Observer>) -> Result<Replayed> {
    let mut tape = Tape::read(pair)?;
    let Some(Verb::Run { task, recipe, parent }) = tape.take_terms() else {
        return Err(Error::new(ErrorCode::Damaged, "the record does not begin with the task's terms")
            .hint("see `git log` in the weft"));
    };
    let origin = TaskOrigin { parent, ..pair.origin()? };
    let StandIn { held, .. } = &StandIn::of(pair, &origin)?;
    let scratch = &held.pair;
    let recipe = Recipe::parse(&pair.weft.join(task::weft::RECIPE), recipe)?;
    Run::begin(held, &origin, *task, recipe)?;

    let player = Player { tape: Rc::new(RefCell::new(tape)), pair: scratch.clone() };
    let (walk, run) = play(machine, &pair.hub, held, &player, &observer)?;
    let tape = player.tape.borrow();
    let landed = task::weft::steps(&scratch.snapshot()?)?.into_iter().rev().find_map(|step| match step.action {
        Action::Landing { tree, .. } => Some(tree),
        _ => None,
    });
    let differs = tape.first_difference(&walk, &run.record, landed.as_ref())?;
    Ok(Replayed { identical: differs.is_none(), answered: tape.answered, differs })
}

/// Drives, and at each stop does what the person did, until the tape is played or nothing moves any more.
fn play(
    machine: &Machine,
    hub: &fabric::Hub,
    held: &Held,
    player: &Player,
    observer: &Rc<dyn Observer>,
) -> Result<(Walk, Run)> {
    let interrupt = Interrupt::default();
    let mut last = None;
    // Its checks are real, so they go by this hub's confinement and contracts as they are now.
    let config = Config::load(Some(hub))?;
    let conditions = &config.conditions;
    let mut knowledge = Knowledge { records: None, ..crate::rules::knowledge_of(machine, hub, &config) };
    if let Some(contracts) = &mut knowledge.contracts {
        contracts.verifier.passes = contracts.verifier.passes.clone().read_only();
    }
    loop {
        let mut run = Run::open(held)?;
        // What has blocked the run on GitHub is not played, and only leaves its mark.
        while let Some(stop) = player.tape.borrow().block_after(&run.course.walk).filter(|_| has_pull(&run)) {
            run.course.walk.halt(Halt::Blocked(stop), sys::clock::now());
            run.record.journal_mut().count_block();
            run.save("Block")?;
        }
        player.intervene(&mut run)?;
        let outfit = Outfit {
            machine,
            interrupt: &interrupt,
            agents: Box::new(player.clone()),
            control: Box::new(player.clone()),
            stencils: None,
            knowledge: knowledge.clone(),
            observer: observer.clone(),
            conditions,
            id: None,
            pr_target: None,
        };
        let (mut driver, mut walk) = Driver::new(held, run, outfit)?;
        driver.drive(&mut walk)?;
        drop(driver);

        let run = Run::open(held)?;
        if let (State::Failed, Some(stop), false) = (walk.state, &walk.stop, player.tape.borrow().has_differed()) {
            return Err(Error {
                code: stop.code.unwrap_or(ErrorCode::Io),
                message: format!("the replay failed: {}", stop.reason),
                hints: stop.hints.clone(),
            });
        }
        let tape = player.tape.borrow();
        let position =
            Some((tape.remaining(), walk.history.len(), run.record.journal().blocks().min(tape.blocks_before_next())));
        // A task that was handed off may have been landed by hand since.
        let is_over = walk.state == State::Done && !tape.has_a_verb_next();
        if is_over || tape.has_differed() || std::mem::replace(&mut last, position) == position {
            return Ok((walk, run));
        }
    }
}

fn has_pull(run: &Run) -> bool {
    run.record
        .store()
        .load::<landing::State>(landing::State::PATH)
        .is_ok_and(|it| it.is_some_and(|it| it.pull.is_some()))
}
