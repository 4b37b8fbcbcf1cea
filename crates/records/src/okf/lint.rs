//! Linting a bundle. The rules of OKF itself are here, and those of ClickHouse's Loom are in `strict`.

use std::collections::BTreeMap;

use formats::concept::OkfConcept;
use lazy_regex::{regex_captures, regex_is_match};
use serde::Serialize;
use serde_json::Value;
use sys::clock::Timestamp;

use super::bundle::{is_supporting_file, links_in, name_of};
use super::{OkfBundle, strict};

/// The set of rules that an Open Knowledge Format (OKF) bundle is linted by.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LintProfile {
    /// The rules of the OKF specification.
    #[default]
    Spec,
    /// The stricter rules of ClickHouse's Loom.
    Strict,
}

/// How serious a problem is that the lint has found in a bundle. The most serious sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LintSeverity {
    Critical,
    Warning,
    Info,
}

/// One violation of a lint rule in one file of a bundle: a folder of Markdown files in the Open Knowledge Format, in
/// which a project's records are exchanged with other tools.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LintFinding {
    pub severity: LintSeverity,
    /// The rule's name.
    pub id: &'static str,
    /// The file's path in the bundle.
    pub path: String,
    pub msg: String,
}

/// The result of linting an Open Knowledge Format bundle: the findings, and how many there are of each severity.
#[derive(Debug, Default, Serialize)]
pub struct LintReport {
    pub profile: LintProfile,
    /// How many concepts were checked.
    pub concepts: usize,
    pub critical: usize,
    pub warnings: usize,
    pub infos: usize,
    /// The findings, the most serious first.
    pub findings: Vec<LintFinding>,
}

impl LintReport {
    pub fn of(bundle: &OkfBundle, profile: LintProfile) -> Self {
        let mut lint = Self { profile, ..Self::default() };
        let mut concepts = BTreeMap::new();
        for fault in bundle.unread.0.iter().filter(|fault| fault.file.ends_with(".md")) {
            lint.add_finding(LintSeverity::Critical, "frontmatter", &fault.file, &fault.message);
        }
        for (path, bytes) in
            bundle.concepts().filter(|(path, _)| profile == LintProfile::Spec || !is_supporting_file(path))
        {
            lint.concepts += 1;
            match OkfConcept::parse(path, bytes) {
                Ok(concept) => drop(concepts.insert(path, concept)),
                Err(faults) => faults
                    .0
                    .iter()
                    .for_each(|it| lint.add_finding(LintSeverity::Critical, "frontmatter", path, &it.message)),
            }
        }
        for (path, _) in concepts.iter().filter(|(_, concept)| !is_text(concept.front.get("type"))) {
            lint.add_finding(
                LintSeverity::Critical,
                "frontmatter",
                path,
                "`type` is missing or empty; add one, such as `type: Metric`",
            );
        }
        match profile {
            LintProfile::Spec => lint.check_by_the_spec(bundle, &concepts),
            LintProfile::Strict => strict::check(&mut lint, bundle, &concepts),
        }
        lint.findings.sort();
        lint
    }

    pub(super) fn add_finding(
        &mut self,
        severity: LintSeverity,
        id: &'static str,
        path: &str,
        message: impl Into<String>,
    ) {
        *match severity {
            LintSeverity::Critical => &mut self.critical,
            LintSeverity::Warning => &mut self.warnings,
            LintSeverity::Info => &mut self.infos,
        } += 1;
        self.findings.push(LintFinding { severity, id, path: path.to_owned(), msg: message.into() });
    }

    fn check_by_the_spec(&mut self, bundle: &OkfBundle, concepts: &BTreeMap<&str, OkfConcept>) {
        for (path, bytes) in &bundle.files {
            let (id, check): (_, fn(&str, &OkfConcept) -> Option<String>) = match name_of(path) {
                "index.md" => ("index_shape", index_fault),
                "log.md" => ("log_shape", log_fault),
                _ => continue,
            };
            let fault = OkfConcept::parse_with_optional_front_matter(path, bytes)
                .map_or_else(|faults| faults.lines().pop(), |page| check(path, &page));
            fault.into_iter().for_each(|fault| self.add_finding(LintSeverity::Critical, id, path, fault));
        }
        let others =
            bundle.page("index.md").into_iter().flat_map(|index| index.front).filter(|(key, _)| key != "okf_version");
        for (key, _) in others {
            self.add_finding(
                LintSeverity::Warning,
                "index_keys",
                "index.md",
                format!("the root index may have only `okf_version`, and has `{key}`"),
            );
        }
        for (path, concept) in concepts {
            field_faults(concept)
                .into_iter()
                .for_each(|fault| self.add_finding(LintSeverity::Warning, "field_shape", path, fault));
            let is_there = |link: &String| {
                bundle.files.range(link.clone()..).next().is_some_and(|(it, _)| crate::anchor::is_within(it, link))
            };
            for link in links_in(path, &concept.body).iter().filter(|link| !is_there(link)) {
                self.add_finding(
                    LintSeverity::Info,
                    "broken_link",
                    path,
                    format!("it links to {link}, which the bundle lacks"),
                );
            }
        }
    }
}

/// Returns whether `value` is a string that is not blank.
pub(super) fn is_text(value: Option<&Value>) -> bool {
    value.and_then(Value::as_str).is_some_and(|text| !text.trim().is_empty())
}

/// Returns the lines of the page's body that are not in a fenced code block.
fn prose_lines(page: &OkfConcept) -> impl Iterator<Item = &str> {
    let mut is_code = false;
    page.body.lines().filter(move |line| {
        is_code ^= line.starts_with("```");
        !is_code
    })
}

/// Returns the first thing that is wrong with an `index.md`, if anything is.
fn index_fault(path: &str, index: &OkfConcept) -> Option<String> {
    if path != "index.md" && !index.front.is_empty() {
        return Some("only the root index may have front matter; remove it".to_owned());
    }
    let item = prose_lines(index)
        .find(|line| regex_is_match!(r"^[*+-] ", line) && !regex_is_match!(r"^. +\**\[.*\]\(.+\)", line))?;
    Some(format!("`{}` is no entry; write `* [Title](link) - description`", sys::text::shorten(item, 60)))
}

/// Returns the first thing that is wrong with the date headings of a `log.md`, if anything is.
fn log_fault(_: &str, log: &OkfConcept) -> Option<String> {
    let mut last: Option<&str> = None;
    for (_, heading) in prose_lines(log).filter_map(|line| regex_captures!(r"^## +(.*?)\s*$", line)) {
        if format!("{heading}T00:00Z").parse::<Timestamp>().is_err() || heading.len() != 10 {
            return Some(format!(
                "`{}` is no date; write each heading as `## YYYY-MM-DD`",
                sys::text::shorten(heading, 60)
            ));
        }
        if let Some(earlier) = last.replace(heading).filter(|earlier| *earlier < heading) {
            return Some(format!("{heading} stands after {earlier}; put the newest first"));
        }
    }
    None
}

/// Returns a message for each optional key that is not in the form that OKF prescribes.
fn field_faults(concept: &OkfConcept) -> Vec<&'static str> {
    let holds = |key: &str, is_right: &dyn Fn(&Value) -> bool| {
        concept.front.get(key).is_none_or(|it| it.is_null() || is_right(it))
    };
    let is_time = |value: &Value| value.as_str().is_some_and(|text| text.parse::<Timestamp>().is_ok());
    let is_act = |act: &Value| is_text(act.get("by")) && act.get("at").is_none_or(is_time);
    let is_computation = concept.front.get("type").is_some_and(|it| it == "Attested Computation");
    let rules = [
        (holds("tags", &Value::is_array), "`tags` must be a list"),
        (
            holds("status", &|it| ["draft", "stable", "deprecated"].iter().any(|word| it == word)),
            "`status` must be draft, stable or deprecated",
        ),
        (holds("stale_after", &is_time), "`stale_after` must be a time with an offset, such as 2030-01-31T00:00:00Z"),
        (holds("generated", &is_act), "`generated` must have `by`, and its `at` must be a time with an offset"),
        (
            holds("verified", &|it| it.as_array().map_or(is_act(it), |all| all.iter().all(is_act))),
            "each of `verified` must have `by`, and its `at` must be a time with an offset",
        ),
        (
            holds("sources", &|it| it.as_array().is_some_and(|all| all.iter().all(|it| is_text(it.get("resource"))))),
            "`sources` must be a list, each with a `resource`",
        ),
        (!is_computation || is_text(concept.front.get("runtime")), "an Attested Computation must have a `runtime`"),
    ];
    rules.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault).collect()
}
