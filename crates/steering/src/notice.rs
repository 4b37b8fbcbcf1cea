//! Tells a person who is not watching that a task is done, or needs them.

use std::time::Duration;

use fabric::{Hub, Pair, Slug};
use serde::Serialize;
use settings::config;
use status::{ListedTask, TaskState, TaskStatus};
use sys::text::{last_lines, shorten};
use sys::{Error, ErrorCode, Machine, Result, fs, process};

/// How long the user's notification command may run.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// The lines of the script that shows a desktop notification on macOS. Its arguments are the title and the text.
const APPLESCRIPT: [&str; 3] =
    ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];

/// A notification that a task has landed, has stopped or has a question. It is shown on the desktop or passed to the
/// user's own command, as the `notify` settings say.
#[derive(Serialize)]
pub struct TaskNotice {
    /// The version of the JSON that the user's command reads from stdin.
    version: u32,
    task: Slug,
    /// What has happened: `landed`, `question`, or the state in which the task has stopped.
    event: String,
    /// The details: the question, the reason for the stop, or where the task has landed.
    reason: String,
    /// The commands to type next.
    hints: Vec<String>,
}

impl TaskNotice {
    /// Returns the notice that an agent of `task` is waiting for an answer to `question`.
    pub fn of_question(task: &Slug, question: &str) -> Self {
        let hints = vec![format!("lyx loom answer \"YOUR ANSWER\" --task {task}")];
        Self::new(task, "question", question.to_owned(), hints)
    }

    /// Returns the notice that a task has failed, for a task that has no driver to send one.
    pub fn of_listed_task(task: &ListedTask) -> Self {
        Self::new(&task.slug, TaskState::Failed, task.reason.clone().unwrap_or_default(), task.hints.clone())
    }

    /// Returns the notice for a run that has ended in `status`, and remembers it in the task's scratch folder. Returns
    /// `None` if the task is running or paused, or if the person has been told of this stop already.
    pub fn of_stop(pair: &Pair, status: &TaskStatus) -> Option<Self> {
        let notice = match (&status.landed, status.state) {
            (Some(commit), _) => {
                Self::new(&pair.slug, "landed", format!("on {} as {}", status.parent, commit.short()), Vec::new())
            }
            (_, TaskState::Running | TaskState::Paused) => return None,
            (_, state) => Self::new(&pair.slug, state, status.reason.clone().unwrap_or_default(), status.hints.clone()),
        };
        let steps = pair.snapshot().and_then(|weft| weft.names_in("steps")).map_or(0, |names| names.len());
        let path = pair.scratch.join("noticed");
        let mark = format!("{steps} {} {}", notice.event, notice.reason);
        let is_new = fs::read(&path) != Ok(Some(mark.clone().into()));
        let _ = fs::write_files(&pair.scratch, &[(fs::name_of(&path), mark.into())].into());
        is_new.then_some(notice)
    }

    fn new(task: &Slug, event: impl ToString, reason: String, hints: Vec<String>) -> Self {
        Self {
            version: 1,
            task: task.clone(),
            event: event.to_string(),
            reason: shorten(&reason, 2000).replace('\0', ""),
            hints,
        }
    }

    /// Sends the notice in the ways that the hub's settings ask for. A failure is only logged, and does not affect the
    /// task.
    pub fn send(&self, machine: &Machine, hub: &Hub) {
        let sent = config::notify_of(hub).and_then(|settings| {
            if settings.desktop {
                self.show_on_desktop(machine);
            }
            settings.command.map_or(Ok(()), |command| self.run_command(&command, hub))
        });
        if let Err(error) = sent {
            log::warn!("no notice was sent: {error}");
        }
    }

    /// Runs the user's notification command. The notice's texts travel in variables and on stdin, and are never part of
    /// the command.
    fn run_command(&self, script: &str, hub: &Hub) -> Result<()> {
        let mut command = process::command("sh");
        command.args(["-c", "--", script]).current_dir(&hub.prime);
        command.envs([("LYX_TASK", self.task.as_str()), ("LYX_EVENT", &self.event), ("LYX_REASON", &self.reason)]);
        match process::capture(&mut command, format!("{}\n", serde_json::json!(self)).as_bytes(), COMMAND_TIMEOUT)? {
            ended if ended.code == 0 => Ok(()),
            ended => Err(Error::new(
                ErrorCode::Io,
                format!("its command failed with exit code {}\n{}", ended.code, last_lines(&ended.stderr, 3)).trim(),
            )),
        }
    }

    /// Shows the notice on the desktop. Where there is no desktop, nothing happens.
    fn show_on_desktop(&self, machine: &Machine) {
        let title = format!("lyx: {} {}", self.task, self.event);
        let text = shorten(&self.reason, 200);
        let mut command = if let Some(program) = machine.find_program("notify-send") {
            let mut command = process::command(program);
            // `notify-send` reads the body as markup, and also interprets backslashes in it.
            command.args([
                "--app-name=lyx",
                "--",
                &title,
                &text.replace('&', "&amp;").replace('<', "&lt;").replace('\\', "\\\\"),
            ]);
            command
        } else if let Some(program) = machine.find_program("osascript") {
            let mut command = process::command(program);
            command.args(APPLESCRIPT.iter().flat_map(|line| ["-e", line])).args([&title, &text]);
            command
        } else {
            return;
        };
        let _ = process::capture(&mut command, &[], Duration::from_secs(5));
    }
}
