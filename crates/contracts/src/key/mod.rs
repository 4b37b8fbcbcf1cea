//! Computing the key under which a pass is cached: a hash of all that the tests can reach, and of more where that is
//! unknown.
//!
//! For `python`, `reach` follows imports and names, `widening` says what makes that insufficient, and `interpreter`
//! parses the files. Any other language's tests reach the whole `project`, since one file that does not compile fails
//! them all. `environment` adds the variables.

mod environment;
mod interpreter;
mod project;
mod python;
mod reach;
mod widening;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lazy_regex::regex_is_match;
use sys::Result;
use sys::text::digest;

use self::python::PythonSources;
use crate::cache::VerificationCache;
use crate::executor::CommandExecutor;
use crate::listing::{FileListing, FileStamp};
use crate::python_interpreter::PythonInterpreter;
use crate::runner::{TestRunner, TestSuite};
use crate::{CodeAddress, VerifierSettings};

/// The git-ignored files that earlier test runs have written, by path, with the stamps that they were left with. They
/// are no part of a pass key until someone else touches them.
type TestOutputs = BTreeMap<String, FileStamp>;

/// The builder of the hashes that pass keys are made of. It works out what a suite's tests can reach, in the checkout
/// as it was when this builder was made.
pub(crate) struct PassKeyBuilder<'a> {
    context: PassKeyContext<'a>,
    outputs: TestOutputs,
    /// The Python sources of each pytest suite, by the suite's root.
    pythons: BTreeMap<String, PythonSources>,
    /// The inputs of each other suite, which are the whole project whichever tests run.
    projects: BTreeMap<TestSuite, TestInputs>,
}

/// The state that all computations of pass keys share: the checkout's file listing, the settings, the cache, and the
/// executor that queries toolchains.
struct PassKeyContext<'a> {
    executor: &'a CommandExecutor<'a>,
    cache: &'a VerificationCache,
    settings: &'a VerifierSettings,
    listing: FileListing,
    /// The listings of the folders outside the checkout that the project is built from.
    outside: BTreeMap<PathBuf, FileListing>,
}

/// The inputs that can affect the result of some tests (code, data, toolchain and environment variables), as one hash
/// and a description of which files it covers.
#[derive(Debug, Clone)]
pub(crate) struct TestInputs {
    /// The hash of all the inputs.
    pub digest: String,
    /// The source and settings files that count, or `None` if all files of the project do.
    pub code: Option<BTreeSet<String>>,
    /// Whether all files that are not Python count too.
    pub has_data: bool,
    /// Whether the whole project counts because of an installed pytest plugin that the settings do not trust.
    pub is_widened_by_plugin: bool,
    /// What is covered and why, in words for the user.
    pub extent: String,
}

impl<'a> PassKeyBuilder<'a> {
    pub fn new(
        executor: &'a CommandExecutor<'a>,
        cache: &'a VerificationCache,
        settings: &'a VerifierSettings,
    ) -> Result<Self> {
        let mut listing = FileListing::of(executor.top(), &settings.unread)?;
        let mut outputs: TestOutputs = cache.get(&["outputs", &executor.top().to_string_lossy()]).unwrap_or_default();
        outputs.retain(|name, stamp| listing.0.get(name).is_some_and(|entry| entry.stamp == *stamp));
        listing.0.retain(|name, _| !outputs.contains_key(name));
        let context = PassKeyContext { executor, cache, settings, listing, outside: BTreeMap::new() };
        Ok(Self { context, outputs, pythons: BTreeMap::new(), projects: BTreeMap::new() })
    }

    /// Returns a builder for the checkout as the tests have left it, and the files that have changed meanwhile.
    pub fn after_tests(&self) -> Result<(Self, BTreeSet<String>)> {
        let PassKeyContext { executor, cache, settings, listing: earlier, .. } = &self.context;
        let mut later = Self::new(executor, cache, settings)?;
        let mut changed = later.context.listing.changed_since(earlier);
        let is_new = |name: &String| !earlier.0.contains_key(name);
        // A lock file that the runner has made records what it ran with, so it does not count as a change.
        changed.retain(|name| !(is_new(name) && regex_is_match!(r"(\.lock|(^|/)go\.sum|\.lock\.json)$", name)));
        let mut written = Vec::from_iter(changed.iter().filter(|it| !symbols::has_symbols(it)).cloned());
        if !written.is_empty() {
            let visible = BTreeSet::from_iter(executor.git().worktree_files()?);
            written.retain(|name| !visible.contains(Path::new(name)));
            later.outputs.extend(
                written.iter().filter_map(|name| Some((name.clone(), later.context.listing.0.remove(name)?.stamp))),
            );
            cache.put(&["outputs", &executor.top().to_string_lossy()], &later.outputs)?;
        }
        // An output that existed before the run may have been read by it, so it counts as a change for this run only.
        changed.retain(|name| !(is_new(name) && written.contains(name)));
        Ok((later, changed))
    }

    /// Returns the inputs of `tests`, which belong to `suite`. `code` are the implementations that the tests are about.
    pub fn test_inputs(
        &mut self,
        suite: &TestSuite,
        tests: &[CodeAddress],
        code: &[&CodeAddress],
    ) -> Result<TestInputs> {
        if suite.runner == TestRunner::Pytest {
            let sources = match self.pythons.entry(suite.root.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(PythonSources::of(&self.context, &suite.root)?),
            };
            return sources.test_inputs(&mut self.context, tests, code);
        }
        match self.projects.entry(suite.clone()) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(project::test_inputs(&mut self.context, suite)?).clone()),
        }
    }

    pub fn listing(&self) -> &FileListing {
        &self.context.listing
    }

    pub fn listing_mut(&mut self) -> &mut FileListing {
        &mut self.context.listing
    }

    /// Returns the interpreter of the pytest suite in `root`, once that suite's inputs have been asked for.
    pub fn interpreter(&self, root: &str) -> Option<&PythonInterpreter> {
        self.pythons.get(root).map(|sources| &sources.interpreter)
    }

    /// Returns the folders outside the checkout that some key covers.
    pub fn outside(&self) -> impl Iterator<Item = &PathBuf> {
        self.context.outside.keys()
    }

    /// Returns a file outside the checkout that some key covers and that has changed since it was listed, if there is
    /// one.
    pub fn changed_outside(&self) -> Result<Option<PathBuf>> {
        for (folder, earlier) in &self.context.outside {
            if let Some(name) = FileListing::of(folder, &self.context.settings.unread)?.changed_since(earlier).first() {
                return Ok(Some(folder.join(name)));
            }
        }
        Ok(None)
    }
}

impl TestInputs {
    /// Returns whether `file`, a path from the checkout's top, is among the inputs.
    pub fn includes(&self, file: &str) -> bool {
        self.code.as_ref().is_none_or(|code| code.contains(file) || (self.has_data && !file.ends_with(".py")))
    }
}

impl PassKeyContext<'_> {
    /// Returns a hash of all files in those of `folders` that are neither inside nor above the checkout.
    fn hash_outside_folders(&mut self, folders: impl IntoIterator<Item = PathBuf>) -> Result<String> {
        let top = self.executor.top();
        let mut parts = Vec::new();
        let folders = BTreeSet::from_iter(folders.into_iter().filter_map(|it| it.canonicalize().ok()));
        for folder in folders.into_iter().filter(|it| !it.starts_with(top) && !top.starts_with(it)) {
            if folder.is_file() {
                parts.push(sys::text::sha256(sys::fs::read(&folder)?.unwrap_or_default()));
                continue;
            }
            if !self.outside.contains_key(&folder) {
                self.outside.insert(folder.clone(), FileListing::of(&folder, &self.settings.unread)?);
            }
            parts.extend(self.outside[&folder].files().flat_map(|(name, entry)| [name.to_owned(), entry.hash()]));
        }
        Ok(digest(parts))
    }
}
