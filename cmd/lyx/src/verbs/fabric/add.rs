use fabric::Pair;
use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

#[derive(clap::Args)]
pub struct Add {
    /// The task's name
    slug: String,
    /// The branch to start from and land on [default: the current branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
}

impl Add {
    pub fn run(self, context: &Context) -> Result<Reply> {
        made(&steering::topology::add(&context.machine, &context.place()?, &self.slug.parse()?, self.base.as_deref())?)
    }
}

pub fn made(pair: &Pair) -> Result<Reply> {
    let intent = if task::weft::require_run(pair).is_ok() { "" } else { "\"WHAT TO DO\" " };
    let screen = Screen::default()
        .line(format_args!("Made {}, on the branch {}.", pair.slug, pair.branch()))
        .field("worktree", pair.warp.display())
        .field("record", pair.weft.display())
        .hints(&[format!("lyx run {intent}--task {}", pair.slug)]);
    Reply::new(json!({ "task": pair.slug, "warp": pair.warp, "weft": pair.weft, "branch": pair.branch() }), screen)
}
