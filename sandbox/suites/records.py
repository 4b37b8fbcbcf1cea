"""Search by meaning against a real Ollama, and the exchange formats against other people's public samples."""

import json
import os
import shutil
import unittest
from pathlib import Path

import yaml

from harness.ollama_rig import URL, OllamaRig
from harness.rig import Json, ScriptedRig

# No query shares a word with its record.
QUERIES = {
    "how long is a login valid": "Sessions expire after thirty minutes without activity",
    "money precision": "Prices are stored as whole cents, never as floats",
    "which languages can the interface show": "All labels are translated into German and French",
    "protection from data loss": "The database is backed up every night",
}


def files_of(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Meaning(OllamaRig):
    def setUp(self) -> None:
        super().setUp()
        self.create_model("minilm")
        self.ids = {query: self.lyx("record", "add", text)["id"] for query, text in QUERIES.items()}

    def create_model(self, name: str) -> None:
        """`ollama create` drops the folder from a file's name, so the settings of the pooling move up."""
        folder = self.home / "model"
        shutil.copytree(Path(os.environ["MODELS"]) / "sentence-transformers/all-MiniLM-L6-v2", folder)
        config, pooling, modules = (
            json.loads((folder / file).read_text()) for file in ["config.json", "1_Pooling/config.json", "modules.json"]
        )
        modules[1]["path"] = "."
        # Or its `config.json` would, by chance, take the place of the model's.
        shutil.rmtree(folder / "1_Pooling")
        (folder / "config.json").write_text(json.dumps(config | pooling))
        (folder / "modules.json").write_text(json.dumps(modules))
        self.create(name, folder)

    def use(self, url: str, model: str = "minilm") -> None:
        self.lyx("config", "records", "--set", f"embedding_url={url}", "--set", f"embedding_model={model}")

    def hits(self, *words: str) -> list[Json]:
        return list(self.lyx("record", *words)["hits"])

    def requests(self) -> int:
        return self.log.read_text().count('"/api/embed"')

    def test_both_interfaces_find_what_words_cannot(self) -> None:
        for url in [URL, f"{URL}/v1/"]:
            self.use(url)
            for query, expected in self.ids.items():
                self.assertEqual(self.hits("search", query, "--words"), [])
                best = self.hits("search", query)[0]
                self.assertEqual((best["id"], best["by"]), (expected, ["meaning"]), query)
        twin = self.lyx("record", "add", "An idle user is signed out in half an hour")["id"]
        self.assertEqual(self.hits("related", twin)[0]["id"], self.ids["how long is a login valid"])
        pair = self.lyx("record", "conflicts", twin, "--candidates")["candidates"][0]
        self.assertEqual(pair["other"]["id"], self.ids["how long is a login valid"])

    def test_a_record_of_more_tokens_than_the_model_reads_does_not_stop_the_search(self) -> None:
        self.use(URL)
        self.lyx("record", "add", "`a.b(c)` → `x[i]` ✅ must hold; " * 50)
        self.assertEqual(self.hits("search", "money precision")[0]["id"], self.ids["money precision"])

    def test_vectors_are_cached_by_model_and_a_failure_is_named(self) -> None:
        self.sh(os.environ["OLLAMA"], "cp", "minilm", "other")
        # Each search asks for its query's vector, and the first with a model for the records' too.
        for model, requests in [("minilm", 2), ("minilm", 3), ("other", 5), ("minilm", 6)]:
            self.use(URL, model)
            self.hits("search", "money")
            self.eventually("the log", lambda: self.requests() >= requests)
            self.assertEqual(self.requests(), requests)
        for url in [URL, f"{URL}/v1"]:
            self.use(url, "absent")
            self.assertIn('model "absent" not found', self.lyx("record", "search", "money", code=1)["error"])


SAMPLES = Path(os.environ["SAMPLES"])


@unittest.skipUnless((SAMPLES / "okf").is_dir(), "LYX_SAMPLES names no folder with the public samples")
class Samples(ScriptedRig):
    def in_another_project(self, *words: str) -> Json:
        other = self.home / "other"
        if not other.exists():
            self.sh("git", "clone", "--quiet", ".", other)
        return self.lyx("-C", str(other), *words)

    def test_googles_bundles_import_whole_and_survive_a_round_trip(self) -> None:
        first, second = self.home / "first", self.home / "second"
        bundles = [SAMPLES / "okf/acme_retail", SAMPLES / "okf/ga4"]
        for bundle in bundles:
            self.assertEqual(self.lyx("okf", "lint", str(bundle))["concepts"], 9)
            self.lyx("okf", "lint", str(bundle), "--profile", "strict", code=2)
            self.assertEqual(len(self.lyx("okf", "import", str(bundle))["added"]), 9)
            self.assertEqual(self.lyx("okf", "import", str(bundle))["unchanged"], 9)
        self.assertEqual(self.lyx("okf", "export", str(first))["withheld"], [])
        self.lyx("okf", "lint", str(first))
        for bundle in bundles:
            for path, original in files_of(bundle).items():
                if path.name != "index.md":
                    self.assert_same_concept(original.decode(), (first / path).read_text())
        self.in_another_project("okf", "import", str(first))
        self.in_another_project("okf", "export", str(second))
        self.assertEqual(files_of(first), files_of(second))

    def assert_same_concept(self, original: str, exported: str) -> None:
        """By another program's reading of the YAML."""
        (_, old_front, old_body), (_, new_front, new_body) = (text.split("---\n", 2) for text in (original, exported))
        old, new = (yaml.load(front, yaml.BaseLoader) for front in (old_front, new_front))
        new.pop("lyx", None)
        self.assertEqual((new, new_body.strip()), (old, old_body.strip()))

    def test_a_real_snapshot_imports_whole_and_goes_back_byte_for_byte(self) -> None:
        snapshot, first, bundle, second = SAMPLES / "loom-snapshot", *(self.home / it for it in "abc")
        self.assertEqual(len(self.lyx("record", "import", str(snapshot))["added"]), 10)
        self.assertEqual(self.lyx("record", "import", str(snapshot))["unchanged"], 10)
        self.assertEqual(self.lyx("record", "show", "REQ-44283927")["status"], "superseded")
        self.assertEqual(len(self.lyx("record", "trace", "REQ-2a621c40")["downstream"]), 2)
        self.lyx("record", "export", str(first))
        self.lyx("okf", "export", str(bundle))
        self.in_another_project("okf", "import", str(bundle))
        self.in_another_project("record", "export", str(second))
        for table in snapshot.glob("*.jsonl"):
            self.assertEqual([(it / table.name).read_text() for it in (first, second)], [table.read_text()] * 2)


if __name__ == "__main__":
    unittest.main(verbosity=2)
