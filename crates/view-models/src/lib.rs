//! What the console, the web view and the report show. Nothing here writes, and a broken config stops none of it.
//!
//! [`Overview`] has a line for each task, and [`Dossier`] all about one, beside its [`Change`]. [`Report`] and [`Stats`]
//! look back over many runs, removed ones too. All of them read a run's record as a `Past`.

mod change;
mod dossier;
mod overview;
mod past;
mod phase;
mod recorded;
mod report;
mod reviews;
mod route;
mod stats;

pub use change::Change;
pub use dossier::{CardView, Dossier, Petition, Share, Span, Subject};
pub use overview::{Counts, Lookout, Overview, TaskLine};

pub use recorded::{RecordList, RecordView, Selection};
pub use report::{Finished, Need, Report, Totals};
pub use reviews::{OpenFinding, Review, Thread};
pub use route::{Passage, Station};
pub use stats::{RowStats, Stats, StencilStats};

use fabric::Hub;
use settings::config::{self, Config};
use shuttle::PriceList;
use sys::Error;

/// With a broken config these are the shipped ones. `faults` is told of any, since no task can go on with it.
fn prices_of(hub: &Hub, faults: &mut Vec<String>) -> PriceList {
    let remedy = |error: Error| format!("no task can run: {}", [vec![error.message], error.hints].concat().join("; "));
    faults.extend(Config::load(Some(hub)).err().map(remedy));
    let shipped = || {
        faults.push("until that is mended, costs are by the shipped prices".to_owned());
        config::prices_of(None).unwrap_or_default()
    };
    config::prices_of(Some(hub)).ok().unwrap_or_else(shipped)
}
