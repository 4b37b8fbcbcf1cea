"""The folders of this checkout from which the suites read files."""

from pathlib import Path

PROJECT = Path(__file__).parents[2]
"""The root of LoomYard's own repository."""
FAKES = PROJECT / "sandbox/fakes"
SAMPLES = PROJECT / "sandbox/samples"
