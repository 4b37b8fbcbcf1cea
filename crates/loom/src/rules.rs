//! Working out what holds for one task, from the settings, its flags and its recipe.

use std::collections::BTreeMap;

use fabric::Hub;
use knowledge::{Contracts, Knowledge};
use recipe::Descriptor;
use records::RecordStore;
use settings::config::Config;
use shuttle::{AgentEngineName, ModelScope, ModelSelection, Role};
use sys::Machine;
use task::{Flags, Gating, Rules};

use crate::Recipe;

/// The rules that a task with these flags and this recipe gets from the settings.
pub fn rules_for(config: &Config, flags: &Flags, recipe: &Recipe, hub: Option<&Hub>) -> Rules {
    let row = recipe.implementing_row().map(|row| row.name.to_string()).unwrap_or_default();
    let casting = casting_for(flags, config, recipe);
    let local = casting.local_model_for(&row).and(hub).map(|_| config.small);
    // Beside a local model, the larger one gets single cards, and seldom.
    let engine = casting.models_for(Role::Implement, &row).first().map(|spec| spec.engine).filter(|_| local.is_none());
    // A person attends to one agent at a time, and so does a local server.
    let runs_alone = engine.is_some_and(|it| it != AgentEngineName::Manual) && flags.interactive != Some(true);
    let webster = task::Limits {
        batch: if engine.is_some_and(AgentEngineName::is_client) { config.webster.batch } else { 1 },
        master: config.webster.master && engine.is_some_and(AgentEngineName::can_fork_sessions),
        lanes: flags.lanes.filter(|_| runs_alone && hub.is_some()).unwrap_or(1),
        local,
        ..config.webster
    };
    let checks = &config.evidence;
    let rubrics = Vec::from_iter(recipe.code_reviews().map(|(_, it)| it.to_owned()));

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
        checks: recipe.descriptors().filter_map(|row| row.gate_command.clone()).collect(),
        approval_row: recipe.first_row(Descriptor::approves_code).map(|row| row.name.clone()),
        never_lands: !recipe.lands(),
        is_audited: true,
        is_probed: checks.probe,
    };
    Rules {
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
/// The hub's models, under those of the recipe's rows, under those of these flags.
pub fn casting_for(flags: &Flags, config: &Config, recipe: &Recipe) -> ModelSelection {
    let engine = flags.engine.or(flags.agent_cmd.as_ref().map(|_| AgentEngineName::Command));
    let roles = Role::WITH_OWN_MODEL.map(|role| (ModelScope::Role(role), role.to_string()));
    let typed = [(ModelScope::All, Flags::ALL_ROLES.to_owned())].into_iter().chain(roles);
    let typed = typed.filter_map(|(layer, name)| Some((layer, flags.models.get(&name)?.parse().ok()?)));
    let mut casting = config.casting.clone();
    casting
        .layers
        .extend(recipe.models.iter().cloned().chain(engine.map(|it| (ModelScope::All, it.into()))).chain(typed));
    casting
}

/// The hub's records and contracts, for a run.
pub fn knowledge_of(machine: &Machine, hub: &Hub, config: &Config) -> Knowledge {
    let contracts = Contracts { library: RecordStore::of(hub), verifier: config.contracts.verifier(machine, hub) };
    Knowledge { records: Some(config.records.delivery(hub)), contracts: Some(contracts) }
}
