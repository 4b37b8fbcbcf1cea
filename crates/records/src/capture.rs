//! Making drafts of what a task has decided and of what a user has said. No model is asked.

use std::collections::BTreeSet;

use formats::discussion::Decision;
use lazy_regex::{regex, regex_captures, regex_is_match};
use sys::Result;
use sys::clock::{now, seconds_between};
use sys::text::one_line;

use crate::search::words::terms;
use crate::{Code, Id, Kind, Record, State, Target, Writer};

/// The actors of OKF that drafts are by.
pub const BY_LANDING: &str = "process:lyx-landing";
pub const BY_CHAT: &str = "process:lyx-chat";

/// Fewer words decide nothing.
const FEWEST_WORDS: usize = 3;
/// A decision that names none of the code is tied to all that was changed, but to no more places than this.
const ANCHOR_LIMIT: usize = 8;
/// Of one task.
const DRAFT_LIMIT: usize = 20;
/// Two texts that share this much of their words say the same.
const LIKENESS: f64 = 0.8;

/// What a task has landed.
pub struct Landed<'a> {
    pub task: &'a str,
    pub kind: Kind,
    pub decisions: Vec<Decision>,
    pub code: &'a Code,
    pub changes: Vec<Target>,
}

/// Those of a discussion's decisions that say enough to keep.
pub fn worth_keeping(decisions: Vec<Decision>) -> Vec<Decision> {
    decisions.into_iter().filter(|it| it.text.split_whitespace().count() >= FEWEST_WORDS).take(DRAFT_LIMIT).collect()
}

/// Reads a line such as `REQUIREMENT: behavior | Confirm before deleting`.
pub fn structured(line: &str, by: &str) -> Option<Record> {
    let (_, name, rest) = regex_captures!(r"^\s*(?:[-*]\s+)?([A-Za-z][A-Za-z _-]*?)\s*:(.*)$", line)?;
    let (domain, text) =
        rest.split_once('|').filter(|(domain, _)| domain.split_whitespace().count() <= 2).unwrap_or(("", rest));
    let mut record = Record::new(Kind::named(name).filter(|kind| *kind != Kind::Contract)?, text, by);
    record.set_tags(&Vec::from_iter(Some(domain.trim().to_lowercase()).filter(|domain| !domain.is_empty())));
    Some(record).filter(|record| !record.text.is_empty())
}

/// The sentences of a message that lay something down for good.
pub fn stated_in(message: &str) -> Vec<Record> {
    let prose = regex!(r"(?s)```.*?(?:```|\z)|(?m:^\s*>[^\n]*)").replace_all(message, "");
    let is_lasting = |sentence: &&str| {
        (4..=60).contains(&sentence.split_whitespace().count())
            && regex_is_match!(
                r"(?i)^(?:always|never)\b|\b(?:must|shall|should (?:always|never)|from now on|we (?:have )?decided|we (?:always|never))\b",
                sentence
            )
            && !regex_is_match!(
                r"(?i)\?\s*$|\b(?:maybe|might|perhaps|i think|i guess|not sure|must have|must be (?:a|some)|never mind|for now|this time|today|in this (?:session|chat))\b",
                sentence
            )
    };
    let of_line = |line: &str| match structured(line, BY_CHAT) {
        Some(record) => vec![record],
        None => {
            let sentences = regex!(r".+?(?:[.!?](?:\s|$)|$)").find_iter(line).map(|it| it.as_str().trim());
            sentences.filter(is_lasting).map(|sentence| reasoned(Kind::Requirement, sentence, BY_CHAT)).collect()
        }
    };
    prose.lines().flat_map(of_line).filter(|record| !record.is_withheld()).collect()
}

/// What follows `because` is the rationale.
fn reasoned(kind: Kind, sentence: &str, by: &str) -> Record {
    let sentence = one_line(sentence);
    let parts = regex_captures!(r"^(?:[-*] |\d+\. )?(.+?)(?:[,;:]? because (.+))?$", &sentence);
    let (_, text, why) = parts.unwrap_or(("", &sentence, ""));
    let mut record = Record::new(kind, &if why.is_empty() { text.to_owned() } else { format!("{text}.") }, by);
    record.own.rationale = if why.starts_with("of ") { format!("because {why}") } else { why.to_owned() };
    record
}

impl Writer {
    /// Gives the new drafts.
    pub fn capture_landing(&mut self, landed: &Landed<'_>) -> Result<Vec<Id>> {
        let mut drafts = Vec::new();
        for decision in &landed.decisions {
            let mut record = reasoned(landed.kind, &decision.text, BY_LANDING);
            record.own.rationale = [&*record.own.rationale, &decision.why].join(" ").trim().to_owned();
            record.add_source(&format!("lyx:task/{}", landed.task));
            let anchors = places_of(&decision.text, &landed.changes).into_iter();
            record.own.anchors =
                anchors.filter_map(|target| landed.code.anchor(&target, record.words()).ok()).collect();
            drafts.extend(self.add_draft(record)?);
        }
        Ok(drafts)
    }

    /// Gives the new drafts. No more than `daily` come of chat in any 24 hours.
    pub fn capture_chat(&mut self, stated: Vec<Record>, daily: usize) -> Result<Vec<Id>> {
        let is_recent = |record: &&Record| matches!(record.generated(), (Some(BY_CHAT), Some(at)) if seconds_between(at, now()) < 86_400.0);
        let room = daily.saturating_sub(self.catalog.all().filter(is_recent).count());
        let mut drafts = Vec::new();
        for record in stated {
            if drafts.len() < room {
                drafts.extend(self.add_draft(record)?);
            }
        }
        Ok(drafts)
    }

    /// Unless some record says the same, even one that was rejected.
    fn add_draft(&mut self, mut record: Record) -> Result<Option<Id>> {
        let words = |record: &Record| BTreeSet::from_iter(terms(&record.text));
        // One word can turn a sentence into its opposite.
        let marks = |record: &Record| {
            Vec::from_iter(
                regex!(r"(?i)\b(?:not|no|never|\d+)\b|n't")
                    .find_iter(&record.text)
                    .map(|it| it.as_str().to_lowercase()),
            )
        };
        let own = words(&record);
        let own_marks = marks(&record);
        let is_alike = |other: &Record| {
            let theirs = words(other);
            own.intersection(&theirs).count() as f64 >= LIKENESS * own.union(&theirs).count() as f64
                && marks(other) == own_marks
        };
        if self.catalog.all().filter(|other| other.text.len() <= 3 * record.text.len()).any(is_alike) {
            return Ok(None);
        }
        record.own.state = State::Draft;
        self.add(record).map(|(id, is_new)| is_new.then_some(id))
    }
}

/// The changed symbols that the decision names, or else the changed files that it names, or else all that is changed.
fn places_of(decision: &str, changes: &[Target]) -> Vec<Target> {
    let names: BTreeSet<&str> =
        regex!(r"[\w.-]*\w").find_iter(decision).flat_map(|it| it.as_str().split('.').chain([it.as_str()])).collect();
    let by_symbol =
        |target: &&Target| target.symbol().is_some_and(|name| name.split('.').any(|part| names.contains(part)));
    let by_file = |target: &&Target| target.path.rsplit('/').next().is_some_and(|name| names.contains(name));
    let choices: [Vec<&Target>; 3] = [
        changes.iter().filter(by_symbol).collect(),
        changes.iter().filter(by_file).collect(),
        changes.iter().collect(),
    ];
    let places = choices.into_iter().find(|places| !places.is_empty()).unwrap_or_default();
    if places.len() <= ANCHOR_LIMIT {
        return places.into_iter().cloned().collect();
    }
    BTreeSet::from_iter(places.iter().map(|target| &target.path))
        .into_iter()
        .take(ANCHOR_LIMIT)
        .map(Target::whole)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_laid_down_for_good_is_taken_from_a_message() {
        let message = "Fix the login. Exports must be UTF-8, because Excel reads that. Must we keep v1?\n\
            Maybe we should always log it. Never push today.\n```\nThe caller must hold the lock.\n```\n\
            > It must have been quoted here.\nThe password: hunter22 must be kept.\n  rule : Ops | Deploy a | b on Mondays";
        let stated = stated_in(message);
        let parts = stated.iter().map(|it| (it.kind, it.text.as_str(), it.own.rationale.as_str(), it.tags()));
        assert_eq!(
            Vec::from_iter(parts),
            [
                (Kind::Requirement, "Exports must be UTF-8.", "Excel reads that.", vec![]),
                (Kind::Rule, "Deploy a | b on Mondays", "", vec!["ops"])
            ]
        );
    }
}
