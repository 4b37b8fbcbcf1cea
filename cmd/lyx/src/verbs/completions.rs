use clap_complete::env::Shells;
use serde_json::json;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

/// The variable that the script sets when it asks lyx to complete a command line.
pub const COMPLETION_VARIABLE: &str = "LYX_COMPLETE";

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that is to read the script
    #[arg(value_parser = ["bash", "elvish", "fish", "powershell", "zsh"])]
    shell: String,
}

impl Completions {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let shells = Shells::builtins();
        let mut script = Vec::new();
        let shell =
            shells.completer(&self.shell).ok_or_else(|| Error::new(ErrorCode::Usage, "lyx knows no such shell"))?;
        // By its name where that finds it, so that a saved script serves wherever lyx is installed.
        let program = context.machine.lyx_command();
        shell
            .write_registration(COMPLETION_VARIABLE, "lyx", "lyx", &program, &mut script)
            .cannot("write", "the script")?;
        let text = std::io::read_to_string(script.as_slice()).cannot("read", "the script")?;
        Ok(Reply::new(json!({ "script": text }), Screen::default().line(text.trim_end()))?.piping(script))
    }
}
