//! For each language, a table of edits, and whether each changes the symbol, a range of its lines, and the file.

use loomyard_symbols::{FileOutline, LineRange, SymbolLookupError};

/// The effect that an edit of a source file is expected to have on the fingerprints of one symbol and of the file.
#[derive(Debug, Clone, Copy, PartialEq)]
enum EditEffect {
    Nothing,
    /// The edit changes other code in the file, but not the symbol.
    OnlyTheFile,
    TheSymbol,
    /// The symbol is no longer there.
    TheName,
}
use EditEffect::*;

/// The test cases for one language: a source file with a symbol in it, and edits with the effect that each must have.
struct EditTable {
    path: &'static str,
    /// The file's text. `{symbol}` and `{other}` stand for two definitions, which are also tried in each other's place.
    frame: &'static str,
    name: &'static str,
    symbol: &'static str,
    other: &'static str,
    /// The symbol's fingerprint, as the released versions of lyx have stored it.
    fingerprint: &'static str,
    /// For each edit: the text to replace, its replacement, and the expected effect.
    edits: &'static [(&'static str, &'static str, EditEffect)],
}

#[cfg(test)]
impl EditTable {
    fn holds(&self) {
        let file = |first, second| self.frame.replace("{symbol}", first).replace("{other}", second);
        let text = file(self.symbol, self.other);
        let before = FileOutline::of(self.path, &text);
        let symbol = before.symbol(self.name).unwrap_or_else(|| panic!("{:?}", Vec::from_iter(before.names())));
        assert_eq!(symbol.fingerprint.to_string(), self.fingerprint, "stored anchors would all drift");
        let stretch = before.token_run(symbol.lines).unwrap();
        let edited = self.edits.iter().map(|(old, new, changes)| {
            assert!(text.contains(old), "{old}");
            (text.replace(old, new), *changes)
        });
        for (text, expected) in
            edited.chain([(file(self.other, self.symbol), Nothing), (format!("\n\n{text}\n"), Nothing)])
        {
            let after = FileOutline::of(self.path, &text);
            let changes = match after.symbol(self.name) {
                None => TheName,
                Some(now) if now.fingerprint != symbol.fingerprint => TheSymbol,
                Some(_) if after.whole != before.whole => OnlyTheFile,
                Some(_) => Nothing,
            };
            assert_eq!(changes, expected, "{text}");
            assert_eq!(after.whole == before.whole, expected == Nothing, "{text}");
            if [Nothing, OnlyTheFile].contains(&expected) {
                assert_eq!(
                    after.lines_of(stretch, 1).map(|it| it.first),
                    after.symbol(self.name).map(|it| it.lines.first),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn rust() {
    EditTable {
        path: "a.rs",
        frame: "struct Cart<T>(T);\nimpl<T> Cart<T> {\n{symbol}\n{other}\n}\n",
        name: "Cart.total",
        symbol: "#[inline]\nfn total(&self, n: u32) -> (u32,) {\n    let s = \"a b\";\n    match n {\n        0 => (sum(1, 2),),\n        _ => (n * (n + 1),),\n    }\n}",
        other: "fn other() { 1; }",
        fingerprint: "4ded7bd077796aa9",
        edits: &[
            ("    let s", "    // Why.\n    /* More. */ let s", Nothing),
            ("#[inline]", "/// Adds up.\n#[inline]", Nothing),
            ("(&self, n: u32)", "(\n    &self,\n    n: u32,\n)", Nothing),
            ("0 => (sum(1, 2),),", "0 => {\n(sum(\n1,\n2,\n),)\n}", Nothing),
            ("{ 1; }", "{ 2; }", OnlyTheFile),
            ("sum(1, 2)", "sum(2, 1)", TheSymbol),
            ("n * (n + 1)", "n * n + 1", TheSymbol),
            ("(sum(1, 2),)", "(sum(1, 2))", TheSymbol),
            ("a b", "a  b", TheSymbol),
            ("    }\n}", "    };\n}", TheSymbol),
            ("#[inline]", "#[cfg(test)]", TheSymbol),
            ("n: u32", "n: u64", TheSymbol),
            ("fn total", "fn sum", TheName),
        ],
    }
    .holds();
}

#[test]
fn python() {
    EditTable {
        path: "a.py",
        frame: "from m import a, b\n\nclass Cart:\n{symbol}\n\n{other}\n",
        name: "Cart.total",
        symbol: "    @cached\n    def total(self, n):\n        x = n,\n        if n:\n            log('it\\'s # a')\n            n += 1\n        return n * (n + 1)",
        other: "    def other(self):\n        pass",
        fingerprint: "7fcce6a6a3b65204",
        edits: &[
            ("if n:", "if n:  # Why.\n            # More.", Nothing),
            ("        x = n,", "        \"\"\"Adds up.\"\"\"\n        x = n,", Nothing),
            ("'it\\'s # a'", "\n  \"it's # a\",\n", Nothing),
            ("return n * (n + 1)", "return (\n n\n * (n + 1)\n)", Nothing),
            ("n += 1", "n += \\\n 1;", Nothing),
            ("import a, b", "import (\n a,\n b,\n)", Nothing),
            ("    ", "\t", Nothing),
            ("pass", "return 1", OnlyTheFile),
            ("            n += 1", "        n += 1", TheSymbol),
            ("x = n,", "x = n", TheSymbol),
            ("# a", "# b", TheSymbol),
            ("n * (n + 1)", "n * n + 1", TheSymbol),
            ("    @cached\n", "", TheSymbol),
            ("(self, n)", "(self, n=1)", TheSymbol),
            ("def total", "def sum", TheName),
        ],
    }
    .holds();
}

#[test]
fn go() {
    EditTable {
        path: "a.go",
        frame: "package shop\n\ntype Cart[T any] struct{}\n\n{symbol}\n\n{other}\n",
        name: "Cart.Total",
        symbol: "func (c *Cart[T]) Total(n int) int {\n\ts := `a b`\n\tn++\n\treturn sum(n, len(s))\n}",
        other: "func other() { run(1) }",
        fingerprint: "8e58d134761c24fc",
        edits: &[
            ("func (c", "// Total adds up.\nfunc (c", Nothing),
            ("\tn++\n", "\tn++ /* Why. */ ; ", Nothing),
            ("sum(n, len(s))", "sum(\n\t\tn,\n\t\tlen(s),\n\t)", Nothing),
            ("run(1)", "run(2)", OnlyTheFile),
            ("n++", "n--", TheSymbol),
            ("a b", "a\nb", TheSymbol),
            ("*Cart[T]", "Cart[T]", TheSymbol),
            ("Total", "Sum", TheName),
        ],
    }
    .holds();
}

#[test]
fn typescript() {
    EditTable {
        path: "a.ts",
        frame: "interface Item { a: string, b: number }\nexport class Cart {\n{symbol}\n{other}\n}\n",
        name: "Cart.total",
        symbol: "  @logged\n  total(kind: 'a' | 'b'): number {\n    const all = items.map(it => it.b)\n    return sum(all, `x ${kind}`)\n  }",
        other: "  other() { run(1) }",
        fingerprint: "343a355c4621a4f5",
        edits: &[
            ("  @logged", "  /** Adds up. */\n  @logged // Why.", Nothing),
            ("'a' | 'b'", "\n    | \"a\"\n    | \"b\",\n  ", Nothing),
            ("(it => it.b)", "((it) => it.b);", Nothing),
            ("a: string, b: number", "a: string;\n b: number;", Nothing),
            ("run(1)", "run(2)", OnlyTheFile),
            ("return sum", "return\n sum", TheSymbol),
            ("`x ${", "`x  ${", TheSymbol),
            ("): number", "): bigint", TheSymbol),
            ("@logged", "@cached", TheSymbol),
            ("total(", "sum(", TheName),
        ],
    }
    .holds();
}

#[test]
fn javascript() {
    EditTable {
        path: "a.jsx",
        frame: "import x from 'y'\n{symbol}\n{other}\n",
        name: "total",
        symbol: "export const total = async items => {\n  for (;items.pop();) {}\n  return <p a='b'>All of it {[1, 2]}</p>\n}",
        other: "function other() { run(1) }",
        fingerprint: "1f641dbc6d88427b",
        edits: &[
            ("export const", "/* Adds up. */ export const", Nothing),
            ("async items", "async (items)", Nothing),
            ("<p a='b'>All of it {[1, 2]}</p>", "(\n<p a=\"b\">\n  All of\n  it {[1, 2,]}\n</p>\n);", Nothing),
            ("run(1)", "run(2)", OnlyTheFile),
            ("(;items.pop();)", "(items.pop();;)", TheSymbol),
            ("All of it", "None of it", TheSymbol),
            ("async ", "", TheSymbol),
            ("export ", "", TheSymbol),
            ("const total", "const sum", TheName),
        ],
    }
    .holds();
}

#[test]
fn java() {
    EditTable {
        path: "A.java",
        frame: "package shop;\nclass Cart {\n  int a = 1;\n  int b = a;\n{symbol}\n{other}\n}\n",
        name: "Cart.total",
        symbol: "  @Override\n  public int total(int n) {\n    return sum(new int[] {1, 2}, \"a b\");\n  }",
        other: "  void other() { run(1); }",
        fingerprint: "24c580ef88e8543b",
        edits: &[
            ("  @Override\n", "  /** Adds up. */\n  @Override ", Nothing),
            ("(int n) {", "(\n      int n) // Why.\n  {", Nothing),
            ("{1, 2}", "{\n1, 2,\n}", Nothing),
            ("run(1)", "run(2)", OnlyTheFile),
            ("int a = 1;\n  int b = a;", "int b = a;\n  int a = 1;", OnlyTheFile),
            ("a b", "ab", TheSymbol),
            ("public", "private", TheSymbol),
            ("void other()", "void total()", TheSymbol),
            ("int total", "int sum", TheName),
        ],
    }
    .holds();
}

#[test]
fn c_sharp() {
    EditTable {
        path: "A.cs",
        frame: "namespace Shop {\nclass Cart {\n{symbol}\n{other}\n}\n}\n",
        name: "Cart.Total",
        symbol: "  [Pure]\n  public int Total(int n) {\n    return Sum(new[] { 1, 2 }, $\"a {n}\", @\"b c\");\n  }",
        other: "  void Other() => Run(1);",
        fingerprint: "b407af29f80b02e4",
        edits: &[
            ("  [Pure]", "  /// <summary>Adds up.</summary>\n  [Pure]", Nothing),
            ("(int n) {", "(int n)\n  { // Why.", Nothing),
            ("{ 1, 2 }", "\n{\n1,\n2,\n}", Nothing),
            ("  void Other() => Run(1);", "#region Rest\n  void Other() => Run(1);\n#endregion", Nothing),
            ("Run(1)", "Run(2)", OnlyTheFile),
            ("a {n}", "a  {n}", TheSymbol),
            ("b c", "bc", TheSymbol),
            ("[Pure]", "[Obsolete]", TheSymbol),
            ("int Total", "int Sum", TheName),
        ],
    }
    .holds();
}

#[test]
fn each_kind_of_definition_has_a_name_and_a_local_variable_none() {
    let files = [
        (
            "a.rs",
            "const A: u8 = 1; enum B {} trait C { fn d(); } mod e { fn f() { let x = 1; } } macro_rules! g { () => {} }",
            "A B C C.d e e.f g",
        ),
        (
            "a.py",
            "A = 1\nclass B:\n  c: int = 1\n  async def d(self):\n    x = 1\n    def e(): pass",
            "A B B.c B.d B.d.e",
        ),
        ("a.go", "package p\nconst (A = 1; B = 2)\nvar C int\ntype D interface{}\nfunc E() { var x int }", "A B C D E"),
        (
            "a.tsx",
            "type A = 1; enum B {} namespace C { export function d() { const x = <p/> } } class E { f = 1 }",
            "A B C C.d E E.f",
        ),
        ("a.js", "let a = 1; class B { #c = 1; static d() { let x } } function* e() {}", "B B.#c B.d a e"),
        (
            "A.java",
            "enum A {} record B() {} interface C { int d(); } class E { int f; E() { int x; } }",
            "A B C C.d E E.E E.f",
        ),
        (
            "A.cs",
            "namespace N; record A(); struct B { int c; int D { get { int x; } } } interface E { void F(); }",
            "A B B.D B.c E E.F",
        ),
    ];
    for (path, text, names) in files {
        assert_eq!(Vec::from_iter(FileOutline::of(path, text).names()).join(" "), names, "{path}");
    }
}

#[test]
fn a_name_may_be_cut_short_unless_that_fits_two() {
    let outline = FileOutline::of("a.py", "class A:\n  def f(s): pass\n  def g(s): pass\nclass B:\n  def f(s): pass\n");
    assert_eq!(["g", "A::f()", "B.f"].map(|name| outline.find(name).unwrap().name), ["A.g", "A.f", "B.f"]);
    assert_eq!(outline.find("f"), Err(SymbolLookupError::Ambiguous(vec!["A.f".into(), "B.f".into()])));
    let later =
        FileOutline::of("a.py", "class A:\n  def f(s): pass\n  def g(s): return 1\nclass B:\n  def f(s): pass\nC = 1");
    assert_eq!(later.changed_since(&outline), ["A.g", "C"]);
}

#[test]
fn a_range_is_found_again_in_any_file_until_something_in_it_changes() {
    for path in ["a.yaml", "a.py"] {
        let stretch =
            FileOutline::of(path, "a: 1\nb: 2\nc: 3\nd: 4\n").token_run(LineRange { first: 2, last: 3 }).unwrap();
        let found = |text| FileOutline::of(path, text).lines_of(stretch, 2).map(|lines| lines.to_string());
        assert_eq!(found("z: 0\n\na: 9\nb: 2  \n\nc: 3\n").as_deref(), Some("4-6"));
        assert_eq!([found("b: 2\nx: 0\nc: 3\n"), found("b: 2\nc: 4\n"), found("")], [None, None, None]);
        let twice = FileOutline::of(path, "a: 1\nb: 2\na: 1\n").token_run(LineRange { first: 1, last: 1 }).unwrap();
        assert_eq!(FileOutline::of(path, "a: 9\nb: 2\na: 1\n").lines_of(twice, 1), None);
    }
}

#[test]
fn code_of_any_depth_and_broken_code_are_read() {
    let deep = format!("fn f() {{ {}1{} }}", "[1,".repeat(50_000), "]".repeat(50_000));
    assert!(FileOutline::of("a.rs", &deep).symbol("f").is_some());
    assert_ne!(FileOutline::of("a.py", "def f(:\n  1 $ 2").whole, FileOutline::of("a.py", "def f(:\n  1 $ 3").whole);
}

#[test]
fn what_real_formatters_do_changes_nothing_and_what_only_looks_like_it_does() {
    let pairs = [
        (
            "a.rs",
            "fn f() { let Some(x) = y else { return 1 }; }",
            "fn f() { let Some(x) = y else {\nreturn 1;\n}; }",
            true,
        ),
        (
            "a.py",
            "def f():\n  a, b = c, d\n  return 0XFF, u'x'",
            "def f():\n  (a, b) = (\nc,\nd,\n)\n  return (0xff, 'x')",
            true,
        ),
        ("a.jsx", "const f = <p>a</p>", "const f = <p>a{/* Why. */}</p>", true),
        ("a.jsx", "const f = <p>a <b/></p>", "const f = <p>a<b/></p>", false),
        ("a.py", "f = (a,)", "f = (a)", false),
        ("a.py", "f = 3\nf += 1", "f = 3\nf += 2", false),
        ("a.rs", "fn f() { same!(x, (1,)) }", "fn f() { same!(x, (1)) }", false),
        ("a.cs", "class f { void g(int[,] a) {} }", "class f { void g(int[] a) {} }", false),
        ("a.go", "package p\nconst (\na = iota\nf\nc\n)", "package p\nconst (\na = iota\nc\nf\n)", false),
        ("a.go", "package p\n//go:embed a.sql\nvar f string", "package p\n//go:embed b.sql\nvar f string", false),
    ];
    for (path, before, after, is_same) in pairs {
        let [one, other] = [before, after].map(|text| FileOutline::of(path, text).symbol("f").unwrap().fingerprint);
        assert_eq!(one == other, is_same, "{after}");
    }
}
