//! Decides which obligations a change must meet before it may land. They follow from the operator's flags and config,
//! and from what lyx itself finds in the change; no agent has a say.

use std::path::PathBuf;

use git::FileDiffStat;
use serde::{Deserialize, Serialize};

use crate::PathPatterns;

/// The risk level of a change, which decides how much evidence it needs before it may land. Each level needs all that
/// the one below it does, and one thing more.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Risk {
    /// Needs only the tests to pass.
    Trivial,
    /// Also needs a judge's review.
    #[default]
    Standard,
    /// Also needs a person's approval.
    Elevated,
    /// Also needs the project's release checks to pass.
    Critical,
}

/// The kind of work that a task is, as given with `--kind`: a feature, a bugfix or a refactoring.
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
pub enum ChangeKind {
    #[default]
    Feature,
    /// Needs a regression test that is seen to fail before the fix.
    Bugfix,
    /// The agents are told that behaviour must stay the same.
    Refactor,
}

/// A requirement that a change may have to meet with evidence before it lands, such as passing tests or a review. The
/// variants are in the order in which they are met, so that a person is asked last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Obligation {
    /// A bugfix's regression test fails without the fix, and passes with it.
    RedFirst,
    /// The verify command passes, and so do its audit and the recipe's own checks.
    Tests,
    /// A judge approves the code.
    Review,
    /// A judge approves the code by the security rubric.
    SecurityReview,
    /// The project's release command passes.
    Release,
    /// A person approves the change.
    Approval,
}

/// The facts about a change that decide which [`Obligation`]s it must meet before it lands: its risk level, its kind,
/// whether it bears on security, and whether it is tested.
#[derive(Debug, Clone, Default)]
pub struct RiskAssessment {
    pub risk: Risk,
    pub kind: ChangeKind,
    /// Whether the change bears on security, and so needs a security review and an approval.
    pub security: bool,
    pub testing: TestingStatus,
    /// Something that lyx has found in the change and that a judge must look at, whatever the risk.
    pub doubt: Option<String>,
    /// The changed path for which a path rule has raised the risk, if one has.
    pub risk_raised_by: Option<PathBuf>,
    /// The changed path for which a path rule has set `security`, if one has.
    pub security_required_by: Option<PathBuf>,
}

/// Whether a task's verify command tests its change, and if not, why not. An untested change needs a person's approval,
/// unless the operator has said that no tests are wanted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum TestingStatus {
    /// The task has no verify command.
    #[default]
    NoVerifyCommand,
    /// The operator has said, with `--verify true`, that no tests are wanted.
    Unwanted,
    /// The verify command tests the change.
    ByVerifyCommand,
    /// The verify command exits with 0, but that says nothing about the change, for the reason given.
    Ineffective(String),
}

/// The path patterns of the `risk` config module, which raise the risk of a change that touches a matching path, or
/// make it need a security review.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RiskPathRules {
    /// The paths whose change has at least [`Risk::Standard`].
    pub standard: PathPatterns,
    /// The paths whose change has at least [`Risk::Elevated`].
    pub elevated: PathPatterns,
    /// The paths whose change has [`Risk::Critical`].
    pub critical: PathPatterns,
    /// The paths whose change bears on security.
    pub security: PathPatterns,
}

impl RiskPathRules {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the patterns that match none of `files`, and so may be mistyped.
    pub fn unmatched_patterns(&self, files: &[PathBuf]) -> Vec<&str> {
        let all = [&self.standard, &self.elevated, &self.critical, &self.security];
        all.into_iter().flat_map(|patterns| patterns.unmatched(files)).collect()
    }
}

impl RiskAssessment {
    /// Returns this assessment with `rules` applied to the `changed` paths. A rule never lowers the risk.
    #[must_use]
    pub fn raised_by_rules(mut self, rules: &RiskPathRules, changed: &[FileDiffStat]) -> Self {
        let first = |patterns: &PathPatterns| {
            let matches = patterns.matcher();
            // To a rule, a submodule is a folder in which anything may have changed.
            let is_hit = |it: &&FileDiffStat| matches(&it.path) || (it.is_submodule && matches(&it.path.join("_")));
            changed.iter().find(is_hit).map(|it| it.path.clone())
        };
        let levels =
            [(Risk::Critical, &rules.critical), (Risk::Elevated, &rules.elevated), (Risk::Standard, &rules.standard)];
        let mut higher = levels.into_iter().filter(|(risk, _)| *risk > self.risk);
        if let Some((risk, path)) = higher.find_map(|(risk, patterns)| Some((risk, first(patterns)?))) {
            self.risk = risk;
            self.risk_raised_by = Some(path);
        }
        self.security_required_by = first(&rules.security).filter(|_| !self.security);
        self.security |= self.security_required_by.is_some();
        self
    }

    /// Returns the reason why the change must meet `obligation`, or `None` if it need not.
    pub fn reason_for(&self, obligation: Obligation) -> Option<String> {
        let touches = |path: &Option<PathBuf>| path.as_ref().map(|path| format!(", as it changes {}", path.display()));
        let risk = |least| {
            (self.risk >= least)
                .then(|| format!("its risk is {}{}", self.risk, touches(&self.risk_raised_by).unwrap_or_default()))
        };
        let security = self
            .security
            .then(|| format!("it bears on security{}", touches(&self.security_required_by).unwrap_or_default()));
        match obligation {
            Obligation::RedFirst => (self.kind == ChangeKind::Bugfix).then(|| "it is a bugfix".to_owned()),
            Obligation::Tests => {
                (self.testing == TestingStatus::ByVerifyCommand).then(|| "every change is tested".to_owned())
            }
            Obligation::Review => risk(Risk::Standard).or(self.doubt.clone()),
            Obligation::SecurityReview => security,
            Obligation::Release => risk(Risk::Critical),
            Obligation::Approval => match &self.testing {
                TestingStatus::Ineffective(cause) => Some(cause.clone()),
                TestingStatus::NoVerifyCommand => {
                    risk(Risk::Elevated).or(security).or(Some("no verify command has checked it".to_owned()))
                }
                TestingStatus::Unwanted | TestingStatus::ByVerifyCommand => risk(Risk::Elevated).or(security),
            },
        }
    }

    /// Returns whether the change must meet `obligation`.
    pub fn owes(&self, obligation: Obligation) -> bool {
        self.reason_for(obligation).is_some()
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    fn owed(assessment: &RiskAssessment) -> String {
        Obligation::VARIANTS
            .iter()
            .filter(|it| assessment.owes(**it))
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn tested(risk: Risk) -> RiskAssessment {
        RiskAssessment { risk, testing: TestingStatus::ByVerifyCommand, ..RiskAssessment::default() }
    }

    #[test]
    fn each_level_owes_what_the_one_below_does_and_one_thing_more() {
        assert_eq!(
            [Risk::Trivial, Risk::Standard, Risk::Elevated, Risk::Critical].map(|risk| owed(&tested(risk))),
            ["tests", "tests review", "tests review approval", "tests review release approval"]
        );
        assert_eq!(owed(&RiskAssessment { security: true, ..tested(Risk::Trivial) }), "tests security_review approval");
        assert_eq!(
            owed(&RiskAssessment { kind: ChangeKind::Bugfix, ..RiskAssessment::default() }),
            "red_first review approval"
        );
    }

    #[test]
    fn the_highest_rule_that_matches_wins_and_none_lowers_the_risk() {
        let patterns = |text: &str| PathPatterns::new(&[text.to_owned()]).unwrap();
        let rules = RiskPathRules { standard: patterns("*"), elevated: patterns("db/"), ..RiskPathRules::default() };
        let changed = |path: &str, is_submodule| FileDiffStat { path: path.into(), lines: None, is_submodule };
        let raised = |risk| tested(risk).raised_by_rules(&rules, &[changed("a", false), changed("db/1.sql", false)]);
        let of_db = |is_submodule| tested(Risk::Trivial).raised_by_rules(&rules, &[changed("db", is_submodule)]).risk;
        assert_eq!([false, true].map(of_db), [Risk::Standard, Risk::Elevated]);
        assert_eq!(
            raised(Risk::Trivial).reason_for(Obligation::Approval).unwrap(),
            "its risk is elevated, as it changes db/1.sql"
        );
        assert_eq!((raised(Risk::Critical).risk, raised(Risk::Critical).risk_raised_by), (Risk::Critical, None));
    }
}
