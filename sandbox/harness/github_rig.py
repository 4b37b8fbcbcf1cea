"""A project whose remote is the loopback GitHub, and a teammate, ann, who has a clone of it."""

from pathlib import Path

from fakes.github.project import Pull
from fakes.github.server import GitHub
from harness.rig import Json, ScriptedRig

MOVES = """
on_round() { echo "answer $CALL" >>1.txt; approve review; report; }
on_resolve() { echo both >1.txt; report; }
"""


class GitHubRig(ScriptedRig):
    def setUp(self) -> None:
        super().setUp()
        self.github = self.enterContext(GitHub(self.home / "github"))
        self.github.add_user("ann", "write")
        self.env["GH_TOKEN"] = self.github.token
        self.sh("git", "push", "--quiet", self.github.repository, "main")
        self.sh("git", "remote", "add", "origin", self.github.url)

    def script(self, text: str) -> None:
        super().script(MOVES + text)

    def words(self, *flags: str) -> list[str]:
        return [*self.run_words(), "--land", "pr", *flags]

    def run_pr(self, *flags: str, code: int = 3) -> Json:
        return self.lyx(*self.words(*flags), code=code)

    def propose(self, *flags: str) -> Pull:
        """Runs until nothing is left to do but wait for people."""
        self.assertIn("waits to be reviewed and merged", self.run_pr(*flags)["reason"])
        (pull,) = self.github.pulls
        return pull

    def loom(self, *words: str, code: int = 0) -> Json:
        return self.lyx("loom", *words, "--task", "add", code=code)

    def configure(self, setting: str) -> None:
        self.lyx("config", "github", "--set", setting)

    def assert_ends_when_merged(self, method: str = "squash", delete_branch: bool = False) -> None:
        commit = self.github.merge(self.github.pulls[0].number, method, delete_branch)
        self.assertEqual(self.run_pr(code=0)["landed"], commit)
        self.assertTrue(self.loom("replay")["identical"])

    def commit(self, name: str, content: str, folder: Path | None = None) -> str:
        folder = folder or self.repo
        (folder / name).write_text(content + "\n")
        self.sh("git", "-C", folder, "add", name)
        self.sh("git", "-C", folder, "commit", "--quiet", "--message", f"Write {name}")
        return self.sh("git", "-C", folder, "rev-parse", "HEAD")

    def ann_pushes(self, branch: str, name: str, content: str = "ann's") -> str:
        clone = self.home / "ann"
        self.sh("git", "init", "--quiet", clone)
        start = branch if branch in self.github.bare.branches() else "main"
        self.sh("git", "-C", clone, "fetch", "--quiet", self.github.repository, start)
        self.sh("git", "-C", clone, "checkout", "--quiet", "--detach", "FETCH_HEAD")
        commit = self.commit(name, content, clone)
        self.sh("git", "-C", clone, "push", "--quiet", self.github.repository, f"HEAD:refs/heads/{branch}")
        return commit

    def remote(self, *words: str) -> list[str]:
        return self.github.bare.git(*words).splitlines()

    def subjects(self, pull: Pull) -> list[str]:
        return self.remote("log", "--reverse", "--first-parent", "--format=%s", f"{pull.base}..{pull.head}")

    def files(self, pull: Pull) -> list[str]:
        return self.remote("ls-tree", "-r", "--name-only", pull.head)

    def prompt(self, name: str) -> str:
        return (self.home / "prompts" / name).read_text()

    def assert_says(self, text: object, *parts: str) -> None:
        for part in parts:
            self.assertIn(part, str(text))
