//! Runs one tiny real step, to find out whether a client works on this machine before a night's work depends on it.

use std::rc::Rc;
use std::time::Duration;

use confine::Workplace;
use fabric::FolderContext;
use loom::Unobserved;
use shuttle::{
    AgentEngine, Brief, LimitKind, ModelChoice, ModelScope, ModelSelection, ModelSpec, PartialModelSpec, Role,
};
use sys::{Error, ErrorCode, Interrupt, Machine, Result, temporary};
use task::TaskFlags;

use crate::{SoloRunner, UsageAndCost};

/// The task of the step. It takes a shell command and a file, as every real step does.
const PROMPT: &str = "This is a test of your tools. Run `git rev-parse HEAD` in the shell, write what it prints to your \
                      output file, and end your turn. Read nothing, and change nothing else.";
const OUTPUT: &str = "answer.txt";
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// Has the first of `models` that is not at a usage limit do a tiny step, with the host, the sandbox and the hooks of a
/// run. It works in a temporary worktree of the project, so the client sees the project's settings and trusts it if it
/// trusts the user's checkout. The models must be one client's, whose version is proven if the step works.
///
/// The error has the code `waiting` if every model is at a usage limit.
pub fn run_live_check(
    machine: &Machine,
    project: &FolderContext,
    models: &[ModelSpec],
    interrupt: &Interrupt,
) -> Result<UsageAndCost> {
    let folder = temporary::folder()?;
    let checkout = folder.path().join("check");
    let git = project.git();
    let runner = SoloRunner {
        machine: machine.clone(),
        folder_context: FolderContext {
            checkout: checkout.clone(),
            subfolder: Default::default(),
            hub: project.hub.clone(),
            task: None,
        },
        flags: TaskFlags { engine: models.first().map(|spec| spec.engine), ..TaskFlags::default() },
        host: None,
        interrupt: interrupt.clone(),
        observer: Rc::new(Unobserved),
    };
    let workplace = Workplace::Worktree { hub: folder.path().to_owned(), users_checkout: project.checkout.clone() };
    let result =
        git.add_detached_worktree(&checkout, &git.head()?).and_then(|()| runner.ask_for_head(workplace, models));
    git.forget_worktree(&checkout)?;
    // The temporary folder goes, so no hint may point into it.
    result.map_err(|mut error| {
        let own = checkout.to_string_lossy();
        error.hints.retain(|hint| !hint.contains("/_scratch/"));
        let users = shell_words::quote(&project.checkout.to_string_lossy()).into_owned();
        error.hints.iter_mut().for_each(|hint| *hint = hint.replace(&*shell_words::quote(&own), &users));
        error
    })
}

impl SoloRunner {
    fn ask_for_head(&self, workplace: Workplace, models: &[ModelSpec]) -> Result<UsageAndCost> {
        let checkout = &self.folder_context.checkout;
        let mut context = self.open_context(checkout.with_file_name("_scratch").join("check"))?;
        context.workplace = workplace;
        context.config.shuttle.patience = Duration::ZERO;
        context.config.shuttle.settings.timeout = TIME_LIMIT;
        context.config.shuttle.settings.attempts = 2;
        let mut live_agents = context.live_agents(&self.flags)?;
        live_agents.model_selection = selection_of(models);
        let engine =
            self.flags.engine.map(|name| AgentEngine::find(name, &live_agents.shuttle.settings, &self.machine));
        let version = engine.transpose()?.map(|engine| engine.client_version()).transpose()?.flatten();

        let brief = Brief { role: Role::Solo, round: 1, intent: PROMPT.to_owned(), may_edit: true, ..Brief::default() };
        let meter = live_agents.shuttle.meter.clone();
        let asked = context.ask(live_agents, brief, Vec::new(), vec![OUTPUT.to_owned()]);
        let (run, files) = asked.map_err(|error| match meter.first_free(models) {
            // A run would wait, in case this passes. But it is just the surprise that this step is to bring out.
            Err(Some(limit)) if error.code == ErrorCode::Waiting && limit.kind == LimitKind::Unrecognised => {
                Error::new(ErrorCode::Client, format!("{} was refused: {}", limit.spec, limit.detail))
                    .hint("mend what it says, and then: lyx shuttle unpark")
            }
            _ => error,
        })?;
        let answer = files.get(OUTPUT).map(|bytes| sys::text::decode_for_view(bytes, OUTPUT)).unwrap_or_default();
        if !answer.contains(self.folder_context.git().head()?.short()) {
            let message = format!("the agent could not run git, and wrote: {}", sys::text::shorten(answer.trim(), 300));
            return Err(Error::new(ErrorCode::Client, message)
                .hint("see whether your settings for the client, or your organisation's, deny it the shell"));
        }
        version.inspect(|version| version.mark_as_proven(&self.machine));
        context.finish(run)
    }
}

/// Returns the selection that gives every step the first of `models`, with the others as its fallbacks.
fn selection_of(models: &[ModelSpec]) -> ModelSelection {
    let mut typed = models.iter().cloned().map(|ModelSpec { engine, model, effort }| PartialModelSpec {
        engine: Some(engine),
        name: model,
        effort,
    });
    let choice = typed.next().map(|first| ModelChoice { first, fallbacks: typed.collect() });
    ModelSelection { layers: Vec::from_iter(choice.map(|it| (ModelScope::All, it))), ..ModelSelection::default() }
}
