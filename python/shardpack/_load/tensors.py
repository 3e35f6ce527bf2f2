"""Hands the reader's memory to torch or NumPy, on the host or a GPU."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import DeviceError, InvalidArgumentError


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is given as a string, a torch type or a NumPy type."""
    return getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")


def stream_handle(stream: Any) -> int:
    return int(getattr(stream, "cuda_stream", stream))


def _has_torch() -> bool:
    if "torch" in sys.modules:
        return sys.modules["torch"] is not None
    return importlib.util.find_spec("torch") is not None


class Owned:
    """Tracks a batch's GPU tensors that torch allocated. Make it right after them, on the same stream."""

    def __init__(self, cuda: Any, device: int | None, tensors: list[Any]) -> None:
        self._cuda, self._device = cuda, device
        self._tensors = [weakref.ref(tensor) for tensor in tensors]
        self._made = cuda.Event()
        self._made.record(cuda.current_stream(device))

    def use_on(self, stream: Any) -> None:
        if not hasattr(stream, "wait_event"):
            cuda, device, handle = self._cuda, self._device, stream_handle(stream)
            stream = cuda.ExternalStream(handle, device) if handle else cuda.default_stream(device)
        stream.wait_event(self._made)
        for held in self._tensors:
            if (tensor := held()) is not None:
                tensor.record_stream(stream)


class Tensors:
    def __init__(self, kind: str | None, device: Any) -> None:
        if kind not in (None, "torch", "numpy"):
            raise InvalidArgumentError(f'tensors is {kind!r}; choose "torch" or "numpy"')
        if kind == "torch" and not _has_torch():
            raise InvalidArgumentError('torch is not installed; install it, or use tensors="numpy"')
        self.as_torch = _has_torch() if kind is None else kind == "torch"
        name = f"cuda:{device}" if isinstance(device, int) else str("cpu" if device is None else device)
        match = re.fullmatch(r"(cpu|cuda)(?::([0-9]+))?", name)
        if not match:
            raise InvalidArgumentError(f'the device is {name!r}; choose "cpu", "cuda" or "cuda:N"')
        self.cuda_device: int | None = None
        self._follows_torch = match[1] == "cuda" and match[2] is None
        self._thread = threading.current_thread()
        if match[1] == "cuda":
            if not self.as_torch:
                raise InvalidArgumentError('batches on a GPU are torch tensors; use torch, or device="cpu"')
            if not self.torch.cuda.is_available():
                raise DeviceError('torch finds no GPU; check the driver and its build, or use device="cpu"')
            self.cuda_device = int(match[2] or 0)
            self.follow_torch()

    @property
    def torch(self) -> Any:
        return sys.modules.get("torch") or importlib.import_module("torch")

    def follow_torch(self) -> None:
        """Uses torch's current GPU unless the script named one. Only the creating thread's GPU counts."""
        if self._follows_torch and threading.current_thread() is self._thread:
            self.cuda_device = self.torch.cuda.current_device()

    def current_stream(self) -> int:
        return (
            0 if self.cuda_device is None else stream_handle(self.torch.cuda.current_stream(self.cuda_device))
        )

    def wrap(self, tensor: _native.Tensor) -> Any:
        """A torch tensor or NumPy array that shares the native tensor's memory."""
        empty = 0 in tensor.shape  # An empty tensor may have no address.
        if not self.as_torch:
            return np.empty(tensor.shape, tensor.dtype) if empty else np.asarray(tensor)
        torch = self.torch
        if empty:
            return torch.empty(tensor.shape, dtype=getattr(torch, tensor.dtype), device=self.device)
        return torch.from_dlpack(tensor.to_dlpack())

    def on_host(self, array: NDArray[Any]) -> Any:
        """A copy, so that the script may change it."""
        return self.torch.from_numpy(array.copy()) if self.as_torch else array.copy()

    def channels_first(self, images: Any) -> Any:
        """A view with the channels before the height and width. The memory stays channels-last."""
        return images.movedim(-1, -3) if self.as_torch else np.moveaxis(images, -1, -3)

    @property
    def device(self) -> str:
        return "cpu" if self.cuda_device is None else f"cuda:{self.cuda_device}"

    def owned(self, tensors: list[Any]) -> Owned:
        return Owned(self.torch.cuda, self.cuda_device, tensors)

    def upload(self, value: Any, uploaded: list[Any]) -> Any:
        """Moves the tensors in a Python transform's result to the GPU, and adds them to `uploaded`."""
        if isinstance(value, self.torch.Tensor):
            uploaded.append(value.to(self.device, non_blocking=True))
            return uploaded[-1]
        if isinstance(value, dict):
            moved = value.copy()
            moved.update({key: self.upload(each, uploaded) for key, each in value.items()})
            return moved
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))([self.upload(each, uploaded) for each in value])
        return value
