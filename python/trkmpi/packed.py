"""Decodes one event's packed cells, all its runs side by side. The manual's packed.md describes the form."""

import numpy as np

from trkmpi.hdf5 import Array

COLUMNS = {"module": "u4", "channel0": "u2", "channel1": "u2", "activation": "f4"}
RUN_CELLS, TILE_RUNS = 32, 64
TILE_CELLS = RUN_CELLS * TILE_RUNS
MOST_CELLS = 1 << 26
CHECKSUM, PALETTE_SIZE, FORMS, BASES, PALETTE = 0, 1, 2, 6, 10  # where a tile has them
LEADING_ONES = np.array([0, 1, 0, 2, 0, 1, 0, 3])  # of three bits, from the lowest


class DamageError(ValueError):
    """The words are not what was packed."""


def scrambled(words: Array, places: Array) -> Array:
    mixed = words.astype("u4") + places.astype("u4") * np.uint32(0x9E3779B9)
    mixed = (mixed ^ mixed >> 16) * np.uint32(0x85EBCA6B)
    mixed = (mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35)
    return np.asarray(mixed ^ mixed >> 16)


def verified_tiles(words: Array, cells: int) -> Array:
    """Where each tile begins."""
    tiles = -(-cells // TILE_CELLS)
    if cells > MOST_CELLS or len(words) < tiles:
        raise DamageError(f"{cells} cells cannot lie in {len(words)} words")
    bounds = np.append(tiles, words[:tiles].astype(int))
    begins, sizes = bounds[:-1], np.diff(bounds)
    if bounds[-1] != len(words) or np.any(sizes <= PALETTE):
        raise DamageError("a tile has an impossible start or end")
    places = np.arange(tiles, len(words)) - np.repeat(begins, sizes)
    terms = np.where(places == CHECKSUM, 0, scrambled(words[tiles:], places))
    sums = np.add.reduceat(terms, begins - tiles, dtype="u4") + scrambled(np.full(tiles, cells), np.arange(tiles))
    wrong = np.flatnonzero(sums != words[begins + CHECKSUM])
    if len(wrong):
        raise DamageError(f"the tile from cell {wrong[0] * TILE_CELLS} on does not match its checksum")
    return np.asarray(begins)


def read_numbers(pairs: Array, position: Array, forms: Array, counts: Array) -> Array:
    """One column's numbers, a row for each run. `pairs` has the 64 bits from each word on; `position` moves on."""

    def next_bits() -> Array:
        return np.asarray(pairs.take(position >> 5, mode="clip") >> (position & 31) & 0xFFFFFFFF)

    last = forms >> 24 & 3
    numbers = np.zeros((len(position), RUN_CELLS), int)
    for i in range(counts.max()):
        code_class = np.minimum(LEADING_ONES[next_bits() & 7], last)
        width = forms >> 6 * code_class & 63
        position += (code_class + (code_class < last)) * (i < counts)
        numbers[:, i] = next_bits() & (1 << width) - 1
        position += width * (i < counts)
    return numbers


def unpack(words: Array, cells: int) -> dict[str, Array]:
    """The four columns, by name."""
    if cells == 0 and len(words) == 0:
        return {name: np.zeros(0, kind) for name, kind in COLUMNS.items()}
    begins = verified_tiles(words, cells)
    runs = np.arange(-(-cells // RUN_CELLS))
    tile, counts = begins[runs // TILE_RUNS], np.minimum(cells - runs * RUN_CELLS, RUN_CELLS)
    wide = words.astype(int)
    pairs = wide | np.append(wide[1:], 0) << 32
    entries = wide[tile + PALETTE_SIZE]
    starts = wide.take(tile + PALETTE + entries + runs % TILE_RUNS // 2, mode="clip") >> 16 * (runs % 2) & 0xFFFF
    position = 32 * tile + 8 * starts
    columns = {}
    for column, (name, kind) in enumerate(COLUMNS.items()):
        numbers = read_numbers(pairs, position, wide[tile + FORMS + column], counts)
        values = wide[tile + BASES + column, None] + np.cumsum(numbers >> 1 ^ -(numbers & 1), axis=1)
        if name == "activation":
            listed = wide.take(tile[:, None] + PALETTE + numbers, mode="clip")
            values = np.where(entries[:, None] > 0, listed, values)
        columns[name] = values.ravel()[:cells].astype(kind.replace("f", "u")).view(kind)
    return columns
