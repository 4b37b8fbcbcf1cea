//! How a run tells whoever shows it what it is doing.

use shed::{Entry, RowName};

/// Is told how a run is going, for showing.
pub trait Observer {
    fn row_began(&self, row: &RowName, rows_done: usize);
    /// `findings` are those that a bounce carries on.
    fn row_ended(&self, entry: &Entry, findings: &[String]);
    fn activity(&self, activity: &str);
    /// An agent waits for an answer to this; with `None`, it no longer does.
    fn question(&self, question: Option<&str>);
    /// What a person has typed since the question, if they have finished.
    fn answer(&self) -> Option<String>;
}
