//! The `records` module.

use std::time::Duration;

use fabric::Hub;
use formats::yaml::Value;
use records::search::Embedder;
use records::{PacketBuilder, RecordStore};
use sys::Machine;

use crate::config::source::Values;

pub struct Records {
    budget: u32,
    block: bool,
    pub require_spec: bool,
    pub stretch: Duration,
    pub capture: bool,
    pub chat_daily: u32,
    embedding_url: Option<String>,
    embedding_model: String,
}

pub(super) fn records(values: &Values<'_>) -> Option<Records> {
    let [block, require_spec, capture] = ["block", "require_spec", "capture"].map(|key| values.read(key, Value::flag));
    let [days, chat_daily] = ["stable_days", "chat_daily"].map(|key| values.read(key, |it| it.number(0, 1000)));
    Some(Records {
        embedding_url: values.read("embedding_url", Value::address),
        budget: values.read("budget", |it| it.number(100, 200_000))?,
        block: block?,
        require_spec: require_spec?,
        stretch: Duration::from_hours(u64::from(days?) * 24),
        capture: capture?,
        chat_daily: chat_daily?,
        embedding_model: values.text("embedding_model")?,
    })
}

impl Records {
    pub fn delivery(&self, hub: &Hub) -> PacketBuilder {
        PacketBuilder { library: RecordStore::of(hub), budget: self.budget as usize, blocks: self.block }
    }

    pub fn embedder(&self, machine: &Machine) -> Option<Embedder> {
        let key = machine.variable("LYX_EMBEDDING_KEY").map(String::from);
        Some(Embedder { url: self.embedding_url.clone()?, model: self.embedding_model.clone(), key })
    }
}
