//! All that the console shows.

use std::sync::Arc;

use fabric::Slug;
use ratatui::widgets::TableState;
use status::agents::AgentScreen;
use steering::approval::Sight;
use steering::view_action::Offer;
use sys::{Error, Result};
use tui_input::Input;
use view_models::{Dossier, Overview, Subject, TaskLine};

use super::feed::News;
use super::pane::{Pane, Tab};
use crate::{Tone, wording};

#[derive(Default)]
pub(super) struct Console {
    /// `None` until it has been read.
    pub overview: Option<Result<Overview>>,
    pub chosen: Option<Slug>,
    /// Of the chosen task.
    pub subject: Option<Result<Subject>>,
    pub filter: Input,
    pub list: TableState,
    pub tab: Tab,
    /// What the tab was last laid out as.
    pub pane: Option<Pane>,
    /// The pane's first line in sight, once the user has scrolled.
    pub scroll: Option<usize>,
    pub is_zoomed: bool,
    /// Whether the terminal is too small to show what a key would do.
    pub is_cramped: bool,
    /// Which of several agents is shown.
    pub agent: usize,
    pub mode: Mode,
    pub message: Option<(Tone, String)>,
}

/// What keys mean now. A question holds its task, so that its answer cannot go to another.
#[derive(Default)]
pub(super) enum Mode {
    #[default]
    Browsing,
    Help,
    Filtering,
    Approving {
        task: Slug,
        sight: Sight,
        question: String,
        about: String,
    },
    Rejecting {
        task: Slug,
        input: Input,
    },
    Answering {
        task: Slug,
        input: Input,
    },
}

impl Console {
    pub fn showing(chosen: Option<Slug>) -> Self {
        Self { chosen, ..Self::default() }
    }

    pub fn learn(&mut self, news: News) {
        match news {
            News::Overview(overview) => {
                self.overview = Some(overview);
                self.step(0);
            }
            News::Subject(task, subject) if self.chosen.as_ref() == Some(&task) => {
                let change = |console: &Self| console.dossier()?.change.as_ref().map(Arc::as_ptr);
                let before = change(self);
                self.subject = Some(subject);
                // A long diff is not laid out again each second.
                let is_same = self.tab == Tab::Diff && before.is_some() && before == change(self);
                self.pane.take_if(|_| !is_same);
            }
            News::Subject(..) => {}
            News::Done(Ok(sentence)) => self.message = Some((Tone::Good, sentence)),
            News::Done(Err(Error { message, hints, .. })) => {
                self.message = Some((Tone::Bad, [vec![message], hints].concat().join("\nhint: ")));
            }
            News::Note(note) => self.message = Some((Tone::Dim, note)),
        }
    }

    /// Those that the filter lets through.
    pub fn tasks(&self) -> Vec<&TaskLine> {
        let filter = self.filter.value().to_lowercase();
        let is_wanted = |line: &&TaskLine| {
            let text =
                format!("{} {} {}", line.item.slug, wording::state_of(&line.item), line.item.title).to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        };
        self.overview.iter().flatten().flat_map(|overview| &overview.tasks).filter(is_wanted).collect()
    }

    pub fn place(&self) -> Option<usize> {
        self.tasks().iter().position(|line| Some(&line.item.slug) == self.chosen.as_ref())
    }

    /// Chooses the task so many lines down; the first, if the chosen one is not listed.
    pub fn step(&mut self, lines: isize) {
        let tasks = self.tasks();
        let place = self.place().map_or(0, |place| place.saturating_add_signed(lines));
        let task = tasks.get(place).or(tasks.last()).map(|line| line.item.slug.clone());
        if task != self.chosen && matches!(self.overview, Some(Ok(_))) {
            self.chosen = task;
            self.subject = None;
            self.agent = 0;
            self.open(self.tab);
        }
    }

    pub fn open(&mut self, tab: Tab) {
        self.tab = tab;
        self.pane = None;
        self.scroll = None;
    }

    pub fn dossier(&self) -> Option<&Dossier> {
        self.subject.as_ref()?.as_ref().ok()?.dossier()
    }

    pub fn offers(&self) -> &[Offer] {
        self.subject.iter().flatten().next().map_or(&[], Subject::offers)
    }

    pub fn screens(&self) -> &[AgentScreen] {
        self.dossier().map_or(&[], |dossier| &dossier.screens)
    }

    pub fn screen(&self) -> Option<&AgentScreen> {
        self.screens().get(self.agent.checked_rem(self.screens().len())?)
    }
}
