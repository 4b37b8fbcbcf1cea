use clap_complete::env::Shells;
use serde_json::json;
use sys::{Error, ErrorCode, IoContext, Result};

use crate::completion::VARIABLE;
use crate::context::Context;
use crate::output::Reply;
use crate::screen::Screen;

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
        shell.write_registration(VARIABLE, "lyx", "lyx", &program, &mut script).cannot("write", "the script")?;
        let text = String::from_utf8_lossy(&script).into_owned();
        Ok(Reply::new(json!({ "script": text }), Screen::default().line(text.trim_end()))?.piping(script))
    }
}
