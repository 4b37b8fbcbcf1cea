//! The `contracts` and `runners` modules.

use contracts::{ContractVerifier, CustomTestRunner, PassStore, VerifierSettings};
use evidence::PathPatterns;
use fabric::Hub;
use formats::yaml::Value;
use sys::Machine;

use crate::config::source::Values;

pub struct Contracts {
    pub settings: VerifierSettings,
    pub share: bool,
}

pub(super) fn contracts(values: &Values<'_>) -> Option<Contracts> {
    let [strict, share] = ["strict", "share"].map(|key| values.read(key, Value::flag));
    let [trusted, variables] = ["trusted", "variables"].map(|key| values.read(key, Value::items).unwrap_or_default());
    let python = values.text("python");
    let unread = values.read("unread", patterns).unwrap_or_default();
    Some(Contracts {
        settings: VerifierSettings { strict: strict?, python, trusted, unread, variables, runners: Vec::new() },
        share: share?,
    })
}

pub(super) fn runners(values: &Values<'_>) -> Option<Vec<CustomTestRunner>> {
    let runner = |value: &Value<'_>| {
        let fields = value.fields(&["files", "command", "toolchain"]);
        let files = fields.require("files", "\"*_spec.rb\"");
        let command = fields.require("command", "rspec {files} --out {report}");
        let toolchain = fields.require("toolchain", "ruby --version").and_then(Value::text);
        let command = match command?.text()? {
            text if text.contains("{report}") => text.to_owned(),
            _ => return command?.reject("`command` must write JUnit's XML to {report}, or a skipped test would pass"),
        };
        Some(CustomTestRunner {
            name: value.key().to_owned(),
            files: patterns(files?)?,
            command,
            toolchain: toolchain?.to_owned(),
        })
    };
    Some(values.keys.iter().filter_map(|name| values.read(name, runner)).collect())
}

fn patterns(value: &Value<'_>) -> Option<PathPatterns> {
    PathPatterns::new(&value.items()?).map_or_else(|why| value.reject(why), Some)
}

impl Contracts {
    /// What verifies the hub's contracts by these settings.
    pub fn verifier(&self, machine: &Machine, hub: &Hub) -> ContractVerifier {
        let passes = PassStore::of(hub);
        let passes = if machine.has_variable(confine::SANDBOX_VARIABLE) { passes.read_only() } else { passes };
        ContractVerifier { machine: machine.clone(), settings: self.settings.clone(), passes }
    }
}
