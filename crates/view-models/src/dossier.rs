use std::collections::BTreeMap;
use std::sync::Arc;

use evidence::Evidence;
use fabric::Pair;
use formats::plan::Card;
use gateway::Journal;
use recipe::{ApprovalSubject, Phase};
use serde::Serialize;
use shed::RowName;
use shuttle::{Dollars, PriceList, TaskDocument, TokenUsage};
use status::agents::{self, AgentScreen};
use status::history::EventKind;
use status::{Agenda, Item, Stage, Status};
use steering::approval::Sight;
use steering::view_action::Offer;
use strum::VariantArray;
use sys::clock::Timestamp;
use sys::{ErrorCode, Result};
use task::Verb;

use crate::past::{Past, Piece, Stint, WorkClock, tokens_of};
use crate::reviews::open_findings;
use crate::{Change, OpenFinding, Review, Station};

/// A task: its run, or where it has none that can be read, its place on the board.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Run(Box<Dossier>),
    Entry {
        #[serde(flatten)]
        item: Box<Item>,
        body: String,
        offers: Vec<Offer>,
    },
}

/// All that is known of one run.
#[derive(Debug, Serialize)]
pub struct Dossier {
    #[serde(flatten)]
    pub status: Status,
    pub title: String,
    pub phase: Option<Phase>,
    #[serde(flatten)]
    pub total: Share,
    pub phases: BTreeMap<Phase, Share>,
    /// What a person can do to it now.
    pub offers: Vec<Offer>,
    /// What an agent has asked, and nobody has answered.
    pub question: Option<String>,
    /// The document that waits for an approval, where that is not of the code.
    pub petition: Option<Petition>,
    pub route: Vec<Station>,
    pub timeline: Vec<Span>,
    pub discussion: Option<String>,
    pub assumptions: Vec<String>,
    /// The plan's overview.
    pub summary: Option<String>,
    pub cards: Vec<CardView>,
    /// The texts of the artifacts.
    pub writings: BTreeMap<String, String>,
    pub reviews: Vec<Review>,
    pub open_findings: Vec<OpenFinding>,
    /// Oldest first.
    pub evidence: Vec<Evidence>,
    pub screens: Vec<AgentScreen>,
    /// `None` if its code is not here.
    pub change: Option<Arc<Change>>,
    pub sight: Option<Sight>,
    pub faults: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Petition {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Share {
    /// For how long an agent or a check has been at work.
    pub seconds: f64,
    pub cost: Dollars,
    pub usage: TokenUsage,
}

/// A step or a check, on a clock that stands still while nothing is at work.
#[derive(Debug, Serialize)]
pub struct Span {
    pub kind: EventKind,
    pub name: String,
    pub result: String,
    /// Whether it found fault, or failed.
    pub is_adverse: bool,
    pub row: RowName,
    pub phase: Phase,
    pub lane: Option<u32>,
    pub at: Timestamp,
    pub offset: f64,
    pub seconds: f64,
    pub cost: Dollars,
}

#[derive(Debug, Serialize)]
pub struct CardView {
    pub number: u32,
    pub title: String,
    pub text: String,
    pub needs: Vec<u32>,
    pub state: webster::Phase,
    /// While it is in one.
    pub lane: Option<u32>,
    pub findings: Vec<String>,
}

impl Subject {
    /// `known` is a change that was read earlier, which is used again if it is still the task's.
    pub fn read(pair: &Pair, known: Option<&Arc<Change>>) -> Result<Self> {
        let error = match Dossier::read(pair, known) {
            Ok(dossier) => return Ok(Self::Run(dossier.into())),
            Err(error) => error,
        };
        let Agenda { tasks, notes, .. } = Agenda::of_hub(&pair.hub)?;
        let listed = tasks.into_iter().chain(notes).find(|item| item.slug == pair.slug);
        let item =
            listed.filter(|item| error.code == ErrorCode::NoTask || item.status == Stage::Broken).ok_or(error)?;
        let body = task::board_of(&pair.hub).entry(&pair.slug).map(|it| it.text.body).unwrap_or_default();
        let offers = Vec::from_iter((item.status == Stage::Ready).then_some(Offer::Start));
        Ok(Self::Entry { item: item.into(), body, offers })
    }

    pub fn dossier(&self) -> Option<&Dossier> {
        if let Self::Run(dossier) = self { Some(dossier) } else { None }
    }

    pub fn offers(&self) -> &[Offer] {
        match self {
            Self::Run(dossier) => &dossier.offers,
            Self::Entry { offers, .. } => offers,
        }
    }
}

impl Dossier {
    fn read(pair: &Pair, known: Option<&Arc<Change>>) -> Result<Self> {
        let status = Status::read(pair)?;
        let mut faults = Vec::new();
        let past = Past::of(pair)?.ok_or_else(|| task::weft::no_run(pair))?;
        let prices = crate::prices_of(&pair.hub, &mut faults);
        let clock = WorkClock::of(past.stints());
        let change = Change::read(pair, known);
        let change = change.map_err(|error| faults.push([vec![error.message], error.hints].concat().join(": "))).ok();
        let share_of = |phase: &Phase| {
            let stints = past.pieces.iter().filter(|piece| piece.phase == *phase).flat_map(|piece| &piece.stints);
            stints.clone().next().map(|_| (*phase, Share::of(stints, &prices)))
        };
        let writing =
            |name: &String| Some(past.text(&Journal::artifact_path(name)).transpose()?.map(|it| (name.clone(), it)));
        let plan = past.plan()?;
        let reviews = past.reviews()?;
        let question = past.question(&status);
        let standings = webster::Standing::of_all(&past.weft, &past.journal)?;
        let cards = plan.iter().flat_map(|plan| &plan.cards).map(|card| CardView::of(card, &standings, &status));
        Ok(Self {
            title: past.title(),
            phase: (!status.is_done()).then(|| past.phases.of_row(&status.row)),
            total: Share::of(past.stints(), &prices),
            phases: Phase::VARIANTS.iter().filter_map(share_of).collect(),
            offers: Offer::all(&status, question.is_some(), past.last_decision()),
            question,
            petition: past.petition()?.filter(|_| status.awaits_approval),
            route: past.route(&prices),
            timeline: past.pieces.iter().filter_map(|piece| Span::of(piece, &clock, &prices)).collect(),
            discussion: past.text(TaskDocument::Discussion.path())?,
            assumptions: past.assumptions()?,
            cards: cards.collect(),
            summary: plan.map(|plan| format!("# {}\n\n{}", plan.title, plan.summary)),
            writings: past.journal.artifacts().keys().filter_map(writing).collect::<Result<_>>()?,
            open_findings: open_findings(&reviews),
            reviews,
            evidence: task::weft::evidence(&past.weft)?,
            screens: agents::screens(pair),
            sight: change.as_ref().map(|change| past.sight(change)),
            change,
            faults,
            status,
        })
    }
}

impl Past {
    fn petition(&self) -> Result<Option<Petition>> {
        let asked = self.recipe.descriptor(&self.walk.row).and_then(|row| row.approval.clone());
        let Some(ApprovalSubject::Text(name)) = asked else { return Ok(None) };
        let path =
            name.parse().map_or(Journal::artifact_path(&name), |document: TaskDocument| document.path().to_owned());
        let texts: Vec<String> =
            self.weft.read_all(&path)?.iter().map(|(file, bytes)| sys::text::decode_for_view(bytes, file)).collect();
        Ok(Some(Petition { name, text: texts.join("\n\n") }))
    }

    /// A live agent's, or one that has outlasted its session.
    fn question(&self, status: &Status) -> Option<String> {
        let live = status.step.as_ref().and_then(|step| step.question.clone());
        let last = self.pieces.iter().rev().find_map(|piece| piece.agent.as_ref()).and_then(|agent| agent.question());
        live.or(last.map(String::from).filter(|_| self.journal.answer().is_none() && status.state.needs_a_person()))
    }

    /// A person's last approval or rejection, if nothing but people's actions has come after it.
    fn last_decision(&self) -> Option<&Verb> {
        let mut actions = self.pieces.iter().rev().map_while(|piece| piece.action.as_ref());
        actions.find(|action| matches!(action, Verb::Approve { .. } | Verb::Reject { .. }))
    }
}

impl Share {
    pub(super) fn of<'a>(stints: impl Iterator<Item = &'a Stint> + Clone, prices: &PriceList) -> Self {
        let tokens = tokens_of(stints.clone());
        Self { seconds: WorkClock::of(stints).total(), cost: prices.cost(&tokens), usage: tokens.usage() }
    }
}

impl Span {
    /// A task's first terms are no event, and a lane is shown by the steps in it.
    fn of(piece: &Piece, clock: &WorkClock, prices: &PriceList) -> Option<Self> {
        let event = &piece.event;
        let Share { seconds, cost, .. } = Share::of(piece.stints.iter(), prices);
        let at = piece.stints.first().map_or(event.at, |stint| stint.began);
        (event.moment.sequence > 1 || event.kind != EventKind::Verb).then_some(())?;
        (event.kind != EventKind::Lane || event.is_adverse).then(|| Self {
            kind: event.kind,
            name: event.name.clone(),
            result: event.result.clone(),
            is_adverse: event.is_adverse,
            row: piece.row.clone(),
            phase: piece.phase,
            lane: piece.lane,
            at,
            offset: clock.at(at),
            seconds,
            cost,
        })
    }
}

impl CardView {
    fn of(card: &Card, standings: &[webster::Standing], status: &Status) -> Self {
        let standing = standings.iter().find(|standing| standing.batch.names.contains(&card.name));
        let first = standing.and_then(|standing| standing.batch.cards.first());
        Self {
            number: card.number,
            title: card.title.clone(),
            text: card.text.clone(),
            needs: card.needs.clone(),
            state: standing.map_or(webster::Phase::Pending, |standing| standing.phase),
            lane: status.lanes.iter().find(|lane| Some(&lane.card) == first).map(|lane| lane.number),
            findings: standing.map(|standing| standing.findings.clone()).unwrap_or_default(),
        }
    }
}
