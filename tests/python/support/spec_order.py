"""Both orders and the saved state, written from docs/reference/order.md. It shares no code with the product.

order = SecondOrder([Source.whole(spec_reader.Dataset(folder))], seed=1)
order.batches(epoch=0, rank=1, world_size=2, batch_size=8, stretches=read_state(line)["stretches"])
"""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from spec_reader import REMOVED, ceil_div, digest, from_hex

# The generator


class Random:
    def __init__(self, purpose, *words):
        self.state = purpose
        for word in words:
            self.state = self.next() ^ word

    def next(self):
        z = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    def below(self, n):
        return self.next() * n >> 64

    def shuffled(self, items):
        items = list(items)
        for i in range(len(items), 1, -1):
            j = self.below(i)
            items[i - 1], items[j] = items[j], items[i - 1]
        return items


def dealt(n, k, i):
    return n // k * i + min(n % k, i)


def split(items, k):
    return [items[dealt(len(items), k, i) : dealt(len(items), k, i + 1)] for i in range(k)]


def apportion(n, weights, offset):
    sums = [0, *accumulate(weights)]
    return [(n * b + offset) // sums[-1] - (n * a + offset) // sums[-1] for a, b in pairwise(sums)]


def whole_weights(weights):
    return [math.ceil(weight / max(weights) * 2**32) for weight in weights]


def joined(lists):
    return [item for items in lists for item in items]


def turned(items, places):
    return items[places:] + items[:places]


def cut(pieces, begin, end):
    """The parts of the pieces that lie in that range, when they are laid end to end."""
    starts = accumulate(map(len, pieces), initial=0)
    parts = (piece[max(0, begin - at) : max(0, end - at)] for piece, at in zip(pieces, starts, strict=False))
    return [part for part in parts if part]


# The order of an epoch


@dataclass
class Source:
    members: list  # for each shard, the selected ids
    shards: list  # for each shard, its tar bytes and its samples
    labels: list  # by id
    class_weights: list | None = None
    repeat: float = 1
    weight: float | None = None
    stakes: dict | None = None  # by id, from a column
    repeats_by_stake: bool = False

    @classmethod
    def whole(cls, dataset):
        ends = accumulate((len(shard.samples) for shard in dataset.shards), initial=0)
        entries = [shard.entry for shard in dataset.shards]
        shards = [(entry.get("first_tar_bytes", entry["tar_bytes"]), entry["samples"]) for entry in entries]
        labels = [sample.label for sample in dataset.samples]
        return cls(
            [[i for i in range(a, b) if labels[i] != REMOVED] for a, b in pairwise(ends)], shards, labels
        )

    def weigh_by(self, values, repeats):
        """`values` has a number or None for each id."""
        self.members = [[i for i in ids if values[i] is not None] for ids in self.members]
        largest = max(values[i] for i in joined(self.members))
        self.stakes = {
            i: math.ceil(values[i] * 2**14 if repeats else values[i] / largest * 2**30)
            for i in joined(self.members)
        }
        self.repeats_by_stake = repeats
        if not self.class_weights:
            self.labels, self.class_weights = [0] * len(self.labels), [1]

    def stakes_of(self, ids):
        return [self.stakes[i] if self.stakes else 1 for i in ids]

    def length(self):
        return sum(self.stakes.values()) / 2**14 if self.repeats_by_stake else len(joined(self.members))

    def classes(self):
        """Each one's members, and the whole weights."""
        classes = [
            [i for i in joined(self.members) if self.labels[i] == c] for c in range(len(self.class_weights))
        ]
        return classes, whole_weights(
            [w * bool(ids) for w, ids in zip(self.class_weights, classes, strict=True)]
        )

    def copies(self, reads, r):
        """By id."""
        (classes, weights), copies = self.classes(), {}
        for ids, n in zip(classes, apportion(reads, weights, r.below(sum(weights))), strict=True):
            stakes = self.stakes_of(ids)
            copies |= zip(ids, apportion(n, stakes, r.below(sum(stakes))), strict=True)
        return copies

    def shard_size(self, shard):
        return self.shards[shard][0] // self.shards[shard][1]


def batch_starts(total, partitions, batch, last, share):
    """Where each step starts in a partition's `share` of the deliveries, and where the last ends."""
    steps = total // partitions // batch if last == "drop" else ceil_div(ceil_div(total, partitions), batch)
    starts = [min(share, step * batch) for step in range(steps + 1)]
    if last == "exact" and steps > 1:
        starts[-2] = ceil_div(starts[-3] + share, 2)
    return starts


@dataclass
class Order:
    """The first order."""

    sources: list
    seed: int = 0
    shuffle: bool = True
    last: str = "exact"
    shuffle_window: int = 0
    epoch_samples: int = 0
    augment_repeats: int = 1
    partitions: int = 0
    nodes: int = 1

    def batches(self, epoch, rank, world_size, batch_size, stretches=()):
        """A rank's batches of (source, id, occurrence), without padding, after a saved state's stretches."""
        own = (self.partitions or world_size) // world_size
        layout = [own * world_size, batch_size // own]
        stretches = [list(stretch) for stretch in stretches if stretch[2] > 0]
        if not stretches or stretches[-1][:2] != layout:
            stretches.append([*layout, 0])
        rest = joined(self.deliveries(epoch, *stretches[0][:2]))
        for count, batch, steps in stretches:
            shares, total, rest, to_come = split(rest, count), len(rest), [], []
            for share in shares:
                starts = batch_starts(total, count, batch, self.last, len(share))[steps:]
                to_come.append([share[a:b] for a, b in pairwise(starts)])
                rest += share[starts[0] :]
        return [joined(parts) for parts in zip(*to_come[rank * own : (rank + 1) * own], strict=True)]

    def augmentation_seed(self, epoch, delivery):
        return Random(6, self.seed, epoch, *delivery).next()

    def deliveries(self, epoch, count, batch):
        """Those of each of `count` partitions."""
        epoch = epoch if self.shuffle else 0
        lengths = self._lengths()
        total = sum(lengths)
        shares = [len(share) for share in split(range(total), count)]
        reads = sum(ceil_div(share, self.augment_repeats) for share in shares)
        mean = sum(n * self._size(source) for n, source in zip(lengths, self.sources, strict=True)) // total
        window = self.shuffle_window or 14 * max(1, 2**24 // mean)
        runs = self._runs(epoch, count, apportion(reads, lengths, total // 2), window, mean)
        return [self._deliver(epoch, p, runs[p], window, batch)[: shares[p]] for p in range(count)]

    def _size(self, source):
        return sum(size for size, _ in source.shards) // sum(samples for _, samples in source.shards)

    def _runs(self, epoch, count, lengths, window, mean):
        """By partition, then by source."""
        runs, reads = [[] for _ in range(count)], sum(lengths)
        for s, (a, b) in enumerate(pairwise(accumulate(lengths, initial=0))):
            pieces = self._lane(epoch, s, b - a) if b > a else []
            if self.shuffle:
                starts = [dealt(b, count, p) - dealt(a, count, p) for p in range(count + 1)]
                pieces = self._shuffle_lane(epoch, s, pieces, starts)
            else:
                starts = [min(max(dealt(reads, count, p), a), b) - a for p in range(count + 1)]
            extent = max(1, window * mean // self._size(self.sources[s]) // 14)
            for p in range(count):
                runs[p].append(self._read_run(epoch, p, s, cut(pieces, starts[p], starts[p + 1]), extent))
        return runs

    def _lengths(self):
        exact = [source.repeat * source.length() for source in self.sources]
        lengths = [math.floor(length + 0.5) for length in exact]
        weighted = self.sources[0].weight is not None
        if not weighted and not self.epoch_samples:
            return lengths
        weights = whole_weights([source.weight for source in self.sources] if weighted else exact)
        return apportion(self.epoch_samples or sum(lengths), weights, sum(weights) // 2)

    def _lane(self, epoch, s, reads):
        """Pieces, each a list of (shard, id, pass or copy)."""
        source, r = self.sources[s], Random(1, self.seed, epoch, s)
        if source.class_weights:
            copies = source.copies(reads, r)
            shards = [[(i, copy) for i in ids for copy in range(copies[i])] for ids in source.members]
        else:
            shards = [[(i, 0) for i in ids] for ids in source.members]
        members = sum(map(len, shards))
        passes, rest = divmod(reads, members)
        pieces = []
        for shard, extra in enumerate(apportion(rest, map(len, shards), r.below(members))):
            lists = [shards[shard]] * passes
            if extra:
                lists.append(turned(shards[shard], r.below(len(shards[shard])))[:extra])
            pieces += [[(shard, i, n + copy) for i, copy in items] for n, items in enumerate(lists) if items]
        return pieces

    def _by_home(self, s, pieces):
        r = Random(2, self.seed, s)
        keys = [r.next() for _ in self.sources[s].members]
        return sorted(pieces, key=lambda piece: keys[piece[0][0]]) if self.nodes > 1 else pieces

    def _shuffle_lane(self, epoch, s, pieces, starts):
        pieces = self._by_home(s, pieces)
        r, result = Random(3, self.seed, epoch, s), []
        for begin, end in pairwise(starts[:: (len(starts) - 1) // self.nodes]):
            result += r.shuffled([turned(piece, r.below(len(piece))) for piece in cut(pieces, begin, end)])
        return result

    def _read_run(self, epoch, p, s, pieces, extent):
        extents = joined(split(piece, ceil_div(len(piece), extent)) for piece in pieces)
        if self.shuffle:
            r = Random(4, self.seed, epoch, p, s)
            extents = joined(map(r.shuffled, split(extents, ceil_div(len(extents), 1024))))
        return [(s, i, copy) for _, i, copy in joined(extents)]

    def _window_starts(self, reads, window, batch):
        least = 2 * batch if self.augment_repeats > 1 else 1
        full = max(least, window if self.shuffle else window // 7)
        starts = [0]
        for j in (1, 2, 4):
            size = max(least, full * j // 7)
            if reads - starts[-1] < 3 * size:
                break
            starts.append(starts[-1] + size)
        first, rest = starts[-1], reads - starts[-1]
        count = ceil_div(rest, full)
        return starts + [first + rest * i // count for i in range(1, count + 1)]

    def _taken(self, epoch, p, runs, x):
        """How many of a partition's first x reads come from each source."""
        result, left = [], sum(map(len, runs))
        for run in runs:
            result.append(x * len(run) // max(1, left) if self.shuffle else min(x, len(run)))
            x, left = x - result[-1], left - len(run)
        return result

    def _first_shuffle(self, reads, r):
        return r.shuffled(reads)

    def _deliver(self, epoch, p, runs, window, batch):
        result = []
        for begin, end in pairwise(self._window_starts(sum(map(len, runs)), window, batch)):
            ranges = zip(
                runs, self._taken(epoch, p, runs, begin), self._taken(epoch, p, runs, end), strict=True
            )
            reads, r = joined(run[a:b] for run, a, b in ranges), Random(5, self.seed, epoch, p, begin)
            for repeat in range(self.augment_repeats):
                if self.shuffle and not repeat:
                    reads = self._first_shuffle(reads, r)
                elif self.shuffle:
                    groups = ceil_div(len(reads), max(1, len(reads) - batch + 1))
                    reads = joined(map(r.shuffled, split(reads, groups)))
                result += [(s, i, copy * self.augment_repeats + repeat) for s, i, copy in reads]
        return result


def pass_of(piece):
    return piece[0][2]


def owed(positions, partitions, count):
    return sum(x % count in partitions for x in positions)


class SecondOrder(Order):
    def _size(self, source):
        sizes = {i: source.shard_size(shard) for shard, ids in enumerate(source.members) for i in ids}
        if not source.class_weights:
            return sum(sizes.values()) // len(sizes)
        classes, weights = source.classes()
        means = [
            sum(sizes[i] * stake for i, stake in zip(ids, stakes, strict=True)) // max(1, sum(stakes))
            for ids, stakes in zip(classes, map(source.stakes_of, classes), strict=True)
        ]
        return sum(mean * weight for mean, weight in zip(means, weights, strict=True)) // sum(weights)

    def _lane(self, epoch, s, reads):
        source, r = self.sources[s], Random(1, self.seed, epoch, s)
        if not (self.shuffle and source.class_weights):
            return super()._lane(epoch, s, reads)
        copies, pieces = source.copies(reads, r), defaultdict(list)
        for shard, ids in enumerate(source.members):
            for member in ids:
                passes, n = [0] * min(1, copies[member]), 1
                while n < copies[member]:
                    d, o = min(n, copies[member] - n), r.below(n)
                    passes += [n + (i * n + o) // d for i in range(d)]
                    n *= 2
                for number in passes:
                    pieces[shard, number].append((shard, member, number))
        return [pieces[key] for key in sorted(pieces)]

    def _streams(self, epoch, s, reads):
        source, size = self.sources[s], self._size(self.sources[s])

        def kind(piece):
            band = pass_of(piece).bit_length() if source.class_weights else 0
            return band, (3 * 2**32 * source.shard_size(piece[0][0]) // size).bit_length()

        pieces = self._by_home(s, self._lane(epoch, s, reads)) if reads else []
        return [list(stream) for _, stream in groupby(sorted(pieces, key=kind), kind)]

    def _runs(self, epoch, count, lengths, window, mean):
        """By partition, then by stream."""
        if not self.shuffle:
            return super()._runs(epoch, count, lengths, window, mean)

        def extent(size):
            return max(1, window * mean // size // 14)

        share = ceil_div(sum(lengths), count)
        t = 1 if share > window else max(1, min(4096, 2**24 // mean) // share)
        runs, end, g = [[] for _ in range(count)], 0, 0
        for s, source in enumerate(self.sources):
            r = Random(3, self.seed, epoch, s)
            for stream in self._streams(epoch, s, lengths[s]):
                shards, _, passes = zip(*joined(stream), strict=True)
                positions, end, taken = range(end, end + len(shards)), end + len(shards), 0
                size = sum(map(source.shard_size, shards)) // len(shards)
                rounds = max(
                    4, min(len(shards) // count // extent(size) // 2, 14 * (max(passes) - min(passes) + 1))
                )
                for k, node in enumerate(split(range(count), self.nodes)):
                    begin, taken = taken, taken + owed(positions, node, count)
                    pieces = [self._stirred(source, piece, r) for piece in cut(stream, begin, taken)]
                    pieces, n = sorted(r.shuffled(pieces), key=pass_of), ceil_div(len(node), t)
                    teams = [node[i * len(node) // n : (i + 1) * len(node) // n] for i in range(n)]
                    parts = split(positions, rounds if n > 1 else 1)
                    dealt_runs = self._deal(pieces, parts, teams, count, Random(3, self.seed, epoch, g, k))
                    for team in teams:
                        for p in team:
                            own = Random(4, self.seed, epoch, team[0], g)
                            sizes = [extent(source.shard_size(i)) for i in range(len(source.shards))]
                            reads = self._route(dealt_runs[team], team, p, count, sizes, own)
                            runs[p].append([(s, i, number) for _, i, number in reads])
                g += 1
        return runs

    def _stirred(self, source, piece, r):
        n, q = len(piece), 1
        piece = turned(piece, r.below(n))
        if pass_of(piece) > 0 and n <= min(256, 24 * 2**20 // source.shard_size(piece[0][0])):
            q = next(q for q in range(r.below(n), n + 1) if math.gcd(q, n) == 1)
        return [piece[i * q % n] for i in range(n)]

    def _deal(self, pieces, parts, teams, count, r):
        """For each team, each round's part and run."""
        runs, taken = defaultdict(list), 0
        for part in parts:
            for team in turned(teams, r.below(len(teams))):
                begin, taken = taken, taken + owed(part, team, count)
                runs[team].append((part, cut(pieces, begin, taken)))
        return runs

    def _route(self, runs, team, p, count, sizes, r):
        extents = []
        for part, run in runs:
            if len(team) > 1:
                lots = r.shuffled(joined(run))[owed(part, range(team[0], p), count) :]
                extents += [[read] for read in lots[: owed(part, [p], count)]]
                continue
            for piece in run:
                e = sizes[piece[0][0]]
                extents += split(piece, max(1, (len(piece) + e // 2) // e))
        passes = [list(each) for _, each in groupby(sorted(extents, key=pass_of), pass_of)]
        groups = joined(split(each, ceil_div(len(each), 1024)) for each in passes)
        return joined(joined(map(r.shuffled, groups)))

    def _taken(self, epoch, p, runs, x):
        if not self.shuffle:
            return super()._taken(epoch, p, runs, x)
        result, left, r = [], sum(map(len, runs)), Random(5, self.seed, epoch, p)
        for run in runs:
            result.append((x * len(run) + r.below(left)) // max(1, left))
            x, left = x - result[-1], left - len(run)
        return result

    def _first_shuffle(self, reads, r):
        copies, seen, places = Counter(read[:2] for read in reads), Counter(), {}
        for read in sorted(reads):
            places[read] = (seen[read[:2]] * 2**32 + r.next() // 2**32) // copies[read[:2]]
            seen[read[:2]] += 1
        return sorted(places, key=places.get)


ORDERS = {1: Order, 2: SecondOrder}


# Saved state


def read_state(text):
    state = json.loads(text)
    assert state["format"] == "shardpack-state"
    assert state["version"] in ORDERS
    keys = (
        "format",
        "version",
        "datasets",
        "seed",
        "shuffle",
        "last",
        "sampling",
        "epoch",
        "nodes",
        "stretches",
    )
    covered = {key: state[key] for key in keys}
    covered["datasets"] = [
        {key: d[key] for key in ("fingerprint", "shards", "classes")} for d in state["datasets"]
    ]
    full = covered | {key: state[key] for key in ("checksum", "sources", "samples", "steps") if key in state}
    full["sources"] = [{key: s[key] for key in ("class_names", "members")} for s in state["sources"]]
    for key, values in (("checksum", covered), ("full_checksum", full)):
        line = json.dumps(values, separators=(",", ":"))[:-1] + ","
        assert from_hex(state[key]) == digest(line.encode())
    return state
