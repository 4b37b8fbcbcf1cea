//! The Python that runs a project's tests. It outlines their sources too, since only it knows what compiles.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::text::{digest, last_lines, sha256};
use sys::{Code, Error, Result};

use super::Site;
use super::reach::Outline;
use crate::runner::folders_above;
use crate::survey::Stamp;
use crate::yard::{put, quoted, report_in};

const SCRIPT: &str = include_str!("../../python/lyx_outline.py");
/// By the lock file that calls for each.
const MANAGERS: [(&str, &str); 4] =
    [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm"), ("Pipfile.lock", "pipenv")];
/// These choose the version behind the shims of pyenv, asdf and mise.
const VERSION_FILES: [&str; 4] = [".python-version", ".tool-versions", "mise.toml", ".mise.toml"];
const STEERING: [&str; 7] = ["PATH", "PYTHON", "PYENV", "VIRTUAL_ENV", "CONDA_PREFIX", "ASDF_", "MISE_"];

pub(crate) struct Interpreter {
    /// As the shell is given it.
    pub command: String,
    root: String,
    /// The folders of this checkout that go before those of another worktree, from which a package is installed.
    pub own_paths: Vec<PathBuf>,
    pub(super) toolchain: Toolchain,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Toolchain {
    version: String,
    /// Of its version and its packages.
    pub identity: String,
    /// While none of these changes, nothing here does.
    watched: Vec<PathBuf>,
    installed: Vec<PathBuf>,
    /// Folders of sources on its path, as of an editable package.
    pub outside: Vec<PathBuf>,
    /// The top names of all that is installed.
    pub modules: BTreeSet<String>,
    pub plugins: Vec<String>,
}

#[derive(Deserialize)]
struct Answer {
    toolchain: Toolchain,
    outlines: HashMap<String, serde_json::Value>,
}

impl Interpreter {
    /// If it has to be started, it outlines what `sources` gives too, to save a second start.
    pub(super) fn find(site: &Site<'_>, root: &str, sources: impl FnOnce() -> Vec<Vec<u8>>) -> Result<Self> {
        let (command, program) = locate(site, root);
        let variables =
            site.yard.machine.variables.iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let steering = digest(variables.filter(|it| STEERING.iter().any(|start| it.starts_with(start))));
        let folder = site.yard.top().join(root);
        let cached = ["python", &command, &folder.to_string_lossy(), &steering, &site.yard.walls(), &sha256(SCRIPT)];
        let stamps = |toolchain: &Toolchain, program: &Path| {
            let choices = folder
                .ancestors()
                .chain(site.yard.machine.home())
                .flat_map(|it| VERSION_FILES.map(|name| it.join(name)));
            let own = ["../version", "../pyvenv.cfg"]
                .map(|name| program.with_file_name(name))
                .into_iter()
                .chain([program.into()]);
            Vec::from_iter(choices.chain(own).chain(toolchain.watched.clone()).map(|path| Stamp::of(&path)))
        };
        let mut found = Self {
            command: command.clone(),
            root: root.to_owned(),
            own_paths: Vec::new(),
            toolchain: Toolchain::default(),
        };
        match site.cache.get::<(Toolchain, Vec<Option<Stamp>>)>(&cached).zip(program.as_ref()) {
            Some(((toolchain, earlier), program)) if earlier == stamps(&toolchain, program) => {
                found.toolchain = toolchain
            }
            _ => {
                found.toolchain = found.ask(site, &sources())?.toolchain;
                let remember =
                    |program: &PathBuf| site.cache.put(&cached, &(&found.toolchain, stamps(&found.toolchain, program)));
                program.iter().try_for_each(remember)?;
            }
        }
        if !found.toolchain.modules.contains("pytest") && found.toolchain.outside.is_empty() {
            let error = Error::new(Code::MissingProgram, format!("`{command}` has no pytest"));
            return Err(error.hint("install it there, or: lyx config contracts --set python=PATH"));
        }
        found.follow_the_worktree(site).map(|()| found)
    }

    /// An editable package would have a task's tests run the code of the checkout that it was installed from.
    fn follow_the_worktree(&mut self, site: &Site<'_>) -> Result<()> {
        let top = site.yard.top();
        let outside = &mut self.toolchain.outside;
        outside.retain(|folder| !folder.starts_with(top));
        for other in if outside.is_empty() { Vec::new() } else { site.yard.other_checkouts()? } {
            let theirs = outside.extract_if(.., |folder| folder.starts_with(&other));
            self.own_paths.extend(theirs.filter_map(|folder| Some(top.join(folder.strip_prefix(&other).ok()?))));
        }
        Ok(())
    }

    /// For each source, in their order: `None` if it does not compile.
    pub(super) fn outlines(&self, site: &Site<'_>, sources: &[Vec<u8>]) -> Result<Vec<Option<Outline>>> {
        let script = sha256(SCRIPT);
        let recall = |source: &Vec<u8>| site.cache.get(&["outline", &script, &self.toolchain.version, &sha256(source)]);
        let known: Vec<Option<Option<Outline>>> = sources.iter().map(recall).collect();
        let new =
            Vec::from_iter(sources.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(it, _)| it.clone()));
        let fresh = if new.is_empty() { HashMap::new() } else { self.ask(site, &new)?.outlines };
        let made = |source: &Vec<u8>| Deserialize::deserialize(fresh.get(&sha256(source))?).ok()?;
        Ok(sources.iter().zip(known).map(|(source, known)| known.unwrap_or_else(|| made(source))).collect())
    }

    pub fn has_plugin(&self, name: &str) -> bool {
        self.toolchain.plugins.iter().any(|it| it == name)
    }

    pub fn has_installed(&self, file: &Path) -> bool {
        self.toolchain.installed.iter().any(|folder| file.starts_with(folder))
    }

    fn ask(&self, site: &Site<'_>, sources: &[Vec<u8>]) -> Result<Answer> {
        let room = site.yard.room()?;
        sources.iter().try_for_each(|source| put(&room, &format!("{}.src", sha256(source)), source).map(drop))?;
        let script = quoted(put(&room, "lyx_outline.py", SCRIPT)?);
        let ran = site.yard.ask(&format!("{} {script} {}", self.command, quoted(&room)), &self.root)?;
        let answer: Answer = serde_json::from_str(&report_in(&room.join("answer.json"))).map_err(|_| {
            let message =
                format!("`{}` does not run as Python 3.8 or later: {}", self.command, last_lines(&ran.output, 1));
            Error::new(Code::MissingProgram, message).hint("lyx config contracts --set python=PATH")
        })?;
        let script = sha256(SCRIPT);
        for (hash, outline) in &answer.outlines {
            site.cache.put(&["outline", &script, &answer.toolchain.version, hash], outline)?;
        }
        Ok(answer)
    }
}

/// The command, and its program, unless a manager chooses that anew each time.
fn locate(site: &Site<'_>, root: &str) -> (String, Option<PathBuf>) {
    let machine = site.yard.machine;
    let top = site.yard.top();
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
    let borrowed = || top.join(".git").is_file().then(|| environment_in(site.yard.other_checkouts().ok()?.first()?))?;
    let is_used = |(lock, manager): &&(&str, &str)| {
        folders().any(|it| it.join(lock).exists()) && machine.find_program(manager).is_some()
    };
    (site.settings.python.as_ref().map(|typed| if typed.contains('/') { at(top.join(typed)) } else { named(typed) }))
        .or_else(|| environment_in(top).or_else(active).or_else(borrowed).map(at))
        .or_else(|| MANAGERS.iter().find(is_used).map(|(_, manager)| (format!("{manager} run python"), None)))
        .unwrap_or_else(|| named("python3"))
}
