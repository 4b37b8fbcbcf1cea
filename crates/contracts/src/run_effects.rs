//! Deciding which passes are safe to cache, by what has happened while their tests ran.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::{Result, fs};

use crate::executor::quoted;
use crate::key::{PassKeyBuilder, TestInputs};
use crate::test_plan::{ContractTestPlan, SuiteReports};

/// What happened during a test run that can make its passes unsafe to cache: files that changed meanwhile, and Python
/// files that were imported although the cache key of no passing test covers them.
pub(crate) struct TestRunEffects<'a> {
    /// The key builder for the checkout as the tests have left it, or `None` if the checkout is unchanged.
    pub key_builder: Option<PassKeyBuilder<'a>>,
    /// The checkout's files that were touched during the run, other than the tests' own outputs.
    changed: BTreeSet<String>,
    /// A file outside the checkout that a key covers, and that changed during the run.
    changed_outside: Option<PathBuf>,
    unforeseen_imports: Vec<UnforeseenImport>,
}

/// A file that Python imported during a test run, although it is neither installed nor among the checkout's files that
/// the run's pass keys cover.
struct UnforeseenImport {
    file: PathBuf,
    /// Whether the file lies in a folder outside the checkout that a key of the whole project covers.
    is_on_the_path: bool,
}

impl<'a> TestRunEffects<'a> {
    /// Compares the checkout at `top` with what `key_builder` saw before the run, and the reports' imports with the
    /// plans.
    pub fn of(
        plans: &[ContractTestPlan<'_>],
        reports: &SuiteReports,
        key_builder: &PassKeyBuilder<'a>,
        top: &Path,
    ) -> Result<Self> {
        let all_inputs = Vec::from_iter(plans.iter().flat_map(ContractTestPlan::all_inputs));
        let is_foreseen = |file: &Path| {
            let inside = file.strip_prefix(top).ok().and_then(Path::to_str);
            inside.is_some_and(|name| {
                key_builder.listing().0.contains_key(name) && all_inputs.iter().any(|it| it.includes(name))
            })
        };
        let mut unforeseen_imports = Vec::new();
        for (suite, report) in reports {
            let is_installed =
                |file: &Path| key_builder.interpreter(&suite.root).is_some_and(|it| it.has_installed(file));
            let loaded = report.loaded.iter().map(|file| fs::without_dots(file));
            let unforeseen = |file: PathBuf| UnforeseenImport {
                is_on_the_path: key_builder.outside().any(|it| file.starts_with(it)),
                file,
            };
            unforeseen_imports
                .extend(loaded.filter(|it| !is_installed(it) && !is_foreseen(it) && it.exists()).map(unforeseen));
        }
        let (later, changed) = key_builder.after_tests()?;
        let has_changed = !later.listing().changed_since(key_builder.listing()).is_empty();
        Ok(Self {
            key_builder: has_changed.then_some(later),
            changed,
            changed_outside: key_builder.changed_outside()?,
            unforeseen_imports,
        })
    }

    /// Returns why the pass of the plan `before` must not be cached, or `None` if it may be. `after` is the same
    /// contract's plan, made anew with [`TestRunEffects::key_builder`].
    pub fn reason_not_to_cache(&self, before: &ContractTestPlan<'_>, after: &ContractTestPlan<'_>) -> Option<String> {
        let all_inputs: Vec<&TestInputs> = before.all_inputs().chain(after.all_inputs()).collect();
        let counts = |file: &&String| before.key != after.key || all_inputs.iter().any(|it| it.includes(file));
        let is_whole = all_inputs.iter().all(|it| it.code.is_none());
        if let Some(file) = self.changed.iter().find(counts) {
            let remedy =
                format!("if they only write it: lyx config contracts --set unread={}", quoted(format!("/{file}")));
            return Some(format!("{file} changed while the tests ran, so a pass is not kept; {remedy}"));
        }
        if let Some(file) = &self.changed_outside {
            return Some(format!("{} changed while the tests ran, so a pass is not kept", file.display()));
        }
        let unforeseen = self.unforeseen_imports.iter().find(|it| !(is_whole && it.is_on_the_path))?;
        Some(format!("the tests imported {}, which no key covers, so a pass is not kept", unforeseen.file.display()))
    }
}
