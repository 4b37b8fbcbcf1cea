"""The bare repository behind the loopback GitHub, which real git serves and merges in."""

import os
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from fakes.github.http_server import Reply, Request

CONFIG = """\
[http]
    receivePack = true
[receive]
    autoGc = false
    hideRefs = refs/pull
[uploadPack]
    allowAnySHA1InWant = true
    allowFilter = true
[user]
    name = GitHub
    email = noreply@example.com
"""

# Only proc-receive can word the reason that `git push --porcelain` prints. It speaks in pkt-lines.
REFUSING_HOOK = r"""#!/bin/sh
take() { dd bs=1 count="$1" 2>/dev/null | tr -d '\000'; }
hear() { size=$((0x$(take 4))) && [ "$size" -gt 0 ] && line=$(take $((size - 4))); }
say() { printf '%04x%s' $(($(printf %s "$1" | wc -c) + 4)) "$1"; }
while hear; do :; done
say version=1
printf 0000
while hear; do set -- "$@" "${line##* }"; done
for ref; do
    echo "error: GH006: Protected branch update failed for $ref." >&2
    echo "error: Changes must be made through a pull request." >&2
    say "ng $ref protected branch hook declined"
done
printf 0000
"""


class Bare:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        (path / "hooks").mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        with (path / "config").open("a") as config:
            config.write(CONFIG)
        (path / "hooks/proc-receive").write_text(REFUSING_HOOK)
        (path / "hooks/proc-receive").chmod(0o755)

    def ask(self, *words: str) -> str | None:
        """None when git says no, which it does with exit code 1."""
        done = subprocess.run(
            ["git", *words], cwd=self.path, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode not in (0, 1):
            raise RuntimeError(f"git {' '.join(words)}: {done.stderr}")
        return None if done.returncode else done.stdout.strip()

    def git(self, *words: str) -> str:
        if (output := self.ask(*words)) is None:
            raise RuntimeError(f"git {' '.join(words)} failed")
        return output

    def branches(self) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").splitlines()
        return dict(line.split(" ") for line in lines)

    def commit(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def contains(self, tip: str, commit: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", commit, tip) is not None

    def merge(self, base: str, head: str, message: str, squash: bool = False) -> str | None:
        """A commit that no ref points to yet, or None for a conflict."""
        tree = self.ask("merge-base", base, head) and self.ask("merge-tree", "--write-tree", base, head)
        parents = ["-p", base] if squash else ["-p", base, "-p", head]
        return tree and self.git("commit-tree", *parents, "-m", message, tree)

    def serve(self, request: Request, route: str) -> Reply:
        cgi = {
            "GIT_PROJECT_ROOT": str(self.path.parent.absolute()),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": f"/{self.path.name}/{route}",
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
        }
        done = subprocess.run(["git", "http-backend"], env=self.env | cgi, input=request.body, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(int(headers.pop("Status", "200" if head else "500")[:3]), body, headers)
