"""Draws an event in x-y and r-z, and its vertices along the beam."""

from itertools import compress

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from trkmpi.events import EventsFile
from trkmpi.hdf5 import Array, FormatError
from trkmpi.legends import PT
from trkmpi.pictures import FONT_SIZE, PAGE_WIDTH, frame, new_figure, styled
from trkmpi.tracks import NO_VERTEX, Tracks
from trkmpi.tracks_file import TracksFile
from trkmpi.trajectories import MIN_STEPS, perigees, trajectories

CENTRAL_ETA = 1.2  # seen from the end, the end-caps would cover the barrel
DISC_COSINE = 0.9  # of a module's normal to the z axis
PT_COLOR_RANGE = (0.3, 10.0)
MAX_VECTOR_CELLS, MAX_VECTOR_POINTS = 5_000, 100_000  # more become pixels in a PDF or SVG file, to keep it small
STUB_LENGTH = 1.0  # mm in x-y that a track is drawn from its vertex: short enough to be straight
VERTEX_COLORS = np.array(["C0", "C1", "C2", "C3", "C4", "C9", "C5", "C6", "C8"])  # all but the grey one


@styled
def draw_event(events: EventsFile, tracks: TracksFile | None = None, event: int = 0, pt_min: float = 0.0) -> Figure:
    """`event` is a row of `tracks` if that is given, and otherwise of `events`. Tracks below `pt_min` are left out."""
    entry = event if tracks is None else _entry_in(events, tracks, event)
    positions = events.positions(entry)
    heights = [2.5, 1.3] if tracks is not None and len(tracks.vertices(event)) else [2.5]
    figure = new_figure(PAGE_WIDTH, sum(heights) + 0.3 * (len(heights) - 1))
    grid = figure.add_gridspec(len(heights), 2, width_ratios=[1, 1.9], height_ratios=heights)
    end_view, side_view = frame(figure.add_subplot(grid[0, 0])), frame(figure.add_subplot(grid[0, 1]))
    has_barrel = bool(np.any(np.abs(events.detector.axes[:, 2, 2]) < DISC_COSINE))
    eta_max = CENTRAL_ETA if has_barrel else np.inf
    end_view.set(xlabel="$x$ [mm]", ylabel="$y$ [mm]", title=rf"$|\eta|$ < {eta_max}" * has_barrel)
    end_view.set_aspect("equal", adjustable="datalim")
    side_view.set(xlabel="$z$ [mm]", ylabel="$r$ [mm], negative below $y$ = 0", title=f"Event {events.ids[entry]}")
    side_view.locator_params(axis="x", nbins=7)

    central = np.abs(positions[:, 2]) / np.sinh(eta_max) < np.hypot(positions[:, 0], positions[:, 1])
    _draw_cells(end_view, positions[central, :2])
    _draw_cells(side_view, _from_side(positions, positions[:, 1]))
    if tracks is None:
        return figure
    found, beam = tracks.tracks(event), tracks.beam_position(event)
    if found.hit_count is None or found.hits is None:
        raise FormatError(f"{tracks.path}: has no hits to draw, as it was made with --omit hits")
    # Other events may have the same detector and ids, as those of another random seed do.
    if not np.isin(found.hits.module, _modules_hit(events, entry)).all():
        raise _mismatch(events, tracks, event)
    # Without a field pT is NaN, and no track is too soft.
    shown = found[~(found.pt < pt_min) & (found.hit_count > 0) & np.isfinite(found.parameters[:, :4]).all(axis=1)]
    shown = shown[np.argsort(shown.pt)]
    paths, barrel = trajectories(shown, events.detector, beam), np.abs(shown.eta) < eta_max
    _draw_paths(end_view, [path[:, :2] for path in compress(paths, barrel)], shown.pt[barrel])
    lines = _draw_paths(side_view, [_from_side(path, path[len(path) // MIN_STEPS, 1]) for path in paths], shown.pt)
    title = f"Event {events.ids[entry]}: {len(shown):,} track{'s' * (len(shown) != 1)}"
    if not len(shown) or not np.isnan(shown.pt).all():
        bar = figure.colorbar(lines, ax=side_view, label=f"{PT} [GeV]", pad=0.015, ticks=[0.3, 1, 3, 10], format="%g")
        bar.ax.tick_params(labelsize=FONT_SIZE)
        title += f" above {pt_min:g} GeV" * (pt_min > 0)
    side_view.set_title(title)
    if len(found.vertices):
        _draw_vertices(frame(figure.add_subplot(grid[1, :])), shown, perigees(shown, beam))
    return figure


def _entry_in(events: EventsFile, tracks: TracksFile, event: int) -> int:
    entry = tracks.origin(event)[1]
    same_modules = np.array_equal(events.detector.geometry_id, tracks.read("detector/modules/geometry_id"))
    if not same_modules or entry >= len(events) or events.ids[entry] != tracks.ids[event]:
        raise _mismatch(events, tracks, event)
    return entry


def _modules_hit(events: EventsFile, entry: int) -> Array:
    row = "cell" if "cells" in events.h5 else "measurement"
    return events.read(f"{row}s/module", events.rows_of(entry, f"events/{row}_offset"))


def _mismatch(events: EventsFile, tracks: TracksFile, event: int) -> FormatError:
    return FormatError(f"{tracks.path}: its event {tracks.ids[event]} was not made from {events.path}")


def _from_side(points: Array, sign: Array) -> Array:
    return np.column_stack([points[:, 2], np.copysign(np.hypot(points[:, 0], points[:, 1]), sign)])


def _draw_cells(axes: Axes, points: Array) -> None:
    dots = {"marker": ".", "markersize": 1, "markeredgewidth": 0, "rasterized": len(points) > MAX_VECTOR_CELLS}
    axes.plot(*points.T, linestyle="none", color="0.55", zorder=1, **dots)


def _draw_paths(axes: Axes, paths: list[Array], pt: Array) -> LineCollection:
    colors = colormaps["plasma"].with_extremes(bad="black")
    lines = LineCollection(paths, linewidths=0.4, cmap=colors, norm=LogNorm(*PT_COLOR_RANGE), zorder=2)
    lines.set_array(np.clip(pt, *PT_COLOR_RANGE))
    lines.set_rasterized(sum(map(len, paths)) > MAX_VECTOR_POINTS)
    axes.add_collection(lines, autolim=False)  # a wrong fit may lead far out of the detector
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    return lines


def _draw_vertices(axes: Axes, tracks: Tracks, starts: Array) -> None:
    """In z-y. Colours go round along z, so that neighbours differ."""
    vertices, vertex = tracks.vertices, np.full(len(tracks), NO_VERTEX) if tracks.vertex is None else tracks.vertex
    held = vertex != NO_VERTEX
    colors = VERTEX_COLORS[np.argsort(np.argsort(vertices.z)) % len(VERTEX_COLORS)]
    stubs = _stubs(tracks, starts, np.where(held[:, None], vertices.position[vertex], starts))[:, :, [2, 1]]
    axes.add_collection(LineCollection(stubs[~held], linewidths=0.35, colors="0.75"), autolim=False)
    axes.add_collection(LineCollection(stubs[held], linewidths=0.4, colors=colors[vertex[held]]), autolim=False)
    z, y = vertices.z, vertices.position[:, 1]
    axes.scatter(z, y, s=6, c=colors, edgecolors="black", linewidths=0.35, zorder=3)
    axes.scatter(z[0], y[0], s=70, c=colors[0], marker="*", edgecolors="black", linewidths=0.45, zorder=4)
    margin = 5 * STUB_LENGTH + 0.02 * np.ptp(z)
    axes.set(xlabel="$z$ [mm]", xlim=(z.min() - margin, z.max() + margin))
    axes.set(ylabel="$y$ [mm]", ylim=(y.min() - STUB_LENGTH, y.max() + STUB_LENGTH))
    count = "1 vertex" if len(vertices) == 1 else f"{len(vertices):,} vertices"
    axes.set_title(f"{count}, the hardest starred; tracks without one are grey")


def _stubs(tracks: Tracks, starts: Array, origins: Array) -> Array:
    """T x 2 x 3: the ends of each track's first stretch, from where it passes its origin in x-y."""
    direction = np.column_stack([np.cos(tracks.phi), np.sin(tracks.phi), np.sinh(tracks.eta)])
    start = starts + direction * np.sum((origins - starts)[:, :2] * direction[:, :2], axis=1, keepdims=True)
    return np.stack([start, start + STUB_LENGTH * direction], axis=1)
