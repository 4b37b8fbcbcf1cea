//! The settings modules for what surrounds the runs: a hub's remotes, its fleet, its notices and its tools.

use std::time::Duration;

use fabric::RemoteTiming;

use crate::config::declare::{local, settings_struct};
use crate::config::value_formats::{As, Time, TimeAtLeast};

settings_struct! {
    /// The settings of the `fabric` module: the time limits for working with a hub's remotes.
    #[schemars(title = "How a hub uses its remotes")]
    pub struct FabricConfig {
        /// How long a dead machine keeps its tasks from the others. A live one renews its claims.
        #[serde(with = "As::<TimeAtLeast<1000>>")]
        claim: Duration = "5m",
        /// How long one fetch or push may take.
        #[serde(with = "As::<Time>")]
        timeout: Duration = "2m",
        /// How long a landing keeps trying to reach the remote, before the run stops and waits.
        #[serde(with = "As::<Time>")]
        patience: Duration = "30s",
    }
}

impl From<FabricConfig> for RemoteTiming {
    fn from(config: FabricConfig) -> Self {
        Self { claim_duration: config.claim, timeout: config.timeout, landing_retry_time: config.patience }
    }
}

settings_struct! {
    /// The settings of the `fleet` module, for several machines that work through one board together.
    #[derive(Debug, Clone)]
    #[schemars(title = "How many machines drain one board")]
    pub struct FleetConfig {
        /// Begins the names of its workflows and queues. Empty makes one from the project.
        pub name: Option<String>,
        /// How often each worker looks at the weft's remote.
        #[serde(with = "As::<TimeAtLeast<100>>")]
        pub look: Duration = "5s",
        /// Workers that give the same word here share their usage limits.
        #[serde(default)]
        #[schemars(transform = local)]
        pub account: String,
    }
}

settings_struct! {
    /// The settings of the `notify` module, which say how the operator is told that a task is done or needs a person.
    #[schemars(title = "How you are told of a task")]
    pub struct NotifyConfig {
        /// Run through `sh -c` when a task is done or needs a person.
        #[schemars(transform = local)]
        pub command: Option<String>,
        /// Whether that is also shown as a desktop notice.
        #[schemars(transform = local)]
        pub desktop: bool = "true",
    }
}

settings_struct! {
    /// The settings of the `tools` module: the editor for `lyx ide`, and the repository for `lyx selfreport`.
    #[schemars(title = "What `lyx ide` and `lyx selfreport` use")]
    pub struct ToolsConfig {
        /// The command that opens a folder, for `lyx ide`. Empty looks for your editor.
        #[schemars(transform = local)]
        pub ide: Option<String>,
        /// The URL of the repository on GitHub where `lyx selfreport` files issues.
        pub reports: Option<String>,
    }
}
