//! Reducing a source file to the tokens that a compiler acts on. Unlike a fingerprint, the result errs towards showing
//! a difference.

use tree_sitter::{Node, Parser};

use crate::language::SourceLanguage;
use crate::layout::NodeContext;

/// One level of the stack in a walk over a syntax tree: a node's children, and how many of them have been visited.
struct WalkLevel<'a> {
    /// The kind of the node whose children these are.
    kind: &'a str,
    /// The children, without the comments that no tool acts on.
    children: Vec<Node<'a>>,
    /// The index of the next child to visit.
    next: usize,
}

/// Returns the file's tokens, a line for each, without formatting and without the comments that no tool acts on.
///
/// Returns `None` if that cannot be done safely: for an unknown language, a syntax error, Python, or a Go file that may
/// use cgo or have an example's output.
pub fn significant_tokens(path: &str, source: &str) -> Option<String> {
    // Python's meaning lies in its layout.
    let language = SourceLanguage::of(path).filter(|it| *it != SourceLanguage::Python)?;
    // With cgo, Go reads comments as C, and in an example it reads them as the output to expect.
    if language == SourceLanguage::Go && ["\"C\"", "utput:"].iter().any(|mark| source.contains(mark)) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let tree = parser.parse(source, None).filter(|tree| !tree.root_node().has_error())?;
    let has_macros = language == SourceLanguage::Rust && has_doc_reading_macros(source);
    let text_of = |node: Node<'_>| source.get(node.byte_range()).unwrap_or_default();
    let mut levels = vec![WalkLevel { kind: "", children: vec![tree.root_node()], next: 0 }];
    let mut tokens = String::new();
    while let Some((level, above)) = levels.split_last_mut() {
        let Some(node) = level.children.get(level.next).copied() else {
            // In JavaScript a line break can end a statement, which the tokens alone would not show.
            tokens += if level.kind.ends_with("statement") && language.is_javascript_like() { ";\n" } else { "" };
            levels.pop();
            continue;
        };
        level.next += 1;
        let kind = node.kind();
        let text = text_of(node);
        let literal = node.is_named().then(|| language.literal(kind, text)).flatten();
        if literal.is_none() && node.child_count() > 0 && !kind.ends_with("comment") {
            let counts = |it: &Node<'_>| {
                !language.is_comment_like(*it, it.kind(), source)
                    || language.is_directive_comment(text_of(*it))
                    || is_significant_doc_comment(*it, has_macros)
            };
            levels.push(WalkLevel {
                kind,
                children: node.children(&mut node.walk()).filter(counts).collect(),
                next: 0,
            });
            continue;
        }
        let before = &level.children[..level.next - 1];
        let after = &level.children[level.next..];
        let context =
            NodeContext { parent: level.kind, grandparent: above.last().map_or("", |it| it.kind), before, after };
        let groups =
            level.kind == "parenthesized_expression" && !level.children.iter().any(|it| it.kind().starts_with("jsx"));
        let is_hole = text == "," && before.last().is_none_or(|it| matches!(it.kind(), "," | "[" | "(" | "{"));
        if groups || is_hole || !language.is_optional(text, context) {
            tokens += &format!("{:?}\n", literal.unwrap_or(text.into()));
        }
    }
    Some(tokens)
}

/// Returns whether a Rust file has a derive or an attribute that could read its doc comments, as clap's does.
fn has_doc_reading_macros(source: &str) -> bool {
    /// The derives and attributes that are known not to read doc comments.
    const IGNORING_DOC_COMMENTS: &str = "Clone Copy Debug Default Deserialize Eq Hash Ord PartialEq PartialOrd \
        Serialize allow cfg derive expect ignore inline must_use non_exhaustive repr serde should_panic test";
    let words_of = |attribute: &str| match attribute.strip_prefix("derive(") {
        Some(rest) => {
            Vec::from_iter(rest.split(')').take(1).flat_map(|it| it.split(',')).map(|it| it.trim().to_owned()))
        }
        None => Vec::from_iter(attribute.split(['(', ']', ' ']).take(1).map(String::from)),
    };
    source.contains("missing_docs")
        || source
            .split("#[")
            .skip(1)
            .flat_map(words_of)
            .any(|word| !word.is_empty() && IGNORING_DOC_COMMENTS.split(' ').all(|it| it != word))
}

/// Returns whether the node is a Rust doc comment that can affect the build: a macro may read it, or it is misplaced
/// and so does not compile.
fn is_significant_doc_comment(node: Node<'_>, has_macros: bool) -> bool {
    let [is_outer, is_inner] = ["outer", "inner"].map(|marker| node.child_by_field_name(marker).is_some());
    let is_code = |it: &Node<'_>| it.is_named() && !it.is_extra() && it.kind() != "inner_attribute_item";
    (is_outer && (has_macros || !std::iter::successors(node.next_sibling(), Node::next_sibling).any(|it| is_code(&it))))
        || (is_inner && std::iter::successors(node.prev_sibling(), Node::prev_sibling).any(|it| is_code(&it)))
}

impl SourceLanguage {
    /// Returns whether a compiler, a macro or a test runner acts on the comment.
    fn is_directive_comment(self, comment: &str) -> bool {
        let marks: &[&str] = match self {
            Self::Go => &["+build", "//line "],
            Self::Java => &["\\u", "@deprecated"],
            Self::Rust | Self::CSharp | Self::Python => &[],
            _ => &["@jest-", "@vitest-", "@module-tag", "@jsx", "@ts-", "@flow", "<reference"],
        };
        marks.iter().any(|mark| comment.contains(mark))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_layout_are_left_out() {
        for (path, one, other) in [
            ("a.rs", "fn a(b: u8) -> u8 { b }", "//! m\n/// x\nfn a(\n  b: u8,\n) -> u8 {\n  /* y */ b\n}\n"),
            (
                "a.go",
                "package a\nfunc A() int { return f(1) }",
                "package a\n// A.\nfunc A() int {\n\treturn f(\n1,\n)\n}\n",
            ),
            ("a.ts", "const a = x => 'b'", "/** a */\nconst a = (x) =>\n  \"b\";\n"),
            (
                "A.java",
                "class A { int a() { return 1; } }",
                "/** A. */\r\nclass A {\r\n  int a() { return 1; } // b\r\n}",
            ),
            ("A.cs", "class A { int B() => 1; }", "/// <summary/>\nclass A\n{\n  int B() => 1;\n}"),
        ] {
            assert_eq!(significant_tokens(path, one).unwrap(), significant_tokens(path, other).unwrap(), "{path}");
        }
    }

    #[test]
    fn all_that_can_change_a_result_is_kept() {
        for (path, one, other) in [
            ("a.js", "const a = () => 1; const b = () => 2;", "const b = () => 2; const a = () => 1;"),
            ("a.js", "function a() { return b }", "function a() { return\nb }"),
            ("a.js", "(a?.b).c", "a?.b.c"),
            ("a.js", "a = [,]", "a = []"),
            ("a.js", "a()", "/** @jest-environment jsdom */ a()"),
            ("a.rs", "/// a\n#[derive(Parser)] struct A;", "/// b\n#[derive(Parser)] struct A;"),
            ("a.rs", "struct A;", "struct A;\n/// Of nothing."),
            ("a.rs", "const A: &str = \"a  b\";", "const A: &str = \"a b\";"),
            ("a.go", "package a", "//go:build no\npackage a"),
            ("A.cs", "class A { string b = @\"a  b\"; }", "class A { string b = @\"a b\"; }"),
        ] {
            assert_ne!(significant_tokens(path, one).unwrap(), significant_tokens(path, other).unwrap(), "{one}");
        }
        assert_eq!(significant_tokens("a.go", "package a\nfunc Example() {\n// Output: 1\n}"), None);
        assert_eq!(significant_tokens("a.rs", "fn a( {"), None);
    }
}
