"""One tiny shop in each language, and the tools for it where a user's machine has them.

Each shop has a function `price`, which doubles a number, and a test of it. It has a second tested function, `label`,
so that some test still runs when that of `price` is taken away.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from harness import projects
from harness.paths import SAMPLES
from harness.projects import Files
from harness.rig import Rig


@dataclass(frozen=True)
class Shop:
    files: Files
    source: str
    """The file that has `price`, in which `* 2` occurs once."""
    new_test: Files
    """A further test of `price`, which passes."""
    unused_source: Files
    """A new source file that no test runs."""
    install: Callable[[Rig], None] = lambda rig: None

    def edited(self, file: str, old: str, new: str) -> Files:
        text = self.files[file]
        if text.count(old) != 1:
            raise ValueError(f"{old!r} must occur once in {file}")
        return {file: text.replace(old, new)}

    def breaking_change(self) -> Files:
        return self.edited(self.source, "* 2", "* 3")

    def sound_change(self) -> Files:
        return self.edited(self.source, "* 2", "* 4 / 2") | self.new_test


def make_empty_venv(rig: Rig) -> None:
    """It is not activated. It hides any pytest that the machine has."""
    rig.sh("python3", "-m", "venv", "--without-pip", ".venv")


def install_pytest(rig: Rig) -> None:
    make_empty_venv(rig)
    site_packages = next(rig.repo.glob(".venv/lib/*/site-packages"))
    shutil.copytree(projects.PACKAGES / "python", site_packages, dirs_exist_ok=True)


def install_editable(rig: Rig) -> None:
    install_pytest(rig)
    wheels = Path(os.environ["REAL_PROJECTS"]) / "wheels"
    pip = ["python3", "-m", "pip", "--python", ".venv/bin/python"]
    rig.sh(*pip, "install", "--no-index", "--find-links", wheels, "--editable", ".")


def install_rust(rig: Rig) -> None:
    projects.install_rust(rig)
    for name in ("cargo-clippy", "clippy-driver", "cargo-fmt", "rustfmt"):
        (rig.home / ".cargo/bin" / name).symlink_to("rustup")


def install_go(rig: Rig) -> None:
    """The tests share one build cache, since Go takes long to build its standard library."""
    projects.put_on_path(rig, Path(os.environ["GO"]).parent)
    rig.env["GOCACHE"] = f"{os.environ['DOWNLOADS']}/go-cache"


def install_maven(rig: Rig) -> None:
    """Debian's packages stand in for the central repository. Java does not find the home by way of HOME."""
    rig.sh("cp", "--recursive", "--symbolic-link", "/usr/share/maven-repo", rig.home / ".m2")
    projects.write(rig.home, {".m2/settings.xml": "<settings><offline>true</offline></settings>\n"})
    repository = f"-Dmaven.repo.local={rig.home}/.m2"
    rig.env["MAVEN_OPTS"] = f"-Duser.home={rig.home} {repository} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


PYTHON_IGNORED = ".venv/\n__pycache__/\n*.egg-info/\n"
PYTHON_SOURCE = """\
def price(count):
    return count * 2


def label():
    return "tea"
"""
PYTEST_TESTS = """\
from shop import label, price


def test_label():
    assert label() == "tea"


def test_price():
    assert price(2) == 4
"""
PYTEST = Shop(
    files={
        ".gitignore": PYTHON_IGNORED,
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-q"\n',
        "shop.py": PYTHON_SOURCE,
        "tests/test_shop.py": PYTEST_TESTS,
    },
    source="shop.py",
    new_test={"tests/test_shop.py": PYTEST_TESTS + "\n\ndef test_nothing():\n    assert price(0) == 0\n"},
    unused_source={"unused.py": "def unused():\n    return 1\n"},
    install=install_pytest,
)

PYTHON_PACKAGE = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "shop"
version = "1.0"

[tool.pytest.ini_options]
"""


def python_package(source: str, pyproject: str, install: Callable[[Rig], None]) -> Shop:
    """Its tests find `source` only by way of what `install` does."""
    files = {
        ".gitignore": PYTHON_IGNORED,
        "pyproject.toml": pyproject,
        source: PYTHON_SOURCE,
        "tests/test_shop.py": PYTEST_TESTS,
    }
    return replace(PYTEST, files=files, source=source, install=install)


def set_python_path(rig: Rig) -> None:
    install_pytest(rig)
    rig.env["PYTHONPATH"] = str(rig.repo / "src")


# Setuptools adds a `src` folder to the search path by a `.pth` file. For a renamed folder it installs an import hook.
RENAMED_FOLDER = '[tool.setuptools]\npackages = ["shop"]\npackage-dir = { shop = "lib" }\n'
EDITABLE_BY_PATH_FILE = python_package("src/shop/__init__.py", PYTHON_PACKAGE, install_editable)
EDITABLE_BY_IMPORT_HOOK = python_package("lib/__init__.py", PYTHON_PACKAGE + RENAMED_FOLDER, install_editable)
ON_PYTHON_PATH = python_package("src/shop.py", PYTHON_PACKAGE, set_python_path)

UNITTEST_TESTS = """\
import unittest

from shop import label, price


class ShopTest(unittest.TestCase):
    def test_label(self):
        self.assertEqual(label(), "tea")

    def test_price(self):
        self.assertEqual(price(2), 4)
"""
UNITTEST_NEW_TEST = "\n    def test_nothing(self):\n        self.assertEqual(price(0), 0)\n"
UNITTEST = Shop(
    files={".gitignore": PYTHON_IGNORED, "shop.py": PYTHON_SOURCE, "test_shop.py": UNITTEST_TESTS},
    source="shop.py",
    new_test={"test_shop.py": UNITTEST_TESTS + UNITTEST_NEW_TEST},
    unused_source=PYTEST.unused_source,
    install=make_empty_venv,
)

NODE_IMPORTS = """\
const assert = require("node:assert");
const test = require("node:test");
const shop = require("../shop.js");

"""
NODE_PRICE_TEST = NODE_IMPORTS + 'test("price", () => assert.equal(shop.price(2), 4));\n'
NODE = Shop(
    files={
        ".gitignore": "node_modules/\n",
        "package.json": '{"name": "shop", "version": "1.0.0", "main": "shop.js", "scripts": {"test": "node --test"}}\n',
        "shop.js": 'exports.price = (count) => count * 2;\nexports.label = () => "tea";\n',
        "test/label.test.js": NODE_IMPORTS + 'test("label", () => assert.equal(shop.label(), "tea"));\n',
        "test/price.test.js": NODE_PRICE_TEST,
    },
    source="shop.js",
    new_test={"test/price.test.js": NODE_PRICE_TEST + 'test("nothing", () => assert.equal(shop.price(0), 0));\n'},
    unused_source={"unused.js": "exports.unused = () => 1;\n"},
)


def link_globally(rig: Rig) -> None:
    projects.write(rig.home, {".npmrc": f"prefix={rig.home}/npm\noffline=true\naudit=false\n"})
    rig.sh("npm", "link")


def link_onto_node_path(rig: Rig) -> None:
    link_globally(rig)
    rig.env["NODE_PATH"] = str(rig.home / "npm/lib/node_modules")


def link_into_node_modules(rig: Rig) -> None:
    link_globally(rig)
    rig.sh("npm", "link", "shop")


def node_package(install: Callable[[Rig], None]) -> Shop:
    """Its tests ask for the shop by its name, and find it only by way of what `install` does."""
    files = {file: text.replace("../shop.js", "shop") for file, text in NODE.files.items()}
    return replace(NODE, files=files, new_test={}, install=install)


LINKED_ONTO_NODE_PATH = node_package(link_onto_node_path)
LINKED_INTO_NODE_MODULES = node_package(link_into_node_modules)

RUST_CRATE = {
    ".gitignore": "/target\n",
    "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n',
    "Cargo.lock": 'version = 4\n\n[[package]]\nname = "shop"\nversion = "1.0.0"\n',
}
RUST_CODE = """\
pub fn price(count: u32) -> u32 {
    count * 2
}

pub fn label() -> &'static str {
    "tea"
}
"""
RUST_PRICE_TEST = """
    #[test]
    fn doubles() {
        assert_eq!(price(2), 4);
    }
"""
RUST_SOURCE = f"""\
{RUST_CODE}
#[cfg(test)]
mod tests {{
    use super::*;

    #[test]
    fn is_tea() {{
        assert_eq!(label(), "tea");
    }}
{RUST_PRICE_TEST}}}
"""
RUST = Shop(
    files=RUST_CRATE | {"src/lib.rs": RUST_SOURCE},
    source="src/lib.rs",
    new_test={"tests/nothing.rs": "#[test]\nfn nothing() {\n    assert_eq!(shop::price(0), 0);\n}\n"},
    unused_source={"src/bin/unused.rs": 'fn main() {\n    println!("unused");\n}\n'},
    install=install_rust,
)

RUST_PRICE_DOC_TEST = "/// ```\n/// assert_eq!(shop::price(2), 4);\n/// ```\n"
RUST_LABEL_DOC_TEST = '/// ```\n/// assert_eq!(shop::label(), "tea");\n/// ```\n'
RUST_DOCUMENTED_SOURCE = RUST_PRICE_DOC_TEST + RUST_CODE.replace("pub fn label", RUST_LABEL_DOC_TEST + "pub fn label")
RUST_DOC_TESTS = Shop(
    files=RUST_CRATE | {"src/lib.rs": RUST_DOCUMENTED_SOURCE},
    source="src/lib.rs",
    new_test={},
    unused_source=RUST.unused_source,
    install=install_rust,
)


def go_test(name: str, failure: str) -> str:
    return f"\nfunc Test{name}(t *testing.T) {{\n\tif {failure} {{\n\t\tt.Fail()\n\t}}\n}}\n"


GO_IMPORTS = 'package shop\n\nimport "testing"\n'
GO_PRICE_TEST = GO_IMPORTS + go_test("Price", "Price(2) != 4")
GO_SOURCE = """\
package shop

func Price(count int) int {
\treturn count * 2
}

func Label() string {
\treturn "tea"
}
"""
GO = Shop(
    files={
        "go.mod": "module shop\n\ngo 1.22\n",
        "shop.go": GO_SOURCE,
        "label_test.go": GO_IMPORTS + go_test("Label", 'Label() != "tea"'),
        "price_test.go": GO_PRICE_TEST,
    },
    source="shop.go",
    new_test={"price_test.go": GO_PRICE_TEST + go_test("Nothing", "Price(0) != 0")},
    unused_source={"unused/unused.go": "package unused\n\nfunc Unused() int {\n\treturn 1\n}\n"},
    install=install_go,
)


def java_test(name: str, assertion: str) -> Files:
    text = f"""\
import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class {name}Test {{
  @Test
  void holds() {{
    {assertion};
  }}
}}
"""
    return {f"src/test/java/{name}Test.java": text}


JAVA_SOURCE = """\
class Shop {
  static int price(int count) {
    return count * 2;
  }

  static String label() {
    return "tea";
  }
}
"""
MAVEN = Shop(
    files={
        ".gitignore": "target/\n",
        "pom.xml": (SAMPLES / "maven/pom.xml").read_text(),
        "src/main/java/Shop.java": JAVA_SOURCE,
        **java_test("Label", 'assertEquals("tea", Shop.label())'),
        **java_test("Price", "assertEquals(4, Shop.price(2))"),
    },
    source="src/main/java/Shop.java",
    new_test=java_test("Nothing", "assertEquals(0, Shop.price(0))"),
    unused_source={"src/main/java/Unused.java": "class Unused {\n  int unused() {\n    return 1;\n  }\n}\n"},
    install=install_maven,
)


def c_test(condition: str) -> str:
    return f'#include <assert.h>\n#include "../shop.h"\n\nint main(void) {{\n  assert({condition});\n  return 0;\n}}\n'


C_MAKEFILE = """\
CFLAGS = -std=c99 -pedantic -Wall -Wextra -Werror

test: $(patsubst %.c,%.out,$(wildcard tests/*.c))
\tfor program in $^; do ./$$program || exit 1; done

%.out: %.c shop.o
\t$(CC) $(CFLAGS) -o $@ $^
"""
C_SOURCE = """\
#include "shop.h"

int price(int count) { return count * 2; }
char label(void) { return 't'; }
"""
C = Shop(
    files={
        ".gitignore": "*.o\n*.out\n",
        "Makefile": C_MAKEFILE,
        "shop.h": "int price(int count);\nchar label(void);\n",
        "shop.c": C_SOURCE,
        "tests/label.c": c_test("label() == 't'"),
        "tests/price.c": c_test("price(2) == 4"),
    },
    source="shop.c",
    new_test={"tests/nothing.c": c_test("price(0) == 0")},
    unused_source={"unused.c": "int unused(void) { return 1; }\n"},
)


def ruby_spec(name: str, expectation: str) -> Files:
    text = f'require "shop"\n\nRSpec.describe "{name}" do\n  it "holds" do\n    {expectation}\n  end\nend\n'
    return {f"spec/{name}_spec.rb": text}


RUBY = Shop(
    files={
        ".gitignore": "Gemfile.lock\n",
        "Gemfile": 'gem "rspec"\n',
        "lib/shop.rb": 'def price(count)\n  count * 2\nend\n\ndef label\n  "tea"\nend\n',
        **ruby_spec("label", 'expect(label).to eq("tea")'),
        **ruby_spec("price", "expect(price(2)).to eq(4)"),
    },
    source="lib/shop.rb",
    new_test=ruby_spec("nothing", "expect(price(0)).to eq(0)"),
    unused_source={"lib/unused.rb": "def unused\n  1\nend\n"},
)


def perl_test(assertion: str) -> str:
    return f"use strict;\nuse Test::More;\nuse Shop;\n\n{assertion};\ndone_testing;\n"


PERL_SOURCE = """\
package Shop;
use strict;

sub price { return $_[0] * 2 }
sub label { return 'tea' }

1;
"""
PERL = Shop(
    files={
        "lib/Shop.pm": PERL_SOURCE,
        "t/label.t": perl_test("is(Shop::label(), 'tea')"),
        "t/price.t": perl_test("is(Shop::price(2), 4)"),
    },
    source="lib/Shop.pm",
    new_test={"t/nothing.t": perl_test("is(Shop::price(0), 0)")},
    unused_source={"lib/Unused.pm": "package Unused;\n\nsub unused { return 1 }\n\n1;\n"},
)
