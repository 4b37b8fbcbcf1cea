//! Telling a person who is not watching that a task is done, or needs them.

use std::time::Duration;

use fabric::{Hub, Pair, Slug};
use serde::Serialize;
use settings::config;
use status::{Item, Status, TaskState};
use sys::text::{last_lines, shorten};
use sys::{Error, ErrorCode, Machine, Result, fs, process};

const PATIENCE: Duration = Duration::from_secs(30);
const APPLESCRIPT: [&str; 3] =
    ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];

#[derive(Serialize)]
pub struct Notice {
    version: u32,
    task: Slug,
    event: String,
    reason: String,
    hints: Vec<String>,
}

impl Notice {
    pub fn of_question(task: &Slug, question: &str) -> Self {
        let hints = vec![format!("lyx loom answer \"YOUR ANSWER\" --task {task}")];
        Self::new(task, "question", question.to_owned(), hints)
    }

    pub fn of_item(item: &Item) -> Self {
        Self::new(&item.slug, TaskState::Failed, item.reason.clone().unwrap_or_default(), item.hints.clone())
    }

    /// `None` for a pause, and for a stop that the person has been told of.
    pub fn of_stop(pair: &Pair, status: &Status) -> Option<Self> {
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

    /// A notice that fails changes nothing about its task.
    pub fn send(&self, machine: &Machine, hub: &Hub) {
        let sent = config::notify_of(hub).and_then(|settings| {
            if settings.desktop {
                self.show(machine);
            }
            settings.command.map_or(Ok(()), |command| self.run(&command, hub))
        });
        if let Err(error) = sent {
            log::warn!("no notice was sent: {error}");
        }
    }

    /// The words travel in variables and on stdin, and are never part of the command.
    fn run(&self, script: &str, hub: &Hub) -> Result<()> {
        let mut command = process::command("sh");
        command.args(["-c", "--", script]).current_dir(&hub.prime);
        command.envs([("LYX_TASK", self.task.as_str()), ("LYX_EVENT", &self.event), ("LYX_REASON", &self.reason)]);
        match process::capture(&mut command, format!("{}\n", serde_json::json!(self)).as_bytes(), PATIENCE)? {
            ended if ended.code == 0 => Ok(()),
            ended => Err(Error::new(
                ErrorCode::Io,
                format!("its command failed with exit code {}\n{}", ended.code, last_lines(&ended.stderr, 3)).trim(),
            )),
        }
    }

    /// Where there is no desktop, nothing happens.
    fn show(&self, machine: &Machine) {
        let title = format!("lyx: {} {}", self.task, self.event);
        let text = shorten(&self.reason, 200);
        let mut command = if let Some(program) = machine.find_program("notify-send") {
            let mut command = process::command(program);
            // Its body is markup, in which it also reads backslashes.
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
