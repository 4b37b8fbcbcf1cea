//! The outline of a source file, and looking up symbols and runs of tokens in it.

use std::collections::BTreeSet;
use std::fmt;

use crate::{Fingerprint, are_nested, dotted_name};

/// The symbols that one source file defines, with fingerprints of them and of the whole file. It is used to find a
/// piece of code again in a later version, and to tell whether it has changed.
#[derive(Debug, Default)]
pub struct FileOutline {
    /// The fingerprint of the whole file. Functions and types may change places without changing it.
    pub whole: Fingerprint,
    /// The definitions, each after those inside it. Overloads, and a Rust type's `impl` blocks, have the same name.
    pub(crate) symbols: Vec<Symbol>,
    /// The file's tokens in order, without comments and optional punctuation.
    pub(crate) tokens: Vec<SourceToken>,
}

/// A named definition in a source file, such as a function, a type or a constant, with its lines and the fingerprint of
/// its code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Symbol {
    /// The name, after those of the symbols around it, as in `Cart.total`.
    pub name: String,
    pub lines: LineRange,
    pub fingerprint: Fingerprint,
}

/// A range of lines in a file. Lines count from 1, and the last one is included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LineRange {
    pub first: u32,
    pub last: u32,
}

/// The hash and the length of a run of consecutive tokens, by which a range of lines can be found again after it has
/// moved within its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenRun {
    /// The number of tokens.
    length: usize,
    /// The rolling hash of the tokens.
    sum: u64,
    /// How often the run occurred in the file. If it occurs less often later, one copy has changed, and no other may be
    /// taken for it.
    copies: usize,
}

/// The reason why a name does not identify one symbol in a file: no symbol matches it, or several do.
#[derive(Debug, PartialEq, Eq)]
pub enum SymbolLookupError {
    /// No symbol matches. The list has the names of all symbols in the file.
    Absent(Vec<String>),
    /// Several symbols have names that end in the given one. The list has those names.
    Ambiguous(Vec<String>),
}

/// One token of a source file, as its fingerprint and its line. In a file of an unknown language, each non-blank line
/// is a token.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SourceToken {
    pub fingerprint: Fingerprint,
    /// The line on which the token starts; `None` for [`SourceToken::END`].
    pub line: Option<u32>,
}

/// The multiplier of the rolling hash. Any odd number would do.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

impl SourceToken {
    /// The token that marks the end of a syntax node, so that indentation counts where it has a meaning.
    pub const END: Self = Self { fingerprint: Fingerprint(1), line: None };
}

impl FileOutline {
    /// Returns the symbol with exactly this name. Several definitions of the name, such as overloads, are merged into
    /// one.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        let mut all: Vec<&Symbol> = self.symbols.iter().filter(|symbol| symbol.name == name).collect();
        let first = all.iter().map(|it| it.lines.first).min()?;
        let last = all.iter().map(|it| it.lines.last).max()?;
        all.sort_by_key(|symbol| symbol.fingerprint);
        let fingerprint = Fingerprint::of_all(all.iter().map(|symbol| symbol.fingerprint));
        Some(Symbol { name: name.to_owned(), lines: LineRange { first, last }, fingerprint })
    }

    /// Returns the symbol that a person means by `typed`: the one of that name, or else the only one whose name ends in
    /// it.
    pub fn find(&self, typed: &str) -> Result<Symbol, SymbolLookupError> {
        let name = dotted_name(typed);
        self.symbol(&name).map_or_else(|| self.ending_in(&name), Ok)
    }

    /// Returns the only symbol whose name ends in a dot and `name`.
    fn ending_in(&self, name: &str) -> Result<Symbol, SymbolLookupError> {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        match &Vec::from_iter(self.names().filter(|it| it.ends_with(&format!(".{name}"))))[..] {
            [] => Err(SymbolLookupError::Absent(owned(&Vec::from_iter(self.names())))),
            [only] if let Some(symbol) = self.symbol(only) => Ok(symbol),
            several => Err(SymbolLookupError::Ambiguous(owned(several))),
        }
    }

    /// Returns the symbols' names, sorted and without duplicates.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        BTreeSet::from_iter(self.symbols.iter().map(|symbol| symbol.name.as_str())).into_iter()
    }

    /// Returns the sorted names of the innermost symbols that are new or changed compared with `old`.
    pub fn changed_since(&self, old: &Self) -> Vec<String> {
        let known = BTreeSet::from_iter(old.symbols.iter().map(|symbol| (&symbol.name, symbol.fingerprint)));
        let changed = self.symbols.iter().filter(|symbol| !known.contains(&(&symbol.name, symbol.fingerprint)));
        let names = Vec::from_iter(BTreeSet::from_iter(changed.map(|symbol| symbol.name.as_str())));
        let is_innermost = |place: &usize| names.get(place + 1).is_none_or(|next| !are_nested(names[*place], next));
        (0..names.len()).filter(is_innermost).map(|place| names[place].to_owned()).collect()
    }

    /// Returns the run of tokens on `lines`, or `None` if they hold no code.
    pub fn token_run(&self, lines: LineRange) -> Option<TokenRun> {
        let is_inside = |token: &SourceToken| token.line.is_some_and(|line| (lines.first..=lines.last).contains(&line));
        let tokens = &self.tokens[self.tokens.iter().position(is_inside)?..=self.tokens.iter().rposition(is_inside)?];
        let run = TokenRun { length: tokens.len(), sum: tokens.iter().fold(0, rolling_hash), copies: 1 };
        Some(TokenRun { copies: self.places_of(run)?.len(), ..run })
    }

    /// Returns the lines on which `run` is in this file; of several places, the nearest to the line `near`. Returns
    /// `None` if the file has fewer copies of the run than it had.
    pub fn lines_of(&self, run: TokenRun, near: u32) -> Option<LineRange> {
        let places = self.places_of(run).filter(|places| places.len() >= run.copies)?;
        places.into_iter().min_by_key(|lines| lines.first.abs_diff(near))
    }

    /// Returns every place at which `run` occurs, or `None` if the run is empty or longer than the file.
    fn places_of(&self, run: TokenRun) -> Option<Vec<LineRange>> {
        let (first, rest) = self.tokens.split_at_checked(run.length).filter(|_| run.length > 0)?;
        let weight = BASE.wrapping_pow(u32::try_from(run.length).ok()?);
        let mut sums = vec![first.iter().fold(0, rolling_hash)];
        for (place, (old, new)) in self.tokens.iter().zip(rest).enumerate() {
            sums.push(rolling_hash(sums[place], new).wrapping_sub(old.fingerprint.0.wrapping_mul(weight)));
        }
        let matches = self.tokens.windows(run.length).zip(sums).filter(|(_, sum)| *sum == run.sum);
        let lines = matches
            .filter_map(|(tokens, _)| Some(LineRange { first: tokens.first()?.line?, last: tokens.last()?.line? }));
        Some(lines.collect())
    }
}

/// Returns the rolling hash `sum` with `token` appended.
fn rolling_hash(sum: u64, token: &SourceToken) -> u64 {
    sum.wrapping_mul(BASE).wrapping_add(token.fingerprint.0)
}

impl LineRange {
    /// Parses `10-20`, or `10` for a single line. Returns `None` for any other text, a line 0 or a reversed range.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let lines = Self { first: first.trim().parse().ok()?, last: last.trim().parse().ok()? };
        (1..=lines.last).contains(&lines.first).then_some(lines)
    }

    /// Returns whether the two ranges have a line in common.
    pub fn overlap(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

impl fmt::Display for LineRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.first, self.last)
    }
}

impl TokenRun {
    /// Parses the form in which a run is displayed: `HASH/LENGTH/COPIES`.
    pub fn parse(text: &str) -> Option<Self> {
        let [sum, length, copies] = *text.split('/').collect::<Vec<_>>() else { return None };
        Some(Self {
            length: length.parse().ok()?,
            sum: u64::from_str_radix(sum, 16).ok()?,
            copies: copies.parse().ok()?,
        })
    }
}

impl fmt::Display for TokenRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}/{}/{}", self.sum, self.length, self.copies)
    }
}
