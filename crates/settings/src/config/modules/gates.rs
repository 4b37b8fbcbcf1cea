//! The settings modules that say which checks and approvals a change needs, how it is checked, and how it lands.

use std::time::Duration;

use confine::{ConfinementMode, NetworkSetting, SandboxOpenings};
use evidence::{ApprovalPolicy, PathPatterns, RiskPathRules};
use serde::Deserializer;
use task::LandingStyle;

use crate::config::declare::{local, settings_struct};
use crate::config::value_formats::{As, ByteSize, ListOf, Number, OneOf, Patterns, Time, ValueFormat, checked_text};

settings_struct! {
    /// The settings of the `evidence` module: the commands that check a task's work, and how they are run.
    #[schemars(title = "How lyx checks the work")]
    pub struct EvidenceConfig {
        /// The command that must pass, for tasks without --verify. Empty lets lyx infer one.
        pub verify: Option<String>,
        /// Stands in for the verify command after each batch.
        pub fast: Option<String>,
        /// Installs what a worktree needs, such as `npm ci`. Empty lets lyx infer that; `true` does nothing.
        pub setup: Option<String>,
        /// Whether the verify command must run tests that can fail. Turn it off for a linter or a build.
        pub probe: bool = "true",
        /// How long one check may take.
        #[serde(with = "As::<Time>")]
        pub timeout: Duration = "30m",
        /// How often a failed check is run again. One that then passes counts, and is marked flaky.
        #[serde(with = "As::<Number<0, 20>>")]
        pub reruns: u32 = "0",
        /// How many checks the hub's tasks may run at once. Empty for any number.
        #[serde(default, with = "As::<Number<1, 1000>>")]
        #[schemars(transform = local)]
        pub slots: Option<u32>,
        /// The sandbox of agents, checks and hooks: standard, none, or the stricter auto and required.
        #[serde(with = "As::<OneOf<ConfinementMode>>")]
        pub confinement: ConfinementMode = "standard",
        /// The paths that hold nothing but tests.
        #[serde(with = "As::<Patterns>")]
        pub tests: PathPatterns = "test/, tests/, __tests__/, spec/, testdata/, test_*, test.*, tests.*, conftest.py, \
            *[._-]{test,tests}.*, *[._]spec.*, *{Test,Tests}.*, *.{t,bats,feature,snap,golden}",
        /// Runs a bugfix's test, once for each file if it has {path} or {name}. Empty uses verify.
        pub regression: Option<String>,
    }
}

settings_struct! {
    /// The settings of the `confinement` module, which open the sandbox further and limit its resources.
    #[schemars(title = "What is open to agents, checks and hooks in their sandbox")]
    pub struct ConfinementConfig {
        /// The names of withheld variables that agents, checks and hooks get all the same.
        #[serde(default, with = "As::<ListOf<VariableName>>")]
        variables: Vec<String>,
        /// Further paths that they may read, and sockets that they may use.
        #[serde(default, with = "As::<ListOf<AbsolutePath>>")]
        #[schemars(transform = local)]
        read: Vec<String>,
        /// Further paths that they may write.
        #[serde(default, with = "As::<ListOf<AbsolutePath>>")]
        #[schemars(transform = local)]
        write: Vec<String>,
        /// Further hosts that an agent behind the proxy may reach, as HOST or HOST:PORT. `*` is all.
        #[serde(default, with = "As::<ListOf<HostPattern>>")]
        hosts: Vec<String>,
        /// Which checks reach the network: none, setup, or all. Empty is all; under auto and required, setup.
        #[serde(default, with = "As::<OneOf<NetworkSetting>>")]
        network: Option<NetworkSetting>,
        /// The most memory for one agent or check. Empty is any; for checks under auto and required, 8GiB.
        #[serde(default, with = "As::<ByteSize>")]
        memory: Option<u64>,
        /// The most processes for one. Empty is any; for checks under auto and required, 2048.
        #[serde(default, with = "As::<Number<8, 1_000_000>>")]
        processes: Option<u32>,
    }
}

impl From<ConfinementConfig> for SandboxOpenings {
    fn from(config: ConfinementConfig) -> Self {
        let ConfinementConfig { variables, read, write, hosts, network, memory, processes } = config;
        Self { network, variables, read, write, memory, processes, hosts }
    }
}

/// The format of an environment variable's name.
struct VariableName;

impl ValueFormat for VariableName {
    type Value = String;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        checked_text(deserializer, "the name of one variable, without a value", |name| {
            name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        })
    }
}

/// The format of a path that starts at the root, or at the user's home as `~`.
struct AbsolutePath;

impl ValueFormat for AbsolutePath {
    type Value = String;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        checked_text(deserializer, "an absolute path, or one that starts with ~/", |path| {
            path.starts_with('/') || path.starts_with("~/") || path == "~"
        })
    }
}

/// The format of a network host's name or address, which may have a `*` and a port.
struct HostPattern;

impl ValueFormat for HostPattern {
    type Value = String;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        checked_text(deserializer, "a host, such as example.com, *.example.com or localhost:5432", |host| {
            host.chars().all(|letter| letter.is_ascii_alphanumeric() || "*.-_:[]".contains(letter))
        })
    }
}

settings_struct! {
    /// The settings of the `risk` module, which say by its paths how risky a change is.
    #[schemars(title = "Paths that raise a change's risk, written as in .gitignore, with commas between them")]
    pub struct RiskConfig {
        /// A change to these paths is reviewed, even under --risk trivial.
        #[serde(default, with = "As::<Patterns>")]
        standard: PathPatterns,
        /// A change to these also needs an approval.
        #[serde(default, with = "As::<Patterns>")]
        elevated: PathPatterns,
        /// A change to these must also pass the release command.
        #[serde(default, with = "As::<Patterns>")]
        critical: PathPatterns,
        /// A change to these gets a security review, and needs an approval.
        #[serde(default, with = "As::<Patterns>")]
        security: PathPatterns,
        /// Your release checks: the command that a critical change must pass.
        release: Option<String>,
    }
}

/// The settings of the `risk` module, in the form that a run needs: the risky paths, and the release command.
pub struct RiskSettings {
    pub paths: RiskPathRules,
    /// The command that a critical change must pass.
    pub release: Option<String>,
}

impl From<RiskConfig> for RiskSettings {
    fn from(config: RiskConfig) -> Self {
        let RiskConfig { standard, elevated, critical, security, release } = config;
        Self { paths: RiskPathRules { standard, elevated, critical, security }, release }
    }
}

settings_struct! {
    /// The settings of the `approval` module, which say whose approval of a change counts, and for how long.
    #[schemars(title = "Whose approval counts")]
    pub struct ApprovalConfig {
        /// The e-mail addresses of those who may approve. Empty for anyone.
        #[serde(default, with = "As::<ListOf<EmailAddress>>")]
        approvers: Vec<String>,
        /// Whether the approver must be someone other than the task's owner.
        independent: bool = "false",
        /// Whether an approval must be signed, with a key that git trusts.
        signed: bool = "false",
        /// How long an approval holds. Empty for as long as the change stays the same.
        #[serde(default, with = "As::<Time>")]
        expires: Option<Duration>,
    }
}

impl From<ApprovalConfig> for ApprovalPolicy {
    fn from(config: ApprovalConfig) -> Self {
        let ApprovalConfig { approvers, independent, signed, expires } = config;
        Self { approvers, independent, signed, expires }
    }
}

/// The format of an e-mail address: a text with exactly one `@`.
struct EmailAddress;

impl ValueFormat for EmailAddress {
    type Value = String;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        checked_text(deserializer, "one e-mail address", |address| address.matches('@').count() == 1)
    }
}

settings_struct! {
    /// The settings of the `landing` module, which say how a task's change gets onto its parent branch.
    #[schemars(title = "How a change lands")]
    pub struct LandingConfig {
        /// Agent steps for conflicts and failures at landing; also its review rounds.
        #[serde(with = "As::<Number<0, 20>>")]
        pub mends: u32 = "3",
        /// What lands: one commit (squash), or a merge commit with the task's own (merge).
        #[serde(with = "As::<OneOf<LandingStyle>>")]
        pub style: LandingStyle = "squash",
        /// Whether the commit's message goes on to say what was changed, checked and assumed.
        pub summary: bool = "true",
    }
}

settings_struct! {
    /// The settings of the `github` module, which say where a pull request goes, and how long lyx follows it.
    #[schemars(title = "How --land pr uses GitHub")]
    pub struct GithubConfig {
        /// The remote to which pull requests go. Empty for the one that your branch follows.
        pub remote: Option<String>,
        /// The root of its REST API. Empty takes GITHUB_API_URL, or goes by the remote's host.
        pub api: Option<String>,
        /// How often comments and failed checks go back to an agent.
        #[serde(with = "As::<Number<0, 20>>")]
        pub rounds: u32 = "5",
        /// How long a run keeps looking at its pull request. Empty stops at once, to wait for the next run.
        #[serde(default, with = "As::<Time>")]
        pub watch: Duration,
    }
}
