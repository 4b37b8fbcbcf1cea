//! The small arguments and value parsers that many verbs share.

use crate::context::CommandContext;

/// Returns a parser that accepts the name of one of the enum's variants, and lists those names in the help.
pub fn one_of<T>() -> impl clap::builder::TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = strum::ParseError> + strum::VariantNames + Clone + Send + Sync + 'static,
{
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

/// Parses a commit message or a title: trims it, and refuses a blank one.
pub fn parse_message(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("a message cannot be blank")
}

// The optional positional argument by which a verb is given its task, as an alternative to `--task`.
#[derive(clap::Args)]
pub struct TaskArgument {
    /// The task [default: the task of the current worktree]
    #[arg(id = "SLUG", value_name = "SLUG")]
    pub slug: Option<String>,
}

impl TaskArgument {
    /// Returns `context` with this argument's task selected. Fails if `--task` names another task.
    pub fn apply_to(&self, context: &CommandContext) -> sys::Result<CommandContext> {
        context.with_task(self.slug.as_deref())
    }
}

// The arguments of a verb that takes a task's slug as its positional argument, followed by its own options `T`.
#[derive(clap::Args)]
pub struct TaskAndOptions<T: clap::Args> {
    #[command(flatten)]
    pub task: TaskArgument,
    #[command(flatten)]
    pub options: T,
}
