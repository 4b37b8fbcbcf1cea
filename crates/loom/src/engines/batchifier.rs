//! The `Batchifier` engine: puts the cards in order, and groups them into batches.

use formats::yaml::{Fields, Value};
use gateway::Gateway;
use recipe::{CardSource, Descriptor, EngineType, Key, Phase, ValueType};
use shed::{Flow, Outcome};
use shuttle::TaskDocument;
use strum::VariantNames;
use webster::Schedule;

use super::shared::documents::plan_or_intent;
use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType { name: "Batchifier", keys: KEYS, read };

/// A row that puts the cards in order, and groups them into batches.
#[derive(Debug)]
struct Batchifier {
    cards: CardSource,
}

impl Engine for Batchifier {
    fn describe(&self) -> Descriptor {
        let plan = TaskDocument::Plan.to_string();
        let descriptor =
            Descriptor { phase: Some(Phase::Decompose), orders_cards_from: Some(self.cards), ..Descriptor::default() };
        match self.cards {
            CardSource::Plan => Descriptor { needs: vec![plan], ..descriptor },
            CardSource::Intent => Descriptor { writes: Some(plan), ..descriptor },
        }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let plan = match self.cards {
            CardSource::Plan => webster::read_plan(gateway.record())?,
            CardSource::Intent => plan_or_intent(gateway)?,
        };
        Schedule::of(&plan, context.task.rules.webster.batch, gateway)?;
        Ok(Outcome::Done)
    }
}

const KEYS: &[Key] = &[Key::optional("cards", ValueType::OneOf(CardSource::VARIANTS), "Where the cards come from.")];

fn read(config: &Fields<'_>) -> Option<AnyEngine> {
    let cards = config.get("cards").and_then(Value::word).unwrap_or(CardSource::Plan);
    Some(AnyEngine::new(Batchifier { cards }))
}
