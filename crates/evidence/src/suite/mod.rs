//! What a change does to the project's tests. It reads lines and indentation, so it serves any language, and it
//! catches accidents and shortcuts, not a determined cheat.
//!
//! `erosion` describes what the change takes from the tests, and `base_tests` says how to put that back, with the
//! files of the `runner` and its entries in `manifests`. `red` is about a bugfix's regression test.

mod base_tests;
mod erosion;
mod manifests;
mod red;
mod runner;
mod source;

use std::path::{Path, PathBuf};

use git::{CommitId, Git};
use sys::Result;

pub use self::base_tests::{Reversal, Reversals};
pub use self::runner::RunnerFiles;
use self::source::{Part, Source};
use crate::Patterns;

/// The files that differ between two commits.
pub struct Suite {
    files: Vec<File>,
}

struct File {
    path: PathBuf,
    /// Whether all of it belongs to the tests.
    is_test: bool,
    is_new: bool,
    is_gone: bool,
    old: Source,
    new: Source,
}

impl Suite {
    /// `tests` are the paths that hold nothing but tests.
    pub fn changed(git: &Git, from: &CommitId, to: &CommitId, tests: &Patterns) -> Result<Self> {
        let paths = git.paths_changed(from, to)?;
        let is_test = tests.matcher();
        let names: Vec<_> = paths.iter().map(PathBuf::as_path).collect();
        let found_in = |commit| git.found_in(commit, &names).map(std::collections::BTreeSet::from_iter);
        let before = found_in(from)?;
        let after = found_in(to)?;
        let texts = git.texts_in(from, &names)?.into_iter().zip(git.texts_in(to, &names)?);
        let file = |(path, (old, new)): (&PathBuf, _)| {
            let is_test = is_test(path);
            let is_new = !before.contains(path);
            let is_gone = !after.contains(path);
            let old = Source::new(old, is_test);
            let new = Source::new(new, is_test);
            File { path: path.clone(), is_test, is_new, is_gone, old, new }
        };
        Ok(Self { files: paths.iter().zip(texts).map(file).collect() })
    }

    /// Whether `commit` has any test: in a file that `tests` names, or inside a source file.
    pub fn has_tests_in(git: &Git, commit: &CommitId, tests: &Patterns) -> Result<bool> {
        let is_test = tests.matcher();
        let files = git.files_in(commit)?;
        for some in files.chunks(100) {
            let texts = git.texts_in(commit, &Vec::from_iter(some.iter().map(PathBuf::as_path)))?;
            let has_a_test = |(path, text): (&PathBuf, Option<String>)| {
                !is_prose(path) && Source::new(text, is_test(path)).lines(Part::Test).next().is_some()
            };
            if some.iter().zip(texts).any(has_a_test) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[cfg(test)]
    fn of(files: &[(&str, &str, &str)]) -> Self {
        let file = |&(path, old, new): &(&str, &str, &str)| {
            let is_test = path.starts_with("tests/");
            let source = |text: &str| Source::new((!text.is_empty()).then(|| text.to_owned()), is_test);
            File {
                path: path.into(),
                is_test,
                is_new: old.is_empty(),
                is_gone: new.is_empty(),
                old: source(old),
                new: source(new),
            }
        };
        Self { files: files.iter().map(file).collect() }
    }
}

/// Such a file may show a test as an example, and has none.
fn is_prose(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["md", "mdx", "rst", "txt"].iter().any(|prose| extension == *prose))
}
