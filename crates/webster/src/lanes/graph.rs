//! Which batches need which, and so which may run side by side.

use std::collections::BTreeSet;

use crate::{Batch, Schedule};

/// Each list has an entry for every batch of the schedule.
pub(crate) struct Graph {
    /// The cards that it builds on, directly or not.
    needs: Vec<BTreeSet<u32>>,
    /// The place of the last batch of its stretch. A stretch ends where all that follows needs all that came before.
    ends: Vec<usize>,
    names: Vec<(u32, String)>,
    plan: String,
}

impl Graph {
    pub fn of(schedule: &Schedule) -> Self {
        let names = schedule.batches.iter().flat_map(|batch| batch.cards.iter().copied().zip(batch.names.clone()));
        let needs = closures(&schedule.batches, schedule.red_first);
        let ends = ends(&schedule.batches, &needs);
        let plan = schedule.plan.clone().unwrap_or_default();
        Self { needs, ends, names: names.collect(), plan }
    }

    pub fn needs(&self, place: usize) -> BTreeSet<u32> {
        self.needs.get(place).cloned().unwrap_or_default()
    }

    pub fn needed_names(&self, place: usize) -> Vec<String> {
        let needs = self.needs(place);
        self.names.iter().filter(|(number, _)| needs.contains(number)).map(|(_, name)| name.clone()).collect()
    }

    pub fn end_of_stretch(&self, place: usize) -> usize {
        self.ends.get(place).copied().unwrap_or(place)
    }

    /// Whether the batch at `place` is a stretch by itself.
    pub fn is_alone(&self, place: usize) -> bool {
        self.ends.iter().filter(|end| **end == self.end_of_stretch(place)).count() == 1
    }

    /// Tells the stretch of the batch at `place` from every other, of this plan or of another.
    pub fn name_of_stretch(&self, place: usize) -> String {
        format!("{}-{}", sys::text::abbreviate(&self.plan), self.end_of_stretch(place))
    }
}

fn closures(batches: &[Batch], red_first: bool) -> Vec<BTreeSet<u32>> {
    let mut closures: Vec<BTreeSet<u32>> = Vec::new();
    for batch in batches {
        let mut closure = BTreeSet::new();
        for (place, (earlier, its_own)) in batches.iter().zip(&closures).enumerate().rev() {
            let is_needed = (red_first && place == 0) || earlier.cards.iter().any(|card| batch.needs.contains(card));
            if is_needed && !earlier.cards.iter().all(|card| closure.contains(card)) {
                closure.extend(earlier.cards.iter().chain(its_own));
            }
        }
        closures.push(closure);
    }
    closures
}

fn ends(batches: &[Batch], needs: &[BTreeSet<u32>]) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut until_here = BTreeSet::new();
    for (place, batch) in batches.iter().enumerate() {
        until_here.extend(&batch.cards);
        if needs.iter().skip(place + 1).all(|later| until_here.is_subset(later)) {
            ends.resize(place + 1, place);
        }
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends_of(needs: &[&[u32]], red_first: bool) -> Vec<usize> {
        let batch =
            |(needs, card): (&&[u32], u32)| Batch { cards: vec![card], names: Vec::new(), needs: needs.to_vec() };
        let batches = Vec::from_iter(needs.iter().zip(1..).map(batch));
        ends(&batches, &closures(&batches, red_first))
    }

    #[test]
    fn a_stretch_ends_where_all_that_follows_needs_all_that_came_before() {
        assert_eq!(ends_of(&[&[], &[1], &[2]], false), [0, 1, 2]);
        assert_eq!(ends_of(&[&[], &[1], &[1], &[2, 3]], false), [0, 2, 2, 3]);
        assert_eq!(ends_of(&[&[], &[], &[1]], false), [2, 2, 2]);
    }

    #[test]
    fn every_batch_of_a_bugfix_needs_its_regression_test() {
        assert_eq!(ends_of(&[&[], &[], &[]], true), [0, 2, 2]);
    }
}
