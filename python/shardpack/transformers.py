"""The Hugging Face Trainer for a shardpack.Loader. Import `Trainer` from here in the place of its own."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
import transformers
from accelerate.utils import recursively_apply
from transformers.trainer_utils import get_last_checkpoint

from . import Loader
from ._errors import InvalidArgumentError
from ._prepared import Prepared

__all__ = ["Trainer"]

_STATE_KEY = "shardpack.Loader"  # In trainer_state.json, among the states of callbacks.


class Trainer(transformers.Trainer):
    """Also takes a shardpack.Loader wherever it takes a dataset. The loader decides the batch size."""

    _resumed: Any = None  # The TrainerState of the checkpoint that `train` was given.

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, Loader):
            return super().get_train_dataloader()
        self.args.per_device_train_batch_size = self._train_batch_size = self.train_dataset.batch_size
        return _Batches(self.train_dataset, self.accelerator, places=True)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        own: Any = self.eval_dataset
        given = own if eval_dataset is None else eval_dataset
        given = own[given] if isinstance(given, str) else given
        return (
            self.get_test_dataloader(given)
            if isinstance(given, Loader)
            else super().get_eval_dataloader(eval_dataset)
        )

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Loader):
            return super().get_test_dataloader(test_dataset)
        if test_dataset is self.train_dataset and self.is_in_train:
            raise InvalidArgumentError(
                "an evaluation would move the training loader's position; make a second Loader for it"
            )
        return _Batches(test_dataset, self.accelerator, places=True)

    def num_examples(self, dataloader: Any) -> int:
        return int(
            dataloader.epoch_samples if isinstance(dataloader, Prepared) else super().num_examples(dataloader)
        )

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(self.train_dataset, Loader):
            return super().train(resume_from_checkpoint, *args, **kwargs)
        folder = resume_from_checkpoint
        if folder is True:
            folder = get_last_checkpoint(self.args.output_dir)  # type: ignore[no-untyped-call]
        self._resumed = folder and transformers.TrainerState.load_from_json(
            os.path.join(folder, "trainer_state.json")
        )
        if self._resumed and self.args.ignore_data_skip:
            self._resumed.stateful_callbacks.pop(_STATE_KEY, None)
        # The loader goes to its place by itself, so the Trainer must not skip batches too.
        asked, self.args.ignore_data_skip = self.args.ignore_data_skip, True
        self.callback_handler.callbacks.insert(0, keeper := _PositionKeeper(self.train_dataset))
        try:
            return super().train(resume_from_checkpoint, *args, **kwargs)
        finally:
            self.args.ignore_data_skip = asked
            self.remove_callback(keeper)

    def set_initial_training_values(self, args: Any, dataloader: Any, *more: Any) -> Any:
        """Counts the epochs and updates that are left from the loader's place, on any number of ranks."""
        values = super().set_initial_training_values(args, dataloader, *more)
        if not isinstance(dataloader, Prepared):
            return values
        loader, done = dataloader._loader, self._resumed.global_step if self._resumed else 0
        left = self._restore(loader)
        steps_in = loader._placed().steps_in  # With buckets, it can vary.

        def updates(steps: int) -> int:
            return math.ceil(steps / int(args.gradient_accumulation_steps))

        last_epoch = math.ceil(args.num_train_epochs) - 1
        epoch, total, longest = loader.epoch, done, max(left, len(loader))
        while total < args.max_steps if args.max_steps > 0 else epoch <= last_epoch:
            total += updates(left if epoch == loader.epoch else steps_in(epoch))
            epoch, longest = epoch + 1, max(longest, steps_in(epoch))
        if args.max_steps > 0:
            total = args.max_steps
        elif unwanted := last_epoch + 1 - args.num_train_epochs:
            total = max(done, total - math.floor(unwanted * updates(steps_in(last_epoch))))
        # The Trainer numbers its first epoch by this division, which another number of ranks upsets.
        end = done // updates(longest) + (epoch - loader.epoch if total > done else 0)
        return end, updates(longest), *values[2:-2], longest, total

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Counts each sample once. The predictions come in the order of the samples' ids."""
        if not isinstance(dataloader, _Batches):
            return super().evaluation_loop(dataloader, *args, **kwargs)
        # The Trainer repeats a batch's loss for its own batch size, and `gather` cuts that to the real rows.
        asked = self.args.per_device_eval_batch_size
        self.args.per_device_eval_batch_size = dataloader.batch_size
        self.gather_function = dataloader.gather
        self.add_callback(recorder := _IdRecorder(dataloader))
        try:
            output = super().evaluation_loop(dataloader, *args, **kwargs)  # type: ignore[arg-type]
        finally:
            self.args.per_device_eval_batch_size = asked
            self.remove_callback(recorder)
        return output._replace(
            predictions=recorder.sorted(output.predictions),
            label_ids=recorder.sorted(output.label_ids),
            num_samples=sum(map(len, recorder.ids)),
        )

    def _restore(self, loader: Loader) -> int:
        """Returns the batches that are left of the loader's epoch."""
        state = self._resumed and self._resumed.stateful_callbacks.get(_STATE_KEY)
        if state:
            loader.load_state_dict(state)
            if left := loader._driver.progress.steps_left:
                return left
            loader.set_epoch(loader.epoch + (left == 0))
        elif self._resumed:
            loader.set_epoch(int(self._resumed.epoch or 0))
            loader._driver.reader.say(
                f"no position is restored, so epoch {loader.epoch} starts from its beginning"
            )
        else:
            loader.set_epoch(0)
        return len(loader)


class _Batches(Prepared):
    def set_epoch(self, epoch: int) -> None:
        """The loader counts its epochs itself."""

    def gather(self, data: Any) -> Any:
        def cut(rows: torch.Tensor) -> torch.Tensor:
            return rows[: self.batch.size] if rows.shape[:1] == (self.batch_size,) else rows

        return self._gather_rows(recursively_apply(cut, data))

    def __iter__(self) -> Iterator[Any]:
        for batch in super().__iter__():
            if not isinstance(batch, Mapping):
                raise InvalidArgumentError(
                    "the Trainer needs each batch as a dict of the model's keywords; give the Loader such as "
                    'outputs={"pixel_values": outputs.Image(), "labels": outputs.Label()}'
                )
            yield batch


class _PositionKeeper(transformers.TrainerCallback):
    """Keeps the loader's position in the Trainer's state, which every checkpoint holds."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.stateful_callbacks[_STATE_KEY] = self._loader.state_dict()
        position = self._loader._driver.progress.position
        state.epoch = position.epoch + position.step / position.end_step


class _IdRecorder(transformers.TrainerCallback):
    """Notes which sample each gathered row belongs to."""

    def __init__(self, batches: Prepared) -> None:
        self._batches = batches
        self.ids: list[Any] = []

    def on_prediction_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        batch = self._batches.batch
        own = torch.from_numpy(np.stack([batch.ids, batch.source_indices], axis=1))
        self.ids.append(self._batches._gather_rows(own).cpu().numpy())

    def sorted(self, arrays: Any) -> Any:
        order = np.lexsort(np.concatenate(self.ids).T)

        def has_a_row_each(array: object) -> bool:
            return isinstance(array, np.ndarray) and array.shape[:1] == order.shape

        return recursively_apply(lambda array: array[order], arrays, test_type=has_a_row_each)
