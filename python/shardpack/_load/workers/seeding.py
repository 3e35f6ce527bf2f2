"""Makes a transform's random draws a function of its sample's seed."""

from __future__ import annotations

import contextlib
import gc
import random
import struct
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

_LIBRARIES = ("torch", "cv2", "albumentations")
_GPU_SEED_AND_OFFSET = struct.Struct("QQ")  # How the state of a GPU's generator ends.


def _pipelines(albumentations: Any) -> list[Any]:
    """Every albumentations object that keeps generators of its own, wherever a transform has hidden it."""
    # issubclass would ask these abstract classes about every type, which takes a second beside torch.
    compose, transform = albumentations.BaseCompose, albumentations.BasicTransform
    found = (each for each in gc.get_objects() if compose in (mro := type(each).__mro__) or transform in mro)
    return [each for each in found if hasattr(each, "py_random") and hasattr(each, "random_generator")]


class Generators:
    """The generators of Python, NumPy and those other libraries that are imported."""

    def __init__(self) -> None:
        self._libraries: dict[str, Any] = {}
        self._pipelines: list[Any] = []
        # All pipelines share these two, so the order in which they were found does not matter.
        self._pipeline_random = random.Random()
        self._pipeline_numpy = np.random.default_rng()
        self.adopt_new_libraries()

    def adopt_new_libraries(self) -> bool:
        """Whether any has been imported since the last call."""
        new = {name: sys.modules.get(name) for name in _LIBRARIES if name not in self._libraries}
        new = {name: module for name, module in new.items() if module is not None}
        self._libraries.update(new)
        if "albumentations" in new:
            self._pipelines = _pipelines(new["albumentations"])
        return bool(new)

    def seed(self, seed: int) -> None:
        # Python and NumPy give the same stream for the same seed, so each gets a different extra word.
        random.seed(seed | 1 << 64)
        np.random.seed([seed & 0xFFFFFFFF, seed >> 32, 2])
        if torch := self._libraries.get("torch"):
            # Not torch.manual_seed, which would seed the GPUs too.
            torch.default_generator.manual_seed(seed)
        if cv2 := self._libraries.get("cv2"):
            cv2.setRNGSeed(seed >> 33)
        if self._pipelines:
            self._pipeline_random.seed(seed | 3 << 64)
            self._pipeline_numpy.bit_generator.state = np.random.PCG64(seed).state

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Puts the generators back as they were, apart from OpenCV's, whose state cannot be read."""
        with contextlib.ExitStack() as undo:
            undo.callback(random.setstate, random.getstate())
            undo.callback(np.random.set_state, np.random.get_state())
            if torch := self._libraries.get("torch"):
                undo.callback(torch.set_rng_state, torch.get_rng_state())
                # A transform may call torch.manual_seed, which reseeds the GPUs. Workers skip this.
                if torch.cuda.is_initialized():
                    undo.callback(_restore_reseeded_gpus, torch.cuda, torch.cuda.get_rng_state_all())
                # Use one thread, as a worker does, because floating-point sums depend on the thread count.
                if torch.get_num_threads() != 1:
                    undo.callback(torch.set_num_threads, torch.get_num_threads())
                    torch.set_num_threads(1)
            for pipeline in self._pipelines:
                undo.callback(_use_generators, pipeline, pipeline.py_random, pipeline.random_generator)
                _use_generators(pipeline, self._pipeline_random, self._pipeline_numpy)
            yield


def _restore_reseeded_gpus(cuda: Any, states: list[Any]) -> None:
    """Leaves a generator that has only advanced, since that is the trainer drawing on another thread."""
    for device, state in enumerate(states):
        seed, offset = _seed_and_offset(state)
        seed_now, offset_now = _seed_and_offset(cuda.get_rng_state(device))
        if seed_now != seed or offset_now < offset:
            cuda.set_rng_state(state, device)


def _seed_and_offset(state: Any) -> tuple[int, ...]:
    return _GPU_SEED_AND_OFFSET.unpack(bytes(state[-_GPU_SEED_AND_OFFSET.size :].tolist()))


def _use_generators(pipeline: Any, python: random.Random, numpy: np.random.Generator) -> None:
    pipeline.py_random, pipeline.random_generator = python, numpy
