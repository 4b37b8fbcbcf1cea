//! The settings module for the records of decisions and requirements.

use std::time::Duration;

use fabric::Hub;
use records::search::Embedder;
use records::{PacketBuilder, RecordStore};
use sys::Machine;

use crate::config::declare::{local, settings_struct};
use crate::config::value_formats::{As, Days, HttpUrl, Number};

settings_struct! {
    /// The settings of the `records` module, which say how records are kept, handed to agents, and searched.
    #[schemars(title = "How decisions are kept, handed to agents, and searched")]
    pub struct RecordsConfig {
        /// The most tokens of records in one prompt, or in one answer of the hook.
        #[serde(with = "As::<Number<100, 200_000>>")]
        budget: u32 = "2000",
        /// Whether the hook refuses an edit of a file that had drift before the task.
        block: bool = "false",
        /// Whether a requirement is tied to code only through a spec.
        pub require_spec: bool = "false",
        /// Days without drift after which an implemented requirement is verified.
        #[serde(rename = "stable_days", with = "As::<Days<1000>>")]
        pub stable_after: Duration = "14",
        /// Whether a task's decisions become drafts when it lands.
        pub capture: bool = "true",
        /// The most drafts that the chat hook makes in any 24 hours.
        #[serde(with = "As::<Number<0, 1000>>")]
        pub chat_daily: u32 = "10",
        /// Ollama's address, or one like OpenAI's that ends in /v1. Empty searches by words alone.
        #[serde(default, with = "As::<HttpUrl>")]
        #[schemars(transform = local)]
        embedding_url: Option<String>,
        /// The model of that server.
        #[schemars(transform = local)]
        embedding_model: String = "nomic-embed-text",
    }
}

impl RecordsConfig {
    /// Returns the builder of the packets of the hub's records that agents are given.
    pub fn packet_builder(&self, hub: &Hub) -> PacketBuilder {
        PacketBuilder { library: RecordStore::of(hub), budget: self.budget as usize, blocks: self.block }
    }

    /// Returns the client of the embedding server, or `None` if no server is set.
    pub fn embedder(&self, machine: &Machine) -> Option<Embedder> {
        let key = machine.variable("LYX_EMBEDDING_KEY").map(String::from);
        Some(Embedder { url: self.embedding_url.clone()?, model: self.embedding_model.clone(), key })
    }
}
