//! Changing the board. One writer works at a time, and its changes become one commit, or none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fabric::{Shared, SharedStore, Slug};
use formats::did_you_mean;
use formats::entry::Text;
use sys::clock::Timestamp;
use sys::{Code, Error, Result, stored};

use crate::entry::is_reserved;
use crate::{Board, Contents, ENTRY_LIMIT, Entry, Kind, Outcome, overview};

pub struct Writer<'a> {
    board: &'a Board,
    shared: SharedStore,
    pub contents: Contents,
    /// Those that were tangled before, which is not this writer's to refuse.
    tangled: BTreeSet<Slug>,
    last_added: Timestamp,
    /// The names that are yet to be tried for a title, by its first.
    names: BTreeMap<Option<Slug>, Box<dyn Iterator<Item = Slug>>>,
}

impl Board {
    pub fn writer(&self) -> Result<Writer<'_>> {
        let shared = self.hub.board().open()?;
        let contents = self.contents()?;
        let tangled = contents.tangles().into_iter().map(|(slug, _)| slug).collect();
        let last_added = contents.entries.values().filter_map(|entry| entry.added).max().unwrap_or_default();
        Ok(Writer { board: self, shared, contents, tangled, last_added, names: BTreeMap::new() })
    }
}

impl Contents {
    pub fn require(&self, slug: &Slug) -> Result<&Entry> {
        self.get(slug).ok_or_else(|| {
            let remedy = match self.entries.len() {
                1..=100 => format!("; {}", did_you_mean(slug.as_str(), self.slugs())),
                _ => String::new(),
            };
            Error::new(Code::NoTask, format!("the board has no task or note `{slug}`{remedy}")).hint("lyx board list")
        })
    }
}

impl Writer<'_> {
    /// Without a slug it gets one made of its title, of those that are free here and `is_free` elsewhere.
    pub fn add(
        &mut self,
        kind: Kind,
        slug: Option<Slug>,
        mut text: Text,
        is_free: impl Fn(&Slug) -> bool,
    ) -> Result<Slug> {
        if self.contents.entries.len() >= ENTRY_LIMIT {
            let message = format!("the board would pass its limit of {ENTRY_LIMIT} entries");
            return Err(Error::new(Code::BadInput, message).hint("lyx board remove --done"));
        }
        let is_free = |slug: &Slug| self.contents.get(slug).is_none() && !is_reserved(slug) && is_free(slug);
        let slug = match slug {
            Some(slug) if !is_free(&slug) => {
                return Err(
                    Error::new(Code::SlugTaken, format!("the name `{slug}` is taken")).hint("give another slug")
                );
            }
            Some(slug) => Some(slug),
            None => {
                let names = || Slug::candidates(&text.title);
                self.names.entry(names().next()).or_insert_with(|| Box::new(names())).find(is_free)
            }
        };
        let slug = slug.ok_or_else(|| Error::new(Code::SlugTaken, "every name for it is taken").hint("give --slug"))?;
        // Their times put them in order, so no two have the same.
        let next = self.last_added.checked_add(Duration::from_millis(1)).unwrap_or(self.last_added);
        self.last_added = next.max(sys::clock::now());
        text.fields.insert("added".to_owned(), self.last_added.to_string());
        if self.shared.store.read(&Outcome::path(&slug))?.is_some() {
            self.shared.store.remove(&Outcome::path(&slug))?;
        }
        self.put(kind, &slug, &text, "")?.outcome = None;
        Ok(slug)
    }

    /// Gives it this title and body, and sets these fields. An empty one is unset.
    pub fn change(&mut self, slug: &Slug, kind: Kind, text: &Text) -> Result<()> {
        let old = self.contents.require(slug)?.kind.path(slug);
        let file = self.shared.store.read(&old)?.and_then(|bytes| sys::text::decode(&bytes)).unwrap_or_default();
        self.shared.store.remove(&old)?;
        self.put(kind, slug, text, &file).map(drop)
    }

    /// The tasks that came after it no longer do.
    pub fn remove(&mut self, slugs: &BTreeSet<Slug>) -> Result<()> {
        for slug in slugs {
            self.shared.store.remove(&self.contents.require(slug)?.kind.path(slug))?;
            self.shared.store.remove(&Outcome::path(slug))?;
            self.contents.entries.remove(slug);
        }
        let follows = |entry: &&Entry| entry.after.iter().any(|other| slugs.contains(other));
        for entry in Vec::from_iter(self.contents.entries.values().filter(follows).cloned()) {
            let left: Vec<&str> = entry.after.iter().filter(|it| !slugs.contains(it)).map(Slug::as_str).collect();
            let fields = [("after".to_owned(), left.join(", "))].into();
            self.change(&entry.slug, entry.kind, &Text { fields, ..entry.text.clone() })?;
        }
        Ok(())
    }

    pub fn record(&mut self, slug: &Slug, outcome: Outcome) -> Result<()> {
        let Some(entry) = self.contents.entries.get_mut(slug) else { return Ok(()) };
        self.shared.store.write(Outcome::path(slug), stored::encode(&outcome)?);
        entry.outcome = Some(outcome);
        Ok(())
    }

    /// A task that these changes would leave waiting for ever, and why.
    pub fn new_tangle(&self) -> Option<(Slug, String)> {
        self.contents.tangles().into_iter().find(|(slug, _)| !self.tangled.contains(slug))
    }

    pub fn commit(mut self, subject: &str) -> Result<()> {
        if let Some((_, why)) = self.new_tangle() {
            return Err(Error::new(Code::BadInput, why).hint("lyx board list"));
        }
        let store = &mut self.shared.store;
        // What is left of a task whose file was deleted must not pass for a later one's.
        for name in store.last_commit().names_in("tasks/.runs")? {
            let slug = name.strip_suffix(".json").and_then(|stem| stem.parse().ok());
            slug.filter(|slug| self.contents.get(slug).is_none())
                .map(|slug| store.remove(&Outcome::path(&slug)))
                .transpose()?;
        }
        // A README of the operator's own stays as it is.
        let is_ours = store.read("README.md")?.is_none_or(|page| page.starts_with(Shared::GENERATED.as_bytes()));
        let (path, top) = if is_ours { ("README.md", "") } else { ("tasks/README.md", "../") };
        store.write(path, overview::of(&self.contents, top));
        store.commit(subject)
    }

    fn put(&mut self, kind: Kind, slug: &Slug, text: &Text, old: &str) -> Result<&mut Entry> {
        let refuse =
            |lines: Vec<String>| Error::new(Code::BadInput, lines.join("\n")).hint("see: lyx board add --help");
        if let faults @ [_, ..] = &self.board.with_grammar(|grammar| text.faults(grammar))[..] {
            return Err(refuse(faults.to_vec()));
        }
        let file = text.write(&kind.path(slug), old).map_err(|faults| refuse(faults.lines()))?;
        let entry = self.board.parse(kind, slug, Ok(file.clone()));
        entry.faults.clone().or(Some(())).map_err(|faults| refuse(faults.lines()))?;
        self.shared.store.write(kind.path(slug), file);
        Ok(self.contents.entries.entry(slug.clone()).insert_entry(entry).into_mut())
    }
}
