//! The read-only data that lyx's terminal console, web view and report show about tasks and their runs.
//!
//! Nothing here writes, and everything can still be read when the hub's config is broken.
//!
//! - `overview`: [`HubOverview`] has one line for each task.
//! - `details`: [`TaskDetails`] and [`RunDetails`] have all that is known about one task. Their parts come from
//!   `change` (the diff), `route` (the way through the recipe) and `reviews` (the findings).
//! - `report` and `stats`: [`ProgressReport`] and [`HubStats`] cover many runs, including those of removed tasks.
//! - `record_views`: one record (a requirement, a spec and so on), and filtered lists of records.
//! - `run_history`: reads what a run has done from its weft branch, for all the modules above that show runs.
//! - `phase`: says which phase each row of a recipe belongs to.

mod change;
mod details;
mod overview;
mod phase;
mod record_views;
mod report;
mod reviews;
mod route;
mod run_history;
mod stats;

pub use change::TaskChange;
pub use details::{CardView, DocumentForApproval, RunDetails, TaskDetails, TimeAndCost, TimelineEntry};
pub use overview::{HubOverview, OverviewLine, OverviewReader, TaskCounts};
pub use record_views::{RecordList, RecordSelection, RecordView};
pub use report::{EndedTask, ProgressReport, ReportTotals, TaskNeedingPerson};
pub use reviews::{OpenFinding, SegmentReview, TrackedFinding};
pub use route::{RowProgress, RowVisitState};
pub use stats::{HubStats, RowStats, StencilStats};

use fabric::Hub;
use settings::config::{self, Config};
use shuttle::PriceList;
use sys::Error;

/// Returns the hub's model prices, or the shipped prices if the hub's cannot be read. Any error in the config is added
/// to `faults`, since no task can run until it is fixed.
fn prices_of(hub: &Hub, faults: &mut Vec<String>) -> PriceList {
    let remedy = |error: Error| format!("no task can run: {}", [vec![error.message], error.hints].concat().join("; "));
    faults.extend(Config::load(Some(hub)).err().map(remedy));
    let shipped = || {
        faults.push("until that is mended, costs are by the shipped prices".to_owned());
        config::prices_of(None).unwrap_or_default()
    };
    config::prices_of(Some(hub)).ok().unwrap_or_else(shipped)
}
