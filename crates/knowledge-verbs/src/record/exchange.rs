//! `record import` and `export`, and what `okf` has in common with them.

use std::path::{Path, PathBuf};

use records::okf::RecordExportReport;
use records::snapshot::{self, JsonlSnapshot};
use records::{RecordId, RecordImportOptions, RecordImportReport, RecordStore, RecordStoreWriter};
use sys::text::{count, list_first_few};
use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};

#[derive(clap::Args)]
pub struct Import {
    /// The snapshot's folder
    #[arg(value_name = "DIR", default_value = ".loom")]
    folder: PathBuf,
    #[command(flatten)]
    care: Care,
}

#[derive(clap::Args)]
pub struct Export {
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

#[derive(clap::Args)]
pub struct Care {
    /// Say what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also replace the records that were edited here. The board's history keeps them
    #[arg(long)]
    pub force: bool,
}

impl Import {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let snapshot = JsonlSnapshot::read(&context.folder.join(&self.folder))?;
        self.care.import(context, "snapshot", false, |writer, merging| writer.import_snapshot(snapshot, merging))
    }
}

impl Export {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place_here()?;
        let folder = context.folder.join(&self.folder);
        let hub = place.require_hub()?;
        let export = snapshot::SnapshotExport {
            store: &RecordStore::of(hub),
            code: &records::ProjectCode::in_worktree(&place.checkout),
            folder: &folder,
            project: sys::fs::name_of(&hub.prime),
            head: place.git().head()?,
            with_private: self.include_private,
            force: self.force,
        };
        exported(&export.run()?, &folder)
    }
}

impl Care {
    pub fn import(
        &self,
        context: &Context,
        from: &str,
        prune: bool,
        import: impl FnOnce(&mut RecordStoreWriter, &RecordImportOptions<'_>) -> Result<RecordImportReport>,
    ) -> Result<Reply> {
        let merging = RecordImportOptions { from, force: self.force, prune };
        let imported = if self.dry_run {
            import(
                &mut RecordStoreWriter::dry_run(
                    context.place()?.hub.as_ref().map_or(RecordStore::none(), RecordStore::of),
                    "",
                )?,
                &merging,
            )?
        } else {
            super::write(context, |writer| Ok((format!("Import {from}"), import(writer, &merging)?)))?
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
        let screen = Screen::default().line(format_args!("{lead}{}{unchanged} unchanged.", String::from_iter(counts)));
        let error = (!conflicts.is_empty()).then(|| {
            let message = format!(
                "edited here, and so left as they are: {}",
                list_first_few(conflicts.iter().map(RecordId::as_str))
            );
            Error::new(ErrorCode::Conflict, message).hint("to replace them, add --force")
        });
        Ok(Reply::new(&imported, error.iter().fold(screen, Screen::error))?
            .with("dry_run", self.dry_run)
            .failing(error))
    }
}

pub fn exported(exported: &RecordExportReport, folder: &Path) -> Result<Reply> {
    let changed = count(exported.written.len() + exported.removed.len(), "file");
    let screen = Screen::default().line(format_args!(
        "{} in {}; {changed} changed.",
        count(exported.records, "record"),
        folder.display()
    ));
    let error = exported
        .faults
        .first()
        .map(|fault| Error::new(ErrorCode::Invalid, format!("left out: {fault}")).hint("mend that file, or delete it"));
    Ok(Reply::new(exported, error.iter().fold(with_withheld(screen, &exported.withheld), Screen::error))?
        .failing(error))
}

pub fn with_withheld(screen: Screen, names: &[String]) -> Screen {
    let text = format!("Left out as private, or for what looks like a secret: {}", list_first_few(names));
    if names.is_empty() {
        screen
    } else {
        screen.put(Tone::Warning, text).line("").hints(&["to have them, add --include-private".to_owned()])
    }
}
