"""Trains a tiny CLIP model on images with captions, with DistributedDataParallel.

    torchrun --nproc-per-node 2 examples/clip/train_clip.py out

It uses the GPUs if there are any.
"""

from __future__ import annotations

import argparse
import json
import os
import zlib

import torch
import torch.distributed as dist
from torch import nn

import shardpack
from shardpack import outputs

WORDS, CONTEXT, WIDTH = 4096, 32, 64


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", help="a packed dataset: a folder or a URL")
    parser.add_argument("--caption", default="txt", help="the field or column of the captions")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=64, help="of each rank")
    parser.add_argument("--size", type=int, default=64, help="of the images, in pixels")
    return parser.parse_args()


def tokenize(captions: list[str]) -> torch.Tensor:
    """Hashes each word to a number from 1 up, and pads with 0. A real model would use its own tokenizer."""
    rows = [[1 + zlib.crc32(word.encode()) % WORDS for word in each.lower().split()] for each in captions]
    return torch.tensor([(row + [0] * CONTEXT)[:CONTEXT] for row in rows])


class TinyClip(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in ((3, 16), (16, 32), (32, WIDTH)):
            layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.GroupNorm(1, after), nn.ReLU()]
        self.image = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTH, WIDTH))
        self.text = nn.EmbeddingBag(WORDS + 1, WIDTH, padding_idx=0)

    def forward(self, image: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        """How well each image fits each caption of this rank's batch."""
        normalize = nn.functional.normalize
        return 10 * normalize(self.image(image)) @ normalize(self.text(text)).T


def train(args: argparse.Namespace, device: torch.device) -> None:
    loader = shardpack.Loader(
        shardpack.Dataset(args.dataset),
        args.batch_size,
        recipe=shardpack.recipes.open_clip(args.size),
        outputs={"image": outputs.Image(), "text": outputs.Text(args.caption, tokenize)},
        order=2,
        device=device,
    )
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(TinyClip().to(device))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    pairs = torch.arange(args.batch_size, device=device)
    for epoch in range(args.epochs):
        sums = torch.zeros(2, device=device)
        for batch in loader:
            fits = model(**batch)
            loss = (nn.functional.cross_entropy(fits, pairs) + nn.functional.cross_entropy(fits.T, pairs)) / 2
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            # Several images may have the same caption, and any copy of it counts as right.
            right = (batch["text"][fits.argmax(dim=1)] == batch["text"]).all(dim=1)
            sums += torch.stack([loss.detach(), right.float().mean()])
        dist.all_reduce(sums)
        mean_loss, accuracy = (sums / (len(loader) * loader.world_size)).tolist()
        if loader.rank == 0:
            print(json.dumps({"epoch": epoch, "loss": mean_loss, "accuracy": accuracy}), flush=True)


def main() -> None:
    args = parse_arguments()
    if "LOCAL_RANK" not in os.environ:
        raise SystemExit("start this with torchrun, as in: torchrun --nproc-per-node 2 train_clip.py ...")
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        train(args, device)
    finally:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
