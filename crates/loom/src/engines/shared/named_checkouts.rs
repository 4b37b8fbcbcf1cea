//! Finding the operator's commands that have the path of another checkout in them. Such a command tests that checkout,
//! and not the task's worktree.

use std::path::{Path, PathBuf};

use environment::{CheckoutMention, OtherCheckouts};
use gateway::Gateway;
use lazy_regex::{Captures, regex, regex_is_match};
use shed::Stop;
use sys::{Result, fs};

use crate::engines::RowContext;

impl RowContext {
    /// Returns a stop, with the corrected command as its hint, if one of the operator's commands has a path to the code
    /// in another checkout.
    pub fn stop_for_a_named_checkout(&self, gateway: &Gateway) -> Result<Option<Stop>> {
        let gates = &self.task.rules.gates;
        let top = Path::new("");
        let setting = |words: &str| format!("lyx config {words}=");
        let commands = [
            (
                &gateway.settings().verify,
                gateway.worktree().origin.folder.as_path(),
                format!("{} --verify ", gateway.command_for_hint("run")),
            ),
            (&gates.fast, top, setting("evidence --set fast")),
            (&gateway.settings().setup, top, setting("evidence --set setup")),
            (&gates.regression, top, setting("evidence --set regression")),
            (&gates.release, top, setting("risk --set release")),
        ];
        for (command, folder, remedy) in commands {
            if let Some(command) = command.as_ref().filter(|_| gateway.settings().is_audited)
                && let Some(mended) = self.with_relative_paths(command, folder, gateway)?
            {
                let reason = format!("`{command}` names your checkout, and so would not test the task's change");
                let hint = format!("commands run in the task's own worktree: {remedy}{}", shell_words::quote(&mended));
                return Ok(Some(Stop::because(reason).hint(hint)));
            }
        }
        Ok(None)
    }

    /// Returns `command`, which runs in `folder`, with each path to a checkout's code made relative; or `None` if it
    /// has no such path.
    fn with_relative_paths(&self, command: &str, folder: &Path, gateway: &Gateway) -> Result<Option<String>> {
        let worktree = gateway.worktree().folder();
        let home = gateway.checker().machine().variable("HOME").unwrap_or_default();
        let checkouts = OtherCheckouts::other_than(worktree, &self.pair.hub.source_checkout)?;
        // Only the paths that lead into a checkout are spelled out, so that the others stay as they were typed.
        let spelled_out = |found: &Captures<'_>| {
            let (whole, [before, start, rest]) = found.extract();
            let start = if start == ".." { worktree.join(folder).join("..") } else { PathBuf::from(home) };
            let path = fs::without_dots(&start.join(rest));
            if checkouts.locate(&path).is_some() { format!("{before}{}", path.display()) } else { whole.to_owned() }
        };
        let short_paths = regex!(r#"(^|[ ="])(~|\$HOME|\$\{HOME\}|\.\.)/([\w./-]*)"#);
        let mut mended = short_paths.replace_all(command, spelled_out).into_owned();

        let way_to_the_top = PathBuf::from_iter(["."].into_iter().chain(folder.iter().map(|_| "..")));
        let mut names_one = false;
        for mention in checkouts.mentions(&mended).into_iter().rev() {
            if leads_to_code(&mention, &mended, gateway)? {
                let relative = PathBuf::from_iter(way_to_the_top.join(&mention.relative).components());
                mended.replace_range(mention.span, &relative.to_string_lossy());
                names_one = true;
            }
        }
        Ok(names_one.then_some(mended))
    }
}

/// Returns whether the path `mention` in `command` leads to the project's code. An untracked file, such as an `.env` to
/// copy, is no code. Nor is a script that is kept out of the agent's reach, which works on the folder in which it is
/// run.
fn leads_to_code(mention: &CheckoutMention, command: &str, gateway: &Gateway) -> Result<bool> {
    let goes_on_to_a_new_file = command.get(mention.span.end..).is_some_and(|rest| regex_is_match!(r"^/[\w.]", rest));
    let in_worktree = gateway.worktree().folder().join(&mention.relative);
    let is_a_script =
        in_worktree.is_file() && (fs::is_executable(&in_worktree) || in_worktree.extension() == Some("sh".as_ref()));
    let is_tracked = mention.relative.as_os_str().is_empty()
        || !gateway.git().paths_existing_in(gateway.work().head(), &[&mention.relative])?.is_empty();
    Ok(is_tracked && !is_a_script && !goes_on_to_a_new_file)
}
