//! The inputs of tests that pytest runs.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use lazy_regex::{regex, regex_is_match};
use sys::Result;
use sys::text::digest;

use super::reach::{ImportContext, PythonCodeUnit, PythonModuleIndex, PythonOutline, PythonReach};
use super::widening::{ReachWidening, ReachWidth};
use super::{PassKeyContext, TestInputs};
use crate::CodeAddress;
use crate::python_interpreter::PythonInterpreter;
use crate::runner::{TestRunner, ending_of, folders_above};

/// Up to this many bytes, all of a project's sources are outlined at once. Beyond that, only those that are reached.
const SMALL_PROJECT: u64 = 256 << 10;

/// A project's Python files and pytest settings as one interpreter sees them, from which the inputs of pytest's tests
/// are computed. It keeps outlines and hashes from one contract to the next.
pub(super) struct PythonSources {
    pub interpreter: PythonInterpreter,
    modules: PythonModuleIndex,
    /// The files that pytest itself would import in the place of an installed module.
    shadows: Vec<String>,
    /// The files that have been outlined so far, by path.
    outlines: HashMap<String, Rc<PythonOutline>>,
    /// The files that configure pytest or pin packages, each as its path, its hash and its text. The text is empty for
    /// a file that cannot configure pytest.
    settings: Vec<(String, String, String)>,
    /// The hash of all files that are not Python, once it has been computed.
    data: Option<String>,
    /// The hashes of the whole project that have been computed, by whether comments count.
    projects: HashMap<bool, String>,
}

impl PythonSources {
    pub fn of(context: &PassKeyContext<'_>, root: &str) -> Result<Self> {
        let mut modules = PythonModuleIndex::default();
        context
            .listing
            .files()
            .filter(|(name, _)| ["py", "pyc", "pyx", "so"].contains(&ending_of(name)))
            .for_each(|(name, _)| modules.add(name));
        let settings = context.listing.files().filter(|(name, _)| is_setting(name)).map(|(name, entry)| {
            let is_pytests =
                name.ends_with(".ini") || name.ends_with(".cfg") || regex_is_match!(r"py(project|test)\.toml$", name);
            let text = is_pytests.then(|| entry.text()).flatten().unwrap_or_default();
            let lines =
                text.lines().map(str::trim_end).filter(|it| !it.is_empty() && !it.trim_start().starts_with(['#', ';']));
            (name.to_owned(), if text.is_empty() { entry.hash() } else { digest(lines) }, text)
        });
        let interpreter = PythonInterpreter::find(context, root, || bytes_of(context, &all_if_small(context)))?;
        let hides = |name: &&str| {
            let module =
                name.strip_prefix(root).and_then(|it| it.strip_suffix("/__init__.py").or(it.strip_suffix(".py")));
            module.is_some_and(|module| interpreter.toolchain.modules.contains(module))
        };
        let shadows = python_files(context).map(|(name, _)| name).filter(hides).map(String::from).collect();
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

    /// Returns the inputs of `tests`. `code` are the implementations that the tests are about.
    pub fn test_inputs(
        &mut self,
        context: &mut PassKeyContext<'_>,
        tests: &[CodeAddress],
        code: &[&CodeAddress],
    ) -> Result<TestInputs> {
        let folders = BTreeSet::from_iter(tests.iter().flat_map(|test| folders_above(&test.path)));
        let is_above = |name: &str| {
            folders_above(name).next().is_some_and(|it| folders.contains(it)) || name.contains("requirements/")
        };
        let settings = Vec::from_iter(self.settings.iter().filter(|(name, ..)| is_above(name)).cloned());
        let mut reach = PythonReach::default();
        folders.iter().for_each(|folder| reach.load(&format!("{folder}conftest.py")));
        settings.iter().for_each(|(name, _, text)| self.apply_pytest_settings(context, &mut reach, name, text));
        self.follow(context, &mut reach, tests, code)?;

        let ReachWidening { width, reads } = reach.widening;
        let mut parts = vec![self.interpreter.toolchain.identity.clone()];
        parts.extend(settings.iter().flat_map(|(name, hash, _)| [name.clone(), hash.clone()]));
        if reads {
            let other =
                context.listing.0.iter().map(|(name, it)| {
                    format!("{name} {}", if name.ends_with(".py") { String::new() } else { it.hash() })
                });
            parts.push(self.data.get_or_insert_with(|| digest(other)).clone());
        }
        if width >= ReachWidth::Project {
            parts.push(self.project(context, width == ReachWidth::Text)?);
        } else {
            parts.extend([digest(reach.parts()), context.environment(TestRunner::Pytest, reach.mentions())]);
        }
        let extent = match width {
            ReachWidth::Names => "what it names",
            ReachWidth::Modules => "what it imports",
            ReachWidth::Project => "the project",
            ReachWidth::Text => "the project with its comments",
        };
        let data = if reads && width < ReachWidth::Project { ", and all data" } else { "" };
        let files = reach.files().cloned().chain(settings.into_iter().map(|(name, ..)| name));
        Ok(TestInputs {
            digest: digest(parts),
            code: (width < ReachWidth::Project).then(|| files.collect()),
            has_data: reads,
            is_widened_by_plugin: reach.is_widened_by_plugin && width == ReachWidth::Project,
            extent: format!("{extent}{data}{}{}", if reach.cause.is_empty() { "" } else { ": " }, reach.cause),
        })
    }

    /// Adds to `reach` the fixtures and plugins that pytest's settings name. `name` and `text` are those of a settings
    /// file.
    fn apply_pytest_settings(&self, context: &PassKeyContext<'_>, reach: &mut PythonReach, name: &str, text: &str) {
        let sections = regex!(r"(?ms)^\s*\[(?:tool[.:])?pytest[\w.]*\](.*?)(?:^\[|\z)").captures_iter(text);
        for section in sections.filter_map(|found| Some(found.get(1)?.as_str())) {
            regex!(r"\w+").find_iter(section).for_each(|word| reach.mention(word.as_str()));
            for plugin in
                regex!(r#"[\s"']-p[\s"',]*([\w.]+)(:)?"#).captures_iter(section).filter(|it| it.get(2).is_none())
            {
                reach.import(&self.import_context(context), &plugin[1], name, true);
            }
            if section.contains("--doctest") {
                reach.widen(ReachWidening::PROJECT, || format!("{name} turns doctests on"));
            }
        }
    }

    /// Follows imports and names from `tests` and `code`, until `reach` holds all that they can run.
    fn follow(
        &mut self,
        context: &PassKeyContext<'_>,
        reach: &mut PythonReach,
        tests: &[CodeAddress],
        code: &[&CodeAddress],
    ) -> Result<()> {
        for plugin in &self.interpreter.toolchain.plugins {
            if ReachWidening::of_module(plugin, &context.settings.trusted).width >= ReachWidth::Project {
                reach.is_widened_by_plugin |= reach.widening.width < ReachWidth::Project;
                reach.widen(ReachWidening::PROJECT, || format!("the plugin {plugin} is installed"));
            }
        }
        reach.import(&self.import_context(context), "sitecustomize", "", false);
        self.shadows.iter().for_each(|file| reach.load(file));
        for CodeAddress { path, name } in tests.iter().chain(code.iter().copied()) {
            name.split('[').take(1).flat_map(|it| it.split([':', '.'])).for_each(|part| reach.mention(part));
            if !path.ends_with(".py") {
                reach.widen(ReachWidening::PROJECT, || format!("{path} is not Python"));
            } else if name.is_empty() {
                self.outline(context, &[path.clone()].into())?;
                self.outlines.get(path).inspect(|outline| reach.reach_whole_file(path, outline));
            }
            reach.load(path);
        }
        while !reach.unread.is_empty() {
            let files = std::mem::take(&mut reach.unread);
            self.outline(context, &files)?;
            for (file, outline) in files.iter().filter_map(|file| self.outlines.get_key_value(file)) {
                reach.read(&self.import_context(context), file, outline.clone());
            }
            reach.follow_names(&self.import_context(context));
        }
        Ok(())
    }

    /// Returns a hash of all Python files, in the checkout and elsewhere on the interpreter's path, and of the
    /// environment variables that they name.
    fn project(&mut self, context: &mut PassKeyContext<'_>, with_comments: bool) -> Result<String> {
        if let Some(known) = self.projects.get(&with_comments) {
            return Ok(known.clone());
        }
        let files = BTreeSet::from_iter(python_files(context).map(|(name, _)| name.to_owned()));
        self.outline(context, &files)?;
        let outlines = || files.iter().filter_map(|file| self.outlines.get(file));
        let units = || outlines().flat_map(|it| it.units.iter().chain([&it.own]));
        let named = BTreeSet::from_iter(units().flat_map(PythonCodeUnit::mentions).map(String::as_str));
        let shape = |it: &Rc<PythonOutline>| {
            digest(it.units.iter().flat_map(|it| [&it.name, &it.hash]).chain([&it.own.hash, &it.documents]))
        };
        let parts = [
            if with_comments {
                digest(python_files(context).map(|(_, entry)| entry.hash()))
            } else {
                digest(outlines().map(shape))
            },
            context.environment(
                TestRunner::Pytest,
                named.into_iter().chain(context.expanded_variables().iter().map(String::as_str)),
            ),
            context.hash_outside_folders(self.interpreter.toolchain.outside.clone())?,
        ];
        Ok(self.projects.entry(with_comments).or_insert(digest(parts)).clone())
    }

    /// Outlines those of `files` that exist and have no outline yet.
    fn outline(&mut self, context: &PassKeyContext<'_>, files: &BTreeSet<String>) -> Result<()> {
        let is_due = |file: &String| {
            file.ends_with(".py") && context.listing.0.contains_key(file) && !self.outlines.contains_key(file)
        };
        if !files.iter().any(is_due) {
            return Ok(());
        }
        let due = BTreeSet::from_iter(files.iter().cloned().chain(all_if_small(context)).filter(is_due));
        for (file, outline) in due.iter().zip(self.interpreter.outlines(context, &bytes_of(context, &due))?) {
            let entry = &context.listing.0[file];
            // A file that cannot be outlined may still run.
            let unknown = || PythonOutline { own: PythonCodeUnit::unknown(entry.hash()), ..PythonOutline::default() };
            self.outlines.insert(file.clone(), Rc::new(outline.unwrap_or_else(unknown)));
        }
        Ok(())
    }

    fn import_context<'a>(&'a self, context: &'a PassKeyContext<'_>) -> ImportContext<'a> {
        ImportContext {
            modules: &self.modules,
            installed: &self.interpreter.toolchain.modules,
            trusted: &context.settings.trusted,
        }
    }
}

fn python_files<'a>(
    context: &'a PassKeyContext<'_>,
) -> impl Iterator<Item = (&'a str, &'a crate::listing::ListedFile)> {
    context.listing.files().filter(|(name, _)| name.ends_with(".py"))
}

/// Returns all Python files if the project is small enough to outline at once, and otherwise none.
fn all_if_small(context: &PassKeyContext<'_>) -> BTreeSet<String> {
    let is_small = python_files(context).map(|(_, entry)| entry.stamp.size()).sum::<u64>() <= SMALL_PROJECT;
    python_files(context).filter(|_| is_small).map(|(name, _)| name.to_owned()).collect()
}

/// Returns the content of each file. One that cannot be read is given as something that does not compile.
fn bytes_of(context: &PassKeyContext<'_>, files: &BTreeSet<String>) -> Vec<Vec<u8>> {
    files
        .iter()
        .map(|file| context.listing.0.get(file).and_then(|entry| entry.bytes()).unwrap_or(b"(".into()))
        .collect()
}

/// Returns whether the file `name` configures pytest or its environment, or pins packages.
fn is_setting(name: &str) -> bool {
    regex_is_match!(
        r"(^|/)(\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg|\.python-version|\.env|[^/]+\.lock|pylock[^/]*\.toml|(constraints|requirements)(/?[^/]*)\.(txt|in))$",
        name
    )
}
