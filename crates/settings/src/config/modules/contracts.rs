//! The settings modules that say how contracts are verified, and by which test runners.

use std::collections::BTreeMap;

use contracts::{ContractVerifier, CustomTestRunner, PassStore, VerifierSettings};
use evidence::PathPatterns;
use fabric::Hub;
use formats::yaml::{YamlEntry, YamlValue};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use sys::Machine;

use crate::config::declare::{SettingsStruct, local, settings_struct};
use crate::config::value_formats::{As, Patterns, ValueFormat};

settings_struct! {
    /// The settings of the `contracts` module, which say how contracts are verified.
    #[schemars(title = "How contracts are verified")]
    pub struct ContractsConfig {
        /// Whether verify refuses what rests on an inferred contract.
        strict: bool = "false",
        /// Whether `contract verify` puts its passes on the board, for other machines.
        share: bool = "false",
        /// The Python that runs pytest. Empty looks for the project's environment.
        #[schemars(transform = local)]
        python: Option<String>,
        /// Python packages that load none of your code by its name. Any other makes the whole project count.
        #[serde(default)]
        trusted: Vec<String>,
        /// Paths that no test reads, written as in .gitignore.
        #[serde(default, with = "As::<Patterns>")]
        unread: PathPatterns,
        /// Variables that tests read without naming them, such as APP_*.
        #[serde(default)]
        variables: Vec<String>,
    }
}

/// The settings for verifying contracts, in the form that a run needs. They come from the `contracts` and `runners`
/// modules.
pub struct ContractSettings {
    pub settings: VerifierSettings,
    /// Whether `contract verify` puts its passes on the board, for other machines.
    pub share: bool,
}

impl ContractsConfig {
    pub fn with_runners(self, runners: RunnersConfig) -> ContractSettings {
        let Self { strict, share, python, trusted, unread, variables } = self;
        let settings = VerifierSettings { strict, python, trusted, unread, variables, runners: runners.0 };
        ContractSettings { settings, share }
    }
}

impl ContractSettings {
    /// Returns the verifier of the hub's contracts. Inside a sandbox it stores no passes.
    pub fn verifier(&self, machine: &Machine, hub: &Hub) -> ContractVerifier {
        let passes = PassStore::of(hub);
        let passes = if machine.has_variable(confine::SANDBOX_VARIABLE) { passes.read_only() } else { passes };
        ContractVerifier { machine: machine.clone(), settings: self.settings.clone(), passes }
    }
}

/// The settings of the `runners` module: the operator's own test runners, each under its name.
#[derive(JsonSchema)]
#[schemars(title = "Further test runners for contracts, each with `files`, `command` and `toolchain`")]
pub struct RunnersConfig(#[schemars(with = "BTreeMap<String, RunnerConfig>")] Vec<CustomTestRunner>);

impl SettingsStruct for RunnersConfig {
    const IS_OPEN: bool = true;

    fn read(entries: &[YamlEntry<'_>]) -> Option<Self> {
        Some(Self(entries.iter().filter_map(|(_, value)| read_runner(value)).collect()))
    }
}

settings_struct! {
    /// The settings of one test runner in the `runners` module. Each is required, so the text after `=` is no default,
    /// but the example that is shown when the key is missing.
    struct RunnerConfig {
        /// The test files that the runner is chosen for.
        #[serde(with = "As::<Patterns>")]
        files: PathPatterns = "\"*_spec.rb\"",
        /// The shell command that runs the tests.
        #[serde(with = "As::<RunnerCommand>")]
        command: String = "rspec {files} --out {report}",
        /// A shell command that prints the versions that the tests run with.
        toolchain: String = "ruby --version",
    }
}

fn read_runner(value: &YamlValue<'_>) -> Option<CustomTestRunner> {
    let examples = RunnerConfig::defaults();
    let fields = value.fields(&Vec::from_iter(examples.iter().map(|(key, _)| *key)));
    let entries = examples.iter().filter_map(|(key, example)| Some((*key, fields.require(key, example)?)));
    let RunnerConfig { files, command, toolchain } = RunnerConfig::read(&Vec::from_iter(entries))?;
    Some(CustomTestRunner { name: value.key().to_owned(), files, command, toolchain })
}

/// The format of a test runner's shell command, which must have the placeholder `{report}`.
struct RunnerCommand;

impl ValueFormat for RunnerCommand {
    type Value = String;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        let command = Some(String::deserialize(deserializer)?).filter(|command| command.contains("{report}"));
        let message = "`command` must write JUnit's XML to {report}, or a skipped test would pass";
        command.ok_or_else(|| D::Error::custom(message))
    }
}
