"""Hands the reader's memory to torch or NumPy, on the host or a GPU."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import DeviceError, InvalidArgumentError
from .gpu import Gpu


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is given as a string, a torch type or a NumPy type."""
    return getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")


def _has_torch() -> bool:
    if "torch" in sys.modules:
        return sys.modules["torch"] is not None
    return importlib.util.find_spec("torch") is not None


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
        self._arguments = (kind, name)
        self.wants_gpu = match[1] == "cuda"
        # None on the host. A bare "cuda" also leaves it None until `open_gpu`, since the script may yet
        # choose its GPU, and opening another one takes hundreds of megabytes from that GPU's own rank.
        self.gpu: Gpu | None = None
        self._index = int(match[2] or 0)
        self._follows_torch = self.wants_gpu and match[2] is None
        self._thread = threading.current_thread()
        if self.wants_gpu:
            if not self.as_torch:
                raise InvalidArgumentError('batches on a GPU are torch tensors; use torch, or device="cpu"')
            if not self.torch.cuda.is_available():
                raise DeviceError('torch finds no GPU; check the driver and its build, or use device="cpu"')
            self._follow_torch()
            if not self._follows_torch:
                self.open_gpu()

    def __reduce__(self) -> Any:
        return Tensors, self._arguments

    @property
    def torch(self) -> Any:
        return sys.modules.get("torch") or importlib.import_module("torch")

    def open_gpu(self) -> None:
        self._follow_torch()
        if self.wants_gpu and (self.gpu is None or self.gpu.index != self._index):
            self.gpu = Gpu(self.torch, self._index)

    def _follow_torch(self) -> None:
        """Uses torch's current GPU unless the script named one. Only the creating thread's GPU counts."""
        # Choosing a GPU initialises torch.cuda. So would asking for it, which is therefore put off.
        if (
            self._follows_torch
            and threading.current_thread() is self._thread
            and self.torch.cuda.is_initialized()
        ):
            self._index = self.torch.cuda.current_device()

    def wrap(self, tensor: _native.Tensor) -> Any:
        """A torch tensor or NumPy array that shares the native tensor's memory.

        On a GPU, the current stream waits until the memory is written.
        """
        empty = 0 in tensor.shape  # An empty tensor may have no address.
        if not self.as_torch:
            return np.empty(tensor.shape, tensor.dtype) if empty else np.asarray(tensor)
        torch = self.torch
        if empty:
            return torch.empty(tensor.shape, dtype=getattr(torch, tensor.dtype), device=self.device)
        return torch.from_dlpack(tensor)

    def on_host(self, array: NDArray[Any]) -> Any:
        """A copy, so that the script may change it."""
        return self.torch.from_numpy(array.copy()) if self.as_torch else array.copy()

    def channels_first(self, images: Any) -> Any:
        """A view with the channels before the height and width. The memory stays channels-last."""
        return images.movedim(-1, -3) if self.as_torch else np.moveaxis(images, -1, -3)

    def first_channel(self, images: Any, layout: str) -> Any:
        """A copy, which keeps the dimension."""
        part = images[..., :1, :, :] if layout == "nchw" else images[..., :1]
        return part.contiguous() if self.as_torch else np.ascontiguousarray(part)

    @property
    def device(self) -> str:
        if self.gpu is None:
            self._follow_torch()
        return f"cuda:{self._index}" if self.wants_gpu else "cpu"
