//! Usage limits: a provider's demands to wait, and which models each of them holds up.

use std::fmt;

use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::stored::Stored;

use crate::ModelSpec;

/// A provider's refusal that makes tasks wait until a given time: a usage limit, an outage, or one of unknown cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UsageLimit {
    /// The engine and model that met the limit.
    #[serde(flatten)]
    pub spec: ModelSpec,
    #[serde(default)]
    pub kind: LimitKind,
    pub until: Timestamp,
    /// How many attempts in a row have been refused with no end named, so that `until` is a guess. It is 0 if the
    /// provider has named the end.
    #[serde(default)]
    pub refusals: u32,
    /// What the agent's program said about the limit.
    pub detail: String,
}

/// The cause of a [`UsageLimit`], which decides whom it holds up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LimitKind {
    /// A limit or an outage that one model has met. Other models find out for themselves.
    #[default]
    Model,
    /// A limit that the provider sets for all models of the account.
    Account,
    /// The model needs credit, which no waiting brings. This only sends steps on to their fallbacks.
    Credit,
    /// A refusal or a dialog that lyx does not know. One task at a time tries the model again.
    Unrecognised,
}

impl Stored for UsageLimit {
    const VERSION: u32 = 1;
}

impl UsageLimit {
    /// Whether this limit keeps a step from the model at `rank` in `specs`, which are its model and its fallbacks.
    pub(crate) fn holds_up(&self, specs: &[ModelSpec], rank: usize) -> bool {
        let Some(spec) = specs.get(rank).filter(|spec| spec.engine == self.spec.engine) else { return false };
        let is_its_model = spec.model == self.spec.model;
        match self.kind {
            LimitKind::Model | LimitKind::Unrecognised => is_its_model,
            // A fallback may be paid for in another way, and asking costs nothing.
            LimitKind::Account => is_its_model || rank == 0,
            // The last model is always asked, since the user may have added credit.
            LimitKind::Credit => is_its_model && rank + 1 < specs.len(),
        }
    }

    /// Whether the provider has named the limit's end, and goes on serving the client's other models until then.
    pub fn leaves_other_models_free(&self) -> bool {
        self.kind == LimitKind::Model && self.refusals == 0 && self.spec.engine.is_client()
    }
}

impl fmt::Display for UsageLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = self.spec.model.clone().filter(|_| self.kind != LimitKind::Account);
        let parked = ModelSpec { model, ..ModelSpec::of(self.spec.engine) };
        let cause = sys::text::shorten(self.detail.lines().last().unwrap_or_default().trim(), 300);
        write!(formatter, "{parked} is parked until {:.0} ({cause})", self.until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AgentEngineName;

    fn spec(model: &str) -> ModelSpec {
        ModelSpec { model: Some(model.to_owned()), ..ModelSpec::of(AgentEngineName::DEFAULT) }
    }

    /// Returns those of `models` that a limit of this `kind` on opus holds up.
    fn held_up(kind: LimitKind, models: &[&str]) -> String {
        let limit = UsageLimit { spec: spec("opus"), kind, until: Timestamp::MAX, refusals: 0, detail: String::new() };
        let specs = Vec::from_iter(models.iter().map(|model| spec(model)));
        let held = models.iter().enumerate().filter(|(rank, _)| limit.holds_up(&specs, *rank));
        Vec::from_iter(held.map(|(_, model)| *model)).join(" ")
    }

    #[test]
    fn only_an_accounts_limit_holds_up_other_models() {
        assert_eq!(held_up(LimitKind::Model, &["sonnet", "opus"]), "opus");
        assert_eq!(held_up(LimitKind::Unrecognised, &["sonnet", "opus"]), "opus");
        assert_eq!(held_up(LimitKind::Account, &["sonnet", "haiku", "opus"]), "sonnet opus");
    }

    #[test]
    fn a_lack_of_credit_holds_up_only_a_model_that_has_a_fallback() {
        assert_eq!(held_up(LimitKind::Credit, &["opus", "sonnet"]), "opus");
        assert_eq!(held_up(LimitKind::Credit, &["opus"]), "");
    }
}
