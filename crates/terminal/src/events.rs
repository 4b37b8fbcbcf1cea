//! The event stream of `lyx run --events`: one line of JSON on stdout for each thing that happens. `specs/events.md`
//! describes the events.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use serde_json::{Map, Value, json};
use shed::{RowName, WalkHistoryEntry};

/// The version of the events' format, which every line carries.
const VERSION: u32 = 1;

/// Whether events are written, which they are from [`begin`] until [`end`]. The lock is held while a line is written,
/// so that lines of different threads do not mix.
static IS_STREAMING: Mutex<bool> = Mutex::new(false);

/// Turns the stream on.
pub fn begin() {
    *IS_STREAMING.lock().unwrap_or_else(PoisonError::into_inner) = true;
}

/// Writes the event named `event`, with the JSON object `fields`. Does nothing while the stream is off.
pub fn emit(event: &str, fields: Value) {
    write(event, fields, true);
}

/// Writes the last event, `stopped`, with the command's JSON reply `envelope` and its exit code. Turns the stream off,
/// so that no event of another thread can follow.
pub fn end(exit: u8, mut envelope: Value) {
    envelope["exit"] = json!(exit);
    write("stopped", envelope, false);
}

fn write(event: &str, fields: Value, keeps_streaming: bool) {
    let mut is_streaming = IS_STREAMING.lock().unwrap_or_else(PoisonError::into_inner);
    if let (true, Value::Object(fields)) = (*is_streaming, fields) {
        let heading = [("version", json!(VERSION)), ("event", json!(event)), ("at", json!(sys::clock::now()))];
        let line: Map<String, Value> =
            heading.map(|(key, value)| (key.to_owned(), value)).into_iter().chain(fields).collect();
        // A reader that has gone away does not stop the run.
        let _ = writeln!(std::io::stdout(), "{}", Value::Object(line));
        *is_streaming = keeps_streaming;
    }
}

/// An observer of a run that writes each step of progress to the JSON event stream, and then passes it on to the
/// observer that it wraps.
pub struct EventStreamObserver<O>(pub O);

impl<O: loom::RunObserver> loom::RunObserver for EventStreamObserver<O> {
    fn row_began(&self, row: &RowName, rows_done: usize) {
        emit("row_began", json!({ "row": row }));
        self.0.row_began(row, rows_done);
    }

    fn row_ended(&self, entry: &WalkHistoryEntry, findings: &[String]) {
        emit(
            "row_ended",
            json!({ "row": entry.row, "visit": entry.visit, "outcome": entry.outcome, "findings": findings }),
        );
        self.0.row_ended(entry, findings);
    }

    fn activity(&self, activity: &str) {
        emit("activity", json!({ "text": activity }));
        self.0.activity(activity);
    }

    fn question(&self, question: Option<&str>) {
        question.inspect(|text| emit("question", json!({ "text": text })));
        self.0.question(question);
    }

    fn answer(&self) -> Option<String> {
        self.0.answer()
    }
}
