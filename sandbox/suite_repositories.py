"""Repositories that need other programs: Git LFS, signing keys, and a remote that asks for a password."""

import base64
import functools
import http.server
import shutil
import threading
import unittest
from pathlib import Path

from bench import ScriptedBench

TOKEN = "invented-token"
POINTER = "version https://git-lfs.github.com/spec/v1"


class Repositories(ScriptedBench):
    def use_lfs(self) -> None:
        self.sh("git", "lfs", "install")
        self.sh("git", "lfs", "track", "*.bin")
        (self.repo / "old.bin").write_text("old data")
        self.sh("git", "add", "--all")
        self.sh("git", "commit", "--quiet", "--message", "Add data")

    def publish(self) -> None:
        for name in ("app.git", "weft.git"):
            self.sh("git", "init", "--quiet", "--bare", "--initial-branch=main", self.home / name)
        self.sh("git", "push", "--quiet", (self.home / "app.git").as_uri(), "main")

    def move_to_a_new_hub(self, name: str) -> Path:
        urls = [(self.home / repository).as_uri() for repository in ("weft.git", "app.git")]
        self.repo = self.home
        self.repo = Path(self.lyx("fabric", "clone", *urls, "--into", name)["warp"])
        return self.home / name

    def test_lfs_files_are_whole_for_agents_and_checks_and_land_as_pointers(self) -> None:
        self.use_lfs()
        self.script("on_implement() { cat old.bin old.bin >new.bin; report; }")
        self.assertIn("landed", self.lyx(*self.run_words("grep -q 'old data' *.bin")))
        self.assertEqual((self.repo / "new.bin").read_text(), "old dataold data")
        self.assertIn(POINTER, self.sh("git", "show", "main:new.bin"))
        self.assertEqual(self.sh("git", "status", "--porcelain"), "")
        self.assertTrue(self.lyx("loom", "replay", "--task", "add")["identical"])

    def test_a_tasks_lfs_files_travel_to_another_hub_and_land_from_there(self) -> None:
        self.use_lfs()
        self.publish()
        first = self.move_to_a_new_hub("first")
        self.script("on_implement() { echo new data >new.bin; hold work; report; }")
        driver = self.start(*self.run_words("! test -e new.bin || grep -q 'new data' new.bin"))
        self.await_hold("work")
        self.lyx("loom", "pause", "--task", "add")
        self.release("work")
        self.assertEqual(self.finish(driver, code=4)["state"], "paused")
        shutil.rmtree(first)

        second = self.move_to_a_new_hub("second")
        self.assertIn("landed", self.lyx("run", "--task", "add"))
        self.assertEqual(self.calls(), ["implement", "judge"])
        shutil.rmtree(second)
        self.move_to_a_new_hub("third")
        self.assertEqual((self.repo / "new.bin").read_text(), "new data\n")

    def assert_lands_signed(self) -> None:
        self.sh("git", "config", "--global", "commit.gpgSign", "true")
        self.assertIn("landed", self.lyx(*self.run_words()))
        for branch in ("main", "lyx/add"):
            self.assertEqual(self.sh("git", "log", "-1", "--format=%G?", branch), "G")

    def test_a_landing_is_signed_with_an_ssh_key(self) -> None:
        key, signers = self.home / "key", self.home / "signers"
        self.sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        signers.write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
        for name, value in [("gpg.format", "ssh"), ("user.signingKey", key), ("gpg.ssh.allowedSignersFile", signers)]:
            self.sh("git", "config", "--global", name, str(value))
        self.assert_lands_signed()

    def test_a_landing_is_signed_with_a_gpg_key(self) -> None:
        self.sh("gpg", "--batch", "--passphrase=", "--quick-generate-key", "Test <test@example.com>", "ed25519")
        self.addCleanup(self.sh, "gpgconf", "--kill", "all")
        self.assert_lands_signed()

    def test_a_password_comes_from_gits_helper_and_is_never_asked_for(self) -> None:
        self.publish()
        self.sh("git", "-C", self.home / "app.git", "update-server-info")
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Guarded, directory=str(self.home)))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        address = f"127.0.0.1:{server.server_port}"
        clone = ["fabric", "clone", "../weft.git", f"http://{address}/app.git", "--into", "../hub"]

        asker = self.home / "ask"
        asker.write_text(f"#!/bin/sh\ntouch {self.home}/asked\n")
        asker.chmod(0o755)
        self.env |= {"SSH_ASKPASS": str(asker), "DISPLAY": ":0"}
        self.assertEqual(self.lyx(*clone, code=1)["code"], "remote")
        self.assertFalse((self.home / "asked").exists())

        self.sh("git", "config", "--global", "credential.helper", "store")
        (self.home / ".git-credentials").write_text(f"http://me:{TOKEN}@{address}\n")
        self.assertTrue(Path(self.lyx(*clone)["warp"], ".git").is_dir())


class Guarded(http.server.SimpleHTTPRequestHandler):
    """Serves repositories as plain files, to whoever has the token."""

    def do_GET(self) -> None:
        if self.headers["Authorization"] == f"Basic {base64.b64encode(f'me:{TOKEN}'.encode()).decode()}":
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()

    def log_message(self, *_: object, **__: object) -> None:
        pass


if __name__ == "__main__":
    unittest.main(verbosity=2)
