//! Finding and querying the Python interpreter that runs a project's tests. It also outlines their sources, since only
//! it knows what compiles.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sys::text::{digest, last_lines, sha256};
use sys::{Error, ErrorCode, Result};

use super::PassKeyContext;
use super::reach::PythonOutline;
use crate::executor::{quoted, read_report, write_file};
use crate::listing::FileStamp;
use crate::python_interpreter::{PythonInterpreter, PythonToolchain};
use crate::runner::folders_above;

const SCRIPT: &str = include_str!("../../python/lyx_outline.py");
/// Pairs of a lock file and the package manager that it calls for.
const MANAGERS: [(&str, &str); 4] =
    [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm"), ("Pipfile.lock", "pipenv")];
/// The files that choose the version behind the shims of pyenv, asdf and mise.
const VERSION_FILES: [&str; 4] = [".python-version", ".tool-versions", "mise.toml", ".mise.toml"];
/// The prefixes of the environment variables that affect which Python runs, and what it has installed.
const INTERPRETER_VARIABLES: [&str; 7] = ["PATH", "PYTHON", "PYENV", "VIRTUAL_ENV", "CONDA_PREFIX", "ASDF_", "MISE_"];

/// The JSON that the script `lyx_outline.py` writes: a description of the Python interpreter, and an outline of each
/// source file that it was given.
#[derive(Deserialize)]
struct OutlineScriptOutput {
    toolchain: PythonToolchain,
    /// By the SHA-256 of a source: its outline, or null if it does not compile.
    outlines: HashMap<String, serde_json::Value>,
}

impl PythonInterpreter {
    /// Finds the interpreter for the suite in `root`, and fails if it lacks pytest. If the interpreter has to be
    /// started, it also outlines what `sources` gives, to save a second start.
    pub(super) fn find(
        context: &PassKeyContext<'_>,
        root: &str,
        sources: impl FnOnce() -> Vec<Vec<u8>>,
    ) -> Result<Self> {
        let (command, program) = locate(context, root);
        let variables = context
            .executor
            .machine
            .variables
            .iter()
            .map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let steering = digest(variables.filter(|it| INTERPRETER_VARIABLES.iter().any(|start| it.starts_with(start))));
        let folder = context.executor.top().join(root);
        let cached = [
            "python",
            &command,
            &folder.to_string_lossy(),
            &steering,
            &context.executor.sandbox_description(),
            &sha256(SCRIPT),
        ];
        let stamps = |toolchain: &PythonToolchain, program: &Path| {
            let choices = folder
                .ancestors()
                .chain(context.executor.machine.home())
                .flat_map(|it| VERSION_FILES.map(|name| it.join(name)));
            let own = ["../version", "../pyvenv.cfg"]
                .map(|name| program.with_file_name(name))
                .into_iter()
                .chain([program.into()]);
            Vec::from_iter(choices.chain(own).chain(toolchain.watched.clone()).map(|path| FileStamp::of(&path)))
        };
        let mut found = Self {
            command: command.clone(),
            root: root.to_owned(),
            own_paths: Vec::new(),
            toolchain: PythonToolchain::default(),
        };
        match context.cache.get::<(PythonToolchain, Vec<Option<FileStamp>>)>(&cached).zip(program.as_ref()) {
            Some(((toolchain, earlier), program)) if earlier == stamps(&toolchain, program) => {
                found.toolchain = toolchain
            }
            _ => {
                found.toolchain = found.run_outline_script(context, &sources())?.toolchain;
                let remember = |program: &PathBuf| {
                    context.cache.put(&cached, &(&found.toolchain, stamps(&found.toolchain, program)))
                };
                program.iter().try_for_each(remember)?;
            }
        }
        if !found.toolchain.modules.contains("pytest") && found.toolchain.outside.is_empty() {
            let error = Error::new(ErrorCode::MissingProgram, format!("`{command}` has no pytest"));
            return Err(error.hint("install it there, or: lyx config contracts --set python=PATH"));
        }
        found.follow_the_worktree(context).map(|()| found)
    }

    /// Replaces the source folders that lie in another worktree by the same folders of this one. Otherwise an editable
    /// package would have a task's tests run the code of the checkout that it was installed from.
    fn follow_the_worktree(&mut self, context: &PassKeyContext<'_>) -> Result<()> {
        let top = context.executor.top();
        let outside = &mut self.toolchain.outside;
        outside.retain(|folder| !folder.starts_with(top));
        for other in if outside.is_empty() { Vec::new() } else { context.executor.other_checkouts()? } {
            let theirs = outside.extract_if(.., |folder| folder.starts_with(&other));
            self.own_paths.extend(theirs.filter_map(|folder| Some(top.join(folder.strip_prefix(&other).ok()?))));
        }
        Ok(())
    }

    /// Returns an outline for each source, in their order, or `None` for one that does not compile.
    pub(super) fn outlines(
        &self,
        context: &PassKeyContext<'_>,
        sources: &[Vec<u8>],
    ) -> Result<Vec<Option<PythonOutline>>> {
        let script = sha256(SCRIPT);
        let recall =
            |source: &Vec<u8>| context.cache.get(&["outline", &script, &self.toolchain.version, &sha256(source)]);
        let known: Vec<Option<Option<PythonOutline>>> = sources.iter().map(recall).collect();
        let new =
            Vec::from_iter(sources.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(it, _)| it.clone()));
        let fresh = if new.is_empty() { HashMap::new() } else { self.run_outline_script(context, &new)?.outlines };
        let made = |source: &Vec<u8>| Deserialize::deserialize(fresh.get(&sha256(source))?).ok()?;
        Ok(sources.iter().zip(known).map(|(source, known)| known.unwrap_or_else(|| made(source))).collect())
    }

    /// Runs `lyx_outline.py` on `sources`, and caches their outlines.
    fn run_outline_script(&self, context: &PassKeyContext<'_>, sources: &[Vec<u8>]) -> Result<OutlineScriptOutput> {
        let scratch = context.executor.scratch_folder()?;
        sources
            .iter()
            .try_for_each(|source| write_file(&scratch, &format!("{}.src", sha256(source)), source).map(drop))?;
        let script = quoted(write_file(&scratch, "lyx_outline.py", SCRIPT)?);
        let ran =
            context.executor.query_toolchain(&format!("{} {script} {}", self.command, quoted(&scratch)), &self.root)?;
        let answer: OutlineScriptOutput =
            serde_json::from_str(&read_report(&scratch.join("answer.json"))).map_err(|_| {
                let message =
                    format!("`{}` does not run as Python 3.8 or later: {}", self.command, last_lines(&ran.output, 1));
                Error::new(ErrorCode::MissingProgram, message).hint("lyx config contracts --set python=PATH")
            })?;
        let script = sha256(SCRIPT);
        for (hash, outline) in &answer.outlines {
            context.cache.put(&["outline", &script, &answer.toolchain.version, hash], outline)?;
        }
        Ok(answer)
    }
}

/// Returns the command that starts Python for the suite in `root`, and the path of its program. The path is `None` if
/// the program is not found, or if a package manager chooses it anew each time.
fn locate(context: &PassKeyContext<'_>, root: &str) -> (String, Option<PathBuf>) {
    let machine = context.executor.machine;
    let top = context.executor.top();
    let folders = || folders_above(root).map(|folder| top.join(folder));
    let at = |program: PathBuf| (quoted(&program), Some(program));
    let named = |name: &str| (quoted(name), machine.find_program(name));
    let environment_in = |top: &Path| {
        let folders =
            folders_above(root).flat_map(|it| [".venv", "venv", "env", ".env"].map(|name| top.join(it).join(name)));
        folders.map(|it| it.join("bin/python")).find(|it| it.exists())
    };
    let active = || machine.variable("VIRTUAL_ENV").map(|it| Path::new(it).join("bin/python")).filter(|it| it.exists());
    // A task's worktree has no environment of its own, unless its set-up command makes one.
    let borrowed =
        || top.join(".git").is_file().then(|| environment_in(context.executor.other_checkouts().ok()?.first()?))?;
    let is_used = |(lock, manager): &&(&str, &str)| {
        folders().any(|it| it.join(lock).exists()) && machine.find_program(manager).is_some()
    };
    (context.settings.python.as_ref().map(|typed| if typed.contains('/') { at(top.join(typed)) } else { named(typed) }))
        .or_else(|| environment_in(top).or_else(active).or_else(borrowed).map(at))
        .or_else(|| MANAGERS.iter().find(is_used).map(|(_, manager)| (format!("{manager} run python"), None)))
        .unwrap_or_else(|| named("python3"))
}
