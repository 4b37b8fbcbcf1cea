//! Syntax highlighting for the lines of a diff in the web view.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use git::{DiffLine, DiffLineKind};
use maud::{Markup, html};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::locked;

/// The longest line that is highlighted, in bytes. A longer one is generated code or data, and would be slow to parse.
const LINE_LIMIT: usize = 500;
/// The number of cached results at which the cache is emptied.
const CACHE_LIMIT: usize = 1000;

/// The CSS class for each of syntect's scopes. A token gets the class of its innermost scope that is listed.
const CLASSES: [(&str, &str); 11] = [
    ("comment", "comment"),
    ("string", "string"),
    ("constant", "constant"),
    ("keyword.operator", ""),
    ("keyword", "keyword"),
    ("storage", "keyword"),
    ("entity.name", "name"),
    ("entity.other.attribute-name", "constant"),
    ("markup.heading", "name"),
    ("markup.raw", "string"),
    ("support", "constant"),
];

/// File extensions that have no grammar here, and the extension of a language that is similar enough.
const SIMILAR_LANGUAGES: [(&[&str], &str); 3] =
    [(&["ts", "tsx", "jsx", "mjs", "cjs", "mts"], "js"), (&["kt", "swift", "dart"], "java"), (&["scss"], "css")];

/// A syntax highlighter that turns the lines of a diff into HTML, and caches the results.
#[derive(Default)]
pub(super) struct SyntaxHighlighter {
    grammars: OnceLock<SyntaxSet>,
    /// Earlier results by a hash of the lines and the path, since an open page asks for the same ones each second.
    cache: Mutex<HashMap<String, Arc<Vec<Markup>>>>,
}

/// The state of the syntax parser at one point in a file, carried from one line to the next while highlighting.
#[derive(Clone)]
struct SyntaxParser {
    state: ParseState,
    scopes: ScopeStack,
}

impl SyntaxHighlighter {
    /// Returns the HTML for each of `lines`. The extension of `path` decides the language.
    pub fn lines(&self, path: &str, lines: &[DiffLine]) -> Arc<Vec<Markup>> {
        let key = sys::text::digest(lines.iter().flat_map(|line| [line.kind.into(), line.text.as_str()]).chain([path]));
        if let Some(cached) = locked(&self.cache).get(&key) {
            return cached.clone();
        }
        let coloured = Arc::new(self.colour(path, lines));
        let mut cache = locked(&self.cache);
        if cache.len() >= CACHE_LIMIT {
            cache.clear();
        }
        cache.entry(key).or_insert(coloured).clone()
    }

    fn colour(&self, path: &str, lines: &[DiffLine]) -> Vec<Markup> {
        let grammars = self.grammars.get_or_init(SyntaxSet::load_defaults_newlines);
        let ending = path.rsplit(['/', '.']).next().unwrap_or_default();
        let ending = SIMILAR_LANGUAGES
            .iter()
            .find(|(endings, _)| endings.contains(&ending))
            .map_or(ending, |(_, similar)| similar);
        let grammar = grammars.find_syntax_by_extension(ending).unwrap_or_else(|| grammars.find_syntax_plain_text());
        let classes: Vec<_> =
            CLASSES.iter().filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, *class))).collect();
        // Removed lines are parsed with a copy of the parser, so that they cannot leave a string open for the added
        // ones.
        let mut new = SyntaxParser::of(grammar);
        let mut old = None;
        let colour = |line: &DiffLine| {
            let text = line.text.strip_suffix('\r').unwrap_or(&line.text);
            old.take_if(|_| line.kind != DiffLineKind::Removed);
            let coloured = match line.kind {
                DiffLineKind::Hunk => {
                    new = SyntaxParser::of(grammar);
                    None
                }
                DiffLineKind::Remark => None,
                DiffLineKind::Removed => old.get_or_insert_with(|| new.clone()).colour(text, grammars, &classes),
                DiffLineKind::Same | DiffLineKind::Added => new.colour(text, grammars, &classes),
            };
            html! { (coloured.unwrap_or_else(|| html! { (text) })) @if text.len() < line.text.len() { "␍" } }
        };
        lines.iter().map(colour).collect()
    }
}

impl SyntaxParser {
    fn of(grammar: &SyntaxReference) -> Self {
        Self { state: ParseState::new(grammar), scopes: ScopeStack::new() }
    }

    /// Parses the next line and returns its HTML. Returns `None` if the line is too long, or cannot be parsed.
    fn colour(&mut self, text: &str, grammars: &SyntaxSet, classes: &[(Scope, &'static str)]) -> Option<Markup> {
        let line = (text.len() <= LINE_LIMIT).then(|| format!("{text}\n"))?;
        let changes = self.state.parse_line(&line, grammars).ok()?;
        let mut tokens = Vec::<(&str, String)>::new();
        for (range, change) in ScopeRangeIterator::new(&changes, &line) {
            self.scopes.apply(change).ok()?;
            let listed = |scope: &Scope| classes.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
            let class = self.scopes.as_slice().iter().rev().find_map(listed).map_or("", |(_, class)| class);
            let token = line.get(range)?.trim_end_matches('\n');
            match tokens.last_mut().filter(|(last, _)| *last == class || token.is_empty()) {
                Some((_, text)) => *text += token,
                None => tokens.push((class, token.to_owned())),
            }
        }
        Some(html! { @for (class, text) in tokens { @if class.is_empty() { (text) } @else { b.(class) { (text) } } } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_get_classes_and_stay_text_and_a_removed_line_does_not_colour_the_next() {
        let line = |(kind, text): (DiffLineKind, &str)| DiffLine { kind, old: None, new: None, text: text.to_owned() };
        let lines = [(DiffLineKind::Removed, "/* open"), (DiffLineKind::Added, "let a = \"<b>\";\r")].map(line);
        let coloured = SyntaxHighlighter::default().lines("src/a.rs", &lines);
        assert_eq!(
            Vec::from_iter(coloured.iter().map(|line| line.0.as_str())),
            [
                r#"<b class="comment">/* open</b>"#,
                r#"<b class="keyword">let</b> a = <b class="string">&quot;&lt;b&gt;&quot;</b>;␍"#
            ]
        );
    }
}
