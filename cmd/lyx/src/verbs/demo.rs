use std::path::Path;

use confine::{ConfinementMode, SecurityBoundary, Workplace};
use fabric::FolderContext;
use git::{Branch, CommitOutcome, Git};
use include_dir::{Dir, include_dir};
use steering::Request;
use sys::{Error, ErrorCode, IoContext, Result};
use task::Flags;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::progress;
use terminal::screen::{Screen, Tone};

use super::loom::{drive_here, summary};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/demo");

const INTENT: &str = "Add parse_duration, the inverse of format_duration";

pub fn run(context: &Context) -> Result<Reply> {
    let folder = tempfile::Builder::new().prefix("lyx-demo-").tempdir().cannot("create", "a temporary folder")?.keep();
    let project = folder.join("durations");
    make_project(&project)?;
    let opening =
        Screen::for_stderr().put(Tone::Strong, format_args!("lyx run \"{INTENT}\" --verify \"sh test.sh\"")).line("");
    progress::say(&opening.line("The agent's answers are model-recorded. Git, the tests and every check are real.\n"));

    // Its agent only copies recorded files, so it can do without a sandbox.
    let boundary = SecurityBoundary::new(&context.machine, &Default::default(), Workplace::UsersCheckout)?;
    if boundary.require_sandbox(&context.machine).is_err() {
        let none = [("confinement".to_owned(), ConfinementMode::None.to_string())];
        settings::config::Module::Evidence.set_in(
            None,
            || steering::adopt::adopt(&context.machine, &FolderContext::of(&project)?),
            &none,
        )?;
    }
    let agent = shell_words::join(context.machine.helper_argv("demo-agent"));
    let held = steering::prepare(&Request {
        takes_over: false,
        until: None,
        machine: &context.machine,
        place: &FolderContext::of(&project)?,
        folder: &project,
        intent: Some(INTENT.to_owned()),
        slug: Some("parse".parse()?),
        flags: Flags { verify: Some("sh test.sh".to_owned()), agent_cmd: Some(agent), ..Flags::default() },
    })?;
    let worktree = held.pair.warp.clone();
    let mut status = drive_here(&context.machine, held, loom::Reach::End)?;
    if status.is_done() {
        let words = [context.machine.lyx_command(), worktree.to_string_lossy().into_owned()];
        let [lyx, worktree] = words.map(|word| shell_words::quote(&word).into_owned());
        status.hints = vec![
            format!("to look around: cd {worktree}"),
            format!("every step, verdict and check: {lyx} loom log"),
            format!("the rejected plan's verdict: {lyx} loom show plan-review-1-judge"),
            format!("the failing test, in the next prompt: {lyx} loom show card-01-2-implement"),
            "the one commit that landed: git show main".to_owned(),
            format!("all that the demo made is in {}", folder.display()),
        ];
    }
    Ok(Reply::new(&status, summary(&status))?.failing(status.error()))
}

fn make_project(folder: &Path) -> Result<()> {
    let git = Git::init_plain(folder, &Branch::new("main"))?;
    let files = files_below("project");
    sys::fs::write_files(folder, &files)?;
    git.stage(&files.keys().map(Path::new).collect::<Vec<_>>(), &[])?;
    match git.commit("Add format_duration")? {
        CommitOutcome::Created(_) => Ok(()),
        CommitOutcome::Rejected(said) => {
            Err(Error::new(ErrorCode::Git, said).hint("see what in your git config refuses commits"))
        }
    }
}

/// The demo's agent: plays the recorded answer to the step that `step_file` describes, from the step's worktree.
pub fn answer(step_file: &Path) -> Result<()> {
    let attempt = shuttle::Attempt { folder: step_file.parent().unwrap_or(step_file).to_owned() };
    let step = sys::fs::name_of(attempt.folder.parent().unwrap_or(step_file));
    sys::fs::write_files(&attempt.outbox(), &files_below(&format!("recording/{step}/outputs")))?;
    sys::fs::write_files(Path::new("."), &files_below(&format!("recording/{step}/code")))
}

fn files_below(folder: &str) -> sys::fs::FilesByPath {
    let mut files = sys::fs::FilesByPath::new();
    let mut folders = Vec::from_iter(FILES.get_dir(folder));
    while let Some(next) = folders.pop() {
        files.extend(next.files().map(|file| (file.path().to_string_lossy().into_owned(), file.contents().to_vec())));
        folders.extend(next.dirs());
    }
    sys::fs::relative_to(folder, files)
}
