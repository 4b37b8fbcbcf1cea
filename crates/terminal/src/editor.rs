//! The user's editor.

use std::io::IsTerminal;
use std::path::Path;

use sys::{Error, ErrorCode, IoContext, Machine, Result, process};

use crate::progress;
use crate::screen::Screen;

/// Whether a person is there to be asked.
pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn confirm(question: &str, default: bool) -> bool {
    can_ask()
        && dialoguer::Confirm::new()
            .with_prompt(question)
            .default(default)
            .wait_for_newline(true)
            .interact()
            .unwrap_or(false)
}

/// `VISUAL`, or else `EDITOR`.
pub fn named(machine: &Machine) -> Option<&str> {
    machine.variable("VISUAL").or(machine.variable("EDITOR"))
}

/// Opens `file` until `check` passes, or the person gives up. The edit stays either way.
pub fn edit<T>(machine: &Machine, file: &Path, check: impl Fn() -> Result<T>) -> Result<T> {
    let usual = || ["editor", "nano", "vi"].into_iter().find(|name| can_ask() && machine.find_program(name).is_some());
    let editor = named(machine).or_else(usual).ok_or_else(|| {
        Error::new(ErrorCode::MissingProgram, "no editor is set")
            .hint(format!("set EDITOR, or edit {} yourself", file.display()))
    })?;
    loop {
        open(editor, file, file.parent().unwrap_or(file))?;
        let error = match check() {
            Err(error) if can_ask() => error,
            other => return other,
        };
        progress::say(&Screen::for_stderr().error(&Error { hints: Vec::new(), ..error.clone() }));
        if !confirm("Edit it again?", true) {
            return Err(error);
        }
    }
}

/// Runs `editor`, which may have arguments of its own, in `folder`. The path is never part of the shell's text.
pub fn open(editor: &str, path: &Path, folder: &Path) -> Result<()> {
    let mut command = process::interactive_command("sh");
    command.args(["-c", "--", &format!("{editor} \"$@\""), "editor"]).arg(path).current_dir(folder);
    if !std::io::stdout().is_terminal() {
        command.stdout(std::io::stderr());
    }
    if process::spawn(&mut command)?.wait().cannot("wait for", editor)?.success() {
        return sys::durable::sync_below(path);
    }
    Err(Error::new(ErrorCode::Io, format!("the editor `{editor}` failed"))
        .hint(format!("name another, or open {} yourself", path.display())))
}
