"""Completes the script's options with what follows from the loader's mode, device and ranks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .. import _native
from .._dataset import Dataset
from .._errors import InvalidArgumentError
from .feeds import Form
from .mode import Mode
from .options import Options
from .ranks import Ranks

_SECOND_FRAME = re.compile(r"0+1\.[a-z]+")
# From this size on, reading samples one by one loses little speed.
_LARGE_SAMPLE_BYTES = 512 << 10
# The files of this many batches are under way to keep a few workers busy.
_BATCHES_OF_FILES = 16


def reader_options(asked: Options, mode: Mode, form: Form, ranks: Ranks) -> Options:
    rank, world_size = ranks.place_for_now()
    options = asked.replace(rank=rank, world_size=world_size, local_ranks=ranks.local_ranks())
    tensors = form.tensors
    if mode.recipe is None and (options.dtype, options.layout) != ("float32", "nchw"):
        raise InvalidArgumentError(
            "`dtype` and `layout` shape a recipe's images, and there is no recipe; leave them out"
        )
    # Until the GPU is opened, a reader on the host checks the settings and counts the steps.
    if mode.recipe is None or (tensors.wants_gpu and tensors.gpu is None):
        options = options.replace(decode="cpu")
    if mode.recipe is not None or options.outputs:
        if tensors.gpu is None:
            return options
        return options.replace(cuda_device=tensors.gpu.index, stream=tensors.gpu.side_stream.cuda_stream)
    if not mode.python and tensors.wants_gpu:
        raise InvalidArgumentError(
            'raw samples stay on the host; give a recipe, outputs or a transform, or device="cpu"'
        )
    # Do not read whole clips ahead. A transform uses only a few frames, and reads those on demand.
    clips = options.fields is None and _has_clips(form.datasets)
    if mode.python and (clips or workers_read_files(form.datasets, asked, ranks)):
        return options.replace(fields=())
    return options


def _has_clips(datasets: Sequence[Dataset]) -> bool:
    return any(_SECOND_FRAME.fullmatch(field) for dataset in datasets for field in dataset.fields)


def workers_read_files(datasets: Sequence[Dataset], options: Options, ranks: Ranks) -> bool:
    """Whether queues of samples would take too much memory, so that workers must read them one at a time."""
    # Only the reader can replace a bad sample.
    if options.fields is not None or options.max_bad_samples or _has_clips(datasets):
        return False
    mean = sum(_native.tar_bytes(each._native) for each in datasets) / max(1, sum(map(len, datasets)))
    if mean < _LARGE_SAMPLE_BYTES:
        return False
    limit = _native.memory_limit(options.memory_limit, ranks.place()[1], ranks.local_ranks())
    return _BATCHES_OF_FILES * mean * options.batch_size > limit
