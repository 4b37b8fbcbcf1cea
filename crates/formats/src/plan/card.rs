//! One card of a plan: its file's name, its front matter, and the paths that it names.

use std::collections::HashSet;

use crate::markdown::MarkdownPage;
use crate::yaml::{YamlLocation, YamlMapping, YamlValue};
use crate::{FileFault, FileFaults};

/// The keys that a card's front matter may have.
const KEYS: [&str; 8] = ["create", "edit", "delete", "rename", "uses", "after", "verify", "contracts"];

/// One unit of work in a plan: a numbered Markdown file that tells an agent what to change, and lists the paths that it
/// creates, edits, deletes, renames or reads.
#[derive(Debug, Clone, Default)]
pub struct Card {
    /// The number at the start of the file's name, from 1.
    pub number: u32,
    /// The file's name without `.md`. It identifies the card when the plan is edited.
    pub name: String,
    pub title: String,
    /// The text of the whole file.
    pub text: String,
    /// The text of the file without its front matter.
    pub body: String,
    /// A command that checks this card's work, run in addition to the task's verify command.
    pub verify: Option<String>,
    /// The numbers of the cards that must be finished first: those in `after`, and earlier ones that share a path with
    /// this card, unless both only read it.
    pub needs: Vec<u32>,
    /// The path of the card's file, for faults.
    pub(super) file: String,
    /// The paths that the front matter names.
    pub(super) mentions: Vec<PathMention>,
    /// The names under the key `contracts`, each with its place in the file.
    pub(super) contracts: Vec<(String, YamlLocation)>,
    /// The card numbers under the key `after`, each with its place in the file.
    pub(super) after: Vec<(u32, YamlLocation)>,
    /// Whether all paths could be read. If not, `mentions` may lack some.
    pub(super) has_all_paths: bool,
}

/// What a card of a plan does with a path that it names: it creates, edits, deletes, renames or only reads the path. It
/// displays as the key under which the card lists the path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum TouchKind {
    Create,
    Edit,
    Delete,
    /// The path is the old name in a rename.
    #[strum(serialize = "rename")]
    RenameFrom,
    /// The path is the new name in a rename.
    #[strum(serialize = "rename")]
    RenameTo,
    /// The card reads the path, and does not change it.
    Uses,
}

/// One path that a card's front matter names, with what the card does to it.
#[derive(Debug, Clone)]
pub(super) struct PathMention {
    pub touch: TouchKind,
    pub path: String,
    /// The definition in the file that is meant, from `path::symbol`. `None` for the whole file.
    pub symbol: Option<String>,
    /// Where the card's file names the path, for faults.
    pub spot: YamlLocation,
}

impl Card {
    /// Returns the paths that the card changes, each once.
    pub fn changed_paths(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        let changed = self.mentions.iter().filter(|mention| mention.touch != TouchKind::Uses);
        changed.map(|mention| mention.path.as_str()).filter(move |path| seen.insert(*path))
    }

    /// Returns each path that the card names, with the symbol in that file if it names one.
    pub fn paths_and_symbols(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.mentions.iter().map(|mention| (mention.path.as_str(), mention.symbol.as_deref()))
    }

    /// Returns the paths that the card creates, or renames something to.
    pub fn new_paths(&self) -> impl Iterator<Item = &str> {
        self.mentions
            .iter()
            .filter(|it| matches!(it.touch, TouchKind::Create | TouchKind::RenameTo))
            .map(|it| it.path.as_str())
    }

    /// Returns whether the card only creates, edits and reads files, and so deletes and renames none.
    pub fn only_writes(&self) -> bool {
        self.mentions.iter().all(|it| matches!(it.touch, TouchKind::Create | TouchKind::Edit | TouchKind::Uses))
    }

    /// Returns the names of the contracts whose code the card writes.
    pub fn contracts(&self) -> impl Iterator<Item = &str> {
        self.contracts.iter().map(|(name, _)| name.as_str())
    }

    /// Returns a fault for each contract of the card that `check` objects to. `check` takes a contract's name, and
    /// returns what is wrong with it, if anything is.
    pub fn contract_faults(&self, check: impl Fn(&str) -> Option<String>) -> Vec<FileFault> {
        self.contracts.iter().filter_map(|(name, spot)| check(name).map(|why| spot.fault(why))).collect()
    }

    /// Reads as much of the card as it can, so that the plan's other checks can go on, and adds what is wrong to
    /// `faults`. Returns `None` only if `name` is not a card's file name.
    pub(super) fn parse(file: &str, name: &str, bytes: &[u8], faults: &mut FileFaults) -> Option<Self> {
        let Some((number, name)) = split_name(name) else {
            let message =
                "is not a card's name; cards are named NN-slug.md and numbered from 01, such as 01-add-export.md";
            faults.push(FileFault::in_file(file, message));
            return None;
        };
        let mut card = Self { number, name, file: file.to_owned(), ..Self::default() };
        let read = card.read(bytes, faults);
        faults.ok_or_collect(read);
        Some(card)
    }

    fn read(&mut self, bytes: &[u8], faults: &mut FileFaults) -> Result<(), FileFaults> {
        self.text = crate::text_of(&self.file, bytes)?.trim_end().to_owned();
        let page = MarkdownPage::split(&self.file, &self.text)?;
        self.title = faults.ok_or_collect(page.title_and_prose(&self.file)).unwrap_or_default().0;
        self.body = page.body.trim().to_owned();
        let yaml = page.yaml(&self.file)?;
        let fields = yaml.root().fields(&KEYS);
        self.read_paths(&fields);
        self.has_all_paths = yaml.faults().0.is_empty();
        self.verify = fields.text("verify");
        let named =
            |item: YamlValue<'_>| Some(Vec::from_iter(item.items()?.into_iter().map(|name| (name, item.location()))));
        self.contracts = fields.list("contracts").into_iter().filter_map(named).flatten().collect();
        let numbered = |item: YamlValue<'_>| Some((item.number(0, u32::MAX)?, item.location()));
        self.after = fields.list("after").into_iter().filter_map(numbered).collect();
        yaml.faults().into_result(Some(()))
    }

    fn read_paths(&mut self, fields: &YamlMapping<'_>) {
        for touch in [TouchKind::Create, TouchKind::Edit, TouchKind::Delete] {
            fields.list(&touch.to_string()).iter().for_each(|item| self.mention(touch, item));
        }
        for item in fields.list("rename") {
            let pair = item.fields(&["from", "to"]);
            if let (Some(from), Some(to)) = (pair.require("from", "old/path"), pair.require("to", "new/path")) {
                self.mention(TouchKind::RenameFrom, from);
                self.mention(TouchKind::RenameTo, to);
            }
        }
        fields.list("uses").iter().for_each(|item| self.mention(TouchKind::Uses, item));
    }

    /// Adds the path in `item` to `mentions`, or reports a fault if it is invalid or conflicts with an earlier one.
    fn mention(&mut self, touch: TouchKind, item: &YamlValue<'_>) {
        let Some(text) = item.text() else { return };
        let (file, symbol) = text.split_once("::").map_or((text, None), |(file, symbol)| (file, Some(symbol.trim())));
        let path = match repository_path(file) {
            Ok(_) if symbol.is_some_and(|it| it.is_empty() || !matches!(touch, TouchKind::Edit | TouchKind::Uses)) => {
                let remedy =
                    "write `path::symbol` under `edit` or `uses`, for a symbol that exists; else name only the file";
                return item.reject(format!("`{text}` cannot stand here; {remedy}")).unwrap_or_default();
            }
            Ok(path) => path,
            Err(why) => return item.reject(format!("`{text}` {why}")).unwrap_or_default(),
        };
        let is_other_part = |it: &PathMention| {
            let keys = [it.touch, touch].map(|touch| matches!(touch, TouchKind::Edit | TouchKind::Uses));
            keys == [true; 2] && it.symbol.as_deref() != symbol
        };
        match self.mentions.iter().find(|it| it.path == path && !is_other_part(it)).map(|earlier| earlier.touch) {
            None => {
                self.mentions.push(PathMention { touch, path, symbol: symbol.map(String::from), spot: item.location() })
            }
            Some(earlier) if earlier == touch && !matches!(touch, TouchKind::RenameFrom | TouchKind::RenameTo) => {}
            Some(earlier) => {
                item.reject::<()>(format!(
                    "`{path}` is under both `{earlier}` and `{touch}`; name it once (a card may read and edit any \
                     file that it creates or renames)"
                ));
            }
        }
    }
}

/// Returns the number in a file name of the form `NN-slug.md`, and the name without `.md`. `None` for any other name.
fn split_name(name: &str) -> Option<(u32, String)> {
    let (stem, extension) = name.rsplit_once('.')?;
    let (digits, slug) = stem.split_once('-')?;
    let is_card = extension.eq_ignore_ascii_case("md") && !slug.is_empty() && !name.contains('/');
    let is_number = digits.len() >= 2 && digits.bytes().all(|digit| digit.is_ascii_digit());
    Some((digits.parse().ok().filter(|number| is_card && is_number && *number > 0)?, stem.to_owned()))
}

/// Returns `path` as git would list it, from the repository's root. The error says what is wrong, worded to follow the
/// path.
pub fn repository_path(path: &str) -> Result<String, &'static str> {
    const OUTSIDE: &str = "is outside the repository; give a path from the repository's root, such as src/main.py";
    let path = path.trim();
    if path.starts_with('/') || path.starts_with("~/") || path.get(1..3) == Some(":/") {
        return Err(OUTSIDE);
    }
    if path.contains('\\') {
        return Err("holds a backslash; separate folders with `/`");
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or(OUTSIDE)?),
            _ if part.eq_ignore_ascii_case(".git") => return Err("is inside .git, which is no part of the project"),
            _ => parts.push(part),
        }
    }
    match parts.first() {
        None => Err("names no file; give a path such as src/main.py"),
        Some(&("_lyx" | ".lyx")) => Err("is one of lyx's own links, and outside the repository"),
        Some(_) => Ok(parts.join("/")),
    }
}
