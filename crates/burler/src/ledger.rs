use formats::ReviewFinding;
use git::CommitId;
use serde::{Deserialize, Serialize};
use sys::stored::Stored;
use task::Content;

/// A finding that blocks this many rounds has outlived two mendings, or has come back after one.
pub(crate) const CIRCLING: usize = 3;

/// `reviews/<segment>.json`: every round of one review segment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub rounds: Vec<Round>,
}

impl Stored for Ledger {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round {
    /// Which entry into the segment it belongs to; 0 if the content had changed before its verdict was read.
    pub entry: u32,
    pub epoch: u32,
    /// The content that was judged.
    pub subject: Content,
    /// False if lyx's own check failed, so that no judge was asked.
    pub judged: bool,
    pub findings: Vec<ReviewFinding>,
    pub reasoning: String,
    /// The mender's report, once it has handed back.
    pub response: Option<String>,
    /// The weft's commit that holds the documents as the judge saw them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<CommitId>,
}

impl Round {
    pub fn blockers(&self) -> impl Iterator<Item = &ReviewFinding> {
        self.findings.iter().filter(|finding| finding.blocks())
    }

    pub fn approves(&self) -> bool {
        self.blockers().next().is_none()
    }

    pub fn lines(&self) -> Vec<String> {
        self.findings.iter().map(ReviewFinding::to_string).collect()
    }
}

impl Ledger {
    pub const FOLDER: &str = "reviews";
    /// After a segment's name, for code that has changed since its review.
    pub const AGAIN: &str = ".again";

    pub fn path(segment: &str) -> String {
        format!("{}/{}.json", Self::FOLDER, segment.to_lowercase())
    }

    pub(crate) fn of_entry(&self, entry: u32) -> impl DoubleEndedIterator<Item = &Round> {
        self.rounds.iter().filter(move |round| round.entry == entry)
    }

    /// The findings of the last round that have blocked too often since the budgets were renewed.
    pub(crate) fn circling(&self, entry: u32, epoch: u32) -> Vec<&str> {
        let rounds: Vec<&Round> = self.of_entry(entry).filter(|round| round.epoch == epoch).collect();
        let times =
            |key: &str| rounds.iter().filter(|round| round.blockers().any(|finding| finding.key == key)).count();
        let standing = rounds.last().into_iter().flat_map(|round| round.blockers());
        standing.map(|finding| finding.key.as_str()).filter(|key| times(key) >= CIRCLING).collect()
    }
}

#[cfg(test)]
mod tests {
    use formats::ReviewSeverity;

    use super::*;

    fn ledger(rounds: &[(u32, u32, &str)]) -> Ledger {
        let round = |&(entry, epoch, key): &(u32, u32, &str)| Round {
            entry,
            epoch,
            subject: Content::Documents(String::new()),
            judged: true,
            findings: [(key, ReviewSeverity::Blocking), ("style", ReviewSeverity::Nit)]
                .map(|(key, severity)| ReviewFinding {
                    key: key.into(),
                    severity,
                    location: None,
                    summary: String::new(),
                })
                .into(),
            reasoning: String::new(),
            response: None,
            seen: None,
        };
        Ledger { rounds: rounds.iter().map(round).collect() }
    }

    #[test]
    fn a_finding_that_stays_or_keeps_coming_back_is_circling() {
        assert_eq!(ledger(&[(1, 0, "a"), (1, 0, "a"), (1, 0, "a")]).circling(1, 0), ["a"]);
        assert_eq!(ledger(&[(1, 0, "a"), (1, 0, "b"), (1, 0, "a"), (1, 0, "b"), (1, 0, "a")]).circling(1, 0), ["a"]);
    }

    #[test]
    fn progress_a_retry_and_a_new_entry_are_not_circling() {
        assert!(ledger(&[(1, 0, "a"), (1, 0, "a"), (1, 0, "b")]).circling(1, 0).is_empty());
        assert!(ledger(&[(1, 0, "a"), (1, 0, "a"), (1, 1, "a")]).circling(1, 1).is_empty());
        assert!(ledger(&[(1, 0, "a"), (1, 0, "a"), (2, 0, "a")]).circling(2, 0).is_empty());
    }
}
