//! Showing, validating and trying out stencils, the templates from which agents' prompts are made.

use std::path::{Path, PathBuf};

use fabric::{Hub, Pair};
use formats::{FileFault, FileFaults, did_you_mean};
use loom::Recipe;
use serde::Serialize;
use settings::{ShippedFolder, stencils_of};
use shuttle::{Brief, Role, StencilSet, TaskDocument};
use solo::{AgentStepResult, RecordedAgentStep, SoloRunner};
use status::TaskStatus;
use strum::VariantArray;
use sys::{Error, ErrorCode, Result, fs};

use crate::text_diff::patch;

/// The text of a stencil (a prompt template) as `lyx stencil show` prints it: either its source, or rendered for a
/// task.
#[derive(Debug, Serialize)]
pub struct StencilText {
    pub name: String,
    pub text: String,
    /// The id of the recorded step whose brief the text was rendered with. `None` for the source, and if no recorded
    /// step uses the stencil.
    pub step: Option<String>,
}

/// The result of trying the current stencils on one recorded agent step: how the prompt differs from the recorded one,
/// and what the agent made of each.
#[derive(Debug, Serialize)]
pub struct StencilTrial {
    /// The step's id.
    pub step: String,
    pub role: Role,
    /// The stencil's version in the recorded prompt. `None` if that prompt did not include the stencil.
    pub old_version: Option<String>,
    /// The stencil's version in the new prompt. `None` if that prompt does not include the stencil.
    pub new_version: Option<String>,
    /// A unified diff from the recorded prompt to the new one.
    pub prompt_diff: String,
    /// The recorded result of the step. `None` while the step is in flight.
    pub old: Option<AgentStepResult>,
    /// The agent's result for the new prompt. `None` in a dry run.
    pub new: Option<AgentStepResult>,
}

/// Returns the name of the stencil that the user has typed, with or without `.md`. Fails if there is no such stencil.
pub fn resolve_name(hub: Option<&Hub>, typed: &str) -> Result<String> {
    let name = typed.strip_suffix(".md").unwrap_or(typed);
    let names: Vec<String> = match hub {
        Some(hub) => settings::stencil_list(hub)?.into_iter().map(|it| it.name).collect(),
        None => ShippedFolder::Stencils.files().into_iter().map(|it| it.name).collect(),
    };
    names.iter().find(|known| *known == name).cloned().ok_or_else(|| {
        Error::new(ErrorCode::BadStencil, format!("there is no stencil `{name}`; {}", did_you_mean(name, &names)))
            .hint(format!("to write one of that name: lyx stencil edit {} --new", shell_words::quote(name)))
    })
}

/// Creates an empty stencil on the board, unless its file exists. Returns the file's path.
pub fn create(hub: &Hub, name: &str) -> Result<PathBuf> {
    crate::recipes::require_plain_name(name)?;
    let path = stencils_of(Some(hub)).path(name);
    if fs::occupied(&path) { Ok(path) } else { fs::write(&path, "").map(|()| path) }
}

/// Returns the stencil's source, with its placeholders not filled in.
pub fn source(hub: Option<&Hub>, name: &str) -> Result<StencilText> {
    Ok(StencilText { name: name.to_owned(), text: stencils_of(hub).source(name)?.unwrap_or_default(), step: None })
}

/// Renders the stencil with the brief of `step`, or of the task's last step that uses it, or else with a predicted
/// brief. For a role's own stencil, the result is the whole prompt.
pub fn render(pair: &Pair, name: &str, step: Option<&str>) -> Result<StencilText> {
    let stencils = stencils_of(Some(&pair.hub));
    let role = Role::VARIANTS.iter().copied().find(|role| role.to_string() == name);
    let recorded = steps_using(pair, name, step)?.pop();
    let brief = recorded
        .as_ref()
        .map_or_else(|| predicted_brief(pair, role.unwrap_or(Role::Implement)), |it| Ok(it.brief.clone()))?;
    let prompt = if role == Some(brief.role) { stencils.render(&brief) } else { stencils.render_part(name, &brief) }?;
    Ok(StencilText { name: name.to_owned(), text: prompt.text, step: recorded.map(|it| it.step.id.to_string()) })
}

/// Returns the brief that a step of `role` would get, as far as that can be known before the step begins.
fn predicted_brief(pair: &Pair, role: Role) -> Result<Brief> {
    let status = TaskStatus::read(pair)?;
    let outbox = pair.scratch.join("steps/STEP/1/outbox");
    let documents = TaskDocument::ALL.map(|it| (it.to_string(), pair.weft.join(it.path())));
    let is_review = matches!(role, Role::Judge | Role::Round);
    let [subject, rubric] = ["code", "rubric-code"].map(|word| if is_review { word } else { "" }.to_owned());
    Ok(Brief {
        task: pair.slug.to_string(),
        intent: status.intent,
        role,
        round: 1,
        attempt: 1,
        worktree: pair.warp.clone(),
        workdir: pair.warp.join(pair.origin()?.folder),
        may_edit: matches!(role, Role::Round | Role::Implement | Role::Recover | Role::Resolve | Role::Solo),
        verify: status.verify.unwrap_or_default(),
        kind: status.kind.to_string(),
        inputs: documents.into_iter().filter(|(_, path)| path.exists()).chain(status.artifacts).collect(),
        outputs: role.outputs().into_iter().map(|it| (it.to_string(), outbox.join(it.path()))).collect(),
        finished: status.finished_cards,
        subject,
        rubric,
        ..Brief::default()
    })
}

/// Returns the faults of the stencils in `names`, or of all stencils if it is empty. Each stencil is checked by itself,
/// and in every prompt that a recipe could need.
pub fn faults(hub: &Hub, names: &[String]) -> Result<FileFaults> {
    let stencils = stencils_of(Some(hub));
    let mut faults = FileFaults::default();
    let recipes =
        Recipe::names(Some(hub)).into_iter().filter_map(|name| Recipe::find(&name, Some(hub), Path::new("/")).ok());
    let mut briefs = StencilSet::samples(&[("code".to_owned(), "rubric-security".to_owned())]);
    briefs.extend(recipes.flat_map(|recipe| recipe.sample_briefs()));
    // If a recipe names a stencil that does not exist, the fault is the recipe's and is not reported here.
    briefs.retain(|brief| {
        [&brief.rubric, &brief.stencil].iter().all(|it| it.is_empty() || stencils.source(it) != Ok(None))
    });
    for info in settings::stencil_list(hub)? {
        match stencils.source(&info.name) {
            Ok(text) => faults.0.extend(stencils.faults_in(&info.name, &text.unwrap_or_default()).0),
            Err(error) => {
                let file = info.path.to_string_lossy();
                faults.push(FileFault::in_file(
                    &file,
                    format!("{}; {}", error.message.trim_start_matches(&*file).trim(), error.hints.join("; ")),
                ));
            }
        }
    }
    let is_duplicate =
        |fault: &FileFault| faults.0.iter().any(|cause| cause.line.is_none() && fault.message.contains(&cause.file));
    let in_prompts: Vec<FileFault> =
        stencils.faults(&briefs).0.into_iter().filter(|fault| !is_duplicate(fault)).collect();
    faults.0.extend(in_prompts);
    faults.0.retain(|fault| names.is_empty() || names.iter().any(|name| stencils.path(name) == Path::new(&fault.file)));
    Ok(faults.into_result(None::<()>).err().unwrap_or_default())
}

/// Fails if one of the stencils in `names`, or any stencil if it is empty, has a fault.
pub fn require_valid(hub: &Hub, names: &[String]) -> Result<()> {
    faults(hub, names)?.into_result(Some(())).map_err(|faults| {
        let hint = format!("lyx stencil edit {}", StencilSet::name_of_first_faulty(&faults));
        faults.into_error(ErrorCode::BadStencil).hint(hint)
    })
}

/// Commits an edit of the stencil to the board, and then shares the board if the stencil is valid. An invalid edit is
/// an error, but is still kept in the board's history.
pub fn commit_edit(hub: &Hub, name: &str) -> Result<()> {
    hub.board().commit(&format!("Edit the stencil {name}"), None)?;
    require_valid(hub, &[name.to_owned()])?;
    settings::config::sync_board(hub)
}

/// Renders the prompt anew for each of the task's steps that uses the stencil, or only for `step`, and has `agent` do
/// the step again. Without an agent it is a dry run, which only compares the prompts.
pub fn try_out(pair: &Pair, name: &str, step: Option<&str>, agent: Option<&SoloRunner>) -> Result<Vec<StencilTrial>> {
    require_valid(&pair.hub, &[name.to_owned()])?;
    let mut steps = steps_using(pair, name, step)?;
    steps.retain(|it| agent.is_none() || it.agent.role != Role::Master);
    if steps.is_empty() {
        let message = format!("the task `{}` has no recorded step to try with `{name}` in its prompt", pair.slug);
        return Err(Error::new(ErrorCode::WrongState, message).hint(format!("lyx loom log --task {}", pair.slug)));
    }
    let trial = |recorded: RecordedAgentStep| {
        let step = recorded.step.id.to_string();
        let prompt = stencils_of(Some(&pair.hub)).render(&recorded.brief)?;
        // Decoded as the recorded prompt is, or a carriage return that both quote would show as a difference.
        let new_text = sys::text::decode_for_view(prompt.text.as_bytes(), "prompt.md");
        agent.inspect(|_| log::info!("trying {step}"));
        Ok(StencilTrial {
            role: recorded.agent.role,
            old_version: recorded.agent.attempts.first().and_then(|it| it.versions.get(name).cloned()),
            new_version: prompt.stencil_versions.get(name).cloned(),
            prompt_diff: patch((&format!("old/{step}"), &recorded.prompt), (&format!("new/{step}"), &new_text)),
            old: recorded.recorded_result(pair)?,
            new: agent.map(|agent| agent.try_again(pair, &recorded)).transpose()?,
            step,
        })
    };
    steps.into_iter().map(trial).collect()
}

/// Returns the recorded steps whose prompt included the stencil, or would include it if rendered again. With `step`, it
/// returns only that one, and fails if it is not among them.
fn steps_using(pair: &Pair, name: &str, step: Option<&str>) -> Result<Vec<RecordedAgentStep>> {
    let mut steps = RecordedAgentStep::all(pair)?;
    let stencils = stencils_of(Some(&pair.hub));
    steps.retain(|it| {
        it.agent.attempts.iter().any(|attempt| attempt.versions.contains_key(name))
            || stencils.render(&it.brief).is_ok_and(|prompt| prompt.stencil_versions.contains_key(name))
    });
    let Some(id) = step else { return Ok(steps) };
    let ids: Vec<String> = steps.iter().map(|it| it.step.id.to_string()).collect();
    steps.retain(|it| it.step.id.as_str().eq_ignore_ascii_case(id));
    if steps.is_empty() {
        let message = format!("the task has no step `{id}` with `{name}` in its prompt; {}", did_you_mean(id, ids));
        return Err(Error::new(ErrorCode::BadInput, message).hint(format!("lyx loom log --task {}", pair.slug)));
    }
    Ok(steps)
}
