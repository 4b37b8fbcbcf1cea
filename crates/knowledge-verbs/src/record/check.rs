use std::path::PathBuf;

use records::drift::{self, DriftReport};
use records::okf::OkfBundle;
use records::{Record, RecordCatalog, RecordId, RecordStore};
use sys::text::{count, list_first_few};
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use views::recorded;

#[derive(clap::Args)]
pub struct Check {
    /// Only these records, or those of these files and folders [default: all]
    #[arg(value_name = "ID|PATH")]
    only: Vec<String>,
    /// Take the records from a bundle that `okf export` has written, as in CI without a hub
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Confirm {
    /// These records, or those of these files and folders
    #[arg(value_name = "ID|PATH", required_unless_present = "all")]
    only: Vec<String>,
    /// Every record that has drift
    #[arg(long, conflicts_with = "only")]
    all: bool,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place_here()?;
        let catalog = match &self.bundle {
            Some(folder) => OkfBundle::read(&context.folder.join(folder))?.catalog()?,
            None => RecordStore::of(
                place.require_hub().map_err(|it| it.hint("without one: lyx record check --bundle DIR"))?,
            )
            .catalog()?,
        };
        let checked = check(context, &catalog, &self.only)?;
        Ok(super::reply(&checked, &recorded::checked(&checked))?.failing(verdict(&checked)))
    }
}

impl Confirm {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let code = records::ProjectCode::in_worktree(&context.hub().and_then(|_| context.place_here())?.checkout);
        let (confirmed, left) = super::write(context, |writer| {
            let mut ids: Vec<RecordId> =
                check(context, &writer.catalog, &self.only)?.drift.into_iter().map(|it| it.id).collect();
            ids.dedup();
            ids.iter().try_for_each(|id| writer.confirm(id.as_str(), &code).map(drop))?;
            let left = drift::check(&writer.catalog, &code, |record| ids.binary_search(&record.id).is_ok())?;
            ids.retain(|id| left.drift.binary_search_by_key(&id, |drift| &drift.id).is_err());
            Ok((format!("Confirm {}", count(ids.len(), "record")), (ids, DriftReport { faults: Vec::new(), ..left })))
        })?;
        let screen = match &confirmed[..] {
            [] if left.drift.is_empty() => Screen::default().line("There is no drift to confirm."),
            [] => Screen::default(),
            ids => {
                Screen::default().line(format_args!("Confirmed {}.", list_first_few(ids.iter().map(RecordId::as_str))))
            }
        };
        let screen = if left.drift.is_empty() { screen } else { screen.sheet(&recorded::checked(&left)) };
        let error = verdict(&left).map(|error| Error { code: ErrorCode::WrongState, ..error });
        Ok(Reply::new(serde_json::json!({ "confirmed": confirmed, "drift": left.drift }), screen)?.failing(error))
    }
}

fn check(context: &Context, catalog: &RecordCatalog, only: &[String]) -> Result<DriftReport> {
    let place = context.place_here()?;
    let mut ids = Vec::new();
    let mut targets = Vec::new();
    for typed in only {
        let is_known = |target: &records::CodeTarget| {
            place.checkout.join(&target.path).exists()
                || catalog.all().flat_map(|it| &it.own.anchors).any(|it| target.selects(&it.at))
        };
        match (catalog.require(typed), super::target(context, &place, typed).ok().filter(is_known)) {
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
    drift::check(catalog, &records::ProjectCode::in_worktree(&place.checkout), |it| {
        only.is_empty() || ids.contains(&&it.id) || is_tied(it)
    })
}

fn verdict(checked: &DriftReport) -> Option<Error> {
    let drift = checked.drift.first().map(|first| {
        let error =
            Error::new(ErrorCode::Drift, format!("drift in {}, first {first}", count(checked.drift.len(), "place")));
        error.hint(format!("lyx record show {}", first.id))
    });
    drift.or_else(|| Some(Error::new(ErrorCode::Invalid, checked.faults.first()?).hint("mend that file, or delete it")))
}
