use std::path::PathBuf;

use contracts::exchange::{self, ContractFolder, ContractImportReport};
use records::{RecordStore, RecordStoreWriter};
use sys::text::{count, list_first_few};
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

use crate::record::exchange::Care;
use crate::record::write;

#[derive(clap::Args)]
pub struct Import {
    /// The folder `contracts`, or the one above it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    care: Care,
}

#[derive(clap::Args)]
pub struct Export {
    /// The folder to write them in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Replace files there that have changes which the hub lacks
    #[arg(long)]
    force: bool,
}

impl Import {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place()?;
        let Care { dry_run, force } = self.care;
        let folder = ContractFolder::read(&context.folder.join(&self.folder), &place.checkout)?;
        // So that a folder which is refused makes no hub.
        let mut imported = folder.import(
            &mut RecordStoreWriter::dry_run(place.hub.as_ref().map_or(RecordStore::none(), RecordStore::of), "")?,
            force,
        )?;
        if !dry_run {
            imported = write(context, |writer| Ok(("Import contracts".to_owned(), folder.import(writer, force)?)))?;
        }
        let ContractImportReport { added, updated, unchanged, conflicts, invalidated, skipped } = &imported;
        let lead = if dry_run { "Nothing is changed. It would be: " } else { "" };
        let mut screen = Screen::default().line(format_args!(
            "{lead}{} added, {} updated, {unchanged} unchanged.",
            added.len(),
            updated.len()
        ));
        if !invalidated.is_empty() {
            screen = screen.line(format_args!("That invalidates {}.", list_first_few(invalidated)));
        }
        if !skipped.is_empty() {
            screen = screen.line(format_args!(
                "Passed over, as no contracts: {}",
                list_first_few(skipped.iter().map(|it| it.to_string_lossy()))
            ));
        }
        let error = (!conflicts.is_empty()).then(|| {
            Error::new(
                ErrorCode::Conflict,
                format!("changed here too, and so left as they are: {}", list_first_few(conflicts)),
            )
            .hint("to replace them, add --force")
        });
        Ok(Reply::new(&imported, error.iter().fold(screen, Screen::error))?.with("dry_run", dry_run).failing(error))
    }
}

impl Export {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place()?;
        let folder = context.folder.join(&self.folder);
        let exported = exchange::export(
            &RecordStore::of(steering::contract_verbs::hub_with_contracts(&place)?),
            &folder,
            &place.checkout,
            self.force,
        )?;
        let all = count(exported.contracts, "contract");
        let written = count(exported.written.len(), "file");
        Reply::new(&exported, Screen::default().line(format_args!("{all} in {}; {written} changed.", folder.display())))
    }
}
