//! `lyx completions`, which prints a shell's completion script. The script's requests are answered in `completion.rs`.

use clap_complete::env::Shells;
use serde_json::json;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

/// The variable that the script sets when it asks lyx to complete a command line.
pub const COMPLETION_VARIABLE: &str = "LYX_COMPLETE";

// The arguments of `lyx completions`, which prints the script that makes a shell complete lyx's command lines.
#[derive(clap::Args)]
pub struct CompletionsArguments {
    /// The shell that is to read the script
    #[arg(value_parser = ["bash", "elvish", "fish", "powershell", "zsh"])]
    shell: String,
}

impl CompletionsArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let shells = Shells::builtins();
        let mut script = Vec::new();
        let shell =
            shells.completer(&self.shell).ok_or_else(|| Error::new(ErrorCode::Usage, "lyx knows no such shell"))?;
        // The script calls lyx by its bare name if PATH finds it, so that a saved script works wherever lyx is
        // installed.
        let program = context.machine.lyx_command();
        shell
            .write_registration(COMPLETION_VARIABLE, "lyx", "lyx", &program, &mut script)
            .cannot("write", "the script")?;
        let text = std::io::read_to_string(script.as_slice()).cannot("read", "the script")?;
        Ok(CommandReply::new(json!({ "script": text }), ScreenText::default().line(text.trim_end()))?
            .with_piped_document(script))
    }
}
