//! The key of tests that pytest runs.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use lazy_regex::{regex, regex_is_match};
use sys::Result;
use sys::text::digest;

use super::reach::{Facts, Modules, Outline, Reach, Unit};
use super::widening::{Widening, Width};
use super::{Cover, Interpreter, Site};
use crate::Address;
use crate::runner::{Runner, ending_of, folders_above};

/// Up to this many bytes, all of a project's sources are outlined at once. Beyond that, only those that are reached.
const SMALL_PROJECT: u64 = 256 << 10;

/// A project's Python, as one interpreter reads it.
pub(super) struct Sources {
    pub interpreter: Interpreter,
    modules: Modules,
    /// The files that pytest itself would import in the place of an installed module.
    shadows: Vec<String>,
    outlines: HashMap<String, Rc<Outline>>,
    /// The files that configure pytest or pin packages, with their hashes and their text.
    settings: Vec<(String, String, String)>,
    /// Of all that is not Python.
    data: Option<String>,
    projects: HashMap<bool, String>,
}

impl Sources {
    pub fn of(site: &Site<'_>, root: &str) -> Result<Self> {
        let mut modules = Modules::default();
        site.survey
            .files()
            .filter(|(name, _)| ["py", "pyc", "pyx", "so"].contains(&ending_of(name)))
            .for_each(|(name, _)| modules.add(name));
        let settings = site.survey.files().filter(|(name, _)| is_setting(name)).map(|(name, entry)| {
            let is_pytests =
                name.ends_with(".ini") || name.ends_with(".cfg") || regex_is_match!(r"py(project|test)\.toml$", name);
            let text = is_pytests.then(|| entry.text()).flatten().unwrap_or_default();
            let lines =
                text.lines().map(str::trim_end).filter(|it| !it.is_empty() && !it.trim_start().starts_with(['#', ';']));
            (name.to_owned(), if text.is_empty() { entry.hash() } else { digest(lines) }, text)
        });
        let interpreter = Interpreter::find(site, root, || bytes_of(site, &all_if_small(site)))?;
        let hides = |name: &&str| {
            let module =
                name.strip_prefix(root).and_then(|it| it.strip_suffix("/__init__.py").or(it.strip_suffix(".py")));
            module.is_some_and(|module| interpreter.toolchain.modules.contains(module))
        };
        let shadows = python_files(site).map(|(name, _)| name).filter(hides).map(String::from).collect();
        Ok(Self {
            interpreter,
            shadows,
            modules,
            outlines: HashMap::new(),
            settings: settings.collect(),
            data: None,
            projects: HashMap::new(),
        })
    }

    pub fn cover(&mut self, site: &mut Site<'_>, tests: &[Address], code: &[&Address]) -> Result<Cover> {
        let folders = BTreeSet::from_iter(tests.iter().flat_map(|test| folders_above(&test.path)));
        let is_above = |name: &str| {
            folders_above(name).next().is_some_and(|it| folders.contains(it)) || name.contains("requirements/")
        };
        let settings = Vec::from_iter(self.settings.iter().filter(|(name, ..)| is_above(name)).cloned());
        let mut reach = Reach::default();
        folders.iter().for_each(|folder| reach.load(&format!("{folder}conftest.py")));
        settings.iter().for_each(|(name, _, text)| self.heed(site, &mut reach, name, text));
        self.follow(site, &mut reach, tests, code)?;

        let Widening { width, reads } = reach.widening;
        let mut parts = vec![self.interpreter.toolchain.identity.clone()];
        parts.extend(settings.iter().flat_map(|(name, hash, _)| [name.clone(), hash.clone()]));
        if reads {
            let other =
                site.survey.0.iter().map(|(name, it)| {
                    format!("{name} {}", if name.ends_with(".py") { String::new() } else { it.hash() })
                });
            parts.push(self.data.get_or_insert_with(|| digest(other)).clone());
        }
        if width >= Width::Project {
            parts.push(self.project(site, width == Width::Text)?);
        } else {
            parts.extend([digest(reach.parts()), site.environment(Runner::Pytest, reach.mentions())]);
        }
        let extent = match width {
            Width::Names => "what it names",
            Width::Modules => "what it imports",
            Width::Project => "the project",
            Width::Text => "the project with its comments",
        };
        let data = if reads && width < Width::Project { ", and all data" } else { "" };
        let files = reach.files().cloned().chain(settings.into_iter().map(|(name, ..)| name));
        Ok(Cover {
            digest: digest(parts),
            code: (width < Width::Project).then(|| files.collect()),
            has_data: reads,
            extent: format!("{extent}{data}{}{}", if reach.cause.is_empty() { "" } else { ": " }, reach.cause),
        })
    }

    /// pytest's settings can name fixtures and plugins.
    fn heed(&self, site: &Site<'_>, reach: &mut Reach, name: &str, text: &str) {
        let sections = regex!(r"(?ms)^\s*\[(?:tool[.:])?pytest[\w.]*\](.*?)(?:^\[|\z)").captures_iter(text);
        for section in sections.filter_map(|found| Some(found.get(1)?.as_str())) {
            regex!(r"\w+").find_iter(section).for_each(|word| reach.mention(word.as_str()));
            for plugin in
                regex!(r#"[\s"']-p[\s"',]*([\w.]+)(:)?"#).captures_iter(section).filter(|it| it.get(2).is_none())
            {
                reach.import(&self.facts(site), &plugin[1], name, true);
            }
            if section.contains("--doctest") {
                reach.widen(Widening::PROJECT, || format!("{name} turns doctests on"));
            }
        }
    }

    fn follow(&mut self, site: &Site<'_>, reach: &mut Reach, tests: &[Address], code: &[&Address]) -> Result<()> {
        for plugin in &self.interpreter.toolchain.plugins {
            if Widening::of_module(plugin, &site.settings.trusted).width >= Width::Project {
                reach.widen(Widening::PROJECT, || format!("the plugin {plugin} is installed"));
            }
        }
        reach.import(&self.facts(site), "sitecustomize", "", false);
        self.shadows.iter().for_each(|file| reach.load(file));
        for Address { path, name } in tests.iter().chain(code.iter().copied()) {
            name.split('[').take(1).flat_map(|it| it.split([':', '.'])).for_each(|part| reach.mention(part));
            if !path.ends_with(".py") {
                reach.widen(Widening::PROJECT, || format!("{path} is not Python"));
            } else if name.is_empty() {
                self.outline(site, &[path.clone()].into())?;
                self.outlines.get(path).inspect(|outline| reach.take_whole(path, outline));
            }
            reach.load(path);
        }
        while !reach.unread.is_empty() {
            let files = std::mem::take(&mut reach.unread);
            self.outline(site, &files)?;
            for (file, outline) in files.iter().filter_map(|file| self.outlines.get_key_value(file)) {
                reach.read(&self.facts(site), file, outline.clone());
            }
            reach.spread(&self.facts(site));
        }
        Ok(())
    }

    /// Of all Python files, here and elsewhere on the interpreter's path.
    fn project(&mut self, site: &mut Site<'_>, with_comments: bool) -> Result<String> {
        if let Some(known) = self.projects.get(&with_comments) {
            return Ok(known.clone());
        }
        let files = BTreeSet::from_iter(python_files(site).map(|(name, _)| name.to_owned()));
        self.outline(site, &files)?;
        let outlines = || files.iter().filter_map(|file| self.outlines.get(file));
        let units = || outlines().flat_map(|it| it.units.iter().chain([&it.own]));
        let named = BTreeSet::from_iter(units().flat_map(Unit::mentions).map(String::as_str));
        let shape = |it: &Rc<Outline>| {
            digest(it.units.iter().flat_map(|it| [&it.name, &it.hash]).chain([&it.own.hash, &it.documents]))
        };
        let parts = [
            if with_comments {
                digest(python_files(site).map(|(_, entry)| entry.hash()))
            } else {
                digest(outlines().map(shape))
            },
            site.environment(
                Runner::Pytest,
                named.into_iter().chain(site.expanded_variables().iter().map(String::as_str)),
            ),
            site.elsewhere(self.interpreter.toolchain.outside.clone())?,
        ];
        Ok(self.projects.entry(with_comments).or_insert(digest(parts)).clone())
    }

    /// Reads those of `files` that there are.
    fn outline(&mut self, site: &Site<'_>, files: &BTreeSet<String>) -> Result<()> {
        let is_due = |file: &String| {
            file.ends_with(".py") && site.survey.0.contains_key(file) && !self.outlines.contains_key(file)
        };
        if !files.iter().any(is_due) {
            return Ok(());
        }
        let due = BTreeSet::from_iter(files.iter().cloned().chain(all_if_small(site)).filter(is_due));
        for (file, outline) in due.iter().zip(self.interpreter.outlines(site, &bytes_of(site, &due))?) {
            let entry = &site.survey.0[file];
            // One that cannot be outlined may still run.
            let unknown = || Outline { own: Unit::unknown(entry.hash()), ..Outline::default() };
            self.outlines.insert(file.clone(), Rc::new(outline.unwrap_or_else(unknown)));
        }
        Ok(())
    }

    fn facts<'a>(&'a self, site: &'a Site<'_>) -> Facts<'a> {
        Facts {
            modules: &self.modules,
            installed: &self.interpreter.toolchain.modules,
            trusted: &site.settings.trusted,
        }
    }
}

fn python_files<'a>(site: &'a Site<'_>) -> impl Iterator<Item = (&'a str, &'a crate::survey::Entry)> {
    site.survey.files().filter(|(name, _)| name.ends_with(".py"))
}

fn all_if_small(site: &Site<'_>) -> BTreeSet<String> {
    let is_small = python_files(site).map(|(_, entry)| entry.stamp.size()).sum::<u64>() <= SMALL_PROJECT;
    python_files(site).filter(|_| is_small).map(|(name, _)| name.to_owned()).collect()
}

/// What cannot be read is given as something that does not compile.
fn bytes_of(site: &Site<'_>, files: &BTreeSet<String>) -> Vec<Vec<u8>> {
    files.iter().map(|file| site.survey.0.get(file).and_then(|entry| entry.bytes()).unwrap_or(b"(".into())).collect()
}

fn is_setting(name: &str) -> bool {
    regex_is_match!(
        r"(^|/)(\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg|\.python-version|\.env|[^/]+\.lock|pylock[^/]*\.toml|(constraints|requirements)(/?[^/]*)\.(txt|in))$",
        name
    )
}
