"""Draws an event in x-y and r-z."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from trkmpi.events import EventsFile
from trkmpi.hdf5 import Array, FormatError
from trkmpi.tracks import Tracks, TracksFile

CENTRAL_ETA = 1.2  # seen from the end, the end-caps would cover the barrel
PT_COLOR_RANGE = (0.3, 10.0)


def draw_event(events: EventsFile, tracks: TracksFile | None = None, event: int = 0, pt_min: float = 0.0) -> Figure:
    """`event` is a row of `tracks` if that is given, and otherwise of `events`. Tracks below `pt_min` are left out."""
    entry = event if tracks is None else _entry_in(events, tracks, event)
    positions = events.positions(entry)
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    end_view, side_view = figure.subplots(1, 2, gridspec_kw={"width_ratios": [1, 2.4]})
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
        paths = _paths(found, np.split(places, np.cumsum(found.hit_count))[:-1], tracks.beam_position(event))
        pt, eta = found.pt, found.eta  # each is computed whenever it is read
        shown = [t for t in np.argsort(pt) if pt[t] >= pt_min and found.hit_count[t] > 0]
        barrel = [t for t in shown if abs(eta[t]) < CENTRAL_ETA]
        _draw_paths(end_view, [paths[t][:, :2] for t in barrel], pt[barrel])
        lines = _draw_paths(side_view, [_from_side(paths[t], paths[t][1, 1]) for t in shown], pt[shown])
        figure.colorbar(lines, ax=side_view, label="pT, GeV", pad=0.01, ticks=[0.3, 1, 3, 10], format="%g")
        side_view.set_title(f"Event {events.ids[entry]}: {len(shown):,} tracks above {pt_min:g} GeV")
    return figure


def _entry_in(events: EventsFile, tracks: TracksFile, event: int) -> int:
    entry = tracks.origin(event)[1]
    same_modules = np.array_equal(events.detector.geometry_id, tracks.read("detector/modules/geometry_id"))
    if not same_modules or entry >= len(events) or events.ids[entry] != tracks.ids[event]:
        raise FormatError(f"{tracks.path}: its event {tracks.ids[event]} was not made from {events.path}")
    return entry


def _paths(tracks: Tracks, hits: list[Array], beam: Array) -> list[Array]:
    """Each track's perigee and hits."""
    x, y = beam[0] - tracks.d0 * np.sin(tracks.phi), beam[1] + tracks.d0 * np.cos(tracks.phi)
    perigees = np.column_stack([x, y, tracks.z0])
    return [np.vstack(points) for points in zip(perigees, hits, strict=True)]


def _from_side(points: Array, sign: Array) -> Array:
    return np.column_stack([points[:, 2], np.copysign(np.hypot(points[:, 0], points[:, 1]), sign)])


def _draw_paths(axes: Axes, paths: list[Array], pt: Array) -> LineCollection:
    lines = LineCollection(paths, linewidths=0.6, cmap="plasma", norm=LogNorm(*PT_COLOR_RANGE), zorder=2)
    lines.set_array(np.clip(pt, *PT_COLOR_RANGE))
    axes.add_collection(lines)
    return lines
