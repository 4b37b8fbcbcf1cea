//! Loads the settings: all that a run needs, or one module for a command that needs no more.

use evidence::{ApprovalPolicy, CheckerSettings};
use fabric::{Hub, RemoteTiming};
use shuttle::{ModelSelection, PriceList};
use sys::Result;

use crate::config::declare::SettingsStruct;
use crate::config::files::ModuleFiles;
use crate::config::module::Module;
use crate::config::modules::agents::{Agents, AliasesConfig, LocalConfig, ModelsConfig, ShuttleConfig, WebsterConfig};
use crate::config::modules::contracts::{Contracts, ContractsConfig};
use crate::config::modules::gates::{ApprovalConfig, Checks, ConfinementConfig, Github, Landings, RiskConfig, Risks};
use crate::config::modules::hub::{FabricConfig, Fleet, Notify, Tools};
use crate::config::modules::records::Records;
use crate::config::modules::spending::{Caps, PricesConfig};

/// All the settings that a run needs, read from the files of a hub and of its user, and checked.
pub struct Config {
    pub shuttle: Agents,
    /// Which model does which step, from the modules `shuttle`, `models` and `aliases`.
    pub casting: ModelSelection,
    /// The limits within which a card goes to the local model, from the `local` module.
    pub small: task::Small,
    pub prices: PriceList,
    pub caps: Caps,
    pub evidence: Checks,
    /// How many checks run at once and in which sandbox, from the modules `evidence` and `confinement`.
    pub conditions: CheckerSettings,
    pub risk: Risks,
    pub approval: ApprovalPolicy,
    pub webster: task::Limits,
    pub landing: Landings,
    pub github: Github,
    pub records: Records,
    pub contracts: Contracts,
}

impl Config {
    /// Loads the settings of `hub`, or without one the user's own over the defaults. Fails with the faults of the first
    /// module that has any.
    pub fn load(hub: Option<&Hub>) -> Result<Self> {
        [Module::Fabric, Module::Notify].into_iter().try_for_each(|module| module.check(hub))?;
        let shuttle: ShuttleConfig = load(hub, Module::Shuttle)?;
        let local: LocalConfig = load(hub, Module::Local)?;
        let models: ModelsConfig = load(hub, Module::Models)?;
        let evidence: Checks = load(hub, Module::Evidence)?;
        let confinement: ConfinementConfig = load(hub, Module::Confinement)?;
        let aliases: AliasesConfig = load(hub, Module::Aliases)?;

        let shuttle = shuttle.agent_settings(local.server());
        let layers = [shuttle.layers.clone(), models.into_layers()].concat();
        let sandbox = confine::ConfinementSettings { confinement: evidence.confinement, openings: confinement.into() };
        Ok(Self {
            shuttle,
            small: local.card_limits(),
            casting: ModelSelection { layers, aliases: aliases.into_models() },
            prices: prices_of(hub)?,
            caps: caps_of(hub)?,
            conditions: CheckerSettings { slots: evidence.slots, sandbox },
            evidence,
            risk: load::<RiskConfig>(hub, Module::Risk)?.into(),
            approval: load::<ApprovalConfig>(hub, Module::Approval)?.into(),
            webster: load::<WebsterConfig>(hub, Module::Webster)?.into(),
            landing: load(hub, Module::Landing)?,
            github: load(hub, Module::Github)?,
            records: records_of(hub)?,
            contracts: load::<ContractsConfig>(hub, Module::Contracts)?.with_runners(load(hub, Module::Runners)?),
        })
    }
}

/// Loads the `prices` module.
pub fn prices_of(hub: Option<&Hub>) -> Result<PriceList> {
    load::<PricesConfig>(hub, Module::Prices).map(PriceList::from)
}

/// Loads the `prices` module, or gives the shipped prices if a file has a fault. It is for counting costs that must be
/// counted even while someone is editing the prices.
pub fn prices_or_shipped(hub: &Hub) -> Result<PriceList> {
    load_or_defaults::<PricesConfig>(Some(hub), Module::Prices).map(PriceList::from)
}

/// Loads the `caps` module.
pub fn caps_of(hub: Option<&Hub>) -> Result<Caps> {
    load(hub, Module::Caps)
}

/// Loads the `notify` module.
pub fn notify_of(hub: &Hub) -> Result<Notify> {
    load(Some(hub), Module::Notify)
}

/// Loads the `records` module.
pub fn records_of(hub: Option<&Hub>) -> Result<Records> {
    load(hub, Module::Records)
}

/// Loads the `fleet` module.
pub fn fleet_of(hub: &Hub) -> Result<Fleet> {
    load(Some(hub), Module::Fleet)
}

/// Loads the `tools` module.
pub fn tools_of(hub: Option<&Hub>) -> Result<Tools> {
    load(hub, Module::Tools)
}

/// Loads the `fabric` module. A file with a fault gives the defaults, since a pause or a pull must not depend on it.
pub fn timing_of(hub: Option<&Hub>) -> Result<RemoteTiming> {
    load_or_defaults::<FabricConfig>(hub, Module::Fabric).map(RemoteTiming::from)
}

/// Loads `module` into `T`, which must be its struct.
fn load<T: SettingsStruct>(hub: Option<&Hub>, module: Module) -> Result<T> {
    ModuleFiles::read(hub, module)?.deserialize()
}

fn load_or_defaults<T: SettingsStruct>(hub: Option<&Hub>, module: Module) -> Result<T> {
    load(hub, module).or_else(|_| ModuleFiles::none(module).deserialize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_loads_from_its_defaults_and_describes_each_key() {
        Config::load(None).unwrap();
        for module in Module::ALL {
            assert_eq!(module.check(None), Ok(()), "{module}");
            assert!(!module.about().is_empty() && module.keys().iter().all(|key| !key.about.is_empty()), "{module}");
        }
    }

    #[test]
    fn each_role_that_can_have_a_model_has_a_key_of_its_name() {
        let keys = Vec::from_iter(Module::Models.keys().iter().map(|key| key.name));
        assert_eq!(keys, shuttle::Role::WITH_OWN_MODEL.map(|role| role.to_string()));
    }
}
