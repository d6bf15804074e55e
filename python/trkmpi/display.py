"""Draws an event in x-y and r-z, and its vertices along the beam; or a telescope's or spectrometer's from two sides."""

from itertools import compress

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from trkmpi.detector import Detector
from trkmpi.events import EventsFile
from trkmpi.hdf5 import Array, FormatError
from trkmpi.legends import PT
from trkmpi.pictures import FONT_SIZE, PAGE_WIDTH, frame, new_figure, styled
from trkmpi.tracks import NO_VERTEX, Tracks, perigees
from trkmpi.tracks_file import TracksFile
from trkmpi.trajectories import MIN_STEPS, trajectories

CENTRAL_ETA = 1.2  # seen from the end, the end-caps would cover the barrel
DISC_COSINE = 0.9  # of a module's normal to the z axis
PLANE_COSINE = 0.3  # of every module's normal to the axis of a stack of planes
PT_COLOR_RANGE, P_COLOR_RANGE = (0.3, 10.0), (1.0, 100.0)
MAX_VECTOR_CELLS, MAX_VECTOR_POINTS = 5_000, 100_000  # more become pixels in a PDF or SVG file, to keep it small
FEW_CELLS = 200  # are drawn larger
STUB_LENGTH = 1.0  # mm in x-y that a track is drawn from its vertex: short enough to be straight
VERTEX_COLORS = np.array(["C0", "C1", "C2", "C3", "C4", "C9", "C5", "C6", "C8"])  # all but the grey one


@styled
def draw_event(events: EventsFile, tracks: TracksFile | None = None, event: int = 0, pt_min: float = 0.0) -> Figure:
    """`event` is a row of `tracks` if that is given, and otherwise of `events`. Tracks below `pt_min` are left out."""
    entry = event if tracks is None else _entry_in(events, tracks, event)
    if (axis := _stack_axis(events.detector, tracks)) is not None:
        return _draw_stack(events, tracks, event, entry, axis, pt_min)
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
    found, beam = _drawable(events, tracks, event, entry), tracks.beam_position(event)
    shown = found[~(found.pt < pt_min)]  # without a field pT is NaN, and no track is too soft
    shown = shown[np.argsort(shown.pt)]
    paths, barrel = trajectories(shown, events.detector, beam), np.abs(shown.eta) < eta_max
    _draw_paths(end_view, [path[:, :2] for path in compress(paths, barrel)], shown.pt[barrel])
    lines = _draw_paths(side_view, [_from_side(path, path[len(path) // MIN_STEPS, 1]) for path in paths], shown.pt)
    for view in end_view, side_view:
        view.update_datalim([(0, 0)])
        view.autoscale_view()
    title = f"Event {events.ids[entry]}: {len(shown):,} track{'s' * (len(shown) != 1)}"
    if not len(shown) or not np.isnan(shown.pt).all():
        bar = figure.colorbar(lines, ax=side_view, label=f"{PT} [GeV]", pad=0.015, ticks=[0.3, 1, 3, 10], format="%g")
        bar.ax.tick_params(labelsize=FONT_SIZE)
        title += f" above {pt_min:g} GeV" * (pt_min > 0)
    side_view.set_title(title)
    if len(found.vertices):
        _draw_vertices(frame(figure.add_subplot(grid[1, :])), shown, perigees(shown, beam))
    return figure


def _drawable(events: EventsFile, tracks: TracksFile, event: int, entry: int) -> Tracks:
    found = tracks.tracks(event)
    if found.hit_count is None or found.hits is None:
        raise FormatError(f"{tracks.path}: has no hits to draw, as it was made with --omit hits")
    # Other events may have the same detector and ids, as those of another random seed do.
    if not np.isin(found.hits.module, _modules_hit(events, entry)).all():
        raise _mismatch(events, tracks, event)
    return found[(found.hit_count > 0) & np.isfinite(found.parameters[:, :4]).all(axis=1)]


def _stack_axis(detector: Detector, tracks: TracksFile | None) -> int | None:
    """That of the tracks' reference plane, or z if all modules lie across it on one side of the beam spot."""
    if tracks is not None and tracks.reference:
        return int(np.argmax(np.abs(tracks.reference.w)))
    places = detector.center[:, 2] - detector.beam.position[2]
    is_one_sided = places.min() * places.max() >= 0
    return 2 if np.abs(detector.axes[:, 2, 2]).min() > PLANE_COSINE and is_one_sided else None


def _draw_stack(
    events: EventsFile, tracks: TracksFile | None, event: int, entry: int, axis: int, p_min: float
) -> Figure:
    figure, detector, positions = new_figure(PAGE_WIDTH, 4.2), events.detector, events.positions(entry)
    views = {(axis + 1 + row) % 3: frame(each) for row, each in enumerate(figure.subplots(2, sharex=True))}
    upper, lower = views.values()
    lower.set_xlabel(f"${'xyz'[axis]}$ [mm]")
    upper.set_title(f"Event {events.ids[entry]}")
    half = np.column_stack([detector.half_u.max(axis=1), detector.half_v])
    reach = np.einsum("ma,mak->mk", half, np.abs(detector.axes[:, :2]))
    for across, view in views.items():
        leaning = np.einsum("ma,ma->m", half * np.sign(detector.axes[:, :2, across]), detector.axes[:, :2, axis])
        edge, center = np.column_stack([leaning, reach[:, across]]), detector.center[:, [axis, across]]
        view.add_collection(LineCollection(list(np.stack([center - edge, center + edge], 1)), colors="0.85", zorder=0))
        view.set_ylabel(f"${'xyz'[across]}$ [mm]")
        _draw_cells(view, positions[:, [axis, across]], size=4 if len(positions) < FEW_CELLS else 1)
    if tracks is None:
        return figure
    found = _drawable(events, tracks, event, entry)
    shown = found[~(found.p < p_min)]
    shown = shown[np.argsort(shown.p)]
    paths = trajectories(shown, detector, tracks.beam_position(event))
    for across, view in views.items():
        lines = _draw_paths(view, [path[:, [axis, across]] for path in paths], shown.p, P_COLOR_RANGE)
        view.update_datalim([tracks.beam_position(event)[[axis, across]]])
        view.autoscale_view()
    title = f"Event {events.ids[entry]}: {len(shown):,} track{'s' * (len(shown) != 1)}"
    if not np.isnan(shown.p).all():
        bar = figure.colorbar(lines, ax=[upper, lower], label="$p$ [GeV]", pad=0.015, format="%g")
        bar.ax.tick_params(labelsize=FONT_SIZE)
        title += f" above {p_min:g} GeV" * (p_min > 0)
    upper.set_title(title)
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


def _draw_cells(axes: Axes, points: Array, size: float = 1) -> None:
    dots = {"marker": ".", "markersize": size, "markeredgewidth": 0, "rasterized": len(points) > MAX_VECTOR_CELLS}
    axes.plot(*points.T, linestyle="none", color="0.55", zorder=1, **dots)


def _draw_paths(
    axes: Axes, paths: list[Array], pt: Array, span: tuple[float, float] = PT_COLOR_RANGE
) -> LineCollection:
    colors = colormaps["plasma"].with_extremes(bad="black")
    lines = LineCollection(paths, linewidths=0.4, cmap=colors, norm=LogNorm(*span), zorder=2)
    lines.set_array(np.clip(pt, *span))
    lines.set_rasterized(sum(map(len, paths)) > MAX_VECTOR_POINTS)
    axes.add_collection(lines, autolim=False)  # a wrong fit may lead far out of the detector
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
