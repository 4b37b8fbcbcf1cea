//! The settings modules that say which agents and models do the work, and how they are run.

use std::collections::BTreeMap;
use std::time::Duration;

use formats::yaml::{YamlEntry, deserialize_entries};
use reed::TerminalHostSetting;
use schemars::JsonSchema;
use serde::Deserialize;
use shuttle::{
    AgentEngineName, AgentRunSettings, ClientName, LocalModelServer, ModelChoice, ModelScope, PartialModelSpec, Role,
};

use crate::config::declare::{SettingsStruct, local, settings_struct};
use crate::config::value_formats::{As, HttpUrl, Number, OneOf, Parsed, Time};

settings_struct! {
    /// The settings of the `shuttle` module, which say how agents are run.
    #[schemars(title = "How agents are run")]
    pub struct ShuttleConfig {
        /// Who answers: claude, codex, command (any program), manual (you), or local (for small cards).
        #[serde(with = "As::<OneOf<AgentEngineName>>")]
        engine: AgentEngineName = "claude",
        /// ENGINE:MODEL@EFFORT or a part of it, then any fallbacks after commas. Empty leaves it to the client.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        model: Option<ModelChoice>,
        /// For the command engine: what to run through `sh -c`.
        command: Option<String>,
        /// The name or absolute path of Claude Code.
        #[schemars(transform = local)]
        claude: String = "claude",
        /// The name or absolute path of Codex.
        #[schemars(transform = local)]
        codex: String = "codex",
        /// The agent's terminal: tmux, pty, headless, or auto (tmux where installed, else pty).
        #[serde(with = "As::<OneOf<TerminalHostSetting>>")]
        #[schemars(transform = local)]
        host: TerminalHostSetting = "auto",
        /// How long one attempt may take.
        #[serde(with = "As::<Time>")]
        timeout: Duration = "1h",
        /// Tries at one step: the first, and one for each complaint, death or timeout.
        #[serde(with = "As::<Number<1, 8>>")]
        attempts: u32 = "3",
        /// How long a client may do nothing before it is nudged, and again before it is ended.
        #[serde(with = "As::<Time>")]
        silence: Duration = "12m",
        /// How long a session stays open for the answer to its question, under --interactive.
        #[serde(with = "As::<Time>")]
        answer: Duration = "1h",
        /// The first wait at a usage limit whose end is not named. It doubles, up to 30 minutes.
        #[serde(with = "As::<Time>")]
        backoff: Duration = "1m",
        /// How long one step waits out usage limits, before the run stops.
        #[serde(with = "As::<Time>")]
        patience: Duration = "12h",
    }
}

/// The settings for running agents, in the form that a run needs. They come from the `shuttle` and `local` modules.
pub struct AgentSettings {
    pub settings: AgentRunSettings,
    /// The choices of a model for all steps, from the keys `engine` and `model`.
    pub layers: Vec<(ModelScope, ModelChoice)>,
    /// The first wait at a usage limit whose end is not named.
    pub backoff: Duration,
    /// How long one step waits out usage limits, before the run stops.
    pub patience: Duration,
}

impl ShuttleConfig {
    /// Returns the settings for running agents. `local` is the server of the engine `local`.
    pub fn agent_settings(&self, local: LocalModelServer) -> AgentSettings {
        AgentSettings {
            settings: self.settings(local),
            layers: self.layers(),
            backoff: self.backoff,
            patience: self.patience,
        }
    }

    /// Converts the module to the settings of the `shuttle` crate.
    fn settings(&self, local: LocalModelServer) -> AgentRunSettings {
        AgentRunSettings {
            command: self.command.clone(),
            client_programs: self.client_programs(),
            host: self.host,
            timeout: self.timeout,
            silence: self.silence,
            answer: self.answer,
            attempts: self.attempts,
            local,
        }
    }

    /// A client that has no key here runs its usual program.
    fn client_programs(&self) -> BTreeMap<ClientName, String> {
        let programs = [("claude", &self.claude), ("codex", &self.codex)];
        let program_of = |client: ClientName| programs.iter().find(|(name, _)| *name == client.as_str());
        ClientName::all().filter_map(|client| Some((client, program_of(client)?.1.clone()))).collect()
    }

    fn layers(&self) -> Vec<(ModelScope, ModelChoice)> {
        // Under the engine `local`, a model that names no engine is the local server's and no client's.
        let model = self.model.clone().map(|mut choice| {
            choice.first.engine = choice.first.engine.or(Some(self.engine).filter(|it| *it == AgentEngineName::Local));
            choice
        });
        [self.engine.into()].into_iter().chain(model).map(|choice| (ModelScope::All, choice)).collect()
    }
}

settings_struct! {
    /// The settings of the `models` module, which give a role a model of its own.
    #[schemars(title = "The model for each role, written as shuttle's `model` is")]
    pub struct ModelsConfig {
        /// Writes the discussion.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        discuss: Option<ModelChoice>,
        /// Writes the plan.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        plan: Option<ModelChoice>,
        /// Reviews.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        judge: Option<ModelChoice>,
        /// Mends what a judge has blocked.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        round: Option<ModelChoice>,
        /// Implements cards; also the master session.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        implement: Option<ModelChoice>,
        /// Takes over a failed card.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        recover: Option<ModelChoice>,
        /// Resolves conflicts at landing.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        resolve: Option<ModelChoice>,
        /// Proposes a recipe, under --recipe auto.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        route: Option<ModelChoice>,
        /// Does a recipe's Agent rows.
        #[serde(default, with = "As::<Parsed<ModelChoice>>")]
        agent: Option<ModelChoice>,
    }
}

impl ModelsConfig {
    /// Returns the choice of each role that has one.
    pub fn into_layers(self) -> Vec<(ModelScope, ModelChoice)> {
        let choices = [
            (Role::Discuss, self.discuss),
            (Role::Plan, self.plan),
            (Role::Judge, self.judge),
            (Role::Round, self.round),
            (Role::Implement, self.implement),
            (Role::Recover, self.recover),
            (Role::Resolve, self.resolve),
            (Role::Route, self.route),
            (Role::Agent, self.agent),
        ];
        choices.into_iter().filter_map(|(role, choice)| Some((ModelScope::Role(role), choice?))).collect()
    }
}

/// The settings of the `aliases` module: the operator's own names for models.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(title = "Your own names for models, such as `deep: claude:opus@max`")]
pub struct AliasesConfig(BTreeMap<AliasName, As<Parsed<PartialModelSpec>>>);

impl SettingsStruct for AliasesConfig {
    const IS_OPEN: bool = true;

    fn read(entries: &[YamlEntry<'_>]) -> Option<Self> {
        deserialize_entries(entries)
    }
}

impl AliasesConfig {
    /// Returns the model that each alias stands for.
    pub fn into_models(self) -> BTreeMap<String, PartialModelSpec> {
        self.0.into_iter().map(|(name, model)| (name.0, model.0)).collect()
    }
}

/// A key of the `aliases` module: a word that can stand where a model's name does.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct AliasName(String);

impl TryFrom<String> for AliasName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.parse() {
            Ok(PartialModelSpec { engine: None, effort: None, .. }) => Ok(Self(name)),
            _ => Err(format!("`{name}` cannot be an alias; use one word that names no engine")),
        }
    }
}

settings_struct! {
    /// The settings of the `local` module, which describe a small model on the operator's own server.
    #[schemars(title = "The engine `local`: a small model on your own server")]
    pub struct LocalConfig {
        /// Ollama's address, or one like OpenAI's that ends in /v1.
        #[serde(with = "As::<HttpUrl>")]
        #[schemars(transform = local)]
        url: String = "http://localhost:11434",
        /// The model of that server, where a setting says only `local`.
        #[schemars(transform = local)]
        model: Option<String>,
        /// The most files that a card may change, to go to the local model.
        #[serde(with = "As::<Number<1, 20>>")]
        files: u32 = "2",
        /// The most lines that its answer may add or change.
        #[serde(with = "As::<Number<1, 5000>>")]
        lines: u32 = "80",
        /// How many answers it may give, before the larger model gets the card.
        #[serde(with = "As::<Number<1, 10>>")]
        tries: u32 = "2",
        /// The tokens that it can take: half for its prompt, and half for its answer.
        #[serde(with = "As::<Number<1024, 1_048_576>>")]
        #[schemars(transform = local)]
        context: u32 = "8192",
    }
}

impl LocalConfig {
    pub fn server(&self) -> LocalModelServer {
        LocalModelServer { url: self.url.clone(), model: self.model.clone(), context: self.context }
    }

    /// Returns the limits within which a card goes to the local model.
    pub fn card_limits(&self) -> task::LocalModelLimits {
        task::LocalModelLimits { files: self.files, lines: self.lines, tries: self.tries, context: self.context }
    }
}

settings_struct! {
    /// The settings of the `webster` module, which say how cards are implemented, and what follows when one fails.
    #[schemars(title = "What follows when a card fails")]
    pub struct WebsterConfig {
        /// How often a failed check goes back to the card's implementer.
        #[serde(with = "As::<Number<0, 20>>")]
        handbacks: u32 = "2",
        /// How many fresh agents try after that, before a person is needed.
        #[serde(with = "As::<Number<0, 20>>")]
        recoveries: u32 = "1",
        /// How often an implementer may send cards back to the planner.
        #[serde(with = "As::<Number<0, 20>>")]
        replans: u32 = "2",
        /// The most small neighbouring cards that one session of a client is given.
        #[serde(with = "As::<Number<1, 20>>")]
        batch: u32 = "3",
        /// Whether Claude Code's implementers start as copies of one session that has read the plan.
        master: bool = "true",
    }
}

impl From<WebsterConfig> for task::ImplementationLimits {
    fn from(config: WebsterConfig) -> Self {
        let WebsterConfig { handbacks, recoveries, replans, batch, master } = config;
        Self { handbacks, recoveries, replans, batch, master, lanes: 1, local: None }
    }
}
