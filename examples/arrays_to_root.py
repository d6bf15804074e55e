"""From NumPy arrays to a ROOT file. Put your own modules and hits in place of these toys.

python arrays_to_root.py TRACKS.root
"""

import sys

import numpy as np
import trkmpi

RADII, SECTORS, BZ, SIGMA = np.array([40, 80, 130, 200, 300, 420]), 16, 2.0, 0.01  # mm and tesla
EVENTS, PARTICLES = 5, 20

# Six barrels of flat modules. For the detector of an events file, take trkmpi.EventsFile(path).detector.
layer, sector = np.divmod(np.arange(len(RADII) * SECTORS), SECTORS)
facing = 2 * np.pi * sector / SECTORS
w = np.column_stack([np.cos(facing), np.sin(facing), 0 * facing])  # each module's normal
v = np.tile([0, 0, 1], (len(w), 1))
detector = trkmpi.Detector(
    geometry_id=np.arange(len(w)),
    layer=layer,
    center=RADII[layer, None] * w,
    axes=np.stack([np.cross(v, w), v, w], axis=1),
    half_u=1.1 * RADII[layer] * np.tan(np.pi / SECTORS),
    half_v=600,
    pitch=(0.05, 0.05),
    field=BZ,
)

# Helices from the origin, with pT from 1 to 5 GeV. The arrays have a row a particle, and a column a layer.
random = np.random.default_rng(1)
shape = EVENTS * PARTICLES, 1
pt, phi, eta = random.uniform(1, 5, shape), random.uniform(-np.pi, np.pi, shape), random.uniform(-1, 1, shape)
bend = random.choice([-1, 1], shape) * pt / (0.299792458e-3 * BZ)  # the radius, with the charge's sign
crossed = np.rint((phi - np.arcsin(RADII / (2 * bend))) * SECTORS / (2 * np.pi)).astype(int) % SECTORS
module = SECTORS * np.arange(len(RADII)) + crossed
start = (phi - facing[module] + np.pi) % (2 * np.pi) - np.pi  # its direction, against the module's normal
end = np.arcsin(np.sin(start) - RADII / bend)
local = np.stack([bend * (np.cos(end) - np.cos(start)), bend * (start - end) * np.sinh(eta)], axis=-1).reshape(-1, 2)

tracker = trkmpi.Tracker(detector, preset="standard", device="auto")
tracks = tracker.reconstruct(
    module=module.ravel(),
    local=random.normal(local, SIGMA),
    variance=np.full(local.shape, SIGMA**2),
    offset=np.arange(EVENTS + 1) * PARTICLES * len(RADII),  # event i owns rows offset[i] up to offset[i + 1]
)
stiff = tracks[tracks.pt > 2]
trkmpi.write_tables(sys.argv[1], stiff)
print(f"{len(tracks)} tracks of {pt.size} particles; wrote the {len(stiff)} above 2 GeV, of {np.sum(pt > 2)}")
