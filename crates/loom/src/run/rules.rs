//! The settings that decide a run's course.

use std::collections::BTreeMap;
use std::time::Duration;

use evidence::{PathRules, Patterns, Policy};
use fabric::Hub;
use landing::Style;
use serde::{Deserialize, Serialize};
use shed::{Row, RowName};
use shuttle::{EngineName, Role};

use crate::config::Config;
use crate::recipe::Work;
use crate::{Flags, Recipe};

/// They are taken from the config each time that the task is run, and recorded,
/// so that a replay goes by the ones that held then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub attempts: u32,
    pub setup: Option<String>,
    pub check_timeout: Duration,
    pub webster: webster::Limits,
    pub mends: u32,
    #[serde(default)]
    pub gates: Gating,
    /// The texts of the recipes that a `Route` row may choose from, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, String>,
}

/// What the config adds to the flags about what a change owes. The default is what version 1 went by.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gating {
    pub fast: Option<String>,
    pub reruns: u32,
    pub tests: Patterns,
    pub regression: Option<String>,
    pub paths: PathRules,
    pub release: Option<String>,
    pub approval: Policy,
    /// Those by which the code is judged.
    pub rubrics: Vec<String>,
    pub style: Style,
    pub summary: bool,
    /// The commands of the recipe's rows that are gates.
    #[serde(default)]
    pub checks: Vec<String>,
    /// A row that has a person approve the code.
    #[serde(default)]
    pub approval_row: Option<RowName>,
    #[serde(default)]
    pub never_lands: bool,
    /// Whether a pass is audited. It is false only in the terms of steps that release 0.1.0 has recorded.
    #[serde(default)]
    pub is_audited: bool,
    #[serde(default)]
    pub is_probed: bool,
}

impl Rules {
    pub fn of(config: &Config, flags: &Flags, recipe: &Recipe, hub: Option<&Hub>) -> Self {
        let row = recipe.first_with(&Work::Webster).map(|row| row.name.to_string()).unwrap_or_default();
        let casting = flags.casting(config, recipe);
        let local = casting.local(&row).and(hub).map(|_| config.small);
        // Beside a local model, the larger one gets single cards, and seldom.
        let engine = casting.cast(Role::Implement, &row).first().map(|spec| spec.engine).filter(|_| local.is_none());
        // A person attends to one agent at a time, and so does a local server.
        let runs_alone = engine.is_some_and(|it| it != EngineName::Manual) && flags.interactive != Some(true);
        let webster = webster::Limits {
            batch: if engine.is_some_and(EngineName::is_client) { config.webster.batch } else { 1 },
            master: config.webster.master && engine == Some(EngineName::Claude),
            lanes: flags.lanes.filter(|_| runs_alone && hub.is_some()).unwrap_or(1),
            local,
            ..config.webster
        };
        let checks = &config.evidence;
        let rubrics = Vec::from_iter(recipe.code_reviews().map(|(_, it)| it.to_owned()));
        let gate_of = |row: &Row<Work>| match &row.work {
            Work::Shell(script) if script.is_a_gate => Some(script.command.clone()),
            _ => None,
        };
        let approves_code = |row: &&Row<Work>| matches!(&row.work, Work::Approval(it) if it.subject.is_none());
        let gates = Gating {
            fast: checks.fast.clone(),
            reruns: checks.reruns,
            tests: checks.tests.clone(),
            regression: checks.regression.clone(),
            paths: config.risk.paths.clone(),
            release: config.risk.release.clone(),
            approval: config.approval.clone(),
            rubrics: if rubrics.is_empty() { vec![burler::CODE_RUBRIC.to_owned()] } else { rubrics },
            style: config.landing.style,
            summary: config.landing.summary,
            checks: recipe.graph.rows().iter().filter_map(gate_of).collect(),
            approval_row: recipe.graph.rows().iter().find(approves_code).map(|row| row.name.clone()),
            never_lands: !recipe.lands(),
            is_audited: true,
            is_probed: checks.probe,
        };
        Self {
            attempts: config.shuttle.settings.attempts,
            setup: checks.setup.clone(),
            check_timeout: checks.timeout,
            webster,
            mends: config.landing.mends,
            gates,
            choices: if recipe.is_a_router() {
                Recipe::choices(hub, config.shuttle.settings.local.model.is_some())
            } else {
                BTreeMap::new()
            },
        }
    }
}
