"""Draws an event in x-y and r-z, and its vertices along the beam."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from trkmpi.events import EventsFile
from trkmpi.hdf5 import Array, FormatError
from trkmpi.tracks import NO_VERTEX, Tracks, Vertices
from trkmpi.tracks_file import TracksFile

CENTRAL_ETA = 1.2  # seen from the end, the end-caps would cover the barrel
PT_COLOR_RANGE = (0.3, 10.0)
STUB_LENGTH = 1.0  # mm in x-y that a track is drawn from its vertex: short enough to be straight
VERTEX_COLORS = np.array(["C0", "C1", "C2", "C3", "C4", "C9", "C5", "C6", "C8"])  # all but the grey one


def draw_event(events: EventsFile, tracks: TracksFile | None = None, event: int = 0, pt_min: float = 0.0) -> Figure:
    """`event` is a row of `tracks` if that is given, and otherwise of `events`. Tracks below `pt_min` are left out."""
    entry = event if tracks is None else _entry_in(events, tracks, event)
    positions = events.positions(entry)
    heights = [3.6, 2.2] if tracks is not None and len(tracks.vertices(event)) else [3.6]
    figure = Figure(figsize=(11, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), 2, width_ratios=[1, 2.4], height_ratios=heights)
    end_view, side_view = figure.add_subplot(grid[0, 0]), figure.add_subplot(grid[0, 1])
    end_view.set(xlabel="x, mm", ylabel="y, mm", aspect="equal", title=f"|η| < {CENTRAL_ETA}")
    side_view.set(xlabel="z, mm", ylabel="r, mm, negative below y = 0", title=f"Event {events.ids[entry]}")

    central = np.abs(positions[:, 2]) < np.sinh(CENTRAL_ETA) * np.hypot(positions[:, 0], positions[:, 1])
    dots = {"linestyle": "none", "marker": ".", "markersize": 1.2, "markeredgewidth": 0, "color": "0.55", "zorder": 1}
    end_view.plot(*positions[central, :2].T, **dots)
    side_view.plot(*_from_side(positions, positions[:, 1]).T, **dots)
    if tracks is not None:
        found = tracks.tracks(event)
        if found.hits is None or found.hit_count is None:
            raise FormatError(f"{tracks.path}: has no hits to draw, as it was made with --omit hits")
        places = events.detector.to_global(found.hits.module, found.hits.local)
        perigees = _perigees(found, tracks.beam_position(event))
        hits = np.split(places, np.cumsum(found.hit_count))[:-1]
        paths = [np.vstack(points) for points in zip(perigees, hits, strict=True)]
        pt, eta = found.pt, found.eta  # each is computed whenever it is read
        shown = [t for t in np.argsort(pt) if pt[t] >= pt_min and found.hit_count[t] > 0]
        barrel = [t for t in shown if abs(eta[t]) < CENTRAL_ETA]
        _draw_paths(end_view, [paths[t][:, :2] for t in barrel], pt[barrel])
        lines = _draw_paths(side_view, [_from_side(paths[t], paths[t][1, 1]) for t in shown], pt[shown])
        figure.colorbar(lines, ax=side_view, label="pT, GeV", pad=0.01, ticks=[0.3, 1, 3, 10], format="%g")
        side_view.set_title(f"Event {events.ids[entry]}: {len(shown):,} tracks above {pt_min:g} GeV")
        if vertices := tracks.vertices(event):
            _draw_vertices(figure.add_subplot(grid[1, :]), vertices, found, perigees, shown)
    return figure


def _entry_in(events: EventsFile, tracks: TracksFile, event: int) -> int:
    entry = tracks.origin(event)[1]
    same_modules = np.array_equal(events.detector.geometry_id, tracks.read("detector/modules/geometry_id"))
    if not same_modules or entry >= len(events) or events.ids[entry] != tracks.ids[event]:
        raise FormatError(f"{tracks.path}: its event {tracks.ids[event]} was not made from {events.path}")
    return entry


def _perigees(tracks: Tracks, beam: Array) -> Array:
    x, y = beam[0] - tracks.d0 * np.sin(tracks.phi), beam[1] + tracks.d0 * np.cos(tracks.phi)
    return np.column_stack([x, y, tracks.z0])


def _from_side(points: Array, sign: Array) -> Array:
    return np.column_stack([points[:, 2], np.copysign(np.hypot(points[:, 0], points[:, 1]), sign)])


def _draw_paths(axes: Axes, paths: list[Array], pt: Array) -> LineCollection:
    lines = LineCollection(paths, linewidths=0.6, cmap="plasma", norm=LogNorm(*PT_COLOR_RANGE), zorder=2)
    lines.set_array(np.clip(pt, *PT_COLOR_RANGE))
    axes.add_collection(lines)
    return lines


def _draw_vertices(axes: Axes, vertices: Vertices, tracks: Tracks, perigees: Array, shown: list[int]) -> None:
    """In z-y. Colours go round along z, so that neighbours differ."""
    vertex = np.full(len(tracks), NO_VERTEX) if tracks.vertex is None else tracks.vertex
    attached = vertex != NO_VERTEX
    colors = VERTEX_COLORS[np.argsort(np.argsort(vertices.z)) % len(VERTEX_COLORS)]
    stubs = _stubs(tracks, perigees, np.where(attached[:, None], vertices.position[vertex], perigees))[:, :, [2, 1]]
    loose, held = [t for t in shown if not attached[t]], [t for t in shown if attached[t]]
    axes.add_collection(LineCollection(stubs[loose], linewidths=0.5, colors="0.75"), autolim=False)
    axes.add_collection(LineCollection(stubs[held], linewidths=0.6, colors=colors[vertex[held]]), autolim=False)
    z, y = vertices.z, vertices.position[:, 1]
    axes.scatter(z, y, s=12, c=colors, edgecolors="black", linewidths=0.5, zorder=3)
    axes.scatter(z[0], y[0], s=130, c=colors[0], marker="*", edgecolors="black", linewidths=0.6, zorder=4)
    margin = 5 * STUB_LENGTH + 0.02 * np.ptp(z)
    axes.set(xlabel="z, mm", xlim=(z.min() - margin, z.max() + margin))
    axes.set(ylabel="y, mm", ylim=(y.min() - STUB_LENGTH, y.max() + STUB_LENGTH))
    count = "1 vertex" if len(vertices) == 1 else f"{len(vertices):,} vertices"
    axes.set_title(f"{count}, the hardest starred; tracks without one are grey")


def _stubs(tracks: Tracks, perigees: Array, origins: Array) -> Array:
    """T x 2 x 3: the ends of each track's first stretch, from where it passes its origin in x-y."""
    direction = np.column_stack([np.cos(tracks.phi), np.sin(tracks.phi), np.sinh(tracks.eta)])
    start = perigees + direction * np.sum((origins - perigees)[:, :2] * direction[:, :2], axis=1, keepdims=True)
    return np.stack([start, start + STUB_LENGTH * direction], axis=1)
