"""Three small projects whose `total` forgets the quantity, and the tools for each where a user's home has them."""

import functools
import http.server
import os
import re
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

from harness.rig import Rig

PACKAGES = Path(os.environ["PACKAGES"])
Files = dict[str, str]


@dataclass
class Project:
    verify: str
    base: Files
    # An agent's three tries: a test that cannot run, a test that fails, and the fix.
    broken: Files
    red: Files
    fix: Files


def write(folder: Path, files: Files) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def put_on_path(rig: Rig, folder: Path) -> None:
    rig.env["PATH"] = f"{folder}:{rig.env['PATH']}"


def fetched(folder: str, *names: str) -> Files:
    return {name: (PACKAGES / folder / name).read_text() for name in names}


def install_rust(rig: Rig) -> None:
    programs = rig.home / ".cargo/bin"
    programs.mkdir(parents=True)
    shutil.copy(os.environ["RUSTUP"], programs / "rustup")
    for name in ("cargo", "rustc", "rustdoc"):
        (programs / name).symlink_to("rustup")
    (rig.home / ".rustup").symlink_to(os.environ["RUSTUP_FOLDER"])
    put_on_path(rig, programs)


def cargo(rig: Rig) -> Project:
    shutil.copytree(PACKAGES / "cargo", rig.home / ".cargo")
    install_rust(rig)

    def source(body: str, **tests: str) -> Files:
        code = f"pub fn total(price: u32, count: u32) -> String {{\n    itoa::Buffer::new().format({body}).into()\n}}\n"
        cases = "".join(f"\n    #[test]\n    fn {name}() {{\n        {line};\n    }}\n" for name, line in tests.items())
        return {"src/lib.rs": f"{code}\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{cases}}}\n"}

    one, three = 'assert_eq!(total(5, 1), "5")', 'assert_eq!(total(5, 3), "15")'
    return Project(
        verify="cargo test",
        base=fetched("crate", "Cargo.toml", "Cargo.lock") | {".gitignore": "/target\n"} | source("price", one=one),
        broken=source("price", one=one, three=three.replace("total", "totl")),
        red=source("price", one=one, three=three),
        fix=source("price * count", one=one, three=three, none='assert_eq!(total(5, 0), "0")'),
    )


CONFTEST = """\
import subprocess
import pg8000.native
import pytest

@pytest.fixture(scope="session")
def db(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    subprocess.run(["{programs}/initdb", "--no-sync", "--auth=trust", "--username=shop", data], check=True)
    control = ["{programs}/pg_ctl", "--pgdata", data, "--wait"]
    subprocess.run([*control, "--log", data / "log", "--options", f"-k {{data}} -p 5544", "start"], check=True)
    yield pg8000.native.Connection("shop", host="localhost", port=5544, database="postgres")
    subprocess.run([*control, "--mode=immediate", "stop"], check=True)
"""


def pytest(rig: Rig) -> Project:
    """Its environment is the prime's `.venv`, activated."""
    venv = rig.repo / ".venv"
    rig.sh("python3", "-m", "venv", "--without-pip", venv)
    shutil.copytree(PACKAGES / "python", next(venv.glob("lib/*/site-packages")), dirs_exist_ok=True)
    rig.env["VIRTUAL_ENV"] = str(venv)
    put_on_path(rig, venv / "bin")
    servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    rig.assertTrue(servers, "this needs Debian's postgresql package")

    def source(sum: str) -> Files:
        query = f"SELECT {sum} FROM (VALUES (:price::int, :count::int)) AS line (price, count)"
        body = f'return db.run("{query}", price=price, count=count)[0][0]'
        return {"shop.py": f"def total(db, price, count):\n    {body}\n"}

    def test(name: str, count: int, module: str = "shop") -> Files:
        text = f"from {module} import total\n\ndef test_{name}(db):\n    assert total(db, 5, {count}) == {5 * count}\n"
        return {f"tests/test_{name}.py": text}

    files = {".gitignore": ".venv\n", "tests/conftest.py": CONFTEST.format(programs=servers[-1].parent)}
    return Project(
        verify="python -m pytest",
        base=files | source("price") | test("one", 1),
        broken=test("three", 3, module="shopp"),
        red=test("three", 3),
        fix=source("price * count"),
    )


class Registry(http.server.SimpleHTTPRequestHandler):
    """As much of an npm registry as an install from a lock file asks for."""

    def do_GET(self) -> None:
        self.path = re.sub(r"^/(?:@([^/]+)/)?.*/", lambda it: f"/{it[1]}-" if it[1] else "/", self.path)
        super().do_GET()

    def log_message(self, *_: object, **__: object) -> None:
        pass


def pnpm(rig: Rig) -> Project:
    shutil.copytree(PACKAGES / "local", rig.home / ".local", symlinks=True)
    put_on_path(rig, rig.home / ".local/bin")
    # Node.js 20 can deadlock as it exits (nodejs/node#54918). A hang of lyx's own would outlast this second try.
    launcher = rig.home / ".local/bin/pnpm"
    launcher.rename(launcher.with_name("pnpm-once"))
    launcher.write_text(
        '#!/bin/sh\ntimeout -s KILL 30 pnpm-once "$@"\ncode=$?\n[ $code = 137 ] || exit $code\npnpm-once "$@"\n'
    )
    launcher.chmod(0o755)
    handler = functools.partial(Registry, directory=str(PACKAGES / "web/tarballs"))
    server = rig.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False))
    server.request_queue_size = 64
    server.server_bind()
    server.server_activate()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rig.addCleanup(server.shutdown)

    def source(body: str) -> Files:
        return {"shop.js": f"export const total = (price, count) => {body}\n"}

    def test(name: str, count: int, module: str = "shop") -> Files:
        imports = f"import {{ expect, test }} from 'vitest'\nimport {{ total }} from './{module}.js'\n"
        return {f"{name}.test.js": f"{imports}\ntest('{name}', () => expect(total(5, {count})).toBe({5 * count}))\n"}

    files = {".gitignore": "node_modules\n", ".npmrc": f"registry=http://127.0.0.1:{server.server_port}/\n"}
    return Project(
        verify="pnpm test",
        base=fetched("web", "package.json", "pnpm-lock.yaml") | files | source("price") | test("one", 1),
        broken=test("three", 3, module="shopp"),
        red=test("three", 3),
        fix=source("price * count"),
    )
