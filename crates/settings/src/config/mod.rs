//! The hub's settings: for each module a YAML file on the board, over it one that stays on this machine, and under
//! it the user's own for all hubs.

mod agents;
mod contracts;
mod edit;
mod gates;
mod keys;
mod records;
mod source;

use std::time::Duration;

use evidence::{ApprovalPolicy, CheckerSettings};
use fabric::{Hub, RemoteTiming, Remotes};
use formats::yaml::Value;
use shuttle::{ModelSelection, PriceList};
use sys::Result;

use crate::config::source::{Source, Values};

pub use self::agents::{Agents, Caps};
pub use self::contracts::Contracts;
pub use self::edit::{Description, Setting};
pub use self::gates::{Checks, Github, Landings, Risks};
pub use self::keys::{Key, Module};
pub use self::records::Records;
pub use self::source::{Scope, use_users_settings};

pub const VERSION: u32 = 1;

pub struct Config {
    pub shuttle: Agents,
    /// All that the hub says of models.
    pub casting: ModelSelection,
    pub small: task::Small,
    pub prices: PriceList,
    pub caps: Caps,
    pub evidence: Checks,
    pub conditions: CheckerSettings,
    pub risk: Risks,
    pub approval: ApprovalPolicy,
    pub webster: task::Limits,
    pub landing: Landings,
    pub github: Github,
    pub records: Records,
    pub contracts: Contracts,
}

/// The `notify` module.
pub struct Notify {
    pub command: Option<String>,
    pub desktop: bool,
}

/// The `fleet` module.
#[derive(Debug, Clone)]
pub struct Fleet {
    pub name: Option<String>,
    pub look: Duration,
    pub account: String,
}

/// The `tools` module.
pub struct Tools {
    pub ide: Option<String>,
    pub reports: Option<String>,
}

impl Config {
    /// Without a hub, the user's own settings over the defaults.
    pub fn load(hub: Option<&Hub>) -> Result<Self> {
        [Module::Fabric, Module::Notify].into_iter().try_for_each(|module| module.check(hub))?;
        let mut shuttle = Source::read(hub, Module::Shuttle)?.parse(agents::shuttle)?;
        let (server, small) = Source::read(hub, Module::Local)?.parse(agents::local)?;
        shuttle.settings.local = server;
        let layers = [shuttle.layers.clone(), Source::read(hub, Module::Models)?.parse(agents::models)?].concat();
        let evidence = Source::read(hub, Module::Evidence)?.parse(gates::evidence)?;
        let openings = Source::read(hub, Module::Confinement)?.parse(gates::confinement)?;
        let sandbox = confine::ConfinementSettings { confinement: evidence.confinement, openings };
        Ok(Self {
            shuttle,
            small,
            casting: ModelSelection { layers, aliases: Source::read(hub, Module::Aliases)?.parse(agents::aliases)? },
            prices: prices_of(hub)?,
            caps: caps_of(hub)?,
            conditions: CheckerSettings { slots: evidence.slots, sandbox },
            evidence,
            risk: Source::read(hub, Module::Risk)?.parse(gates::risk)?,
            approval: Source::read(hub, Module::Approval)?.parse(gates::approval)?,
            webster: Source::read(hub, Module::Webster)?.parse(webster)?,
            landing: Source::read(hub, Module::Landing)?.parse(gates::landing)?,
            github: Source::read(hub, Module::Github)?.parse(gates::github)?,
            records: records_of(hub)?,
            contracts: contracts_of(hub)?,
        })
    }
}

pub fn prices_of(hub: Option<&Hub>) -> Result<PriceList> {
    Source::read(hub, Module::Prices)?.parse(agents::prices)
}

/// For a count that must go on while the prices are in the middle of an edit.
pub fn prices_or_shipped(hub: &Hub) -> Result<PriceList> {
    prices_of(Some(hub)).or_else(|_| Source::defaults(Module::Prices).parse(agents::prices))
}

pub fn caps_of(hub: Option<&Hub>) -> Result<Caps> {
    Source::read(hub, Module::Caps)?.parse(agents::caps)
}

pub fn notify_of(hub: &Hub) -> Result<Notify> {
    Source::read(Some(hub), Module::Notify)?.parse(notify)
}

pub fn records_of(hub: Option<&Hub>) -> Result<Records> {
    Source::read(hub, Module::Records)?.parse(records::records)
}

fn contracts_of(hub: Option<&Hub>) -> Result<Contracts> {
    let mut read = Source::read(hub, Module::Contracts)?.parse(contracts::contracts)?;
    read.settings.runners = Source::read(hub, Module::Runners)?.parse(contracts::runners)?;
    Ok(read)
}

pub fn fleet_of(hub: &Hub) -> Result<Fleet> {
    Source::read(Some(hub), Module::Fleet)?.parse(fleet)
}

pub fn tools_of(hub: Option<&Hub>) -> Result<Tools> {
    Source::read(hub, Module::Tools)?.parse(tools)
}

/// `None` for a hub that does not push.
pub fn remotes(hub: &Hub) -> Result<Option<Remotes>> {
    hub.remotes(|| timing_of(Some(hub)))
}

/// A broken file gives the defaults, since a pause or a pull must not depend on it.
pub fn timing_of(hub: Option<&Hub>) -> Result<RemoteTiming> {
    let read = || Source::read(hub, Module::Fabric)?.parse(timing);
    read().or_else(|_| Source::defaults(Module::Fabric).parse(timing))
}

fn timing(values: &Values<'_>) -> Option<RemoteTiming> {
    let [claim, timeout, patience] = ["claim", "timeout", "patience"].map(|key| values.read(key, Value::duration));
    Some(RemoteTiming {
        claim_duration: claim?.max(Duration::from_secs(1)),
        timeout: timeout?,
        landing_retry_time: patience?,
    })
}

fn webster(values: &Values<'_>) -> Option<task::Limits> {
    let [handbacks, recoveries, replans] =
        ["handbacks", "recoveries", "replans"].map(|key| values.read(key, |it| it.number(0, 20)));
    let batch = values.read("batch", |it| it.number(1, 20));
    let master = values.read("master", Value::flag);
    Some(task::Limits {
        handbacks: handbacks?,
        recoveries: recoveries?,
        replans: replans?,
        batch: batch?,
        master: master?,
        lanes: 1,
        local: None,
    })
}

fn fleet(values: &Values<'_>) -> Option<Fleet> {
    let look = values.read("look", Value::duration)?.max(Duration::from_millis(100));
    Some(Fleet { name: values.text("name"), look, account: values.text("account").unwrap_or_default() })
}

fn notify(values: &Values<'_>) -> Option<Notify> {
    Some(Notify { command: values.text("command"), desktop: values.read("desktop", Value::flag)? })
}

fn tools(values: &Values<'_>) -> Option<Tools> {
    Some(Tools { ide: values.text("ide"), reports: values.text("reports") })
}

impl Source {
    fn check(&self) -> Result<()> {
        match self.module {
            Module::Shuttle => self.parse(agents::shuttle).map(drop),
            Module::Models => self.parse(agents::models).map(drop),
            Module::Aliases => self.parse(agents::aliases).map(drop),
            Module::Prices => self.parse(agents::prices).map(drop),
            Module::Caps => self.parse(agents::caps).map(drop),
            Module::Evidence => self.parse(gates::evidence).map(drop),
            Module::Confinement => self.parse(gates::confinement).map(drop),
            Module::Risk => self.parse(gates::risk).map(drop),
            Module::Approval => self.parse(gates::approval).map(drop),
            Module::Github => self.parse(gates::github).map(drop),
            Module::Webster => self.parse(webster).map(drop),
            Module::Landing => self.parse(gates::landing).map(drop),
            Module::Records => self.parse(records::records).map(drop),
            Module::Contracts => self.parse(contracts::contracts).map(drop),
            Module::Runners => self.parse(contracts::runners).map(drop),
            Module::Local => self.parse(agents::local).map(drop),
            Module::Fleet => self.parse(fleet).map(drop),
            Module::Notify => self.parse(notify).map(drop),
            Module::Tools => self.parse(tools).map(drop),
            Module::Fabric => self.parse(timing).map(drop),
        }
    }
}

/// In a hub that pushes, looks at the remote and exchanges the board with it. That can wait, so a failure is a note.
pub fn share(hub: &Hub) -> Result<()> {
    let Some(remotes) = remotes(hub)? else { return Ok(()) };
    let exchange = || hub.board().open().map(drop).and_then(|()| remotes.push_shared(&hub.board()));
    if let Err(error) = remotes.fetch_all().and_then(|()| exchange()) {
        log::warn!(
            "the board is not in step with {}",
            error.message.strip_prefix("cannot use ").unwrap_or(&error.message)
        );
    }
    Ok(())
}
