//! The two threads behind the console: one reads the hub again and again, and one performs deeds in their order.

use std::cell::RefCell;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use fabric::{FolderContext, Slug};
use steering::view_action::Deed;
use sys::{Machine, Result};
use view_models::{Lookout, Overview, Subject};

use super::pair_in;

const SHORTEST_REST: Duration = Duration::from_millis(700);
/// A large hub is read less often, so that an open console never takes more than a tenth of a core.
const REST_PER_WORK: u32 = 9;

pub(super) enum News {
    Overview(Result<Overview>),
    Subject(Slug, Result<Subject>),
    Done(Result<String>),
    Note(String),
}

enum Wish {
    Follow(Option<Slug>),
    Refresh,
}

/// Both threads end once this is dropped.
pub(super) struct Feed {
    wishes: Sender<Wish>,
    deeds: Sender<(Slug, Deed)>,
    followed: RefCell<Option<Slug>>,
}

impl Feed {
    pub fn start<'a>(scope: &'a Scope<'a, '_>, machine: &'a Machine, folder: &'a Path, news: Sender<News>) -> Self {
        let (wishes, wished) = mpsc::channel();
        let (deeds, ordered) = mpsc::channel::<(Slug, Deed)>();
        let results = news.clone();
        let refresh = wishes.clone();
        scope.spawn(move || read(folder, &wished, &news));
        scope.spawn(move || {
            for (task, deed) in ordered {
                let _ = results.send(News::Done(pair_in(folder, &task).and_then(|pair| deed.perform(machine, &pair))));
                let _ = refresh.send(Wish::Refresh);
            }
        });
        Self { wishes, deeds, followed: RefCell::default() }
    }

    pub fn follow(&self, task: Option<&Slug>) {
        if self.followed.replace(task.cloned()).as_ref() != task {
            let _ = self.wishes.send(Wish::Follow(task.cloned()));
        }
    }

    pub fn perform(&self, task: Slug, deed: Deed) {
        let _ = self.deeds.send((task, deed));
    }
}

fn read(folder: &Path, wishes: &Receiver<Wish>, news: &Sender<News>) -> Option<()> {
    let mut lookout = Lookout::default();
    let mut followed = None;
    let mut change = None;
    let mut due = Instant::now();
    loop {
        let first = match wishes.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Err(RecvTimeoutError::Disconnected) => return None,
            wish => wish.ok(),
        };
        for wish in first.into_iter().chain(wishes.try_iter()) {
            match wish {
                Wish::Follow(task) => followed = task,
                Wish::Refresh => due = Instant::now(),
            }
        }
        let began = Instant::now();
        if let Some(task) = &followed {
            let subject = pair_in(folder, task).and_then(|pair| Subject::read(&pair, change.as_ref()));
            change = subject.as_ref().ok().and_then(|subject| subject.dossier()?.change.clone());
            news.send(News::Subject(task.clone(), subject)).ok()?;
        }
        if began >= due {
            news.send(News::Overview(FolderContext::of(folder).and_then(|place| lookout.look(&place)))).ok()?;
            due = Instant::now() + SHORTEST_REST.max(began.elapsed() * REST_PER_WORK);
        }
    }
}
