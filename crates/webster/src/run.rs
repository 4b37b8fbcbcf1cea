//! The loop over a plan's batches.

use gateway::{Gateway, RecordWriter};
use shed::{Flow, Outcome};

use crate::batch::Hand;
use crate::lanes::{Graph, Weave};
use crate::progress::Progress;
use crate::work::End;
use crate::{Move, Schedule, Webster, read_plan};

impl Webster {
    /// Runs every unfinished batch. Stuck means that a batch has spent its budget, and needs a person.
    pub fn run(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        let mut progress: Progress = gateway.weft().load(Progress::PATH)?.unwrap_or_default();
        'plan: loop {
            let plan = read_plan(gateway.record())?;
            let schedule = Schedule::of(&plan, self.limits.batch, gateway)?;
            let hands = Hand::all(&plan, &schedule, gateway);
            let graph = (self.limits.lanes > 1 || !progress.apart.is_empty()).then(|| Graph::of(&schedule));
            let mut left = hands.as_slice();
            loop {
                if let Some(graph) = &graph {
                    let joined = Weave::new(self, graph, left, &mut progress, gateway).run()?;
                    left = left.get(joined..).unwrap_or_default();
                }
                let Some((hand, later)) = left.split_first() else {
                    gateway.close_lanes()?;
                    return Ok(Outcome::Done);
                };
                let end = self.work_on(hand, &mut progress, gateway)?;
                if let End::Stuck(stop) = end {
                    return Ok(Outcome::Stuck(stop));
                }
                // It was done on top of all that is joined, so whatever builds on it must start from all of that.
                progress.current = None;
                progress.stretch = None;
                if let End::Finished = end {
                    hand.finish(gateway);
                }
                gateway.save(Progress::PATH, &progress)?;
                if let End::Replanned = end {
                    continue 'plan;
                }
                self.wait_after(Move::Record)?;
                left = later;
            }
        }
    }
}
