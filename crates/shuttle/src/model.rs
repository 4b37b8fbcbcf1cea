//! How people name a model: `ENGINE:MODEL@EFFORT`, where each part may be left out.

use std::fmt;
use std::str::FromStr;

use formats::did_you_mean;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

const EFFORTS: [&str; 6] = ["minimal", "low", "medium", "high", "xhigh", "max"];

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum EngineName {
    Claude,
    Codex,
    Command,
    Manual,
    Local,
}

/// As typed. What it leaves out is taken from a more general setting.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Model {
    pub engine: Option<EngineName>,
    pub name: Option<String>,
    pub effort: Option<String>,
}

/// A model, and those that stand in for it, in order, while it is at its usage limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    pub first: Model,
    pub fallbacks: Vec<Model>,
}

/// Who answers a step. What it leaves out is the client's own default.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub engine: EngineName,
    pub model: Option<String>,
    pub effort: Option<String>,
}

impl EngineName {
    /// Whether lyx follows its sessions, and so can resume them and count their tokens.
    pub fn is_client(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }
}

impl Spec {
    pub fn of(engine: EngineName) -> Self {
        Self { engine, model: None, effort: None }
    }

    /// Another engine knows neither this one's model nor its effort.
    pub(crate) fn with(&self, model: &Model) -> Self {
        let base = model.engine.filter(|engine| *engine != self.engine).map_or(self.clone(), Self::of);
        Self {
            engine: base.engine,
            model: model.name.clone().or(base.model),
            effort: model.effort.clone().or(base.effort),
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |mark, part: &Option<String>| part.as_ref().map(|part| format!("{mark}{part}")).unwrap_or_default();
        formatter.pad(&format!("{}{}{}", self.engine, part(':', &self.model), part('@', &self.effort)))
    }
}

impl FromStr for Model {
    type Err = String;

    /// Providers' own names have both marks in them, as in `opus@20260101` and `us.opus-v1:0`.
    fn from_str(text: &str) -> Result<Self, String> {
        let is_word = |part: &str| part.trim().chars().all(char::is_alphabetic);
        let (rest, effort) = match text.rsplit_once('@').filter(|(_, effort)| is_word(effort)) {
            Some((rest, effort)) => (rest.trim(), Some(effort.trim().to_lowercase())),
            None => (text.trim(), None),
        };
        if let Some(effort) = effort.as_ref().filter(|effort| !EFFORTS.contains(&effort.as_str())) {
            return Err(format!("`{effort}` is not a known effort; {}", did_you_mean(effort, EFFORTS)));
        }
        let (head, tail) = rest.split_once(':').unwrap_or((rest, ""));
        let (engine, name) = match head.trim().parse() {
            Ok(engine) => (Some(engine), tail.trim()),
            Err(_) if is_word(head) && !tail.is_empty() && head != "arn" => {
                return Err(format!("`{head}` is not a known engine; {}", did_you_mean(head, EngineName::VARIANTS)));
            }
            Err(_) => (None, rest),
        };
        let model = Self { engine, name: Some(name.to_owned()).filter(|name| !name.is_empty()), effort };
        if model == Self::default() || name.contains(|letter: char| !letter.is_ascii_graphic() || letter == '=') {
            return Err(format!(
                "`{}` is no model; write ENGINE:MODEL@EFFORT or a part, such as claude:opus@high",
                text.trim()
            ));
        }
        Ok(model)
    }
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut models = text.trim().trim_end_matches(',').split(',');
        let first = models.next().unwrap_or_default().parse()?;
        Ok(Self { first, fallbacks: models.map(str::parse).collect::<Result<_, _>>()? })
    }
}

impl From<EngineName> for Choice {
    fn from(engine: EngineName) -> Self {
        Self { first: Model { engine: Some(engine), ..Model::default() }, fallbacks: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_may_be_left_out_and_a_providers_own_marks_stay_in_the_name() {
        let base = Spec { engine: EngineName::Claude, model: Some("opus".into()), effort: Some("low".into()) };
        for (typed, meant) in [
            ("sonnet", "claude:sonnet@low"),
            (" @High ", "claude:opus@high"),
            ("Codex", "codex"),
            ("codex: gpt-5.5 @ max", "codex:gpt-5.5@max"),
            ("opus@20260101", "claude:opus@20260101@low"),
            ("us.opus-v1:0@max", "claude:us.opus-v1:0@max"),
            ("arn:aws:bedrock:x", "claude:arn:aws:bedrock:x@low"),
            ("codex:qwen:7b", "codex:qwen:7b"),
        ] {
            assert_eq!(base.with(&typed.parse().unwrap()).to_string(), meant);
        }
    }

    #[test]
    fn a_slip_is_named() {
        for (typed, cause) in
            [("opus@hihg", "`high`"), ("cluade:opus", "`claude`"), ("claude opus", "no model"), ("a,,b", "no model")]
        {
            assert!(typed.parse::<Choice>().unwrap_err().contains(cause), "{typed}");
        }
    }

    #[test]
    fn fuzz_models_and_prices() {
        fuzz::text(&["claude:opus@max, local:a:7b, codex", "@low"], |it| it.parse::<Choice>());
        fuzz::text(&["$1,000.50", "5 30 6.25 0.5"], |it| (it.parse::<crate::Dollars>(), it.parse::<crate::Price>()));
    }
}
