"""trainer_job.py RUN[:CHECKPOINT[:MAX_STEPS]]...: trains once for each run, and saves after each update."""

import sys
from pathlib import Path

import shape_support
import torch
import transformers
from framework_support import CLASSES, EPOCHS, SIDE, WANTED, note, train_loader, val_loader

import shardpack
from shardpack.transformers import Trainer


class Model(torch.nn.Module):
    """When it evaluates, its loss and its predictions are the samples' ids."""

    def __init__(self, on_batch=None):
        super().__init__()
        self.layer, self.on_batch = torch.nn.Linear(3 * SIDE * SIDE, CLASSES), on_batch

    def forward(self, pixel_values, labels, ids):
        if not self.training:
            return {"loss": ids.double().mean(), "logits": ids}
        self.on_batch(ids.tolist())
        return {
            "loss": torch.nn.functional.cross_entropy(self.layer(pixel_values.flatten(1)), labels.clamp(0))
        }


def arguments(run, **more):
    return transformers.TrainingArguments(run, use_cpu=True, report_to=[], disable_tqdm=True, **more)


def count(predicted):
    return {"count": len(predicted.predictions), "distinct": len(set(predicted.predictions.tolist()))}


def train(run, checkpoint="", max_steps=-1):
    args = arguments(
        run,
        num_train_epochs=EPOCHS,
        max_steps=int(max_steps),
        gradient_accumulation_steps=2,
        save_steps=1,
        eval_strategy="epoch",
    )
    model = Model(lambda ids: note(run, "train", args.process_index, epoch=loader.batch.epoch, ids=ids))
    loader = train_loader()
    trainer = Trainer(model, args, train_dataset=loader, eval_dataset=val_loader(), compute_metrics=count)
    trainer.train(resume_from_checkpoint=checkpoint or None)
    evaluations = [each for each in trainer.state.log_history if "eval_loss" in each]
    state = trainer.state
    note(
        run, "end", args.process_index, evaluations=evaluations, step=state.global_step, most=state.max_steps
    )
    trainer.accelerator.wait_for_everyone()


def predict():
    trainer = Trainer(Model(), arguments("predict"), compute_metrics=count)
    for name, loader in {
        "exact": val_loader(),
        "singly": val_loader(1),
        "mixed": val_loader(shuffle=True),
    }.items():
        got = trainer.predict(loader)
        facts = {
            "ids": got.predictions.tolist(),
            "labels": got.label_ids.tolist(),
            "loss": got.metrics["test_loss"],
        }
        note(name, "val", trainer.args.process_index, **facts)


def vary():
    """Trains for 5.5 epochs whose numbers of steps differ."""
    shapes = [(8 * (1 + number % 5), 8 * (1 + number % 3)) for number in range(60)]
    dataset = shape_support.pack_shapes(Path("shapes"), shapes)
    recipe = shardpack.recipes.buckets(sizes=sorted(set(shapes))).replace(
        views=[shardpack.steps.ResizeTo(SIDE)]
    )
    loader = shardpack.Loader(
        dataset, 4, recipe=recipe, outputs=WANTED, last="exact", epoch_samples=40, order=2
    )
    steps = []
    for epoch in range(6):
        loader.set_epoch(epoch)
        steps.append(len(loader))
    model = Model(lambda ids: note("varied", "train", 0, epoch=loader.batch.epoch, ids=ids))
    trainer = Trainer(
        model, arguments("varied", num_train_epochs=5.5, save_strategy="no"), train_dataset=loader
    )
    trainer.train()
    note("varied", "end", 0, steps=steps, step=trainer.state.global_step, most=trainer.state.max_steps)


def misuse():
    errors = []
    for kind, loader in ((transformers.Trainer, train_loader()), (Trainer, train_loader(outputs=None))):
        try:
            kind(Model(), arguments("misuse"), train_dataset=loader).train()
        except (TypeError, ValueError) as error:
            errors.append(str(error))
    note("misuse", "errors", 0, errors=errors)


if __name__ == "__main__":
    for each in sys.argv[1:]:
        {"predict": predict, "vary": vary, "misuse": misuse}.get(
            each, lambda each=each: train(*each.split(":"))
        )()
