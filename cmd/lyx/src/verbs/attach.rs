//! `lyx attach`.

use std::io::IsTerminal;
use std::time::Duration;

use reed::AttachOutcome;
use status::{TaskState, TaskStatus, agents};
use sys::{Error, ErrorCode, Result, TerminationSignal};
use terminal::context::CommandContext;
use terminal::output::CommandReply;

use super::loom::summary;

// The arguments of `lyx attach`, which connects the user's terminal to that of a task's running agent.
#[derive(clap::Args)]
pub struct AttachArguments {
    /// The task [default: that of the current worktree, or the only one at work]
    slug: Option<String>,
    /// Follow only the agents in this lane [default: the first agent at work]
    #[arg(long, value_name = "N")]
    lane: Option<u32>,
}

impl AttachArguments {
    /// Attaches to one agent of the task after another, until the user detaches or the task stops. Replies with the
    /// task's status.
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = context.pair_or_only_active_task(self.slug.as_deref())?;
        let is_driven = || {
            TaskStatus::read_without_obligations(&pair)
                .map(|status| status.driver.is_some() && status.state == TaskState::Running)
        };
        if !is_driven()? {
            agents::require_live(&pair, self.lane)?;
        }
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::new(ErrorCode::BadInput, "attaching needs a terminal")
                .hint(format!("lyx reed capture --task {}", pair.slug)));
        }
        let termination = TerminationSignal::watch()?;
        let mut is_waiting = false;
        while !termination.was_received() {
            match agents::live_in(&pair, self.lane).first().map(|attempt| attempt.attach(&termination)).transpose()? {
                Some(AttachOutcome::Detached) => break,
                Some(AttachOutcome::Closed) => is_waiting = false,
                None if !is_driven()? => break,
                None if std::mem::replace(&mut is_waiting, true) => {}
                None => log::info!("waiting for the next agent; Ctrl-C leaves the task running"),
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        let status = TaskStatus::read(&pair)?;
        CommandReply::new(&status, summary(&status))
    }
}
