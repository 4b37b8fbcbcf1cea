//! Building a file's outline in one walk over its syntax tree. The walk does not recurse, since generated code can be
//! nested to any depth.

use std::cell::OnceCell;

use tree_sitter::{Node, Parser};

use crate::language::{self, NodeDefinition, SourceLanguage};
use crate::layout::NodeContext;
use crate::outline::SourceToken;
use crate::{FileOutline, Fingerprint, LineRange, Symbol};

/// The deepest nesting of symbols. A deeper definition counts only as part of the symbols around it.
const DEPTH_LIMIT: usize = 16;

/// The state of a walk over a file's syntax tree that collects its symbols and tokens into a [`FileOutline`].
struct OutlineBuilder<'a> {
    language: SourceLanguage,
    source: &'a str,
    /// The nodes that the walk has entered and not yet left, the innermost last.
    open_nodes: Vec<OpenNode<'a>>,
    /// The names of the definitions among the open nodes.
    scope: Vec<String>,
    outline: FileOutline,
}

/// A syntax node that the walk has entered and not yet left, with what has been collected from its children so far.
#[derive(Default)]
struct OpenNode<'a> {
    kind: &'a str,
    /// `None` for the entry at the bottom of the stack, which collects the root.
    node: Option<Node<'a>>,
    /// The node's children without comments, listed when they are first needed.
    children: OnceCell<Vec<Node<'a>>>,
    definition: Option<NodeDefinition>,
    /// Whether the node is a function or inside one, so that variables in it are no symbols.
    is_local: bool,
    /// The children that have been read.
    parts: Vec<FinishedNode>,
    /// The attributes and decorators that wait for the sibling after them.
    prefixes: Vec<FinishedNode>,
}

/// The summary of a syntax node that has been read to its end: its fingerprint, its first line, and the symbol that it
/// defines.
#[derive(Clone, Copy)]
struct FinishedNode {
    fingerprint: Fingerprint,
    line: u32,
    /// The index, among the outline's symbols, of the one that the node defines.
    symbol: Option<usize>,
    /// Whether the node can change places with its siblings without changing its parent's fingerprint.
    is_movable: bool,
}

impl FileOutline {
    /// Parses `text`, in the language that the extension of `path` stands for. In an unknown language there are no
    /// symbols.
    pub fn of(path: &str, text: &str) -> Self {
        SourceLanguage::of(path).and_then(|language| read(language, text)).unwrap_or_else(|| {
            let lines = text.lines().map(str::trim_end).zip(1..).filter(|(line, _)| !line.is_empty());
            let tokens: Vec<_> = lines
                .map(|(text, line)| SourceToken { fingerprint: Fingerprint::of(text), line: Some(line) })
                .collect();
            Self { whole: Fingerprint::of_all(tokens.iter().map(|it| it.fingerprint)), symbols: Vec::new(), tokens }
        })
    }
}

/// Builds the outline of `source`. Returns `None` if tree-sitter gives no tree.
fn read(language: SourceLanguage, source: &str) -> Option<FileOutline> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let tree = parser.parse(source, None)?;
    let open_nodes = vec![OpenNode::default()];
    let scope = Vec::new();
    let outline = FileOutline::default();
    let mut builder = OutlineBuilder { language, source, open_nodes, scope, outline };
    let mut cursor = tree.walk();
    loop {
        if builder.enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                let whole = builder.open_nodes.pop()?.parts.pop().map(|part| part.fingerprint).unwrap_or_default();
                return Some(FileOutline { whole, ..builder.outline });
            }
            builder.leave(cursor.node());
        }
    }
}

impl<'a> OutlineBuilder<'a> {
    /// Starts on `node`: skips a comment, adds a token, or opens an inner node. Returns whether its children are to be
    /// read.
    fn enter(&mut self, node: Node<'a>) -> bool {
        let kind = node.kind();
        let text = self.source.get(node.byte_range()).unwrap_or_default();
        if self.language.is_comment_like(node, kind, self.source) {
            return false;
        }
        let literal = node.is_named().then(|| self.language.literal(kind, text)).flatten();
        if literal.is_none() && node.child_count() > 0 {
            let is_local = self.open_nodes.last().is_some_and(|parent| parent.is_local);
            let definition =
                language::definition(node, kind, self.source, is_local).filter(|_| self.scope.len() < DEPTH_LIMIT);
            self.scope.extend(definition.as_ref().map(|it| it.name.clone()));
            let is_local = is_local || language::is_callable(kind);
            self.open_nodes.push(OpenNode { kind, node: Some(node), definition, is_local, ..OpenNode::default() });
            return true;
        }
        let text = literal.unwrap_or(text.into());
        if !self.is_optional(node, &text) {
            let fingerprint = Fingerprint::of(text.as_bytes());
            let line = line_of(node.start_position());
            self.outline.tokens.push(SourceToken { fingerprint, line: Some(line) });
            self.add(FinishedNode { fingerprint, line, symbol: None, is_movable: false }, kind);
        }
        false
    }

    /// Returns whether `node`, a token with this text, is punctuation that a formatter may add or drop.
    fn is_optional(&self, node: Node<'a>, text: &str) -> bool {
        let mut open_nodes = self.open_nodes.iter().rev();
        let parent = open_nodes.next();
        let grandparent = open_nodes.next().map_or("", |open| open.kind);
        let children = |open: &OpenNode<'a>| {
            open.node
                .iter()
                .flat_map(|it| Vec::from_iter(it.children(&mut it.walk())))
                .filter(|it| !it.is_extra())
                .collect()
        };
        let siblings =
            parent.filter(|_| matches!(text, "," | ";" | "(" | ")")).map(|it| it.children.get_or_init(|| children(it)));
        let siblings = siblings.map_or(&[][..], Vec::as_slice);
        let (before, rest) = siblings.split_at(siblings.partition_point(|it| it.start_byte() < node.start_byte()));
        let parent = parent.map_or("", |open| open.kind);
        let after = rest.get(1..).unwrap_or_default();
        self.language.is_optional(text, NodeContext { parent, grandparent, before, after })
    }

    /// Finishes the innermost open node: computes its fingerprint, and adds the symbol that it defines to the outline.
    fn leave(&mut self, node: Node<'_>) {
        let Some(OpenNode { kind, definition, mut parts, prefixes, .. }) = self.open_nodes.pop() else { return };
        let name = definition.as_ref().map(|_| self.scope.join("."));
        self.scope.truncate(self.scope.len() - usize::from(name.is_some()));
        parts.extend(prefixes);
        let Some(first) = parts.first().copied() else { return };
        let mut defined = parts.iter().filter(|part| part.symbol.is_some());
        let last_line = line_of(node.end_position());
        let wrapped = defined.next().copied().filter(|_| language::is_wrapper(kind) && defined.next().is_none());

        let mut part = FinishedNode { symbol: None, is_movable: false, ..first };
        if parts.len() > 1 {
            let name_of =
                |part: &FinishedNode| part.symbol.filter(|_| part.is_movable).map(|it| &self.outline.symbols[it].name);
            parts.sort_by_key(name_of);
            part.fingerprint = Fingerprint::of_all(parts.iter().map(|part| part.fingerprint));
            self.outline.tokens.push(SourceToken::END);
        }
        // A Go constant with `iota`, or with no value, gets its value from its position in its group.
        if kind == "const_spec"
            && node
                .child_by_field_name("value")
                .is_none_or(|it| self.source.get(it.byte_range()).is_some_and(|it| it.contains("iota")))
        {
            let earlier = self.open_nodes.last().and_then(|group| group.parts.last()).map(|it| it.fingerprint);
            part.fingerprint = Fingerprint::of_all(earlier.into_iter().chain([part.fingerprint]));
        }
        if let Some((name, NodeDefinition { is_movable, .. })) = name.zip(definition) {
            part = FinishedNode { symbol: Some(self.outline.symbols.len()), is_movable, ..part };
            let lines = LineRange { first: part.line, last: last_line };
            self.outline.symbols.push(Symbol { name, lines, fingerprint: part.fingerprint });
        } else if let Some(FinishedNode { symbol, is_movable, .. }) = wrapped {
            part = FinishedNode { symbol, is_movable, ..part };
        }
        self.add(part, kind);
    }

    /// Adds a finished node to its parent, joined with any attributes that stood before it.
    fn add(&mut self, mut part: FinishedNode, kind: &str) {
        let Some(parent) = self.open_nodes.last_mut() else { return };
        if language::is_prefix(kind) {
            return parent.prefixes.push(part);
        }
        if let Some(first) = parent.prefixes.first().copied() {
            let fingerprint = Fingerprint::of_all(parent.prefixes.drain(..).chain([part]).map(|it| it.fingerprint));
            part = FinishedNode { fingerprint, line: first.line, ..part };
        }
        if let Some(symbol) = part.symbol.and_then(|place| self.outline.symbols.get_mut(place)) {
            symbol.fingerprint = part.fingerprint;
            symbol.lines.first = part.line;
        }
        parent.parts.push(part);
    }
}

/// Returns the line of `point`, counting from 1.
fn line_of(point: tree_sitter::Point) -> u32 {
    u32::try_from(point.row + 1).unwrap_or(u32::MAX)
}
