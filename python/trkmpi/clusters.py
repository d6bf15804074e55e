"""Decodes one event's packed clusters, all its strands side by side. The manual's clusters-format.md specifies the
form, and has the names that are used here."""

from dataclasses import dataclass, fields, replace

import numpy as np

from trkmpi.hdf5 import Array
from trkmpi.packed import MOST_CELLS, DamageError, scrambled
from trkmpi.track_model import Frames, Path, aimed, between, over

STRAND_CLUSTERS, CONTEXTS, MOST_SYMBOLS, SLOTS = 512, 300, 100, 8192
WORD_CHECKSUM, CLUSTER_CHECKSUM, ON_TRACKS, CONTEXT_SIZES = 0, 1, 2, 3  # where an event has them
STRAND_STARTS = CONTEXT_SIZES + CONTEXTS // 4
MODULE, POSITION, CHARGE, PEAK, WIDTH, FLAGS, FIELDS = 0, slice(1, 3), 3, 4, slice(5, 7), 7, 8  # a cluster's rows
SORTED_BY = [0, 2, 1, 3, 4, 5, 6, 7]
AXES = np.array([[0], [1]])


def class_of(x: Array, low: int, classes: int) -> Array:
    return between(x - low, 0, classes - 1)


def top(x: Array) -> Array:
    return np.asarray(np.frexp(x)[1] - 1)


def small(x: Array) -> Array:
    dropped = np.maximum(top(x) - 2, 0)
    return np.asarray(4 * dropped + (x >> dropped))


def value(s: Array) -> Array:
    dropped = np.maximum(s // 4 - 1, 0)
    return np.asarray(s - 4 * dropped << dropped)


def signed(n: Array) -> Array:
    return np.asarray(n >> 1 ^ -(n & 1))


def cut(flags: Array) -> Array:
    return np.where(flags % 4 > 0, 2, flags > 0)


def mean(running: Array, x: Array, n: Array | int, where: Array | bool = True) -> None:
    running += where * over(16 * x - running, n)


class Code:
    """An event's words, and the slots of its symbols."""

    def __init__(self, words: Array, strands: int) -> None:
        sizes = words[CONTEXT_SIZES:STRAND_STARTS].view("u1").astype(int)
        stored = words[STRAND_STARTS + strands :].view("u1")[: sizes.sum()]
        if sizes.max() > MOST_SYMBOLS or len(stored) < sizes.sum():
            raise DamageError("they have more symbols than they can hold")
        weights = np.zeros((CONTEXTS, MOST_SYMBOLS + 1), int)
        weights[:, 1:][np.arange(MOST_SYMBOLS) < sizes[:, None]] = value(np.minimum(stored, 127).astype(int))
        used, sums = np.cumsum(weights > 0, axis=1), np.cumsum(weights, axis=1)
        self.start = used + sums * (SLOTS - used[:, -1:]) // np.maximum(sums[:, -1:], 1)
        self.start[:, -1] = SLOTS  # for a context without symbols too
        symbols = np.tile(np.arange(MOST_SYMBOLS, dtype="u1"), CONTEXTS)
        self.symbol = np.repeat(symbols, np.diff(self.start).ravel()).reshape(CONTEXTS, SLOTS)
        self.halves = words.view("<u2")


@dataclass(frozen=True)
class Strands:
    """What each strand remembers, in the last axis. The methods change it in place."""

    code: Code
    frames: Array
    x: Array
    next_half: Array
    last: Array
    way: Array
    seen: Array
    usual_charge: Array
    usual_width: Array
    miss: Array
    lean: Array
    gap: Array
    path: Path

    @staticmethod
    def of(words: Array, count: int, frames: Array) -> "Strands":
        def zeros(*shape: int) -> Array:
            return np.zeros((*shape, count), int)

        starts = words[STRAND_STARTS : STRAND_STARTS + count].astype(int)
        return Strands(
            Code(words, count),
            frames,
            x=words.take(starts, mode="clip").astype(int),
            next_half=2 * starts + 2,
            last=zeros(FIELDS),
            way=zeros(),
            seen=zeros(),
            usual_charge=zeros(),
            usual_width=zeros(2),
            miss=zeros(2),
            lean=zeros(2),
            gap=zeros(),
            path=Path(zeros(3), zeros(3), zeros(), zeros(), zeros()),
        )

    def part(self, strands: slice) -> "Strands":
        """Shares their memory."""
        path = Path(*(values[..., strands] for values in vars(self.path).values()))
        own = {field.name: getattr(self, field.name)[..., strands] for field in fields(self)[2:-1]}
        return replace(self, path=path, **own)

    def refill(self, x: Array) -> None:
        is_low = x < 1 << 16
        self.x[:] = np.where(is_low, x << 16 | self.code.halves.take(self.next_half, mode="clip"), x)
        self.next_half[:] += is_low

    def bits(self, count: Array) -> Array:
        number = self.x & (1 << count) - 1
        self.refill(self.x >> count)
        return np.asarray(number)

    def read(self, context: Array | int) -> Array:
        slot = self.x % SLOTS
        symbol = self.code.symbol[context, slot].astype(int)
        start = self.code.start[context, symbol]
        self.refill((self.code.start[context, symbol + 1] - start) * (self.x // SLOTS) + slot - start)
        is_long = symbol >= 32
        if not is_long.any():
            return np.asarray(symbol)
        extra = is_long * ((symbol - 16) // 4 - 1)
        low = self.bits(np.minimum(extra, 16))
        return np.where(is_long, value(symbol - 16) + low + (self.bits(np.maximum(extra - 16, 0)) << 16), symbol)

    def read_shape(self, context: Array, cluster: Array, loose: bool) -> tuple[Array, Array]:
        """Gives `wide` and `fine`."""
        cluster[CHARGE] = charge = ((self.usual_charge + 8) // 16 + signed(self.read(context))) % (1 << 11)
        heavy = class_of((16 * charge - self.usual_charge + 240) // 80, 0, 6)
        self.seen[:] = seen = np.minimum(self.seen + 1, 16)
        mean(self.usual_charge, charge, seen)
        usual = np.where((seen == 1) | loose, 8, class_of(self.usual_width // 10, 18, 8))
        usual = np.where((seen > 1) & (self.last[WIDTH][1] == 0), 9, usual)
        cluster[WIDTH] = width = np.array([self.read(each) % 128 for each in 28 + 60 * AXES + 6 * usual + heavy])
        wide = class_of((16 * width - self.usual_width + 36) // 24, 0, 4)
        mean(self.usual_width, width, np.minimum(seen, 4), (width > 0) | (seen == 1))
        return wide, 6 * (width == 0)

    def read_peak(self, cluster: Array) -> None:
        off_middle, width = cluster[POSITION] % 64 - 32, cluster[WIDTH]
        spread = np.where(width > 9, 33 * (width - 9) + 10 * off_middle**2 // np.maximum(width, 1) ** 2, 4 * width)
        cluster[PEAK] = (cluster[CHARGE] - self.read(258 + class_of(spread.sum(axis=0) // 16, 0, 42))) % (1 << 11)

    def read_module_on_track(self) -> Array:
        last = self.last
        n = self.read(3 * self.way + np.where(self.way == 2, last[WIDTH][1] == 0, cut(last[FLAGS])))
        self.way[:] = np.where(n < 12, n % 2, 2)
        module, hops = (
            np.where(n < 12, last[MODULE], (last[MODULE] + signed(n - 12)) % (1 << 20)),
            (n < 12) * (n // 2 + 1),
        )
        for hop in range(hops.max()):
            next_module = self.frames[np.minimum(module, len(self.frames) - 1), Frames.NEXT + n % 2]
            module = np.where(hop < hops, next_module, module)
        return module

    def read_position(self, frames: Frames, on_path: Array, trust: Array, shape: tuple[Array, Array]) -> Array:
        """A trust of 0 marks a fresh path."""
        (wide, fine), fresh = shape, trust == 0
        by_miss = class_of(small(self.miss) // 2, 12, 7) + 7 * np.where(trust < 16, 4, wide)
        kind = np.select([fine > 0, trust == 2, trust < 5, trust < 8], [38, 37, 36, 35], by_miss)
        numbers = np.array(
            [self.read(each) for each in np.where(fresh, anywhere(frames, fine), 148 + 39 * AXES + kind)]
        )
        expected = np.maximum(on_path + (trust >= 8) * over(5 * self.lean, 128), 0)
        position = position_of(np.where(fresh, numbers, (expected >> fine) + signed(numbers)), fine)
        teaches = (fine == 0) & (trust >= 5)
        mean(self.miss, abs(position - expected), 4, teaches)
        mean(self.lean, position - on_path, 6, teaches)
        return position

    def read_on_track(self, cluster: Array) -> None:
        cluster[MODULE] = self.read_module_on_track()
        frames = Frames(self.frames, cluster[MODULE])
        path, length = self.path.advanced(frames)
        on_path = frames.position_at(path.point)
        margin = np.minimum(on_path[0], 64 * frames.channels[0] - on_path[0])
        n = self.read(9 + np.where(self.way == 2, 8, 4 * (margin < 192) + self.last[FLAGS] // 4))
        cluster[FLAGS] = n % 16
        goes_on = (n < 16) & (path.count > 0)
        trust, count = goes_on * path.trust(length), goes_on * path.count
        self.seen[:] *= goes_on
        self.lean[:] *= goes_on
        self.miss[:] = np.where(goes_on, self.miss, 224)
        shape = self.read_shape(np.where(self.seen < 3, 23 + self.seen, 26 + (n % 16 > 0)), cluster, loose=False)
        cluster[POSITION] = self.read_position(frames, on_path, trust, shape)
        place = frames.place(cluster[POSITION])
        young, old = aimed(goes_on * self.path.point, place, count), path.corrected(length, np.maximum(trust, 2), place)
        for name, values in vars(self.path).items():
            values[:] = np.where(count < 2, getattr(young, name), getattr(old, name))
        self.read_peak(cluster)

    def read_loose(self, cluster: Array) -> None:
        last, position = self.last, cluster[POSITION]
        cluster[MODULE] = (last[MODULE] + self.read(8)) % (1 << 20)
        cluster[FLAGS] = self.read(18 + (last[FLAGS] >= 4)) % 16
        _, fine = self.read_shape(20 + cut(cluster[FLAGS]), cluster, loose=True)
        position[0] = position_of(self.read(anywhere(Frames(self.frames, cluster[MODULE]), fine)[0]), fine[0])
        start = (cluster[MODULE] == last[MODULE]) * last[POSITION][1]
        step = self.read(242 + class_of(top(self.gap + 1), 9, 8) + 8 * (fine[1] > 0))
        position[1] = position_of((start >> fine[1]) + step, fine[1])
        mean(self.gap, (position[1] - start) % (1 << 22), 4)
        self.read_peak(cluster)


def anywhere(frames: Frames, fine: Array) -> Array:
    """The contexts of a position that nothing predicts."""
    return np.asarray(226 + small(frames.channels) % 8 + 8 * (fine > 0))


def position_of(number: Array, fine: Array) -> Array:
    return np.asarray(np.where(fine > 0, 64 * number + 32, number) % (1 << 22))


def verify_words(words: Array, count: int, strands: int) -> None:
    if count > MOST_CELLS or len(words) < STRAND_STARTS + strands:
        raise DamageError(f"{count} clusters cannot lie in {len(words)} words")
    terms = scrambled(np.append(count, words[1:]), np.append(len(words), np.arange(1, len(words))))
    if terms.sum(dtype="u4") != words[WORD_CHECKSUM] or words[ON_TRACKS] > count:
        raise DamageError("their words do not match their checksum")


def unpack(words: Array, count: int, frames: Array) -> Array:
    """The event's clusters in their order, with a row for each field."""
    words, strands = np.ascontiguousarray(words, "<u4"), -(-count // STRAND_CLUSTERS)
    verify_words(words, count, strands)
    state = Strands.of(words, strands, frames.astype(int))
    decoded = np.zeros((FIELDS, strands * STRAND_CLUSTERS), int)
    for i in range(min(count, STRAND_CLUSTERS)):
        on_tracks, end = (len(range(i, limit, STRAND_CLUSTERS)) for limit in (int(words[ON_TRACKS]), count))
        for part, read in ((slice(0, on_tracks), Strands.read_on_track), (slice(on_tracks, end), Strands.read_loose)):
            if part.start < part.stop:
                cluster = np.zeros((FIELDS, part.stop - part.start), int)
                read(state.part(part), cluster)
                state.last[:, part] = decoded[:, i::STRAND_CLUSTERS][:, part] = cluster
    found = decoded[:, :count]
    checksums: Array = np.ones(count, "u4")
    for field in found:
        checksums = scrambled(field, checksums)
    if checksums.sum(dtype="u4") != words[CLUSTER_CHECKSUM]:
        raise DamageError("with the file's frames, they do not decode to those that were packed")
    return np.asarray(found[:, np.lexsort(found[SORTED_BY[::-1]])])
