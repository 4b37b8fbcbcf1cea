//! All entries of a board, and what is wrong between them.

use std::collections::BTreeMap;

use fabric::Slug;
use formats::{Fault, Faults, did_you_mean};
use petgraph::graphmap::DiGraphMap;
use sys::{Result, fs};

use crate::entry::is_reserved;
use crate::{Board, Entry, Kind};

#[derive(Default)]
pub struct Contents {
    pub(crate) entries: BTreeMap<Slug, Entry>,
    /// Files that look like entries, and whose names cannot be a task's.
    pub strays: Faults,
}

impl Board {
    /// From the files as they are, so with what a person has edited. It writes nothing.
    pub fn contents(&self) -> Result<Contents> {
        let mut contents = Contents::default();
        for kind in [Kind::Note, Kind::Task] {
            for file in fs::entries(&self.hub.board_folder().join(format!("{kind}s")))? {
                let name = fs::name_of(&file);
                match name.strip_suffix(".md").filter(|stem| !stem.starts_with('.')).map(str::parse::<Slug>) {
                    Some(Ok(slug)) if !is_reserved(&slug) => {
                        drop(contents.entries.insert(slug.clone(), self.read(kind, &slug)))
                    }
                    Some(Err(error)) => {
                        contents.strays.push(Fault::in_file(&file.to_string_lossy(), format!("{error}; rename it")))
                    }
                    _ => {}
                }
            }
        }
        for (slug, why) in contents.tangles() {
            if let Some(entry) = contents.entries.get_mut(&slug) {
                entry.faults.push(Fault::in_file(&entry.path.to_string_lossy(), why));
            }
        }
        Ok(contents)
    }
}

impl Contents {
    pub fn get(&self, slug: &Slug) -> Option<&Entry> {
        self.entries.get(slug)
    }

    pub fn slugs(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(Slug::as_str)
    }

    /// By priority, and then the oldest first. What a task waits for is as urgent as it is.
    pub fn in_order(&self, kind: Kind) -> Vec<&Entry> {
        let mut entries: Vec<&Entry> = self.entries.values().filter(|entry| entry.kind == kind).collect();
        entries.sort_by_key(|entry| entry.priority);
        let mut urgency = BTreeMap::new();
        for entry in entries.iter().filter(|entry| !entry.is_done()) {
            let mut needed = vec![&entry.slug];
            while let Some(slug) = needed.pop() {
                if !urgency.contains_key(slug) {
                    urgency.insert(slug, entry.priority);
                    needed.extend(self.get(slug).iter().flat_map(|it| &it.after));
                }
            }
        }
        entries.sort_by_cached_key(|it| (*urgency.get(&it.slug).unwrap_or(&it.priority), it.added.is_none(), it.added));
        entries
    }

    /// The tasks that wait for one which is not there, or for themselves.
    pub(crate) fn tangles(&self) -> Vec<(Slug, String)> {
        let tasks = || self.entries.values().filter(|entry| entry.kind == Kind::Task);
        let mut graph = DiGraphMap::<&Slug, ()>::new();
        let mut found = Vec::new();
        for (entry, other) in tasks().flat_map(|entry| entry.after.iter().map(move |other| (entry, other))) {
            let why = match self.get(other).map(|other| other.kind) {
                Some(Kind::Task) => {
                    graph.add_edge(&entry.slug, other, ());
                    continue;
                }
                Some(Kind::Note) => format!("which is only a note; to make it a task: lyx board promote-note {other}"),
                None if self.entries.len() > 100 || found.len() > 10 => "and the board has no such task".to_owned(),
                None => {
                    let others = tasks().map(|it| it.slug.as_str()).filter(|name| *name != entry.slug.as_str());
                    let remedy = did_you_mean(other.as_str(), others);
                    format!("and the board has no such task (one made by `lyx run` is not on it); {remedy}")
                }
            };
            found.push((entry.slug.clone(), format!("`{}` comes after `{other}`, {why}", entry.slug)));
        }
        for circle in petgraph::algo::kosaraju_scc(&graph) {
            if circle.len() > 1 || circle.iter().any(|slug| graph.contains_edge(slug, slug)) {
                let names = sys::text::some_of(circle.iter().map(|slug| slug.as_str()));
                let why = format!("`after` makes a circle in which no task could start ({names})");
                found.extend(circle.iter().map(|slug| ((*slug).clone(), why.clone())));
            }
        }
        found
    }
}
