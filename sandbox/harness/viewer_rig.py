"""A person at `lyx watch`, through tmux, and at `lyx ui`, through headless Chromium."""

import json
import os
import shlex
import shutil
from collections.abc import Sequence

from selenium import webdriver
from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness.rig import AGENT, LYX, Json, ScriptedRig


class ViewerRig(ScriptedRig):
    def install_client(self, tokens: str = "1000000") -> None:
        """Puts the cargo tests' stand-in for Claude Code on PATH. `tokens` is what a call uses, as a word of sh."""
        text = AGENT.with_name("client.sh").read_text()
        client = self.home / "bin/claude"
        client.parent.mkdir()
        client.write_text("#!/bin/sh\n" + text.replace("1000000}", f"'{tokens}'}}"))
        client.chmod(0o755)
        self.env["PATH"] = f"{client.parent}:{self.env['PATH']}"

    def status(self, task: str = "add") -> Json:
        return self.lyx("loom", "status", "--task", task)

    def watch(self, columns: int = 80, rows: int = 24, before: str = "") -> None:
        self.tmux = self.open_users_terminal(f"{before} {shlex.quote(LYX)} watch", columns, rows)

    def press(self, *keys: str) -> None:
        self.sh(*self.tmux, "send-keys", *keys)

    def sees(self, text: str) -> str:
        return self.await_screen(self.tmux, text)

    def serve(self) -> None:
        self.server = self.start("ui")
        self.addCleanup(self.server.communicate)
        self.addCleanup(self.server.terminate)
        assert self.server.stdout
        started = json.loads(self.server.stdout.readline())
        self.url, self.origin = started["url"], f"http://127.0.0.1:{started['port']}"
        self.secret = started["secret"]

    def address_of(self, path: str) -> str:
        return f"{self.origin}{path}{'&' if '?' in path else '?'}secret={self.secret}"

    def open_browser(self) -> None:
        options = Options()
        options.binary_location = str(shutil.which("chromium"))
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        # Chromium's own sandbox does not start as root. The suite has no network but loopback.
        flags = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in [
            *flags,
            "--headless",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--hide-scrollbars",
        ]:
            options.add_argument(flag)
        service = Service(str(shutil.which("chromedriver")), env={**self.env, "HOME": str(self.home / "browser")})
        self.browser = webdriver.Chrome(options=options, service=service)
        self.addCleanup(self.browser.quit)
        self.set_window(1280, 800)

    def set_window(self, width: int, height: int, scheme: str = "light", scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 600}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def value(self, expression: str, *arguments: object) -> object:
        return self.browser.execute_script(f"return {expression}", *arguments)

    def text_of(self, selector: str) -> str:
        return str(self.value("document.querySelector(arguments[0])?.textContent ?? ''", selector))

    def reads(self, selector: str, text: str) -> None:
        try:
            self.eventually(f"{text!r} in {selector}", lambda: text in self.text_of(selector))
        except AssertionError as error:
            self.fail(f"{error}, on this page:\n{self.text_of('body')[:3000]}")

    def browser_errors(self) -> object:
        return self.browser.execute("getLog", {"type": "browser"})["value"]

    def click(self, selector: str) -> None:
        self.browser.find_element(By.CSS_SELECTOR, selector).click()

    def type_keys(self, keys: Sequence[str]) -> None:
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()
