use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Faults;
use crate::markdown::Page;
use crate::yaml::Value;

/// A judge's answer. It blocks exactly when one of its findings does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    pub waives: Vec<Waiver>,
    pub reasoning: String,
}

/// A judge's word that the old checks in a test or runner file may stop passing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    /// The file, or a folder above it, from the top of the project.
    pub path: String,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Names the same finding from round to round. Lower case.
    pub key: String,
    pub severity: Severity,
    pub location: Option<String>,
    pub summary: String,
}

/// The gravest first.
#[derive(
    Debug,
    Clone,
    Copy,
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
pub enum Severity {
    Blocking,
    Medium,
    Low,
    Nit,
}

#[derive(Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "UPPERCASE")]
enum Word {
    Approved,
    Blocking,
}

impl Verdict {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        let page = Page::split(file, &crate::text_of(file, bytes)?)?;
        let yaml = page.required_yaml(file, "verdict: APPROVED")?;
        let fields = yaml.root().open_fields(&["verdict", "findings", "waives"]);
        let waives = fields.list("waives").iter().filter_map(Waiver::parse).collect();
        let findings: Vec<_> = fields.list("findings").iter().map(Finding::parse).collect();
        let findings: Option<Vec<_>> = findings.into_iter().collect();

        let verdict = fields.require("verdict", "APPROVED").and_then(|value| {
            let word = value.word()?;
            let findings = findings?;
            match (word, findings.iter().find(|finding| finding.blocks())) {
                (Word::Approved, Some(Finding { key, .. })) => value.reject(format!(
                    "APPROVED, but the finding `{key}` is blocking; write BLOCKING, or lower its severity"
                )),
                (Word::Blocking, None) => value.reject(
                    "BLOCKING, but no finding has `severity: blocking`; list what blocks under `findings`, or write APPROVED",
                ),
                _ => Some(Self { findings, waives, reasoning: page.body.trim().to_owned() }),
            }
        });
        yaml.faults().or(verdict)
    }

    pub fn approves(&self) -> bool {
        !self.findings.iter().any(Finding::blocks)
    }
}

impl Finding {
    fn parse(item: &Value<'_>) -> Option<Self> {
        let fields = item.open_fields(&["key", "severity", "location", "summary"]);
        let key = fields.require("key", "a-short-name").and_then(Value::text);
        let severity = fields.require("severity", "blocking").and_then(Value::word);
        let summary = fields.require("summary", "\"What is wrong\"").and_then(Value::text);
        let location = fields.text("location");
        Some(Self {
            key: key?.trim().to_lowercase(),
            severity: severity?,
            location,
            summary: summary?.trim().to_owned(),
        })
    }

    pub fn blocks(&self) -> bool {
        self.severity == Severity::Blocking
    }
}

impl Waiver {
    fn parse(item: &Value<'_>) -> Option<Self> {
        let fields = item.open_fields(&["path", "why"]);
        let path = fields.require("path", "tests/test_export.py");
        let why = fields.require("why", "\"The task changes what this asserts\"").and_then(Value::text);
        let path =
            path.and_then(|value| crate::repository_path(value.text()?).map_or_else(|why| value.reject(why), Some));
        Some(Self { path: path?, why: why?.trim().to_owned() })
    }

    pub fn covers(&self, file: &Path) -> bool {
        file.starts_with(&self.path)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.location.as_ref().map(|location| format!(" at {location}")).unwrap_or_default();
        write!(formatter, "[{}] {}{place}: {}", self.severity, self.key, self.summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKING: &str = "---\nverdict: BLOCKING   # or APPROVED\nfindings:\n  \
        - {key: empty-input, severity: blocking, location: \"src/export.py:40\", summary: Fails on no rows}\n---\nWhy.\n";

    fn parse(text: &str) -> Result<Verdict, Vec<String>> {
        Verdict::parse("v.md", text.as_bytes()).map_err(|faults| faults.lines())
    }

    #[test]
    fn findings_decide_the_verdict() {
        let verdict = parse(BLOCKING).unwrap();
        assert!(!verdict.approves());
        assert_eq!(verdict.findings[0].to_string(), "[blocking] empty-input at src/export.py:40: Fails on no rows");
        assert!(parse("---\nVerdict: approved\nconfidence: high\n---\n").unwrap().approves());
    }

    #[test]
    fn a_waiver_names_a_file_or_its_folder_and_says_why() {
        let with = |waiver: &str| parse(&format!("---\nverdict: APPROVED\nwaives:\n  - {waiver}\n---\n"));
        let waiver = with("{path: ./tests/, why: Asked for}").unwrap().waives.remove(0);
        assert!(waiver.covers("tests/a.py".as_ref()) && !waiver.covers("tests_b/a.py".as_ref()));
        for faulty in ["{path: tests}", "{path: /etc, why: x}", "{path: ., why: x}", "tests/a.py"] {
            assert!(with(faulty).unwrap_err()[0].starts_with("v.md:4: "), "{faulty}");
        }
    }

    #[test]
    fn a_verdict_that_contradicts_its_findings_is_refused() {
        assert!(
            parse(&BLOCKING.replace("verdict: BLOCKING", "verdict: APPROVED")).unwrap_err()[0]
                .starts_with("v.md:2: APPROVED, but")
        );
        assert!(parse("---\nverdict: BLOCKING\n---\n").unwrap_err()[0].starts_with("v.md:2: BLOCKING, but"));
    }

    #[test]
    fn a_misspelt_key_cannot_hide_a_blocking_finding() {
        let text = BLOCKING.replace("verdict: BLOCKING", "verdict: APPROVED").replace("findings:", "finding:");
        assert_eq!(parse(&text).unwrap_err(), ["v.md:3: unknown key `finding`; did you mean `findings`?"]);
    }

    #[test]
    fn a_summary_cut_short_by_a_comma_is_refused() {
        let text = BLOCKING.replace("Fails on no rows", "Fails on no rows, and on one");
        assert!(parse(&text).unwrap_err()[0].starts_with("v.md:4: `and on one` stands alone"));
    }

    #[test]
    fn an_unquoted_colon_is_explained() {
        let faults =
            parse("---\nverdict: APPROVED\nfindings:\n  - key: a\n    summary: Note: this\n---\n").unwrap_err();
        assert!(faults[0].starts_with("v.md:5: is not valid YAML") && faults[0].contains("quotes"), "{faults:?}");
    }
}
