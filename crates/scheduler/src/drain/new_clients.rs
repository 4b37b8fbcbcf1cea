//! Trying a client before a drain relies on it, if its version has not yet completed a step on this machine.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fabric::{FolderContext, Pair};
use loom::Recipe;
use settings::config::Config;
use shuttle::{AgentEngine, AgentEngineName, ClientName, ClientVersion, ModelSpec};
use sys::{Error, ErrorCode, Result};
use task::{TaskDefinition, TaskFlags};

use super::{Drain, REMOTE_POLL_INTERVAL, turn};

/// The tiny steps that have failed in this drain, so that each is paid for once, and not once for every task.
#[derive(Default)]
pub(super) struct FailedClients(BTreeMap<Trial, Failure>);

/// What a tiny step was tried with. Its failure says nothing about other models or edited settings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Trial {
    version: ClientVersion,
    models: Vec<String>,
    configuration_hash: String,
}

/// The last failure of a [`Trial`].
struct Failure {
    error: Error,
    at: Instant,
    /// How long the failure stands. The user may log in meanwhile. It doubles each time, since a trial costs money.
    lasts: Duration,
}

impl FailedClients {
    /// Has each client that the task may use with `flags` do a tiny step, unless its version is proven. Fails if one
    /// does not work that is some role's first choice, and not only a fallback.
    pub fn require_working(&mut self, drain: &Drain<'_>, pair: &Pair, flags: TaskFlags) -> Result<()> {
        let config = Config::load(Some(drain.hub))?;
        let (recipe, flags) = recipe_and_flags(pair, flags)?;
        let selection = loom::model_selection_for(&flags, &config, &recipe);
        let rows = || recipe.graph.rows().iter().map(|row| row.name.0.as_str());
        let models = selection.models_of_clients(rows());
        for name in ClientName::all().map(AgentEngineName::Client) {
            let models = Vec::from_iter(models.iter().filter(|spec| spec.engine == name).cloned());
            if models.is_empty() {
                continue;
            }
            let version = AgentEngine::find(name, &config.shuttle.settings, drain.machine)?.client_version()?;
            let Some(version) = version.filter(|version| !version.is_proven(drain.machine)) else { continue };
            match self.try_client(drain, version, &models) {
                Err(error) if !selection.is_a_first_choice(name, rows()) => {
                    log::warn!("{error}; it is only a fallback")
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// Runs the tiny step, unless it has just failed. A usage limit is no failure: the task then waits for it, or turns
    /// to a fallback, as it would have.
    fn try_client(&mut self, drain: &Drain<'_>, version: ClientVersion, models: &[ModelSpec]) -> Result<()> {
        let Drain { machine, hub, interrupt, .. } = drain;
        let title = version.client.title();
        let trial = Trial {
            version,
            models: models.iter().map(ToString::to_string).collect(),
            configuration_hash: turn::configuration_hash(hub),
        };
        let earlier = self.0.get(&trial);
        if let Some(failure) = earlier.filter(|failure| failure.at.elapsed() < failure.lasts) {
            return Err(failure.error.clone());
        }
        let lasts = earlier.map_or(REMOTE_POLL_INTERVAL, |failure| failure.lasts * 2);
        match solo::run_live_check(machine, &FolderContext::of(&hub.prime)?, models, interrupt) {
            Ok(used) => log::info!("this {title} is new here, and has done a tiny step for {}", used.cost),
            Err(error) if error.code == ErrorCode::Waiting => log::warn!("this {title} cannot be tried yet: {error}"),
            Err(error) if error.code == ErrorCode::Paused => {}
            Err(error) => {
                let message = format!("this {title} is new here, and has failed a tiny step: {error}");
                let error = Error { message, ..error }.hint("to try it again: lyx doctor --live");
                self.0.insert(trial, Failure { error: error.clone(), at: Instant::now(), lasts });
                return Err(error);
            }
        }
        Ok(())
    }
}

/// Returns the task's recipe and all of its flags, once `flags` are given to it.
fn recipe_and_flags(pair: &Pair, flags: TaskFlags) -> Result<(Recipe, TaskFlags)> {
    let begun = pair.snapshot().ok().and_then(|weft| weft.load::<TaskDefinition>(TaskDefinition::PATH).ok()?);
    let name = flags.recipe.clone().unwrap_or(recipes::DEFAULT.to_owned());
    Ok(match begun {
        Some(task) => (loom::recipe_of(pair)?, flags.overriding(task.flags)),
        None => (Recipe::find(&name, Some(&pair.hub), &pair.hub.prime)?, flags),
    })
}
