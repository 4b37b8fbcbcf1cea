//! A hub's settings, which are grouped in modules. Each module has a YAML file on the board, over it one that stays on
//! this machine, and under it the user's own for all hubs.
//!
//! A setting is declared once, as a field of its module's struct in `modules`. Each file here uses only those that are
//! listed before it:
//!
//! - `declare` and `value_formats` are what a struct in `modules` is written with, and `module` lists those structs.
//! - `files` finds a module's files and layers their values, and `load` reads them into a [`Config`].
//! - `remotes` keeps the board in step with its remote.
//! - `keys` derives the descriptions and templates, `describe` lists the values, and `edit` changes them.

mod declare;
mod describe;
mod edit;
mod files;
mod keys;
mod load;
mod module;
mod modules;
mod remotes;
mod value_formats;

pub use self::describe::{ModuleDescription, SettingDescription};
pub use self::files::{SettingsLayer, VERSION, use_users_settings};
pub use self::keys::SettingKey;
pub use self::load::{
    Config, caps_of, fleet_of, notify_of, prices_of, prices_or_shipped, records_of, timing_of, tools_of,
};
pub use self::module::SettingsModule;
pub use self::modules::agents::AgentSettings;
pub use self::modules::contracts::ContractSettings;
pub use self::modules::gates::{EvidenceConfig, GithubConfig, LandingConfig, RiskSettings};
pub use self::modules::hub::{FleetConfig, NotifyConfig, ToolsConfig};
pub use self::modules::records::RecordsConfig;
pub use self::modules::spending::CapsConfig;
pub use self::remotes::{remotes, sync_board};
