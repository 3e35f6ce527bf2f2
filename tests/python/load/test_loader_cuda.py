"""The Python side of the hand-over on CUDA, against stand-ins for torch.cuda and the native GPU reader."""

import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import shardpack
from shardpack import Dataset, Loader, _native, recipes

torch = pytest.importorskip("torch")

TRAIN = recipes.train(8)


class Proxy:
    def __init__(self, real, **replaced):
        self.__dict__.update(replaced, real=real)

    def __getattr__(self, name):
        return getattr(self.real, name)


@pytest.fixture
def gpu(monkeypatch):
    """Batches stay on the host. `events` lists what would have happened on the GPU."""
    gpu = SimpleNamespace(device=0, stream=0, events=[], options=[], labels=None)
    real_reader, real_from_dlpack = _native.Reader, torch.from_dlpack

    def on_gpu(batch):
        gpu.labels = batch.labels()
        labels = SimpleNamespace(shape=gpu.labels.shape, to_dlpack=gpu.labels.__dlpack__)
        weak = SimpleNamespace(use_on=lambda stream: gpu.events.append(("use_on", stream)))

        def tensor(name, view):
            return labels if name == "labels" else batch.tensor(name, view)

        return Proxy(batch, weak=lambda: weak, tensor=tensor)

    def reader(sources, options, *rest):
        gpu.options.append(options)
        real = real_reader(sources, options.replace(cuda_device=None), *rest)
        return Proxy(real, next=lambda: (batch := real.next()) and on_gpu(batch))

    def current_stream(device):
        return SimpleNamespace(cuda_stream=1000 * device + gpu.stream)

    def stream(handle, _device):
        def wait_event(event):
            gpu.events.append((handle, "waits for", event.stream))

        return SimpleNamespace(cuda_stream=handle, wait_event=wait_event)

    class Event:
        def record(self, stream):
            self.stream = stream.cuda_stream

    def record_stream(tensor, stream):
        gpu.events.append((stream.cuda_stream, "uses", tensor.tolist()))

    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(torch.cuda, "ExternalStream", stream)
    monkeypatch.setattr(torch.cuda, "default_stream", lambda device: stream(0, device))
    monkeypatch.setattr(torch.Tensor, "record_stream", record_stream)
    monkeypatch.setattr(_native, "Reader", reader)
    monkeypatch.setattr(
        torch, "from_dlpack", lambda data: gpu.events.append("tensor") or real_from_dlpack(data)
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: gpu.device)
    monkeypatch.setattr(torch.cuda, "current_stream", current_stream)
    return gpu


@pytest.mark.parametrize(
    ("device", "expected"), [("cuda", 3), ("cuda:1", 1), (torch.device("cuda", 2), 2), (0, 0)]
)
def test_the_gpu_is_the_named_one_or_torchs_at_the_first_batch(small_dataset, gpu, device, expected):
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device=device)
    gpu.device = 3
    next(iter(loader))
    gpu.device = 4
    next(iter(loader))
    assert (gpu.options[-1].cuda_device, gpu.options[-1].stream) == (expected, 1000 * expected)
    assert loader.device == f"cuda:{expected}"


def test_each_batch_is_ordered_on_the_current_stream_before_any_use(small_dataset, gpu):
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda:1")
    batches = iter(loader)
    for gpu.stream in (5, 6):
        gpu.events.clear()
        _, labels = next(batches)
        assert gpu.events == [("use_on", 1000 + gpu.stream), "tensor", "tensor"]
    assert labels.tolist() == gpu.labels.tolist() and labels.data_ptr() != gpu.labels.ctypes.data
    for stream, handle in [(torch.cuda.ExternalStream(77, 1), 77), (78, 78), (0, 0)]:
        gpu.events.clear()
        loader.batch.use_on(stream)
        assert gpu.events == [
            ("use_on", handle),
            (handle, "waits for", 1006),
            (handle, "uses", labels.tolist()),
        ]
    held = weakref.ref(labels)
    del labels
    loader.batch.use_on(79)
    assert held() is None and gpu.events[-1] == (79, "waits for", 1006)


def test_another_threads_gpu_is_not_followed(small_dataset, gpu):
    gpu.device = 3
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda")
    gpu.device = 0  # As on any new thread.
    thread = threading.Thread(target=next, args=[iter(loader)])
    thread.start()
    thread.join()
    assert (loader.batch.size, loader.device, gpu.options[-1].cuda_device) == (8, "cuda:3", 3)


def test_a_python_transforms_tensors_are_moved(small_dataset, gpu, monkeypatch):
    def item(sample):
        return {"rgb": np.zeros(2), "info": {"name": "a", "pair": (1, 2)}}

    loader = Loader(Dataset(small_dataset, sample_transform=item), 2, device="cuda:7", workers=0)
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, non_blocking: torch.tensor(int(device[5:])))
    batch = next(iter(loader))
    assert (batch["rgb"], list(batch["info"]["pair"])) == (7, [7, 7])
    assert list(batch["info"]["name"]) == ["a", "a"] and gpu.options[-1].cuda_device is None
    loader.batch.use_on(5)
    assert gpu.events == [(5, "waits for", 7000)] + [(5, "uses", 7)] * 3


def test_raw_samples_cannot_go_to_a_gpu(small_dataset, gpu):
    with pytest.raises(shardpack.InvalidArgumentError, match="stay on the host"):
        Loader(Dataset(small_dataset), 8, device="cuda")


def test_a_missing_gpu_is_explained(small_dataset, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(shardpack.DeviceError, match="no GPU"):
        Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda")
