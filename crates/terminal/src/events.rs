//! `run --events`: one line of JSON on stdout for each thing that happens. `specs/events.md` describes them.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use serde_json::{Map, Value, json};
use shed::{Entry, RowName};

const VERSION: u32 = 1;

/// Whether lines are written: from [`begin`] until the last. Holding it keeps them whole.
static IS_STREAMING: Mutex<bool> = Mutex::new(false);

pub fn begin() {
    *IS_STREAMING.lock().unwrap_or_else(PoisonError::into_inner) = true;
}

pub fn emit(event: &str, fields: Value) {
    write(event, fields, true);
}

/// The last line. Nothing that another thread has to say can follow it.
pub fn end(exit: u8, mut envelope: Value) {
    envelope["exit"] = json!(exit);
    write("stopped", envelope, false);
}

fn write(event: &str, fields: Value, goes_on: bool) {
    let mut is_streaming = IS_STREAMING.lock().unwrap_or_else(PoisonError::into_inner);
    if let (true, Value::Object(fields)) = (*is_streaming, fields) {
        let heading = [("version", json!(VERSION)), ("event", json!(event)), ("at", json!(sys::clock::now()))];
        let line: Map<String, Value> =
            heading.map(|(key, value)| (key.to_owned(), value)).into_iter().chain(fields).collect();
        // A reader that has gone away does not stop the run.
        let _ = writeln!(std::io::stdout(), "{}", Value::Object(line));
        *is_streaming = goes_on;
    }
}

/// An observer of a run that emits an event for all that it is told, and then tells the observer inside it.
pub struct Streamed<O>(pub O);

impl<O: loom::Observer> loom::Observer for Streamed<O> {
    fn row_began(&self, row: &RowName, rows_done: usize) {
        emit("row_began", json!({ "row": row }));
        self.0.row_began(row, rows_done);
    }

    fn row_ended(&self, entry: &Entry, findings: &[String]) {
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
