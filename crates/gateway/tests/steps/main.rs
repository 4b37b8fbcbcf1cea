//! The gateway's own rules: no step is done twice, budgets outlast a restart, and a lane keeps to its own state.

#![expect(clippy::expect_used, clippy::unwrap_used, reason = "tests")]

mod rig;

use std::task::Poll;

use loomyard_gateway::AgentAssignment;
use shed::Halt;
use shuttle::Role;
use task::StepId;

use crate::rig::{APPROVED, DONE, Rig, implementing};

#[test]
fn a_finished_step_is_answered_from_the_record_after_a_restart() {
    let rig = Rig::new(&[(DONE, Some("new.txt"))]);
    rig.open().gateway().ask_agent_or_block(&implementing("work")).unwrap();

    let mut run = rig.open();
    let mut gateway = run.gateway();
    assert_eq!(gateway.ask_agent_or_block(&implementing("work")).unwrap().report().unwrap().prose, "It is done.");
    assert_eq!(rig.attempts_started(), 1);
    let head = gateway.git().head().unwrap();
    assert_ne!(gateway.work().base(), &head);
    assert_eq!(gateway.work().head(), &head);
    assert_eq!(gateway.work().revision().tree, gateway.git().tree_of(&head).unwrap());
}

#[test]
fn the_intent_is_durable_before_the_agent_starts_and_its_result_is_taken_by_the_next_driver() {
    let rig = Rig::new(&[(DONE, Some("new.txt"))]);
    rig.agents.dies_while_waiting.set(true);
    assert!(matches!(rig.open().gateway().ask_agent_or_block(&implementing("work")), Err(Halt::Failed(_))));

    let mut run = rig.open();
    let mut gateway = run.gateway();
    assert_eq!(gateway.work().open_step(), Some(&StepId::new("work")));
    gateway.finish_open_step().unwrap();
    assert_eq!(gateway.work().open_step(), None);
    gateway.ask_agent_or_block(&implementing("work")).unwrap();
    assert_eq!(rig.attempts_started(), 1);
    assert_eq!(gateway.journal().spent().attempts, 1);
}

#[test]
fn spent_attempts_stay_spent_after_a_restart_until_the_budgets_are_renewed() {
    let rig = Rig::new(&[("no front matter", None), ("still none", None), (DONE, None)]);
    for _restart in 0..2 {
        assert!(matches!(rig.open().gateway().ask_agent_or_block(&implementing("work")), Err(Halt::Blocked(_))));
        assert_eq!(rig.attempts_started(), 2);
    }
    let complaints = Vec::from_iter(rig.agents.briefs.borrow().iter().map(|brief| !brief.complaints.is_empty()));
    assert_eq!(complaints, [false, true]);

    let mut run = rig.open();
    run.weft_mut().journal_mut().renew_budgets();
    run.gateway().ask_agent_or_block(&implementing("work")).unwrap();
    assert_eq!(rig.attempts_started(), 3);
}

#[test]
fn a_pause_begins_no_step_and_hides_no_finished_one() {
    let rig = Rig::new(&[(DONE, None)]);
    let mut run = rig.open();
    run.gateway().ask_agent_or_block(&implementing("first")).unwrap();
    rig.agents.wants_pause.set(true);
    run.gateway().ask_agent_or_block(&implementing("first")).unwrap();
    assert!(matches!(run.gateway().ask_agent_or_block(&implementing("second")), Err(Halt::Paused)));
    assert!(run.weft().step(&StepId::new("second")).unwrap().is_none());
}

#[test]
fn a_change_by_a_step_that_may_not_edit_is_set_aside() {
    let rig = Rig::new(&[(APPROVED, Some("stray.txt"))]);
    let mut run = rig.open();
    let mut gateway = run.gateway();
    gateway.ask_agent_or_block(&AgentAssignment::new(StepId::new("judge"), Role::Judge, 1)).unwrap();
    assert!(!rig.pair.warp.join("stray.txt").exists());
    assert_eq!(gateway.work().head(), gateway.work().base());
    assert!(gateway.journal().notes().concat().contains("stray.txt"));
}

#[test]
fn rolling_back_forgets_all_since_the_last_commit() {
    let rig = Rig::new(&[]);
    let mut run = rig.open();
    let mut gateway = run.gateway();
    gateway.work_mut().finish_cards(["01-kept".to_owned()]);
    gateway.commit("Finish a card").unwrap();
    gateway.work_mut().finish_cards(["02-lost".to_owned()]);
    gateway.write("lost.md", "text");

    run.weft_mut().roll_back().unwrap();
    assert_eq!(run.weft().journal().work().finished_cards(), ["01-kept"]);
    assert_eq!(run.weft().store().read("lost.md").unwrap(), None);
}

#[test]
fn a_lane_has_its_own_worktree_and_progress_and_spends_the_tasks_budget() {
    let rig = Rig::new(&[(DONE, Some("new.txt"))]);
    let mut run = rig.open();
    let mut gateway = run.gateway();
    let base = gateway.work().base().clone();
    gateway.begin_lane_branch(2, base.clone()).unwrap();
    let in_the_lane = gateway.in_lane(2, vec!["01-needed".to_owned()], |lane| {
        lane.ask_agent_or_block(&implementing("card-2"))?;
        lane.work_mut().mark_check_failed();
        Ok(lane.work().head().clone())
    });
    let Poll::Ready(made) = in_the_lane.unwrap() else { panic!("nothing was left to wait for") };

    assert_eq!(rig.agents.briefs.borrow()[0].finished, ["01-needed"]);
    assert!(!rig.pair.warp.join("new.txt").exists());
    assert_ne!(made, base);
    assert_eq!(gateway.work().head(), &base);
    assert!(gateway.work().finished_cards().is_empty() && !gateway.work().check_failed());
    drop(run);

    let run = rig.open();
    assert_eq!(run.weft().journal().lane_branches()[&2].span.to, made);
    assert_eq!(run.weft().journal().spent().attempts, 1);
}

#[test]
fn a_draining_lane_is_pending_and_a_paused_one_is_paused() {
    let rig = Rig::new(&[]);
    let mut run = rig.open();
    let mut gateway = run.gateway();
    gateway.begin_lane_branch(1, gateway.work().base().clone()).unwrap();
    gateway.drain_lanes();
    let mut ask = || gateway.in_lane(1, Vec::new(), |lane| lane.ask_agent_or_block(&implementing("card-1")).map(drop));
    assert_eq!(ask(), Ok(Poll::Pending));
    rig.agents.wants_pause.set(true);
    assert_eq!(ask(), Err(Halt::Paused));
    assert_eq!(rig.attempts_started(), 0);
}
