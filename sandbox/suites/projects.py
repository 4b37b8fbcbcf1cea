"""Public projects, set up as their owners have them. Told no test command and given no setting, lyx must hold back a
change that breaks a test, and land a sound one.

Each package manager works offline, from what `fetch_real_projects` has downloaded.
"""

import os
import shutil
import unittest
from dataclasses import dataclass
from pathlib import Path

from fakes import model_moves
from fakes.model_server import Move, Turn
from harness import projects
from harness.client_cases import ClientRig
from harness.rig import AGENT, Json, Rig

FETCHED = Path(os.environ["REAL_PROJECTS"])

# The agent plans one card, and carries it out by copying the files of the change. It approves whatever it reviews.
AGENT_SCRIPT = """
on_plan() { overview && card 01-change "$(cat "$WORLD/card")"; }
on_implement() { cp -R "$WORLD/change/." . && report; }
on_recover() { on_implement; }
"""


@dataclass(frozen=True)
class Replacement:
    """An edit of one file, in which the old text occurs once."""

    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Changes:
    """The two changes that are tried on a project."""

    breaking: Replacement
    broken_test: str
    """The name of an existing test that fails after the breaking change."""
    sound: Replacement
    test_file: str
    """The file to which the sound change adds its test. It is created if need be."""
    test: str


CACHETOOLS = Changes(
    breaking=Replacement(model_moves.SOURCE, "return self.__maxsize\n", "return self.__maxsize + 1\n"),
    broken_test="test_defaults",
    sound=Replacement(model_moves.SOURCE, model_moves.CURRSIZE, model_moves.CURRSIZE + model_moves.REMAINING),
    test_file=model_moves.TEST,
    test=model_moves.NEW_TEST,
)

INICONFIG_CONTAINS = "        return arg in self.sections\n"
INICONFIG_COUNT = """
    def section_count(self) -> int:
        return len(self.sections)
"""
INICONFIG_TEST = """

def test_section_count() -> None:
    assert IniConfig("x", data="[a]\\n[b]").section_count() == 2
"""
INICONFIG = Changes(
    breaking=Replacement("src/iniconfig/__init__.py", "else lineno + 1\n", "else lineno + 2\n"),
    broken_test="test_iniconfig_lineof",
    sound=Replacement("src/iniconfig/__init__.py", INICONFIG_CONTAINS, INICONFIG_CONTAINS + INICONFIG_COUNT),
    test_file="testing/test_iniconfig.py",
    test=INICONFIG_TEST,
)

SHELL_QUOTE_WORD = """\
exports.quoteWord = function (word) {
    return exports.quote([ word ]);
};

"""
SHELL_QUOTE_TEST = """
test('quote one word', function (t) {
    t.equal(require('../').quoteWord('a b'), "'a b'");
    t.end();
});
"""
SHELL_QUOTE = Changes(
    breaking=Replacement("index.js", "}).join(' ');", "}).join('  ');"),
    broken_test="test/quote.js",
    sound=Replacement("index.js", "exports.quote =", SHELL_QUOTE_WORD + "exports.quote ="),
    test_file="test/quote.js",
    test=SHELL_QUOTE_TEST,
)

SEMVER_PARSE = "    /// Create `Version` by parsing from string representation.\n"
SEMVER_IS_STABLE = """\
    /// Whether this is 1.0.0 or later, and no pre-release.
    pub fn is_stable(&self) -> bool {
        self.major > 0 && self.pre.is_empty()
    }

"""
SEMVER_TEST = """
#[test]
fn test_is_stable() {
    assert!(semver::Version::new(1, 0, 0).is_stable());
    assert!(!semver::Version::new(0, 9, 0).is_stable());
}
"""
SEMVER = Changes(
    breaking=Replacement("src/lib.rs", "eval::matches_req(self, version)", "!eval::matches_req(self, version)"),
    broken_test="test_exact",
    sound=Replacement("src/lib.rs", SEMVER_PARSE, SEMVER_IS_STABLE + SEMVER_PARSE),
    test_file="tests/test_version.rs",
    test=SEMVER_TEST,
)

# The archives of cachetools and shell-quote have no .gitignore.
PYTHON_IGNORED = ".venv/\n*.egg-info/\n__pycache__/\n"
NPM_IGNORED = "node_modules/\n"


def install_editable(rig: Rig) -> None:
    """Installs the project and pytest in a `.venv`, which is not activated."""
    rig.env["PIP_NO_INDEX"] = "1"
    rig.env["PIP_FIND_LINKS"] = str(FETCHED / "wheels")
    rig.sh("python3", "-m", "venv", ".venv")
    rig.sh(".venv/bin/python", "-m", "pip", "install", "--editable", ".", "pytest")


def assert_imports_from_checkout(rig: Rig, package: str) -> None:
    """The owner's `.venv` must not be left pointing at one of lyx's worktrees."""
    file = rig.sh(".venv/bin/python", "-c", f"import {package}; print({package}.__file__)")
    rig.assertEqual(Path(file), rig.repo / "src" / package / "__init__.py")


class ScriptedAgent(Rig):
    def folders_to_open(self) -> list[Path]:
        return [self.home / "breaking", self.home / "sound"]

    def check_out(self, archive: Path, ignored: str | None = None) -> None:
        self.sh("tar", "--extract", "--strip-components=1", "--no-same-owner", "--file", archive)
        if ignored is not None:
            (self.repo / ".gitignore").write_text(ignored)
        self.commit_project()

    def replaced(self, replacement: Replacement) -> projects.Files:
        text = (self.repo / replacement.file).read_text()
        self.assertEqual(text.count(replacement.old), 1, replacement)
        return {replacement.file: text.replace(replacement.old, replacement.new)}

    def appended(self, file: str, addition: str) -> projects.Files:
        path = self.repo / file
        text = path.read_text() if path.exists() else ""
        return {file: text + addition}

    def run_task(self, slug: str, change: projects.Files, code: int) -> Json:
        """The agent's files, and the prompts that it gets, are in a folder of HOME that is named after the slug."""
        folder = self.home / slug
        edited = [file for file in change if (self.repo / file).exists()]
        created = [file for file in change if file not in edited]
        card = f"edit: [{', '.join(edited)}]\ncreate: [{', '.join(created)}]"
        projects.write(folder, {"agent.sh": AGENT.read_text(), "script.sh": AGENT_SCRIPT, "card": card})
        projects.write(folder / "change", change)
        (folder / "prompts").mkdir()
        return self.lyx("run", "Change the library", "--slug", slug, "--agent-cmd", f"sh {folder}/agent.sh", code=code)

    def assert_only_the_sound_change_lands(self, changes: Changes, owners_test_command: str) -> None:
        self.sh("sh", "-c", owners_test_command)
        start = self.sh("git", "rev-parse", "main")

        held = self.run_task("breaking", self.replaced(changes.breaking), code=3)
        self.assertEqual(self.sh("git", "rev-parse", "main"), start)
        # The agent is shown the failure, so it was the test that stopped the run.
        prompts = "".join(path.read_text() for path in self.home.glob("breaking/prompts/implement-*"))
        self.assertTrue(changes.broken_test in prompts, f"no implementer was told of {changes.broken_test}: {held}")

        change = self.replaced(changes.sound) | self.appended(changes.test_file, changes.test)
        run = self.run_task("sound", change, code=0)
        self.assertEqual(run["landed"], self.sh("git", "rev-parse", "main"))
        self.assertCountEqual(self.sh("git", "diff", "--name-only", start, "main").splitlines(), change)
        self.assertEqual(self.sh("git", "status", "--porcelain"), "")
        self.sh("sh", "-c", owners_test_command)

    def test_pip_with_an_editable_install(self) -> None:
        self.check_out(Path(os.environ["PROJECT_ARCHIVE"]), PYTHON_IGNORED)
        install_editable(self)
        self.assert_only_the_sound_change_lands(CACHETOOLS, ".venv/bin/python -m pytest")
        assert_imports_from_checkout(self, "cachetools")

    def test_uv_with_a_lock_file_and_a_generated_version_file(self) -> None:
        self.check_out(FETCHED / "uv-project.tar.gz")
        self.sh("git", "tag", "v2.3.0")
        shutil.copytree(FETCHED / "uv-cache", self.home / ".cache/uv", symlinks=True)
        projects.write(self.home, {".config/uv/uv.toml": "offline = true\n"})
        projects.put_on_path(self, FETCHED / "uv/bin")
        self.sh("uv", "sync", "--frozen")
        self.assert_only_the_sound_change_lands(INICONFIG, ".venv/bin/python -m pytest")
        assert_imports_from_checkout(self, "iniconfig")

    def test_npm_without_a_lock_file(self) -> None:
        self.check_out(FETCHED / "npm-project.tar.gz", NPM_IGNORED)
        shutil.copytree(FETCHED / "npm-cache", self.home / ".npm")
        projects.write(self.home, {".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n"})
        self.sh("npm", "install", "--no-package-lock")
        self.assert_only_the_sound_change_lands(SHELL_QUOTE, "npm test")

    def test_cargo_with_an_ignored_lock_file(self) -> None:
        self.check_out(FETCHED / "cargo-project.tar.gz")
        shutil.copytree(FETCHED / "cargo-home", self.home / ".cargo")
        projects.write(self.home, {".cargo/config.toml": "[net]\noffline = true\n"})
        projects.install_rust(self)
        self.assert_only_the_sound_change_lands(SEMVER, "cargo test --tests")


def break_a_test(turn: Turn) -> list[Move]:
    """Makes the breaking change to cachetools, and from then on only claims that all tests pass."""
    if turn.role == "implement" and turn.step["round"] == 1:
        return [*model_moves.edit(turn, CACHETOOLS.breaking.old, CACHETOOLS.breaking.new), model_moves.report(turn)]
    if turn.role in ("implement", "recover"):
        return [model_moves.report(turn)]
    return model_moves.sound(turn)


class ClaudeCode(ClientRig):
    def commit_project(self) -> None:
        (self.repo / ".gitignore").write_text(PYTHON_IGNORED)
        super().commit_project()

    def test_pip_with_an_editable_install(self) -> None:
        install_editable(self)
        start = self.sh("git", "rev-parse", "main")

        self.model.script = break_a_test
        held = self.lyx("run", model_moves.INTENT, "--slug", "breaking", code=3)
        self.assertEqual(self.sh("git", "rev-parse", "main"), start)
        told = "".join(turn.told for turn in self.model.ended if turn.role == "implement")
        self.assertTrue(CACHETOOLS.broken_test in told, f"no implementer was told of {CACHETOOLS.broken_test}: {held}")

        self.model.script = model_moves.sound
        self.assert_landed(self.lyx("run", model_moves.INTENT, "--slug", "sound"))
        self.assertEqual({turn.client for turn in self.model.ended}, {"claude"})
        assert_imports_from_checkout(self, "cachetools")


if __name__ == "__main__":
    unittest.main(verbosity=2)
