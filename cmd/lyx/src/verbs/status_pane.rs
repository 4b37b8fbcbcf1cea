//! The pane above a task's agents, on tmux.

use std::io::Write;
use std::time::Duration;

use fabric::Pair;
use status::{Status, TaskState};

/// It ends when the task has neither a driver nor an agent.
pub fn show(pair: &Pair) {
    while let Ok(status) = Status::glance(pair) {
        if status.state != TaskState::Running && !status.step.as_ref().is_some_and(|step| step.live) {
            return;
        }
        // From the top, without wrapping, and clearing the rest of each line and of the pane.
        let text = super::loom::glance(&status).to_string().replace('\n', "\x1b[K\n");
        let _ = write!(std::io::stdout(), "\x1b[?25;7l\x1b[H{text}\x1b[J").and_then(|()| std::io::stdout().flush());
        std::thread::sleep(Duration::from_secs(1));
    }
}
