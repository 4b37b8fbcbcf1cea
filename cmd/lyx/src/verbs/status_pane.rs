//! The tmux pane that shows a task's status above its agents.

use std::io::Write;
use std::time::Duration;

use fabric::Pair;
use status::{TaskState, TaskStatus};

/// Redraws the task's status every second. Returns once the task is not running and has no live agent, or its status
/// cannot be read.
pub fn show(pair: &Pair) {
    while let Ok(status) = TaskStatus::read_without_obligations(pair) {
        if status.state != TaskState::Running && !status.step.as_ref().is_some_and(|step| step.live) {
            return;
        }
        // The escape codes hide the cursor, turn wrapping off, start at the pane's top, and clear the rest of each
        // line and of the pane.
        let text = super::loom::status_pane_text(&status).to_string().replace('\n', "\x1b[K\n");
        let _ = write!(std::io::stdout(), "\x1b[?25;7l\x1b[H{text}\x1b[J").and_then(|()| std::io::stdout().flush());
        std::thread::sleep(Duration::from_secs(1));
    }
}
