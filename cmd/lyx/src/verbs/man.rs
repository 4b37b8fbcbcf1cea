//! `lyx man`.

use std::path::PathBuf;

use serde_json::json;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx man`, which writes a man page for each command.
#[derive(clap::Args)]
pub struct ManArguments {
    /// The folder for the pages [default: ~/.local/share/man/man1]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

impl ManArguments {
    /// Writes the pages from `lyx`, the description of the whole command line.
    pub fn run(self, context: &CommandContext, lyx: clap::Command) -> Result<CommandReply> {
        let usual = || context.machine.home().map(|home| home.join(".local/share/man/man1"));
        let homeless = || Error::new(ErrorCode::Usage, "HOME is not set").hint("lyx man --into DIR");
        let folder = context.folder.join(self.into.or_else(usual).ok_or_else(homeless)?);
        sys::fs::make_folder(&folder)?;
        clap_mangen::generate_to(lyx, &folder).cannot("write the pages into", &folder)?;
        let screen =
            ScreenText::default().line(format_args!("Wrote a page for each command into {}.", folder.display()));
        CommandReply::new(json!({ "path": folder }), screen)
    }
}
