//! Simulates a plan's cards on the repository's list of files, to find the cards that cannot be carried out.

use std::collections::BTreeSet;

use super::card::PathMention;
use super::{Card, TouchKind};
use crate::{FileFault, FileFaults};

/// The state of the repository from which a plan's unfinished cards start: which files exist, and which cards are done.
/// A plan is validated against it, so that no card edits a missing file or creates an existing one.
#[derive(Debug, Clone, Default)]
pub struct PlanBaseline {
    /// The paths of all files in the repository.
    pub files: BTreeSet<String>,
    /// The paths that work on an unfinished card has changed. A card may treat each of them as existing or as missing.
    pub changed_by_unfinished_work: BTreeSet<String>,
    /// The names of the cards whose work is already in `files`.
    pub finished: Vec<String>,
}

/// A function that checks a `path::symbol` which a card names. It takes the path and the symbol, and returns what is
/// wrong with the symbol in that file as it is now, or `None` if nothing is.
pub type SymbolCheck<'a> = &'a dyn Fn(&str, &str) -> Option<String>;

impl PlanBaseline {
    /// Adds a fault for each symbol of an unfinished card that `check` objects to. Files that an earlier card or
    /// unfinished work changes are skipped, since their symbols cannot be known.
    pub(super) fn check_symbols(&self, cards: &[Card], check: SymbolCheck<'_>, faults: &mut FileFaults) {
        let mut changed: BTreeSet<&str> = self.changed_by_unfinished_work.iter().map(String::as_str).collect();
        for card in cards.iter().filter(|card| !self.finished.contains(&card.name)) {
            for PathMention { path, symbol, spot, touch } in &card.mentions {
                let is_known =
                    !changed.contains(path.as_str()) && (self.files.contains(path) || *touch == TouchKind::Uses);
                let why = symbol.as_ref().filter(|_| is_known).and_then(|symbol| check(path, symbol));
                faults.0.extend(why.map(|why| spot.fault(format!("{why}; for a new symbol, name only its file"))));
            }
            changed.extend(card.changed_paths());
        }
    }

    /// Applies the unfinished cards to the list of files in turn, and adds a fault for each that changes no path or
    /// cannot be carried out.
    pub(super) fn check_paths(mut self, cards: &[Card], faults: &mut FileFaults) {
        let finished = std::mem::take(&mut self.finished);
        for card in cards.iter().filter(|card| !finished.contains(&card.name)) {
            if card.has_all_paths && card.changed_paths().next().is_none() {
                let message = "names no path to change; list one under `create`, `edit`, `delete` or `rename` in its \
                               front matter";
                faults.push(FileFault::at(&card.file, 1, message));
            }
            self.apply_card(card, faults);
        }
    }

    /// Applies one card's deletions, renames and creations to `files`. Adds a fault for each path that must exist and
    /// does not, or the other way round.
    fn apply_card(&mut self, card: &Card, faults: &mut FileFaults) {
        let with = |touch| card.mentions.iter().filter(move |mention| mention.touch == touch);
        let number = card.number;

        for mention @ PathMention { path, touch, .. } in
            [TouchKind::Edit, TouchKind::Delete, TouchKind::RenameFrom].into_iter().flat_map(with)
        {
            if self.at_or_below(path).is_empty() && !self.changed_by_unfinished_work.contains(path) {
                let remedy = if *touch == TouchKind::Edit { ", or list it under `create`" } else { "" };
                let message =
                    format!("cannot {touch} `{path}`, which will not exist by card {number}; check the path{remedy}");
                faults.push(mention.spot.fault(message));
            }
        }
        for mention in with(TouchKind::Delete) {
            self.remove_at_or_below(&mention.path);
        }
        let moved: Vec<_> =
            with(TouchKind::RenameFrom).map(|from| (from.path.as_str(), self.remove_at_or_below(&from.path))).collect();

        for mention @ PathMention { path, touch, .. } in with(TouchKind::Create).chain(with(TouchKind::RenameTo)) {
            let mut folders = path.match_indices('/').filter_map(|(end, _)| path.get(..end));
            if !self.at_or_below(path).is_empty() && !self.changed_by_unfinished_work.contains(path) {
                let (verb, remedy) = match touch {
                    TouchKind::Create => ("create", "list it under `edit`, or pick another name"),
                    _ => ("rename onto", "pick another name, or delete it in an earlier card"),
                };
                faults.push(
                    mention.spot.fault(format!("cannot {verb} `{path}`, which will exist by card {number}; {remedy}")),
                );
            } else if let Some(file) = folders.find(|folder| self.files.contains(*folder)) {
                let message =
                    format!("`{path}` lies below `{file}`, which is a file, a link or a submodule; pick another path");
                faults.push(mention.spot.fault(message));
            }
        }
        self.files.extend(with(TouchKind::Create).map(|mention| mention.path.clone()));
        for ((from, files), to) in moved.into_iter().zip(with(TouchKind::RenameTo)) {
            let files = if files.is_empty() { vec![from.to_owned()] } else { files };
            self.files.extend(files.iter().map(|file| file.replacen(from, &to.path, 1)));
        }
    }

    /// Returns the file `path`, or the files in the folder `path`.
    fn at_or_below(&self, path: &str) -> Vec<String> {
        let folder = format!("{path}/");
        let below = self.files.range(folder.clone()..).take_while(|file| file.starts_with(&folder));
        self.files.get(path).into_iter().chain(below).cloned().collect()
    }

    /// Removes the file or folder `path` from `files`, and returns the files that were removed.
    fn remove_at_or_below(&mut self, path: &str) -> Vec<String> {
        let files = self.at_or_below(path);
        for file in &files {
            self.files.remove(file);
        }
        files
    }
}
