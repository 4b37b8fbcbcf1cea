//! All of a file that a compiler acts on. Unlike a fingerprint, it errs towards a difference.

use tree_sitter::{Node, Parser};

use crate::language::Language;
use crate::layout::Within;

struct Level<'a> {
    kind: &'a str,
    children: Vec<Node<'a>>,
    next: usize,
}

/// The file's tokens, a line for each, without comments and layout. `None` if it has no grammar, or does not parse.
pub fn essence(path: &str, source: &str) -> Option<String> {
    // Python's meaning lies in its layout.
    let language = Language::of(path).filter(|it| *it != Language::Python)?;
    // Go reads the comments of these as C, and as what an example must print.
    if language == Language::Go && ["\"C\"", "utput:"].iter().any(|mark| source.contains(mark)) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let tree = parser.parse(source, None).filter(|tree| !tree.root_node().has_error())?;
    let has_macros = language == Language::Rust && has_own_macros(source);
    let text_of = |node: Node<'_>| source.get(node.byte_range()).unwrap_or_default();
    let mut levels = vec![Level { kind: "", children: vec![tree.root_node()], next: 0 }];
    let mut essence = String::new();
    while let Some((level, above)) = levels.split_last_mut() {
        let Some(node) = level.children.get(level.next).copied() else {
            // Where a line's end closes a statement, tokens alone do not tell that.
            essence += if level.kind.ends_with("statement") && language.is_script() { ";\n" } else { "" };
            levels.pop();
            continue;
        };
        level.next += 1;
        let kind = node.kind();
        let text = text_of(node);
        let literal = node.is_named().then(|| language.literal(kind, text)).flatten();
        if literal.is_none() && node.child_count() > 0 && !kind.ends_with("comment") {
            let counts = |it: &Node<'_>| {
                !language.is_remark(*it, it.kind(), source)
                    || language.heeds(text_of(*it))
                    || is_heeded_doc(*it, has_macros)
            };
            levels.push(Level { kind, children: node.children(&mut node.walk()).filter(counts).collect(), next: 0 });
            continue;
        }
        let before = &level.children[..level.next - 1];
        let after = &level.children[level.next..];
        let within = Within { parent: level.kind, grandparent: above.last().map_or("", |it| it.kind), before, after };
        let groups =
            level.kind == "parenthesized_expression" && !level.children.iter().any(|it| it.kind().starts_with("jsx"));
        let is_hole = text == "," && before.last().is_none_or(|it| matches!(it.kind(), "," | "[" | "(" | "{"));
        if groups || is_hole || !language.is_optional(text, within) {
            essence += &format!("{:?}\n", literal.unwrap_or(text.into()));
        }
    }
    Some(essence)
}

/// Whether a Rust file has a derive or an attribute that could read its doc comments, as clap's does.
fn has_own_macros(source: &str) -> bool {
    const BLIND: &str = "Clone Copy Debug Default Deserialize Eq Hash Ord PartialEq PartialOrd Serialize allow cfg derive \
                         expect ignore inline must_use non_exhaustive repr serde should_panic test";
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
            .any(|word| !word.is_empty() && BLIND.split(' ').all(|it| it != word))
}

/// A doc comment of Rust's that documents nothing does not compile.
fn is_heeded_doc(node: Node<'_>, has_macros: bool) -> bool {
    let [is_outer, is_inner] = ["outer", "inner"].map(|marker| node.child_by_field_name(marker).is_some());
    let is_code = |it: &Node<'_>| it.is_named() && !it.is_extra() && it.kind() != "inner_attribute_item";
    (is_outer && (has_macros || !std::iter::successors(node.next_sibling(), Node::next_sibling).any(|it| is_code(&it))))
        || (is_inner && std::iter::successors(node.prev_sibling(), Node::prev_sibling).any(|it| is_code(&it)))
}

impl Language {
    /// Whether a compiler, a macro or a test runner acts on the comment.
    fn heeds(self, comment: &str) -> bool {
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
            assert_eq!(essence(path, one).unwrap(), essence(path, other).unwrap(), "{path}");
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
            assert_ne!(essence(path, one).unwrap(), essence(path, other).unwrap(), "{one}");
        }
        assert_eq!(essence("a.go", "package a\nfunc Example() {\n// Output: 1\n}"), None);
        assert_eq!(essence("a.rs", "fn a( {"), None);
    }
}
