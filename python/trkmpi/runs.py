"""A run as its JSON files describe it: `trkmpi score --json`, and optionally `trkmpi --timing`."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from trkmpi.hdf5 import Array, FormatError

Json = dict[str, Any]
AnyPath = str | PathLike[str]
SCORE_KEYS = ("sample", "losses", "passes", "rates_by_pt", "resolutions", "pulls", "p_values")
TIMING_KEYS = ("device", "events_per_second", "stage_ms_per_event", "ranks")


@dataclass(frozen=True)
class Run:
    label: str
    score: Json
    timing: Json | None = None

    @classmethod
    def load(cls, score: AnyPath, timing: AnyPath | None = None, label: str | None = None) -> "Run":
        return cls(
            Path(score).stem if label is None else label,
            _read(score, SCORE_KEYS, "trkmpi score --json"),
            None if timing is None else _read(timing, TIMING_KEYS, "trkmpi --timing"),
        )

    @property
    def vertices(self) -> Json:
        """Empty unless the run found vertices and the truth names collisions."""
        return dict(self.score.get("vertices", {}))

    @property
    def axes(self) -> tuple[str, str]:
        """The two that most tables are against."""
        return ("p", "angle") if "rates_by_p" in self.score else ("pt", "eta")

    @property
    def momenta(self) -> Array:
        """The values of pT, or of p, if the sample is a gun's, and has a bin for each. Otherwise it is empty."""
        is_gun = "gun_momenta" in self.score.get("sample", {})
        return self.column(f"rates_by_{self.axes[0]}", "at") if is_gun else np.empty(0)

    def forward(self) -> "Run":
        """With the tables and efficiencies of a telescope's or spectrometer's view in place of the collider's."""
        kept = {name: value for name, value in self.score.items() if not re.search("_(pt|eta)|^pt_|^forward", name)}
        return replace(self, score=kept | self.score["forward"])

    def has(self, table: str, name: str) -> bool:
        """A score of an older version lacks some tables and columns."""
        return any(name in row for row in self.score.get(table, []))

    def column(self, table: str, name: str) -> Array:
        """A column of one of the score's tables, with NaN where it is null or absent."""
        return np.array([row.get(name) for row in self.score.get(table, [])], dtype=float)


Scores = AnyPath | Run | Iterable[AnyPath | Run] | Mapping[str, AnyPath]


def as_runs(scores: Scores) -> list[Run]:
    """From one score file, from several, or from a dictionary of them by their labels. If all are of
    forward detectors, they are given that view."""
    if isinstance(scores, Mapping):
        runs = [Run.load(path, label=str(label)) for label, path in scores.items()]
    else:
        given = [scores] if isinstance(scores, str | PathLike | Run) else list(scores)
        stems = [Path(each).stem for each in given if not isinstance(each, Run)]
        are_alike = len(set(stems)) < len(stems)
        runs = [
            each if isinstance(each, Run) else Run.load(each, label=str(each) if are_alike else None) for each in given
        ]
    if not runs:
        raise ValueError("there is no score to draw")
    return [run.forward() for run in runs] if all("forward" in run.score for run in runs) else runs


def _read(path: AnyPath, keys: tuple[str, ...], source: str) -> Json:
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise FormatError(f"{path}: is not the JSON that `{source}` writes: {error}") from error
    for key in keys:
        if not isinstance(content, dict) or key not in content:
            raise FormatError(f"{path}: is not the JSON that `{source}` writes: it has no `{key}`")
    return dict(content)
