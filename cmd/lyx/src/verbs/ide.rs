//! `lyx ide`.

use fabric::{Hub, Pair};
use serde_json::json;
use status::TaskList;
use sys::{Error, ErrorCode, Result};
use task::board_of;
use terminal::context::CommandContext;
use terminal::editor;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, printable};

/// The editors that open a folder as a project, in the order in which they are looked for.
const KNOWN_IDES: [&str; 6] = ["code", "cursor", "codium", "zed", "idea", "subl"];

// The arguments of `lyx ide`, which opens a task's worktree in the user's editor.
#[derive(clap::Args)]
pub struct IdeArguments {
    /// The task [default: the task of the current worktree, or one that you pick]
    #[arg(value_name = "SLUG")]
    slug: Option<String>,
}

impl IdeArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let hub = context.hub()?;
        let machine = &context.machine;
        let pair = match (&self.slug, context.pair()) {
            (Some(slug), _) => context.pair_or_only_active_task(Some(slug))?,
            (None, Err(error)) if context.may_ask() => pick_task(&hub)?.ok_or(error)?,
            (None, Err(error)) => return Err(error),
            (None, pair) => pair?,
        };
        if !pair.exists()? {
            let not_begun =
                Error::new(ErrorCode::NoTask, format!("`{}` has not begun, and so has no worktree", pair.slug));
            let not_begun = not_begun.hint(format!("to make one: lyx fabric add {}", pair.slug));
            return Err(if board_of(&hub).entry(&pair.slug).is_some() { not_begun } else { pair.not_found_error() });
        }
        if !pair.has_worktree() {
            let verb = if pair.is_here()? { "reconcile" } else { "pull" };
            let error = Error::new(ErrorCode::WrongState, format!("the task `{}` is not checked out here", pair.slug));
            return Err(error.hint(format!("lyx fabric {verb} --task {}", pair.slug)));
        }
        let usual = || KNOWN_IDES.into_iter().find(|name| machine.find_program(name).is_some());
        let command = settings::config::tools_of(Some(&hub))?.ide;
        let command = command
            .as_deref()
            .or(machine.variable("VISUAL"))
            .or_else(usual)
            .or(editor::configured_command(machine))
            .ok_or_else(|| {
                Error::new(ErrorCode::MissingProgram, "no editor was found").hint("lyx config tools --set ide=CMD")
            })?;
        editor::open(command, &pair.warp, &pair.warp)?;
        CommandReply::new(
            json!({ "task": pair.slug, "warp": pair.warp }),
            ScreenText::default().line(format_args!("Opened {}", pair.warp.display())),
        )
    }
}

/// Lets the user pick from a menu of the tasks that have a worktree, with those that need a person first. Returns
/// `None` if there is no such task, or if the user picks none.
fn pick_task(hub: &Hub) -> Result<Option<Pair>> {
    let mut items = TaskList::of_hub(hub)?.tasks;
    items.retain(|item| hub.pair(&item.slug).has_worktree());
    let columns = terminal::screen::terminal_width() - 4;
    let line = |item: &status::ListedTask| {
        let text = printable(&format!("{:<12}{}  {}", item.status.to_string(), item.slug, item.title));
        console::truncate_str(&text, columns, "…").into_owned()
    };
    let menu =
        dialoguer::Select::new().with_prompt("Open which task? (Esc: none)").items(items.iter().map(line)).default(0);
    let chosen = if items.is_empty() { None } else { menu.max_length(15).interact_opt().ok().flatten() };
    Ok(chosen.and_then(|index| items.get(index)).map(|item| hub.pair(&item.slug)))
}
