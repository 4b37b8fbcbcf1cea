//! Opening a file in the user's editor, and asking the user a yes-or-no question.

use std::io::IsTerminal;
use std::path::Path;

use sys::{Error, ErrorCode, IoContext, Machine, Result, process};

use crate::progress;
use crate::screen::ScreenText;

/// Whether a person can be asked a question, which is so if stdin and stderr are both terminals.
pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks a yes-or-no question, and returns whether the answer is yes. Returns `false` if nobody can be asked.
pub fn confirm(question: &str, default: bool) -> bool {
    can_ask()
        && dialoguer::Confirm::new()
            .with_prompt(question)
            .default(default)
            .wait_for_newline(true)
            .interact()
            .unwrap_or(false)
}

/// Returns the editor that the user has set: `VISUAL`, or else `EDITOR`.
pub fn configured_command(machine: &Machine) -> Option<&str> {
    machine.variable("VISUAL").or(machine.variable("EDITOR"))
}

/// Opens `file` in the user's editor and then runs `check`, again and again until that passes or the user gives up.
/// Returns the last result of `check`. The edit is kept either way.
pub fn edit<T>(machine: &Machine, file: &Path, check: impl Fn() -> Result<T>) -> Result<T> {
    let usual = || ["editor", "nano", "vi"].into_iter().find(|name| can_ask() && machine.find_program(name).is_some());
    let editor = configured_command(machine).or_else(usual).ok_or_else(|| {
        Error::new(ErrorCode::MissingProgram, "no editor is set")
            .hint(format!("set EDITOR, or edit {} yourself", file.display()))
    })?;
    loop {
        open(editor, file, file.parent().unwrap_or(file))?;
        let error = match check() {
            Err(error) if can_ask() => error,
            other => return other,
        };
        progress::print_to_stderr(&ScreenText::for_stderr().error(&Error { hints: Vec::new(), ..error.clone() }));
        if !confirm("Edit it again?", true) {
            return Err(error);
        }
    }
}

/// Runs the shell command `editor` on `path`, in `folder`, and waits for it. `editor` may have arguments of its own.
/// The path is passed as an argument, so the shell never interprets it.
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
