"""The order of buckets, written from docs/reference/bucket-order.md. It shares no code with the library."""

from collections import Counter
from fractions import Fraction
from itertools import pairwise
from math import inf, isqrt

from spec_order import Random, cut, dealt, joined, split
from spec_reader import ceil_div


def grid(resolution, step):
    """Shapes are (height, width)."""
    area = resolution**2
    least, largest = ceil_div(ceil_div(isqrt(area), 2), step) * step, 2 * isqrt(area) // step * step
    shapes = {(min(largest, isqrt(area) // step * step),) * 2}
    for width in range(least, largest + 1, step):
        if (height := min(largest, area // width // step * step)) >= least:
            shapes |= {(height, width), (width, height)}
    return sorted(shapes)


def bucket_of(image, shapes):
    def fit(shape):
        ratio = Fraction(image[0] * shape[1], image[1] * shape[0])
        covered = image[0] >= shape[0] and image[1] >= shape[1]
        return min(ratio, 1 / ratio), shape[0] * shape[1] * (1 if covered else -1)

    return max(sorted(shapes), key=fit)


def _quota_for_drop(counts, ranks, size, r):
    full = {bucket: n // size // ranks for bucket, n in counts.items()}
    rare, spare = (
        r.shuffled(
            (b, size) for b, n in counts.items() for _ in range(n // size % ranks) if (full[b] == 0) == kind
        )
        for kind in (True, False)
    )
    count = ranks * min(ceil_div(len(rare), ranks), len(rare + spare) // ranks)
    return full, sorted((rare + spare)[:count])


def _quota_for_exact(counts, ranks, size):
    full, own, shared = {}, {}, {}
    for bucket, n in counts.items():
        if size == 1 or n < ranks:
            full[bucket], rest = divmod(n, ranks)
            shared[bucket] = [rest, ceil_div(rest, size)]
        else:
            steps = ceil_div(n, ranks * size)
            full[bucket] = steps - min(steps, 2)
            own[bucket] = [n - full[bucket] * ranks * size, ranks * min(steps, 2)]
    vacancies = -sum(batches for _, batches in shared.values()) % ranks
    for bucket, rest in [*shared.items(), *own.items()]:
        taken = min(vacancies, rest[0] - rest[1])
        vacancies -= taken
        if bucket in own:
            rest[0] -= taken
            shared[bucket] = [taken, taken]
        else:
            rest[1] += taken
    rests = [*own.items(), *sorted(shared.items())]
    closing = [(b, len(part)) for b, (n, batches) in rests if batches for part in split(range(n), batches)]
    return full, closing + [(closing[-1][0], 0) for _ in range(vacancies)]


def _balance(queues, needs):
    def surplus(p):
        return len(queues[p]) - needs[p]

    ranking = sorted(range(len(queues)), key=surplus, reverse=True)
    for taker in range(len(queues)):
        while surplus(taker) < 0:
            giver = next(p for p in ranking if surplus(p) > 0)
            moved = set(sorted(queues[giver])[-min(-surplus(taker), surplus(giver)) :])
            queues[taker] += [each for each in queues[giver] if each in moved]
            queues[giver][:] = [each for each in queues[giver] if each not in moved]


class _Stretch:
    def __init__(self, order, epoch, number, supplies, size, buckets):
        self.order, self.supplies, self.size, self.buckets = order, supplies, size, buckets
        self.random = lambda use, i: Random(15, order.seed, epoch if order.shuffle else 0, number, use, i)
        counts = dict(sorted(Counter(buckets[each[:2]] for each in joined(joined(supplies))).items()))
        ranks = len(supplies)
        if order.last == "drop":
            self.full, closing = _quota_for_drop(counts, ranks, size, self.random(0, 0))
        else:
            self.full, closing = _quota_for_exact(counts, ranks, size)
        self.closing = [closing[i : i + ranks] for i in range(0, len(closing), ranks)]
        self.open = [[] for _ in supplies]
        self.queues = {bucket: [[] for _ in supplies] for bucket in counts}
        self.round, self.finished = 0, False

    def shuffled(self, use, i, items):
        return self.random(use, i).shuffled(items) if self.order.shuffle else items

    def next_round(self):
        ranks = range(len(self.supplies))
        for p in ranks:
            if not self.open[p] and self.supplies[p]:
                self.open[p] = list(self.supplies[p].pop(0))
        most = min((len(self.open[p]) for p in ranks if self.supplies[p]), default=inf)
        self.finished = most == inf
        for p in ranks:
            for _ in range(min(most, len(self.open[p]))):
                self.queues[self.buckets[self.open[p][0][:2]]][p].append(self.open[p].pop(0))
        steps = []
        for bucket, queues in self.queues.items():
            lengths = list(map(len, queues))
            ready = max(min(lengths) // self.size, sum(lengths) // self.size // len(ranks) - 1)
            count = self.full[bucket] if self.finished else min(self.full[bucket], ready)
            self.full[bucket] -= count
            steps += [[(bucket, self.size)] * len(ranks)] * count
        steps = self.shuffled(1, self.round, steps + self.closing * self.finished)
        self.round += 1
        for bucket, queues in self.queues.items():
            _balance(queues, [sum(step[p][1] for step in steps if step[p][0] == bucket) for p in ranks])
        return [
            [[self.queues[b][p].pop(0) for _ in range(n)] for p, (b, n) in enumerate(step)] for step in steps
        ]

    def all_steps(self):
        steps = []
        while not self.finished:
            steps += self.next_round()
        return steps

    def hand_over(self, taken):
        steps = []
        while len(steps) < taken:
            steps += self.next_round()
        windows = []
        for p, supply in enumerate(self.supplies):
            left = [*(step[p] for step in steps[taken:]), *(q[p] for q in self.queues.values()), self.open[p]]
            windows += [self.shuffled(2, p, joined(left)), *supply]
        return windows


def steps(order, epoch, buckets, stretches):
    """Each rank's (source, id, occurrence) at the steps that the last stretch has left.

    `buckets` goes by (source, id), and a stretch is (ranks, batch size, steps taken).
    """
    windows = []
    for share in order.deliveries(epoch, *stretches[0][:2]):
        windows += (
            [share[a:b] for a, b in pairwise(order._window_starts(len(share), order.shuffle_window, 1))]
            if share
            else []
        )
    for number, (ranks, size, taken) in enumerate(stretches):
        total = sum(map(len, windows))
        supplies = [
            list(filter(None, cut(windows, dealt(total, ranks, p), dealt(total, ranks, p + 1))))
            for p in range(ranks)
        ]
        stretch = _Stretch(order, epoch, number, supplies, size, buckets)
        if number == len(stretches) - 1:
            return stretch.all_steps()[taken:]
        windows = stretch.hand_over(taken)
