//! The key under which a pass is kept. It covers all that the tests can reach, and more where that is unknown.
//!
//! For Python, `reach` follows imports and names. Any other language's tests reach the whole `project`: one file that
//! does not compile fails them all.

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

pub(crate) use self::interpreter::Interpreter;
use self::python::Sources;
use crate::cache::Cache;
use crate::runner::{Runner, Suite};
use crate::survey::{Stamp, Survey};
use crate::yard::Yard;
use crate::{Address, Settings};

/// Files that git ignores, as the tests that wrote them have left them. They count again once someone touches them.
type Outputs = BTreeMap<String, Stamp>;

/// Makes keys for the checkout as it was when this was made.
pub(crate) struct Keys<'a> {
    site: Site<'a>,
    outputs: Outputs,
    /// By the root of a suite.
    pythons: BTreeMap<String, Sources>,
    projects: BTreeMap<Suite, Cover>,
}

struct Site<'a> {
    yard: &'a Yard<'a>,
    cache: &'a Cache,
    settings: &'a Settings,
    survey: Survey,
    /// The folders elsewhere that the project is built from.
    outside: BTreeMap<PathBuf, Survey>,
}

/// What some tests can reach.
#[derive(Debug, Clone)]
pub(crate) struct Cover {
    pub digest: String,
    /// The files whose code counts; `None` for all.
    pub code: Option<BTreeSet<String>>,
    /// Whether all other files count.
    pub has_data: bool,
    /// In words, with the cause.
    pub extent: String,
}

impl<'a> Keys<'a> {
    pub fn new(yard: &'a Yard<'a>, cache: &'a Cache, settings: &'a Settings) -> Result<Self> {
        let mut survey = Survey::of(yard.top(), &settings.unread)?;
        let mut outputs: Outputs = cache.get(&["outputs", &yard.top().to_string_lossy()]).unwrap_or_default();
        outputs.retain(|name, stamp| survey.0.get(name).is_some_and(|entry| entry.stamp == *stamp));
        survey.0.retain(|name, _| !outputs.contains_key(name));
        let site = Site { yard, cache, settings, survey, outside: BTreeMap::new() };
        Ok(Self { site, outputs, pythons: BTreeMap::new(), projects: BTreeMap::new() })
    }

    /// Keys for the checkout as the tests have left it, and the files that have changed meanwhile.
    pub fn after_tests(&self) -> Result<(Self, BTreeSet<String>)> {
        let Site { yard, cache, settings, survey: earlier, .. } = &self.site;
        let mut later = Self::new(yard, cache, settings)?;
        let mut changed = later.site.survey.changed_since(earlier);
        let is_new = |name: &String| !earlier.0.contains_key(name);
        // A lock file that the runner has made is what it ran with.
        changed.retain(|name| !(is_new(name) && regex_is_match!(r"(\.lock|(^|/)go\.sum|\.lock\.json)$", name)));
        let mut written = Vec::from_iter(changed.iter().filter(|it| !symbols::has_symbols(it)).cloned());
        if !written.is_empty() {
            let visible = BTreeSet::from_iter(yard.git().worktree_files()?);
            written.retain(|name| !visible.contains(Path::new(name)));
            later.outputs.extend(
                written.iter().filter_map(|name| Some((name.clone(), later.site.survey.0.remove(name)?.stamp))),
            );
            cache.put(&["outputs", &yard.top().to_string_lossy()], &later.outputs)?;
        }
        // One that was there before may have been read, so it spoils this run, and no later one.
        changed.retain(|name| !(is_new(name) && written.contains(name)));
        Ok((later, changed))
    }

    /// `code` is what the tests are about.
    pub fn cover(&mut self, suite: &Suite, tests: &[Address], code: &[&Address]) -> Result<Cover> {
        if suite.runner == Runner::Pytest {
            let sources = match self.pythons.entry(suite.root.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Sources::of(&self.site, &suite.root)?),
            };
            return sources.cover(&mut self.site, tests, code);
        }
        match self.projects.entry(suite.clone()) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(project::cover(&mut self.site, suite)?).clone()),
        }
    }

    pub fn survey(&self) -> &Survey {
        &self.site.survey
    }

    pub fn survey_mut(&mut self) -> &mut Survey {
        &mut self.site.survey
    }

    pub fn interpreter(&self, root: &str) -> Option<&Interpreter> {
        self.pythons.get(root).map(|sources| &sources.interpreter)
    }

    pub fn outside(&self) -> impl Iterator<Item = &PathBuf> {
        self.site.outside.keys()
    }

    /// A file elsewhere that counts, and that has changed since it was read.
    pub fn changed_outside(&self) -> Result<Option<PathBuf>> {
        for (folder, earlier) in &self.site.outside {
            if let Some(name) = Survey::of(folder, &self.site.settings.unread)?.changed_since(earlier).first() {
                return Ok(Some(folder.join(name)));
            }
        }
        Ok(None)
    }
}

impl Cover {
    pub fn includes(&self, file: &str) -> bool {
        self.code.as_ref().is_none_or(|code| code.contains(file) || (self.has_data && !file.ends_with(".py")))
    }
}

impl Site<'_> {
    /// Of all that is in those of `folders` which lie beside the checkout.
    fn elsewhere(&mut self, folders: impl IntoIterator<Item = PathBuf>) -> Result<String> {
        let top = self.yard.top();
        let mut parts = Vec::new();
        let folders = BTreeSet::from_iter(folders.into_iter().filter_map(|it| it.canonicalize().ok()));
        for folder in folders.into_iter().filter(|it| !it.starts_with(top) && !top.starts_with(it)) {
            if folder.is_file() {
                parts.push(sys::text::sha256(sys::fs::read(&folder)?.unwrap_or_default()));
                continue;
            }
            if !self.outside.contains_key(&folder) {
                self.outside.insert(folder.clone(), Survey::of(&folder, &self.settings.unread)?);
            }
            parts.extend(self.outside[&folder].files().flat_map(|(name, entry)| [name.to_owned(), entry.hash()]));
        }
        Ok(digest(parts))
    }
}
