"""A run as its JSON files describe it: `trkmpi score --json`, and optionally `trkmpi --timing`."""

import json
from dataclasses import dataclass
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
            label or Path(score).stem,
            _read(score, SCORE_KEYS, "trkmpi score --json"),
            None if timing is None else _read(timing, TIMING_KEYS, "trkmpi --timing"),
        )

    @property
    def vertices(self) -> Json:
        """Empty unless the run found vertices and the truth names collisions."""
        return dict(self.score.get("vertices", {}))

    def column(self, table: str, name: str) -> Array:
        """A column of one of the score's tables, with NaN where it is null."""
        return np.array([row[name] for row in self.score[table]], dtype=float)


def _read(path: AnyPath, keys: tuple[str, ...], source: str) -> Json:
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise FormatError(f"{path}: is not the JSON that `{source}` writes: {error}") from error
    for key in keys:
        if not isinstance(content, dict) or key not in content:
            raise FormatError(f"{path}: is not the JSON that `{source}` writes: it has no `{key}`")
    return dict(content)
