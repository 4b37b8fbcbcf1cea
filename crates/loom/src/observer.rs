//! How a run reports its progress to whatever shows it.

use shed::{RowName, WalkHistoryEntry};

/// A receiver of a run's progress, such as the terminal's display. It also shows an agent's questions to a person, and
/// collects the answers.
pub trait RunObserver {
    /// Called when work on `row` begins. `rows_done` is the length of the run's history so far.
    fn row_began(&self, row: &RowName, rows_done: usize);
    /// Called when a row has ended with `entry`. `findings` are those that a bounce carries to the next row.
    fn row_ended(&self, entry: &WalkHistoryEntry, findings: &[String]);
    /// Called with a few words on what the run is doing now.
    fn activity(&self, activity: &str);
    /// Called with the question to which an agent awaits an answer, and with `None` once it no longer does.
    fn question(&self, question: Option<&str>);
    /// Returns what a person has typed since the question, or `None` until they have finished.
    fn answer(&self) -> Option<String>;
}

/// The observer of a run whose progress nobody is shown.
pub struct Unobserved;

impl RunObserver for Unobserved {
    fn row_began(&self, _: &RowName, _: usize) {}
    fn row_ended(&self, _: &WalkHistoryEntry, _: &[String]) {}
    fn activity(&self, _: &str) {}
    fn question(&self, _: Option<&str>) {}
    fn answer(&self) -> Option<String> {
        None
    }
}
