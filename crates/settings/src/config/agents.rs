//! The modules that say who answers a step, and within which bounds.

use std::collections::BTreeMap;
use std::time::Duration;

use formats::yaml::Value;
use serde::Serialize;
use shuttle::{AgentEngineName, AgentRunSettings, Dollars, ModelChoice, ModelScope, PartialModelSpec, PriceList, Role};

use crate::config::Values;

/// The `shuttle` module.
pub struct Agents {
    pub settings: AgentRunSettings,
    /// What its `engine` and `model` say.
    pub layers: Vec<(ModelScope, ModelChoice)>,
    pub backoff: Duration,
    pub patience: Duration,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Caps {
    pub steps: u32,
    #[serde(skip)]
    pub time: Duration,
    pub spend: Dollars,
    pub daily: Dollars,
}

pub(super) fn shuttle(values: &Values<'_>) -> Option<Agents> {
    let engine = values.read("engine", Value::word::<AgentEngineName>);
    let host = values.read("host", Value::word);
    let [timeout, silence, answer, backoff, patience] =
        ["timeout", "silence", "answer", "backoff", "patience"].map(|key| values.read(key, Value::duration));
    let command = values.text("command");
    let client_programs = shuttle::ClientName::all().filter_map(|it| Some((it, values.text(it.as_str())?))).collect();
    let model = values.read("model", Value::parsed);
    let attempts = values.read("attempts", |it| it.number(1, 8));
    let settings = AgentRunSettings {
        command,
        client_programs,
        host: host?,
        timeout: timeout?,
        silence: silence?,
        answer: answer?,
        attempts: attempts?,
        local: Default::default(),
    };
    // Under this engine, a model without one is the local server's and no client's.
    let model = model.map(|mut choice: ModelChoice| {
        choice.first.engine = choice.first.engine.or(engine.filter(|it| *it == AgentEngineName::Local));
        choice
    });
    let layers = [engine?.into()].into_iter().chain(model).map(|choice| (ModelScope::All, choice)).collect();
    Some(Agents { settings, layers, backoff: backoff?, patience: patience? })
}

pub(super) fn models(values: &Values<'_>) -> Option<Vec<(ModelScope, ModelChoice)>> {
    let layer = |role: Role| Some((ModelScope::Role(role), values.read(&role.to_string(), Value::parsed)?));
    Some(Role::WITH_OWN_MODEL.into_iter().filter_map(layer).collect())
}

pub(super) fn aliases(values: &Values<'_>) -> Option<BTreeMap<String, PartialModelSpec>> {
    let meaning = |value: &Value<'_>| match value.key().parse::<PartialModelSpec>() {
        Ok(PartialModelSpec { engine: None, effort: None, .. }) => value.parsed(),
        _ => value.reject(format!("`{}` cannot be an alias; use one word that names no engine", value.key())),
    };
    Some(values.keys.iter().filter_map(|key| Some((key.to_string(), values.read(key, meaning)?))).collect())
}

pub(super) fn prices(values: &Values<'_>) -> Option<PriceList> {
    Some(PriceList(
        values.keys.iter().filter_map(|key| Some((key.to_lowercase(), values.read(key, Value::parsed)?))).collect(),
    ))
}

pub(super) fn caps(values: &Values<'_>) -> Option<Caps> {
    let steps = values.read("steps", |it| it.number(1, 100_000));
    let time = values.read("time", Value::duration);
    let [spend, daily] = ["spend", "daily"].map(|key| values.read(key, Value::parsed));
    Some(Caps { steps: steps?, time: time?, spend: spend?, daily: daily? })
}

pub(super) fn local(values: &Values<'_>) -> Option<(shuttle::LocalModelServer, task::Small)> {
    let [files, lines, tries, context] =
        [("files", 1, 20), ("lines", 1, 5000), ("tries", 1, 10), ("context", 1024, 1 << 20)]
            .map(|(key, least, most)| values.read(key, |it| it.number(least, most)));
    let server = shuttle::LocalModelServer {
        url: values.read("url", Value::address)?,
        model: values.text("model"),
        context: context?,
    };
    Some((server, task::Small { files: files?, lines: lines?, tries: tries?, context: context? }))
}
