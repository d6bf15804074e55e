"""Whether a dataset's values are really stored. HDF5 gives zeros for those that are not."""

import os
from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path

import h5py
import numpy as np

DEEPEST_NESTING = 8  # of virtual datasets, which may also refer to each other in a circle


def is_whole(dataset: h5py.Dataset, depth: int = 0) -> bool:
    if dataset.size == 0:
        return True
    if dataset.is_virtual:
        return depth < DEEPEST_NESTING and has_sources(dataset, depth)
    if dataset.external:
        return has_external_bytes(dataset)
    if dataset.chunks is None:
        return bool(dataset.id.get_storage_size() > 0)
    return bool(dataset.id.get_num_chunks() >= np.prod(-(-np.array(dataset.shape) // dataset.chunks)))


def has_chunks(dataset: h5py.Dataset, rows: slice) -> bool:
    wanted = range(len(dataset))[rows]
    if dataset.chunks is None or not wanted:
        return not wanted
    step, (first, last) = dataset.chunks[0], sorted([wanted[0], wanted[-1]])
    across = (range(0, size, chunk) for size, chunk in zip(dataset.shape[1:], dataset.chunks[1:], strict=True))
    corners = product(range(first // step * step, last + 1, step), *across)
    return all(dataset.id.get_chunk_info_by_coord(corner).byte_offset is not None for corner in corners)


def folders_in(variable: str, own: Path) -> list[Path]:
    folders = filter(None, os.environ.get(variable, "").split(":"))
    return [Path(folder.replace("${ORIGIN}", str(own.parent))) for folder in folders]


def has_external_bytes(dataset: h5py.Dataset) -> bool:
    left = dataset.size * dataset.id.get_type().get_size()
    folders = [*folders_in("HDF5_EXTFILE_PREFIX", Path(dataset.file.filename)), Path()]
    for name, offset, size in dataset.external:
        taken = min(size, left)
        left -= taken
        place = next(filter(Path.is_file, (folder / name for folder in folders)), None)
        if taken and (place is None or place.stat().st_size < offset + taken):
            return False
    return True


def source_places(own: Path, name: str) -> Iterator[Path]:
    """In the order in which HDF5 tries them."""
    source = own.absolute() if name == "." else Path(name)
    if source.is_absolute():
        yield source
        source = Path(source.name)
    for folder in *folders_in("HDF5_VDS_PREFIX", own), own.parent, Path(), own.resolve().parent:
        yield folder / source


def is_endless(space: h5py.h5s.SpaceID) -> bool:
    if space.get_select_type() != h5py.h5s.SEL_HYPERSLABS or not space.is_regular_hyperslab():
        return False
    _, _, counts, blocks = space.get_regular_hyperslab()
    return h5py.h5s.UNLIMITED in (*counts, *blocks)


def has_sources(dataset: h5py.Dataset, depth: int) -> bool:
    """A mapping without an end stops where its sources do."""
    mapped = 0
    for place, name, inside, taken in dataset.virtual_sources():
        points = dataset.size if is_endless(place) else place.get_select_npoints()
        mapped += points
        if is_endless(place) or points == 0:
            continue
        path = next(filter(Path.is_file, source_places(Path(dataset.file.filename), name)), None)
        if path is None or not h5py.is_hdf5(path):
            return False
        with h5py.File(path, "r") as file:
            source = file.get(inside)
            if not isinstance(source, h5py.Dataset) or not source.shape or prod(source.shape) < points:
                return False
            is_all = taken.get_select_type() == h5py.h5s.SEL_ALL
            first, last = (0, len(source) - 1) if is_all else (end[0] for end in taken.get_select_bounds())
            if last >= len(source) or not (is_whole(source, depth + 1) or has_chunks(source, slice(first, last + 1))):
                return False
    return bool(mapped >= dataset.size)
