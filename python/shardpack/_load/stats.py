"""What a loader has done, and what limits it. These mirror <shardread/stats.h>."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from .. import _native

_WAIT_SHARE_WORTH_NAMING = 0.2


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    bottleneck: str  # "storage", "decode", "upload", "transform" or "trainer".
    # Samples a second that each stage could give on its own; 0 where it has not been measured.
    storage_rate: float
    decode_rate: float
    upload_rate: float
    trainer_rate: float
    summary: str  # One line: what limits the loader, the numbers, and what would help.


@dataclass(frozen=True, kw_only=True)
class Stats:
    """One rank's totals since its loader was made. Stages work ahead, so their counts differ."""

    threads: int = 0

    # What the script was given. The clock runs from the start of each epoch to its end.
    batches: int = 0
    samples: int = 0
    bad_samples: int = 0
    seconds: float = 0
    wait_seconds: float = 0  # Spent waiting for a batch.
    start_seconds: float = 0  # The part of wait_seconds for the first read after a start, restore or jump.
    transform_seconds: float = 0  # The part of wait_seconds for Python transforms.

    # Storage, without what Python transforms read on demand.
    fetched_samples: int = 0
    origin_bytes: int = 0
    origin_requests: int = 0
    cache_bytes: int = 0
    storage_seconds: float = 0  # Time with at least one read under way.
    storage_blocked_seconds: float = 0  # Time with reads paused because enough has been read ahead.
    streams: int = 0  # Concurrent reads, as last tuned.

    # Decoding. Times are summed over the threads, except where noted.
    unpack_seconds: float = 0
    decoded_samples: int = 0
    seek_point_samples: int = 0  # Of those, the JPEGs that were decoded from seek points.
    fallback_samples: int = 0  # Of those, the ones that `decode="cuda"` had to leave to the CPU.
    decode_seconds: float = 0
    decode_starved_seconds: float = 0  # Time spent waiting for storage (not summed).
    decode_blocked_seconds: float = 0  # Time spent waiting for the trainer to take a batch (not summed).

    upload_seconds: float = 0  # Waiting for copies to the GPU to free a buffer.

    @property
    def diagnosis(self) -> Diagnosis:
        found = Diagnosis(**_native.diagnose(self))
        reading = self.wait_seconds - self.transform_seconds
        if self.transform_seconds <= max(reading, _WAIT_SHARE_WORTH_NAMING * self.seconds):
            return found
        summary = (
            f"limited by transform: the trainer waited {self.transform_seconds:.1f} of {self.seconds:.1f} s "
            "for Python transforms; more workers, more cores for each rank or a recipe would help"
        )
        return replace(found, bottleneck="transform", summary=summary)

    def _after(self, earlier: Stats) -> Stats:
        total = Stats(**{name: now + getattr(earlier, name) for name, now in asdict(self).items()})
        return replace(total, threads=self.threads, streams=self.streams)


@dataclass(frozen=True, kw_only=True)
class GroupStats:
    ranks: Sequence[Stats]
    straggler: int  # The rank that the others wait for.
    diagnosis: Diagnosis  # The straggler's; its summary names it.


def compare_ranks(ranks: Sequence[Stats]) -> GroupStats:
    straggler, found = _native.find_straggler(ranks)
    # The native summary ends in a diagnosis that ignores Python transforms. Replace that part with ours.
    verdict = found["summary"].removesuffix(_native.diagnose(ranks[straggler])["summary"])
    diagnosis = ranks[straggler].diagnosis
    return GroupStats(
        ranks=ranks, straggler=straggler, diagnosis=replace(diagnosis, summary=verdict + diagnosis.summary)
    )
