use std::io::IsTerminal;
use std::time::Duration;

use reed::AttachOutcome;
use status::{Status, TaskState, agents};
use sys::{Error, ErrorCode, Result, TerminationSignal};
use terminal::context::Context;
use terminal::output::Reply;

use super::loom::summary;

#[derive(clap::Args)]
pub struct Attach {
    /// The task [default: that of the current worktree, or the only one at work]
    slug: Option<String>,
    /// Follow only the agents in this lane [default: the first agent at work]
    #[arg(long, value_name = "N")]
    lane: Option<u32>,
}

impl Attach {
    /// Follows the task from one agent to the next.
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.pair_at_work(self.slug.as_deref())?;
        let is_driven =
            || Status::glance(&pair).map(|status| status.driver.is_some() && status.state == TaskState::Running);
        if !is_driven()? {
            agents::require_live(&pair, self.lane)?;
        }
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::new(ErrorCode::BadInput, "attaching needs a terminal")
                .hint(format!("lyx reed capture --task {}", pair.slug)));
        }
        let dismissal = TerminationSignal::watch()?;
        let mut is_waiting = false;
        while !dismissal.was_received() {
            match agents::live_in(&pair, self.lane).first().map(|attempt| attempt.attach(&dismissal)).transpose()? {
                Some(AttachOutcome::Detached) => break,
                Some(AttachOutcome::Closed) => is_waiting = false,
                None if !is_driven()? => break,
                None if std::mem::replace(&mut is_waiting, true) => {}
                None => log::info!("waiting for the next agent; Ctrl-C leaves the task running"),
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        let status = Status::read(&pair)?;
        Reply::new(&status, summary(&status))
    }
}
