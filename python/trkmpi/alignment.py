"""What `trkmpi align` records beside the aligned detector."""

from dataclasses import dataclass
from os import PathLike

from trkmpi.arrays import Column
from trkmpi.events import EventsFile
from trkmpi.hdf5 import Array, FormatError, text_of

MODULE_CONSTANTS = ("u", "v", "w", "ru", "rv", "rw")
LAYER_CONSTANTS = ("x", "y", "z", "rx", "ry", "rz")
_SIX, _TWO = Column("f8", (6,)), Column("f8", (2,))
_OF_BOTH = {"hits": Column("u8"), "is_aligned": Column("u1"), "constants": _SIX, "errors": _SIX} | dict.fromkeys(
    ("mean_before", "mean_after", "rms_before", "rms_after"), _TWO
)
_TABLES = {
    "modules": _OF_BOTH | {"in_layer": _SIX, "in_layer_errors": _SIX},
    "layers": {"label": Column("u4")} | _OF_BOTH,
    "rounds": {
        "modules": Column("u1"),
        "window": Column("f8"),
        "events": Column("u8"),
        "tracks": Column("u8"),
        "step": Column("f8"),
    },
}


@dataclass(frozen=True)
class Alignment:
    """The tables of /alignment, each as its columns by name."""

    path: str
    modules: dict[str, Array]
    layers: dict[str, Array]
    rounds: dict[str, Array]
    converged: bool

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Alignment":
        with EventsFile(path) as file:
            marks = file.find("alignment").attrs if "alignment" in file.h5 else {}
            if text_of(marks.get("format", "")) != "trkmpi-alignment":
                raise FormatError(f"{file.path}: is not an output of `trkmpi align`")
            tables = {name: file.read_table(f"alignment/{name}", columns) for name, columns in _TABLES.items()}
            return cls(file.path, converged=bool(marks.get("converged")), **tables)
