//! `lyx record check` and `confirm`, which find and accept drift between records and the code that they are tied to.

use std::path::PathBuf;

use records::drift::{self, DriftReport};
use records::okf::OkfBundle;
use records::{Record, RecordCatalog, RecordId, RecordStore};
use sys::text::{count, list_first_few};
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use views::recorded;

// The arguments of `lyx record check`, which reports where records and their code have drifted apart.
#[derive(clap::Args)]
pub struct RecordCheckArguments {
    /// Only these records, or those of these files and folders [default: all]
    #[arg(value_name = "ID|PATH")]
    only: Vec<String>,
    /// Take the records from a bundle that `okf export` has written, as in CI without a hub
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
}

// The arguments of `lyx record confirm`, which accepts the code as it is, and so clears the drift of its records.
#[derive(clap::Args)]
pub struct RecordConfirmArguments {
    /// These records, or those of these files and folders
    #[arg(value_name = "ID|PATH", required_unless_present = "all")]
    only: Vec<String>,
    /// Every record that has drift
    #[arg(long, conflicts_with = "only")]
    all: bool,
}

impl RecordCheckArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context_of_local_task()?;
        let catalog = match &self.bundle {
            Some(folder) => OkfBundle::read(&context.folder.join(folder))?.catalog()?,
            None => RecordStore::of(
                folder_context.require_hub().map_err(|it| it.hint("without one: lyx record check --bundle DIR"))?,
            )
            .catalog()?,
        };
        let report = find_drift(context, &catalog, &self.only)?;
        Ok(super::structured_text_reply(&report, &recorded::drift_report(&report))?.with_error(error_of(&report)))
    }
}

impl RecordConfirmArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let code = records::ProjectCode::in_worktree(
            &context.hub().and_then(|_| context.folder_context_of_local_task())?.checkout,
        );
        let (confirmed, left) = super::write_records(context, |writer| {
            let mut ids: Vec<RecordId> =
                find_drift(context, &writer.catalog, &self.only)?.drift.into_iter().map(|it| it.id).collect();
            ids.dedup();
            ids.iter().try_for_each(|id| writer.confirm(id.as_str(), &code).map(drop))?;
            let left = drift::check(&writer.catalog, &code, |record| ids.binary_search(&record.id).is_ok())?;
            ids.retain(|id| left.drift.binary_search_by_key(&id, |drift| &drift.id).is_err());
            Ok((format!("Confirm {}", count(ids.len(), "record")), (ids, DriftReport { faults: Vec::new(), ..left })))
        })?;
        let screen = match &confirmed[..] {
            [] if left.drift.is_empty() => ScreenText::default().line("There is no drift to confirm."),
            [] => ScreenText::default(),
            ids => ScreenText::default()
                .line(format_args!("Confirmed {}.", list_first_few(ids.iter().map(RecordId::as_str)))),
        };
        let screen =
            if left.drift.is_empty() { screen } else { screen.structured_text(&recorded::drift_report(&left)) };
        let error = error_of(&left).map(|error| Error { code: ErrorCode::WrongState, ..error });
        Ok(CommandReply::new(serde_json::json!({ "confirmed": confirmed, "drift": left.drift }), screen)?
            .with_error(error))
    }
}

/// Returns the drift of the records that `only` names, by id or by a path that they are tied to; or of all records, if
/// `only` is empty.
fn find_drift(context: &CommandContext, catalog: &RecordCatalog, only: &[String]) -> Result<DriftReport> {
    let folder_context = context.folder_context_of_local_task()?;
    let mut ids = Vec::new();
    let mut targets = Vec::new();
    for typed in only {
        let is_known = |target: &records::CodeTarget| {
            folder_context.checkout.join(&target.path).exists()
                || catalog.all().flat_map(|it| &it.own.anchors).any(|it| target.selects(&it.at))
        };
        match (catalog.require(typed), super::parse_code_target(context, &folder_context, typed).ok().filter(is_known))
        {
            (Ok(record), _) => ids.push(&record.id),
            (_, Some(target)) => targets.push(target),
            _ => {
                return Err(Error::new(ErrorCode::BadInput, format!("`{typed}` is neither a record nor a path"))
                    .hint("lyx record list"));
            }
        }
    }
    let is_tied =
        |record: &Record| record.own.anchors.iter().any(|anchor| targets.iter().any(|it| it.selects(&anchor.at)));
    drift::check(catalog, &records::ProjectCode::in_worktree(&folder_context.checkout), |it| {
        only.is_empty() || ids.contains(&&it.id) || is_tied(it)
    })
}

/// Returns the error for the first drift in `report`, or else for its first broken file, or `None` if it has neither.
fn error_of(report: &DriftReport) -> Option<Error> {
    let drift = report.drift.first().map(|first| {
        let error =
            Error::new(ErrorCode::Drift, format!("drift in {}, first {first}", count(report.drift.len(), "place")));
        error.hint(format!("lyx record show {}", first.id))
    });
    drift.or_else(|| Some(Error::new(ErrorCode::Invalid, report.faults.first()?).hint("mend that file, or delete it")))
}
