"""accelerate_job.py RUN[:CHECKPOINT]...: trains once for each run, and saves after each update."""

import sys

import accelerate
import torch
from framework_support import BATCH, CLASSES, EPOCHS, SIDE, note, train_loader, val_loader

from shardpack.accelerate import Accelerator


def train(run, checkpoint=None):
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=3)
    model = torch.nn.Linear(3 * SIDE * SIDE, CLASSES)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = train_loader()
    unprepared_length = len(loader)
    model, optimizer, _ = accelerator.prepare(model, optimizer, val_loader())
    if checkpoint and run == "late":
        accelerator.load_state(checkpoint)
    loader = accelerator.prepare(loader)
    # A prepared schedule takes a step for each process.
    assert unprepared_length == len(loader) * accelerator.num_processes
    if checkpoint and run != "late":
        accelerator.load_state(checkpoint)
    batches = 0
    for epoch in range(loader.epoch, EPOCHS):
        skips = checkpoint and batches == 0  # As Accelerate's own examples do.
        for batch in accelerator.skip_first_batches(loader, 3) if skips else loader:
            with accelerator.accumulate(model):
                scores = model(batch["pixel_values"].flatten(1))
                accelerator.backward(torch.nn.functional.cross_entropy(scores, batch["labels"]))
                optimizer.step()
                optimizer.zero_grad()
            batches += 1
            updates = accelerator.sync_gradients
            note(
                run,
                "train",
                accelerator.process_index,
                epoch=epoch,
                ids=batch["ids"].tolist(),
                updates=updates,
            )
            if updates:
                accelerator.save_state(f"{run}/{batches}")
    accelerator.wait_for_everyone()


def evaluate():
    accelerator = Accelerator(cpu=True)
    cases = {
        "exact": val_loader(),
        "padded": val_loader(last="pad"),
        "singly": val_loader(1),
        "undivided": val_loader(distributed=False),
    }
    for name, loader in cases.items():
        ids, objects, odd, arrays, own = [], [], 0, 0, []
        for batch in accelerator.prepare(loader):
            assert len(batch["ids"]) > 0
            gathered = accelerator.gather_for_metrics({"ids": batch["ids"], "odd": batch["ids"] % 2 == 1})
            ids += gathered["ids"].tolist()
            odd += gathered["odd"].sum().item()
            objects += accelerator.gather_for_metrics([str(id) for id in batch["ids"].tolist()])
            arrays += len(accelerator.gather_for_metrics(batch["ids"].numpy()))
            own.append(batch["ids"])
        at_end = accelerator.gather_for_metrics(torch.cat(own)).tolist()
        note(
            name,
            "val",
            accelerator.process_index,
            ids=ids,
            objects=objects,
            odd=odd,
            arrays=arrays,
            at_end=at_end,
        )

    counted, errors = 0, []
    for batch in accelerator.prepare(val_loader()):
        counted += accelerator.gather_for_metrics(batch["labels"].bincount(minlength=BATCH)).sum().item()
        try:
            accelerator.gather_for_metrics(list(batch["ids"]))
        except ValueError as error:
            errors.append(str(error))
    note("tallies", "val", accelerator.process_index, counted=counted, errors=errors)

    skipping = accelerator.skip_first_batches(accelerator.prepare(train_loader()), 3)
    note(
        "skipped",
        "train",
        accelerator.process_index,
        length=len(skipping),
        ids=[b["ids"].tolist() for b in skipping],
    )


def go_without_the_adapter():
    accelerator, lines = accelerate.Accelerator(cpu=True), []
    loader = accelerator.prepare(train_loader(log=lines.append))
    assert len(next(iter(loader))["ids"]) == BATCH
    try:
        list(accelerate.skip_first_batches(loader, 3))
    except TypeError as error:
        note("plain", "advice", accelerator.process_index, log=lines, error=str(error))


if __name__ == "__main__":
    for each in sys.argv[1:]:
        if each == "others":
            evaluate()
            go_without_the_adapter()
        else:
            train(*each.split(":"))
