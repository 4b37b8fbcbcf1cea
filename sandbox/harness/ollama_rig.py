"""A real Ollama on loopback."""

import os
import socket
import subprocess
from pathlib import Path

from harness.rig import ScriptedRig

URL = "http://127.0.0.1:11434"


class OllamaRig(ScriptedRig):
    def setUp(self) -> None:
        super().setUp()
        self.log = self.home / "ollama.log"
        log = self.enterContext(self.log.open("w"))
        self.server = subprocess.Popen([os.environ["OLLAMA"], "serve"], env=self.env, stdout=log, stderr=log)
        self.addCleanup(self.server.wait)
        self.addCleanup(self.server.terminate)
        self.eventually("Ollama", lambda: self.enterContext(socket.socket()).connect_ex(("127.0.0.1", 11434)) == 0)

    def create(self, name: str, folder: Path, more: str = "") -> None:
        (self.home / "Modelfile").write_text(f"FROM {folder}\n{more}")
        self.sh(os.environ["OLLAMA"], "create", name, "--file", self.home / "Modelfile")
