"""One small shop for each test runner, in `samples/`, and that runner where a user's machine has it.

In each, `total` calls `rate` and its test calls a helper, the test of `label` reads a data file, and `count` stands
alone. Each also has tests that no contract names: `count wrongly` fails, and the tests of `rate` lie beside a `count`
that fails and a `missing` that passes. Node's report names no files, so its sample has no second `count`.
"""

import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import projects
from harness.paths import SAMPLES
from harness.rig import Rig

NODE_MODULES = Path(os.environ["NODE_MODULES"])


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Sample:
    folder: str
    install: Callable[[Rig], None]
    # The anchors of `rate`, `total`, `label` and `count`, and the tests of those, of `skipped` and of `missing`.
    impls: dict[str, str]
    tests: dict[str, str]
    helper: str
    data: str
    lock: Edit
    # How a user builds the tests, where the build goes by modification times.
    build: str = ""
    config: str = ""


def within(file: str, **names: str) -> dict[str, str]:
    return {contract: f"{file}::{name}" for contract, name in names.items()}


def anchors(tax: str, cart: str, spell: Callable[[str], str] = str) -> dict[str, str]:
    return within(tax, rate=spell("rate")) | within(cart, **{it: spell(it) for it in ("total", "label", "count")})


def count_starts(rig: Rig, program: str | Path, sign: str, folder: Path | None = None) -> None:
    """Puts a script before `program` that adds a line to `starts` whenever it has `sign` among its arguments."""
    script = (folder or rig.home / "bin") / Path(program).name
    note = f'case " $* " in *" {sign}"*) echo "$*" >>{shlex.quote(str(rig.home / "starts"))} ;; esac'
    projects.write(script.parent, {script.name: f'#!/bin/sh\n{note}\nexec {shlex.quote(str(program))} "$@"\n'})
    script.chmod(0o755)
    if not folder:
        projects.put_on_path(rig, script.parent)


def installed(rig: Rig, program: str) -> str:
    return shutil.which(program, path=rig.env["PATH"]) or rig.fail(f"{program} is not installed")


def cargo(rig: Rig) -> None:
    projects.install_rust(rig)
    count_starts(rig, installed(rig, "cargo"), "test ")


def go(rig: Rig) -> None:
    count_starts(rig, os.environ["GO"], "test ")


def from_npm(program: str) -> Callable[[Rig], None]:
    def install(rig: Rig) -> None:
        modules = rig.repo / "node_modules"
        modules.mkdir()
        for package in NODE_MODULES.glob("[!.]*"):
            (modules / package.name).symlink_to(package)
        count_starts(rig, NODE_MODULES / ".bin" / program, "--outputFile", modules / ".bin")

    return install


def maven(rig: Rig) -> None:
    """Debian's packages stand in for the central repository. Java does not find the home by way of HOME."""
    rig.sh("cp", "--recursive", "--symbolic-link", "/usr/share/maven-repo", rig.home / ".m2")
    projects.write(rig.repo, {".mvn/maven.config": f"--offline\n-Dmaven.repo.local={rig.home}/.m2\n"})
    rig.env["MAVEN_OPTS"] = f"-Duser.home={rig.home} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    count_starts(rig, installed(rig, "mvn"), "-Dtest=")


def dotnet(rig: Rig) -> None:
    """The real VSTest, with an adapter of the suite's own in the place of a framework from NuGet."""
    rig.env |= {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1"}
    no_sources = "<configuration><packageSources><clear /></packageSources></configuration>\n"
    projects.write(rig.home, {".nuget/NuGet/NuGet.Config": no_sources})
    count_starts(rig, os.environ["DOTNET"], "test ")
    adapter = shutil.copytree(SAMPLES / "vstest-adapter", rig.home / "vstest-adapter")
    rig.sh("dotnet", "build", adapter, "--output", adapter / "out")
    rig.addCleanup(rig.sh, "dotnet", "build-server", "shutdown")


def node(rig: Rig) -> None:
    count_starts(rig, installed(rig, "node"), "--test ")


def javascript(folder: str, install: Callable[[Rig], None], source: str, test: str, config: str = "") -> Sample:
    titles = {"label": "labels > label"} | {it: it for it in ("total", "count", "skipped", "missing")}
    return Sample(
        folder,
        install,
        impls=anchors(f"tax/tax.{source}", f"cart/cart.{source}"),
        tests=within(f"tax/tax.{test}", rate="rate (in %) is 20") | within(f"cart/cart.{test}", **titles),
        helper=f"cart/helper.{source}",
        data="cart/name.txt",
        lock=Edit("package-lock.json", "1.0.0", "1.0.1"),
        config=config,
    )


CARGO = Sample(
    "cargo",
    cargo,
    impls=anchors("tax/src/vat.rs", "cart/src/lib.rs"),
    tests=within("tax/src/vat.rs", rate="tests::rate")
    | within("cart/tests/it.rs", total="total", label="label")
    | within("cart/src/lib.rs", count="tests::count", skipped="tests::skipped", missing="tests::missing"),
    helper="cart/tests/helper/mod.rs",
    data="cart/tests/name.txt",
    lock=Edit("Cargo.lock", "version = 4", "version = 3"),
    build="cargo test --workspace --tests --no-run",
)

GO = Sample(
    "go",
    go,
    impls=anchors("tax/tax.go", "cart/cart.go", str.title),
    tests=within("tax/tax_test.go", rate="TestRate")
    | within("cart/cart_test.go", total="TestTotal", label="TestLabels/label", count="TestCount")
    | within("cart/cart_test.go", skipped="TestSkipped", missing="TestMissing"),
    helper="cart/helper_test.go",
    data="cart/testdata/name.txt",
    lock=Edit("go.sum", "v1.0.0", "v1.0.1"),
)

VITEST = javascript("vitest", from_npm("vitest"), "ts", "test.ts")
JEST = javascript("jest", from_npm("jest"), "js", "test.js")

MAVEN = Sample(
    "maven",
    maven,
    impls=anchors("src/main/java/shop/Tax.java", "src/main/java/shop/Cart.java"),
    tests=within("src/test/java/shop/TaxTest.java", rate="rate")
    | within("src/test/java/shop/CartTest.java", total="total", label="Labels.label", count="count")
    | within("src/test/java/shop/CartTest.java", skipped="skipped", missing="missing"),
    helper="src/test/java/shop/Helper.java",
    data="src/test/resources/name.txt",
    # Maven has no lock file: the versions are in this one.
    lock=Edit("pom.xml", "<version>debian<", "<version>5.9.2<"),
    build="mvn -B test-compile",
)

DOTNET = Sample(
    "dotnet",
    dotnet,
    impls=anchors("src/Shop/Tax.cs", "src/Shop/Cart.cs", str.title),
    tests=within("tests/Shop.Tests/TaxTests.cs", rate="Rate")
    | within("tests/Shop.Tests/CartTests.cs", total="Total", label="Labels.Label", count="Count")
    | within("tests/Shop.Tests/CartTests.cs", skipped="CartTests.Skipped", missing="Missing"),
    helper="tests/Shop.Tests/Helper.cs",
    data="tests/Shop.Tests/name.txt",
    lock=Edit("src/Shop/packages.lock.json", '"version": 1', '"version": 2'),
    build="dotnet build tests/Shop.Tests",
)

RUNNERS_YAML = """\
version: 1
node:
  files: "*.check.mjs"
  command: node --test --test-reporter=junit --test-reporter-destination={report} {files}
  toolchain: node --version
"""
CONFIGURED = javascript("node", node, "mjs", "check.mjs", RUNNERS_YAML)
