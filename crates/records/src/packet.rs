//! What an agent is told of the records about its code. Prompts, the hook and `record context` all get it here.

use std::collections::BTreeSet;

use lazy_regex::regex;
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::text::{one_line, shorten, some_of};

use crate::anchor::is_within;
use crate::drift::{self, Drift};
use crate::index::Key;
use crate::library::Finder;
use crate::{Anchor, Catalog, Code, Found, Id, Kind, Library, Part, Record, Summary, Target};

/// Near enough for prose and for code.
const BYTES_PER_TOKEN: usize = 4;
/// Of one record's text, in characters.
const TEXT_LIMIT: usize = 1500;
/// With more anchored paths, looking for those that were renamed would slow each edit down.
const FOLLOWED_PATHS: usize = 2000;

/// A library, and what the hub's config says of handing its records out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Delivery {
    pub library: Library,
    /// In tokens.
    pub budget: usize,
    /// Whether the hook refuses an edit of a file that has drift.
    pub blocks: bool,
}

/// What an agent is about to work on.
#[derive(Debug, Default)]
pub struct Focus {
    pub targets: Vec<Target>,
    /// Words that may name files, symbols and records.
    pub prose: String,
    /// The records that it has been told of.
    pub known: BTreeSet<Id>,
}

#[derive(Debug, Default, Serialize)]
pub struct Packet {
    pub text: String,
    pub tokens: usize,
    pub records: Vec<Summary>,
    /// Those for which the budget had no room.
    pub left_out: Vec<Id>,
    pub drift: Vec<Drift>,
}

/// A record, and how it bears on the focus.
struct Bearing {
    record: Record,
    places: Vec<Target>,
    drift: Vec<Drift>,
}

impl Focus {
    /// The words that look like records' ids.
    pub fn ids_in(text: &str) -> Vec<String> {
        regex!(r"\b[A-Z]{3,4}-[\w-]+").find_iter(text).map(|id| id.as_str().to_owned()).collect()
    }
}

impl Delivery {
    pub fn packet(&self, code: &Code, focus: &Focus) -> Result<Packet> {
        if !self.library.exists() {
            return Ok(Packet::default());
        }
        let mut finder = self.library.finder()?;
        let (targets, named) = mentioned(&mut finder, focus)?;
        let lost = lost_paths(&finder, code, &targets)?;
        let is_near = |key: Key<'_>| match key {
            Key::Path(path) => {
                lost.contains(path) || targets.iter().any(|it| it.covers(path) || is_within(&it.path, path))
            }
            key => key == Key::Everywhere,
        };
        let near: Catalog = finder.select(&is_near)?.into_iter().chain(named.all().cloned()).collect();
        let linked: BTreeSet<&str> = near.all().flat_map(Record::upstream).map(|link| link.to.as_str()).collect();
        let upstream: Catalog = if linked.is_empty() {
            Catalog::default()
        } else {
            finder.select(&|key| matches!(key, Key::Id(id) if linked.contains(id)))?.into_iter().collect()
        };

        let mut bearings = Vec::new();
        for record in near.records.into_values().filter(|it| it.is_in_force() && !focus.known.contains(&it.id)) {
            let mut places = Vec::new();
            let mut drift = Vec::new();
            for anchor in &record.own.anchors {
                let Some(found) = bearing(anchor, &targets, &lost, code)? else { continue };
                drift.extend(drift::of_anchor(&record, anchor, &found));
                places.push(if let Found::Same(at) | Found::Changed(at) = found { at } else { anchor.at.clone() });
            }
            places.extend(record.implementation().filter(|at| targets.iter().any(|target| is_about(target, at))));
            if !places.is_empty()
                || Key::of(&record).any(|key| key == Key::Everywhere)
                || named.get(&record.id).is_some()
            {
                drift.extend(drift::from_upstream(&record, &upstream));
                bearings.push(Bearing { record, places, drift });
            }
        }
        bearings.sort_by_key(Bearing::rank);
        Ok(Packet::of(bearings, &upstream, self.budget.saturating_mul(BYTES_PER_TOKEN)))
    }

    /// The drift that is in `head` and not the same in `base`. `paths` are those that differ between them.
    pub fn drift_between(&self, base: &Code, head: &Code, paths: &[String]) -> Result<Vec<Drift>> {
        let is_touched = |path: &str| paths.iter().any(|changed| is_within(changed, path));
        let records = self.library.finder()?.select(&|key| matches!(key, Key::Path(path) if is_touched(path)))?;
        let mut caused = Vec::new();
        for record in records.iter().filter(|record| record.is_in_force()) {
            for anchor in record.own.anchors.iter().filter(|anchor| is_touched(&anchor.at.path)) {
                let before = base.find(anchor)?;
                let now = head.find(anchor)?;
                let is_new = match (&before, &now) {
                    (_, Found::Same(_)) | (Found::Vanished, Found::Vanished) => false,
                    (Found::Changed(old), Found::Changed(new)) => {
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

/// The focus's targets with those that its prose names, and the records that it names.
fn mentioned(finder: &mut Finder<'_>, focus: &Focus) -> Result<(Vec<Target>, Catalog)> {
    let mut targets = focus.targets.clone();
    if focus.prose.is_empty() {
        return Ok((targets, Catalog::default()));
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
    for (name, part) in names.iter().map(|name| Target::split(name)).filter(|(name, _)| name.contains(['.', '/'])) {
        let is_meant = |path: &&&str| **path == name || path.ends_with(&format!("/{name}"));
        let found: Vec<&str> = paths.iter().filter(is_meant).copied().collect();
        let found =
            if found.is_empty() && paths.iter().any(|folder| is_within(name, folder)) { vec![name] } else { found };
        targets.extend(found.into_iter().map(|path| Target { path: path.to_owned(), part: part.clone() }));
    }
    let symbols: BTreeSet<&str> =
        names.iter().filter(|name| !name.contains('/')).filter_map(|name| name.rsplit(['.', ':']).next()).collect();
    let is_named = |name: &str| symbols.contains(name.rsplit('.').next().unwrap_or(name));
    for record in finder.select(&|key| matches!(key, Key::Symbol(name) if is_named(name)))? {
        let places = record.own.anchors.into_iter().map(|anchor| anchor.at);
        targets.extend(places.filter(|at| at.symbol().is_some_and(is_named)));
    }
    Ok((
        targets,
        names.iter().filter(|name| name.contains('-')).filter_map(|name| finder.get(&name.parse().ok()?)).collect(),
    ))
}

/// The anchored files that are gone, if some target has no anchor, and so may be one of them under a new name.
fn lost_paths(finder: &Finder<'_>, code: &Code, targets: &[Target]) -> Result<BTreeSet<String>> {
    let paths = finder.paths();
    let mut lost = BTreeSet::new();
    if paths.len() <= FOLLOWED_PATHS && targets.iter().any(|target| !paths.contains(target.path.as_str())) {
        for path in paths {
            lost.extend((!code.has(path)?).then(|| path.to_owned()));
        }
    }
    Ok(lost)
}

/// Whether work on `target` touches a contract's implementation.
fn is_about(target: &Target, implementation: &Target) -> bool {
    let symbols = target.symbol().zip(implementation.symbol());
    target.covers(&implementation.path) && symbols.is_none_or(|(one, other)| symbols::are_nested(one, other))
}

/// What has become of the anchor, if it bears on one of the targets.
fn bearing(anchor: &Anchor, targets: &[Target], lost: &BTreeSet<String>, code: &Code) -> Result<Option<Found>> {
    for target in targets {
        let found = match &anchor.at.path {
            path if target.covers(path) || anchor.at.covers(&target.path) => code.find(anchor)?,
            path if lost.contains(path)
                && let Some(found) = followed(anchor, &target.path, code)? =>
            {
                found
            }
            _ => continue,
        };
        let at = if let Found::Same(at) | Found::Changed(at) = &found { at } else { &anchor.at };
        let meets = match (&at.part, &target.part) {
            (Part::Whole, _) | (_, Part::Whole) => true,
            (Part::Symbol(one), Part::Symbol(other)) => symbols::are_nested(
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

/// What has become of an anchor whose file is gone, if that is now the file `path`. Only then are others looked at.
fn followed(anchor: &Anchor, path: &str, code: &Code) -> Result<Option<Found>> {
    let is_likely = match code.find_in(anchor, path)? {
        Found::Changed(at) => at.symbol().is_some(),
        found => found != Found::Vanished,
    };
    let found = is_likely.then(|| code.find(anchor)).transpose()?;
    Ok(found.filter(|found| matches!(found, Found::Same(at) | Found::Changed(at) if at.path == path)))
}

impl Bearing {
    /// Drift first, then what holds everywhere, then the narrowest.
    fn rank(&self) -> (bool, bool, bool) {
        (self.drift.is_empty(), !self.places.is_empty(), self.places.iter().all(|place| place.part == Part::Whole))
    }

    fn text(&self, upstream: &Catalog) -> String {
        let record = &self.record;
        let own = &self.record.own;
        let brief = |text: &str| shorten(&one_line(text), TEXT_LIMIT);
        let kind = if record.kind == Kind::Concept {
            record.key("type").unwrap_or_default().to_lowercase()
        } else {
            record.kind.title().to_lowercase()
        };
        let state = if matches!(record.kind, Kind::Finding | Kind::Hypothesis) || own.state == crate::State::Inferred {
            format!(", {}", own.state)
        } else {
            String::new()
        };
        let places = if self.places.is_empty() {
            String::new()
        } else {
            format!(" on {}", some_of(self.places.iter().map(Target::to_string)))
        };
        let words = record
            .key("description")
            .filter(|_| record.text.len() > TEXT_LIMIT || record.text.is_empty())
            .unwrap_or(&record.text);
        let title =
            record.key("title").filter(|title| !words.starts_with(title)).map(|title| format!("{}. ", one_line(title)));
        let mut lines =
            vec![format!("- {} ({kind}{state}){places}: {}{}", record.id, title.unwrap_or_default(), brief(words))];
        lines.extend((!own.rationale.is_empty()).then(|| format!("Why: {}", brief(&own.rationale))));
        lines.extend((!own.criteria.is_empty()).then(|| format!("Met when: {}", brief(&own.criteria.join("; ")))));
        for other in record.upstream().filter_map(|link| upstream.get(&link.to)).filter(|other| other.is_in_force()) {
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

impl Packet {
    fn of(bearings: Vec<Bearing>, upstream: &Catalog, budget: usize) -> Self {
        /// For the line that tells of those that are left out.
        const RESERVE: usize = 90;
        let mut packet = Self::default();
        for bearing in bearings {
            let room = budget.saturating_sub(packet.text.len() + RESERVE);
            let text =
                Some(&bearing).filter(|it| it.record.text.len().min(TEXT_LIMIT) <= room).map(|it| it.text(upstream));
            match text.filter(|text| text.len() <= room) {
                Some(text) => {
                    packet.text += &text;
                    packet.records.push(bearing.record.summary());
                }
                None => packet.left_out.push(bearing.record.id),
            }
            packet.drift.extend(bearing.drift);
        }
        if !packet.left_out.is_empty() {
            packet.text += &format!(
                "{} more did not fit. For those of a file: lyx record context PATH --budget 100000\n",
                packet.left_out.len()
            );
        }
        packet.text = sys::text::visible(&packet.text);
        Self { tokens: packet.text.len().div_ceil(BYTES_PER_TOKEN), ..packet }
    }
}
