"""A tiny detector and event in TrackML's and in ACTS's CSV files, with numbers that can be followed by hand.

Volume 8 has two barrel modules, across x at x = 30 and x = 70 mm. Volume 9 has one trapezoid of strips at z = -200 mm.
"""

import json

import numpy as np
from jobs import read_all


def geometry_id(volume, layer, module):
    return volume << 56 | layer << 36 | module << 8


INNER, OUTER, STRIPS = geometry_id(8, 2, 1), geometry_id(8, 4, 1), geometry_id(9, 2, 1)
PLACEMENT = "cx,cy,cz,rot_xu,rot_xv,rot_xw,rot_yu,rot_yv,rot_yw,rot_zu,rot_zv,rot_zw"
OUTLINE = "module_t,module_minhu,module_maxhu,module_hv,pitch_u,pitch_v"
ACROSS_X, ACROSS_Z = "0,0,1,1,0,0,0,1,0", "1,0,0,0,1,0,0,0,1"
BIG_ID = 2**63 + 1  # neither an int64 nor a double holds it

TRACKML = {
    "detectors": f"""volume_id,layer_id,module_id,{PLACEMENT},{OUTLINE}
8,2,1,30,0,0,{ACROSS_X},0.15,5,5,20,0.05,0.1
8,4,1,70,0,0,{ACROSS_X},0.15,5,5,20,0.05,0.1
9,2,1,0,100,-200,{ACROSS_Z},0.25,6,10,40,0.08,80
""",
    "hits": """hit_id,x,y,z,volume_id,layer_id,module_id
11,70,1.5,-2.25,8,4,1
12,30,0.5,4,8,2,1
13,-2,100,-200,9,2,1
14,30,-1,1,8,2,1
""",
    "cells": """hit_id,ch0,ch1,value
11,130,177,0.25
12,110,240,0.75
12,109,240,0.125
12,110,240,0.5
13,100,0,1
14,80,210,0.375
""",
    "particles": f"""particle_id,particle_type,vx,vy,vz,px,py,pz,q,nhits
{BIG_ID},-211,0.5,0,-3,1.5,0.25,2,-1,9
""",
    "truth": f"""hit_id,particle_id,weight
11,{BIG_ID},0.25
12,{BIG_ID},0.75
13,0,0
""",
}

ACTS = {
    "detectors": f"""geometry_id,module_id,{PLACEMENT},bounds_type,bound_param0,bound_param1,bound_param2,bound_param3
{geometry_id(8, 2, 0)},0,0,0,0,{ACROSS_Z},1,31,400,3.14,0
{INNER},1,30,0,0,{ACROSS_X},6,-5,-20,5,20
{OUTER},1,70,0,0,{ACROSS_X},6,-5,-20,5,20
{STRIPS},1,0,100,-200,{ACROSS_Z},7,6,10,40,-1
""",
    "cells": f"""geometry_id,measurement_id,channel0,channel1,timestamp,value
{OUTER},0,130,177,0,0.25
{INNER},1,110,240,0,0.75
{STRIPS},2,100,0,0,1
""",
    "measurements": f"""measurement_id,geometry_id,local_key,local0,local1,var_local0,var_local1
0,{OUTER},\x06,1.5,-2.25,0.25,0.5
1,{INNER},6,0.5,4,0.125,0.75
2,{STRIPS},\x02,-2,0,0.0625,0
""",
    "hits": f"""particle_id,geometry_id,tx,ty,tz
7,{INNER},30,0.75,4.5
{BIG_ID},{OUTER},70,1.25,-2
7,{OUTER},70,1.75,-2.5
""",
    "measurement-simhit-map": "measurement_id,hit_id\n0,1\n0,2\n1,0\n",
    "particles_initial": f"""particle_id,particle_type,vx,vy,vz,px,py,pz,q
{BIG_ID},-211,0.5,0,-3,1.5,0.25,2,-1
7,13,0,0,0,1,0,0,-1
""",
}


def write_folder(folder, files, events=(5,), **changes):
    """`changes` replace files, as text or bytes; None leaves one out."""
    folder.mkdir(exist_ok=True)
    for kind, text in {**files, **changes}.items():
        names = [kind] if kind == "detectors" else [f"event{event:09d}-{kind}" for event in events]
        for name in names if text is not None else []:
            (folder / f"{name}.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def contents(path):
    """As read_all, in plain lists."""
    return {name: np.asarray(value).tolist() for name, value in read_all(path).items()}


class Importer:
    """Imports a set of the files above, with changes. Gives the result's contents, or the message of a failure."""

    def __init__(self, trkmpi, scratch, kind):
        self.trkmpi, self.scratch, self.kind, self.runs = trkmpi, scratch, kind, 0

    def json(self, name, value):
        path = self.scratch / f"{name}.json"
        path.write_text(value if isinstance(value, str) else json.dumps(value))
        return path

    def __call__(self, *options, status=0, ranks=None, env=None, events=(5,), **changes):
        self.runs += 1
        files = TRACKML if self.kind == "trackml" else ACTS
        folder = write_folder(self.scratch / f"run {self.runs}", files, events, **changes)
        output = folder / "events.h5"
        arguments = "import", self.kind, "--detector", folder / "detectors.csv", *options, folder, output
        done = self.trkmpi(*arguments, status=status, ranks=ranks, env=env)
        assert list(folder.glob("events.h5*")) == ([] if status else [output])
        return done.stderr if status else contents(output)
