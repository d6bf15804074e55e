"""Events and tracks files written with h5py, for tests that need to know every answer.

The toy detector has six planes across x, at x = 100, 200, ... mm. Particle p leaves a hit at u = p mm on each.
"""

import h5py
import numpy as np

PLANES = 6
PARTICLE_PT = [2.0, 0.7, 0.3]
GEOMETRY_ID = 10 + np.arange(PLANES)
COVARIANCE = np.array([4, 0.1, 9, 0.2, 0.3, 1, 0.4, 0.5, 0.6, 2, 0.7, 0.8, 0.9, 0.95, 3], np.float32)


def offsets(counts):
    return np.cumsum([0, *counts], dtype=np.uint64)


def write(path, kind, datasets, **attributes):
    with h5py.File(path, "w") as file:
        file.attrs.update(format=f"trkmpi-{kind}", format_version=1, **attributes)
        file.update(datasets)
        if kind == "events":
            file.create_group("detector/field").attrs.update(kind="constant", value=[0, 0, 0])
    return path


def replace(path, dataset, values):
    """None only removes it."""
    with h5py.File(path, "r+") as file:
        del file[dataset]
        if values is not None:
            file[dataset] = values


def write_events(path, ids=(7,)):
    """Every event is the same. Its hits have the ids 101, 102, ..., particle after particle."""
    events, particles = len(ids), len(PARTICLE_PT)
    particle = np.tile(np.repeat(np.arange(particles), PLANES), events)
    module = np.tile(np.arange(PLANES), particles * events)
    datasets = {
        "detector/modules/geometry_id": GEOMETRY_ID,
        "detector/modules/layer": np.arange(PLANES),
        "detector/modules/center": [[100.0 * (m + 1), 0, 0] for m in range(PLANES)],
        "detector/modules/rotation": [[0.0, 1, 0, 0, 0, 1, 1, 0, 0]] * PLANES,
        "detector/modules/half_u": [[10.025, 10.025]] * PLANES,
        "detector/modules/half_v": [5.05] * PLANES,
        "detector/modules/pitch": [[0.05, 0.1]] * PLANES,
        "events/id": ids,
        "events/cell_offset": offsets([particles * PLANES] * events),
        "cells/module": module,
        "cells/channel0": 200 + 20 * particle,
        "cells/channel1": np.full(len(module), 50),
        "cells/activation": np.ones(len(module)),
        "truth/particle_offset": offsets([particles] * events),
        "truth/particles/id": np.tile(2**60 + np.arange(particles), events),
        "truth/particles/pdg": [211] * particles * events,
        "truth/particles/charge": np.ones(particles * events),
        "truth/particles/vertex": np.zeros((particles * events, 3)),
        "truth/particles/momentum": [[pt, 0, 0] for pt in PARTICLE_PT] * events,
        "truth/hit_offset": offsets([particles * PLANES] * events),
        "truth/hits/id": np.tile(101 + np.arange(particles * PLANES), events),
        "truth/hits/module": module,
        "truth/hits/particle": particle,
        "truth/hits/local": np.column_stack([particle, 0.0 * particle]),
    }
    return write(path, "events", datasets)


def toy_track(pattern):
    """A character a plane: the digit of the particle whose hit the track has there, or a space."""
    hits = [(plane, int(digit)) for plane, digit in enumerate(pattern) if digit != " "]
    return {
        "module": [plane for plane, _ in hits],
        "local": [[particle, 0] for _, particle in hits],
        "measurement": [plane * len(PARTICLE_PT) + particle for plane, particle in hits],
        "parameters": [1, -3, 0, np.pi / 2, 1 / PARTICLE_PT[hits[0][1]]],
    }


def write_tracks(path, events, ids=(7,), inputs=None, entries=None, geometry_id=GEOMETRY_ID, complete=1):
    """`events` has a list of tracks for each id; a track is a pattern, or what toy_track makes of one."""
    tracks = [toy_track(track) if isinstance(track, str) else track for event in events for track in event]
    inputs = inputs or [0] * len(ids)

    def hits(name, dtype):
        return np.array([value for track in tracks for value in track[name]], dtype)

    datasets = {
        "detector/modules/geometry_id": geometry_id,
        "inputs/beam_position": np.zeros((max(inputs, default=0) + 1, 3)),
        "events/id": ids,
        "events/status": np.zeros(len(ids), np.uint32),
        "events/input": inputs,
        "events/entry": entries or range(len(ids)),
        "events/track_offset": offsets(map(len, events)),
        "tracks/parameters": np.array([track["parameters"] for track in tracks], np.float32).reshape(-1, 5),
        "tracks/covariance": np.tile(COVARIANCE, (len(tracks), 1)),
        "tracks/chi2": np.full(len(tracks), 3.5),
        "tracks/ndf": np.full(len(tracks), 7),
        "tracks/holes": np.ones(len(tracks), np.uint8),
        "tracks/hit_offset": offsets(len(track["module"]) for track in tracks),
        "hits/module": hits("module", np.uint32),
        "hits/local": hits("local", np.float32).reshape(-1, 2),
        "hits/measurement": hits("measurement", np.uint32),
    }
    return write(path, "tracks", datasets, complete=complete)


def write_tracks_on_vertices(path):
    """Three tracks in events 0, 2 and 2, on the vertices at z = 5 and z = -3, and on none."""
    write_tracks(path, [["000000"], [], ["1 1", "222"]], ids=(7, 8, 9))
    with h5py.File(path, "r+") as file:
        file["events/vertex_offset"] = np.uint64([0, 1, 1, 3])
        file["vertices/position"] = np.float32([[0, 0, 5], [0, 0, 20], [0.5, 1, -3]])
        file["vertices/covariance"] = np.float32([[1, 0.1, 4, 0.2, 0.3, 9]] * 3)
        file["vertices/chi2"], file["vertices/ndf"] = np.float32([1, 2, 3]), np.float32([4, 5, 6])
        file["tracks/vertex"], file["tracks/pass"] = np.uint32([0, 1, 2**32 - 1]), np.uint8([3, 4, 5])
    return path
