use std::path::{Path, PathBuf};

use fabric::Slug;
use records::RecordStore;
use records::okf::{self, LintProfile, LintReport, OkfBundle};
use sys::text::count;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::arguments::one_of;
use terminal::context::Context;
use terminal::output::Reply;

use super::record::exchange::{Care, exported};
use super::record::reply;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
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
        care: Care,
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

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Export { folder, include_private, force } => {
                let folder = context.folder.join(folder);
                exported(&okf::export(&RecordStore::of(&context.hub()?), &folder, include_private, force)?, &folder)
            }
            Self::Import { folder, name, prune, care } => import(context, &folder, name.as_deref(), prune, &care),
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
                Ok(reply(&lint, &views::recorded::lint(&lint))?.failing(error))
            }
        }
    }
}

fn import(context: &Context, folder: &Path, name: Option<&str>, prune: bool, care: &Care) -> Result<Reply> {
    let bundle = OkfBundle::read(&context.folder.join(folder))?;
    let folder = context.folder.join(folder).canonicalize().cannot("open", folder)?;
    // It names a folder on the board.
    let from = Slug::candidates(name.unwrap_or(&sys::fs::name_of(&folder)))
        .next()
        .map_or("bundle".to_owned(), |it| it.to_string());
    let note = format!("bundle {from}");
    let place = folder.to_string_lossy();
    care.import(context, &from, prune, |writer, merging| {
        let imported = writer.import_bundle(&bundle, merging)?;
        let replaces = imported.updated.len() + imported.pruned.len() > 0 && name.is_none() && !bundle.is_an_export();
        if let Some(other) = writer.record_store().read_note(&note).filter(|other| replaces && *other != place) {
            let error = Error::new(
                ErrorCode::Conflict,
                format!("nothing is imported: this would replace what came from {other}, which has the same name"),
            );
            return Err(error
                .hint(format!("if it is that bundle, add --as {from}"))
                .hint("if it is another, add --as NAME"));
        }
        (!care.dry_run).then(|| writer.record_store().write_note(&note, &place)).transpose().map(|_| imported)
    })
}
