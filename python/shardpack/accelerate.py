"""Hugging Face Accelerate for a shardpack.Loader. Import `Accelerator` from here in the place of its own."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import accelerate

from . import Loader
from ._errors import MismatchError
from ._job import adapters
from ._prepared import Prepared

__all__ = ["Accelerator"]

_STATE_FILE = "shardpack.json"


class Accelerator(accelerate.Accelerator):  # type: ignore[misc]
    """Treats a shardpack.Loader as it treats a DataLoader."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._training_loaders: list[Loader] = []
        self._latest_loader: Prepared | None = None  # The last one that was iterated.
        self._loaded_states: list[Any] = []  # For training loaders that are not prepared yet.
        adapters.add(self)
        self.register_save_state_pre_hook(self._save_loaders)
        self.register_load_state_pre_hook(self._load_loaders)

    def prepare(self, *args: Any, device_placement: list[bool | None] | None = None) -> Any:
        choices = device_placement or [None] * len(args)
        ready = [
            self.prepare_data_loader(each, choice) if isinstance(each, Loader) else each
            for each, choice in zip(args, choices, strict=True)
        ]
        return super().prepare(*ready, device_placement=device_placement)

    def prepare_data_loader(
        self, data_loader: Any, device_placement: bool | None = None, **kwargs: Any
    ) -> Any:
        if isinstance(data_loader, Prepared):
            return data_loader
        if not isinstance(data_loader, Loader):
            return super().prepare_data_loader(data_loader, device_placement, **kwargs)
        places = self.device_placement if device_placement is None else device_placement
        prepared = Prepared(data_loader, self, places, on_iteration=self._note_iteration)
        if not data_loader._driver.evaluates and data_loader not in self._training_loaders:
            if self._loaded_states:
                data_loader.load_state_dict(self._loaded_states.pop(0))
            self._training_loaders.append(data_loader)
        return prepared

    def skip_first_batches(self, dataloader: Any, num_batches: int = 0) -> Any:
        """A loader that `load_state` has restored knows its place, so nothing more is skipped."""
        if not isinstance(dataloader, Prepared):
            return super().skip_first_batches(dataloader, num_batches)
        if dataloader._driver.progress.restored:
            return dataloader
        return Prepared(dataloader._loader, self, dataloader._places, num_batches, self._note_iteration)

    def gather_for_metrics(self, input_data: Any, use_gather_object: bool = False) -> Any:
        active = self.gradient_state.active_dataloader
        if active is None:
            active = self._latest_loader
        if isinstance(active, Prepared):
            return active._gather_rows(input_data, use_gather_object)
        return super().gather_for_metrics(input_data, use_gather_object)

    def free_memory(self, *objects: Any) -> Any:
        self._training_loaders, self._loaded_states, self._latest_loader = [], [], None
        return super().free_memory(*objects)

    def _note_iteration(self, loader: Prepared) -> None:
        self._latest_loader = loader

    def _save_loaders(self, _models: object, _weights: object, folder: str | os.PathLike[str]) -> None:
        writes = (
            self.is_local_main_process
            if self.project_configuration.save_on_each_node
            else self.is_main_process
        )
        if writes and self._training_loaders:
            # Accelerate saves its count of accumulated batches for each rank, so further ranks would lack it.
            saved = {"loaders": [each.state_dict() for each in self._training_loaders], "step": self.step}
            Path(folder, _STATE_FILE).write_text(json.dumps(saved))

    def _load_loaders(self, _models: object, folder: str | os.PathLike[str]) -> None:
        file, loaders = Path(folder, _STATE_FILE), self._training_loaders
        if not file.exists():
            for loader in loaders:
                loader._driver.reader.say(f"warning: {folder} holds no loader's position; call set_epoch")
            return
        saved = json.loads(file.read_text())
        if len(loaders) > len(saved["loaders"]):
            raise MismatchError(
                f"{file} holds the positions of {len(saved['loaders'])} training loaders, and "
                f"{len(loaders)} are prepared; prepare the same ones, and give shuffle=False to one that "
                "evaluates"
            )
        for loader, state in zip(loaders, saved["loaders"], strict=False):
            loader.load_state_dict(state)
        self._loaded_states = saved["loaders"][len(loaders) :]
        self.step: int = saved["step"]
