//! The list of the settings modules, and the struct that declares each.

use formats::did_you_mean;
use formats::yaml::{YamlEntry, same_word};
use schemars::{Schema, SchemaGenerator};
use strum::VariantArray;
use sys::{Error, ErrorCode, Result};

use crate::config::declare::SettingsStruct;
use crate::config::modules::{agents, contracts, gates, hub, records, spending};

/// A named group of settings that share a YAML file, such as `shuttle` or `caps`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum SettingsModule {
    Shuttle,
    Models,
    Aliases,
    Prices,
    Caps,
    Evidence,
    Confinement,
    Risk,
    Approval,
    Webster,
    Landing,
    Github,
    Records,
    Contracts,
    Runners,
    Local,
    Fabric,
    Fleet,
    Notify,
    Tools,
}

/// The functions of a module's [`SettingsStruct`], for code that learns only at run time which module it has.
pub(super) struct ModuleDeclaration {
    pub is_open: bool,
    pub defaults: fn() -> Vec<(&'static str, &'static str)>,
    /// Reads the struct only to note the faults of its values.
    pub check: fn(&[YamlEntry<'_>]) -> Option<()>,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

impl ModuleDeclaration {
    fn of<T: SettingsStruct>() -> Self {
        let check = |entries: &[YamlEntry<'_>]| T::read(entries).map(drop);
        Self { is_open: T::IS_OPEN, defaults: T::defaults, check, schema: T::json_schema }
    }
}

impl SettingsModule {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub(super) fn declaration(self) -> ModuleDeclaration {
        match self {
            Self::Shuttle => ModuleDeclaration::of::<agents::ShuttleConfig>(),
            Self::Models => ModuleDeclaration::of::<agents::ModelsConfig>(),
            Self::Aliases => ModuleDeclaration::of::<agents::AliasesConfig>(),
            Self::Prices => ModuleDeclaration::of::<spending::PricesConfig>(),
            Self::Caps => ModuleDeclaration::of::<spending::CapsConfig>(),
            Self::Evidence => ModuleDeclaration::of::<gates::EvidenceConfig>(),
            Self::Confinement => ModuleDeclaration::of::<gates::ConfinementConfig>(),
            Self::Risk => ModuleDeclaration::of::<gates::RiskConfig>(),
            Self::Approval => ModuleDeclaration::of::<gates::ApprovalConfig>(),
            Self::Webster => ModuleDeclaration::of::<agents::WebsterConfig>(),
            Self::Landing => ModuleDeclaration::of::<gates::LandingConfig>(),
            Self::Github => ModuleDeclaration::of::<gates::GithubConfig>(),
            Self::Records => ModuleDeclaration::of::<records::RecordsConfig>(),
            Self::Contracts => ModuleDeclaration::of::<contracts::ContractsConfig>(),
            Self::Runners => ModuleDeclaration::of::<contracts::RunnersConfig>(),
            Self::Local => ModuleDeclaration::of::<agents::LocalConfig>(),
            Self::Fabric => ModuleDeclaration::of::<hub::FabricConfig>(),
            Self::Fleet => ModuleDeclaration::of::<hub::FleetConfig>(),
            Self::Notify => ModuleDeclaration::of::<hub::NotifyConfig>(),
            Self::Tools => ModuleDeclaration::of::<hub::ToolsConfig>(),
        }
    }

    /// Returns the module that has this name, in any letter case.
    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|module| same_word(&module.to_string(), name)).ok_or_else(|| {
            let remedy = did_you_mean(name, Self::ALL.iter().map(Self::to_string));
            Error::new(ErrorCode::BadConfig, format!("there is no config module `{name}`; {remedy}")).hint("lyx config")
        })
    }

    /// Returns whether the operator may add keys to the module.
    pub fn is_open(self) -> bool {
        self.declaration().is_open
    }
}
