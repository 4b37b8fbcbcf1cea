//! `lyx okf`: exporting, importing and checking bundles of records in the Open Knowledge Format (OKF).

use std::path::{Path, PathBuf};

use fabric::Slug;
use records::RecordStore;
use records::okf::{self, LintProfile, LintReport, OkfBundle};
use sys::text::count;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::arguments::one_of;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

use super::record::exchange::{ImportFlags, export_reply};
use super::record::structured_text_reply;

/// A subcommand of `lyx okf`, which exports, imports or checks a bundle of records in the Open Knowledge Format.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum OkfVerb {
    /// Write the records as a bundle
    Export {
        /// The bundle's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Also the private records, and those that look as if they held a secret
        #[arg(long)]
        include_private: bool,
        /// Replace files there that lyx did not write, or that were edited
        #[arg(long)]
        force: bool,
    },
    /// Take a bundle's concepts in as records
    Import {
        /// The bundle's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The name by which a later import knows this bundle [default: the folder's]
        #[arg(long = "as", value_name = "NAME")]
        name: Option<String>,
        /// Remove what an earlier import of it wrote, and it no longer has. It must be a complete, unedited export
        #[arg(long)]
        prune: bool,
        #[command(flatten)]
        care: ImportFlags,
    },
    /// Check a bundle. Exits 2 on a critical finding, and 1 on a warning
    Lint {
        /// The bundle's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The rules of OKF v0.2, or the stricter ones of ClickHouse's Loom
        #[arg(long, value_parser = one_of::<LintProfile>(), default_value = "spec")]
        profile: LintProfile,
    },
}

impl OkfVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self {
            Self::Export { folder, include_private, force } => {
                let folder = context.folder.join(folder);
                export_reply(&okf::export(&RecordStore::of(&context.hub()?), &folder, include_private, force)?, &folder)
            }
            Self::Import { folder, name, prune, care } => {
                import_bundle(context, &folder, name.as_deref(), prune, &care)
            }
            Self::Lint { folder, profile } => {
                let lint = LintReport::of(&OkfBundle::read(&context.folder.join(folder))?, profile);
                let error = lint.findings.first().filter(|_| lint.critical + lint.warnings > 0).map(|first| {
                    let (code, what) = if lint.critical > 0 {
                        (ErrorCode::Critical, count(lint.critical, "critical finding"))
                    } else {
                        (ErrorCode::Invalid, count(lint.warnings, "warning"))
                    };
                    Error::new(code, format!("the bundle has {what}")).hint(format!("{}: {}", first.path, first.msg))
                });
                Ok(structured_text_reply(&lint, &views::recorded::lint(&lint))?.with_error(error))
            }
        }
    }
}

/// Imports the bundle in `folder` under `name`, or else under the folder's name.
///
/// The folder's path is remembered. Without `name`, a bundle that is not one of lyx's exports may not replace records
/// that came from another folder of the same name.
fn import_bundle(
    context: &CommandContext,
    folder: &Path,
    name: Option<&str>,
    prune: bool,
    care: &ImportFlags,
) -> Result<CommandReply> {
    let bundle = OkfBundle::read(&context.folder.join(folder))?;
    let folder = context.folder.join(folder).canonicalize().cannot("open", folder)?;
    // The bundle's name becomes that of a folder on the board, so it is made a slug.
    let from = Slug::candidates(name.unwrap_or(&sys::fs::name_of(&folder)))
        .next()
        .map_or("bundle".to_owned(), |it| it.to_string());
    let note = format!("bundle {from}");
    let source_folder = folder.to_string_lossy();
    care.import(context, &from, prune, |writer, options| {
        let imported = writer.import_bundle(&bundle, options)?;
        let replaces = imported.updated.len() + imported.pruned.len() > 0 && name.is_none() && !bundle.is_an_export();
        if let Some(other) = writer.record_store().read_note(&note).filter(|other| replaces && *other != source_folder)
        {
            let error = Error::new(
                ErrorCode::Conflict,
                format!("nothing is imported: this would replace what came from {other}, which has the same name"),
            );
            return Err(error
                .hint(format!("if it is that bundle, add --as {from}"))
                .hint("if it is another, add --as NAME"));
        }
        (!care.dry_run).then(|| writer.record_store().write_note(&note, &source_folder)).transpose().map(|_| imported)
    })
}
