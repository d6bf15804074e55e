"""Writes a tracks file's tracks, hits and vertices as ROOT or Parquet tables, a few events at a time."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np

from trkmpi.hdf5 import FormatError
from trkmpi.matching import Matcher
from trkmpi.tables_writer import TABLES, paths_of, write_tables
from trkmpi.tracks import Tracks
from trkmpi.tracks_file import TracksFile

PART_HITS = 1 << 19  # how much is in memory at once
HITS_A_ROW = 4  # a track or a particle takes as much as so many hits


def _parts(file: TracksFile, matcher: Matcher | None) -> Iterator[Tracks]:
    """Whole events, and always one part at least."""
    tracks = np.diff(file.read("events/track_offset").astype(np.int64))
    hits = file.find("hits/module").size if "hits/module" in file.h5 else 0
    particles = matcher.particles_an_event if matcher else 0
    size = tracks * (HITS_A_ROW + hits / max(tracks.sum(), 1)) + HITS_A_ROW * (1 + particles)
    breaks = 1 + np.flatnonzero(np.diff((np.cumsum(size) - size) // PART_HITS))
    for first, end in pairwise([0, *breaks, len(file)]):
        part = file.tracks(slice(first, end), optional_tables=False)
        try:
            yield matcher.match(part) if matcher else part
        except FormatError:
            raise
        except ValueError as error:
            raise ValueError(f"{file.path}: {error}") from None


def _check_output(arguments: argparse.Namespace) -> None:
    inputs = [path for path in (*arguments.events, arguments.tracks, arguments.detector) if path and path.exists()]
    for path in reversed(paths_of(arguments.output)):
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"{path} is an input, and cannot be the output too")
        if os.path.lexists(path) and not arguments.force:
            raise FileExistsError(f"{path} exists; pass --force to replace it")


def _convert(arguments: argparse.Namespace) -> None:
    _check_output(arguments)
    with (
        TracksFile(arguments.tracks) as file,
        closing(Matcher(arguments.events, detector=arguments.detector)) as matcher,
    ):
        if len(arguments.events) not in (0, inputs := len(file.read("inputs/beam_position"))):
            cause = f"was made from {inputs} input(s), not {len(arguments.events)}: give all, in the run's order"
            raise ValueError(f"{file.path} {cause}")
        if arguments.events and not arguments.detector and (advice := file.detector_advice()):
            print(f"trkmpi-convert: warning: {advice}", file=sys.stderr)
        parts = _parts(file, matcher if arguments.events else None)
        write_tables(arguments.output, parts, omit=arguments.omit, overwrite=arguments.force)


def main() -> None:
    parser = argparse.ArgumentParser(prog="trkmpi-convert", description=__doc__)
    events = "the run's inputs, in its order: they give the truth match, and the hits' places and your own ids"
    parser.add_argument("events", type=Path, metavar="EVENTS.h5", nargs="*", help=events)
    parser.add_argument("tracks", type=Path, metavar="OUT.h5")
    parser.add_argument("output", type=Path, metavar="TABLES", help="a name that ends in .root or .parquet")
    parser.add_argument("--omit", action="append", default=[], choices=TABLES[1:-1], help="may be repeated")
    parser.add_argument("--detector", type=Path, metavar="FILE.h5", help="place the hits by this one, as the run did")
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    arguments = parser.parse_intermixed_args()
    for number in signal.SIGTERM, signal.SIGINT:  # as an exception, which removes the drafts
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        _convert(arguments)
    except OSError as error:
        sys.exit(f"trkmpi-convert: {arguments.output}: {error.strerror}" if error.errno else f"trkmpi-convert: {error}")
    except (ValueError, IndexError, ModuleNotFoundError) as error:
        sys.exit(f"trkmpi-convert: {error}")


if __name__ == "__main__":
    main()
