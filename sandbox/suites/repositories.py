"""Repositories that need other programs: Git LFS, signed commits and approvals, and a remote with a password."""

import base64
import functools
import http.server
import json
import shutil
import threading
import unittest
from pathlib import Path

from harness.rig import Json, ScriptedRig

TOKEN = "invented-token"
POINTER = "version https://git-lfs.github.com/spec/v1"


class Hubs(ScriptedRig):
    def publish(self) -> None:
        for name in ("app.git", "weft.git"):
            self.sh("git", "init", "--quiet", "--bare", "--initial-branch=main", self.home / name)
        self.sh("git", "push", "--quiet", (self.home / "app.git").as_uri(), "main")

    def move_to_a_new_hub(self, name: str) -> Path:
        urls = [(self.home / repository).as_uri() for repository in ("weft.git", "app.git")]
        self.repo = self.home
        self.repo = Path(self.lyx("fabric", "clone", *urls, "--into", name)["warp"])
        return self.home / name


class Repositories(Hubs):
    def use_lfs(self) -> None:
        self.sh("git", "lfs", "install")
        self.sh("git", "lfs", "track", "*.bin")
        (self.repo / "old.bin").write_text("old data")
        self.sh("git", "add", "--all")
        self.sh("git", "commit", "--quiet", "--message", "Add data")

    def test_lfs_files_are_whole_for_agents_and_checks_and_land_as_pointers(self) -> None:
        self.use_lfs()
        self.script("on_implement() { cat old.bin old.bin >new.bin; report; }")
        self.assertIn("landed", self.lyx(*self.run_words("grep -q 'old data' *.bin")))
        self.assertEqual((self.repo / "new.bin").read_text(), "old dataold data")
        self.assertIn(POINTER, self.sh("git", "show", "main:new.bin"))
        self.assertEqual(self.sh("git", "status", "--porcelain"), "")
        self.assertTrue(self.lyx("loom", "replay", "--task", "add")["identical"])

    def test_the_gate_reads_the_lfs_files_that_an_agent_has_committed(self) -> None:
        self.use_lfs()
        self.env["SHOP_TOKEN"] = "invented-value-1"
        making = "echo invented-value-1 >secret.bin; head -c 11000000 /dev/zero >dump.bin"
        for number, name in enumerate(["secret.bin", "dump.bin"]):
            self.script(f"on_implement() {{ {making}; echo {number} >>1.txt; git add 1.txt {name}; git commit -qm All; report; }}")
            self.assertIn("landed", self.lyx(*self.run_words(), "--slug", f"add-{number}"))
            self.assertFalse((self.repo / name).exists())
        stored = [it.read_bytes() for it in (self.repo / ".git/lfs/objects").rglob("*") if it.is_file()]
        self.assertEqual(stored, [b"old data"])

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


class SshApprovals(Hubs):
    """`test` owns the task. Git trusts the keys of `test`, `lead` and `guest`, and not `stranger`'s."""

    def setUp(self) -> None:
        super().setUp()
        self.keys = {name: self.make_key(name, name, is_trusted=True) for name in ("test", "lead", "guest")}
        self.keys["stranger"] = self.make_key("stranger", "lead", is_trusted=False)

    def make_key(self, name: str, claims: str, is_trusted: bool) -> str:
        key, signers = self.home / f"{name}.key", self.home / "signers"
        self.sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", f"{claims}@example.com", "-f", key)
        if is_trusted:
            with signers.open("a") as file:
                file.write(f"{claims}@example.com {Path(f'{key}.pub').read_text()}")
        self.sh("git", "config", "--global", "gpg.format", "ssh")
        self.sh("git", "config", "--global", "gpg.ssh.allowedSignersFile", str(signers))
        return str(key)

    def await_approval(self) -> None:
        policy = ["signed=true", "independent=true", "approvers=test@example.com,lead@example.com,other@example.com"]
        self.lyx("config", "approval", *(f"--set={setting}" for setting in policy))
        self.assertIn("needs an approval", self.lyx(*self.run_words(), "--risk", "elevated", code=3)["reason"])

    def approve(self, name: str, *words: str, key: str = "", code: int = 0) -> Json:
        self.sh("git", "config", "--global", "user.signingKey", self.keys[key or name])
        self.sh("git", "config", "--global", "user.email", f"{name}@example.com")
        reply = self.lyx("loom", "approve", "--task", "add", *words, code=code)
        self.sh("git", "config", "--global", "user.email", "test@example.com")
        return reply

    def assert_waits(self, why: str) -> None:
        self.assertIn(why, json.dumps(self.lyx("run", "--task", "add", code=3)))
        self.assertFalse((self.repo / "1.txt").exists())

    def assert_lands(self) -> None:
        self.assertIn("landed", self.lyx("run", "--task", "add"))
        self.assertIn("approved and signed by Test <lead@example.com>", self.sh("git", "log", "-1", "--format=%B"))

    def test_only_a_listed_teammate_approves_and_only_with_their_own_trusted_key(self) -> None:
        self.await_approval()
        for name, key, why in [
            ("test", "test", "owns the task"),
            ("guest", "guest", "not among the approvers"),
            ("lead", "stranger", "no key that git trusts"),
            ("lead", "test", "is signed by"),
        ]:
            refusal = self.approve(name, key=key, code=1)
            self.assertEqual(refusal["code"], "not_allowed")
            self.assertIn(why, refusal["error"])
        self.assert_waits("needs an approval")
        self.approve("lead")
        self.assert_lands()

    def test_an_approval_that_is_edited_in_the_weft_does_not_count(self) -> None:
        self.await_approval()
        (path,) = Path(self.approve("lead", "--expires", "1h")["weft"]).glob("evidence/approval-*.json")
        signed = json.loads(path.read_text())

        def store(evidence: Json) -> None:
            path.write_text(json.dumps(evidence))
            self.sh("git", "-C", path.parent, "commit", "--quiet", "--all", "--message", "Edit")

        for edit, why in [
            ({"approval": signed["approval"] | {"expires": "2999-01-01T00:00:00Z"}}, "is for something else"),
            ({"by": "Test <other@example.com>"}, "is for something else"),
            ({"approval": signed["approval"] | {"signature": None}}, "is not signed"),
        ]:
            store(signed | edit)
            self.assert_waits(why)
        store(signed)
        self.assert_lands()

    def test_a_teammate_approves_in_their_own_hub_and_the_owners_git_must_trust_the_key(self) -> None:
        self.publish()
        self.move_to_a_new_hub("owner")
        self.await_approval()
        owners = self.repo
        self.move_to_a_new_hub("teammate")
        self.lyx("fabric", "pull", "--task", "add")
        self.approve("lead")

        self.repo = owners
        self.sh("git", "config", "gpg.ssh.allowedSignersFile", "/dev/null")
        self.sh("git", "config", "gpg.openpgp.program", str(self.gpg_without_keys()))
        self.assert_waits("no key that git trusts")
        self.sh("git", "config", "--unset", "gpg.ssh.allowedSignersFile")
        self.sh("git", "config", "--unset", "gpg.openpgp.program")
        self.assert_lands()

    def gpg_without_keys(self) -> Path:
        program = self.home / "gpg-without-keys"
        program.write_text('#!/bin/sh\nexec gpg --no-keyring "$@"\n')
        program.chmod(0o755)
        return program


class GpgApprovals(SshApprovals):
    def make_key(self, name: str, claims: str, is_trusted: bool) -> str:
        user = f"{name} <{claims}@example.com>"
        self.addCleanup(self.sh, "gpgconf", "--kill", "all")
        made = self.sh("gpg", "--batch", "--status-fd=1", "--passphrase=", "--quick-generate-key", user, "ed25519")
        key = made.partition("KEY_CREATED")[2].split()[1]
        if not is_trusted:
            (self.home / "trust").write_text(f"{key}:2:\n")
            self.sh("gpg", "--import-ownertrust", self.home / "trust")
        return key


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
