//! How people name a model: `ENGINE:MODEL@EFFORT`, where each part may be left out.

use std::fmt;
use std::str::FromStr;

use formats::did_you_mean;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::VariantNames;

use crate::ClientName;

const EFFORTS: [&str; 6] = ["minimal", "low", "medium", "high", "xhigh", "max"];

/// The name of a way to answer a step's prompt, as users type it after `--engine` or before a model's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AgentEngineName {
    /// A client whose sessions lyx follows, such as Claude Code.
    Client(ClientName),
    /// Any program, run through `sh -c`.
    Command,
    /// A person, who writes the outputs between two runs.
    Manual,
    /// A small model on the user's own server.
    Local,
}

/// An engine, a model and a reasoning effort as a user has typed them, where any part may be missing. A missing part is
/// taken from a more general setting.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PartialModelSpec {
    pub engine: Option<AgentEngineName>,
    /// The model's name, or an alias.
    pub name: Option<String>,
    pub effort: Option<String>,
}

/// The value of a setting that names a model: the preferred model, and those that stand in for it, in order, while it
/// is at its usage limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelChoice {
    pub first: PartialModelSpec,
    pub fallbacks: Vec<PartialModelSpec>,
}

/// The engine, model and reasoning effort that answer a step, after all settings have been applied. A part that is
/// `None` is left to the engine's own default.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelSpec {
    pub engine: AgentEngineName,
    pub model: Option<String>,
    pub effort: Option<String>,
}

impl AgentEngineName {
    /// The engine that answers when no setting names one.
    pub const DEFAULT: Self = Self::Client(ClientName::DEFAULT);
    const WITHOUT_CLIENT: [Self; 3] = [Self::Command, Self::Manual, Self::Local];

    /// Whether the engine is a client. lyx follows a client's sessions, and so can resume them and count their tokens.
    pub fn is_client(self) -> bool {
        matches!(self, Self::Client(_))
    }

    /// Whether the engine can start a session as a copy of an earlier one, and leave that one as it is.
    pub fn can_fork_sessions(self) -> bool {
        matches!(self, Self::Client(name) if name.client().capabilities().can_fork_sessions)
    }

    fn all() -> impl Iterator<Item = Self> {
        ClientName::all().map(Self::Client).chain(Self::WITHOUT_CLIENT)
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Client(name) => name.as_str(),
            Self::Command => "command",
            Self::Manual => "manual",
            Self::Local => "local",
        }
    }
}

impl VariantNames for AgentEngineName {
    const VARIANTS: &'static [&'static str] = &{
        let mut names = [""; ClientName::TEXTS.len() + Self::WITHOUT_CLIENT.len()];
        let (of_clients, of_others) = names.split_at_mut(ClientName::TEXTS.len());
        of_clients.copy_from_slice(&ClientName::TEXTS);
        of_others.copy_from_slice(&["command", "manual", "local"]);
        names
    };
}

impl fmt::Display for AgentEngineName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl FromStr for AgentEngineName {
    type Err = strum::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::all().find(|name| name.as_str().eq_ignore_ascii_case(text)).ok_or(strum::ParseError::VariantNotFound)
    }
}

impl Serialize for AgentEngineName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for AgentEngineName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::all().find(|name| name.as_str() == text).ok_or_else(|| de::Error::unknown_variant(&text, Self::VARIANTS))
    }
}

impl ModelSpec {
    /// Returns `engine` with its default model and effort.
    pub fn of(engine: AgentEngineName) -> Self {
        Self { engine, model: None, effort: None }
    }

    /// Returns this spec with the parts that `model` names replaced. A change of engine also drops this spec's model
    /// and effort, which the other engine would not know.
    pub(crate) fn overridden_by(&self, model: &PartialModelSpec) -> Self {
        let base = model.engine.filter(|engine| *engine != self.engine).map_or(self.clone(), Self::of);
        Self {
            engine: base.engine,
            model: model.name.clone().or(base.model),
            effort: model.effort.clone().or(base.effort),
        }
    }
}

impl fmt::Display for ModelSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |mark, part: &Option<String>| part.as_ref().map(|part| format!("{mark}{part}")).unwrap_or_default();
        formatter.pad(&format!("{}{}{}", self.engine, part(':', &self.model), part('@', &self.effort)))
    }
}

impl FromStr for PartialModelSpec {
    type Err = String;

    /// A provider's name for a model may itself hold `@` or `:`, as in `opus@20260101` and `us.opus-v1:0`.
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
                return Err(format!(
                    "`{head}` is not a known engine; {}",
                    did_you_mean(head, AgentEngineName::VARIANTS)
                ));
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

impl FromStr for ModelChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut models = text.trim().trim_end_matches(',').split(',');
        let first = models.next().unwrap_or_default().parse()?;
        Ok(Self { first, fallbacks: models.map(str::parse).collect::<Result<_, _>>()? })
    }
}

impl From<AgentEngineName> for ModelChoice {
    fn from(engine: AgentEngineName) -> Self {
        Self { first: PartialModelSpec { engine: Some(engine), ..PartialModelSpec::default() }, fallbacks: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_may_be_left_out_and_a_providers_own_marks_stay_in_the_name() {
        let base =
            ModelSpec { engine: "claude".parse().unwrap(), model: Some("opus".into()), effort: Some("low".into()) };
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
            assert_eq!(base.overridden_by(&typed.parse().unwrap()).to_string(), meant);
        }
    }

    #[test]
    fn every_listed_engine_has_a_name_of_its_own_in_text_and_in_json() {
        assert_eq!(Vec::from_iter(AgentEngineName::all().map(AgentEngineName::as_str)), AgentEngineName::VARIANTS);
        for engine in AgentEngineName::all() {
            let text = engine.to_string();
            assert_eq!(text.to_uppercase().parse(), Ok(engine));
            assert_eq!(serde_json::to_value(engine).unwrap(), text);
            assert_eq!(serde_json::from_value::<AgentEngineName>(text.into()).unwrap(), engine);
        }
    }

    #[test]
    fn a_slip_is_named() {
        for (typed, cause) in
            [("opus@hihg", "`high`"), ("cluade:opus", "`claude`"), ("claude opus", "no model"), ("a,,b", "no model")]
        {
            assert!(typed.parse::<ModelChoice>().unwrap_err().contains(cause), "{typed}");
        }
    }

    #[test]
    fn fuzz_models_and_prices() {
        fuzz::text(&["claude:opus@max, local:a:7b, codex", "@low"], |it| it.parse::<ModelChoice>());
        fuzz::text(&["$1,000.50", "5 30 6.25 0.5"], |it| {
            (it.parse::<crate::Dollars>(), it.parse::<crate::ModelPrice>())
        });
    }
}
