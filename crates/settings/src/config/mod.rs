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

pub use self::describe::{Description, Setting};
pub use self::files::{Scope, VERSION, use_users_settings};
pub use self::keys::Key;
pub use self::load::{
    Config, caps_of, fleet_of, notify_of, prices_of, prices_or_shipped, records_of, timing_of, tools_of,
};
pub use self::module::Module;
pub use self::modules::agents::Agents;
pub use self::modules::contracts::Contracts;
pub use self::modules::gates::{Checks, Github, Landings, Risks};
pub use self::modules::hub::{Fleet, Notify, Tools};
pub use self::modules::records::Records;
pub use self::modules::spending::Caps;
pub use self::remotes::{remotes, share};
