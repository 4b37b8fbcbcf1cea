//! A run's ledgers: each verdict, and what became of each finding.

use burler::{Ledger, Round};
use formats::ReviewFinding;
use serde::Serialize;
use shuttle::ReviewSubject;
use sys::Result;

use crate::past::Past;

#[derive(Debug, Serialize)]
pub struct Review {
    pub segment: String,
    pub rounds: Vec<Round>,
    pub ledger: Vec<Thread>,
    /// Whether it is of the discussion or the plan, and not of the code.
    pub is_of_a_document: bool,
}

/// One finding, through the rounds.
#[derive(Debug, Serialize)]
pub struct Thread {
    /// As it was last worded.
    #[serde(flatten)]
    pub finding: ReviewFinding,
    /// The rounds that have named it, from 1.
    pub rounds: Vec<usize>,
    pub is_open: bool,
}

#[derive(Debug, Serialize)]
pub struct OpenFinding {
    pub segment: String,
    #[serde(flatten)]
    pub finding: ReviewFinding,
    /// Then nobody has looked whether the code has the fault.
    pub is_of_a_document: bool,
}

impl Past {
    /// In the order of the recipe, and then those that no row holds.
    pub(super) fn reviews(&self) -> Result<Vec<Review>> {
        let names = self.weft.names_in(Ledger::FOLDER)?;
        let segments: Vec<&str> = names.iter().filter_map(|name| name.strip_suffix(".json")).collect();
        let review = |segment: &&str| {
            let rounds = self.weft.load::<Ledger>(&Ledger::path(segment))?.unwrap_or_default().rounds;
            let is_superseded = segments.contains(&format!("{segment}{}", Ledger::AGAIN).as_str());
            let judges_a_document = |row: &loom::RecipeRow| {
                row.segment.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(segment))
                    && row.work.descriptor.judging().is_some_and(|review| review.subject != ReviewSubject::Code)
            };
            let is_of_a_document = self.recipe.graph.rows().iter().any(judges_a_document);
            Ok(Review {
                segment: segment.to_string(),
                ledger: threads(&rounds, is_superseded),
                rounds,
                is_of_a_document,
            })
        };
        let mut reviews = segments.iter().map(review).collect::<Result<Vec<_>>>()?;
        let place = |review: &Review| {
            let own = review.segment.trim_end_matches(Ledger::AGAIN);
            let holds_it = |row: &shed::Row<_>| row.segment.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(own));
            (self.recipe.graph.rows().iter().position(holds_it).unwrap_or(usize::MAX), review.segment.len())
        };
        reviews.sort_by_key(place);
        Ok(reviews)
    }
}

/// The gravest first.
pub(super) fn open_findings(reviews: &[Review]) -> Vec<OpenFinding> {
    let mut open = Vec::new();
    for Review { segment, ledger, is_of_a_document, .. } in reviews {
        let findings = ledger.iter().filter(|thread| thread.is_open).map(|thread| thread.finding.clone());
        open.extend(findings.map(|finding| OpenFinding {
            segment: segment.clone(),
            finding,
            is_of_a_document: *is_of_a_document,
        }));
    }
    open.sort_by_key(|it| it.finding.severity);
    open
}

/// A judge's finding is open until a later verdict leaves it out, and a person's until a mender has answered it.
fn threads(rounds: &[Round], is_superseded: bool) -> Vec<Thread> {
    let mut threads: Vec<Thread> = Vec::new();
    for (round, number) in rounds.iter().zip(1..) {
        let is_open = number == rounds.len() && !is_superseded && (round.judged || round.response.is_none());
        for finding in round.findings.iter().cloned() {
            let is_earlier = |it: &&mut Thread| it.finding.key == finding.key && it.rounds.last() != Some(&number);
            match threads.iter_mut().find(is_earlier) {
                Some(thread) => *thread = Thread { finding, rounds: [&thread.rounds[..], &[number]].concat(), is_open },
                None => threads.push(Thread { finding, rounds: vec![number], is_open }),
            }
        }
    }
    threads
}
