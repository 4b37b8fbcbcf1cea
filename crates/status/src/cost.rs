//! What steps, rows and tasks have cost, at today's prices. Nothing here writes.

use std::collections::HashSet;

use fabric::{Hub, Pair, Slug};
use serde::Serialize;
use settings::config::{self, Caps};
use shed::RowName;
use shuttle::{AgentEngineName, Dollars, Meter, PriceList, TokenUsage, TokensByModel};
use sys::Result;
use sys::clock::Timestamp;
use task::{Action, StepId};

#[derive(Debug, Serialize)]
pub struct Report {
    /// Of one task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<Line>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<Line>>,
    pub tasks: Vec<Line>,
    pub models: Vec<Line>,
    pub engines: Vec<Line>,
    /// Set if a local model was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cards: Option<Split>,
    /// A step that a fork shares with its source counts once.
    pub usage: TokenUsage,
    pub cost: Dollars,
    /// Of the whole hub on this machine, removed tasks and live steps included.
    pub last_day: Dollars,
    pub caps: Caps,
    /// The models that have no price of their own.
    pub unpriced: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub name: String,
    pub usage: TokenUsage,
    pub cost: Dollars,
}

/// Who has written the cards.
#[derive(Debug, Serialize)]
pub struct Split {
    /// No other model has had them.
    pub local: usize,
    /// The local model has tried, and the larger one has taken over.
    pub handed_on: usize,
    /// The larger one has had them from the start.
    pub larger: usize,
}

/// What one attempt used.
struct Charge {
    task: Slug,
    row: RowName,
    step: StepId,
    began: Timestamp,
    engine: AgentEngineName,
    cards: Vec<u32>,
    tokens: TokensByModel,
}

impl Report {
    /// Of `pair`, or else of all tasks.
    pub fn read(hub: &Hub, pair: Option<&Pair>) -> Result<Self> {
        pair.map(task::weft::require_run).transpose()?;
        let prices = config::prices_of(Some(hub))?;
        let pairs = pair.map_or_else(|| hub.pairs(), |pair| Ok(vec![pair.clone()]))?;
        let charges = Vec::from_iter(pairs.iter().map(charges_of).collect::<Result<Vec<_>>>()?.into_iter().flatten());
        let lines = |name: fn(&Charge) -> String| {
            lines(charges.iter().map(|charge| (name(charge), charge.tokens.clone())), &prices)
        };

        let mut seen = HashSet::new();
        let distinct = Vec::from_iter(charges.iter().filter(|it| seen.insert((it.step.as_str(), it.began))));
        let total: TokensByModel = distinct.iter().map(|it| &it.tokens).sum();
        let models =
            total.0.iter().map(|(model, usage)| (model.clone(), TokensByModel([(model.clone(), *usage)].into())));
        Ok(Self {
            steps: pair.map(|_| lines(|charge| charge.step.to_string())),
            rows: pair.map(|_| lines(|charge| charge.row.to_string())),
            tasks: lines(|charge| charge.task.to_string()),
            models: self::lines(models, &prices),
            engines: self::lines(distinct.iter().map(|it| (it.engine.to_string(), it.tokens.clone())), &prices),
            cards: Split::of(&distinct),
            usage: total.usage(),
            cost: prices.cost(&total),
            last_day: prices.cost(&meter_of(hub).last_day()?),
            caps: config::caps_of(Some(hub))?,
            unpriced: total.0.keys().filter(|model| prices.listed_price(model).is_none()).cloned().collect(),
        })
    }
}

impl Split {
    fn of(charges: &[&Charge]) -> Option<Self> {
        let [local, larger] = [true, false].map(|is_local| {
            let charges = charges.iter().filter(|it| (it.engine == AgentEngineName::Local) == is_local);
            HashSet::<_>::from_iter(charges.flat_map(|it| it.cards.iter().map(|card| (&it.task, card))))
        });
        let handed_on = local.intersection(&larger).count();
        (!local.is_empty()).then(|| Self {
            local: local.len() - handed_on,
            handed_on,
            larger: larger.len() - handed_on,
        })
    }
}

fn charges_of(pair: &Pair) -> Result<Vec<Charge>> {
    let mut charges = Vec::new();
    for step in task::weft::steps(&pair.snapshot()?)? {
        let Action::Agent(agent) = step.action else { continue };
        charges.extend(agent.attempts.into_iter().filter_map(|attempt| {
            let task = pair.slug.clone();
            let row = step.row.clone();
            let tokens = attempt.result?.outcome.tokens;
            let engine = attempt.spec.engine;
            let cards = agent.cards.clone();
            Some(Charge { task, row, step: step.id.clone(), began: attempt.began.at, engine, cards, tokens })
        }));
    }
    Ok(charges)
}

/// One for each name, in the order in which they first come.
fn lines(parts: impl Iterator<Item = (String, TokensByModel)>, prices: &PriceList) -> Vec<Line> {
    let mut sums: Vec<(String, TokensByModel)> = Vec::new();
    for (name, tokens) in parts {
        match sums.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sum)) => *sum = [&*sum, &tokens].into_iter().sum(),
            None => sums.push((name, tokens)),
        }
    }
    sums.into_iter().map(|(name, tokens)| Line { name, usage: tokens.usage(), cost: prices.cost(&tokens) }).collect()
}

/// Where the hub's keepers report spending and usage limits.
pub fn meter_of(hub: &Hub) -> Meter {
    Meter { folder: hub.meter_folder() }
}
