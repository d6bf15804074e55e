"""Reconstructs tracks, and reads and writes trkmpi's files. Units: mm, GeV, tesla, radians.

The modules `display`, `plots`, `alignment_plots` and `report` draw; only they load Matplotlib.
"""

from trkmpi.alignment import Alignment
from trkmpi.candidates import hit_lists, rows_of_hits, write_hit_lists
from trkmpi.detector import Beam, DeadCells, Detector, Field, Material
from trkmpi.events import EventsFile, Particles
from trkmpi.events_writer import EventsWriter, write_events
from trkmpi.hdf5 import FormatError
from trkmpi.library import TrackerError
from trkmpi.matching import match
from trkmpi.propagation import Outcome, Propagated
from trkmpi.tables_writer import write_tables
from trkmpi.tracker import BadEventError, Tracker, TrackerWarning
from trkmpi.tracks import Hits, ReferencePlane, Tracks, Vertices
from trkmpi.tracks_file import TracksFile

__all__ = [
    "Alignment",
    "BadEventError",
    "Beam",
    "DeadCells",
    "Detector",
    "EventsFile",
    "EventsWriter",
    "Field",
    "FormatError",
    "Hits",
    "Material",
    "Outcome",
    "Particles",
    "Propagated",
    "ReferencePlane",
    "Tracker",
    "TrackerError",
    "TrackerWarning",
    "Tracks",
    "TracksFile",
    "Vertices",
    "hit_lists",
    "match",
    "rows_of_hits",
    "write_events",
    "write_hit_lists",
    "write_tables",
]
