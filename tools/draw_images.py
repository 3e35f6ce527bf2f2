"""draw_images.py FOLDER: draws a small ImageFolder tree of shapes, for the demo."""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

CORNERS = {"triangle": 3, "square": 4, "pentagon": 5, "disc": 64}
IMAGES_PER_CLASS = 250


def draw(corners: int, rng: random.Random) -> Image.Image:
    width, height = rng.randint(320, 500), rng.randint(240, 375)
    coarse = Image.frombytes("RGB", (width // 16, height // 16), rng.randbytes(width * height))
    image = coarse.resize((width, height), Image.Resampling.BICUBIC)
    circle = (rng.randint(100, width - 100), rng.randint(100, height - 100), rng.randint(50, 100))
    ImageDraw.Draw(image).regular_polygon(circle, corners, rng.randrange(360), fill="white", outline="black")
    return image


def main(folder: Path) -> None:
    rng = random.Random(0)
    for name, corners in CORNERS.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(IMAGES_PER_CLASS):
            draw(corners, rng).save(folder / name / f"{number:03}.jpg")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
