//! `lyx record import` and `export`, which read and write a `.loom` snapshot, and what `lyx okf` and `lyx contract`
//! share with them.

use std::path::{Path, PathBuf};

use records::okf::RecordExportReport;
use records::snapshot::{self, JsonlSnapshot};
use records::{RecordId, RecordImportOptions, RecordImportReport, RecordStore, RecordStoreWriter};
use sys::text::{count, list_first_few};
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};

// The arguments of `lyx record import`, which reads the records of a `.loom` snapshot into the hub.
#[derive(clap::Args)]
pub struct RecordImportArguments {
    /// The snapshot's folder
    #[arg(value_name = "DIR", default_value = ".loom")]
    folder: PathBuf,
    #[command(flatten)]
    care: ImportFlags,
}

// The arguments of `lyx record export`, which writes the hub's records as a `.loom` snapshot.
#[derive(clap::Args)]
pub struct RecordExportArguments {
    /// The snapshot's folder
    #[arg(value_name = "DIR", default_value = ".loom")]
    folder: PathBuf,
    /// Also the private records, and those that look as if they held a secret
    #[arg(long)]
    include_private: bool,
    /// Replace a snapshot that has work which the hub lacks
    #[arg(long)]
    force: bool,
}

// The flags that the imports of records, contracts and bundles share: `--dry-run` and `--force`.
#[derive(clap::Args)]
pub struct ImportFlags {
    /// Say what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also replace the records that were edited here. The board's history keeps them
    #[arg(long)]
    pub force: bool,
}

impl RecordImportArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let snapshot = JsonlSnapshot::read(&context.folder.join(&self.folder))?;
        self.care.import(context, "snapshot", false, |writer, options| writer.import_snapshot(snapshot, options))
    }
}

impl RecordExportArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context_of_local_task()?;
        let folder = context.folder.join(&self.folder);
        let hub = folder_context.require_hub()?;
        let export = snapshot::SnapshotExport {
            store: &RecordStore::of(hub),
            code: &records::ProjectCode::in_worktree(&folder_context.checkout),
            folder: &folder,
            project: sys::fs::name_of(&hub.prime),
            head: folder_context.git().head()?,
            with_private: self.include_private,
            force: self.force,
        };
        export_reply(&export.run()?, &folder)
    }
}

impl ImportFlags {
    /// Runs `import` on the hub's records, or as a dry run, and replies with the counts of what it changed. `from`
    /// names the source, and `prune` removes the records that the source no longer has. The reply fails on a conflict.
    pub fn import(
        &self,
        context: &CommandContext,
        from: &str,
        prune: bool,
        import: impl FnOnce(&mut RecordStoreWriter, &RecordImportOptions<'_>) -> Result<RecordImportReport>,
    ) -> Result<CommandReply> {
        let options = RecordImportOptions { from, force: self.force, prune };
        let imported = if self.dry_run {
            import(
                &mut RecordStoreWriter::dry_run(
                    context.folder_context()?.hub.as_ref().map_or(RecordStore::none(), RecordStore::of),
                    "",
                )?,
                &options,
            )?
        } else {
            super::write_records(context, |writer| Ok((format!("Import {from}"), import(writer, &options)?)))?
        };
        let RecordImportReport { added, updated, unchanged, conflicts, pruned, attachments } = &imported;
        let counts = [
            (added.len(), "added"),
            (updated.len(), "updated"),
            (pruned.len(), "pruned"),
            (*attachments, "other files changed"),
        ];
        let counts =
            counts.into_iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}, "));
        let lead = if self.dry_run { "Nothing is changed. It would be: " } else { "" };
        let screen =
            ScreenText::default().line(format_args!("{lead}{}{unchanged} unchanged.", String::from_iter(counts)));
        let error = (!conflicts.is_empty()).then(|| {
            let message = format!(
                "edited here, and so left as they are: {}",
                list_first_few(conflicts.iter().map(RecordId::as_str))
            );
            Error::new(ErrorCode::Conflict, message).hint("to replace them, add --force")
        });
        Ok(CommandReply::new(&imported, error.iter().fold(screen, ScreenText::error))?
            .with("dry_run", self.dry_run)
            .with_error(error))
    }
}

/// Returns the reply of an export into `folder`. The reply fails if a broken record was left out.
pub fn export_reply(exported: &RecordExportReport, folder: &Path) -> Result<CommandReply> {
    let changed = count(exported.written.len() + exported.removed.len(), "file");
    let screen = ScreenText::default().line(format_args!(
        "{} in {}; {changed} changed.",
        count(exported.records, "record"),
        folder.display()
    ));
    let error = exported
        .faults
        .first()
        .map(|fault| Error::new(ErrorCode::Invalid, format!("left out: {fault}")).hint("mend that file, or delete it"));
    Ok(CommandReply::new(exported, error.iter().fold(with_withheld(screen, &exported.withheld), ScreenText::error))?
        .with_error(error))
}

/// Adds a warning that the records `names` were left out as private or secret, unless there are none.
pub fn with_withheld(screen: ScreenText, names: &[String]) -> ScreenText {
    let text = format!("Left out as private, or for what looks like a secret: {}", list_first_few(names));
    if names.is_empty() {
        screen
    } else {
        screen.put(Tone::Warning, text).line("").hints(&["to have them, add --include-private".to_owned()])
    }
}
