//! The modules that say what a change owes, how it is checked, and how it lands.

use std::time::Duration;

use confine::{ConfinementMode, SandboxOpenings};
use evidence::{ApprovalPolicy, PathPatterns, RiskPathRules};
use formats::yaml::Value;
use task::Style;

use crate::config::Values;

/// The `evidence` module.
pub struct Checks {
    pub verify: Option<String>,
    pub fast: Option<String>,
    pub setup: Option<String>,
    pub probe: bool,
    pub timeout: Duration,
    pub reruns: u32,
    pub slots: Option<u32>,
    pub confinement: ConfinementMode,
    pub tests: PathPatterns,
    pub regression: Option<String>,
}

pub struct Risks {
    pub paths: RiskPathRules,
    pub release: Option<String>,
}

pub struct Landings {
    pub mends: u32,
    pub style: Style,
    pub summary: bool,
}

pub struct Github {
    pub remote: Option<String>,
    pub api: Option<String>,
    pub rounds: u32,
    pub watch: Duration,
}

pub(super) fn evidence(values: &Values<'_>) -> Option<Checks> {
    let timeout = values.read("timeout", Value::duration);
    let confinement = values.read("confinement", Value::word);
    let reruns = values.read("reruns", |it| it.number(0, 20));
    let slots = values.read("slots", |it| it.number(1, 1000));
    let [verify, fast, setup, regression] = ["verify", "fast", "setup", "regression"].map(|key| values.text(key));
    let tests = values.read("tests", patterns);
    let probe = values.read("probe", Value::flag);
    Some(Checks {
        verify,
        fast,
        setup,
        probe: probe?,
        timeout: timeout?,
        reruns: reruns?,
        slots,
        confinement: confinement?,
        tests: tests?,
        regression,
    })
}

pub(super) fn confinement(values: &Values<'_>) -> Option<SandboxOpenings> {
    let is_path = |path: &str| path.starts_with('/') || path.starts_with("~/") || path == "~";
    let [read, write] =
        ["read", "write"].map(|key| items(values, key, is_path, "an absolute path, or one that starts with ~/"));
    let is_name = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let variables = items(values, "variables", is_name, "the name of one variable, without a value");
    let memory = values.read("memory", Value::size);
    let processes = values.read("processes", |it| it.number(8, 1_000_000));
    let network = values.read("network", Value::word);
    let is_host = |host: &str| host.chars().all(|letter| letter.is_ascii_alphanumeric() || "*.-_:[]".contains(letter));
    let hosts = items(values, "hosts", is_host, "a host, such as example.com, *.example.com or localhost:5432");
    Some(SandboxOpenings { network, variables, read, write, memory, processes, hosts })
}

pub(super) fn risk(values: &Values<'_>) -> Option<Risks> {
    let [standard, elevated, critical, security] =
        ["standard", "elevated", "critical", "security"].map(|key| values.read(key, patterns).unwrap_or_default());
    Some(Risks { paths: RiskPathRules { standard, elevated, critical, security }, release: values.text("release") })
}

pub(super) fn approval(values: &Values<'_>) -> Option<ApprovalPolicy> {
    let approvers = items(values, "approvers", |person| person.matches('@').count() == 1, "one e-mail address");
    let [independent, signed] = ["independent", "signed"].map(|key| values.read(key, Value::flag));
    let expires = values.read("expires", Value::duration);
    Some(ApprovalPolicy { approvers, independent: independent?, signed: signed?, expires })
}

pub(super) fn landing(values: &Values<'_>) -> Option<Landings> {
    let mends = values.read("mends", |it| it.number(0, 20));
    let style = values.read("style", Value::word);
    let summary = values.read("summary", Value::flag);
    Some(Landings { mends: mends?, style: style?, summary: summary? })
}

pub(super) fn github(values: &Values<'_>) -> Option<Github> {
    let rounds = values.read("rounds", |it| it.number(0, 20));
    let watch = values.read("watch", Value::duration);
    Some(Github {
        remote: values.text("remote"),
        api: values.text("api"),
        rounds: rounds?,
        watch: watch.unwrap_or_default(),
    })
}

fn patterns(value: &Value<'_>) -> Option<PathPatterns> {
    PathPatterns::new(&value.items()?).map_or_else(|why| value.reject(why), Some)
}

fn items(values: &Values<'_>, key: &str, is_right: impl Fn(&str) -> bool, right: &str) -> Vec<String> {
    let read = |value: &Value<'_>| {
        let items = value.items()?;
        match items.iter().find(|item| !is_right(item)) {
            Some(wrong) => value.reject(format!("`{wrong}` is not {right}; put commas between the items of `{key}`")),
            None => Some(items),
        }
    };
    values.read(key, read).unwrap_or_default()
}
