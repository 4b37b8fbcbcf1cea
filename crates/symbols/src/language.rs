//! The supported languages, their tree-sitter grammars, and which of their syntax nodes define a symbol.

use tree_sitter::Node;

/// The names of the supported languages, as a phrase for messages.
pub const LANGUAGES: &str = "Rust, Python, Go, TypeScript, JavaScript, Java and C#";

/// A programming language for which lyx has a tree-sitter grammar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SourceLanguage {
    Rust,
    Python,
    Go,
    TypeScript,
    Tsx,
    JavaScript,
    Java,
    CSharp,
}

/// The name that one syntax node defines, such as a function's or a type's, and whether its position matters.
pub(crate) struct NodeDefinition {
    /// The name, without those of the definitions around it.
    pub name: String,
    /// Whether it can change places with its siblings and mean the same. The order of fields or variables may matter.
    pub is_movable: bool,
}

/// Returns whether the extension of `path` is that of a supported language.
pub fn has_symbols(path: &str) -> bool {
    SourceLanguage::of(path).is_some()
}

impl SourceLanguage {
    /// Returns the language that the extension of `path` stands for.
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "go" => Self::Go,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "java" => Self::Java,
            "cs" => Self::CSharp,
            _ => return None,
        })
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
        }
        .into()
    }

    /// Returns whether this is JavaScript or a kind of TypeScript.
    pub fn is_javascript_like(self) -> bool {
        matches!(self, Self::TypeScript | Self::Tsx | Self::JavaScript)
    }
}

/// Returns what `node`, whose kind is `kind`, defines, if anything. `is_local` says that the node is inside a function,
/// where a variable is no symbol.
pub(crate) fn definition(node: Node<'_>, kind: &str, source: &str, is_local: bool) -> Option<NodeDefinition> {
    let text = |node: Node<'_>| source.get(node.byte_range()).map(String::from);
    let field = |name: &str| node.child_by_field_name(name);
    let (name, is_movable) = match kind {
        "function_item"
        | "function_signature_item"
        | "struct_item"
        | "enum_item"
        | "union_item"
        | "trait_item"
        | "type_item"
        | "const_item"
        | "static_item"
        | "mod_item"
        | "function_definition"
        | "class_definition"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_signature"
        | "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "struct_declaration"
        | "annotation_type_declaration"
        | "delegate_declaration"
        | "type_alias_declaration"
        | "internal_module"
        | "method_definition"
        | "method_signature"
        | "abstract_method_signature"
        | "constructor_declaration"
        | "local_function_statement"
        | "type_spec"
        | "type_alias" => (text(field("name")?)?, true),
        "method_declaration" => {
            let receiver = field("receiver").and_then(|list| list.named_child(0)?.child_by_field_name("type"));
            let owner = receiver.and_then(text).map(|owner| format!("{}.", bare_type(&owner)));
            (owner.unwrap_or_default() + &text(field("name")?)?, true)
        }
        "impl_item" => (bare_type(&text(field("type")?)?).to_owned(), true),
        "macro_definition" | "property_declaration" => (text(field("name")?)?, false),
        "variable_declarator"
        | "public_field_definition"
        | "field_definition"
        | "const_spec"
        | "var_spec"
        | "assignment"
        | "augmented_assignment"
            if !is_local =>
        {
            let name = ["name", "property", "left"].into_iter().find_map(field)?;
            let is_function = field("value").is_some_and(|value| value.kind().contains("function"));
            (text(name).filter(|_| name.kind().ends_with("identifier"))?, is_function)
        }
        _ => return None,
    };
    Some(NodeDefinition { name, is_movable })
}

/// Returns whether a node of this kind is a function or the like, whose variables are local.
pub(crate) fn is_callable(kind: &str) -> bool {
    ["func", "method", "lambda", "constructor", "accessor"].iter().any(|word| kind.contains(word))
}

/// Returns whether a node of this kind adds only such things as modifiers or a type to the one definition in it.
pub(crate) fn is_wrapper(kind: &str) -> bool {
    matches!(
        kind,
        "decorated_definition"
            | "export_statement"
            | "ambient_declaration"
            | "lexical_declaration"
            | "variable_declaration"
            | "field_declaration"
            | "constant_declaration"
            | "type_declaration"
            | "var_declaration"
            | "expression_statement"
    )
}

/// Returns whether a node of this kind belongs to the sibling after it, as an attribute does.
pub(crate) fn is_prefix(kind: &str) -> bool {
    // The only comments that are read are Go's directives.
    matches!(kind, "attribute_item" | "decorator" | "comment")
}

/// Returns a type's name without path, reference or generics: `Cart` for `&mut shop::Cart<T>` or `*Cart[T]`.
fn bare_type(text: &str) -> &str {
    let head = text.split(['<', '[']).next().unwrap_or(text);
    head.rsplit([':', ' ', '&', '*']).next().filter(|name| !name.is_empty()).unwrap_or(text)
}
