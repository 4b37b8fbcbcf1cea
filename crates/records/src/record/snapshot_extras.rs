//! What a record keeps of the snapshot row that it was imported from.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One line of a snapshot's JSONL table, as a JSON object.
pub(crate) type SnapshotRow = Map<String, Value>;

/// The values of an imported snapshot row that its record cannot reproduce. They are kept on the record, so that an
/// export writes the row back as it came.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotRowExtras {
    /// The row's fields that differ from what the record would be exported as.
    #[serde(skip_serializing_if = "SnapshotRow::is_empty")]
    pub(crate) had: SnapshotRow,
    /// What the record gave for those fields at the import. Once it gives something else, it has been edited, and its
    /// new value wins.
    #[serde(skip_serializing_if = "SnapshotRow::is_empty")]
    pub(crate) instead_of: SnapshotRow,
    /// Whether the record has no row, and is a placeholder for the code that the snapshot ties to its id.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) absent: bool,
}
