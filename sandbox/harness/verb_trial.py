"""Verbs that the crash and power suites break and give again, and what must hold of them afterwards."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.rig import PATIENCE_SECONDS, Json
from harness.trial import Trial

# Each line that starts with `precious` is work that must outlive the verb.
PRELUDE = """
task=../project-hub/task
commit() { echo "$3" >"$1/$2" && git -C "$1" add "$2" && git -C "$1" commit -qm "Write $2"; }
add_task() { lyx fabric add task --base main^ && commit $task "$1" precious-commit; }
"""
PUBLISHED = "git clone -q --bare . ../app.git && git init -q --bare ../weft.git"
CLEAN = "add_task mine.txt"
CONFLICTING = "add_task theirs.txt"
MERGING = f"{CONFLICTING} && ! lyx fabric merge-in --task task"
LANDING = f"{CONFLICTING} && ! lyx fabric merge task -m Land --verify 'sh check.sh'"
EDITED = "echo precious-edit >$task/theirs.txt"
RESOLVED = f"{EDITED} && lyx fabric merge-stage theirs.txt --task task"
EDITOR = """echo 'grep -q precious "$1" || echo precious-rule >>"$1"' >../edit.sh"""
UNSAVED = f"{CLEAN} && {EDITED} && echo precious-note >$task/_lyx/note.md"


@dataclass(frozen=True)
class Verb:
    name: str
    preparation: str
    words: str
    endings: tuple[str, ...] = ("ok",)
    """The first is the unbroken command's. The others are the error codes of one that finds its work done."""

    def trial(self) -> "VerbTrial":
        return VerbTrial(self)


VERBS = [
    Verb("clone", PUBLISHED, "fabric clone ../weft.git ../app.git --into ../project-hub"),
    Verb(
        "add",
        "commit . .gitignore .env && commit . .worktreeinclude .env && echo key >.env",
        "fabric add task",
        ("ok", "slug_taken"),
    ),
    Verb(
        "checkout", "git branch other main^ && lyx fabric adopt && echo precious-note >_lyx/note.md", "fabric checkout other"
    ),
    Verb("remove", UNSAVED, "fabric remove task --force", ("ok", "no_task")),
    Verb("merge-in", CLEAN, "fabric merge-in --task task"),
    Verb("merge-in to a conflict", CONFLICTING, "fabric merge-in --task task", ("conflict", "wrong_state")),
    Verb("merge-stage", f"{MERGING} && {EDITED}", "fabric merge-stage theirs.txt --task task"),
    Verb("merge-in continued", f"{MERGING} && {RESOLVED}", "fabric merge --continue task", ("ok", "wrong_state")),
    Verb("merge-in aborted", f"{MERGING} && {EDITED}", "fabric merge --abort task", ("ok", "wrong_state")),
    Verb("merge", CLEAN, "fabric merge task -m Land --verify pwd"),
    Verb("merge continued", f"{LANDING} && {RESOLVED}", "fabric merge --continue task"),
    Verb("merge aborted", f"{LANDING} && {EDITED}", "fabric merge --abort task", ("ok", "wrong_state")),
    Verb("commit", f"{CLEAN} && {EDITED}", "fabric commit -m Edit --task task"),
    Verb("board add", "lyx fabric adopt", "board add precious-task --slug later", ("ok", "slug_taken")),
    Verb("config", "lyx fabric adopt", "config evidence --set verify=precious-command"),
    Verb("local config", "lyx fabric adopt", "config shuttle --set host=pty"),
    Verb("stencil edit", f"lyx fabric adopt && {EDITOR}", "stencil edit judge"),
]


class VerbTrial(Trial):
    def __init__(self, verb: Verb) -> None:
        super().__init__("theirs.txt")
        self.env["EDITOR"] = f"sh {self.home}/edit.sh"
        self.call("sh", "-ec", PRELUDE + verb.preparation)
        self.words = verb.words.split()
        self.verb, self.endings = verb, verb.endings[:1]

    def note_the_kill(self) -> None:
        self.endings = self.verb.endings

    def conclude(self, driver: subprocess.Popen[str], cuts: int) -> Json:
        stdout, stderr = driver.communicate(timeout=PATIENCE_SECONDS)
        ending = "ok" if driver.returncode == 0 else json.loads(stdout).get("code")
        assert ending in self.endings, f"it ended with {ending}:\n{stderr}{stdout}"
        self.assert_nothing_is_left()
        drift = json.loads(self.call("lyx", "fabric", "reconcile", "--dry-run", folder=self.hub))["items"]
        assert not drift, f"the hub needs mending: {drift}"

        state: Json = {"hub": sorted(part.name for part in self.hub.iterdir())}
        for dot_git in [self.repo / ".git", *self.hub.glob("*/.git")]:
            state[str(dot_git.parent.relative_to(self.home))] = self.checkout(dot_git.parent)
        for repository in [self.repo, *self.hub.glob("app"), self.hub / "_weft.git", *self.home.glob("weft.git")]:
            state[f"{repository.name} history"] = self.history(repository)
        for file in [*self.hub.glob("_local/config/*"), *self.hub.glob("_board/*/*")]:
            if file.is_file() and not file.name.startswith("."):
                state[str(file.relative_to(self.hub))] = len(file.read_text().splitlines())
        listed = json.loads(self.call("lyx", "fabric", "list", folder=self.hub))["pairs"]
        return state | {"pairs": [(pair["task"], pair["state"], pair["parent"]) for pair in listed]}

    def checkout(self, folder: Path) -> list[str]:
        files = sorted(str(path.relative_to(folder)) for path in folder.iterdir())
        is_merging = Path(folder, self.git("rev-parse", "--git-path", "MERGE_HEAD", folder=folder).strip()).exists()
        # A weft's files have times, paths and ids in them.
        tree = "" if folder.name.endswith(("-weft", "_board")) else self.git("ls-files", "--stage", folder=folder)
        return [self.git("status", "--porcelain", "--branch", folder=folder), tree, str(is_merging), *files]

    def history(self, repository: Path) -> list[str]:
        """The branches, what is on `main`, and the precious lines that some ref leads to."""
        branches = self.git("branch", "--format=%(refname:short)", folder=repository).split()
        subjects = self.git("log", "--format=%s", "main", folder=repository) if (repository / ".git").exists() else ""
        added = self.git("log", "--all", "--patch", "--diff-merges=first-parent", folder=repository).splitlines()
        return [*branches, subjects, *sorted({line for line in added if line.startswith("+precious")})]
