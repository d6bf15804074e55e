"""Reads trkmpi's files. Units: mm, GeV, tesla, radians.

The modules `display`, `plots` and `report` draw; only they load Matplotlib.
"""

from trkmpi.events import Detector, EventsFile, Particles
from trkmpi.hdf5 import FormatError
from trkmpi.tracks import Hits, Tracks, TracksFile, Vertices

__all__ = ["Detector", "EventsFile", "FormatError", "Hits", "Particles", "Tracks", "TracksFile", "Vertices"]
