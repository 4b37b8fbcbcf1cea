"""What `harness/install` has installed lands the demo, far from the checkout and with an empty HOME."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness.rig import PATIENCE_SECONDS, require_isolation

INSTALLED = Path(os.environ["DOWNLOADS"]) / "installed"
NOBODY = 65534


class Installed(unittest.TestCase):
    def copy_of(self, way: str, user: int) -> Path:
        require_isolation()
        top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(INSTALLED / way, top / "local")
        (top / "home").mkdir()
        top.chmod(0o755)
        os.chown(top / "home", user, user)
        return top

    def output_of(self, top: Path, user: int, *words: str) -> str:
        env = {"PATH": f"{top}/local/bin:{os.environ['PATH']}", "HOME": f"{top}/home", "TMPDIR": f"{top}/home"}
        done = subprocess.run(
            words, cwd=top, env=env, user=user, group=user, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
        self.assertEqual(done.returncode, 0, done.stderr + done.stdout)
        return done.stdout

    def test_each_way_lands_the_demo_as_root_and_as_an_ordinary_user(self) -> None:
        for way in ("git", "crates", "archive"):
            for user in (0, NOBODY):
                with self.subTest(way=way, user=user):
                    top = self.copy_of(way, user)
                    run = json.loads(self.output_of(top, user, "lyx", "demo"))
                    subject = self.output_of(top, user, "git", "-C", run["warp"], "log", "-1", "--format=%H %s", "main")
                    self.assertRegex(subject, f"^{run['landed']} .*parse_duration")

    def test_the_archive_has_man_pages_completions_and_notices(self) -> None:
        top = self.copy_of("archive", 0)
        page = self.output_of(top, 0, "man", "--warnings", "--manpath", "local/share/man", "lyx-board-run")
        self.assertIn("--stop-at", page)
        complete = "COMP_WORDS=(lyx bo) COMP_CWORD=1 COMP_TYPE=9; $(complete -p lyx | awk '{ print $(NF - 1) }') lyx bo"
        script = f"source local/share/bash-completion/completions/lyx; {complete}; echo $COMPREPLY"
        self.assertEqual(self.output_of(top, 0, "bash", "-c", script), "board\n")
        notices = (top / "local/share/doc/loomyard/THIRD-PARTY-NOTICES").read_text()
        self.assertIn("LINKING EXCEPTION", notices)


if __name__ == "__main__":
    unittest.main()
