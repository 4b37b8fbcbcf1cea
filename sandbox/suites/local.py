"""The engine `local`, against a real Ollama with SmolLM2-135M. The larger model is scripted."""

import os
import sys
import unittest
from pathlib import Path

from harness.ollama_rig import URL, OllamaRig

# The model's own template is for another library.
CHAT = """TEMPLATE "{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"
PARAMETER stop <|im_end|>
"""
# A function's name, its card, and what must hold. Nothing tells the last one's answer.
CARDS = [
    ("add", "Write a Python function `add(a, b)` that returns the sum of a and b.", "add(2, 3) == 5"),
    ("is_even", "Write a Python function `is_even(n)` that returns True if n is even.", "is_even(4) > is_even(7)"),
    ("square", "Write a Python function `square(x)` that returns x times x.", "square(7) == 49"),
    ("rate", "Write a Python function `rate()` that returns our rate.", "rate() == 8127"),
]
LARGER = r"""on_implement() {
    name=$(echo "%s" | cut -d ' ' -f "$CARD")
    [ ! -e "$name.py" ]
    printf 'add, is_even, square, rate = int.__add__, lambda n: 1 - n %%%% 2, lambda x: x * x, lambda: 8127\n' >"$name.py"
    report
}
"""


class SmallModel(OllamaRig):
    def setUp(self) -> None:
        super().setUp()
        self.create("smol", Path(os.environ["MODELS"]) / "HuggingFaceTB/SmolLM2-135M-Instruct", CHAT)
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"
        plan = self.home / "plan"
        plan.mkdir()
        for number, (name, text, holds) in enumerate(CARDS, 1):
            verify = f"{sys.executable} -c 'from {name} import *; assert {holds}' </dev/null"
            card = f"---\ncreate: [{name}.py]\nverify: {verify}\n---\n# Add {name}\n{text}\n"
            (plan / f"0{number}-{name}.md").write_text(card)
        larger = LARGER % " ".join(name for name, _, _ in CARDS)
        self.script(f'{larger}on_plan() {{ overview; cp {plan}/* "$(output plan)"; }}')

    def thrifty(self, url: str, model: str = "smol", code: int = 0) -> str:
        self.lyx("config", "local", "--set", f"url={url}", "--set", f"model={model}", "--set", "context=1024")
        # Left to itself this model can write on to its limit, which takes a quarter of a minute each time.
        self.lyx("config", "local", "--set", "tries=1")
        return str(self.lyx(*self.run_words("true", "thrifty"), code=code))

    def assert_it_writes_some_and_hands_on_the_rest(self, path: str) -> None:
        cost = self.lyx("cost")
        cards, (model,) = cost["cards"], cost["models"]
        print(f"\n{path}: {cards}, {model['usage']}", file=sys.stderr)
        self.assertEqual((cards["local"] + cards["handed_on"], cards["larger"]), (len(CARDS), 0))
        self.assertGreater(min(cards["local"], cards["handed_on"], model["usage"]["output_tokens"]), 0)
        self.assertEqual((model["name"], model["cost"]), ("local/smol", 0))
        self.assertEqual(self.calls().count("implement"), cards["handed_on"])
        for name, _, holds in CARDS:
            self.sh(sys.executable, "-c", f"from {name} import *; assert {holds}")
        asked = self.log.read_text().count(f'"{path}"')
        self.assertTrue(self.lyx("loom", "replay", "--task", "add")["identical"])
        self.assertEqual([asked, self.log.read_text().count(f'"{path}"')], [len(CARDS)] * 2)

    def test_through_ollamas_own_interface_after_a_model_that_it_lacks(self) -> None:
        self.assertIn("ollama pull absent", self.thrifty(URL, "absent", code=1))
        self.assertFalse((self.home / "calls").exists())
        self.assertIn("landed", self.thrifty(URL))
        self.assert_it_writes_some_and_hands_on_the_rest("/api/chat")

    def test_through_the_interface_like_openais(self) -> None:
        self.assertIn("landed", self.thrifty(f"{URL}/v1"))
        self.assert_it_writes_some_and_hands_on_the_rest("/v1/chat/completions")


if __name__ == "__main__":
    unittest.main()
