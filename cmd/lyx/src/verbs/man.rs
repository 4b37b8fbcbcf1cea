use std::path::PathBuf;

use serde_json::json;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

#[derive(clap::Args)]
pub struct Man {
    /// The folder for the pages [default: ~/.local/share/man/man1]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

impl Man {
    pub fn run(self, context: &Context, lyx: clap::Command) -> Result<Reply> {
        let usual = || context.machine.home().map(|home| home.join(".local/share/man/man1"));
        let homeless = || Error::new(ErrorCode::Usage, "HOME is not set").hint("lyx man --into DIR");
        let folder = context.folder.join(self.into.or_else(usual).ok_or_else(homeless)?);
        sys::fs::make_folder(&folder)?;
        clap_mangen::generate_to(lyx, &folder).cannot("write the pages into", &folder)?;
        let screen = Screen::default().line(format_args!("Wrote a page for each command into {}.", folder.display()));
        Reply::new(json!({ "path": folder }), screen)
    }
}
