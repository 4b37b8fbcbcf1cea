//! Importing and exporting records as a snapshot: the `.loom/*.jsonl` files of the tool jsuppe/loom. `specs/record.md`
//! says how records map to them.

mod read;
mod rows;
mod write;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::read::JsonlSnapshot;
pub use self::write::SnapshotExport;

const VERSION: &str = "m24-export-v1";
const MANIFEST: &str = "manifest.json";
/// The table that ties code to records. Its rows are anchors.
const IMPLEMENTATIONS: &str = "implementations";
/// The names of the snapshot's tables, in the manifest's order. Each is a file `NAME.jsonl`.
const TABLES: [&str; 5] = ["requirements", "specifications", "patterns", IMPLEMENTATIONS, "test_specs"];

/// One line of a snapshot's JSONL table, as a JSON object.
type SnapshotRow = Map<String, Value>;

/// The values of an imported snapshot row that its record cannot reproduce. They are kept on the record, so that an
/// export writes the row back as it came.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotRowExtras {
    /// The row's fields that differ from what the record would be exported as.
    #[serde(skip_serializing_if = "SnapshotRow::is_empty")]
    had: SnapshotRow,
    /// What the record gave for those fields at the import. Once it gives something else, it has been edited, and its
    /// new value wins.
    #[serde(skip_serializing_if = "SnapshotRow::is_empty")]
    instead_of: SnapshotRow,
    /// Whether the record has no row, and is a placeholder for the code that the snapshot ties to its id.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    absent: bool,
}
