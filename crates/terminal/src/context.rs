//! Where a command runs, and which hub and task it is about.

use std::path::{Path, PathBuf};

use fabric::{FolderContext, Hub, Pair, Slug};
use sys::{Error, ErrorCode, Machine, Result, fs};

use crate::editor;
use crate::output::Format;

/// What every verb is given: the machine, the folder that the command runs in, and the task that it names.
#[derive(Clone)]
pub struct Context {
    pub machine: Machine,
    /// Absolute.
    pub folder: PathBuf,
    /// The task that `--task` names.
    pub task: Option<Slug>,
    format: Format,
}

impl Context {
    pub fn new(machine: Machine, folder: PathBuf, task: Option<Slug>, format: Format) -> Self {
        Self { machine, folder, task, format }
    }

    /// Whether a verb may ask for what it was not given. A program that waits for JSON would wait for ever.
    pub fn may_ask(&self) -> bool {
        self.format == Format::Human && editor::can_ask()
    }

    /// The same, for a verb that may be given its task in another way than by `--task`.
    pub fn about(&self, slug: Option<&str>) -> Result<Self> {
        let named = slug.map(|name| name.strip_prefix("lyx/").unwrap_or(name).parse::<Slug>()).transpose()?;
        match (named, self.task.clone()) {
            (Some(one), Some(other)) if one != other => {
                Err(Error::new(ErrorCode::Usage, format!("`{one}` and `--task {other}` name different tasks"))
                    .hint("give one of them"))
            }
            (named, task) => Ok(Self { task: named.or(task), ..self.clone() }),
        }
    }

    /// The task that `slug` or `--task` names, for a verb that does not take the current one for granted.
    pub fn named(&self, slug: Option<&str>) -> Result<Slug> {
        self.about(slug)?.task.ok_or_else(|| {
            Error::new(ErrorCode::Usage, "no task is named").hint("add its SLUG; `lyx status` lists them")
        })
    }

    pub fn place(&self) -> Result<FolderContext> {
        FolderContext::of(&self.folder)
    }

    /// The worktree of the task that `--task` names, or else the current place.
    pub fn place_of_task(&self) -> Result<FolderContext> {
        if self.task.is_some() { self.pair().map(|pair| FolderContext::in_pair(&pair)) } else { self.place() }
    }

    /// As [`Context::place_of_task`], for a verb that needs the task to be here.
    pub fn place_here(&self) -> Result<FolderContext> {
        match self.task.as_ref().map(|_| self.pair()).transpose()? {
            Some(pair) if !pair.exists()? => Err(pair.not_found_error()),
            Some(pair) if !pair.is_here()? => {
                let message = format!("the task `{}` is only on the remote", pair.slug);
                Err(Error::new(ErrorCode::WrongState, message).hint(format!("lyx fabric pull --task {}", pair.slug)))
            }
            _ => self.place_of_task(),
        }
    }

    /// The task that `slug` or `--task` names, or else that of the current worktree, or else the only one at work.
    pub fn pair_at_work(&self, slug: Option<&str>) -> Result<Pair> {
        let context = self.about(slug)?;
        let hub = self.hub()?;
        context.pair().or_else(|error| match (error.code, &status::agents::tasks_at_work(&hub)?[..]) {
            (ErrorCode::NoTask, [only]) => Ok(only.clone()),
            _ => Err(error),
        })
    }

    /// The task that `--task` names, which must be in the hub or on its board.
    pub fn listed_task(&self) -> Result<Option<Slug>> {
        let listed = |slug: &Slug| view_models::Subject::read(&self.pair()?, None).map(|_| slug.clone());
        self.task.as_ref().map(listed).transpose()
    }

    /// For a verb that stays for long: the user's own checkout, since a task's worktree can be removed meanwhile.
    pub fn lasting_folder(&self) -> Result<PathBuf> {
        self.place().map(|place| place.hub.map_or(place.checkout, |hub| hub.prime))
    }

    pub fn require_operator(&self, hub: &Hub) -> Result<()> {
        task::require_operator(&self.machine, hub)
    }

    /// The hub for a verb that changes its board, made now if there is none.
    pub fn own_hub(&self) -> Result<Hub> {
        let place = self.place()?;
        place.hub.iter().try_for_each(|hub| self.require_operator(hub))?;
        steering::adopt::adopt(&self.machine, &place)
    }

    pub fn hub(&self) -> Result<Hub> {
        self.place()?.require_hub().cloned()
    }

    /// For a verb that makes do with the shipped files, outside a repository too.
    pub fn hub_if_any(&self) -> Result<Option<Hub>> {
        match self.place() {
            Err(error) if error.code == ErrorCode::NotARepository => Ok(None),
            place => Ok(place?.hub),
        }
    }

    /// A file that the user names; `-` is stdin.
    pub fn text_of(&self, path: &Path) -> Result<String> {
        if path == Path::new("-") {
            fs::read_text_from(std::io::stdin(), Path::new("stdin"))
        } else {
            fs::read_text(&self.folder.join(path))
        }
    }

    /// Text that is typed, or in the file `path`, or with `-` on stdin. `what` is its name.
    pub fn words(&self, typed: Option<&str>, path: Option<&Path>, what: &str) -> Result<Option<String>> {
        let text = path.map(|path| self.text_of(path)).transpose()?.or(typed.map(String::from));
        text.map(|text| sys::text::require_text(&text, what)).transpose()
    }

    /// The task that `--task` names, or else that of the current worktree.
    pub fn pair(&self) -> Result<Pair> {
        let place = self.place()?;
        let hub = place.require_hub()?;
        match self.task.as_ref().or(place.task.as_ref()) {
            Some(slug) => Ok(hub.pair(slug)),
            None => Err(hub.with_task_hint(Error::new(
                ErrorCode::NoTask,
                "this is not a task's worktree, and no --task is given",
            ))),
        }
    }
}
