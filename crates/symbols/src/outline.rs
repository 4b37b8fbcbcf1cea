use std::collections::BTreeSet;
use std::fmt;

use crate::language::Language;
use crate::{Fingerprint, are_nested, dotted, reader};

/// What is known of one file's code.
#[derive(Debug, Default)]
pub struct Outline {
    /// Functions and types may change places without changing it.
    pub whole: Fingerprint,
    /// Each after those inside it. Overloads, and a Rust type's `impl` blocks, have the same name.
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) tokens: Vec<Token>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Symbol {
    /// With the names of the symbols around it, as in `Cart.total`.
    pub name: String,
    pub lines: Lines,
    pub fingerprint: Fingerprint,
}

/// From 1, and with the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lines {
    pub first: u32,
    pub last: u32,
}

/// A run of tokens, which can be found again wherever it has gone in its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stretch {
    length: usize,
    sum: u64,
    /// How often the file had it. With fewer, one has changed, and no other may pass for it.
    copies: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unfound {
    /// With the names that there are.
    Absent(Vec<String>),
    /// With those that end so.
    Ambiguous(Vec<String>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token {
    pub fingerprint: Fingerprint,
    /// `None` for [`Token::END`].
    pub line: Option<u32>,
}

/// Any odd number does for a rolling sum.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

impl Token {
    /// Closes a node, so that indentation counts where it has a meaning.
    pub const END: Self = Self { fingerprint: Fingerprint(1), line: None };
}

impl Outline {
    /// `path` tells the language.
    pub fn of(path: &str, text: &str) -> Self {
        Language::of(path).and_then(|language| reader::read(language, text)).unwrap_or_else(|| {
            let lines = text.lines().map(str::trim_end).zip(1..).filter(|(line, _)| !line.is_empty());
            let tokens: Vec<_> =
                lines.map(|(text, line)| Token { fingerprint: Fingerprint::of(text), line: Some(line) }).collect();
            Self { whole: Fingerprint::of_all(tokens.iter().map(|it| it.fingerprint)), symbols: Vec::new(), tokens }
        })
    }

    /// All definitions of exactly this name, as one.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        let mut all: Vec<&Symbol> = self.symbols.iter().filter(|symbol| symbol.name == name).collect();
        let first = all.iter().map(|it| it.lines.first).min()?;
        let last = all.iter().map(|it| it.lines.last).max()?;
        all.sort_by_key(|symbol| symbol.fingerprint);
        let fingerprint = Fingerprint::of_all(all.iter().map(|symbol| symbol.fingerprint));
        Some(Symbol { name: name.to_owned(), lines: Lines { first, last }, fingerprint })
    }

    /// The symbol that a person means: the one of that name, or else the only one whose name ends so.
    pub fn find(&self, typed: &str) -> Result<Symbol, Unfound> {
        let name = dotted(typed);
        self.symbol(&name).map_or_else(|| self.ending_in(&name), Ok)
    }

    fn ending_in(&self, name: &str) -> Result<Symbol, Unfound> {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        match &Vec::from_iter(self.names().filter(|it| it.ends_with(&format!(".{name}"))))[..] {
            [] => Err(Unfound::Absent(owned(&Vec::from_iter(self.names())))),
            [only] if let Some(symbol) = self.symbol(only) => Ok(symbol),
            several => Err(Unfound::Ambiguous(owned(several))),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        BTreeSet::from_iter(self.symbols.iter().map(|symbol| symbol.name.as_str())).into_iter()
    }

    /// The innermost symbols that are new or changed here, in the order of their names.
    pub fn changed_since(&self, old: &Self) -> Vec<String> {
        let known = BTreeSet::from_iter(old.symbols.iter().map(|symbol| (&symbol.name, symbol.fingerprint)));
        let changed = self.symbols.iter().filter(|symbol| !known.contains(&(&symbol.name, symbol.fingerprint)));
        let names = Vec::from_iter(BTreeSet::from_iter(changed.map(|symbol| symbol.name.as_str())));
        let is_innermost = |place: &usize| names.get(place + 1).is_none_or(|next| !are_nested(names[*place], next));
        (0..names.len()).filter(is_innermost).map(|place| names[place].to_owned()).collect()
    }

    /// `None` if the lines hold no code.
    pub fn stretch(&self, lines: Lines) -> Option<Stretch> {
        let is_inside = |token: &Token| token.line.is_some_and(|line| (lines.first..=lines.last).contains(&line));
        let tokens = &self.tokens[self.tokens.iter().position(is_inside)?..=self.tokens.iter().rposition(is_inside)?];
        let stretch = Stretch { length: tokens.len(), sum: tokens.iter().fold(0, rolled), copies: 1 };
        Some(Stretch { copies: self.places_of(stretch)?.len(), ..stretch })
    }

    /// Where the stretch is now; of several places, the nearest to the line `near`.
    pub fn lines_of(&self, stretch: Stretch, near: u32) -> Option<Lines> {
        let places = self.places_of(stretch).filter(|places| places.len() >= stretch.copies)?;
        places.into_iter().min_by_key(|lines| lines.first.abs_diff(near))
    }

    fn places_of(&self, stretch: Stretch) -> Option<Vec<Lines>> {
        let (first, rest) = self.tokens.split_at_checked(stretch.length).filter(|_| stretch.length > 0)?;
        let weight = BASE.wrapping_pow(u32::try_from(stretch.length).ok()?);
        let mut sums = vec![first.iter().fold(0, rolled)];
        for (place, (old, new)) in self.tokens.iter().zip(rest).enumerate() {
            sums.push(rolled(sums[place], new).wrapping_sub(old.fingerprint.0.wrapping_mul(weight)));
        }
        let matches = self.tokens.windows(stretch.length).zip(sums).filter(|(_, sum)| *sum == stretch.sum);
        let lines =
            matches.filter_map(|(tokens, _)| Some(Lines { first: tokens.first()?.line?, last: tokens.last()?.line? }));
        Some(lines.collect())
    }
}

fn rolled(sum: u64, token: &Token) -> u64 {
    sum.wrapping_mul(BASE).wrapping_add(token.fingerprint.0)
}

impl Lines {
    /// `10-20`, or `10`.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let lines = Self { first: first.trim().parse().ok()?, last: last.trim().parse().ok()? };
        (1..=lines.last).contains(&lines.first).then_some(lines)
    }

    pub fn overlap(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.first, self.last)
    }
}

impl Stretch {
    pub fn parse(text: &str) -> Option<Self> {
        let [sum, length, copies] = *text.split('/').collect::<Vec<_>>() else { return None };
        Some(Self {
            length: length.parse().ok()?,
            sum: u64::from_str_radix(sum, 16).ok()?,
            copies: copies.parse().ok()?,
        })
    }
}

impl fmt::Display for Stretch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}/{}/{}", self.sum, self.length, self.copies)
    }
}
