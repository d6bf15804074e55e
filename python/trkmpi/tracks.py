"""Tracks with their hits and vertices, as tables over the columns of a tracks file or of the library's results."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from trkmpi.hdf5 import Array
from trkmpi.particles import MatchedParticles, Truth
from trkmpi.table import Table, nested_by_event, optional_library, owners, spans, split

NO_VERTEX = -1
PARAMETERS = "d0 z0 phi theta qop"
PLANE_PARAMETERS = "u v phi theta qop"
REFERENCE = "reference_plane"  # among the columns, only where the tracks are on one
Columns = Mapping[str, Array]
Value = TypeVar("Value")


def _symmetric(triangle: Array, size: int) -> Array:
    rows, columns = np.tril_indices(size)
    full = np.empty((len(triangle), size, size), triangle.dtype)
    full[:, rows, columns] = full[:, columns, rows] = triangle
    return full


def _triangle_names(names: str) -> str:
    axes = names.split()
    return " ".join(f"var_{a}" if a == b else f"cov_{b}_{a}" for i, a in enumerate(axes) for b in axes[: i + 1])


def _counts(offset: Array) -> Array:
    return np.diff(offset.astype(np.int64))


def _places(offset: Array) -> Array:
    """Each row's place among its owner's."""
    return spans(np.zeros(len(offset) - 1, np.int64), _counts(offset))


def _event_ids(columns: Columns, events: range, event: Array) -> Array | None:
    return columns["events/id"][event - events.start] if "events/id" in columns else None


@dataclass(frozen=True)
class ReferencePlane:
    """Where tracks that need not come from a beam spot have their parameters."""

    origin: tuple[float, ...]
    u: tuple[float, ...]
    v: tuple[float, ...]
    w: tuple[float, ...]  # along the planes' axis

    @classmethod
    def of(cls, values: Array | None) -> "ReferencePlane | None":
        return None if values is None else cls(*map(tuple, np.asarray(values, "f4").reshape(4, 3).tolist()))

    @property
    def axes(self) -> Array:
        """3 x 3: u, v and w."""
        return np.array([self.u, self.v, self.w])


@dataclass(frozen=True, repr=False, eq=False)
class Hits(Table):
    """One row a hit: track after track, and in the order of flight."""

    track: Array  # row in the Tracks
    module: Array
    local: Array
    measurement: Array
    # None unless the states were asked for
    residual: Array | None = None
    residual_variance: Array | None = None
    state: Array | None = None
    # None until the tracks are matched to their events
    geometry_id: Array | None = None
    position: Array | None = None  # H x 3; a strip's unmeasured coordinate is its middle
    id: Array | None = None  # the user's own; all ones for none
    particle: Array | None = None  # row in the tracks' `particles`; -1 for noise, -2 if unknown

    def __len__(self) -> int:
        return len(self.track)

    def to_dict(self) -> dict[str, Array]:
        return {
            **self._named("track module measurement id geometry_id particle"),
            **split("u v", self.local),
            **split("x y z", self.position),
            **split("residual_u residual_v", self.residual),
            **split("residual_var_u residual_var_v", self.residual_variance),
            **split("state_x state_y state_z state_phi state_theta state_qop", self.state),
        }


@dataclass(frozen=True, repr=False, eq=False)
class Vertices(Table):
    """One row a vertex: event after event, and by falling sum of its tracks' pT²."""

    event: Array  # row in the file, or in the batch
    position: Array  # V x 3
    triangle: Array  # V x 6: the covariance as it is stored
    chi2: Array
    ndf: Array
    index_in_event: Array  # before any selection: 0 is the hardest
    event_id: Array | None
    events: range  # all that were read, with or without a vertex

    @classmethod
    def from_columns(cls, columns: Columns, events: range) -> "Vertices":
        offset = columns.get("events/vertex_offset", np.zeros(len(events) + 1, np.int64))
        event = events.start + owners(_counts(offset))
        kinds = {"position": "3f4", "covariance": "6f4", "chi2": "f4", "ndf": "f4"}
        position, triangle, chi2, ndf = (columns.get(f"vertices/{name}", np.zeros(0, kinds[name])) for name in kinds)
        return cls(event, position, triangle, chi2, ndf, _places(offset), _event_ids(columns, events, event), events)

    def __len__(self) -> int:
        return len(self.position)

    @property
    def x(self) -> Array:
        return self.position[:, 0]

    @property
    def y(self) -> Array:
        return self.position[:, 1]

    @property
    def z(self) -> Array:
        return self.position[:, 2]

    @property
    def covariance(self) -> Array:
        """V x 3 x 3."""
        return _symmetric(self.triangle, 3)

    @property
    def errors(self) -> Array:
        """V x 3: of x, y and z."""
        return np.asarray(np.sqrt(self.covariance.diagonal(axis1=1, axis2=2)))

    def to_dict(self) -> dict[str, Array]:
        flat = self._named("event event_id index_in_event x y z chi2 ndf")
        return flat | split(_triangle_names("x y z"), self.triangle)

    def to_awkward(self, by_event: bool = False) -> Any:
        """A record for each vertex; with `by_event`, a list of those for each event."""
        records = super().to_awkward()
        return nested_by_event(records, self.event, self.events) if by_event else records


class _Stored(Generic[Value]):
    """A column of /tracks, or None where there is none."""

    def __init__(self, name: str) -> None:
        self.path = f"tracks/{name}"

    def __get__(self, tracks: "Tracks | None", owner: type) -> Value:
        found: Any = self if tracks is None else tracks.columns.get(self.path)
        return found  # type: ignore[no-any-return]


@dataclass(frozen=True, repr=False, eq=False)
class Tracks(Table):
    """One row a track. A selection takes its hits and truth along, and keeps all events, vertices and particles."""

    # By their names in the tracks file, with offsets from 0. A selection may be in any order, so in place of
    # events/track_offset it has tracks/event and tracks/index_in_event.
    columns: Columns
    events: range  # the rows of all that were read, with or without a track
    # None until the tracks are matched to events that have truth
    truth: Truth | None = None
    particles: MatchedParticles | None = None

    ALIGNED = ("truth",)

    parameters = _Stored[Array]("parameters")  # T x 5: d0 and z0, or on a `reference` u and v; phi, theta and q/p
    triangle = _Stored[Array]("covariance")  # T x 15: the covariance as it is stored
    chi2 = _Stored[Array]("chi2")
    ndf = _Stored[Array]("ndf")
    holes = _Stored[Array]("holes")
    # None in a file of version 0.1.0
    inner_holes = _Stored[Array | None]("inner_holes")
    shared_hits = _Stored[Array | None]("shared_hits")
    outliers = _Stored[Array | None]("outliers")
    dedx = _Stored[Array | None]("dedx")  # NaN if not measured
    mass = _Stored[Array | None]("mass")  # that the fit assumed
    later_hits = _Stored[Array | None]("later_hits")
    vertex_weight = _Stored[Array | None]("vertex_weight")  # in its vertex's fit, from 0 to 1

    @classmethod
    def from_columns(cls, columns: Columns, first_event: int = 0) -> "Tracks":
        """From arrays with the names and shapes of the tracks file's datasets. Nothing is copied or looked at."""
        return cls(columns, range(first_event, first_event + len(columns["events/track_offset"]) - 1))

    def __len__(self) -> int:
        return len(self.parameters)

    @cached_property
    def event(self) -> Array:
        """Row in the file, or in the batch."""
        if "tracks/event" in self.columns:
            return self.columns["tracks/event"]
        return self.events.start + owners(_counts(self.columns["events/track_offset"]))

    @cached_property
    def index_in_event(self) -> Array:
        """Before any selection."""
        if "tracks/index_in_event" in self.columns:
            return self.columns["tracks/index_in_event"]
        return _places(self.columns["events/track_offset"])

    @property
    def event_id(self) -> Array | None:
        return _event_ids(self.columns, self.events, self.event)

    @cached_property
    def hit_count(self) -> Array | None:
        """None, like `hits`, where those were omitted."""
        return _counts(self.columns["tracks/hit_offset"]) if "tracks/hit_offset" in self.columns else None

    @cached_property
    def hits(self) -> Hits | None:
        if self.hit_count is None:
            return None
        names = (field.name for field in fields(Hits) if f"hits/{field.name}" in self.columns)
        return Hits(owners(self.hit_count), **{name: self.columns[f"hits/{name}"] for name in names})

    @cached_property
    def vertices(self) -> Vertices:
        return Vertices.from_columns(self.columns, self.events)

    @cached_property
    def vertex(self) -> Array | None:
        """Row in `vertices`, or NO_VERTEX. The column counts within each event, and has all ones for none."""
        if "tracks/vertex" not in self.columns or "events/vertex_offset" not in self.columns:
            return None
        place = self.columns["tracks/vertex"].astype(np.int32)
        first = self.columns["events/vertex_offset"][self.event - self.events.start].astype(np.int64)
        return np.where(place == NO_VERTEX, NO_VERTEX, first + place)

    @property
    def reference(self) -> ReferencePlane | None:
        """None for tracks at the perigee."""
        return ReferencePlane.of(self.columns.get(REFERENCE))

    def _plane(self) -> ReferencePlane:
        if (plane := self.reference) is None:
            raise AttributeError("these tracks are at the perigee, with d0 and z0, and not on a reference plane")
        return plane

    def _at_perigee(self, parameter: int) -> Array:
        if self.reference is not None:
            raise AttributeError("these tracks are on a reference plane, so they have u and v in place of d0 and z0")
        return self.parameters[:, parameter]

    @property
    def d0(self) -> Array:
        return self._at_perigee(0)

    @property
    def z0(self) -> Array:
        return self._at_perigee(1)

    @property
    def u(self) -> Array:
        self._plane()
        return self.parameters[:, 0]

    @property
    def v(self) -> Array:
        self._plane()
        return self.parameters[:, 1]

    @property
    def position(self) -> Array:
        """T x 3: the point on the reference plane, or the perigee."""
        if (plane := self.reference) is not None:
            return np.asarray(plane.origin + self.parameters[:, :2] @ plane.axes[:2])
        if (beams := beam_positions(self)) is None:
            raise AttributeError("these tracks do not say where the beam is that their d0 counts from")
        return perigees(self, beams[self.event - self.events.start].T)

    @property
    def direction(self) -> Array:
        """T x 3: the unit vector of flight there."""
        sine = np.sin(self.theta)
        return np.column_stack([sine * np.cos(self.phi), sine * np.sin(self.phi), np.cos(self.theta)])

    @property
    def slopes(self) -> Array:
        """T x 2: du/dw and dv/dw on the reference plane."""
        heading = self.direction @ self._plane().axes.T
        return np.asarray(heading[:, :2] / heading[:, 2:])

    @property
    def line_covariance(self) -> Array:
        """T x 4 x 4: of u, v and the two slopes."""
        axes, phi, theta = self._plane().axes, self.phi.astype(float), self.theta.astype(float)
        by_phi = np.sin(theta) * [-np.sin(phi), np.cos(phi), 0 * phi]
        by_theta = [np.cos(theta) * np.cos(phi), np.cos(theta) * np.sin(phi), -np.sin(theta)]
        turns = np.einsum("ik,akn->nia", axes, [by_phi, by_theta])
        jacobian = np.tile(np.eye(4), (len(self), 1, 1))
        forward = (self.direction @ axes[2])[:, None, None]
        jacobian[:, 2:, 2:] = (turns[:, :2] - self.slopes[:, :, None] * turns[:, 2:]) / forward
        return np.asarray(jacobian @ self.covariance[:, :4, :4] @ jacobian.transpose(0, 2, 1))

    @property
    def phi(self) -> Array:
        return self.parameters[:, 2]

    @property
    def theta(self) -> Array:
        return self.parameters[:, 3]

    @property
    def qop(self) -> Array:
        return self.parameters[:, 4]

    @property
    def charge(self) -> Array:
        return np.asarray(np.sign(self.qop))

    @property
    def p(self) -> Array:
        """For unit charge; infinite for a straight track, and NaN where no field measures it."""
        with np.errstate(divide="ignore"):
            return np.asarray(1 / np.abs(self.qop))

    @property
    def pt(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.sin(self.theta) / np.abs(self.qop))

    @property
    def eta(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(-np.log(np.abs(np.tan(self.theta / 2))))

    @property
    def momentum(self) -> Array:
        """T x 3, where the parameters are."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.p[:, None] * self.direction)

    @property
    def px(self) -> Array:
        return self.momentum[:, 0]

    @property
    def py(self) -> Array:
        return self.momentum[:, 1]

    @property
    def pz(self) -> Array:
        return self.momentum[:, 2]

    @property
    def covariance(self) -> Array:
        """T x 5 x 5."""
        return _symmetric(self.triangle, 5)

    @property
    def errors(self) -> Array:
        """T x 5: of the parameters."""
        return np.asarray(np.sqrt(self.triangle[:, [0, 2, 5, 9, 14]]))

    def _take(self, rows: Array) -> "Tracks":
        columns = {**self.columns, "tracks/event": self.event, "tracks/index_in_event": self.index_in_event}
        columns.pop("events/track_offset", None)
        chosen = {"tracks": rows}
        if self.hit_count is not None:
            chosen["hits"] = spans(columns.pop("tracks/hit_offset")[rows].astype(np.int64), self.hit_count[rows])
        for name, values in columns.items():
            if (table := name.partition("/")[0]) in chosen:
                columns[name] = values[chosen[table]]
        if self.hit_count is not None:
            columns["tracks/hit_offset"] = np.append(0, np.cumsum(self.hit_count[rows])).astype(np.uint64)
        return replace(self, columns=columns, truth=None if self.truth is None else self.truth[rows])

    def to_dict(self) -> dict[str, Array]:
        names = PARAMETERS if self.reference is None else PLANE_PARAMETERS
        flat = self._named(f"event event_id index_in_event {names} charge pt eta p")
        if self.reference is not None:
            slope_variances = self.line_covariance[:, [2, 3], [2, 3]]
            flat |= split("x y z slope_u slope_v", np.hstack([self.position, self.slopes]).astype("f4"))
            flat |= split("var_slope_u var_slope_v", slope_variances.astype("f4"))
        flat |= split("px py pz", self.momentum) | self._named("hit_count vertex")
        for path, values in self.columns.items():
            table, _, name = path.partition("/")
            if table == "tracks" and values.ndim == 1 and name not in ("hit_offset", "vertex"):
                flat.setdefault(name, values)
        truth = {} if self.truth is None else {f"truth_{name}": of for name, of in self.truth.to_dict().items()}
        return flat | split(_triangle_names(names), self.triangle) | truth

    def to_awkward(self, by_event: bool = False) -> Any:
        """A record for each track, with a list of its `hits`; with `by_event`, a list of those for each event."""
        awkward, records = optional_library("awkward"), super().to_awkward()
        if self.hits is not None:
            records["hits"] = awkward.unflatten(self.hits.to_awkward(), self.hit_count)
        return nested_by_event(records, self.event, self.events) if by_event else records


def perigees(tracks: Tracks, beam: Array) -> Array:
    x, y = beam[0] - tracks.d0 * np.sin(tracks.phi), beam[1] + tracks.d0 * np.cos(tracks.phi)
    return np.column_stack([x, y, tracks.z0])


def beam_positions(tracks: Tracks) -> Array | None:
    """For each of their events, the beam spot that d0 counts from."""
    if "inputs/beam_position" not in tracks.columns:
        return None
    return tracks.columns["inputs/beam_position"][tracks.columns.get("events/input", np.zeros(len(tracks.events), int))]
