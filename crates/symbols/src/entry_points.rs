//! Finding the places in a source file at which an inserted statement would be the first to run.

use tree_sitter::{Node, Parser, Tree};

use crate::language::SourceLanguage;

/// The place in a Python or JavaScript file at which to insert a statement so that it runs when the module is loaded.
#[derive(Debug, PartialEq, Eq)]
pub enum ModuleStart {
    /// Insert after this byte offset: the end of the line on which the imports, the docstring or the directives end, or
    /// the end of a file without statements.
    After(usize),
    /// Insert before this byte offset: the start of the first statement, or of the comments that belong to it.
    Before(usize),
}

/// The place in a Rust, Java or C# function at which to insert a statement so that it runs first when the function is
/// called.
#[derive(Debug, PartialEq, Eq)]
pub struct BodyStart {
    /// The byte offset just after the body's opening brace.
    pub offset: usize,
    /// The white space at the start of the line on which the body's first statement stands.
    pub indentation: String,
}

/// Returns where to insert a statement into the module `text`. The extension of `path` tells the language; for an
/// unknown one, the result is `None`.
pub fn module_start(path: &str, text: &str) -> Option<ModuleStart> {
    let tree = parse(path, text)?;
    let nodes = Vec::from_iter(tree.root_node().named_children(&mut tree.walk()));
    let first_statement = nodes.iter().position(|node| !is_comment_like(*node));
    let is_text = |node: Node<'_>| {
        node.kind() == "expression_statement" && node.named_child(0).is_some_and(|it| it.kind().ends_with("string"))
    };
    let opening_texts = nodes.iter().filter(|node| !is_comment_like(**node)).take_while(|node| is_text(**node));
    let imports = nodes.iter().take_while(|node| !is_definition(**node)).filter(|node| node.kind().contains("import"));
    if let Some(end) = opening_texts.chain(imports).map(Node::end_byte).max() {
        let rest_of_the_line = text.get(end..)?.find(['\r', '\n']);
        return Some(ModuleStart::After(rest_of_the_line.map_or(text.len(), |length| end + length)));
    }
    let Some(first) = first_statement else { return Some(ModuleStart::After(text.trim_end().len())) };
    let mut start = *nodes.get(first)?;
    for comment in nodes.get(..first)?.iter().rev() {
        let is_attached = comment.end_position().row + 1 == start.start_position().row;
        let must_stay_on_top =
            text.get(comment.byte_range()).is_some_and(|it| it.starts_with("#!") || it.contains("coding"));
        if !is_attached || must_stay_on_top {
            break;
        }
        start = *comment;
    }
    Some(ModuleStart::Before(start.start_byte()))
}

/// Returns where to insert a statement into each function of `text`, in the order of the text. Rust's tests are left
/// out, and so are `const` functions, which may run at compile time.
pub fn body_starts(path: &str, text: &str) -> Vec<BodyStart> {
    let Some(tree) = parse(path, text) else { return Vec::new() };
    let mut starts = Vec::new();
    let mut unvisited = vec![tree.root_node()];
    while let Some(node) = unvisited.pop() {
        let mut is_marked_as_a_test = false;
        for child in node.named_children(&mut node.walk()).filter(|child| !is_comment_like(*child)) {
            if child.kind() == "attribute_item" {
                is_marked_as_a_test |= text.get(child.byte_range()).is_some_and(marks_a_test);
            } else if std::mem::take(&mut is_marked_as_a_test) {
                continue;
            } else if matches!(child.kind(), "function_item" | "method_declaration" | "constructor_declaration") {
                starts.extend(body_start(child, text));
            } else {
                unvisited.push(child);
            }
        }
    }
    starts.sort_by_key(|start| start.offset);
    starts
}

/// Returns `None` if the function is `const`, has no statement, or starts with something that must stay first.
fn body_start(function: Node<'_>, text: &str) -> Option<BodyStart> {
    let body = function.child_by_field_name("body").filter(|body| body.kind() != "arrow_expression_clause")?;
    let first = body.named_children(&mut body.walk()).find(|child| !is_comment_like(*child))?;
    let heading = text.get(function.start_byte()..function.child_by_field_name("name")?.start_byte())?;
    let is_const = heading.split_whitespace().any(|word| word == "const");
    if is_const || matches!(first.kind(), "inner_attribute_item" | "explicit_constructor_invocation") {
        return None;
    }
    let line = text.get(..first.start_byte())?.rsplit('\n').next()?;
    let indentation = String::from_iter(line.chars().take_while(|letter| letter.is_whitespace()));
    Some(BodyStart { offset: body.start_byte() + 1, indentation })
}

/// Returns whether a Rust attribute marks test code, as `#[test]` and `#[cfg(test)]` do.
fn marks_a_test(attribute: &str) -> bool {
    let mut words = attribute.split(|letter: char| !letter.is_alphanumeric());
    words.any(|word| word.ends_with("test")) && !attribute.contains("not(") && !attribute.contains("cfg_attr")
}

fn is_comment_like(node: Node<'_>) -> bool {
    node.kind().contains("comment") || node.kind() == "hash_bang_line"
}

fn is_definition(node: Node<'_>) -> bool {
    node.kind().ends_with("_definition")
}

fn parse(path: &str, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&SourceLanguage::of(path)?.grammar()).ok()?;
    parser.parse(text, None)
}
