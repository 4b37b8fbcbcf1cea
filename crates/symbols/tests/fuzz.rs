//! No source, however broken, makes its outline panic.

use loomyard_symbols::{FileOutline, significant_tokens};

#[test]
fn fuzz_outlines() {
    let sources = [
        (
            "a.rs",
            "/// A\n#[inline]\nfn a(b: u8,) -> u8 { (b) }\nimpl<T> B for C<T> { const D: &str = \"e\"; }\nmod f { struct G; }\n",
        ),
        ("a.py", "@d\nclass A(B):\n    \"\"\"C\"\"\"\n    def e(self, f=(1,)):\n        return f'{g}'  # h\nI = 1\n"),
        ("a.go", "package a\n//go:embed b\nvar C = 1\nfunc (d *E[T]) F() { g(`h`) }\ntype I struct{ J int }\n"),
        ("a.tsx", "export const a = (b) => <C d='e'>f</C>;\nexport default class G { #h() { return `${i}` } }\n"),
        ("A.java", "class A { @B int c(int d) { return (d); } enum E { F, } }\n"),
        ("A.cs", "namespace A;\nclass B { [C] public int D { get; } void E<T>() => F(\"g\"); }\n"),
    ];
    for (path, source) in sources {
        let sound = FileOutline::of(path, source);
        fuzz::text(&[source], |it| {
            let outline = FileOutline::of(path, it);
            assert!(outline.names().all(|name| outline.symbol(name).is_some()));
            (outline.changed_since(&sound), significant_tokens(path, it).is_some())
        });
    }
}
