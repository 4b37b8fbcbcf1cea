//! Verifying contracts: running the tests that have not passed with their present inputs, and caching the passes that
//! are safe to keep.

use std::collections::{BTreeMap, BTreeSet};

use sys::{Machine, Result};

use crate::executor::CommandExecutor;
use crate::key::PassKeyBuilder;
use crate::run_effects::TestRunEffects;
use crate::runner::{SuiteRequest, TestRunner, shares_target_folder};
use crate::test_plan::{ContractTestPlan, SuiteReports, TestPlanner, VerificationProblem, relative_to_suite};
use crate::verdict::summary;
use crate::{
    Contract, ContractGraph, ContractStatus, ContractVerdict, ContractVerdictStatus, PassStore, VerificationContext,
    VerificationReport, VerificationState, VerifierSettings,
};

/// The service that verifies contracts by running their tests. It caches each pass, and skips the tests whose inputs
/// have not changed since they passed.
#[derive(Clone)]
pub struct ContractVerifier {
    pub machine: Machine,
    pub settings: VerifierSettings,
    pub passes: PassStore,
}

impl ContractVerifier {
    /// Returns the status of every contract in `graph`. It runs no test, and caches nothing.
    pub fn statuses(&self, graph: &ContractGraph, context: VerificationContext<'_>) -> Result<Vec<ContractStatus>> {
        let executor = CommandExecutor::new(context, &self.machine)?;
        let cache = self.passes.clone().read_only().cache;
        let mut key_builder = PassKeyBuilder::new(&executor, &cache, &self.settings)?;
        let planner = TestPlanner { graph, settings: &self.settings, passes: &self.passes, top: executor.top() };
        let status = |contract: &Contract| {
            let plan = planner.plan(contract, &mut key_builder)?;
            let is_widened_by_plugin =
                plan.as_ref().is_ok_and(|plan| plan.suites.values().any(|(_, inputs)| inputs.is_widened_by_plugin));
            let (state, detail, key) = match plan {
                _ if contract.tests.is_empty() && contract.implementation.is_none() => {
                    (VerificationState::SpecOnly, String::new(), None)
                }
                Ok(ContractTestPlan { suites, key, .. }) => {
                    let state = if self.passes.has(&contract.name, &key) {
                        VerificationState::Verified
                    } else {
                        VerificationState::Stale
                    };
                    (state, Vec::from_iter(suites.into_values().map(|(_, inputs)| inputs.extent)).join("; "), Some(key))
                }
                Err(problem) => (VerificationState::Error, problem.why().to_owned(), None),
            };
            Ok(ContractStatus {
                name: contract.name.clone(),
                hash: contract.hash(),
                state,
                detail,
                is_widened_by_plugin,
                inferred: graph.unreviewed_basis_of(contract),
                key,
            })
        };
        graph.all().map(status).collect()
    }

    /// Verifies `contracts`, by running the tests of those that have no cached pass. With `is_fresh`, earlier passes do
    /// not count.
    pub fn verify(
        &self,
        graph: &ContractGraph,
        contracts: &[&Contract],
        is_fresh: bool,
        context: VerificationContext<'_>,
    ) -> Result<VerificationReport> {
        let executor = CommandExecutor::new(context, &self.machine)?;
        let mut key_builder = PassKeyBuilder::new(&executor, &self.passes.cache, &self.settings)?;
        let planner = TestPlanner { graph, settings: &self.settings, passes: &self.passes, top: executor.top() };
        let mut verified = VerificationReport::default();
        let mut problems = BTreeMap::new();
        let mut misses = Vec::new();
        for contract in contracts {
            match planner.plan(contract, &mut key_builder)? {
                Ok(ContractTestPlan { key, .. }) if !is_fresh && self.passes.has(&contract.name, &key) => {
                    verified.keys.push((contract.name.clone(), key));
                }
                Ok(plan) => misses.push(plan),
                Err(problem) => drop(problems.insert(&contract.name, problem)),
            }
        }
        if !misses.is_empty() {
            let reports = self.run(&misses, &executor, &mut key_builder)?;
            let mut effects = TestRunEffects::of(&misses, &reports, &key_builder, executor.top())?;
            let mut notes = BTreeSet::new();
            for plan @ ContractTestPlan { contract, .. } in &misses {
                if let Some(problem) = plan.worst_problem(&reports, &self.settings.runners) {
                    self.passes.withdraw(&contract.name, &plan.key)?;
                    problems.insert(&contract.name, problem);
                    continue;
                }
                let again =
                    effects.key_builder.as_mut().map(|key_builder| planner.plan(contract, key_builder)).transpose()?;
                let after = again.as_ref().and_then(|it| it.as_ref().ok()).unwrap_or(plan);
                match effects.reason_not_to_cache(plan, after) {
                    Some(note) => drop(notes.insert(note)),
                    None => {
                        self.passes.keep(&after.key)?;
                        verified.keys.push((contract.name.clone(), after.key.clone()));
                    }
                }
            }
            verified.notes.extend(notes);
            self.passes.cache.prune()?;
        }
        let verdict = |contract: &&Contract| {
            let has_run = misses.iter().any(|it| it.contract.name == contract.name);
            let problem = problems.remove(&contract.name);
            ContractVerdict {
                name: contract.name.clone(),
                status: problem.as_ref().map_or(
                    if has_run { ContractVerdictStatus::Pass } else { ContractVerdictStatus::CachedPass },
                    VerificationProblem::status,
                ),
                summary: problem.as_ref().map(|it| summary(it.why())),
                inferred: graph.unreviewed_basis_of(contract),
                is_untested: matches!(problem, Some(VerificationProblem::Untested(_))),
            }
        };
        Ok(VerificationReport { results: contracts.iter().map(verdict).collect(), ..verified })
    }

    /// Runs the tests of `misses`, the plans without a cached pass, with one command for each suite.
    fn run(
        &self,
        misses: &[ContractTestPlan<'_>],
        executor: &CommandExecutor<'_>,
        key_builder: &mut PassKeyBuilder<'_>,
    ) -> Result<SuiteReports> {
        let mut due = BTreeMap::<_, BTreeSet<_>>::new();
        let mut reports = SuiteReports::new();
        for (suite, (tests, _)) in misses.iter().flat_map(|plan| &plan.suites) {
            due.entry(suite).or_default().extend(tests.iter().map(|test| relative_to_suite(test, suite)));
        }
        if due.keys().any(|suite| suite.runner.trusts_times()) {
            // Cargo would take another worktree's build for this one's.
            let is_shared =
                due.keys().any(|suite| suite.runner == TestRunner::Cargo) && shares_target_folder(executor)?;
            key_builder.listing_mut().touch_outdated(executor.top(), |name| is_shared && name.ends_with(".rs"))?;
        }
        for (suite, tests) in due {
            log::info!("running {} with {}", sys::text::count(tests.len(), "test"), suite.name(&self.settings.runners));
            let request = SuiteRequest {
                executor,
                listing: key_builder.listing(),
                cache: &self.passes.cache,
                root: &suite.root,
                tests: &Vec::from_iter(tests),
            };
            reports.extend(
                suite
                    .run(&request, key_builder.interpreter(&suite.root), &self.settings.runners)?
                    .map(|it| (suite.clone(), it)),
            );
        }
        Ok(reports)
    }
}
