//! What a formatter may add, drop or respell, without changing what the code means.

use std::borrow::Cow;

use tree_sitter::Node;

use crate::language::SourceLanguage;

/// The surroundings of a node in a syntax tree: the kinds of its parent and grandparent, and its siblings. They decide
/// whether a piece of punctuation is optional.
#[derive(Clone, Copy)]
pub(crate) struct NodeContext<'a> {
    pub parent: &'a str,
    pub grandparent: &'a str,
    /// The siblings before the node, without comments. They are passed in, since asking a node for them takes time in
    /// proportion to its depth.
    pub before: &'a [Node<'a>],
    /// The siblings after the node, without comments.
    pub after: &'a [Node<'a>],
}

impl SourceLanguage {
    /// Returns whether the node is there only for people to read, such as a comment, a docstring or a C# region. Go's
    /// directives do not count.
    pub(crate) fn is_comment_like(self, node: Node<'_>, kind: &str, source: &str) -> bool {
        let is_plain_string = |child: Node<'_>| {
            child.kind() == "string" && !source.get(child.byte_range()).is_some_and(|it| it.starts_with(['f', 'F']))
        };
        let is_region = |node: Node<'_>| matches!(node.kind(), "preproc_region" | "preproc_endregion");
        let is_docstring = || node.child_count() == 1 && node.child(0).is_some_and(is_plain_string);
        let text = source.get(node.byte_range()).unwrap_or_default();
        let is_directive = self == Self::Go && (text.starts_with("//go:") || text.starts_with("//export "));
        let holds_only_comments = || node.named_children(&mut node.walk()).all(|child| child.is_extra());
        (node.is_named() && kind.ends_with("comment") && !is_directive)
            || (kind == "jsx_expression" && holds_only_comments())
            || kind == "line_continuation"
            || is_region(node)
            || (kind == "#" && node.next_sibling().is_some_and(is_region))
            || (self == Self::Python && kind == "expression_statement" && is_docstring())
    }

    /// Returns whether the token `text` is punctuation that says nothing beyond the tree's shape, such as a trailing
    /// comma.
    pub(crate) fn is_optional(self, text: &str, context: NodeContext<'_>) -> bool {
        let parent = context.parent;
        match text {
            "(" | ")" if matches!(parent, "tuple" | "tuple_pattern") && self == Self::Python => {
                context.before.len() + context.after.len() > 1
            }
            "(" | ")" => {
                matches!(parent, "parenthesized_expression" | "import_from_statement" | "with_clause")
                    || (self.is_javascript_like() && parent == "formal_parameters")
            }
            "{" | "}" => parent == "block" && matches!(context.grandparent, "match_arm" | "closure_expression"),
            "|" => parent == "union_type",
            "," if matches!(parent, "object_type" | "interface_body") => true,
            "," => {
                let next = context.after.first();
                // In these places a lone comma makes a tuple of one element.
                let can_count = match self {
                    Self::Python => {
                        matches!(parent, "expression_list" | "pattern_list" | "subscript" | "tuple" | "tuple_pattern")
                    }
                    _ => {
                        (parent, context.grandparent) == ("token_tree", "token_tree")
                            && next.is_some_and(|it| it.kind() == ")")
                    }
                };
                next.is_none_or(|next| matches!(next.kind(), ")" | "]" | "}" | ">"))
                    && parent != "array_rank_specifier"
                    && (!can_count || context.before.iter().any(|it| it.kind() == ","))
            }
            ";" if self == Self::Rust => context.before.last().is_some_and(|it| {
                matches!(it.kind(), "return_expression" | "break_expression" | "continue_expression")
            }),
            ";" => {
                (self.is_javascript_like() || matches!(self, Self::Python | Self::Go))
                    && !matches!(parent, "for_statement" | "for_clause" | "empty_statement")
            }
            _ => text.trim().is_empty(),
        }
    }

    /// Returns the normalised text of a literal, which counts as one token whatever nodes it has inside. Returns `None`
    /// if a node of this kind is not treated as one.
    pub(crate) fn literal<'a>(self, kind: &str, text: &'a str) -> Option<Cow<'a, str>> {
        match kind {
            "string" if self == Self::Python || self.is_javascript_like() => {
                Some(requoted(text).map_or(text.into(), Cow::from))
            }
            // Space at an end counts, unless it holds a line break.
            "jsx_text" => {
                let kept = |space: &str| if space.is_empty() || space.contains('\n') { "" } else { " " };
                let before = kept(text.strip_suffix(text.trim_start()).unwrap_or_default());
                let after = kept(text.strip_prefix(text.trim_end()).unwrap_or_default());
                Some(format!("{before}{}{after}", text.split_whitespace().collect::<Vec<_>>().join(" ")).into())
            }
            "integer" | "float" | "number" => Some(text.to_lowercase().into()),
            "template_string" | "regex" | "interpolated_string_expression" => Some(text.into()),
            _ => (kind.ends_with("string_literal") || kind == "character_literal").then(|| text.into()),
        }
    }
}

/// Returns a string literal in a form that is the same for single and double quotes, or `None` if it is not quoted.
fn requoted(text: &str) -> Option<String> {
    let (prefix, quoted) = text.split_at(text.find(['"', '\''])?);
    let quotes = quoted.get(..if quoted.starts_with("\"\"\"") || quoted.starts_with("'''") { 3 } else { 1 })?;
    let content = quoted.strip_prefix(quotes)?.strip_suffix(quotes)?;
    let prefix = prefix.to_lowercase().replace('u', "");
    if prefix.contains('r') {
        return Some(format!("{prefix}\"{content}"));
    }
    let parts = content.split("\\\\").map(|part| part.replace("\\\"", "\"").replace("\\'", "'"));
    Some(format!("{prefix}\"{}", parts.collect::<Vec<_>>().join("\\\\")))
}
