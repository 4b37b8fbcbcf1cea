//! Checking a bundle. The rules of OKF itself are here, and the reference's in `strict`.

use std::collections::BTreeMap;

use formats::concept::Concept;
use lazy_regex::{regex_captures, regex_is_match};
use serde::Serialize;
use serde_json::Value;
use sys::clock::Timestamp;

use super::bundle::{is_aside, links_in, name_of};
use super::{Bundle, strict};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Profile {
    #[default]
    Spec,
    Strict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
    Info,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// The rule's name.
    pub id: &'static str,
    pub path: String,
    pub msg: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Lint {
    pub profile: Profile,
    pub concepts: usize,
    pub critical: usize,
    pub warnings: usize,
    pub infos: usize,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

impl Lint {
    pub fn of(bundle: &Bundle, profile: Profile) -> Self {
        let mut lint = Self { profile, ..Self::default() };
        let mut concepts = BTreeMap::new();
        for fault in bundle.unread.0.iter().filter(|fault| fault.file.ends_with(".md")) {
            lint.note(Severity::Critical, "frontmatter", &fault.file, &fault.message);
        }
        for (path, bytes) in bundle.concepts().filter(|(path, _)| profile == Profile::Spec || !is_aside(path)) {
            lint.concepts += 1;
            match Concept::parse(path, bytes) {
                Ok(concept) => drop(concepts.insert(path, concept)),
                Err(faults) => {
                    faults.0.iter().for_each(|it| lint.note(Severity::Critical, "frontmatter", path, &it.message))
                }
            }
        }
        for (path, _) in concepts.iter().filter(|(_, concept)| !is_text(concept.front.get("type"))) {
            lint.note(
                Severity::Critical,
                "frontmatter",
                path,
                "`type` is missing or empty; add one, such as `type: Metric`",
            );
        }
        match profile {
            Profile::Spec => lint.check_by_the_spec(bundle, &concepts),
            Profile::Strict => strict::check(&mut lint, bundle, &concepts),
        }
        lint.findings.sort();
        lint
    }

    pub(super) fn note(&mut self, severity: Severity, id: &'static str, path: &str, message: impl Into<String>) {
        *match severity {
            Severity::Critical => &mut self.critical,
            Severity::Warning => &mut self.warnings,
            Severity::Info => &mut self.infos,
        } += 1;
        self.findings.push(Finding { severity, id, path: path.to_owned(), msg: message.into() });
    }

    fn check_by_the_spec(&mut self, bundle: &Bundle, concepts: &BTreeMap<&str, Concept>) {
        for (path, bytes) in &bundle.files {
            let (id, check): (_, fn(&str, &Concept) -> Option<String>) = match name_of(path) {
                "index.md" => ("index_shape", index_fault),
                "log.md" => ("log_shape", log_fault),
                _ => continue,
            };
            let fault =
                Concept::parse_page(path, bytes).map_or_else(|faults| faults.lines().pop(), |page| check(path, &page));
            fault.into_iter().for_each(|fault| self.note(Severity::Critical, id, path, fault));
        }
        let others =
            bundle.page("index.md").into_iter().flat_map(|index| index.front).filter(|(key, _)| key != "okf_version");
        for (key, _) in others {
            self.note(
                Severity::Warning,
                "index_keys",
                "index.md",
                format!("the root index may have only `okf_version`, and has `{key}`"),
            );
        }
        for (path, concept) in concepts {
            field_faults(concept)
                .into_iter()
                .for_each(|fault| self.note(Severity::Warning, "field_shape", path, fault));
            let is_there = |link: &String| {
                bundle.files.range(link.clone()..).next().is_some_and(|(it, _)| crate::anchor::is_within(it, link))
            };
            for link in links_in(path, &concept.body).iter().filter(|link| !is_there(link)) {
                self.note(Severity::Info, "broken_link", path, format!("it links to {link}, which the bundle lacks"));
            }
        }
    }
}

pub(super) fn is_text(value: Option<&Value>) -> bool {
    value.and_then(Value::as_str).is_some_and(|text| !text.trim().is_empty())
}

/// The lines that are not in a fence of code.
fn prose_lines(page: &Concept) -> impl Iterator<Item = &str> {
    let mut is_code = false;
    page.body.lines().filter(move |line| {
        is_code ^= line.starts_with("```");
        !is_code
    })
}

fn index_fault(path: &str, index: &Concept) -> Option<String> {
    if path != "index.md" && !index.front.is_empty() {
        return Some("only the root index may have front matter; remove it".to_owned());
    }
    let item = prose_lines(index)
        .find(|line| regex_is_match!(r"^[*+-] ", line) && !regex_is_match!(r"^. +\**\[.*\]\(.+\)", line))?;
    Some(format!("`{}` is no entry; write `* [Title](link) - description`", sys::text::shorten(item, 60)))
}

fn log_fault(_: &str, log: &Concept) -> Option<String> {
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

/// The optional keys that are there, and not in the form that OKF gives them.
fn field_faults(concept: &Concept) -> Vec<&'static str> {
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
