//! Adds up what steps, rows and tasks have cost, at today's prices. Nothing here writes.

use std::collections::HashSet;

use fabric::{Hub, Pair, Slug};
use serde::Serialize;
use settings::config::{self, CapsConfig};
use shed::RowName;
use shuttle::{AgentEngineName, Dollars, Meter, PriceList, TokenUsage, TokensByModel};
use sys::Result;
use sys::clock::Timestamp;
use task::{StepAction, StepId};

/// The tokens and money that one task or all tasks of a hub have used, broken down as `lyx cost` shows them.
#[derive(Debug, Serialize)]
pub struct CostReport {
    /// The cost of each step. `None` unless the report is about one task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<CostLine>>,
    /// The cost of each row of the recipe. `None` unless the report is about one task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<CostLine>>,
    /// The cost of each task.
    pub tasks: Vec<CostLine>,
    /// The cost of each model.
    pub models: Vec<CostLine>,
    /// The cost of each agent engine.
    pub engines: Vec<CostLine>,
    /// How the cards were divided between a local model and larger ones. `None` unless a local model was given a card.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cards: Option<CardCountsByModel>,
    /// The total of tokens. A step that a fork shares with its source counts once.
    pub usage: TokenUsage,
    /// The price of `usage`.
    pub cost: Dollars,
    /// What the whole hub has spent in the last 24 hours by its meter, including removed tasks and live steps.
    pub last_day: Dollars,
    /// The configured limits on steps and spending.
    pub caps: CapsConfig,
    /// The models that were used and have no entry of their own in the price list.
    pub unpriced: Vec<String>,
}

/// One line of a cost report: the tokens and money that one step, row, task, model or engine has used.
#[derive(Debug, Serialize)]
pub struct CostLine {
    /// The name of the step, row, task, model or engine.
    pub name: String,
    pub usage: TokenUsage,
    pub cost: Dollars,
}

/// How many of the plans' cards were given to a local model, to a larger model, or to both.
#[derive(Debug, Serialize)]
pub struct CardCountsByModel {
    /// The cards that only the local model was given.
    pub local: usize,
    /// The cards that the local model tried, and a larger model took over.
    pub handed_on: usize,
    /// The cards that a larger model had from the start.
    pub larger: usize,
}

/// The tokens that one finished agent attempt used, with the facts by which a cost report groups them.
struct AttemptUsage {
    task: Slug,
    row: RowName,
    step: StepId,
    /// When the attempt began. With `step`, it identifies an attempt that a fork shares with its source.
    began: Timestamp,
    engine: AgentEngineName,
    /// The numbers of the cards that the attempt worked on.
    cards: Vec<u32>,
    tokens: TokensByModel,
}

impl CostReport {
    /// Reads the cost of the task `pair`, or of all the hub's tasks if that is `None`.
    pub fn read(hub: &Hub, pair: Option<&Pair>) -> Result<Self> {
        pair.map(task::weft::require_run).transpose()?;
        let prices = config::prices_of(Some(hub))?;
        let pairs = pair.map_or_else(|| hub.pairs(), |pair| Ok(vec![pair.clone()]))?;
        let attempts =
            Vec::from_iter(pairs.iter().map(attempt_usages_of).collect::<Result<Vec<_>>>()?.into_iter().flatten());
        let lines_by = |name: fn(&AttemptUsage) -> String| {
            sum_by_name(attempts.iter().map(|attempt| (name(attempt), attempt.tokens.clone())), &prices)
        };

        let mut seen = HashSet::new();
        let distinct = Vec::from_iter(attempts.iter().filter(|it| seen.insert((it.step.as_str(), it.began))));
        let total: TokensByModel = distinct.iter().map(|it| &it.tokens).sum();
        let models =
            total.0.iter().map(|(model, usage)| (model.clone(), TokensByModel([(model.clone(), *usage)].into())));
        Ok(Self {
            steps: pair.map(|_| lines_by(|attempt| attempt.step.to_string())),
            rows: pair.map(|_| lines_by(|attempt| attempt.row.to_string())),
            tasks: lines_by(|attempt| attempt.task.to_string()),
            models: sum_by_name(models, &prices),
            engines: sum_by_name(distinct.iter().map(|it| (it.engine.to_string(), it.tokens.clone())), &prices),
            cards: CardCountsByModel::of(&distinct),
            usage: total.usage(),
            cost: prices.cost(&total),
            last_day: prices.cost(&meter_of(hub).last_day()?),
            caps: config::caps_of(Some(hub))?,
            unpriced: total.0.keys().filter(|model| prices.listed_price(model).is_none()).cloned().collect(),
        })
    }
}

impl CardCountsByModel {
    /// Counts the cards that `attempts` worked on. Returns `None` if no local model was given a card.
    fn of(attempts: &[&AttemptUsage]) -> Option<Self> {
        let [local, larger] = [true, false].map(|is_local| {
            let attempts = attempts.iter().filter(|it| (it.engine == AgentEngineName::Local) == is_local);
            HashSet::<_>::from_iter(attempts.flat_map(|it| it.cards.iter().map(|card| (&it.task, card))))
        });
        let handed_on = local.intersection(&larger).count();
        (!local.is_empty()).then(|| Self {
            local: local.len() - handed_on,
            handed_on,
            larger: larger.len() - handed_on,
        })
    }
}

/// Returns the usage of each agent attempt of the task that has ended.
fn attempt_usages_of(pair: &Pair) -> Result<Vec<AttemptUsage>> {
    let mut attempts = Vec::new();
    for step in task::weft::steps(&pair.snapshot()?)? {
        let StepAction::Agent(agent) = step.action else { continue };
        attempts.extend(agent.attempts.into_iter().filter_map(|attempt| {
            let task = pair.slug.clone();
            let row = step.row.clone();
            let tokens = attempt.result?.outcome.tokens;
            let engine = attempt.spec.engine;
            let cards = agent.cards.clone();
            Some(AttemptUsage { task, row, step: step.id.clone(), began: attempt.began.at, engine, cards, tokens })
        }));
    }
    Ok(attempts)
}

/// Adds up the tokens in `parts` by name. Returns one line for each name, in the order in which the names first appear.
fn sum_by_name(parts: impl Iterator<Item = (String, TokensByModel)>, prices: &PriceList) -> Vec<CostLine> {
    let mut sums: Vec<(String, TokensByModel)> = Vec::new();
    for (name, tokens) in parts {
        match sums.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sum)) => *sum = [&*sum, &tokens].into_iter().sum(),
            None => sums.push((name, tokens)),
        }
    }
    sums.into_iter()
        .map(|(name, tokens)| CostLine { name, usage: tokens.usage(), cost: prices.cost(&tokens) })
        .collect()
}

/// Returns the hub's meter, to which its keepers report spending and usage limits.
pub fn meter_of(hub: &Hub) -> Meter {
    Meter { folder: hub.meter_folder() }
}
