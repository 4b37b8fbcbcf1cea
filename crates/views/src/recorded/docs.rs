//! REQUIREMENTS.md and its siblings. They hold no time, so they change only when the records do.

use std::path::Path;

use records::health::{self, RequirementCoverage};
use records::{Record, RecordCatalog, RecordKind, RecordState};
use serde::Serialize;
use sys::text::list_first_few;
use sys::{Error, ErrorCode, Result, fs};

use crate::sheet::Column::{Prose, Words};
use crate::sheet::Table;
use crate::{Sheet, Tone};

const MARK: &str = "<!-- Made by `lyx record docs`. An edit here does not last. -->";
const PAGES: [(RecordKind, &str, &str); 8] = [
    (RecordKind::Requirement, "REQUIREMENTS.md", "Requirements"),
    (RecordKind::Spec, "SPECS.md", "Specs"),
    (RecordKind::Pattern, "PATTERNS.md", "Patterns"),
    (RecordKind::TestSpec, "TEST_SPEC.md", "Test specs"),
    (RecordKind::Finding, "FINDINGS.md", "Findings"),
    (RecordKind::Hypothesis, "HYPOTHESES.md", "Hypotheses"),
    (RecordKind::Methodology, "METHODOLOGY.md", "Methodology"),
    (RecordKind::Rule, "PROCESS-RULES.md", "Rules"),
];

/// What it takes to bring a folder's pages up to date.
#[derive(Debug, Default, Serialize)]
pub struct Revision {
    pub written: Vec<&'static str>,
    pub removed: Vec<&'static str>,
    pub unchanged: Vec<&'static str>,
    #[serde(skip)]
    pages: Vec<String>,
}

impl Revision {
    /// Refuses to replace a page that a person has written.
    pub fn of(catalog: &RecordCatalog, folder: &Path) -> Result<Self> {
        let mut revision = Self::default();
        for (kind, name, title) in PAGES {
            let old = fs::read(&folder.join(name))?.map(|bytes| sys::text::decode(&bytes).unwrap_or_default());
            match (page(catalog, kind, title), old.as_ref().map(|old| old.starts_with(MARK))) {
                (Some(_), Some(false)) => {
                    let message = format!("nothing is written: {} was not made by lyx", folder.join(name).display());
                    return Err(
                        Error::new(ErrorCode::UnsavedWork, message).hint("move it, or name another folder with --out")
                    );
                }
                (new @ Some(_), _) if new == old => revision.unchanged.push(name),
                (Some(new), _) => {
                    revision.written.push(name);
                    revision.pages.push(new);
                }
                (None, is_ours) => revision.removed.extend(is_ours.unwrap_or(false).then_some(name)),
            }
        }
        Ok(revision)
    }

    pub fn apply(&self, folder: &Path) -> Result<()> {
        fs::make_folder(folder)?;
        self.written.iter().zip(&self.pages).try_for_each(|(name, page)| fs::write(&folder.join(name), page))?;
        self.removed.iter().try_for_each(|name| fs::remove_file(&folder.join(name)))
    }
}

/// A falsified finding is worth knowing too. Only the requirements have a page while there are none.
fn page(catalog: &RecordCatalog, kind: RecordKind, title: &str) -> Option<String> {
    let is_shown =
        |record: &&Record| record.kind == kind && (record.is_in_force() || record.own.state == RecordState::Falsified);
    let mut records: Vec<&Record> = catalog.all().filter(is_shown).collect();
    records.sort_by_key(|record| (record.tags().first().copied(), record.generated().1));
    let sheet = records.iter().fold(Sheet::default().title(title), |sheet, record| entry(sheet, record));
    let sheet = match kind {
        RecordKind::Requirement => sheet.heading("Traceability").table(matrix(&health::coverage(catalog))),
        _ if records.is_empty() => return None,
        _ => sheet,
    };
    Some(format!("{MARK}\n\n{}", sheet.markdown()))
}

fn entry(sheet: Sheet, record: &Record) -> Sheet {
    let own = &record.own;
    sheet
        .heading(&record.id)
        .prose(&record.front_text("title").into_iter().chain([&*record.text]).collect::<Vec<_>>().join("\n\n"))
        .facts(Tone::Plain, "Status", [own.state])
        .facts(Tone::Plain, "Tags", Some(record.tags().join(", ")).filter(|it| !it.is_empty()))
        .facts(Tone::Plain, "Why", Some(&own.rationale).filter(|it| !it.is_empty()))
        .facts(Tone::Plain, "Met when", &own.criteria)
        .facts(Tone::Plain, "Test", &own.test)
        .facts(Tone::Plain, "Code", own.anchors.iter().map(|anchor| &anchor.at))
        .facts(Tone::Plain, "Link", own.links.iter().map(|link| format!("{} {}", link.kind, link.to)))
}

fn matrix(lines: &[RequirementCoverage]) -> Table {
    let row = |line: &RequirementCoverage| {
        let record = &line.record;
        let code = Vec::from_iter(line.code.iter().map(ToString::to_string)).join(", ");
        let specs = list_first_few(line.specs.iter().map(|id| id.as_str()));
        vec![record.id.to_string(), record.title.clone(), record.status.to_string(), specs, code, line.tests.join(", ")]
    };
    let columns =
        vec![Words("Id"), Prose("Requirement"), Words("Status"), Words("Specs"), Words("Code"), Words("Tests")];
    Table { columns, rows: lines.iter().map(row).collect() }
}
