//! The places in a source file at which a new statement would be the first to run.

use tree_sitter::{Node, Parser, Tree};

use crate::language::Language;

/// Where a statement can be put that runs as a Python or JavaScript module is loaded.
#[derive(Debug, PartialEq, Eq)]
pub enum ModuleStart {
    /// The offset of the end of the line on which its imports, its docstring or its directives end.
    After(usize),
    /// The offset of the start of its first statement, or of the comments that belong to that.
    Before(usize),
}

/// The inside of a function of Rust, Java or C#.
#[derive(Debug, PartialEq, Eq)]
pub struct BodyStart {
    /// Just behind the opening brace.
    pub offset: usize,
    /// The white space at the start of the line on which the body's first statement stands.
    pub indentation: String,
}

/// `None` for a file in no known language. `path` tells the language.
pub fn module_start(path: &str, text: &str) -> Option<ModuleStart> {
    let tree = parse(path, text)?;
    let nodes = Vec::from_iter(tree.root_node().named_children(&mut tree.walk()));
    let first_statement = nodes.iter().position(|node| !is_remark(*node));
    let is_text = |node: Node<'_>| {
        node.kind() == "expression_statement" && node.named_child(0).is_some_and(|it| it.kind().ends_with("string"))
    };
    let opening_texts = nodes.iter().filter(|node| !is_remark(**node)).take_while(|node| is_text(**node));
    let imports = nodes.iter().take_while(|node| !is_definition(**node)).filter(|node| node.kind().contains("import"));
    if let Some(end) = opening_texts.chain(imports).map(Node::end_byte).max() {
        let rest_of_the_line = text.get(end..)?.find(['\r', '\n']);
        return Some(ModuleStart::After(rest_of_the_line.map_or(text.len(), |length| end + length)));
    }
    let Some(first) = first_statement else { return Some(ModuleStart::After(text.trim_end().len())) };
    let mut start = *nodes.get(first)?;
    for remark in nodes.get(..first)?.iter().rev() {
        let is_attached = remark.end_position().row + 1 == start.start_position().row;
        let must_stay_on_top =
            text.get(remark.byte_range()).is_some_and(|it| it.starts_with("#!") || it.contains("coding"));
        if !is_attached || must_stay_on_top {
            break;
        }
        start = *remark;
    }
    Some(ModuleStart::Before(start.start_byte()))
}

/// Those of the functions that are no tests and run no earlier than the program does, in the order of the text.
pub fn body_starts(path: &str, text: &str) -> Vec<BodyStart> {
    let Some(tree) = parse(path, text) else { return Vec::new() };
    let mut starts = Vec::new();
    let mut unvisited = vec![tree.root_node()];
    while let Some(node) = unvisited.pop() {
        let mut is_marked_as_a_test = false;
        for child in node.named_children(&mut node.walk()).filter(|child| !is_remark(*child)) {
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

fn body_start(function: Node<'_>, text: &str) -> Option<BodyStart> {
    let body = function.child_by_field_name("body").filter(|body| body.kind() != "arrow_expression_clause")?;
    let first = body.named_children(&mut body.walk()).find(|child| !is_remark(*child))?;
    let heading = text.get(function.start_byte()..function.child_by_field_name("name")?.start_byte())?;
    let is_const = heading.split_whitespace().any(|word| word == "const");
    if is_const || matches!(first.kind(), "inner_attribute_item" | "explicit_constructor_invocation") {
        return None;
    }
    let line = text.get(..first.start_byte())?.rsplit('\n').next()?;
    let indentation = String::from_iter(line.chars().take_while(|letter| letter.is_whitespace()));
    Some(BodyStart { offset: body.start_byte() + 1, indentation })
}

fn marks_a_test(attribute: &str) -> bool {
    let mut words = attribute.split(|letter: char| !letter.is_alphanumeric());
    words.any(|word| word.ends_with("test")) && !attribute.contains("not(") && !attribute.contains("cfg_attr")
}

fn is_remark(node: Node<'_>) -> bool {
    node.kind().contains("comment") || node.kind() == "hash_bang_line"
}

fn is_definition(node: Node<'_>) -> bool {
    node.kind().ends_with("_definition")
}

fn parse(path: &str, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&Language::of(path)?.grammar()).ok()?;
    parser.parse(text, None)
}
