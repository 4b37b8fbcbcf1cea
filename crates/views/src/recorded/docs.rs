//! Generating Markdown pages from the records, such as `REQUIREMENTS.md`. The pages hold no timestamp, so they change
//! only when the records do.

use std::path::Path;

use records::health::{self, RequirementCoverage};
use records::{Record, RecordCatalog, RecordKind, RecordState};
use serde::Serialize;
use sys::text::list_first_few;
use sys::{Error, ErrorCode, Result, fs};

use crate::structured_text::TableColumn::{LongText, ShortText};
use crate::structured_text::TextTable;
use crate::{StructuredText, Tone};

/// The first line of every generated page, which tells it from a page that a person has written.
const GENERATED_MARK: &str = "<!-- Made by `lyx record docs`. An edit here does not last. -->";
/// The file name and the title of the page for each kind of record.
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

/// The changes that bring a folder's generated Markdown pages, such as `REQUIREMENTS.md`, up to date with the records.
#[derive(Debug, Default, Serialize)]
pub struct RecordDocsUpdate {
    /// The file names of the pages to write.
    pub written: Vec<&'static str>,
    /// The file names of the generated pages to remove, because they have no record left.
    pub removed: Vec<&'static str>,
    /// The file names of the pages that are up to date.
    pub unchanged: Vec<&'static str>,
    /// The new text of each page in `written`, in the same order.
    #[serde(skip)]
    pages: Vec<String>,
}

impl RecordDocsUpdate {
    /// Works out the changes for `folder`, without writing. Fails if they would replace a page that a person has
    /// written.
    pub fn of(catalog: &RecordCatalog, folder: &Path) -> Result<Self> {
        let mut update = Self::default();
        for (kind, name, title) in PAGES {
            let old = fs::read(&folder.join(name))?.map(|bytes| sys::text::decode(&bytes).unwrap_or_default());
            match (page(catalog, kind, title), old.as_ref().map(|old| old.starts_with(GENERATED_MARK))) {
                (Some(_), Some(false)) => {
                    let message = format!("nothing is written: {} was not made by lyx", folder.join(name).display());
                    return Err(
                        Error::new(ErrorCode::UnsavedWork, message).hint("move it, or name another folder with --out")
                    );
                }
                (new @ Some(_), _) if new == old => update.unchanged.push(name),
                (Some(new), _) => {
                    update.written.push(name);
                    update.pages.push(new);
                }
                (None, is_ours) => update.removed.extend(is_ours.unwrap_or(false).then_some(name)),
            }
        }
        Ok(update)
    }

    /// Writes and removes the pages in `folder`.
    pub fn apply(&self, folder: &Path) -> Result<()> {
        fs::make_folder(folder)?;
        self.written.iter().zip(&self.pages).try_for_each(|(name, page)| fs::write(&folder.join(name), page))?;
        self.removed.iter().try_for_each(|name| fs::remove_file(&folder.join(name)))
    }
}

/// Returns the page for one kind of record, with those in force and those that were falsified, which are worth knowing
/// too. Returns `None` if there are none, except that the requirements always have a page.
fn page(catalog: &RecordCatalog, kind: RecordKind, title: &str) -> Option<String> {
    let is_shown =
        |record: &&Record| record.kind == kind && (record.is_in_force() || record.own.state == RecordState::Falsified);
    let mut records: Vec<&Record> = catalog.all().filter(is_shown).collect();
    records.sort_by_key(|record| (record.tags().first().copied(), record.generated().1));
    let output =
        records.iter().fold(StructuredText::default().title(title), |output, record| add_record(output, record));
    let output = match kind {
        RecordKind::Requirement => output.heading("Traceability").table(traceability_table(&health::coverage(catalog))),
        _ if records.is_empty() => return None,
        _ => output,
    };
    Some(format!("{GENERATED_MARK}\n\n{}", output.markdown()))
}

/// Appends the section for one record.
fn add_record(output: StructuredText, record: &Record) -> StructuredText {
    let own = &record.own;
    output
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

/// Returns the table of each requirement's specs, code and tests.
fn traceability_table(lines: &[RequirementCoverage]) -> TextTable {
    let row = |line: &RequirementCoverage| {
        let record = &line.record;
        let code = Vec::from_iter(line.code.iter().map(ToString::to_string)).join(", ");
        let specs = list_first_few(line.specs.iter().map(|id| id.as_str()));
        vec![record.id.to_string(), record.title.clone(), record.status.to_string(), specs, code, line.tests.join(", ")]
    };
    let columns = vec![
        ShortText("Id"),
        LongText("Requirement"),
        ShortText("Status"),
        ShortText("Specs"),
        ShortText("Code"),
        ShortText("Tests"),
    ];
    TextTable { columns, rows: lines.iter().map(row).collect() }
}
