//! Trying a client before a drain relies on it, if its version has not yet completed a step on this machine.

use std::collections::BTreeMap;

use fabric::{FolderContext, Pair};
use loom::Recipe;
use settings::config::Config;
use shuttle::{AgentEngine, AgentEngineName, ClientName, ClientVersion, ModelSpec};
use sys::{Error, ErrorCode, Result};
use task::{TaskDefinition, TaskFlags};

use super::Drain;

/// The versions of clients that have failed their tiny step in this drain, so that each is paid for once.
#[derive(Default)]
pub(super) struct FailedClients(BTreeMap<ClientVersion, Error>);

impl FailedClients {
    /// Has each client that the task may use with `flags` do a tiny step, unless its version is proven. A usage limit is
    /// no failure: the task then waits for it, or turns to a fallback, as it would have.
    pub fn require_working(&mut self, drain: &Drain<'_>, pair: &Pair, flags: TaskFlags) -> Result<()> {
        let Drain { machine, hub, interrupt, .. } = drain;
        let config = Config::load(Some(hub))?;
        let models = models_of_task(pair, flags, &config)?;
        for name in ClientName::all().map(AgentEngineName::Client) {
            let models = Vec::from_iter(models.iter().filter(|spec| spec.engine == name).cloned());
            if models.is_empty() {
                continue;
            }
            let version = AgentEngine::find(name, &config.shuttle.settings, machine)?.client_version()?;
            let Some(version) = version.filter(|version| !version.is_proven(machine)) else { continue };
            self.0.get(&version).cloned().map_or(Ok(()), Err)?;
            let title = version.client.title();
            match solo::run_live_check(machine, &FolderContext::of(&hub.prime)?, &models, interrupt) {
                Ok(used) => log::info!("this {title} is new here, and has done a tiny step for {}", used.cost),
                Err(error) if error.code == ErrorCode::Waiting => {
                    log::warn!("this {title} cannot be tried yet: {error}")
                }
                Err(error) => {
                    let message = format!("this {title} is new here, and has failed a tiny step: {error}");
                    let error = Error { message, ..error }.hint("to try it again: lyx doctor --live");
                    return Err(self.0.entry(version).or_insert(error).clone());
                }
            }
        }
        Ok(())
    }
}

/// Returns the clients' models that the task may use, once `flags` are given to it.
fn models_of_task(pair: &Pair, flags: TaskFlags, config: &Config) -> Result<Vec<ModelSpec>> {
    let begun = pair.snapshot().ok().and_then(|weft| weft.load::<TaskDefinition>(TaskDefinition::PATH).ok()?);
    let name = flags.recipe.clone().unwrap_or(recipes::DEFAULT.to_owned());
    let (recipe, flags) = match begun {
        Some(task) => (loom::recipe_of(pair)?, flags.overriding(task.flags)),
        None => (Recipe::find(&name, Some(&pair.hub), &pair.hub.prime)?, flags),
    };
    let rows = recipe.graph.rows().iter().map(|row| row.name.0.as_str());
    Ok(loom::model_selection_for(&flags, config, &recipe).models_of_clients(rows))
}
