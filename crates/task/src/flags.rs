//! What an operator can say of one task: on the command line, or in its entry on the board.

use std::collections::BTreeMap;

use evidence::{ChangeKind, Risk};
use formats::did_you_mean;
use formats::yaml::{flag_in, word_in};
use serde::{Deserialize, Serialize};
use shuttle::{AgentEngineName, ModelChoice, Role};

/// The flags of `run`, as typed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub base: Option<String>,
    pub recipe: Option<String>,
    pub verify: Option<String>,
    pub allow_failing: bool,
    pub engine: Option<AgentEngineName>,
    pub agent_cmd: Option<String>,
    /// By role; [`Flags::ALL_ROLES`] stands for all.
    pub models: BTreeMap<String, String>,
    pub interactive: Option<bool>,
    pub lanes: Option<u32>,
    pub land: Option<Mode>,
    pub risk: Option<Risk>,
    pub kind: Option<ChangeKind>,
    pub security: Option<bool>,
    /// The URL of the issue that the intent was read from.
    pub issue: Option<String>,
    /// The labels that a fleet's worker must have, with commas between them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
    /// For a task of the board, its place of work: the subfolder of the project in which it was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

impl Flags {
    pub const ALL_ROLES: &str = "all";
    pub const LANE_LIMIT: u32 = 64;
    /// Those that an entry on the board can have.
    pub const KEYS: [&str; 15] = [
        "base",
        "recipe",
        "verify",
        "allow_failing",
        "engine",
        "agent_cmd",
        "model",
        "lanes",
        "land",
        "risk",
        "kind",
        "security",
        "issue",
        "needs",
        "folder",
    ];

    /// These, and the `old` ones that they leave open.
    #[must_use]
    pub fn over(self, old: Self) -> Self {
        // An agent that is named now for all roles is meant to be used, whatever was named before.
        let keeps_models =
            self.engine.is_none() && self.agent_cmd.is_none() && !self.models.contains_key(Self::ALL_ROLES);
        Self {
            base: self.base.or(old.base),
            recipe: self.recipe.or(old.recipe),
            verify: self.verify.or(old.verify),
            allow_failing: self.allow_failing || old.allow_failing,
            models: old.models.into_iter().filter(|_| keeps_models).chain(self.models).collect(),
            interactive: self.interactive.or(old.interactive),
            engine: self.engine.or(old.engine.filter(|_| self.agent_cmd.is_none())),
            agent_cmd: self.agent_cmd.or(old.agent_cmd),
            lanes: self.lanes.or(old.lanes),
            land: self.land.or(old.land),
            risk: self.risk.or(old.risk),
            kind: self.kind.or(old.kind),
            security: self.security.or(old.security),
            issue: self.issue.or(old.issue),
            needs: self.needs.or(old.needs),
            folder: self.folder.or(old.folder),
        }
    }

    /// Reads `[ROLE=]MODEL`.
    pub fn model(text: &str) -> Result<(String, String), String> {
        let (role, choice) = text.split_once('=').unwrap_or((Self::ALL_ROLES, text));
        let role = role.trim().to_lowercase();
        let roles = Role::WITH_OWN_MODEL.map(|role| role.to_string());
        if role != Self::ALL_ROLES && !roles.contains(&role) {
            return Err(format!("`{role}` is not a known role; {}", did_you_mean(&role, roles)));
        }
        choice.parse::<ModelChoice>().map(|_| (role, choice.trim().to_owned()))
    }

    /// Reads labels, which are part of the name of a queue.
    pub fn labels(text: &str) -> Result<Vec<String>, String> {
        let labels = Vec::from_iter(
            formats::yaml::items_of(text).iter().flat_map(|it| it.split_whitespace()).map(str::to_lowercase),
        );
        let is_word = |label: &String| {
            label.len() <= 32 && label.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
        };
        match labels.iter().all(is_word) && labels.len() <= 16 {
            true => Ok(labels),
            false => {
                Err("give up to 16 labels with commas between them, each of up to 32 letters, digits, `-`, `_` and `.`"
                    .to_owned())
            }
        }
    }

    /// From some of the [`Flags::KEYS`], each with its text.
    pub fn from_texts<'a>(texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, String> {
        let mut flags = Self::default();
        for (key, text) in texts {
            match key {
                "base" => flags.base = Some(text.to_owned()),
                "recipe" => flags.recipe = Some(text.to_owned()),
                "verify" => flags.verify = Some(text.to_owned()),
                "agent_cmd" => flags.agent_cmd = Some(text.to_owned()),
                "issue" => flags.issue = Some(text.to_owned()),
                "needs" => flags.needs = Some(Self::labels(text)?.join(", ")),
                "folder" => {
                    flags.folder = Some(formats::repository_path(text).map_err(|why| format!("`{text}` {why}"))?)
                }
                "allow_failing" => flags.allow_failing = flag_in(key, text)?,
                "security" => flags.security = Some(flag_in(key, text)?),
                "engine" => flags.engine = Some(word_in(key, text)?),
                "land" => flags.land = Some(word_in(key, text)?),
                "risk" => flags.risk = Some(word_in(key, text)?),
                "kind" => flags.kind = Some(word_in(key, text)?),
                "model" => flags.models = text.split(';').map(Self::model).collect::<Result<_, _>>()?,
                "lanes" => {
                    let lanes = text.parse().ok().filter(|lanes| (1..=Self::LANE_LIMIT).contains(lanes));
                    flags.lanes = Some(lanes.ok_or(format!("`lanes` must be from 1 to {}", Self::LANE_LIMIT))?);
                }
                _ => return Err(format!("unknown key `{key}`; {}", did_you_mean(key, Self::KEYS))),
            }
        }
        Ok(flags)
    }

    /// The other way round.
    pub fn texts(&self) -> BTreeMap<String, String> {
        let model = |(role, choice): (&String, &String)| match role.as_str() {
            Self::ALL_ROLES => choice.clone(),
            _ => format!("{role}={choice}"),
        };
        let models = self.models.iter().map(model).reduce(|all, more| format!("{all}; {more}"));
        let texts = [
            ("base", self.base.clone()),
            ("recipe", self.recipe.clone()),
            ("verify", self.verify.clone()),
            ("agent_cmd", self.agent_cmd.clone()),
            ("issue", self.issue.clone()),
            ("needs", self.needs.clone()),
            ("folder", self.folder.clone()),
            ("allow_failing", self.allow_failing.then(|| true.to_string())),
            ("security", self.security.map(|it| it.to_string())),
            ("engine", self.engine.map(|it| it.to_string())),
            ("land", self.land.map(|it| it.to_string())),
            ("risk", self.risk.map(|it| it.to_string())),
            ("kind", self.kind.map(|it| it.to_string())),
            ("model", models),
            ("lanes", self.lanes.map(|it| it.to_string())),
        ];
        texts.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?))).collect()
    }
}

/// Where a finished change goes: the `--land` flag.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// One commit on the parent.
    #[default]
    Merge,
    /// That commit in a pull request.
    Pr,
    /// That commit on the task's branch, for a person to merge.
    Handoff,
}
