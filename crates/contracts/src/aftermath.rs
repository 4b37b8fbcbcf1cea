//! Which passes are sure enough to keep, by what has happened while their tests ran.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::{Result, fs};

use crate::claim::{Claim, Reports};
use crate::key::{Cover, Keys};
use crate::yard::quoted;

pub(crate) struct Aftermath<'a> {
    /// For the checkout as the tests have left it; `None` if that is as it was.
    pub keys: Option<Keys<'a>>,
    /// Its files that were touched meanwhile, other than the tests' own outputs.
    changed: BTreeSet<String>,
    changed_outside: Option<PathBuf>,
    strays: Vec<Stray>,
}

/// A file that Python has imported, although no key of the run foresaw it.
struct Stray {
    file: PathBuf,
    /// Whether it lies in a folder elsewhere that a key of the whole project covers.
    is_on_the_path: bool,
}

impl<'a> Aftermath<'a> {
    pub fn of(claims: &[Claim<'_>], reports: &Reports, keys: &Keys<'a>, top: &Path) -> Result<Self> {
        let covers = Vec::from_iter(claims.iter().flat_map(Claim::covers));
        let is_foreseen = |file: &Path| {
            let inside = file.strip_prefix(top).ok().and_then(Path::to_str);
            inside.is_some_and(|name| keys.survey().0.contains_key(name) && covers.iter().any(|it| it.includes(name)))
        };
        let mut strays = Vec::new();
        for (suite, report) in reports {
            let is_installed = |file: &Path| keys.interpreter(&suite.root).is_some_and(|it| it.has_installed(file));
            let loaded = report.loaded.iter().map(|file| fs::without_dots(file));
            let stray = |file: PathBuf| Stray { is_on_the_path: keys.outside().any(|it| file.starts_with(it)), file };
            strays.extend(loaded.filter(|it| !is_installed(it) && !is_foreseen(it) && it.exists()).map(stray));
        }
        let (later, changed) = keys.after_tests()?;
        let has_changed = !later.survey().changed_since(keys.survey()).is_empty();
        Ok(Self { keys: has_changed.then_some(later), changed, changed_outside: keys.changed_outside()?, strays })
    }

    /// Why the pass of `before` is not to be kept. `after` is the same claim by [`Aftermath::keys`].
    pub fn doubt(&self, before: &Claim<'_>, after: &Claim<'_>) -> Option<String> {
        let covers: Vec<&Cover> = before.covers().chain(after.covers()).collect();
        let counts = |file: &&String| before.key != after.key || covers.iter().any(|it| it.includes(file));
        let is_whole = covers.iter().all(|it| it.code.is_none());
        if let Some(file) = self.changed.iter().find(counts) {
            let remedy =
                format!("if they only write it: lyx config contracts --set unread={}", quoted(format!("/{file}")));
            return Some(format!("{file} changed while the tests ran, so a pass is not kept; {remedy}"));
        }
        if let Some(file) = &self.changed_outside {
            return Some(format!("{} changed while the tests ran, so a pass is not kept", file.display()));
        }
        let stray = self.strays.iter().find(|it| !(is_whole && it.is_on_the_path))?;
        Some(format!("the tests imported {}, which no key covers, so a pass is not kept", stray.file.display()))
    }
}
