//! Importing and exporting records as a snapshot: the `.loom/*.jsonl` files of the tool jsuppe/loom. `specs/record.md`
//! says how records map to them.

mod read;
mod rows;
mod write;

pub use self::read::JsonlSnapshot;
pub use self::write::SnapshotExport;
use crate::record::SnapshotRow;
pub use crate::record::SnapshotRowExtras;

const VERSION: &str = "m24-export-v1";
const MANIFEST: &str = "manifest.json";
/// The table that ties code to records. Its rows are anchors.
const IMPLEMENTATIONS: &str = "implementations";
/// The names of the snapshot's tables, in the manifest's order. Each is a file `NAME.jsonl`.
const TABLES: [&str; 5] = ["requirements", "specifications", "patterns", IMPLEMENTATIONS, "test_specs"];
