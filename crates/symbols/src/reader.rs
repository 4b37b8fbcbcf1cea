//! Walks a syntax tree once, without recursion, since generated code can be nested to any depth.

use std::cell::OnceCell;

use tree_sitter::{Node, Parser};

use crate::language::{self, Definition, Language};
use crate::layout::Within;
use crate::outline::Token;
use crate::{Fingerprint, Lines, Outline, Symbol};

/// A symbol inside more than this many is left to the ones around it.
const DEPTH_LIMIT: usize = 16;

struct Reader<'a> {
    language: Language,
    source: &'a str,
    /// The nodes that are open, the innermost last.
    frames: Vec<Frame<'a>>,
    /// The names of the definitions among them.
    scope: Vec<String>,
    outline: Outline,
}

#[derive(Default)]
struct Frame<'a> {
    kind: &'a str,
    node: Option<Node<'a>>,
    children: OnceCell<Vec<Node<'a>>>,
    definition: Option<Definition>,
    is_local: bool,
    parts: Vec<Part>,
    /// Attributes that wait for the sibling after them.
    prefixes: Vec<Part>,
}

/// A finished node.
#[derive(Clone, Copy)]
struct Part {
    fingerprint: Fingerprint,
    line: u32,
    /// The place in the outline of the symbol that it defines.
    symbol: Option<usize>,
    is_movable: bool,
}

pub(crate) fn read(language: Language, source: &str) -> Option<Outline> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let tree = parser.parse(source, None)?;
    let frames = vec![Frame::default()];
    let scope = Vec::new();
    let outline = Outline::default();
    let mut reader = Reader { language, source, frames, scope, outline };
    let mut cursor = tree.walk();
    loop {
        if reader.enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                let whole = reader.frames.pop()?.parts.pop().map(|part| part.fingerprint).unwrap_or_default();
                return Some(Outline { whole, ..reader.outline });
            }
            reader.leave(cursor.node());
        }
    }
}

impl<'a> Reader<'a> {
    /// Says whether its children are to be read.
    fn enter(&mut self, node: Node<'a>) -> bool {
        let kind = node.kind();
        let text = self.source.get(node.byte_range()).unwrap_or_default();
        if self.language.is_remark(node, kind, self.source) {
            return false;
        }
        let literal = node.is_named().then(|| self.language.literal(kind, text)).flatten();
        if literal.is_none() && node.child_count() > 0 {
            let is_local = self.frames.last().is_some_and(|parent| parent.is_local);
            let definition =
                language::definition(node, kind, self.source, is_local).filter(|_| self.scope.len() < DEPTH_LIMIT);
            self.scope.extend(definition.as_ref().map(|it| it.name.clone()));
            let is_local = is_local || language::is_callable(kind);
            self.frames.push(Frame { kind, node: Some(node), definition, is_local, ..Frame::default() });
            return true;
        }
        let text = literal.unwrap_or(text.into());
        if !self.is_optional(node, &text) {
            let fingerprint = Fingerprint::of(text.as_bytes());
            let line = line_of(node.start_position());
            self.outline.tokens.push(Token { fingerprint, line: Some(line) });
            self.add(Part { fingerprint, line, symbol: None, is_movable: false }, kind);
        }
        false
    }

    fn is_optional(&self, node: Node<'a>, text: &str) -> bool {
        let mut frames = self.frames.iter().rev();
        let parent = frames.next();
        let grandparent = frames.next().map_or("", |frame| frame.kind);
        let children = |frame: &Frame<'a>| {
            frame
                .node
                .iter()
                .flat_map(|it| Vec::from_iter(it.children(&mut it.walk())))
                .filter(|it| !it.is_extra())
                .collect()
        };
        let siblings =
            parent.filter(|_| matches!(text, "," | ";" | "(" | ")")).map(|it| it.children.get_or_init(|| children(it)));
        let siblings = siblings.map_or(&[][..], Vec::as_slice);
        let (before, rest) = siblings.split_at(siblings.partition_point(|it| it.start_byte() < node.start_byte()));
        let parent = parent.map_or("", |frame| frame.kind);
        let after = rest.get(1..).unwrap_or_default();
        self.language.is_optional(text, Within { parent, grandparent, before, after })
    }

    fn leave(&mut self, node: Node<'_>) {
        let Some(Frame { kind, definition, mut parts, prefixes, .. }) = self.frames.pop() else { return };
        let name = definition.as_ref().map(|_| self.scope.join("."));
        self.scope.truncate(self.scope.len() - usize::from(name.is_some()));
        parts.extend(prefixes);
        let Some(first) = parts.first().copied() else { return };
        let mut defined = parts.iter().filter(|part| part.symbol.is_some());
        let last_line = line_of(node.end_position());
        let wrapped = defined.next().copied().filter(|_| language::is_wrapper(kind) && defined.next().is_none());

        let mut part = Part { symbol: None, is_movable: false, ..first };
        if parts.len() > 1 {
            let name_of =
                |part: &Part| part.symbol.filter(|_| part.is_movable).map(|it| &self.outline.symbols[it].name);
            parts.sort_by_key(name_of);
            part.fingerprint = Fingerprint::of_all(parts.iter().map(|part| part.fingerprint));
            self.outline.tokens.push(Token::END);
        }
        // Such a constant of Go has its value by its place among the others.
        if kind == "const_spec"
            && node
                .child_by_field_name("value")
                .is_none_or(|it| self.source.get(it.byte_range()).is_some_and(|it| it.contains("iota")))
        {
            let earlier = self.frames.last().and_then(|group| group.parts.last()).map(|it| it.fingerprint);
            part.fingerprint = Fingerprint::of_all(earlier.into_iter().chain([part.fingerprint]));
        }
        if let Some((name, Definition { is_movable, .. })) = name.zip(definition) {
            part = Part { symbol: Some(self.outline.symbols.len()), is_movable, ..part };
            let lines = Lines { first: part.line, last: last_line };
            self.outline.symbols.push(Symbol { name, lines, fingerprint: part.fingerprint });
        } else if let Some(Part { symbol, is_movable, .. }) = wrapped {
            part = Part { symbol, is_movable, ..part };
        }
        self.add(part, kind);
    }

    fn add(&mut self, mut part: Part, kind: &str) {
        let Some(parent) = self.frames.last_mut() else { return };
        if language::is_prefix(kind) {
            return parent.prefixes.push(part);
        }
        if let Some(first) = parent.prefixes.first().copied() {
            let fingerprint = Fingerprint::of_all(parent.prefixes.drain(..).chain([part]).map(|it| it.fingerprint));
            part = Part { fingerprint, line: first.line, ..part };
        }
        if let Some(symbol) = part.symbol.and_then(|place| self.outline.symbols.get_mut(place)) {
            symbol.fingerprint = part.fingerprint;
            symbol.lines.first = part.line;
        }
        parent.parts.push(part);
    }
}

fn line_of(point: tree_sitter::Point) -> u32 {
    u32::try_from(point.row + 1).unwrap_or(u32::MAX)
}
