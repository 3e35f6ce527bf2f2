"""lightning_job.py DEVICES STRATEGY RUN[:CHECKPOINT[:MAX_STEPS]]...: fits once for each run."""

import sys

import lightning
import torch
import torchmetrics
from framework_support import CLASSES, EPOCHS, SIDE, note, train_loader, val_loader
from lightning.pytorch.callbacks import ModelCheckpoint


class Model(lightning.LightningModule):
    def __init__(self, run):
        super().__init__()
        self.run, self.layer = run, torch.nn.Linear(3 * SIDE * SIDE, CLASSES)

    def setup(self, stage):
        # Made earlier, its state would lie in memory that spawned ranks share.
        self.count = torchmetrics.SumMetric()

    def training_step(self, batch):
        note(self.run, "train", self.global_rank, epoch=self.current_epoch, ids=batch["ids"].tolist())
        return torch.nn.functional.cross_entropy(
            self.layer(batch["pixel_values"].flatten(1)), batch["labels"]
        )

    def validation_step(self, batch):
        self.count.update(len(batch["ids"]))
        self.log("count", self.count, batch_size=1)
        self.log("one", 1.0, batch_size=float(len(batch["ids"])), sync_dist=True)

    def on_validation_end(self):
        if not self.trainer.sanity_checking:
            metrics = {name: value.item() for name, value in self.trainer.callback_metrics.items()}
            threads = self.trainer.val_dataloaders.stats.threads
            note(self.run, "val", self.global_rank, epoch=self.current_epoch, threads=threads, **metrics)

    def configure_optimizers(self):
        if self.run.startswith("planned"):
            assert self.trainer.estimated_stepping_batches > 0
        return torch.optim.SGD(self.parameters(), lr=0.01)


def fit(devices, strategy, run, checkpoint="", max_steps=-1):
    loader = train_loader()
    assert len(loader) > 0 and len(next(iter(loader))["ids"]) > 0  # Scripts look at their data first.
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=int(devices),
        strategy=strategy,
        max_epochs=EPOCHS,
        max_steps=int(max_steps),
        callbacks=[ModelCheckpoint(run, "{step}", every_n_train_steps=1, save_top_k=-1)],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Model(run), loader, val_loader(), ckpt_path=f"{checkpoint}.ckpt" if checkpoint else None)
    if int(max_steps) > 0:
        trainer.save_checkpoint(f"{run}/end.ckpt")


if __name__ == "__main__":
    for each in sys.argv[3:]:
        fit(*sys.argv[1:3], *each.split(":"))
