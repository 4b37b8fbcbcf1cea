//! The results of verifying contracts, and the status of a contract between verifications.

use serde::Serialize;
use sys::text::{count, one_line, shorten};
use sys::{Error, ErrorCode};

use crate::ContractName;

/// The longest summary of a failure, in characters. It is short because an agent reads many of them.
const SUMMARY_LIMIT: usize = 400;

/// How one contract came out of a verification: its tests passed, had passed before, failed, or gave no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ContractVerdictStatus {
    /// The tests ran and passed.
    Pass,
    /// The tests did not run, since they have passed before with the same inputs.
    CachedPass,
    /// A test ran and failed.
    Fail,
    /// The tests gave no answer: for example, one is missing, was skipped or cannot be built.
    Error,
}

/// The result of verifying one contract: whether its tests passed, and if not, why.
#[derive(Debug, Serialize)]
pub struct ContractVerdict {
    pub name: ContractName,
    pub status: ContractVerdictStatus,
    /// Why the contract did not pass, in one short line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The inferred contracts, which nobody has reviewed, among this one and all that it depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<ContractName>,
    /// Whether the status is an error that says nothing of the code: a test was skipped, or its runner cannot work
    /// here.
    #[serde(skip)]
    pub is_untested: bool,
}

/// The result of verifying some contracts: a verdict for each, and which passes were cached.
#[derive(Debug, Default, Serialize)]
pub struct VerificationReport {
    pub results: Vec<ContractVerdict>,
    /// The reasons why some passes were not cached.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The contract's name and the key of each pass that is cached.
    #[serde(skip)]
    pub keys: Vec<(ContractName, String)>,
}

/// Whether a contract has a cached pass that holds for the checkout as it is now, or why it cannot have one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum VerificationState {
    /// The contract's tests have passed with the present inputs.
    Verified,
    /// The contract's tests have not passed with the present inputs.
    Stale,
    /// The contract names neither tests nor an implementation.
    SpecOnly,
    /// The contract cannot be verified: for example, a test or its runner is missing.
    Error,
}

/// The status of one contract as `lyx contract status` shows it: whether a cached pass still holds, and what that
/// covers. It is found without running a test.
#[derive(Debug, Serialize)]
pub struct ContractStatus {
    pub name: ContractName,
    pub hash: String,
    pub state: VerificationState,
    /// What the contract's pass key covers, in words; or for an error, what is wrong.
    pub detail: String,
    /// Whether the pass key covers the whole project because of an installed pytest plugin that the settings do not
    /// trust.
    #[serde(skip)]
    pub is_widened_by_plugin: bool,
    /// The inferred contracts, which nobody has reviewed, among this one and all that it depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<ContractName>,
    /// The key that a pass has or would have in this checkout. `None` if the contract cannot be verified.
    #[serde(skip)]
    pub key: Option<String>,
}

impl ContractVerdictStatus {
    pub fn is_pass(self) -> bool {
        matches!(self, Self::Pass | Self::CachedPass)
    }
}

impl VerificationReport {
    /// Returns the verdicts that are no pass, errors included.
    pub fn failures(&self) -> impl Iterator<Item = &ContractVerdict> {
        self.results.iter().filter(|it| !it.status.is_pass())
    }

    /// Returns the error for a command to end with, or `None` if all contracts have passed.
    pub fn error(&self) -> Option<Error> {
        let first = self.failures().next()?;
        let message = format!("{} of {} did not pass", self.failures().count(), count(self.results.len(), "contract"));
        Some(
            Error::new(ErrorCode::Unverified, message)
                .hint(format!("lyx contract get {}", crate::executor::quoted(first.name.as_str()))),
        )
    }
}

/// Returns `text` as one short line, without the terminal's color codes.
pub(crate) fn summary(text: &str) -> String {
    shorten(&one_line(&lazy_regex::regex!(r"\x1b\[[0-9;]*m").replace_all(text, "")), SUMMARY_LIMIT)
}

/// Writes a line for each contract, the failures first.
impl std::fmt::Display for VerificationReport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let passes = self.results.iter().filter(|it| it.status.is_pass());
        self.failures().chain(passes).try_for_each(|ContractVerdict { name, status, summary, .. }| {
            writeln!(
                formatter,
                "{name}: {status}{}",
                summary.as_ref().map(|why| format!(": {why}")).unwrap_or_default()
            )
        })
    }
}
