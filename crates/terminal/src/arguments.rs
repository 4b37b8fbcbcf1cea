//! The small arguments and value parsers that many verbs share.

use crate::context::Context;

/// Parses one of an enum's names, and lists them in the help.
pub fn one_of<T>() -> impl clap::builder::TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = strum::ParseError> + strum::VariantNames + Clone + Send + Sync + 'static,
{
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

/// Parses a commit's message.
pub fn message(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("a message cannot be blank")
}

// The task as a verb's argument. A doc comment would take the place of the verb's own.
#[derive(clap::Args)]
pub struct Named {
    /// The task [default: the task of the current worktree]
    #[arg(id = "SLUG", value_name = "SLUG")]
    pub slug: Option<String>,
}

impl Named {
    pub fn within(&self, context: &Context) -> sys::Result<Context> {
        context.about(self.slug.as_deref())
    }
}

// A verb's own options, after its task.
#[derive(clap::Args)]
pub struct OfTask<T: clap::Args> {
    #[command(flatten)]
    pub task: Named,
    #[command(flatten)]
    pub options: T,
}
