use std::collections::HashSet;

use crate::markdown::Page;
use crate::yaml::{Fields, Spot, Value};
use crate::{Fault, Faults};

const KEYS: [&str; 8] = ["create", "edit", "delete", "rename", "uses", "after", "verify", "contracts"];

#[derive(Debug, Clone, Default)]
pub struct Card {
    pub number: u32,
    /// The file's name without `.md`. It identifies the card when the plan is edited.
    pub name: String,
    pub title: String,
    /// The whole file.
    pub text: String,
    /// Without its front matter.
    pub body: String,
    /// A check of this card's own, run beside the task's.
    pub verify: Option<String>,
    /// The cards that must be finished first: those in `after`, and earlier ones that share a path.
    pub needs: Vec<u32>,
    pub(super) file: String,
    pub(super) mentions: Vec<Mention>,
    pub(super) contracts: Vec<(String, Spot)>,
    pub(super) after: Vec<(u32, Spot)>,
    /// False if some path could not be read, so that `mentions` may lack it.
    pub(super) is_whole: bool,
}

/// What a card does to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Touch {
    Create,
    Edit,
    Delete,
    #[strum(serialize = "rename")]
    RenameFrom,
    #[strum(serialize = "rename")]
    RenameTo,
    Uses,
}

#[derive(Debug, Clone)]
pub(super) struct Mention {
    pub touch: Touch,
    pub path: String,
    /// The part of the file that is meant, if not all of it.
    pub symbol: Option<String>,
    pub spot: Spot,
}

impl Card {
    /// The paths that the card changes.
    pub fn changed_paths(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        let changed = self.mentions.iter().filter(|mention| mention.touch != Touch::Uses);
        changed.map(|mention| mention.path.as_str()).filter(move |path| seen.insert(*path))
    }

    /// Each path that it names, with the symbol there, if it names one.
    pub fn places(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.mentions.iter().map(|mention| (mention.path.as_str(), mention.symbol.as_deref()))
    }

    /// The paths that the card brings into being.
    pub fn new_paths(&self) -> impl Iterator<Item = &str> {
        self.mentions.iter().filter(|it| matches!(it.touch, Touch::Create | Touch::RenameTo)).map(|it| it.path.as_str())
    }

    /// Whether it only creates and edits files.
    pub fn only_writes(&self) -> bool {
        self.mentions.iter().all(|it| matches!(it.touch, Touch::Create | Touch::Edit | Touch::Uses))
    }

    /// The names of the contracts whose code it writes.
    pub fn contracts(&self) -> impl Iterator<Item = &str> {
        self.contracts.iter().map(|(name, _)| name.as_str())
    }

    /// `check` says what is wrong with a contract's name.
    pub fn contract_faults(&self, check: impl Fn(&str) -> Option<String>) -> Vec<Fault> {
        self.contracts.iter().filter_map(|(name, spot)| check(name).map(|why| spot.fault(why))).collect()
    }

    /// Gives as much of the card as can be read, so that the plan's other checks can go on.
    pub(super) fn parse(file: &str, name: &str, bytes: &[u8], faults: &mut Faults) -> Option<Self> {
        let Some((number, name)) = split_name(name) else {
            let message =
                "is not a card's name; cards are named NN-slug.md and numbered from 01, such as 01-add-export.md";
            faults.push(Fault::in_file(file, message));
            return None;
        };
        let mut card = Self { number, name, file: file.to_owned(), ..Self::default() };
        let read = card.read(bytes, faults);
        faults.gather(read);
        Some(card)
    }

    fn read(&mut self, bytes: &[u8], faults: &mut Faults) -> Result<(), Faults> {
        self.text = crate::text_of(&self.file, bytes)?.trim_end().to_owned();
        let page = Page::split(&self.file, &self.text)?;
        self.title = faults.gather(page.title_and_prose(&self.file)).unwrap_or_default().0;
        self.body = page.body.trim().to_owned();
        let yaml = page.yaml(&self.file)?;
        let fields = yaml.root().fields(&KEYS);
        self.read_paths(&fields);
        self.is_whole = yaml.faults().0.is_empty();
        self.verify = fields.text("verify");
        let named = |item: Value<'_>| Some(Vec::from_iter(item.items()?.into_iter().map(|name| (name, item.spot()))));
        self.contracts = fields.list("contracts").into_iter().filter_map(named).flatten().collect();
        let numbered = |item: Value<'_>| Some((item.number(0, u32::MAX)?, item.spot()));
        self.after = fields.list("after").into_iter().filter_map(numbered).collect();
        yaml.faults().or(Some(()))
    }

    fn read_paths(&mut self, fields: &Fields<'_>) {
        for touch in [Touch::Create, Touch::Edit, Touch::Delete] {
            fields.list(&touch.to_string()).iter().for_each(|item| self.mention(touch, item));
        }
        for item in fields.list("rename") {
            let pair = item.fields(&["from", "to"]);
            if let (Some(from), Some(to)) = (pair.require("from", "old/path"), pair.require("to", "new/path")) {
                self.mention(Touch::RenameFrom, from);
                self.mention(Touch::RenameTo, to);
            }
        }
        fields.list("uses").iter().for_each(|item| self.mention(Touch::Uses, item));
    }

    fn mention(&mut self, touch: Touch, item: &Value<'_>) {
        let Some(text) = item.text() else { return };
        let (file, symbol) = text.split_once("::").map_or((text, None), |(file, symbol)| (file, Some(symbol.trim())));
        let path = match repository_path(file) {
            Ok(_) if symbol.is_some_and(|it| it.is_empty() || !matches!(touch, Touch::Edit | Touch::Uses)) => {
                let remedy =
                    "write `path::symbol` under `edit` or `uses`, for a symbol that exists; else name only the file";
                return item.reject(format!("`{text}` cannot stand here; {remedy}")).unwrap_or_default();
            }
            Ok(path) => path,
            Err(why) => return item.reject(format!("`{text}` {why}")).unwrap_or_default(),
        };
        let is_other_part = |it: &Mention| {
            let keys = [it.touch, touch].map(|touch| matches!(touch, Touch::Edit | Touch::Uses));
            keys == [true; 2] && it.symbol.as_deref() != symbol
        };
        match self.mentions.iter().find(|it| it.path == path && !is_other_part(it)).map(|earlier| earlier.touch) {
            None => self.mentions.push(Mention { touch, path, symbol: symbol.map(String::from), spot: item.spot() }),
            Some(earlier) if earlier == touch && !matches!(touch, Touch::RenameFrom | Touch::RenameTo) => {}
            Some(earlier) => {
                item.reject::<()>(format!(
                    "`{path}` is under both `{earlier}` and `{touch}`; name it once (a card may read and edit any \
                     file that it creates or renames)"
                ));
            }
        }
    }
}

fn split_name(name: &str) -> Option<(u32, String)> {
    let (stem, extension) = name.rsplit_once('.')?;
    let (digits, slug) = stem.split_once('-')?;
    let is_card = extension.eq_ignore_ascii_case("md") && !slug.is_empty() && !name.contains('/');
    let is_number = digits.len() >= 2 && digits.bytes().all(|digit| digit.is_ascii_digit());
    Some((digits.parse().ok().filter(|number| is_card && is_number && *number > 0)?, stem.to_owned()))
}

/// The path as git would list it, or what is wrong with it.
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
