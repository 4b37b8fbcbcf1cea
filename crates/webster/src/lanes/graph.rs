//! Which batches need which, and so which may run side by side.

use std::collections::BTreeSet;

use crate::{Batch, BatchSchedule};

/// The dependencies among a schedule's batches, and the groups of batches that may therefore run side by side. A batch
/// is known by its position in the schedule.
pub(crate) struct BatchGraph {
    /// For each batch, the numbers of the cards that it builds on, directly or not.
    needs: Vec<BTreeSet<u32>>,
    /// For each batch, the position of the last batch of its group. A group ends where all that follows needs all that
    /// came before.
    ends: Vec<usize>,
    /// The number and the name of each card.
    names: Vec<(u32, String)>,
    /// The hash of the plan.
    plan: String,
}

impl BatchGraph {
    pub fn of(schedule: &BatchSchedule) -> Self {
        let names = schedule.batches.iter().flat_map(|batch| batch.cards.iter().copied().zip(batch.names.clone()));
        let needs = transitive_needs(&schedule.batches, schedule.red_first);
        let ends = group_ends(&schedule.batches, &needs);
        let plan = schedule.plan.clone().unwrap_or_default();
        Self { needs, ends, names: names.collect(), plan }
    }

    /// Returns the numbers of the cards that the batch at `position` builds on, directly or not.
    pub fn needs(&self, position: usize) -> BTreeSet<u32> {
        self.needs.get(position).cloned().unwrap_or_default()
    }

    /// Returns the names of the cards that the batch at `position` builds on, directly or not.
    pub fn needed_names(&self, position: usize) -> Vec<String> {
        let needs = self.needs(position);
        self.names.iter().filter(|(number, _)| needs.contains(number)).map(|(_, name)| name.clone()).collect()
    }

    /// Returns the position of the last batch in the group of the batch at `position`.
    pub fn end_of_group(&self, position: usize) -> usize {
        self.ends.get(position).copied().unwrap_or(position)
    }

    /// Returns whether the batch at `position` is the only one in its group, so that none can run beside it.
    pub fn is_alone(&self, position: usize) -> bool {
        self.ends.iter().filter(|end| **end == self.end_of_group(position)).count() == 1
    }

    /// Returns a name that tells the group of the batch at `position` from every other, of this plan or of another.
    pub fn name_of_group(&self, position: usize) -> String {
        format!("{}-{}", sys::text::abbreviate(&self.plan), self.end_of_group(position))
    }
}

/// Returns, for each batch, the cards that it builds on, directly or not. With `red_first`, every later batch builds on
/// the first, which is a regression test.
fn transitive_needs(batches: &[Batch], red_first: bool) -> Vec<BTreeSet<u32>> {
    let mut closures: Vec<BTreeSet<u32>> = Vec::new();
    for batch in batches {
        let mut closure = BTreeSet::new();
        for (position, (earlier, its_own)) in batches.iter().zip(&closures).enumerate().rev() {
            let is_needed = (red_first && position == 0) || earlier.cards.iter().any(|card| batch.needs.contains(card));
            if is_needed && !earlier.cards.iter().all(|card| closure.contains(card)) {
                closure.extend(earlier.cards.iter().chain(its_own));
            }
        }
        closures.push(closure);
    }
    closures
}

/// Returns, for each batch, the position of the last batch of its group.
fn group_ends(batches: &[Batch], needs: &[BTreeSet<u32>]) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut until_here = BTreeSet::new();
    for (position, batch) in batches.iter().enumerate() {
        until_here.extend(&batch.cards);
        if needs.iter().skip(position + 1).all(|later| until_here.is_subset(later)) {
            ends.resize(position + 1, position);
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
        group_ends(&batches, &transitive_needs(&batches, red_first))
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
