//! Showing, checking and trying the prompts.

use std::path::{Path, PathBuf};

use fabric::{Hub, Pair};
use formats::{FileFault, FileFaults, did_you_mean};
use loom::Recipe;
use serde::Serialize;
use settings::{Shelf, stencils_of};
use shuttle::{Brief, Role, StencilSet, TaskDocument};
use solo::{Recorded, Solo, Take};
use status::Status;
use strum::VariantArray;
use sys::{Error, ErrorCode, Result, fs};

use crate::text_diff::patch;

#[derive(Debug, Serialize)]
pub struct Shown {
    pub name: String,
    pub text: String,
    /// The step by whose facts it is rendered.
    pub step: Option<String>,
}

/// One recorded step against the stencils as they are now.
#[derive(Debug, Serialize)]
pub struct Trial {
    pub step: String,
    pub role: Role,
    /// The stencil's version then, if the prompt had it.
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    pub prompt_diff: String,
    pub old: Option<Take>,
    /// `None` in a dry run.
    pub new: Option<Take>,
}

/// Takes a file's name too.
pub fn named(hub: Option<&Hub>, typed: &str) -> Result<String> {
    let name = typed.strip_suffix(".md").unwrap_or(typed);
    let names: Vec<String> = match hub {
        Some(hub) => settings::stencil_list(hub)?.into_iter().map(|it| it.name).collect(),
        None => Shelf::Stencils.shipped().into_iter().map(|it| it.name).collect(),
    };
    names.iter().find(|known| *known == name).cloned().ok_or_else(|| {
        Error::new(ErrorCode::BadStencil, format!("there is no stencil `{name}`; {}", did_you_mean(name, &names)))
            .hint(format!("to write one of that name: lyx stencil edit {} --new", shell_words::quote(name)))
    })
}

/// Makes a stencil of the operator's own, and gives its file.
pub fn create(hub: &Hub, name: &str) -> Result<PathBuf> {
    crate::recipes::require_plain(name)?;
    let path = stencils_of(Some(hub)).path(name);
    if fs::occupied(&path) { Ok(path) } else { fs::write(&path, "").map(|()| path) }
}

/// Its text, with its blanks.
pub fn source(hub: Option<&Hub>, name: &str) -> Result<Shown> {
    Ok(Shown { name: name.to_owned(), text: stencils_of(hub).source(name)?.unwrap_or_default(), step: None })
}

/// As it would stand in the task's last step that has it, or in `step`. For a role, that is the whole prompt.
pub fn render(pair: &Pair, name: &str, step: Option<&str>) -> Result<Shown> {
    let stencils = stencils_of(Some(&pair.hub));
    let role = Role::VARIANTS.iter().copied().find(|role| role.to_string() == name);
    let recorded = steps_with(pair, name, step)?.pop();
    let brief = recorded
        .as_ref()
        .map_or_else(|| first_brief(pair, role.unwrap_or(Role::Implement)), |it| Ok(it.brief.clone()))?;
    let prompt = if role == Some(brief.role) { stencils.render(&brief) } else { stencils.render_part(name, &brief) }?;
    Ok(Shown { name: name.to_owned(), text: prompt.text, step: recorded.map(|it| it.step.id.to_string()) })
}

/// The facts that a step of this role would have, as far as they are known before it comes.
fn first_brief(pair: &Pair, role: Role) -> Result<Brief> {
    let status = Status::read(pair)?;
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

/// The faults of these stencils, or of all: each by itself, and in every prompt that a recipe could need.
pub fn faults(hub: &Hub, names: &[String]) -> Result<FileFaults> {
    let stencils = stencils_of(Some(hub));
    let mut faults = FileFaults::default();
    let recipes =
        Recipe::names(Some(hub)).into_iter().filter_map(|name| Recipe::find(&name, Some(hub), Path::new("/")).ok());
    let mut briefs = StencilSet::samples(&[("code".to_owned(), "rubric-security".to_owned())]);
    briefs.extend(recipes.flat_map(|recipe| recipe.briefs()));
    // A stencil that a recipe names and nobody has written is the recipe's fault.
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
    let is_echo =
        |fault: &FileFault| faults.0.iter().any(|cause| cause.line.is_none() && fault.message.contains(&cause.file));
    let in_prompts: Vec<FileFault> = stencils.faults(&briefs).0.into_iter().filter(|fault| !is_echo(fault)).collect();
    faults.0.extend(in_prompts);
    faults.0.retain(|fault| names.is_empty() || names.iter().any(|name| stencils.path(name) == Path::new(&fault.file)));
    Ok(faults.into_result(None::<()>).err().unwrap_or_default())
}

pub fn require_sound(hub: &Hub, names: &[String]) -> Result<()> {
    faults(hub, names)?.into_result(Some(())).map_err(|faults| {
        let hint = format!("lyx stencil edit {}", StencilSet::name_of_first_faulty(&faults));
        faults.into_error(ErrorCode::BadStencil).hint(hint)
    })
}

/// Commits an edit, so that it has its place in the board's history.
pub fn take_in(hub: &Hub, name: &str) -> Result<()> {
    hub.board().commit(&format!("Edit the stencil {name}"), None)?;
    require_sound(hub, &[name.to_owned()])?;
    settings::config::share(hub)
}

/// Puts each of the task's steps that has this stencil in its prompt to `agent` again. Without one, it only renders them.
pub fn try_out(pair: &Pair, name: &str, step: Option<&str>, agent: Option<&Solo>) -> Result<Vec<Trial>> {
    require_sound(&pair.hub, &[name.to_owned()])?;
    let mut steps = steps_with(pair, name, step)?;
    steps.retain(|it| agent.is_none() || it.agent.role != Role::Master);
    if steps.is_empty() {
        let message = format!("the task `{}` has no recorded step to try with `{name}` in its prompt", pair.slug);
        return Err(Error::new(ErrorCode::WrongState, message).hint(format!("lyx loom log --task {}", pair.slug)));
    }
    let trial = |recorded: Recorded| {
        let step = recorded.step.id.to_string();
        let prompt = stencils_of(Some(&pair.hub)).render(&recorded.brief)?;
        // Decoded as the recorded prompt is, or a carriage return that both quote would show as a difference.
        let new_text = sys::text::decode_for_view(prompt.text.as_bytes(), "prompt.md");
        agent.inspect(|_| log::info!("trying {step}"));
        Ok(Trial {
            role: recorded.agent.role,
            old_version: recorded.agent.attempts.first().and_then(|it| it.versions.get(name).cloned()),
            new_version: prompt.stencil_versions.get(name).cloned(),
            prompt_diff: patch((&format!("old/{step}"), &recorded.prompt), (&format!("new/{step}"), &new_text)),
            old: recorded.take(pair)?,
            new: agent.map(|agent| agent.try_again(pair, &recorded)).transpose()?,
            step,
        })
    };
    steps.into_iter().map(trial).collect()
}

/// Those whose prompt had the stencil, or would have it now; or the one step that is named.
fn steps_with(pair: &Pair, name: &str, step: Option<&str>) -> Result<Vec<Recorded>> {
    let mut steps = Recorded::all(pair)?;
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
