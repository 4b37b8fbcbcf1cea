//! `lyx contract import` and `export`, which read and write contracts as a folder of YAML files.

use std::path::PathBuf;

use contracts::exchange::{self, ContractFolder, ContractImportReport};
use records::{RecordStore, RecordStoreWriter};
use sys::text::{count, list_first_few};
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

use crate::record::exchange::ImportFlags;
use crate::record::write_records;

// The arguments of `lyx contract import`, which reads contracts from a folder of YAML files into the hub.
#[derive(clap::Args)]
pub struct ContractImportArguments {
    /// The folder `contracts`, or the one above it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    care: ImportFlags,
}

// The arguments of `lyx contract export`, which writes the hub's contracts as a folder of YAML files.
#[derive(clap::Args)]
pub struct ContractExportArguments {
    /// The folder to write them in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Replace files there that have changes which the hub lacks
    #[arg(long)]
    force: bool,
}

impl ContractImportArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let ImportFlags { dry_run, force } = self.care;
        let folder = ContractFolder::read(&context.folder.join(&self.folder), &folder_context.checkout)?;
        // A dry run comes first, so that no hub is made for a folder that is refused.
        let mut imported = folder.import(
            &mut RecordStoreWriter::dry_run(
                folder_context.hub.as_ref().map_or(RecordStore::none(), RecordStore::of),
                "",
            )?,
            force,
        )?;
        if !dry_run {
            imported =
                write_records(context, |writer| Ok(("Import contracts".to_owned(), folder.import(writer, force)?)))?;
        }
        let ContractImportReport { added, updated, unchanged, conflicts, invalidated, skipped } = &imported;
        let lead = if dry_run { "Nothing is changed. It would be: " } else { "" };
        let mut screen = ScreenText::default().line(format_args!(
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
        Ok(CommandReply::new(&imported, error.iter().fold(screen, ScreenText::error))?
            .with("dry_run", dry_run)
            .with_error(error))
    }
}

impl ContractExportArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let folder = context.folder.join(&self.folder);
        let exported = exchange::export(
            &RecordStore::of(steering::contract_verbs::hub_with_contracts(&folder_context)?),
            &folder,
            &folder_context.checkout,
            self.force,
        )?;
        let all = count(exported.contracts, "contract");
        let written = count(exported.written.len(), "file");
        CommandReply::new(
            &exported,
            ScreenText::default().line(format_args!("{all} in {}; {written} changed.", folder.display())),
        )
    }
}
