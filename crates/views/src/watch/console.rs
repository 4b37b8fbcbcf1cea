//! The state of the terminal console.

use std::sync::Arc;

use fabric::Slug;
use ratatui::widgets::TableState;
use status::agents::AgentScreen;
use steering::approval::ShownChange;
use steering::view_action::OfferedAction;
use sys::{Error, Result};
use tui_input::Input;
use view_models::{HubOverview, OverviewLine, RunDetails, TaskDetails};

use super::background::ConsoleUpdate;
use super::pane::{DetailPane, DetailTab};
use crate::{Tone, wording};

/// The state of the terminal console: the data last read from the hub, and what the user has selected, scrolled and
/// typed. Each frame is drawn from this alone.
#[derive(Default)]
pub(super) struct ConsoleState {
    /// The list of tasks. `None` until it has been read.
    pub overview: Option<Result<HubOverview>>,
    /// The task that is selected in the list.
    pub selected: Option<Slug>,
    /// The details of the selected task. `None` until they have been read.
    pub task_details: Option<Result<TaskDetails>>,
    /// The words that a task must match to be listed.
    pub filter: Input,
    /// The scroll position and highlighted row of the task list.
    pub list: TableState,
    pub tab: DetailTab,
    /// The cached layout of the open tab. `None` if the tab must be laid out again.
    pub pane: Option<DetailPane>,
    /// The index of the pane's first visible line. `None` until the user scrolls.
    pub scroll: Option<usize>,
    /// Whether the task list is hidden, so that the pane has all the room.
    pub is_zoomed: bool,
    /// Whether the terminal is too small to show what a key would do. Keys that act on a task are then ignored.
    pub is_too_small: bool,
    /// Which of the task's live agents is shown, modulo their number.
    pub agent_index: usize,
    pub mode: InputMode,
    /// The message shown above the bottom line until the next key.
    pub message: Option<(Tone, String)>,
}

/// The console's input mode, which decides what a key does. A mode that asks the user something holds its task, so that
/// the answer cannot go to another task.
#[derive(Default)]
pub(super) enum InputMode {
    /// Keys move around the console, or start an action.
    #[default]
    Browsing,
    /// The list of keys is shown, and any key closes it.
    Help,
    /// The user is typing the task list's filter.
    Filtering,
    /// The user is asked to confirm an approval.
    Approving {
        task: Slug,
        /// What the approval applies to, as it was when the user was asked.
        sight: ShownChange,
        question: String,
        /// The lines below the question: the task's title, and the size of its change or where to read its document.
        about: String,
    },
    /// The user is typing the reason for a rejection.
    Rejecting { task: Slug, input: Input },
    /// The user is typing the answer to an agent's question.
    Answering { task: Slug, input: Input },
}

impl ConsoleState {
    /// Returns the state of a new console, with the task `selected` selected.
    pub fn showing(selected: Option<Slug>) -> Self {
        Self { selected, ..Self::default() }
    }

    /// Takes over the data or the message of `update`. Details of a task that is no longer selected are dropped.
    pub fn apply_update(&mut self, update: ConsoleUpdate) {
        match update {
            ConsoleUpdate::Overview(overview) => {
                self.overview = Some(overview);
                self.move_selection(0);
            }
            ConsoleUpdate::TaskDetails(task, task_details) if self.selected.as_ref() == Some(&task) => {
                let change = |console: &Self| console.run_details()?.change.as_ref().map(Arc::as_ptr);
                let before = change(self);
                self.task_details = Some(task_details);
                // The layout of an unchanged diff is kept, since laying out a long one each second would be slow.
                let is_same = self.tab == DetailTab::Diff && before.is_some() && before == change(self);
                self.pane.take_if(|_| !is_same);
            }
            ConsoleUpdate::TaskDetails(..) => {}
            ConsoleUpdate::ActionResult(Ok(sentence)) => self.message = Some((Tone::Good, sentence)),
            ConsoleUpdate::ActionResult(Err(Error { message, hints, .. })) => {
                self.message = Some((Tone::Bad, [vec![message], hints].concat().join("\nhint: ")));
            }
            ConsoleUpdate::Note(note) => self.message = Some((Tone::Dim, note)),
        }
    }

    /// Returns the tasks that match the filter.
    pub fn tasks(&self) -> Vec<&OverviewLine> {
        let filter = self.filter.value().to_lowercase();
        let is_wanted = |line: &&OverviewLine| {
            let text =
                format!("{} {} {}", line.item.slug, wording::state_of(&line.item), line.item.title).to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        };
        self.overview.iter().flatten().flat_map(|overview| &overview.tasks).filter(is_wanted).collect()
    }

    /// Returns the selected task's index in [`Self::tasks`], or `None` if it is not listed.
    pub fn selected_index(&self) -> Option<usize> {
        self.tasks().iter().position(|line| Some(&line.item.slug) == self.selected.as_ref())
    }

    /// Moves the selection down by `lines`, or up if that is negative. If the selected task is not listed, the first
    /// task is selected.
    pub fn move_selection(&mut self, lines: isize) {
        let tasks = self.tasks();
        let index = self.selected_index().map_or(0, |index| index.saturating_add_signed(lines));
        let task = tasks.get(index).or(tasks.last()).map(|line| line.item.slug.clone());
        if task != self.selected && matches!(self.overview, Some(Ok(_))) {
            self.selected = task;
            self.task_details = None;
            self.agent_index = 0;
            self.open_tab(self.tab);
        }
    }

    /// Switches to `tab`, and resets the pane's layout and scroll position.
    pub fn open_tab(&mut self, tab: DetailTab) {
        self.tab = tab;
        self.pane = None;
        self.scroll = None;
    }

    /// Returns the details of the selected task's run, if it has one and they have been read.
    pub fn run_details(&self) -> Option<&RunDetails> {
        self.task_details.as_ref()?.as_ref().ok()?.run_details()
    }

    /// Returns the actions that the user can take on the selected task.
    pub fn offers(&self) -> &[OfferedAction] {
        self.task_details.iter().flatten().next().map_or(&[], TaskDetails::offers)
    }

    /// Returns the screens of the selected task's live agents.
    pub fn screens(&self) -> &[AgentScreen] {
        self.run_details().map_or(&[], |run| &run.screens)
    }

    /// Returns the screen of the agent that is shown, or `None` if no agent is live.
    pub fn screen(&self) -> Option<&AgentScreen> {
        self.screens().get(self.agent_index.checked_rem(self.screens().len())?)
    }
}
