//! Seeing a sandbox allow and forbid, before anything is trusted to it.

use std::time::Duration;

use git::Launcher;
use sys::{Machine, Result, fs, process};

use super::Sandbox;
use crate::policy::{Access, Policy, View};

/// Its arguments are a folder that is open, one that is not, and a file that is hidden.
const TRIAL: &str = r#"echo >"$1/file" || exit
(echo >"$2/file") 2>/dev/null && { echo 'it lets a program write where it must not' >&2; exit 1; }
(read -r _ <"$3") 2>/dev/null && { echo 'it lets a program read what is hidden' >&2; exit 1; }
exit 0"#;

/// Fails with the reason why it cannot be used.
pub(super) fn prove(machine: &Machine, sandbox: &Sandbox) -> Result<(), String> {
    let fault = match try_out(machine, sandbox) {
        Ok(None) => return Ok(()),
        Ok(Some(said)) => said,
        Err(error) => error.message,
    };
    Err(format!("{} does not work here: {}", sandbox.level(), sys::text::one_line(&fault)))
}

fn try_out(machine: &Machine, sandbox: &Sandbox) -> Result<Option<String>> {
    let temporary = sys::temporary::folder()?;
    let folder = temporary.path().canonicalize().unwrap_or(temporary.path().to_owned());
    let files = ["tmp/keep", "var-tmp/keep", "hidden"].map(|name| (name.to_owned(), b"a line\n".into()));
    fs::write_files(&folder, &files.into())?;

    let mut policy = Policy::new(View::Machine { temporary: folder.clone() });
    policy.set(&folder, Access::Read);
    policy.set(&machine.lyx, Access::Read);
    policy.set(&folder.join("tmp"), Access::Write);
    policy.set(&folder.join("hidden"), Access::Hidden);
    let launcher = Launcher { prefix: sandbox.prefix(machine, &policy, &folder)?, ..Launcher::default() };
    let mut trial = launcher.command("/bin/sh");
    trial.args(["-c", TRIAL, "trial"]).args([folder.join("tmp"), folder.clone(), folder.join("hidden")]);
    let ended = process::capture(&mut trial, &[], Duration::from_secs(60))?;
    let said =
        ended.stderr.rsplit_once(super::CANNOT_ENTER).map_or(&*ended.stderr, |(_, why)| why.trim_start_matches(": "));
    Ok((ended.code != 0 || !folder.join("tmp/file").exists()).then(|| said.to_owned()))
}
