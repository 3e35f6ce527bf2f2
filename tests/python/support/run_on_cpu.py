"""run_on_cpu.py SCRIPT ARGUMENT...: runs a training script that expects a GPU and older libraries.

Each batch that a Loader delivers is noted in batches.RANK.jsonl.
"""

import importlib
import io
import json
import os
import runpy
import sys
import urllib.request
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import torch.utils.model_zoo

from shardpack._load import driver, tensors


def replace(owner, name, change):
    """`change` gets the original function first."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **options: change(original, *args, **options))


def noted(original, self, current):
    batch, info = original(self, current), self.latest
    facts = {
        "dataset": Path(self._form.datasets[0].location).name,
        "python": self.mode.python,
        "epoch": info.epoch,
        "ids": info.ids.tolist(),
        "sources": info.source_indices.tolist(),
    }
    with open(f"batches.{os.environ.get('RANK', 0)}.jsonl", "a") as file:
        file.write(json.dumps(facts) + "\n")  # DeiT silences print on all ranks but one.
    return batch


def start_gloo(original, *_, **__):
    original("gloo")
    # A DDP model that is the group's last owner joins gloo's threads with the GIL held, and one of those may
    # still need the GIL to free its last tensor. That hangs torch 2.13 at the end of a script.
    start_gloo.group = torch.distributed.group.WORLD


def do_without_a_gpu():
    def on_cpu(original, *args, **options):
        return original(*args, **{name: value for name, value in options.items() if name != "device"})

    torch.Tensor.cuda = torch.nn.Module.cuda = lambda self, *_, **__: self
    torch.cuda.set_device = torch.cuda.synchronize = lambda *_: None
    torch.cuda.device_count = lambda: 1
    replace(torch, "tensor", on_cpu)
    replace(torch, "load", lambda original, file, **_: original(file, weights_only=False))
    replace(tensors.Tensors, "__init__", lambda original, self, kind, _: original(self, kind, "cpu"))
    replace(torch.distributed, "init_process_group", start_gloo)
    replace(
        torch.nn.parallel.DistributedDataParallel,
        "__init__",
        lambda original, self, module, device_ids=None, output_device=None, **options: original(
            self, module, **options
        ),
    )
    torch.nn.SyncBatchNorm.convert_sync_batchnorm = lambda model: model


def do_without_old_libraries_or_downloads():
    for name in (
        "apex",
        "apex.parallel",
        "apex.parallel.LARC",
        "git",
        "torch.utils.tensorboard",
        "dataset.tps",
    ):
        sys.modules[name] = mock.MagicMock()
    sys.modules["apex.parallel.LARC"].LARC = lambda optimizer, **_: mock.Mock(
        wraps=optimizer, optim=optimizer, param_groups=optimizer.param_groups
    )
    sys.modules["apex"].amp.state_dict = dict
    sys.modules["dataset.tps"].random_tps_warp = lambda image, mask, scale: (image, mask)
    np.int, importlib.import_module("timm.data.transforms")._pil_interp = int, None
    replace(torch.Tensor, "view", lambda original, self, *shape: original(self.contiguous(), *shape))

    def as_in_old_timm(
        original, self, *args, pretrained_cfg=None, pretrained_cfg_overlay=None, cache_dir=None, **options
    ):
        original(self, *args, **options)

    replace(importlib.import_module("timm.models").VisionTransformer, "__init__", as_in_old_timm)
    torch.nn.Module.load_state_dict.__defaults__ = (False, False)
    torch.utils.model_zoo.load_url = sys.modules["torchvision.models._api"].load_state_dict_from_url = (
        lambda *_, **__: {}
    )
    urllib.request.urlopen = lambda _: io.BytesIO(Path("subset.txt").read_bytes())


if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    replace(driver.Driver, "next", noted)
    do_without_old_libraries_or_downloads()
    do_without_a_gpu()
    runpy.run_path(sys.argv[0], run_name="__main__")
