"""Uses the installed package as a new user would. scripts/test-wheel.sh runs it with the way that it was installed."""

import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import trkmpi

way = sys.argv[1]
package = Path(trkmpi.__file__).parent
assert package.is_relative_to(sys.prefix), package
installed = distribution("trkmpi")
needs = sorted(need.replace(" ", "").replace("'", '"') for need in installed.requires)
commands = sorted(f"{entry.name}={entry.value}" for entry in installed.entry_points)
Path(f"{way}.txt").write_text("\n".join([installed.version, *needs, *commands, ""]))

# Six planes along x, and a helix of pT = 2 GeV and pz = 1 GeV that starts along x.
x, radius = np.array([40, 80, 130, 200, 300, 420]), 2 / (0.299792458e-3 * 2)
detector = trkmpi.Detector(
    geometry_id=range(6),
    layer=range(6),
    center=np.outer(x, [1, 0, 0]),
    axes=[[0, 1, 0], [0, 0, 1], [1, 0, 0]],
    half_u=x / 5,
    half_v=300,
    pitch=0.05,
    field=2,
)
local = np.column_stack([np.sqrt(radius**2 - x**2) - radius, radius * np.arcsin(x / radius) / 2])
trkmpi.write_events(f"{way}.h5", detector, module=range(6), local=local, variance=np.full((6, 2), 2e-4))

with trkmpi.EventsFile(f"{way}.h5") as events:
    try:
        tracker = trkmpi.Tracker(events.detector)
    except trkmpi.TrackerError as error:
        assert way == "plain" and "without the tracker" in str(error), error
        print(error)
        sys.exit()
    assert way != "plain"
    tracks = tracker.reconstruct(**events.measurements())
np.testing.assert_allclose(tracks.charge * tracks.pt, [2], rtol=0.01)
print(tracker, "found a track of", tracks.pt[0], "GeV")

# Beside Jansson, the library may need only what every Linux has.
lines = subprocess.check_output(["ldd", package / "libtrkmpi.so"], text=True).splitlines()
outside = {line.split()[0].split(".")[0] for line in lines if "=>" in line}
assert outside <= {"libjansson", "libc", "libm", "libdl", "librt", "libpthread", "libstdc++", "libgcc_s"}, outside
assert (b"cudaGetDeviceCount" in (package / "libtrkmpi.so").read_bytes()) == bool(shutil.which("nvcc"))
