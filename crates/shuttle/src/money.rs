//! Tokens, and what they cost. Only tokens are stored, so a corrected price corrects the past too.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The prefix of a local model's name in counts of tokens. Such a model costs nothing.
pub(crate) const LOCAL_MODEL_PREFIX: &str = "local/";

/// The numbers of input, output and cached tokens that a model has used, as its provider counted them. No token is in
/// two of the first four counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TokenUsage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
    /// How many of the cache writes are kept for an hour, which costs more.
    #[serde(skip_serializing_if = "is_zero")]
    pub one_hour_cache_creation_input_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The tokens that each model has used, by the model's name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokensByModel(pub BTreeMap<String, TokenUsage>);

/// An amount of money in US dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Dollars(pub f64);

/// What one model charges for a million tokens of each kind: input, output, cache writes and cache reads.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ModelPrice([Dollars; 4]);

/// The prices of models, each under a part of a model's name. A model has the price of the longest part that its name
/// contains.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PriceList(pub BTreeMap<String, ModelPrice>);

impl TokenUsage {
    /// Returns the number of input tokens, cached or not.
    pub fn all_input_tokens(self) -> u64 {
        self.input_tokens.saturating_add(self.cache_creation_input_tokens).saturating_add(self.cache_read_input_tokens)
    }

    /// Returns the counts of input, output, cache writes and cache reads, in that order.
    pub fn counts(self) -> [u64; 4] {
        [self.input_tokens, self.output_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens]
    }
}

impl Sum for TokenUsage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| {
            let add = |count: fn(&Self) -> u64| count(&sum).saturating_add(count(&part));
            Self {
                input_tokens: add(|it| it.input_tokens),
                output_tokens: add(|it| it.output_tokens),
                cache_creation_input_tokens: add(|it| it.cache_creation_input_tokens),
                cache_read_input_tokens: add(|it| it.cache_read_input_tokens),
                one_hour_cache_creation_input_tokens: add(|it| it.one_hour_cache_creation_input_tokens),
            }
        })
    }
}

impl TokensByModel {
    /// Returns the sum over all models.
    pub fn usage(&self) -> TokenUsage {
        self.0.values().copied().sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(String, TokenUsage)> for TokensByModel {
    fn from_iter<I: IntoIterator<Item = (String, TokenUsage)>>(parts: I) -> Self {
        let mut tokens = Self::default();
        for (model, usage) in parts {
            let sum = tokens.0.entry(model).or_default();
            *sum = [*sum, usage].into_iter().sum();
        }
        tokens
    }
}

impl<'a> Sum<&'a Self> for TokensByModel {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        parts.flat_map(|part| part.0.clone()).collect()
    }
}

impl ModelPrice {
    /// A cache write that is kept for an hour costs this many times the price of input.
    const ONE_HOUR_WRITE_FACTOR: f64 = 2.0;

    /// Returns the cost of `usage` in millionths of a dollar.
    fn millionths_for(self, usage: TokenUsage) -> f64 {
        let [input, _, write, _] = self.0;
        let surcharge = (Self::ONE_HOUR_WRITE_FACTOR * input.0 - write.0).max(0.0);
        let usual: f64 = self.0.iter().zip(usage.counts()).map(|(rate, count)| rate.0 * count as f64).sum();
        usual + surcharge * usage.one_hour_cache_creation_input_tokens as f64
    }
}

impl PriceList {
    /// The key of the price for every model that has none of its own, so that caps hold for those models too.
    pub const OTHER: &str = "other";

    pub fn cost(&self, tokens: &TokensByModel) -> Dollars {
        let cost = |(model, usage): (&String, &TokenUsage)| {
            Some(self.listed_price(model).or(self.0.get(Self::OTHER))?.millionths_for(*usage))
        };
        Dollars(tokens.0.iter().filter_map(cost).fold(0.0, |sum, more| sum + more).round() / 1e6)
    }

    /// Returns the price of `model`, or `None` if only [`Self::OTHER`] would apply.
    pub fn listed_price(&self, model: &str) -> Option<&ModelPrice> {
        if model.starts_with(LOCAL_MODEL_PREFIX) {
            return Some(&ModelPrice([Dollars(0.0); 4]));
        }
        let fitting = self.0.iter().filter(|(part, _)| model.to_lowercase().contains(part.as_str()));
        fitting.max_by_key(|(part, _)| part.len()).map(|(_, price)| price)
    }
}

impl Add for Dollars {
    type Output = Self;

    /// Rounds to the millionth of a dollar, as every cost is.
    fn add(self, other: Self) -> Self {
        Self(((self.0 + other.0) * 1e6).round() / 1e6)
    }
}

impl Sum for Dollars {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self(0.0), Add::add)
    }
}

impl FromStr for Dollars {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = text.trim().trim_matches('$').trim().parse().ok().filter(|amount| (0.0..=1e9).contains(amount));
        amount.map(Self).ok_or_else(|| format!("`{}` is no amount; write dollars as 50 or 0.25", text.trim()))
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.0 > 0.0 && self.0 < 0.1 { 4 } else { 2 };
        formatter.pad(&format!("${:.digits$}", self.0))
    }
}

impl FromStr for ModelPrice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rates = text.replace(", ", " ").split_whitespace().map(str::parse).collect::<Result<Vec<Dollars>, _>>()?;
        match rates[..] {
            [input, output] => Ok(Self([input, output, input, input])),
            [input, output, written, read] => Ok(Self([input, output, written, read])),
            _ => {
                Err("a price is dollars for a million tokens: input, output, and optionally cache writes and reads"
                    .into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_costs_what_the_longest_fitting_name_says_or_else_what_others_cost() {
        let prices = [("opus", "1 2 3 4"), ("opus-4", "$10, $20"), ("other", "100 100")];
        let prices = PriceList(prices.map(|(name, price)| (name.to_owned(), price.parse().unwrap())).into());
        let usage = TokenUsage {
            input_tokens: 1000,
            output_tokens: 100,
            cache_creation_input_tokens: 10,
            cache_read_input_tokens: 1,
            one_hour_cache_creation_input_tokens: 0,
        };
        let cost = |model: &str| prices.cost(&TokensByModel([(model.to_owned(), usage)].into())).0;
        assert_eq!([cost("Claude-Opus-5"), cost("claude-opus-4-1"), cost("new")], [0.001234, 0.01211, 0.1111]);
    }
}
