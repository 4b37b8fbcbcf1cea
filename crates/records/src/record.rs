//! One record, and its file. `specs/record.md` describes that.

use formats::concept::{Concept, Front};
use formats::secrets::looks_secret;
use formats::yaml::same_word;
use formats::{Fault, Faults};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sys::clock::Timestamp;
use sys::text::{one_line, shorten};

use crate::{Anchor, Binding, Id, Kind, Relation, State, Target};

/// That of a contract. Any other record is written as of the first, which every lyx reads.
const VERSION: u32 = 2;
/// The key of the front matter under which lyx keeps what OKF has no key for.
pub(crate) const OWN_KEY: &str = "lyx";
const OKF_KEYS: [&str; 8] = ["type", "title", "description", "status", "tags", "sources", "generated", "stale_after"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: Id,
    pub kind: Kind,
    pub text: String,
    /// All keys but lyx's own, known or not.
    pub front: Front,
    pub own: Own,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Own {
    pub state: State,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rationale: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
    /// A command that passes if the record is met.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<Binding>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<Anchor>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Event>,
    /// What it has from a snapshot's row, and no field for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<crate::snapshot::Remainder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<Origin>,
    #[serde(skip_serializing)]
    version: Option<u32>,
    /// In a bundle, whose files may have any name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<Id>,
    /// In a bundle: the hash of the record as it was exported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) exported: Option<String>,
    /// In a bundle: the keys that the export has added, each with a hash of its value.
    #[serde(skip_serializing_if = "Front::is_empty")]
    pub(crate) derived: Front,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub kind: Relation,
    pub to: Id,
    /// Of the other's words, as they were when this was linked or confirmed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub seen: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub state: State,
    pub at: Timestamp,
    pub by: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
}

/// The import that wrote a record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub from: String,
    /// Its file in a bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Of the record as it was written, which tells a later edit.
    pub hash: String,
}

/// A record's line in a list.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub id: Id,
    pub kind: Kind,
    pub status: State,
    pub title: String,
    pub anchors: Vec<Target>,
}

impl Record {
    /// `by` is an actor of OKF: `human:NAME` or `process:NAME`. The id is given when it is added.
    pub fn new(kind: Kind, text: &str, by: &str) -> Self {
        let generated = json!({ "by": by, "at": format!("{:.0}", sys::clock::now()) });
        let front = Front::from_iter([("type".to_owned(), json!(kind.title())), ("generated".to_owned(), generated)]);
        let own = Own { state: kind.first_state(), ..Own::default() };
        Self { id: Id::default(), kind, text: text.trim().replace("\r\n", "\n"), front, own }
    }

    pub fn parse(id: Id, file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        #[derive(Deserialize)]
        struct Keys {
            lyx: Option<Own>,
        }
        let concept = Concept::parse(file, bytes)?;
        let fault = |message: String| Faults::from(Fault::in_file(file, message));
        if let Some(key) = concept.front.keys().find(|key| *key != OWN_KEY && same_word(key, OWN_KEY)) {
            return Err(fault(format!("write `{key}` as `{OWN_KEY}`")));
        }
        let written = concept.front.get(OWN_KEY).cloned().unwrap_or_default();
        if let Some(found) = written["version"].as_u64().filter(|found| *found > VERSION.into()) {
            return Err(fault(format!(
                "has format version {found}, and this lyx reads up to {VERSION}; install a newer lyx"
            )));
        }
        let own = Own { version: None, ..concept.typed::<Keys>()?.lyx.unwrap_or_default() };
        let Concept { front, body: text, .. } = concept;
        // Beside `Status`, the `status` that lyx writes would be the same key twice.
        let plain = |key: String| OKF_KEYS.iter().find(|known| same_word(known, &key)).map_or(key, |it| it.to_string());
        let mut front = Front::from_iter(front.into_iter().map(|(key, value)| (plain(key), value)));
        front.shift_remove(OWN_KEY);
        let name = front.get("type").and_then(Value::as_str).filter(|name| !name.trim().is_empty());
        let name = name.ok_or_else(|| fault("`type` is missing; add one, such as `type: Requirement`".to_owned()))?;
        // Another tool's `type: Contract` is just a concept.
        let kind =
            Kind::named(name).filter(|kind| *kind != Kind::Contract || own.contract.is_some()).unwrap_or(Kind::Concept);

        // OKF's own key is the one that other tools change, so where the two differ, it wins.
        let status = front.get("status").and_then(Value::as_str).map(str::to_lowercase);
        let stated = written.get("state").map(|_| own.state);
        let state = match (stated, status.as_deref()) {
            (Some(state), _) if !kind.can_be(state) => {
                let states = Vec::from_iter(kind.states().iter().map(State::to_string)).join(", ");
                return Err(fault(format!(
                    "a {kind} cannot be `{state}`; use one of: {states}, draft, superseded, archived"
                )));
            }
            (Some(state), status) if status.is_none_or(|it| it == state.in_okf()) => state,
            (_, Some("draft")) => State::Draft,
            (_, Some("deprecated")) if kind.can_be(State::Deprecated) => State::Deprecated,
            (_, Some("deprecated")) => State::Archived,
            (Some(state), Some(other)) if other != "stable" => state,
            _ => kind.first_state(),
        };
        Ok(Self { id, kind, text, front, own: Own { state, ..own } })
    }

    pub fn file(&self) -> String {
        let version = if self.own.contract.is_some() { VERSION } else { 1 };
        let mut front = self.front.clone();
        let mut own = Front::from_iter([("version".to_owned(), json!(version))]);
        let is_okfs = |status: &str| ["draft", "stable", "deprecated"].contains(&status.to_lowercase().as_str());
        if self.key("status").map_or(!self.is_in_force(), is_okfs) {
            front.insert("status".to_owned(), json!(self.own.state.in_okf()));
        }
        own.extend(sys::envelope::fields(&self.own).unwrap_or_default());
        front.insert(OWN_KEY.to_owned(), own.into());
        Concept::write(&front, &self.text)
    }

    pub fn is_in_force(&self) -> bool {
        self.own.state.is_in_force()
    }

    /// Whether it stays out of exports and public docs.
    pub fn is_withheld(&self) -> bool {
        let is_high = self.front.get("loom").is_some_and(|it| it["sensitivity"] == "high");
        self.own.private || is_high || self.tags().contains(&"sensitivity:high") || holds_secret(&json!(self))
    }

    pub fn key(&self, name: &str) -> Option<&str> {
        self.front.get(name)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn title(&self) -> String {
        let first = || self.text.split("\n\n").next().unwrap_or_default().trim_start_matches('#');
        shorten(&one_line(self.key("title").unwrap_or_else(first)), 120)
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

    /// Names where it comes from: a link, a ticket, a task.
    pub fn add_source(&mut self, resource: &str) {
        if let Value::Array(sources) = self.front.entry("sources").or_insert(json!([])) {
            sources
                .extend(sources.iter().all(|it| it["resource"] != resource).then(|| json!({ "resource": resource })));
        }
    }

    /// Who made it, and when.
    pub fn generated(&self) -> (Option<&str>, Option<Timestamp>) {
        let part = |name: &str| self.front.get("generated")?[name].as_str();
        (part("by"), part("at").and_then(|at| at.parse().ok()))
    }

    pub fn last_changed(&self) -> Option<Timestamp> {
        self.own.history.last().map(|event| event.at).or(self.generated().1)
    }

    /// A hash of what it demands. Its rationale, its state and the breaking of its lines are no part of that.
    pub fn words(&self) -> String {
        let parts = [&self.text].into_iter().chain(&self.own.criteria).map(|text| one_line(text));
        format!("{:.12}", sys::text::digest(parts.chain(self.contract().map(|it| it.hash()))))
    }

    pub fn upstream(&self) -> impl Iterator<Item = &Link> {
        self.own.links.iter().filter(|link| link.kind.leads_upstream())
    }

    pub fn summary(&self) -> Summary {
        let anchors = self.own.anchors.iter().map(|anchor| anchor.at.clone()).collect();
        Summary { id: self.id.clone(), kind: self.kind, status: self.own.state, title: self.title(), anchors }
    }
}

/// Looks at each text as it is, and not as YAML would escape it.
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
        Record::parse(Id::default(), "f", format!("---\n{front}\n---\nText").as_bytes())
            .map_err(|faults| faults.lines())
    }

    #[test]
    fn any_text_and_any_key_read_back_as_they_were_written() {
        let mut record = Record::new(Kind::TestSpec, "---\n# 日本\n\n  a: b\n---", "human:me");
        record.own.rationale = "no: \"x\"\n---\n  #y\t".to_owned();
        record.own.criteria = vec!["12e3".to_owned(), "null".to_owned(), "! grep".to_owned(), String::new()];
        record.front.insert("odd".to_owned(), json!({ "n": [1, 2.5, null, true, "1"] }));
        assert_eq!(Record::parse(Id::default(), "f", record.file().as_bytes()), Ok(record));
    }

    #[test]
    fn the_state_follows_an_edit_of_okfs_status() {
        let state = |front| parse(front).unwrap().own.state;
        assert_eq!(state("type: requirement"), State::Pending);
        assert_eq!(state("type: Metric\nstatus: Deprecated"), State::Deprecated);
        assert_eq!(state("type: Requirement\nstatus: stable\nlyx: {state: verified}"), State::Verified);
        assert_eq!(state("type: Requirement\nstatus: deprecated\nlyx: {state: verified}"), State::Archived);
        assert_eq!(state("type: Rule\nstatus: stable\nlyx: {state: draft}"), State::Active);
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
