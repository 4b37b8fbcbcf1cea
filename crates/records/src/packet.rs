//! Building the packet: the text that tells an agent of the records about the code that it works on. Prompts, the edit
//! hook and `lyx record context` all get it here.

use std::collections::BTreeSet;

use lazy_regex::regex;
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::text::{list_first_few, one_line, shorten};

use crate::anchor::is_within;
use crate::drift::{self, Drift};
use crate::index::LookupKey;
use crate::store::RecordFinder;
use crate::{
    Anchor, AnchorStatus, CodeTarget, FilePart, ProjectCode, Record, RecordCatalog, RecordId, RecordKind, RecordStore,
    RecordSummary,
};

/// An estimate that is near enough for prose and for code.
const BYTES_PER_TOKEN: usize = 4;
/// The longest that one record's text may be in a packet, in characters.
const TEXT_LIMIT: usize = 1500;
/// The most anchored paths among which renamed files are looked for. With more, that would slow each edit down.
const RENAME_SEARCH_LIMIT: usize = 2000;

/// The builder of packets, the texts that tell an agent of the records about its code. It holds the hub's record store,
/// and the hub's settings for handing records to agents.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PacketBuilder {
    /// The store that the records are read from.
    pub library: RecordStore,
    /// The largest size of a packet, in tokens.
    pub budget: usize,
    /// Whether the hook refuses an edit of a file that has drift.
    pub blocks: bool,
}

/// A description of what an agent is about to work on, by which the records for its packet are chosen.
#[derive(Debug, Default)]
pub struct PacketFocus {
    /// The files, folders and symbols that the agent will work on.
    pub targets: Vec<CodeTarget>,
    /// Free text, such as the task's description, that may name further files, symbols and records.
    pub prose: String,
    /// The records that the agent has been told of already, which are left out.
    pub known: BTreeSet<RecordId>,
}

/// The text that tells an agent of the records about the code that it works on, cut to a budget of tokens, with lists
/// of what is in it and what is not.
#[derive(Debug, Default, Serialize)]
pub struct RecordPacket {
    pub text: String,
    /// The estimated size of `text`.
    pub tokens: usize,
    /// The records that are in `text`.
    pub records: Vec<RecordSummary>,
    /// The relevant records for which the budget had no room.
    pub left_out: Vec<RecordId>,
    /// The drift of all relevant records, whether they are left out or not.
    pub drift: Vec<Drift>,
}

/// A record that is relevant to what an agent works on, and so is a candidate for its packet.
struct RelevantRecord {
    record: Record,
    /// The record's places in the code that overlap the agent's work.
    places: Vec<CodeTarget>,
    drift: Vec<Drift>,
}

impl PacketFocus {
    /// Returns the words in `text` that look like records' ids.
    pub fn ids_in(text: &str) -> Vec<String> {
        regex!(r"\b[A-Z]{3,4}-[\w-]+").find_iter(text).map(|id| id.as_str().to_owned()).collect()
    }
}

impl PacketBuilder {
    /// Builds the packet of the records in force that are relevant to `focus`, with their drift against `code`.
    pub fn packet(&self, code: &ProjectCode, focus: &PacketFocus) -> Result<RecordPacket> {
        if !self.library.exists() {
            return Ok(RecordPacket::default());
        }
        let mut finder = self.library.finder()?;
        let (targets, named) = mentioned(&mut finder, focus)?;
        let lost = lost_paths(&finder, code, &targets)?;
        let is_near = |key: LookupKey<'_>| match key {
            LookupKey::Path(path) => {
                lost.contains(path) || targets.iter().any(|it| it.covers(path) || is_within(&it.path, path))
            }
            key => key == LookupKey::Everywhere,
        };
        let near: RecordCatalog = finder.select(&is_near)?.into_iter().chain(named.all().cloned()).collect();
        let linked: BTreeSet<&str> = near.all().flat_map(Record::upstream_links).map(|link| link.to.as_str()).collect();
        let upstream: RecordCatalog = if linked.is_empty() {
            RecordCatalog::default()
        } else {
            finder.select(&|key| matches!(key, LookupKey::Id(id) if linked.contains(id)))?.into_iter().collect()
        };

        let mut relevant_records = Vec::new();
        for record in near.records.into_values().filter(|it| it.is_in_force() && !focus.known.contains(&it.id)) {
            let mut places = Vec::new();
            let mut drift = Vec::new();
            for anchor in &record.own.anchors {
                let Some(found) = status_if_relevant(anchor, &targets, &lost, code)? else { continue };
                drift.extend(drift::of_anchor(&record, anchor, &found));
                places.push(if let AnchorStatus::Same(at) | AnchorStatus::Changed(at) = found {
                    at
                } else {
                    anchor.at.clone()
                });
            }
            places.extend(
                record.implementation().filter(|at| targets.iter().any(|target| touches_implementation(target, at))),
            );
            if !places.is_empty()
                || LookupKey::of(&record).any(|key| key == LookupKey::Everywhere)
                || named.get(&record.id).is_some()
            {
                drift.extend(drift::from_upstream(&record, &upstream));
                relevant_records.push(RelevantRecord { record, places, drift });
            }
        }
        relevant_records.sort_by_key(RelevantRecord::rank);
        Ok(RecordPacket::of(relevant_records, &upstream, self.budget.saturating_mul(BYTES_PER_TOKEN)))
    }

    /// Returns the drift that the change from `base` to `head` has caused: what is in `head`, and not the same in
    /// `base`. `paths` are the files that differ between the two.
    pub fn drift_between(&self, base: &ProjectCode, head: &ProjectCode, paths: &[String]) -> Result<Vec<Drift>> {
        let is_touched = |path: &str| paths.iter().any(|changed| is_within(changed, path));
        let records = self.library.finder()?.select(&|key| matches!(key, LookupKey::Path(path) if is_touched(path)))?;
        let mut caused = Vec::new();
        for record in records.iter().filter(|record| record.is_in_force()) {
            for anchor in record.own.anchors.iter().filter(|anchor| is_touched(&anchor.at.path)) {
                let before = base.find(anchor)?;
                let now = head.find(anchor)?;
                let is_new = match (&before, &now) {
                    (_, AnchorStatus::Same(_)) | (AnchorStatus::Vanished, AnchorStatus::Vanished) => false,
                    (AnchorStatus::Changed(old), AnchorStatus::Changed(new)) => {
                        base.hash(old).ok().map(|it| it.1) != head.hash(new).ok().map(|it| it.1)
                    }
                    _ => true,
                };
                caused.extend(drift::of_anchor(record, anchor, &now).filter(|_| is_new));
            }
        }
        Ok(caused)
    }
}

/// Returns the focus's targets together with those that its prose names, and the records that its prose names by id.
fn mentioned(finder: &mut RecordFinder<'_>, focus: &PacketFocus) -> Result<(Vec<CodeTarget>, RecordCatalog)> {
    let mut targets = focus.targets.clone();
    if focus.prose.is_empty() {
        return Ok((targets, RecordCatalog::default()));
    }
    let mut names = BTreeSet::new();
    for word in regex!(r"`?[\w./:-]*\w[`(]?").find_iter(&focus.prose).map(|word| word.as_str()) {
        let bare = word.trim_matches(['`', '(']).trim_start_matches("./");
        // A plain word, such as `total`, counts only where it is written as code.
        if bare != word || bare.contains(['_', '.', '/', ':']) || bare.chars().skip(1).any(char::is_uppercase) {
            names.insert(bare);
        }
    }
    let paths = finder.paths();
    for (name, part) in names.iter().map(|name| CodeTarget::split(name)).filter(|(name, _)| name.contains(['.', '/'])) {
        let is_meant = |path: &&&str| **path == name || path.ends_with(&format!("/{name}"));
        let found: Vec<&str> = paths.iter().filter(is_meant).copied().collect();
        let found =
            if found.is_empty() && paths.iter().any(|folder| is_within(name, folder)) { vec![name] } else { found };
        targets.extend(found.into_iter().map(|path| CodeTarget { path: path.to_owned(), part: part.clone() }));
    }
    let symbols: BTreeSet<&str> =
        names.iter().filter(|name| !name.contains('/')).filter_map(|name| name.rsplit(['.', ':']).next()).collect();
    let is_named = |name: &str| symbols.contains(name.rsplit('.').next().unwrap_or(name));
    for record in finder.select(&|key| matches!(key, LookupKey::Symbol(name) if is_named(name)))? {
        let places = record.own.anchors.into_iter().map(|anchor| anchor.at);
        targets.extend(places.filter(|at| at.symbol().is_some_and(is_named)));
    }
    Ok((
        targets,
        names.iter().filter(|name| name.contains('-')).filter_map(|name| finder.get(&name.parse().ok()?)).collect(),
    ))
}

/// Returns the anchored paths that no longer exist. It looks only if some target has no anchor, and so may be one of
/// those files under a new name.
fn lost_paths(finder: &RecordFinder<'_>, code: &ProjectCode, targets: &[CodeTarget]) -> Result<BTreeSet<String>> {
    let paths = finder.paths();
    let mut lost = BTreeSet::new();
    if paths.len() <= RENAME_SEARCH_LIMIT && targets.iter().any(|target| !paths.contains(target.path.as_str())) {
        for path in paths {
            lost.extend((!code.has(path)?).then(|| path.to_owned()));
        }
    }
    Ok(lost)
}

/// Returns whether work on `target` touches a contract's implementation.
fn touches_implementation(target: &CodeTarget, implementation: &CodeTarget) -> bool {
    let symbols = target.symbol().zip(implementation.symbol());
    target.covers(&implementation.path) && symbols.is_none_or(|(one, other)| symbols::are_nested(one, other))
}

/// Returns the status of the anchor's code if that overlaps one of `targets`, and otherwise `None`. `lost` are the
/// anchored paths that no longer exist.
fn status_if_relevant(
    anchor: &Anchor,
    targets: &[CodeTarget],
    lost: &BTreeSet<String>,
    code: &ProjectCode,
) -> Result<Option<AnchorStatus>> {
    for target in targets {
        let found = match &anchor.at.path {
            path if target.covers(path) || anchor.at.covers(&target.path) => code.find(anchor)?,
            path if lost.contains(path)
                && let Some(found) = status_if_renamed(anchor, &target.path, code)? =>
            {
                found
            }
            _ => continue,
        };
        let at = if let AnchorStatus::Same(at) | AnchorStatus::Changed(at) = &found { at } else { &anchor.at };
        let meets = match (&at.part, &target.part) {
            (FilePart::Whole, _) | (_, FilePart::Whole) => true,
            (FilePart::Symbol(one), FilePart::Symbol(other)) => symbols::are_nested(
                one,
                &code.hash(target).map_or(other.clone(), |(it, _)| it.symbol().unwrap_or(other).to_owned()),
            ),
            _ => code.lines_of(at)?.zip(code.lines_of(target)?).is_some_and(|(one, other)| one.overlap(other)),
        };
        if meets {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Returns the status of an anchor whose file is gone, if that file was renamed to `path`. Other files are searched
/// only if `path` seems to hold the anchor's code.
fn status_if_renamed(anchor: &Anchor, path: &str, code: &ProjectCode) -> Result<Option<AnchorStatus>> {
    let is_likely = match code.find_in(anchor, path)? {
        AnchorStatus::Changed(at) => at.symbol().is_some(),
        found => found != AnchorStatus::Vanished,
    };
    let found = is_likely.then(|| code.find(anchor)).transpose()?;
    Ok(found.filter(|found| matches!(found, AnchorStatus::Same(at) | AnchorStatus::Changed(at) if at.path == path)))
}

impl RelevantRecord {
    /// Returns the sort key for the packet: records with drift come first, then those without a place in the code, such
    /// as rules that hold everywhere, then those with the narrowest anchors.
    fn rank(&self) -> (bool, bool, bool) {
        (self.drift.is_empty(), !self.places.is_empty(), self.places.iter().all(|place| place.part == FilePart::Whole))
    }

    /// Returns the record's item in the packet. `upstream` holds the records that it is based on.
    fn text(&self, upstream: &RecordCatalog) -> String {
        let record = &self.record;
        let own = &self.record.own;
        let brief = |text: &str| shorten(&one_line(text), TEXT_LIMIT);
        let kind = if record.kind == RecordKind::Concept {
            record.front_text("type").unwrap_or_default().to_lowercase()
        } else {
            record.kind.okf_type().to_lowercase()
        };
        let state = if matches!(record.kind, RecordKind::Finding | RecordKind::Hypothesis)
            || own.state == crate::RecordState::Inferred
        {
            format!(", {}", own.state)
        } else {
            String::new()
        };
        let places = if self.places.is_empty() {
            String::new()
        } else {
            format!(" on {}", list_first_few(self.places.iter().map(CodeTarget::to_string)))
        };
        let words = record
            .front_text("description")
            .filter(|_| record.text.len() > TEXT_LIMIT || record.text.is_empty())
            .unwrap_or(&record.text);
        let title = record
            .front_text("title")
            .filter(|title| !words.starts_with(title))
            .map(|title| format!("{}. ", one_line(title)));
        let mut lines =
            vec![format!("- {} ({kind}{state}){places}: {}{}", record.id, title.unwrap_or_default(), brief(words))];
        lines.extend((!own.rationale.is_empty()).then(|| format!("Why: {}", brief(&own.rationale))));
        lines.extend((!own.criteria.is_empty()).then(|| format!("Met when: {}", brief(&own.criteria.join("; ")))));
        for other in
            record.upstream_links().filter_map(|link| upstream.get(&link.to)).filter(|other| other.is_in_force())
        {
            let why = if other.own.rationale.is_empty() {
                String::new()
            } else {
                format!(" Why: {}", brief(&other.own.rationale))
            };
            lines.push(format!("Rests on {}: {}{why}", other.id, brief(&other.text)));
        }
        let warning = |drift: &Drift| {
            format!(
                "Drift: {}. If you edit that code, see that the record still holds; other code is not affected.",
                drift.message
            )
        };
        lines.extend(self.drift.iter().map(warning));
        lines.join("\n  ") + "\n"
    }
}

impl RecordPacket {
    /// Makes a packet of those records that fit into `budget` bytes, taken in the given order.
    fn of(relevant_records: Vec<RelevantRecord>, upstream: &RecordCatalog, budget: usize) -> Self {
        /// The bytes that are kept free for the line that says how many records are left out.
        const RESERVE: usize = 90;
        let mut packet = Self::default();
        for relevant in relevant_records {
            let room = budget.saturating_sub(packet.text.len() + RESERVE);
            let text =
                Some(&relevant).filter(|it| it.record.text.len().min(TEXT_LIMIT) <= room).map(|it| it.text(upstream));
            match text.filter(|text| text.len() <= room) {
                Some(text) => {
                    packet.text += &text;
                    packet.records.push(relevant.record.summary());
                }
                None => packet.left_out.push(relevant.record.id),
            }
            packet.drift.extend(relevant.drift);
        }
        if !packet.left_out.is_empty() {
            packet.text += &format!(
                "{} more did not fit. For those of a file: lyx record context PATH --budget 100000\n",
                packet.left_out.len()
            );
        }
        packet.text = sys::text::escape_invisible(&packet.text);
        Self { tokens: packet.text.len().div_ceil(BYTES_PER_TOKEN), ..packet }
    }
}
