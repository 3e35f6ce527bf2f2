"""Puts a batch into GPU memory that torch owns, and orders that against the script's streams."""

from __future__ import annotations

import sys
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from .._errors import DeviceError
from .waits import Wait

Result = TypeVar("Result")

# How many batches the script's stream may have yet to reach. Each holds GPU memory.
_BATCHES_AHEAD = 2
_POLL_SECONDS = 0.0001
_DEFAULT_STREAM_HANDLES = (0, 1)  # The null stream and cudaStreamLegacy.


def retry_if_out_of_memory(device: int | None, allocate: Callable[[], Result]) -> Result:
    """Calls `allocate`, and once more after emptying torch's cache if the GPU was full."""
    try:
        return allocate()
    except DeviceError as error:
        if device is None or "out of memory" not in str(error):
            raise
    cuda = sys.modules["torch"].cuda
    with cuda.device(device):  # Older versions would open this thread's current GPU.
        cuda.empty_cache()
    return allocate()


def _await(event: Any, wait: Wait) -> None:
    # Poll, because a blocking wait would delay signals and `close`.
    while not event.query():
        wait.poll(lambda: "the GPU")
        time.sleep(_POLL_SECONDS)


class Gpu:
    """Copies batches on a side stream, and waits for that before the script gets them.

    The wait is short, as it is not for the script's work. Without it, a prefetcher that was written for a
    DataLoader would read an unfinished batch on its own stream.
    """

    def __init__(self, torch: Any, index: int) -> None:
        self.torch = torch
        self.index = index
        self.side_stream = torch.cuda.Stream(index, priority=-1)
        self._unreached: deque[Any] = deque()  # Events on the script's stream.

    def current_stream(self) -> Any:
        return self.torch.cuda.current_stream(self.index)

    def as_cuda_stream(self, stream: Any) -> Any:
        """The torch.cuda.Stream for any kind of torch stream, or for a cudaStream_t."""
        cuda = self.torch.cuda
        if isinstance(stream, cuda.Stream):
            return stream
        if hasattr(stream, "stream_id"):
            return cuda.Stream(
                stream_id=stream.stream_id, device_index=stream.device_index, device_type=stream.device_type
            )
        handle = int(getattr(stream, "cuda_stream", stream))
        if handle in _DEFAULT_STREAM_HANDLES:
            return cuda.default_stream(self.index)
        return cuda.ExternalStream(handle, self.index)

    def refuse_capture(self, stream: Any) -> None:
        cuda = self.torch.cuda
        # Without the device's guard, leaving the stream's would open this thread's current GPU.
        with cuda.device(self.index), cuda.stream(stream):
            if cuda.is_current_stream_capturing():
                raise DeviceError(
                    "a batch cannot be handed to a stream during CUDA graph capture; take it outside the "
                    "capture, and copy it into a tensor that the graph reads"
                )

    def await_room(self, wait: Wait) -> None:
        """Keeps a script that never waits for its GPU from filling memory with batches."""
        while len(self._unreached) >= _BATCHES_AHEAD:
            _await(self._unreached[0], wait)
            self._unreached.popleft()

    def on_side_stream(self, make: Callable[[], Any]) -> Any:
        """Makes a tensor for the current stream. It is ready only after `finish`."""
        with self.torch.cuda.device(self.index), self.torch.cuda.stream(self.side_stream):
            tensor = make()
        tensor.record_stream(self.current_stream())
        return tensor

    def finish(self, tensors: list[Any], wait: Wait) -> Owned:
        _await(self.side_stream.record_event(), wait)
        owned = Owned(self, tensors)
        self._unreached.append(owned.ready)
        return owned

    def pinned(self, batch: Any) -> Any:
        """A Python transform's result in pinned memory. Any thread may call it."""
        torch = self.torch

        def pin(tensor: Any) -> Any:
            # Tensor.pin_memory would refuse an expanded tensor.
            can = _can_be_pinned(torch, tensor)
            return torch.empty_like(tensor, pin_memory=True).copy_(tensor) if can else tensor

        with torch.cuda.device(self.index):
            return _map_tensors(torch, batch, pin)

    def upload(self, batch: Any, moved: list[Any]) -> Any:
        """Moves the tensors in a result of `pinned` to the GPU, and adds them to `moved`, for `finish`."""

        def move(tensor: Any) -> Any:
            moved.append(self._uploaded(tensor))
            return moved[-1]

        return _map_tensors(self.torch, batch, move)

    def _uploaded(self, tensor: Any) -> Any:
        torch, device = self.torch, f"cuda:{self.index}"
        if not _can_be_pinned(torch, tensor):
            return tensor.to(device, non_blocking=True)
        return self.on_side_stream(lambda: tensor.to(device, non_blocking=True))


class Owned:
    """Tracks a batch's GPU tensors without keeping them. They must be ready on the current stream."""

    def __init__(self, gpu: Gpu, tensors: list[Any]) -> None:
        self._gpu = gpu
        self._references = [_weak_reference(gpu.torch, tensor) for tensor in tensors]
        self.ready = gpu.current_stream().record_event()

    def use_on(self, stream: Any) -> None:
        stream = self._gpu.as_cuda_stream(stream)
        self._gpu.refuse_capture(stream)
        stream.wait_event(self.ready)
        for reference in self._references:
            if (tensor := reference()) is not None:
                tensor.record_stream(stream)


def _is_dense(torch: Any, tensor: Any) -> bool:
    special = tensor.is_quantized or tensor.is_nested or tensor.layout != torch.strided
    return type(tensor) is torch.Tensor and not special


def _can_be_pinned(torch: Any, tensor: Any) -> bool:
    return _is_dense(torch, tensor) and tensor.device.type == "cpu"


def _weak_reference(torch: Any, tensor: Any) -> Callable[[], Any]:
    """Gives a tensor on the same memory while the script holds any, such as a detached one, or else None."""
    if not (hasattr(tensor, "untyped_storage") and _is_dense(torch, tensor)):
        return weakref.ref(tensor)
    reference, dtype = weakref.ref(tensor.untyped_storage()), tensor.dtype
    if reference() is None:  # In older versions, a storage's Python object does not last as its memory does.
        return weakref.ref(tensor)

    def on_same_memory() -> Any:
        storage = reference()
        return None if storage is None else torch.empty(0, dtype=dtype, device=storage.device).set_(storage)

    return on_same_memory


def _map_tensors(torch: Any, value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        changed = value.copy()
        changed.update({key: _map_tensors(torch, each, change) for key, each in value.items()})
        return changed
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([_map_tensors(torch, each, change) for each in value])
    return value
