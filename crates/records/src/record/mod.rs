//! One record, and how it is read from and written to its Markdown file. `specs/record.md` describes the file.

mod contract_fields;
mod snapshot_extras;

use formats::concept::{FrontMatter, OkfConcept};
use formats::secrets::looks_secret;
use formats::yaml::same_word;
use formats::{FileFault, FileFaults};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sys::clock::Timestamp;
use sys::text::{one_line, shorten};

pub use self::contract_fields::ContractFields;
pub(crate) use self::snapshot_extras::SnapshotRow;
pub use self::snapshot_extras::SnapshotRowExtras;
use crate::{Anchor, CodeTarget, LinkRelation, RecordId, RecordKind, RecordState};

/// The newest version of the file format, which a contract is written in. Any other record is written as version 1,
/// which every lyx reads.
const VERSION: u32 = 2;
/// The front matter key under which lyx keeps the fields that the Open Knowledge Format has no key for.
pub(crate) const OWN_KEY: &str = "lyx";
/// The front matter keys of OKF that are respelled in lower case when a file is read.
const OKF_KEYS: [&str; 8] = ["type", "title", "description", "status", "tags", "sources", "generated", "stale_after"];

/// A decision about the project that outlives its task, such as a requirement, a spec or a rule. It is stored on the
/// board as a Markdown file with YAML front matter, in the Open Knowledge Format (OKF).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: RecordId,
    pub kind: RecordKind,
    /// The Markdown body, which states the decision.
    pub text: String,
    /// The front matter without its `lyx` key. Keys that lyx does not know are kept too.
    pub front: FrontMatter,
    /// The fields under the front matter's `lyx` key.
    pub own: LyxFields,
}

/// The fields that lyx keeps under the `lyx` key of a record's front matter, because the Open Knowledge Format has no
/// key for them: the record's state, rationale, links, anchors, history and so on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LyxFields {
    pub state: RecordState,
    /// Why the decision was made.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rationale: String,
    /// The acceptance criteria: what must be true for the record to be met.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    /// A command that passes if the record is met.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The fields that only a contract has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<ContractFields>,
    /// Whether the record is marked to stay out of exports and generated docs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// The links from this record to other records.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<RecordLink>,
    /// The places in the code that the record is tied to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<Anchor>,
    /// The record's changes of state and its confirmations, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<RecordHistoryEntry>,
    /// What the record's row in an imported snapshot held that the record has no field for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<SnapshotRowExtras>,
    /// The import that last wrote the record, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<ImportOrigin>,
    /// The version of the file format. It is only accepted here: [`Record::to_markdown`] writes it.
    #[serde(skip_serializing)]
    version: Option<u32>,
    /// Only in an exported bundle: the record's id, since a bundle's files may have any name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<RecordId>,
    /// Only in an exported bundle: the hash of the record as it was exported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) exported: Option<String>,
    /// Only in an exported bundle: the front matter keys that the export has added, each with a hash of its value.
    #[serde(skip_serializing_if = "FrontMatter::is_empty")]
    pub(crate) derived: FrontMatter,
}

/// A directed link from one record to another, such as from a spec to the requirement that it implements.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordLink {
    pub kind: LinkRelation,
    pub to: RecordId,
    /// The other record's [`Record::wording_hash`] when the link was made or last confirmed. Empty if unknown.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub seen: String,
}

/// One entry in a record's history: the state that the record entered or was confirmed in, when, by whom and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordHistoryEntry {
    pub state: RecordState,
    pub at: Timestamp,
    pub by: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
}

/// The note on an imported record of where it came from and what it held then. By it, a later import knows whether the
/// record has been edited since.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportOrigin {
    /// The name of the bundle, snapshot or other source.
    pub from: String,
    /// The record's file in the bundle, if it came from a bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The hash of the record as the import wrote it. A later edit shows as another hash.
    pub hash: String,
}

/// The short form of a record that is shown in lists: its id, kind, state, title and anchored code.
#[derive(Debug, Clone, Serialize)]
pub struct RecordSummary {
    pub id: RecordId,
    pub kind: RecordKind,
    pub status: RecordState,
    pub title: String,
    pub anchors: Vec<CodeTarget>,
}

impl Record {
    /// Makes a record in the first state of its kind, without an id: it gets one when it is added to the hub. `by` is
    /// the author as OKF writes it: `human:NAME` or `process:NAME`.
    pub fn new(kind: RecordKind, text: &str, by: &str) -> Self {
        let generated = json!({ "by": by, "at": format!("{:.0}", sys::clock::now()) });
        let front =
            FrontMatter::from_iter([("type".to_owned(), json!(kind.okf_type())), ("generated".to_owned(), generated)]);
        let own = LyxFields { state: kind.first_state(), ..LyxFields::default() };
        Self { id: RecordId::default(), kind, text: text.trim().replace("\r\n", "\n"), front, own }
    }

    /// Parses the content of a record's file. `file` is the name that faults are reported under.
    pub fn parse(id: RecordId, file: &str, bytes: &[u8]) -> Result<Self, FileFaults> {
        /// The front matter with only its `lyx` key, so that a fault in that key is reported with its line.
        #[derive(Deserialize)]
        struct LyxFrontMatter {
            lyx: Option<LyxFields>,
        }
        let concept = OkfConcept::parse(file, bytes)?;
        let fault = |message: String| FileFaults::from(FileFault::in_file(file, message));
        if let Some(key) = concept.front.keys().find(|key| *key != OWN_KEY && same_word(key, OWN_KEY)) {
            return Err(fault(format!("write `{key}` as `{OWN_KEY}`")));
        }
        let written = concept.front.get(OWN_KEY).cloned().unwrap_or_default();
        if let Some(found) = written["version"].as_u64().filter(|found| *found > VERSION.into()) {
            return Err(fault(format!(
                "has format version {found}, and this lyx reads up to {VERSION}; install a newer lyx"
            )));
        }
        let own = LyxFields {
            version: None,
            ..concept.deserialize_front_matter::<LyxFrontMatter>()?.lyx.unwrap_or_default()
        };
        let OkfConcept { front, body: text, .. } = concept;
        // OKF's keys are respelled, or a file with `Status` would have that key twice once lyx adds `status`.
        let plain = |key: String| OKF_KEYS.iter().find(|known| same_word(known, &key)).map_or(key, |it| it.to_string());
        let mut front = FrontMatter::from_iter(front.into_iter().map(|(key, value)| (plain(key), value)));
        front.shift_remove(OWN_KEY);
        let name = front.get("type").and_then(Value::as_str).filter(|name| !name.trim().is_empty());
        let name = name.ok_or_else(|| fault("`type` is missing; add one, such as `type: Requirement`".to_owned()))?;
        // Another tool's `type: Contract` is just a concept.
        let kind = RecordKind::named(name)
            .filter(|kind| *kind != RecordKind::Contract || own.contract.is_some())
            .unwrap_or(RecordKind::Concept);

        // Other tools change OKF's `status` and not `lyx.state`, so where the two differ, `status` wins.
        let status = front.get("status").and_then(Value::as_str).map(str::to_lowercase);
        let stated = written.get("state").map(|_| own.state);
        let state = match (stated, status.as_deref()) {
            (Some(state), _) if !kind.can_be(state) => {
                let states = Vec::from_iter(kind.states().iter().map(RecordState::to_string)).join(", ");
                return Err(fault(format!(
                    "a {kind} cannot be `{state}`; use one of: {states}, draft, superseded, archived"
                )));
            }
            (Some(state), status) if status.is_none_or(|it| it == state.okf_status()) => state,
            (_, Some("draft")) => RecordState::Draft,
            (_, Some("deprecated")) if kind.can_be(RecordState::Deprecated) => RecordState::Deprecated,
            (_, Some("deprecated")) => RecordState::Archived,
            (Some(state), Some(other)) if other != "stable" => state,
            _ => kind.first_state(),
        };
        Ok(Self { id, kind, text, front, own: LyxFields { state, ..own } })
    }

    /// Returns the content of the record's file, with its front matter.
    pub fn to_markdown(&self) -> String {
        let version = if self.own.contract.is_some() { VERSION } else { 1 };
        let mut front = self.front.clone();
        let mut own = FrontMatter::from_iter([("version".to_owned(), json!(version))]);
        let is_okfs = |status: &str| ["draft", "stable", "deprecated"].contains(&status.to_lowercase().as_str());
        if self.front_text("status").map_or(!self.is_in_force(), is_okfs) {
            front.insert("status".to_owned(), json!(self.own.state.okf_status()));
        }
        own.extend(sys::envelope::fields(&self.own).unwrap_or_default());
        front.insert(OWN_KEY.to_owned(), own.into());
        OkfConcept::write(&front, &self.text)
    }

    /// Returns whether agents are held to the record. See [`RecordState::is_in_force`].
    pub fn is_in_force(&self) -> bool {
        self.own.state.is_in_force()
    }

    /// Returns whether the record stays out of exports and public docs: it is private, is marked as highly sensitive,
    /// or seems to hold a secret.
    pub fn is_withheld(&self) -> bool {
        let is_high = self.front.get("loom").is_some_and(|it| it["sensitivity"] == "high");
        self.own.private || is_high || self.tags().contains(&"sensitivity:high") || holds_secret(&json!(self))
    }

    /// Returns the trimmed text under the front matter key `name`, or `None` if that is missing, empty or no string.
    pub fn front_text(&self, name: &str) -> Option<&str> {
        self.front.get(name)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    /// Returns the `title` key, or else the text's first paragraph, as one short line.
    pub fn title(&self) -> String {
        let first = || self.text.split("\n\n").next().unwrap_or_default().trim_start_matches('#');
        shorten(&one_line(self.front_text("title").unwrap_or_else(first)), 120)
    }

    pub fn tags(&self) -> Vec<&str> {
        self.front.get("tags").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
    }

    pub fn set_tags(&mut self, tags: &[String]) {
        match tags {
            [] => self.front.shift_remove("tags"),
            tags => self.front.insert("tags".to_owned(), json!(tags)),
        };
    }

    /// Adds a link, a ticket or a task to the record's `sources`, unless it is listed already.
    pub fn add_source(&mut self, resource: &str) {
        if let Value::Array(sources) = self.front.entry("sources").or_insert(json!([])) {
            sources
                .extend(sources.iter().all(|it| it["resource"] != resource).then(|| json!({ "resource": resource })));
        }
    }

    /// Returns who made the record and when, as far as its `generated` key says.
    pub fn generated(&self) -> (Option<&str>, Option<Timestamp>) {
        let part = |name: &str| self.front.get("generated")?[name].as_str();
        (part("by"), part("at").and_then(|at| at.parse().ok()))
    }

    /// Returns the time of the last entry in the record's history, or else the time when it was made.
    pub fn last_changed(&self) -> Option<Timestamp> {
        self.own.history.last().map(|event| event.at).or(self.generated().1)
    }

    /// Returns a hash of what the record demands: its text, its criteria and any contract. Its rationale, its state and
    /// the breaking of its lines do not count.
    pub fn wording_hash(&self) -> String {
        let parts = [&self.text].into_iter().chain(&self.own.criteria).map(|text| one_line(text));
        format!("{:.12}", sys::text::digest(parts.chain(self.contract().map(|it| it.hash()))))
    }

    /// Returns the links to the records that this one is based on. See [`LinkRelation::leads_upstream`].
    pub fn upstream_links(&self) -> impl Iterator<Item = &RecordLink> {
        self.own.links.iter().filter(|link| link.kind.leads_upstream())
    }

    pub fn summary(&self) -> RecordSummary {
        let anchors = self.own.anchors.iter().map(|anchor| anchor.at.clone()).collect();
        RecordSummary { id: self.id.clone(), kind: self.kind, status: self.own.state, title: self.title(), anchors }
    }
}

/// Returns whether any string in `value` looks like a secret. Each is checked as it is, and not as YAML would escape
/// it.
fn holds_secret(value: &Value) -> bool {
    let with_key = |(key, value): (&String, &Value)| {
        value.as_str().map_or_else(|| holds_secret(value), |text| looks_secret(&format!("{key}: {text}")))
    };
    match value {
        Value::String(text) => looks_secret(text),
        Value::Array(items) => items.iter().any(holds_secret),
        Value::Object(fields) => fields.iter().any(with_key),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(front: &str) -> Result<Record, Vec<String>> {
        Record::parse(RecordId::default(), "f", format!("---\n{front}\n---\nText").as_bytes())
            .map_err(|faults| faults.lines())
    }

    #[test]
    fn any_text_and_any_key_read_back_as_they_were_written() {
        let mut record = Record::new(RecordKind::TestSpec, "---\n# 日本\n\n  a: b\n---", "human:me");
        record.own.rationale = "no: \"x\"\n---\n  #y\t".to_owned();
        record.own.criteria = vec!["12e3".to_owned(), "null".to_owned(), "! grep".to_owned(), String::new()];
        record.front.insert("odd".to_owned(), json!({ "n": [1, 2.5, null, true, "1"] }));
        assert_eq!(Record::parse(RecordId::default(), "f", record.to_markdown().as_bytes()), Ok(record));
    }

    #[test]
    fn the_state_follows_an_edit_of_okfs_status() {
        let state = |front| parse(front).unwrap().own.state;
        assert_eq!(state("type: requirement"), RecordState::Pending);
        assert_eq!(state("type: Metric\nstatus: Deprecated"), RecordState::Deprecated);
        assert_eq!(state("type: Requirement\nstatus: stable\nlyx: {state: verified}"), RecordState::Verified);
        assert_eq!(state("type: Requirement\nstatus: deprecated\nlyx: {state: verified}"), RecordState::Archived);
        assert_eq!(state("type: Rule\nstatus: stable\nlyx: {state: draft}"), RecordState::Active);
    }

    #[test]
    fn a_fault_names_its_line_and_what_would_be_right() {
        let fault = |front| parse(front).unwrap_err().remove(0);
        assert!(
            fault("type: Rule\nlyx:\n  ratonale: x").starts_with("f:4: lyx: unknown field `ratonale`, expected one of")
        );
        assert!(fault("type: Rule\nlyx:\n  anchors: [{at: ../x}]").contains("is outside the repository"));
        assert!(fault("type: Rule\nlyx: {state: verified}").contains("use one of: active"));
        assert!(fault("type: Rule\nlyx: {version: 3, new: key}").contains("install a newer lyx"));
        assert!(fault("title: x").contains("`type` is missing"));
    }
}
