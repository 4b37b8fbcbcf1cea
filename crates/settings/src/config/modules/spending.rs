//! The settings modules that say what models cost, and how much a run may spend.

use std::collections::BTreeMap;
use std::time::Duration;

use formats::yaml::{YamlEntry, deserialize_entries};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shuttle::{Dollars, ModelPrice, PriceList};

use crate::config::declare::{SettingsStruct, settings_struct};
use crate::config::value_formats::{As, Number, Parsed, Time};

settings_struct! {
    /// The settings of the `caps` module: the limits on attempts, time and money at which a run stops for a person.
    #[derive(Debug, Clone, Copy, Serialize)]
    #[schemars(title = "When a run stops for a person")]
    pub struct CapsConfig {
        /// Attempts of agents, for one task.
        #[serde(with = "As::<Number<1, 100_000>>")]
        pub steps: u32 = "500",
        /// Time that agents work, for one task.
        #[serde(with = "As::<Time>", skip_serializing)]
        pub time: Duration = "24h",
        /// Dollars, for one task.
        #[serde(with = "As::<Parsed<Dollars>>")]
        pub spend: Dollars = "100",
        /// Dollars in any 24 hours, for all tasks of the hub on this machine.
        #[serde(with = "As::<Parsed<Dollars>>")]
        pub daily: Dollars = "300",
    }
}

/// The prices that lyx ships: each one's key, default and description. They are entries of a map, and no fields,
/// because the code treats them as it does those that the operator adds.
const SHIPPED_PRICES: &[(&str, &str, &str)] = &[
    ("fable", "8 40 10 0.2", "Claude Fable 5.2."),
    ("opus", "4 20 5 0.2", "Claude Opus 5.6."),
    ("sonnet", "2 10 2.5 0.1", "Claude Sonnet 5.6."),
    ("haiku", "0.1 0.5 0.125 0.01", "Claude Haiku 5.5."),
    ("opus-4", "5 25 6.25 0.5", "Claude Opus 4.5 and 4.6."),
    ("sonnet-4", "3 15 3.75 0.3", "Claude Sonnet 4.5 and 4.6."),
    ("haiku-4", "1 5 1.25 0.1", "Claude Haiku 4.5."),
    ("other", "5 30 6.25 0.5", "A guess for every other model, so that the caps hold."),
];

/// The settings of the `prices` module: what a model's tokens cost, by a part of the model's name.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(
    title = "Dollars for a million tokens (input, output, cache write, cache read), by any part of a model's name",
    extend("properties" = shipped_price_schemas())
)]
pub struct PricesConfig(BTreeMap<String, As<Parsed<ModelPrice>>>);

fn shipped_price_schemas() -> Value {
    SHIPPED_PRICES.iter().map(|(key, _, about)| (*key, json!({ "description": about }))).collect()
}

impl SettingsStruct for PricesConfig {
    const IS_OPEN: bool = true;

    fn defaults() -> Vec<(&'static str, &'static str)> {
        SHIPPED_PRICES.iter().map(|(key, default, _)| (*key, *default)).collect()
    }

    fn read(entries: &[YamlEntry<'_>]) -> Option<Self> {
        deserialize_entries(entries)
    }
}

impl From<PricesConfig> for PriceList {
    fn from(config: PricesConfig) -> Self {
        Self(config.0.into_iter().map(|(key, price)| (key.to_lowercase(), price.0)).collect())
    }
}
