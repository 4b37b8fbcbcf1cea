//! Testing that a sandbox really allows and forbids what it is told to, before lyx relies on it.

use std::time::Duration;

use git::Launcher;
use sys::{Machine, Result, fs, process};

use super::Sandbox;
use crate::policy::{DefaultView, PathAccess, SandboxPolicy};

/// The shell script that runs in the sandbox. Its arguments are a writable folder, a read-only folder, a hidden file,
/// and a file that must read as its replacement.
const TEST_SCRIPT: &str = r#"echo >"$1/file" || exit
(echo >"$2/file") 2>/dev/null && { echo 'it lets a program write where it must not' >&2; exit 1; }
(read -r _ <"$3") 2>/dev/null && { echo 'it lets a program read what is hidden' >&2; exit 1; }
read -r line <"$4"; [ "$line" = replacement ] || { echo 'it cannot show one file in place of another' >&2; exit 1; }
exit 0"#;

/// Tests `sandbox`. The error is the reason why it cannot be used.
pub(super) fn run(machine: &Machine, sandbox: &Sandbox) -> Result<(), String> {
    let fault = match try_out(machine, sandbox) {
        Ok(None) => return Ok(()),
        Ok(Some(said)) => said,
        Err(error) => error.message,
    };
    Err(format!("{} does not work here: {}", sandbox.kind(), sys::text::one_line(&fault)))
}

/// Runs the test script in `sandbox`. Returns `None` if it passes, and otherwise its error output.
fn try_out(machine: &Machine, sandbox: &Sandbox) -> Result<Option<String>> {
    let temporary = sys::temporary::folder()?;
    let folder = temporary.path().canonicalize().unwrap_or(temporary.path().to_owned());
    let names = ["tmp/keep", "var-tmp/keep", "hidden", "replaced", "replacement"];
    let files = names.map(|name| (name.to_owned(), format!("{name}\n").into()));
    fs::write_files(&folder, &files.into())?;

    let mut policy = SandboxPolicy::new(DefaultView::Machine { temporary: folder.clone() });
    policy.set(&folder, PathAccess::Read);
    policy.set(&machine.lyx, PathAccess::Read);
    policy.set(&folder.join("tmp"), PathAccess::Write);
    policy.set(&folder.join("hidden"), PathAccess::Hidden);
    // Under Landlock, this shows that the supervisor gets the program's system calls and can read them.
    let replaced = folder.join(if matches!(sandbox, Sandbox::Seatbelt) { "replacement" } else { "replaced" });
    policy.set(&replaced, PathAccess::ReplacedIfPossible(folder.join("replacement")));
    let launcher = Launcher { prefix: sandbox.prefix(machine, &policy, &folder)?, ..Launcher::default() };
    let mut trial = launcher.command("/bin/sh");
    trial.args(["-c", TEST_SCRIPT, "trial"]).args([
        folder.join("tmp"),
        folder.clone(),
        folder.join("hidden"),
        replaced,
    ]);
    let ended = process::capture(&mut trial, &[], Duration::from_secs(60))?;
    let said =
        ended.stderr.rsplit_once(super::CANNOT_ENTER).map_or(&*ended.stderr, |(_, why)| why.trim_start_matches(": "));
    Ok((ended.code != 0 || !folder.join("tmp/file").exists()).then(|| said.to_owned()))
}
