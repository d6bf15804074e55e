"""From a table of layers to its momentum resolution against pT.

    python resolution_curve.py FOLDER

It needs the program trkmpi on the PATH. FOLDER must be new; it gets the table, the events, the tracks, their score, and
resolution.pdf.
"""

import json
import subprocess
import sys
from pathlib import Path

from trkmpi import plots

# Eight barrels of pixels, each with 1% of a radiation length and hits that are good to 10 um.
TABLE = {
    "field": {"kind": "constant", "value": [0, 0, 2]},
    "layers": [
        {
            "radius": [50, 120, 190, 260, 330, 400, 470, 540],
            "extent": [-400, 400],
            "pitch": [0.035, 0.035],
            "resolution": [0.01, 0.01],
            "x_over_x0": 0.01,
        }
    ],
}

if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
    sys.exit(__doc__)
folder = Path(sys.argv[1])
folder.mkdir(parents=True)


def trkmpi(arguments: str) -> str:
    return subprocess.check_output(["trkmpi", *arguments.split()], cwd=folder, text=True)


(folder / "layers.json").write_text(json.dumps(TABLE, indent=2))
gun = "--gun muon --pt 1,2,5,10,20,50,100,200 --eta 0.2 --particles 100 --events 80"
trkmpi(f"simulate --detector layers.json {gun} --smear events.h5")
trkmpi("events.h5 tracks.h5")
score = folder / "score.json"
score.write_text(trkmpi("score --json events.h5 tracks.h5"))

plots.resolutions({"muons, |η| < 0.2": score}, "pt", against="pt").savefig(folder / "resolution.pdf")
print("pT, GeV   sigma(pT)/pT, %")
for point in json.loads(score.read_text())["resolutions_by_pt"]:
    print(f"{point['at']:7.0f}   {100 * point['pt']:.3f} +- {100 * point['pt_error']:.3f}")
