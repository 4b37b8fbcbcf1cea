//! Breaking a source file with valid code that fails only when it is run.
//!
//! The code is written as each language's usual formatter would, and no compiler can tell that it always fails. So a
//! linter in the verify command passes it, and cannot answer for the tests.

use std::io::Read;
use std::path::Path;

use lazy_regex::{bytes_regex, regex, regex_is_match};
use symbols::ModuleStart;

/// The text that the broken code prints as it fails. The code spells the space as an escape, so a linter that quotes
/// the code does not print this text.
pub(crate) const FAULT_MARKER: &str = "lyx probe";

/// The variant of the code that the probe inserts into a source file: one that fails when it is run, or a harmless twin
/// that serves as a control.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FaultMode {
    /// The code fails when it is run.
    Failing,
    /// The same code with a value for which it does nothing. A command that fails on this too has not run it.
    Harmless,
}

/// The programming language of a source file, which decides what failing code the probe can insert into it. The probe
/// breaks code on purpose, to see that the tests then fail.
#[derive(Debug, Clone, Copy, PartialEq)]
enum ProbeLanguage {
    Python,
    JavaScript,
    Rust,
    Go,
    Java,
    CSharp,
    C,
    Shell,
    Ruby,
    Perl,
    Php,
    Lua,
    /// A language for which lyx can only write something that does not compile.
    OtherCompiled,
    /// A language that lyx cannot break.
    Other,
}

/// Returns whether the file at this absolute path is a program's source, by its name or its `#!` line.
pub(crate) fn is_source(path: &Path) -> bool {
    let first_line = || {
        let mut start = Vec::new();
        std::fs::File::open(path).ok()?.take(100).read_to_end(&mut start).ok()?;
        Some(start)
    };
    let is_a_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
    is_a_file
        && ProbeLanguage::of(path, &path.extension().is_none().then(first_line).flatten().unwrap_or_default()).is_some()
}

/// Returns `text` with added code that fails as the file is loaded, or as any of its functions is called. Returns
/// `None` if lyx knows no such code for this file.
pub(crate) fn broken(path: &Path, text: &str, fault: FaultMode) -> Option<String> {
    let body = text.trim_start_matches('\u{feff}');
    let byte_order_mark = text.strip_suffix(body)?;
    let unix_body = body.replace("\r\n", "\n");
    let broken = ProbeLanguage::of(path, body.as_bytes())?.broken(path, &unix_body, fault)?;
    Some(format!("{byte_order_mark}{}", if unix_body == body { broken } else { broken.replace('\n', "\r\n") }))
}

/// Returns a text that does not compile, if the file is in a compiled language that [`broken`] has no code for.
pub(crate) fn uncompilable_text(path: &Path) -> Option<String> {
    (ProbeLanguage::of(path, b"") == Some(ProbeLanguage::OtherCompiled)).then(|| ")( broken on purpose\n".to_owned())
}

impl ProbeLanguage {
    /// Returns the file's language, or `None` if the file is not a program's source. `content` is bytes, so that a
    /// script counts as source even if it is not valid UTF-8.
    fn of(path: &Path, content: &[u8]) -> Option<Self> {
        // These are read by a build tool, a linter or a compiler, and never by the program.
        let name = sys::fs::name_of(path);
        if regex_is_match!(r"^(\..*|setup\.py|build\.rs|.*\.config\.\w+|.*\.d\.[cm]?ts|.*\.gradle\.kts)$", &name) {
            return None;
        }
        let interpreter =
            bytes_regex!(r"\A#!(?-u:.)*[/ ](python|node|ruby|perl|(?:ba|da|z|k)?sh)[0-9.]*\b").captures(content);
        let by_its_first_line = interpreter.and_then(|found| str::from_utf8(found.get(1)?.as_bytes()).ok());
        Some(match path.extension().map_or(by_its_first_line, |extension| extension.to_str())? {
            "py" | "python" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "node" => Self::JavaScript,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "java" => Self::Java,
            "cs" => Self::CSharp,
            "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "m" | "mm" => Self::C,
            "sh" | "bash" | "dash" | "zsh" | "ksh" => Self::Shell,
            "rb" | "ruby" => Self::Ruby,
            "pl" | "pm" | "perl" => Self::Perl,
            "php" => Self::Php,
            "lua" => Self::Lua,
            "kt" | "scala" | "swift" | "hs" | "ex" | "erl" | "dart" | "zig" | "ml" | "fs" | "nim" | "groovy"
            | "clj" | "elm" | "d" | "f90" | "jl" | "r" | "R" | "cr" | "vb" | "sol" => Self::OtherCompiled,
            "vue" | "svelte" | "astro" | "pyx" | "sql" | "kts" | "exs" | "ps1" | "tf" | "proto" | "cu" | "s" | "S"
            | "asm" | "tcl" | "awk" | "el" | "vim" | "nix" => Self::Other,
            _ => return None,
        })
    }

    fn broken(self, path: &Path, text: &str, fault: FaultMode) -> Option<String> {
        // The two variants differ in length, so that a cache which goes by a file's size and its time in seconds cannot
        // mix them up.
        let either = |failing: &'static str, harmless: &'static str| {
            if fault == FaultMode::Failing { failing } else { harmless }
        };
        let number = either(r"lyx\x20probe", "0");
        let nonempty = either("lyx", "");
        let name = path.to_string_lossy();
        match self {
            Self::Python => at_module_start("a.py", text, &in_quotes_of(text, &format!("int(\"{number}\")"))),
            Self::JavaScript => {
                let semicolon = if text.lines().any(|line| line.ends_with(';')) { ";" } else { "" };
                let statement = in_quotes_of(text, &format!("JSON.parse(\"{number}\"){semicolon}"));
                at_module_start(if path.extension().is_some() { &name } else { "a.js" }, text, &statement)
            }
            Self::Rust => {
                // Clippy can be set to refuse any panic that it sees.
                in_each_body(&name, text, &format!(r#"let (_, _) = "lyx\x20probe".split_at({});"#, either("99", "0")))
            }
            Self::Java => {
                in_each_body(&name, text, &format!("Integer.parseInt(\"{}\");", either(r"lyx\040probe", "0")))
            }
            Self::CSharp => {
                in_each_body(&name, text, &format!("_ = int.Parse(\"{}\");", either(r"lyx\u0020probe", "0")))
            }
            Self::Go => Some(at_the_end(
                text,
                &format!("func init() {{\n\tif len(\"{nonempty}\") > 0 {{\n\t\tpanic(\"lyx\\x20probe\")\n\t}}\n}}"),
            )),
            Self::C => {
                let function = format!("lyx_probe_{}", sys::text::abbreviate(&sys::text::digest([&*name])));
                let code = format!(
                    "/* clang-format off */\n#ifndef {function}_h\n#define {function}_h\n\
                     static void __attribute__((constructor)) {function}(void) {{\n  \
                     volatile unsigned long size = sizeof \"{nonempty}\";\n  if (size > 1) __builtin_trap();\n}}\n#endif"
                );
                Some(at_the_end(text, &code))
            }
            Self::Shell => {
                let statement = format!("[ -z \"${{LYX_UNSET:-{nonempty}}}\" ] || ! echo lyx \"probe\" >&2 || exit 97");
                Some(after_the_comments(text, &statement))
            }
            Self::Ruby => Some(after_the_comments(text, &format!("Integer(\"{number}\")"))),
            Self::Perl => Some(after_the_comments(text, &format!("die \"lyx\\x20probe\" if length '{nonempty}';"))),
            Self::Lua => Some(after_the_comments(text, &format!("assert(#\"{nonempty}\" == 0, \"lyx\\32probe\")"))),
            Self::Php => {
                let code = format!(
                    "if (strlen('{nonempty}') > 0) {{\n    throw new \\RuntimeException(\"lyx\\x20probe\");\n}}"
                );
                let ends_in_code = text.rfind("<?php") > text.rfind("?>");
                ends_in_code.then(|| at_the_end(text, &code))
            }
            Self::OtherCompiled | Self::Other => None,
        }
    }
}

/// Returns `code` with the kind of quotes that `text` mostly has.
fn in_quotes_of(text: &str, code: &str) -> String {
    let code_lines = text.lines().filter(|line| !regex_is_match!(r#"^\s*(#|//|/?\*)|""""#, line));
    let count = |quote: &lazy_regex::Regex| code_lines.clone().map(|line| quote.find_iter(line).count()).sum::<usize>();
    let prefers_single = count(regex!(r"(^|\W)'[^']*'")) > count(regex!(r#"(^|[^=])"[^"]*""#));
    if prefers_single { code.replace('"', "'") } else { code.to_owned() }
}

/// Returns `text` with `statement` inserted where the module's code starts. The file name `name` gives the language.
fn at_module_start(name: &str, text: &str, statement: &str) -> Option<String> {
    Some(match symbols::module_start(name, text)? {
        ModuleStart::After(0) => format!("{statement}\n"),
        ModuleStart::After(offset) => {
            let (before, after) = text.split_at_checked(offset)?;
            format!("{before}\n\n{statement}{after}")
        }
        ModuleStart::Before(offset) => {
            let (before, after) = text.split_at_checked(offset)?;
            let is_a_python_definition =
                name.ends_with(".py") && regex_is_match!(r"\A(#.*\n)*(def|class|async|@)", after);
            format!("{before}{statement}\n\n{}{after}", if is_a_python_definition { "\n" } else { "" })
        }
    })
}

/// Returns `text` with `statement` at the start of each function's body, or `None` if it has no such body.
fn in_each_body(name: &str, text: &str, statement: &str) -> Option<String> {
    let starts = symbols::body_starts(name, text);
    let mut broken = String::new();
    let mut copied = 0;
    for start in &starts {
        broken += &format!("{}\n{}{statement}", text.get(copied..start.offset)?, start.indentation);
        copied = start.offset;
    }
    broken += text.get(copied..)?;
    (!starts.is_empty()).then_some(broken)
}

fn at_the_end(text: &str, code: &str) -> String {
    format!("{}\n\n{code}\n", text.trim_end())
}

/// Returns `text` with `statement` after the comments at its top, which may name a script's interpreter, its encoding
/// or its mode and so must stay first.
fn after_the_comments(text: &str, statement: &str) -> String {
    let comments = regex!(r"\A(#.*\n)*").find(text).map_or("", |found| found.as_str());
    let gap = if comments.is_empty() { "" } else { "\n" };
    format!("{comments}{gap}{statement}\n\n{}", text.strip_prefix(comments).unwrap_or(text).trim_start_matches('\n'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [(&str, &str, &str); 8] = [
        (
            "a.py",
            "\"\"\"Doc.\"\"\"\n\nfrom __future__ import annotations\n\nimport os\n\n\ndef f():\n    import re\n",
            "\"\"\"Doc.\"\"\"\n\nfrom __future__ import annotations\n\nimport os\n\nint(\"lyx\\x20probe\")\n\n\ndef f():\n    import re\n",
        ),
        (
            "bin/tool",
            "#!/usr/bin/env python3\n# Why.\ndef f():\n    return 'a'\n",
            "#!/usr/bin/env python3\nint('lyx\\x20probe')\n\n\n# Why.\ndef f():\n    return 'a'\n",
        ),
        ("a.js", "'use strict'\r\nf()\r\n", "'use strict'\r\n\r\nJSON.parse('lyx\\x20probe')\r\nf()\r\n"),
        (
            "a.ts",
            "import a from \"a\";\n\nexport const b = a;\n",
            "import a from \"a\";\n\nJSON.parse(\"lyx\\x20probe\");\n\nexport const b = a;\n",
        ),
        (
            "a.rs",
            "const fn c() -> u8 {\n    1\n}\nimpl A {\n    fn f() {\n        g();\n    }\n}\n#[cfg(test)]\nmod t {\n    fn h() {\n        g();\n    }\n}\n",
            "const fn c() -> u8 {\n    1\n}\nimpl A {\n    fn f() {\n        let (_, _) = \"lyx\\x20probe\".split_at(99);\n        g();\n    }\n}\n#[cfg(test)]\nmod t {\n    fn h() {\n        g();\n    }\n}\n",
        ),
        (
            "A.java",
            "class A {\n  A() {\n    super();\n  }\n  int f() {\n    return 1;\n  }\n}\n",
            "class A {\n  A() {\n    super();\n  }\n  int f() {\n    Integer.parseInt(\"lyx\\040probe\");\n    return 1;\n  }\n}\n",
        ),
        (
            "a.rb",
            "# frozen_string_literal: true\n\nmodule A; end\n",
            "# frozen_string_literal: true\n\nInteger(\"lyx\\x20probe\")\n\nmodule A; end\n",
        ),
        ("__init__.py", "", "int(\"lyx\\x20probe\")\n"),
    ];

    #[test]
    fn the_fault_goes_where_it_runs_first_in_the_files_own_style_and_spares_its_tests() {
        for (name, text, expected) in SAMPLES {
            assert_eq!(broken(name.as_ref(), text, FaultMode::Failing).unwrap(), expected);
            assert!(!expected.contains(FAULT_MARKER));
            assert_ne!(broken(name.as_ref(), text, FaultMode::Harmless).unwrap().len(), expected.len());
        }
    }

    #[test]
    fn settings_declarations_and_files_without_a_function_are_not_broken() {
        for name in ["vite.config.ts", "types.d.ts", "setup.py", "README.md", "a.kt", "constants.rs"] {
            assert_eq!(broken(name.as_ref(), "const A: u8 = 1;\n", FaultMode::Failing), None, "{name}");
        }
    }

    #[test]
    fn fuzz_the_breaking_of_sources() {
        for (name, sample, _) in SAMPLES {
            fuzz::text(&[sample], |text| broken(name.as_ref(), text, FaultMode::Failing));
        }
    }
}
