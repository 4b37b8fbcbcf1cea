//! The context of a command: the folder that it runs in, and the hub and the task that it acts on.

use std::path::{Path, PathBuf};

use fabric::{FolderContext, Hub, Pair, Slug};
use sys::{Error, ErrorCode, Machine, Result, fs};

use crate::editor;
use crate::output::OutputFormat;

/// What every verb is given to find its hub and its task: the machine, the folder that the command runs in, and the
/// task that the command line names.
#[derive(Clone)]
pub struct CommandContext {
    pub machine: Machine,
    /// The absolute path of the folder that the command runs in: the current one, or the one that `-C` names.
    pub folder: PathBuf,
    /// The task that `--task` names, or that [`Self::with_task`] has selected.
    pub task: Option<Slug>,
    format: OutputFormat,
}

impl CommandContext {
    pub fn new(machine: Machine, folder: PathBuf, task: Option<Slug>, format: OutputFormat) -> Self {
        Self { machine, folder, task, format }
    }

    /// Whether a verb may ask the user for what it was not given. That needs a terminal and output for people, since a
    /// program that waits for JSON would wait for ever.
    pub fn may_ask(&self) -> bool {
        self.format == OutputFormat::Human && editor::can_ask()
    }

    /// Returns a copy of this context with the task `slug` selected, for a verb that can be given its task in another
    /// way than by `--task`.
    ///
    /// `slug` may be the task's branch, `lyx/<slug>`. Fails if `--task` names another task.
    pub fn with_task(&self, slug: Option<&str>) -> Result<Self> {
        let named = slug.map(|name| name.strip_prefix("lyx/").unwrap_or(name).parse::<Slug>()).transpose()?;
        match (named, self.task.clone()) {
            (Some(one), Some(other)) if one != other => {
                Err(Error::new(ErrorCode::Usage, format!("`{one}` and `--task {other}` name different tasks"))
                    .hint("give one of them"))
            }
            (named, task) => Ok(Self { task: named.or(task), ..self.clone() }),
        }
    }

    /// Returns the task that `slug` or `--task` names, and fails if neither does. This is for a verb that must not
    /// default to the current worktree's task.
    pub fn require_named_task(&self, slug: Option<&str>) -> Result<Slug> {
        self.with_task(slug)?.task.ok_or_else(|| {
            Error::new(ErrorCode::Usage, "no task is named").hint("add its SLUG; `lyx status` lists them")
        })
    }

    /// Returns the checkout, the hub and the task that the command's folder belongs to. `--task` has no effect on it.
    pub fn folder_context(&self) -> Result<FolderContext> {
        FolderContext::of(&self.folder)
    }

    /// Returns the folder context of the worktree of the task that `--task` names, or else that of the command's
    /// folder.
    pub fn folder_context_of_task(&self) -> Result<FolderContext> {
        if self.task.is_some() { self.pair().map(|pair| FolderContext::in_pair(&pair)) } else { self.folder_context() }
    }

    /// As [`Self::folder_context_of_task`], but fails if the named task does not exist or is only on the remote.
    pub fn folder_context_of_local_task(&self) -> Result<FolderContext> {
        match self.task.as_ref().map(|_| self.pair()).transpose()? {
            Some(pair) if !pair.exists()? => Err(pair.not_found_error()),
            Some(pair) if !pair.is_here()? => {
                let message = format!("the task `{}` is only on the remote", pair.slug);
                Err(Error::new(ErrorCode::WrongState, message).hint(format!("lyx fabric pull --task {}", pair.slug)))
            }
            _ => self.folder_context_of_task(),
        }
    }

    /// Returns the task that `slug` or `--task` names, or else that of the current worktree, or else the only task that
    /// has a driver or an agent on this machine.
    pub fn pair_or_only_active_task(&self, slug: Option<&str>) -> Result<Pair> {
        let context = self.with_task(slug)?;
        let hub = self.hub()?;
        context.pair().or_else(|error| match (error.code, &status::agents::tasks_at_work(&hub)?[..]) {
            (ErrorCode::NoTask, [only]) => Ok(only.clone()),
            _ => Err(error),
        })
    }

    /// Returns the task that `--task` names, if any. Fails if that task has no run and is not on the hub's board.
    pub fn listed_task(&self) -> Result<Option<Slug>> {
        let listed = |slug: &Slug| view_models::TaskDetails::read(&self.pair()?, None).map(|_| slug.clone());
        self.task.as_ref().map(listed).transpose()
    }

    /// Returns the path of the user's own checkout. A verb that runs for long works from there, since a task's worktree
    /// can be removed meanwhile.
    pub fn users_checkout(&self) -> Result<PathBuf> {
        self.folder_context().map(|it| it.hub.map_or(it.checkout, |hub| hub.prime))
    }

    /// Fails if the command is run by an agent of `hub`, and not by the user.
    pub fn require_operator(&self, hub: &Hub) -> Result<()> {
        task::require_operator(&self.machine, hub)
    }

    /// Returns the hub for a verb that changes its board. The hub is made now if there is none. Fails if the command is
    /// run by one of the hub's agents.
    pub fn hub_for_changes(&self) -> Result<Hub> {
        let folder_context = self.folder_context()?;
        folder_context.hub.iter().try_for_each(|hub| self.require_operator(hub))?;
        steering::adopt::adopt(&self.machine, &folder_context)
    }

    /// Returns the hub of the command's folder, and fails if there is none.
    pub fn hub(&self) -> Result<Hub> {
        self.folder_context()?.require_hub().cloned()
    }

    /// Returns the hub of the command's folder, or `None` if there is no hub or even no repository. This is for a verb
    /// that can fall back on the shipped files.
    pub fn hub_if_any(&self) -> Result<Option<Hub>> {
        match self.folder_context() {
            Err(error) if error.code == ErrorCode::NotARepository => Ok(None),
            folder_context => Ok(folder_context?.hub),
        }
    }

    /// Returns the text of a file that the user has named, relative to the command's folder. `-` means stdin.
    pub fn read_text(&self, path: &Path) -> Result<String> {
        if path == Path::new("-") {
            fs::read_text_from(std::io::stdin(), Path::new("stdin"))
        } else {
            fs::read_text(&self.folder.join(path))
        }
    }

    /// Returns the trimmed text of an argument that is either `typed` on the command line or read from the file `path`,
    /// or `None` if neither is given. Fails if the text is blank; the error calls it `what`.
    pub fn text_argument(&self, typed: Option<&str>, path: Option<&Path>, what: &str) -> Result<Option<String>> {
        let text = path.map(|path| self.read_text(path)).transpose()?.or(typed.map(String::from));
        text.map(|text| sys::text::require_text(&text, what)).transpose()
    }

    /// Returns the pair of worktrees of the task that `--task` names, or else of the current worktree's task. The named
    /// task need not exist.
    pub fn pair(&self) -> Result<Pair> {
        let folder_context = self.folder_context()?;
        let hub = folder_context.require_hub()?;
        match self.task.as_ref().or(folder_context.task.as_ref()) {
            Some(slug) => Ok(hub.pair(slug)),
            None => Err(hub.with_task_hint(Error::new(
                ErrorCode::NoTask,
                "this is not a task's worktree, and no --task is given",
            ))),
        }
    }
}
