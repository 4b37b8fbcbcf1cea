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
        let mut found = Self { command: command.clone(), root: root.to_owned(), toolchain: Toolchain::default() };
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
        Ok(found)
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
    let (machine, top) = (site.yard.machine, site.yard.top());
    let folders = || folders_above(root).map(|folder| top.join(folder));
    let at = |program: PathBuf| (quoted(&program), Some(program));
    let named = |name: &str| (quoted(name), machine.find_program(name));
    let own = folders().flat_map(|folder| [".venv", "venv", "env", ".env"].map(|name| folder.join(name)));
    let environments = own.chain(machine.variable("VIRTUAL_ENV").map(PathBuf::from));
    let is_used = |(lock, manager): &&(&str, &str)| {
        folders().any(|it| it.join(lock).exists()) && machine.find_program(manager).is_some()
    };
    (site.settings.python.as_ref().map(|typed| if typed.contains('/') { at(top.join(typed)) } else { named(typed) }))
        .or_else(|| environments.map(|it| it.join("bin/python")).find(|it| it.exists()).map(at))
        .or_else(|| MANAGERS.iter().find(is_used).map(|(_, manager)| (format!("{manager} run python"), None)))
        .unwrap_or_else(|| named("python3"))
}
