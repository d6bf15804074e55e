"""Tracks that a Tracker is given, as the library takes them. The manual's extension.md describes the columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trkmpi.arrays import Array, Column, as_column
from trkmpi.library import TYPES, Handle, library
from trkmpi.tracks import ReferencePlane, Tracks, beam_positions

Given = Tracks | Mapping[str, Any]
GIVEN_COLUMNS = {
    "events/track_offset": Column("u8"),
    "tracks/parameters": Column("f4", (5,)),
    "tracks/covariance": Column("f4", (15,)),
    "tracks/alpha": Column("f4"),
    "tracks/x": Column("f4"),
    "tracks/holes": Column("u1"),
    "tracks/later_hits": Column("u2"),
    "tracks/pass": Column("u1"),
    "tracks/hit_offset": Column("u8"),
    "hits/measurement": Column("u4"),
    "hits/module": Column("u4"),
    "hits/local": Column("f4", (2,)),
}
# These are for the Tracker, and do not go to the library.
OTHER_COLUMNS = {
    "events/id": Column("u8"),
    "events/status": Column("u4"),
    "events/limited": Column("u4"),
    "tracks/mass": Column("f4"),
}


def given_columns(tracks: Given) -> dict[str, Array]:
    """In the library's types. A mapping may have no other names, since one that is misspelt would count as absent."""
    known = GIVEN_COLUMNS | OTHER_COLUMNS
    if isinstance(tracks, Tracks):
        columns = {name: tracks.columns[name] for name in known if name in tracks.columns}
    elif isinstance(tracks, Mapping):
        columns = dict(tracks)
    else:
        raise TypeError(f"tracks must be Tracks or a mapping of columns, not {type(tracks).__name__}")
    for name in columns.keys() - known.keys():
        raise ValueError(f"given tracks have no column `{name}`; their columns are {', '.join(known)}")
    return {name: as_column(name, values, known[name]) for name, values in columns.items()}


def check_reference(tracks: Given, own: ReferencePlane | None) -> None:
    if isinstance(tracks, Tracks) and tracks.reference != own:
        theirs, ours = (f"on {each}" if each else "at the perigee" for each in (tracks.reference, own))
        raise ValueError(f"the tracks are {theirs}, but the tracker's are {ours}")


def check_beam(tracks: Given, beam: Array) -> None:
    """The library takes d0 to count from its own detector's beam."""
    if isinstance(tracks, Tracks) and tracks.reference is None and (beams := beam_positions(tracks)) is not None:
        theirs = beams[tracks.event - tracks.events.start, :2].astype("f4")
        for other in theirs[(theirs != beam[:2]).any(axis=1)][:1]:
            raise ValueError(f"the tracks' d0 counts from a beam at x, y = {other}, but the tracker's is at {beam[:2]}")


def track_offset(tracks: Tracks) -> Array:
    """Also of a selection, which has none of its own."""
    if np.any(np.diff(tracks.event) < 0):
        raise ValueError("given tracks must be in the order of their events: take tracks[tracks.event.argsort()]")
    return np.searchsorted(tracks.event, np.arange(tracks.events.start, tracks.events.stop + 1)).astype("u8")


def tracks_handle(columns: Mapping[str, Array], are_seeds: bool) -> Handle:
    handle = Handle("tracks")
    if are_seeds:
        library().tracks_mark_as_seeds(handle)
    for name in GIVEN_COLUMNS.keys() & columns.keys():
        values = columns[name]
        library().tracks_set_column(handle, name.encode(), TYPES[values.dtype], values, values.size)
    return handle
