//! What a change owes before it may land. Only the operator's flags and config decide that.

use std::path::PathBuf;

use git::Tally;
use serde::{Deserialize, Serialize};

use crate::Patterns;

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
    Trivial,
    #[default]
    Standard,
    Elevated,
    Critical,
}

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
    Bugfix,
    Refactor,
}

/// In the order in which they are met, so that a person is asked last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Obligation {
    RedFirst,
    Tests,
    Review,
    SecurityReview,
    Release,
    Approval,
}

/// What is at stake in a change.
#[derive(Debug, Clone, Default)]
pub struct Stakes {
    pub risk: Risk,
    pub kind: ChangeKind,
    pub security: bool,
    pub testing: Testing,
    /// What lyx has found that a judge must look at, whatever the risk.
    pub doubt: Option<String>,
    /// The paths by which a rule has raised the risk, and has asked for a security review.
    pub raised_by: Option<PathBuf>,
    pub secured_by: Option<PathBuf>,
}

/// Whether a change is tested.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Testing {
    /// The task has no verify command.
    #[default]
    Absent,
    /// The operator has said, with `--verify true`, that no tests are wanted.
    Unwanted,
    ByTheCommand,
    /// The verify command exits with 0, and for this reason that says nothing about the change.
    Void(String),
}

/// The `risk` config module's paths.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PathRules {
    pub standard: Patterns,
    pub elevated: Patterns,
    pub critical: Patterns,
    pub security: Patterns,
}

impl PathRules {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The patterns that match none of `files`, and so may be mistyped.
    pub fn idle(&self, files: &[PathBuf]) -> Vec<&str> {
        let all = [&self.standard, &self.elevated, &self.critical, &self.security];
        all.into_iter().flat_map(|patterns| patterns.idle(files)).collect()
    }
}

impl Stakes {
    /// The stakes of a change to these paths. A rule never lowers them.
    #[must_use]
    pub fn raised(mut self, rules: &PathRules, changed: &[Tally]) -> Self {
        let first = |patterns: &Patterns| {
            let matches = patterns.matcher();
            // To a rule, a submodule is a folder in which anything may have changed.
            let is_hit = |it: &&Tally| matches(&it.path) || (it.is_submodule && matches(&it.path.join("_")));
            changed.iter().find(is_hit).map(|it| it.path.clone())
        };
        let levels =
            [(Risk::Critical, &rules.critical), (Risk::Elevated, &rules.elevated), (Risk::Standard, &rules.standard)];
        let mut higher = levels.into_iter().filter(|(risk, _)| *risk > self.risk);
        if let Some((risk, path)) = higher.find_map(|(risk, patterns)| Some((risk, first(patterns)?))) {
            self.risk = risk;
            self.raised_by = Some(path);
        }
        self.secured_by = first(&rules.security).filter(|_| !self.security);
        self.security |= self.secured_by.is_some();
        self
    }

    /// Why the change owes this, if it does.
    pub fn reason_for(&self, obligation: Obligation) -> Option<String> {
        let touches = |path: &Option<PathBuf>| path.as_ref().map(|path| format!(", as it changes {}", path.display()));
        let risk = |least| {
            (self.risk >= least)
                .then(|| format!("its risk is {}{}", self.risk, touches(&self.raised_by).unwrap_or_default()))
        };
        let security =
            self.security.then(|| format!("it bears on security{}", touches(&self.secured_by).unwrap_or_default()));
        match obligation {
            Obligation::RedFirst => (self.kind == ChangeKind::Bugfix).then(|| "it is a bugfix".to_owned()),
            Obligation::Tests => (self.testing == Testing::ByTheCommand).then(|| "every change is tested".to_owned()),
            Obligation::Review => risk(Risk::Standard).or(self.doubt.clone()),
            Obligation::SecurityReview => security,
            Obligation::Release => risk(Risk::Critical),
            Obligation::Approval => match &self.testing {
                Testing::Void(cause) => Some(cause.clone()),
                Testing::Absent => {
                    risk(Risk::Elevated).or(security).or(Some("no verify command has checked it".to_owned()))
                }
                Testing::Unwanted | Testing::ByTheCommand => risk(Risk::Elevated).or(security),
            },
        }
    }

    pub fn owes(&self, obligation: Obligation) -> bool {
        self.reason_for(obligation).is_some()
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    fn owed(stakes: &Stakes) -> String {
        Obligation::VARIANTS
            .iter()
            .filter(|it| stakes.owes(**it))
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn tested(risk: Risk) -> Stakes {
        Stakes { risk, testing: Testing::ByTheCommand, ..Stakes::default() }
    }

    #[test]
    fn each_level_owes_what_the_one_below_does_and_one_thing_more() {
        assert_eq!(
            [Risk::Trivial, Risk::Standard, Risk::Elevated, Risk::Critical].map(|risk| owed(&tested(risk))),
            ["tests", "tests review", "tests review approval", "tests review release approval"]
        );
        assert_eq!(owed(&Stakes { security: true, ..tested(Risk::Trivial) }), "tests security_review approval");
        assert_eq!(owed(&Stakes { kind: ChangeKind::Bugfix, ..Stakes::default() }), "red_first review approval");
    }

    #[test]
    fn the_highest_rule_that_matches_wins_and_none_lowers_the_risk() {
        let patterns = |text: &str| Patterns::new(&[text.to_owned()]).unwrap();
        let rules = PathRules { standard: patterns("*"), elevated: patterns("db/"), ..PathRules::default() };
        let changed = |path: &str, is_submodule| Tally { path: path.into(), lines: None, is_submodule };
        let raised = |risk| tested(risk).raised(&rules, &[changed("a", false), changed("db/1.sql", false)]);
        let of_db = |is_submodule| tested(Risk::Trivial).raised(&rules, &[changed("db", is_submodule)]).risk;
        assert_eq!([false, true].map(of_db), [Risk::Standard, Risk::Elevated]);
        assert_eq!(
            raised(Risk::Trivial).reason_for(Obligation::Approval).unwrap(),
            "its risk is elevated, as it changes db/1.sql"
        );
        assert_eq!((raised(Risk::Critical).risk, raised(Risk::Critical).raised_by), (Risk::Critical, None));
    }
}
