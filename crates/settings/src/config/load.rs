//! Loads the settings: all that a run needs, or one module for a command that needs no more.

use evidence::{ApprovalPolicy, CheckerSettings};
use fabric::{Hub, RemoteTiming};
use shuttle::{ModelSelection, PriceList};
use sys::Result;

use crate::config::declare::SettingsStruct;
use crate::config::files::ModuleFiles;
use crate::config::module::SettingsModule;
use crate::config::modules::agents::{
    AgentSettings, AliasesConfig, LocalConfig, ModelsConfig, ShuttleConfig, WebsterConfig,
};
use crate::config::modules::contracts::{ContractSettings, ContractsConfig};
use crate::config::modules::gates::{
    ApprovalConfig, ConfinementConfig, EvidenceConfig, GithubConfig, LandingConfig, RiskConfig, RiskSettings,
};
use crate::config::modules::hub::{FabricConfig, FleetConfig, NotifyConfig, ToolsConfig};
use crate::config::modules::records::RecordsConfig;
use crate::config::modules::spending::{CapsConfig, PricesConfig};

/// All the settings that a run needs, read from the files of a hub and of its user, and checked.
pub struct Config {
    pub shuttle: AgentSettings,
    /// Which model does which step, from the modules `shuttle`, `models` and `aliases`.
    pub casting: ModelSelection,
    /// The limits within which a card goes to the local model, from the `local` module.
    pub small: task::LocalModelLimits,
    pub prices: PriceList,
    pub caps: CapsConfig,
    pub evidence: EvidenceConfig,
    /// How many checks run at once and in which sandbox, from the modules `evidence` and `confinement`.
    pub conditions: CheckerSettings,
    pub risk: RiskSettings,
    pub approval: ApprovalPolicy,
    pub webster: task::ImplementationLimits,
    pub landing: LandingConfig,
    pub github: GithubConfig,
    pub records: RecordsConfig,
    pub contracts: ContractSettings,
}

impl Config {
    /// Loads the settings of `hub`, or without one the user's own over the defaults. Fails with the faults of the first
    /// module that has any.
    pub fn load(hub: Option<&Hub>) -> Result<Self> {
        [SettingsModule::Fabric, SettingsModule::Notify].into_iter().try_for_each(|module| module.check(hub))?;
        let shuttle: ShuttleConfig = load(hub, SettingsModule::Shuttle)?;
        let local: LocalConfig = load(hub, SettingsModule::Local)?;
        let models: ModelsConfig = load(hub, SettingsModule::Models)?;
        let evidence: EvidenceConfig = load(hub, SettingsModule::Evidence)?;
        let confinement: ConfinementConfig = load(hub, SettingsModule::Confinement)?;
        let aliases: AliasesConfig = load(hub, SettingsModule::Aliases)?;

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
            risk: load::<RiskConfig>(hub, SettingsModule::Risk)?.into(),
            approval: load::<ApprovalConfig>(hub, SettingsModule::Approval)?.into(),
            webster: load::<WebsterConfig>(hub, SettingsModule::Webster)?.into(),
            landing: load(hub, SettingsModule::Landing)?,
            github: load(hub, SettingsModule::Github)?,
            records: records_of(hub)?,
            contracts: load::<ContractsConfig>(hub, SettingsModule::Contracts)?
                .with_runners(load(hub, SettingsModule::Runners)?),
        })
    }
}

/// Loads the `prices` module.
pub fn prices_of(hub: Option<&Hub>) -> Result<PriceList> {
    load::<PricesConfig>(hub, SettingsModule::Prices).map(PriceList::from)
}

/// Loads the `prices` module, or gives the shipped prices if a file has a fault. It is for counting costs that must be
/// counted even while someone is editing the prices.
pub fn prices_or_shipped(hub: &Hub) -> Result<PriceList> {
    load_or_defaults::<PricesConfig>(Some(hub), SettingsModule::Prices).map(PriceList::from)
}

/// Loads the `caps` module.
pub fn caps_of(hub: Option<&Hub>) -> Result<CapsConfig> {
    load(hub, SettingsModule::Caps)
}

/// Loads the `notify` module.
pub fn notify_of(hub: &Hub) -> Result<NotifyConfig> {
    load(Some(hub), SettingsModule::Notify)
}

/// Loads the `records` module.
pub fn records_of(hub: Option<&Hub>) -> Result<RecordsConfig> {
    load(hub, SettingsModule::Records)
}

/// Loads the `fleet` module.
pub fn fleet_of(hub: &Hub) -> Result<FleetConfig> {
    load(Some(hub), SettingsModule::Fleet)
}

/// Loads the `tools` module.
pub fn tools_of(hub: Option<&Hub>) -> Result<ToolsConfig> {
    load(hub, SettingsModule::Tools)
}

/// Loads the `fabric` module. A file with a fault gives the defaults, since a pause or a pull must not depend on it.
pub fn timing_of(hub: Option<&Hub>) -> Result<RemoteTiming> {
    load_or_defaults::<FabricConfig>(hub, SettingsModule::Fabric).map(RemoteTiming::from)
}

/// Loads `module` into `T`, which must be its struct.
fn load<T: SettingsStruct>(hub: Option<&Hub>, module: SettingsModule) -> Result<T> {
    ModuleFiles::read(hub, module)?.deserialize()
}

fn load_or_defaults<T: SettingsStruct>(hub: Option<&Hub>, module: SettingsModule) -> Result<T> {
    load(hub, module).or_else(|_| ModuleFiles::none(module).deserialize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_loads_from_its_defaults_and_describes_each_key() {
        Config::load(None).unwrap();
        for module in SettingsModule::ALL {
            assert_eq!(module.check(None), Ok(()), "{module}");
            assert!(!module.about().is_empty() && module.keys().iter().all(|key| !key.about.is_empty()), "{module}");
        }
    }

    #[test]
    fn each_role_that_can_have_a_model_has_a_key_of_its_name() {
        let keys = Vec::from_iter(SettingsModule::Models.keys().iter().map(|key| key.name));
        assert_eq!(keys, shuttle::Role::WITH_OWN_MODEL.map(|role| role.to_string()));
    }
}
