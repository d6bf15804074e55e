"""What a snapshot offers its users, and which of that a later one has broken without a word in the changelog.

An offer maps each thing to its form. A thing is a path of names, such as ("flags", "score", "--json").
"""

import json
import re

import h5py


def json_keys(value, path):
    """All the items of a list count as one."""
    if isinstance(value, list):
        return {thing: None for item in value for thing in json_keys(item, path)}
    found = {}
    for key, item in value.items() if isinstance(value, dict) else ():
        found |= {(*path, key): None} | json_keys(item, (*path, key))
    return found


def layout(path):
    """Each dataset with its kind and width, each group, and their attributes."""
    found = {}
    with h5py.File(path) as file:
        names = ["/"]
        file.visit(names.append)
        for item in map(file.get, names):
            found[path.name, item.name] = None
            if isinstance(item, h5py.Dataset):
                found[path.name, item.name] = "text" if item.dtype.kind in "SO" else item.dtype.str, item.shape[1:]
            found |= {(path.name, item.name, key): None for key in item.attrs}
    return found


def c_api(header):
    """Each function with its types, and each constant with its value."""
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    found = {}
    for result, name, parameters in re.findall(r"^(\w[\w *]*)\b(trkmpi_\w+)(\([^;]*\));", code, re.M):
        found["C", name] = re.sub(r"\w+(?=[\[,)])|\s", "", result + parameters)
    for constants in re.findall(r"enum \{(.*?)\}", code, re.DOTALL):
        value = -1
        for name, given in re.findall(r"(TRKMPI_\w+)(?: = (-?\d+))?", constants):
            found["C", name] = value = int(given) if given else value + 1
    return found


def offer(folder):
    found = c_api((folder / "trkmpi.h").read_text())
    for command, flags in json.loads((folder / "options.json").read_text()).items():
        path = ("flags", command or "trkmpi")
        found |= dict.fromkeys([path, *((*path, flag) for flag in flags)])
    for path in folder.glob("preset-*.json"):
        found["presets", path.stem.removeprefix("preset-")] = None
        found |= json_keys(json.loads(path.read_text()), ("configuration",))
    for name in "score.json", "timing.json":
        found |= json_keys(json.loads((folder / name).read_text()), (name,))
    for name in "cells.h5", "measurements.h5", "tracks.h5":
        found |= layout(folder / name)
    return found


def code_in(markdown):
    """All that stands between backticks."""
    return "\n".join(code for _, code in re.findall(r"(```|`)(.+?)\1", markdown, re.DOTALL))


def shown(things, manual):
    """Those that the manual's code names. It may leave out a dataset's group, and write `a_b`, `_c` for `a_c`."""
    words = set(re.findall(r"[\w-]+(?:\.\d+)?", manual))
    leaves = {thing: thing[-1].split("/")[-1] for thing in things}
    return {thing: things[thing] for thing, leaf in leaves.items() if {leaf, "_" + leaf.split("_")[-1]} & words}


def announced(changelog, version):
    """The code in those lines of the newer sections that announce a break."""
    newer, _ = re.split(rf"^## {re.escape(version)}$", changelog, flags=re.M)
    return code_in("\n".join(re.findall(r"^.*\b(?:removed|renamed|redefined)\b.*$", newer, re.M)))


def is_named(name, code):
    return bool(re.search(rf"(?<![\w/-]){re.escape(name)}(?![\w/.-])", code))


def broken(before, after, announcements):
    """What is gone or has another form, and is not announced. What went with its parent needs no word of its own."""
    gone = before.keys() - after.keys()
    changed = {thing for thing in before.keys() - gone if before[thing] != after[thing]}
    orphans = {thing for thing in gone if thing[:-1] in gone}
    return sorted(thing for thing in (gone | changed) - orphans if not is_named(thing[-1], announcements))
