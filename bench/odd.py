"""The Open Data Detector's events, in the folder of outside data."""

from pathlib import Path


def import_odd(shared: Path, events: str, source: str) -> list[object]:
    """The arguments that import them, but for the output."""
    files = {"detector": "detectors.csv.gz", "digitization": "odd-digi-geometric-config.json", "setup": "setup.json"}
    flags = [f"--{flag}={shared / 'odd' / name}" for flag, name in files.items()]
    return ["import", "acts", *flags, "--from", source, shared / events]
