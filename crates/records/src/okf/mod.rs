//! Importing, exporting and linting bundles of the Open Knowledge Format (OKF), v0.2.
//!
//! A bundle is a folder of Markdown files with front matter, which OKF calls concepts. `specs/okf.md` says how records
//! map to them.

mod bundle;
mod export;
mod import;
mod lint;
mod strict;

pub use bundle::OkfBundle;
pub use export::{RecordExportReport, export};
pub use lint::{LintFinding, LintProfile, LintReport, LintSeverity};

const VERSION: &str = "0.2";
/// The subfolder of the records' folder that keeps those files of imported bundles that are no concepts. It has a
/// folder for each bundle's name.
const ATTACHMENTS: &str = "attachments";
