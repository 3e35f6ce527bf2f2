"""The Python side of the hand-over on CUDA, against stand-ins for torch.cuda and the native GPU reader."""

import collections
import contextlib
import itertools
import struct
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import shardpack
from shardpack import Dataset, Loader, _native, outputs, recipes

torch = pytest.importorskip("torch")

TRAIN = recipes.train(8)


class Proxy:
    def __init__(self, real, **replaced):
        self.__dict__.update(replaced, real=real)

    def __getattr__(self, name):
        return getattr(self.real, name)


@pytest.fixture
def gpu(monkeypatch):
    """Batches stay on the host. `events` lists what would have happened on the GPU.

    A stream's handle is 1000 times its GPU, plus `stream` for the current one or 99 for a new one.
    """
    gpu = SimpleNamespace(device=0, stream=0, initialized=True, capturing=None, idle=True)
    gpu.events, gpu.options, gpu.opened, gpu.awaited = [], [], set(), []
    gpu.failures = {}  # For a native call, the messages of the errors that it raises next.
    entered, pinned = [], set()
    real_reader, real_from_dlpack, real_empty_like = _native.Reader, torch.from_dlpack, torch.empty_like

    def failing(name, call):
        def fail_or_call(*arguments):
            if gpu.failures.get(name):
                raise shardpack.DeviceError(gpu.failures[name].pop(0))
            return call(*arguments)

        return fail_or_call

    def on_gpu(batch):
        return Proxy(
            batch, tensor=lambda name, view: batch.labels() if name == "labels" else batch.tensor(name, view)
        )

    def reader(sources, options, *rest):
        gpu.options.append(options)
        if options.cuda_device is None:
            return real_reader(sources, options, *rest)
        gpu.opened.add(options.cuda_device)
        real = failing("open", real_reader)(sources, options.replace(cuda_device=None, decode="cpu"), *rest)
        return Proxy(
            real,
            next=failing(
                "next", real.next if options.outputs else lambda: (batch := real.next()) and on_gpu(batch)
            ),
            set_recipe=failing("set_recipe", real.set_recipe),
        )

    class Stream:
        def __init__(self, device=None, priority=0, *, stream_id=99, device_index=None, device_type=None):
            self.cuda_stream = 1000 * (device_index if device is None else device) + stream_id
            gpu.opened.add(self.cuda_stream // 1000)

        def record_event(self):
            def query():
                gpu.awaited.append(self.cuda_stream)
                return gpu.idle or self.cuda_stream % 1000 == 99

            return SimpleNamespace(stream=self.cuda_stream, query=query)

        def wait_event(self, event):
            gpu.events.append((self.cuda_stream, "waits for", event.stream))

    @contextlib.contextmanager
    def enter(stream):
        entered.append(stream)
        try:
            yield
        finally:
            entered.pop()

    def current_stream(device):
        return entered[-1] if entered else Stream(device, stream_id=gpu.stream)

    def current_device():
        gpu.initialized = True
        return gpu.device

    def from_dlpack(native):
        assert hasattr(native, "__dlpack__"), "torch tells a bare capsule nothing of its stream"
        return real_from_dlpack(native)

    def empty_like(tensor, pin_memory):
        made = real_empty_like(tensor)
        if pin_memory:
            pinned.add(made.data_ptr())
        return made

    def to(tensor, device, non_blocking):
        source = "pinned" if non_blocking and tensor.data_ptr() in pinned else "pageable"
        gpu.events.append((current_stream(int(device[5:])).cuda_stream, "uploads", source))
        return tensor.clone()

    def record_stream(tensor, stream):
        gpu.events.append((stream.cuda_stream, "uses", tensor.data_ptr()))

    stand_ins = {
        "Stream": Stream,
        "ExternalStream": lambda handle, device: Stream(device, stream_id=handle % 1000),
        "default_stream": lambda device: Stream(device, stream_id=0),
        "current_stream": current_stream,
        "stream": enter,
        "device": contextlib.nullcontext,
        "current_device": current_device,
        "is_available": lambda: True,
        "is_initialized": lambda: gpu.initialized,
        "is_current_stream_capturing": lambda: entered[-1].cuda_stream == gpu.capturing,
        "empty_cache": lambda: gpu.events.append("empty_cache"),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch, "from_dlpack", from_dlpack)
    monkeypatch.setattr(torch, "empty_like", empty_like)
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.Tensor, "record_stream", record_stream)
    monkeypatch.setattr(_native, "Reader", reader)
    return gpu


def to_array(image):
    return np.array(image.resize((4, 4)))


@pytest.mark.parametrize(
    ("device", "expected"), [("cuda", 3), ("cuda:1", 1), (torch.device("cuda", 2), 2), (0, 0)]
)
def test_the_gpu_is_the_named_one_or_torchs_at_the_first_batch(small_dataset, gpu, device, expected):
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device=device)
    gpu.device = 3
    next(iter(loader))
    gpu.device = 4
    next(iter(loader))
    assert (gpu.options[-1].cuda_device, gpu.options[-1].stream) == (expected, 1000 * expected + 99)
    assert loader.device == f"cuda:{expected}"


@pytest.mark.parametrize("decode", ["cpu", "cuda"])
def test_a_bare_cuda_opens_no_gpu_before_the_first_iteration(small_dataset, gpu, decode):
    gpu.initialized = False
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda", decode=decode)
    loader.recipe = recipes.train(6)
    assert (len(loader), loader.device) == (15, "cuda:0")
    assert not gpu.opened and not gpu.initialized
    assert {options.decode for options in gpu.options} == {"cpu"}

    gpu.initialized, gpu.device = True, 3  # As by torch.cuda.set_device.
    assert loader.device == "cuda:3" and not gpu.opened
    images, _ = next(iter(loader))
    assert (gpu.opened, gpu.options[-1].decode, images.shape) == ({3}, decode, (8, 3, 6, 6))


def test_outputs_go_to_the_gpu_with_or_without_a_recipe(small_dataset, gpu):
    def tokenize(texts):
        return collections.UserDict(tokens=torch.ones(len(texts), 7))

    wanted = {
        "id": outputs.Id(),
        "width": outputs.Column("image_width"),
        ...: outputs.Text("class", tokenize),
    }
    batch = next(iter(Loader(Dataset(small_dataset), 8, outputs=wanted, device="cuda:1")))
    assert gpu.options[-1].cuda_device == 1 and batch["width"].tolist() == [48] * 8
    assert (1099, "uploads", "pinned") in gpu.events
    used = {event[2] for event in gpu.events if event[:2] == (1000, "uses")}
    assert used == {batch["width"].data_ptr(), batch["tokens"].data_ptr()}


def test_a_state_that_was_loaded_before_the_gpu_opened_is_kept(small_dataset, gpu):
    first, second = (Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda") for _ in range(2))
    batches = iter(first)
    next(batches)
    second.load_state_dict(first.state_dict())
    assert torch.equal(next(iter(second))[0], next(batches)[0]) and second.batch.step == 1


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"decode": "gpu", "device": "cuda", "recipe": TRAIN}, 'choose "cpu", "cuda" or'),
        ({"decode": "cuda", "recipe": TRAIN}, 'add device="cuda"'),
        ({"decode": "cuda-on-host", "device": "cuda", "recipe": TRAIN}, 'or device="cpu"'),
        ({"decode": "cuda", "device": "cuda", "collate_fn": list}, "give a `recipe`"),
        ({"decode": "cuda-on-host"}, "give a `recipe`"),
    ],
)
def test_a_decode_that_cannot_work_is_refused_at_once(small_dataset, gpu, options, remedy):
    with pytest.raises(shardpack.InvalidArgumentError, match=remedy):
        Loader(Dataset(small_dataset), 8, **options)


def test_decode_applies_only_while_there_is_a_recipe(small_dataset, gpu):
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda", decode="cuda", workers=0)
    batches = iter(loader)
    next(batches)
    loader.dataset.transform = to_array
    assert next(batches)[0].shape == (8, 4, 4, 3) and gpu.options[-1].decode == "cpu"
    loader.dataset.transform = None
    assert next(batches)[0].shape == (8, 3, 8, 8) and gpu.options[-1].decode == "cuda"


@pytest.mark.parametrize("call", ["open", "set_recipe", "next"])
def test_torchs_cache_is_emptied_once_when_the_gpu_is_full(small_dataset, gpu, call):
    def first_step(*failures):
        gpu.events.clear()
        gpu.failures[call] = list(failures)
        loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda:1")
        loader.recipe = recipes.train(6)
        return next(iter(loader))[0].shape[-1], loader.batch.step

    assert first_step("GPU 1: out of memory") == (6, 0) and gpu.events.count("empty_cache") == 1
    with pytest.raises(shardpack.DeviceError, match="still out of memory"):
        first_step("out of memory", "still out of memory")
    assert gpu.events == ["empty_cache"]
    with pytest.raises(shardpack.DeviceError, match="illegal address"):
        first_step("illegal address")
    assert not gpu.events


@pytest.mark.parametrize("layout", ["nchw", "channels_last"])
@pytest.mark.parametrize("recipe", [TRAIN, TRAIN.replace(mixup=recipes.Mixup())])
def test_torch_owns_a_recipes_tensors(small_dataset, gpu, recipe, layout):
    on_gpu, on_host = (
        Loader(Dataset(small_dataset), 8, recipe=recipe, layout=layout, device=device)
        for device in ("cuda:1", "cpu")
    )
    batch = next(iter(on_gpu))
    # The copies were made on the side stream, and are complete, so that any stream may read them.
    assert gpu.awaited == [1099] and gpu.events == [(1000, "uses", each.data_ptr()) for each in batch]
    # Only memory from torch's own allocator can be resized.
    assert all(tensor.untyped_storage().resizable() for tensor in batch)
    for tensor, expected in zip(batch, next(iter(on_host)), strict=True):
        assert torch.equal(tensor, expected) and tensor.stride() == expected.stride()


@pytest.mark.parametrize(
    ("make_stream", "handle"),
    [
        (lambda: torch.cuda.Stream(1), 1099),
        (lambda: torch.Stream(stream_id=77, device_index=1, device_type=1), 1077),
        (lambda: 1078, 1078),
        (lambda: 0, 1000),
    ],
)
def test_use_on_orders_and_records_every_tensor(small_dataset, gpu, make_stream, handle):
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda:1")
    gpu.stream = 6
    batch = next(iter(loader))
    gpu.events.clear()
    loader.batch.use_on(make_stream())
    assert gpu.events == [(handle, "waits for", 1006), *((handle, "uses", each.data_ptr()) for each in batch)]


def test_use_on_covers_just_the_memory_that_the_script_holds(small_dataset, gpu):
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda:1")
    images, labels = next(iter(loader))
    images, labels = images.detach(), weakref.ref(labels)
    gpu.events.clear()
    loader.batch.use_on(1005)
    assert labels() is None and gpu.events == [(1005, "waits for", 1000), (1005, "uses", images.data_ptr())]


@pytest.mark.parametrize("transform", [TRAIN, to_array])
def test_a_capturing_stream_is_refused_and_no_batch_is_lost(small_dataset, gpu, transform):
    loader = Loader(Dataset(small_dataset, transform=transform), 8, device="cuda:1", workers=0)
    batches = iter(loader)
    next(batches)
    gpu.stream, gpu.capturing = 5, 1005
    with pytest.raises(shardpack.DeviceError, match="graph capture"):
        next(batches)
    gpu.stream = 0
    with pytest.raises(shardpack.DeviceError, match="graph capture"):
        loader.batch.use_on(1005)
    next(batches)
    assert loader.batch.step == 1


def test_another_threads_gpu_is_not_followed(small_dataset, gpu):
    gpu.device = 3
    loader = Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda")
    gpu.device = 0  # As on any new thread.
    thread = threading.Thread(target=next, args=[iter(loader)])
    thread.start()
    thread.join()
    assert (loader.batch.size, loader.device, gpu.options[-1].cuda_device) == (8, "cuda:3", 3)


def test_a_python_transforms_tensors_are_pinned_and_uploaded_on_a_side_stream(small_dataset, gpu):
    def item(sample):
        return {"rgb": np.ones(2), "info": {"name": "a", "pair": (1, 2)}}

    loader = Loader(Dataset(small_dataset, sample_transform=item), 2, device="cuda:7", workers=0)
    batch = next(iter(loader))
    tensors = [batch["rgb"], *batch["info"]["pair"]]
    assert [each.tolist() for each in tensors] == [[[1, 1], [1, 1]], [1, 1], [2, 2]]
    assert list(batch["info"]["name"]) == ["a", "a"] and gpu.options[-1].cuda_device is None
    for tensor in tensors:
        upload, gpu.events[:] = gpu.events[:2], gpu.events[2:]
        assert upload == [(7099, "uploads", "pinned"), (7000, "uses", tensor.data_ptr())]
    assert gpu.awaited == [7099]
    loader.batch.use_on(7005)
    assert gpu.events == [(7005, "waits for", 7000), *((7005, "uses", each.data_ptr()) for each in tensors)]


def test_a_result_that_is_ready_is_pinned_ahead_on_another_thread(small_dataset, gpu, monkeypatch):
    threads, empty_like = [], torch.empty_like

    def noting_thread(tensor, pin_memory):
        threads.append(threading.current_thread())
        return empty_like(tensor, pin_memory)

    monkeypatch.setattr(torch, "empty_like", noting_thread)
    dataset = Dataset(small_dataset, sample_transform=lambda sample: sample.id)
    loader = Loader(dataset, 8, device="cuda:7", workers=2)
    for step, ids in enumerate(loader):
        assert ids.tolist() == (-loader.batch.ids if step > 7 else loader.batch.ids).tolist()
        time.sleep(0.05)
        if step == 7:
            dataset.sample_transform = lambda sample: -sample.id
    assert set(threads) - {threading.current_thread()}


def test_expanded_tensors_and_subclasses_survive_the_upload(small_dataset, gpu):
    class Mask(torch.Tensor):
        pass

    def collate(items):
        return torch.ones(1).expand(3), torch.ones(3).as_subclass(Mask)

    loader = Loader(Dataset(small_dataset), 2, device="cuda:7", workers=0, collate_fn=collate)
    expanded, mask = next(iter(loader))
    assert expanded.tolist() == [1, 1, 1] and type(mask) is Mask
    assert (gpu.events[0], gpu.events[-1]) == ((7099, "uploads", "pinned"), (7000, "uploads", "pageable"))


@pytest.mark.parametrize("transform", [TRAIN, to_array])
def test_the_loader_stays_two_batches_ahead_of_a_busy_gpu_and_close_ends_the_wait(
    small_dataset, gpu, transform
):
    loader = Loader(Dataset(small_dataset, transform=transform), 2, device="cuda:7", workers=0)
    batches = iter(loader)
    assert len(list(itertools.islice(batches, 4))) == 4
    gpu.idle = False
    threading.Timer(0.2, loader.close).start()
    with pytest.raises(shardpack.InvalidArgumentError, match="closed"):
        next(batches)
    assert loader.batch.step == 3


@pytest.mark.parametrize(
    ("meanwhile", "expected"),
    [((7, 48), (7, 48)), ((8, 0), (7, 40)), ((8, 48), (7, 40)), ((7, 0), (7, 40))],
    ids=["the trainer draws", "another seed", "another seed and draws", "the same seed again"],
)
def test_a_gpus_generator_is_restored_only_if_it_was_reseeded(
    small_dataset, gpu, monkeypatch, meanwhile, expected
):
    seeds_and_offsets = [(1, 4), (7, 40)]

    def get_rng_state(device):
        return torch.tensor(list(struct.pack("QQ", *seeds_and_offsets[device])), dtype=torch.uint8)

    def set_rng_state(state, device):
        seeds_and_offsets[device] = struct.unpack("QQ", bytes(state.tolist()))

    def transform(image):
        seeds_and_offsets[1] = meanwhile
        return 0

    for module in (torch.cuda, torch.cuda.random):
        monkeypatch.setattr(module, "device_count", lambda: 2)
        monkeypatch.setattr(module, "get_rng_state", get_rng_state)
        monkeypatch.setattr(module, "set_rng_state", set_rng_state)
    next(iter(Loader(Dataset(small_dataset, transform=transform), 2, workers=0)))
    assert seeds_and_offsets == [(1, 4), expected]


def test_raw_samples_cannot_go_to_a_gpu(small_dataset, gpu):
    with pytest.raises(shardpack.InvalidArgumentError, match="stay on the host"):
        Loader(Dataset(small_dataset), 8, device="cuda")


def test_a_missing_gpu_is_explained(small_dataset, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(shardpack.DeviceError, match="no GPU"):
        Loader(Dataset(small_dataset), 8, recipe=TRAIN, device="cuda")
