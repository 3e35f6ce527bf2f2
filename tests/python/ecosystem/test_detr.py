"""A pretrained DETR, fed by its own image processor and by a recipe."""

import pytest
from PIL import Image
from support import SANITIZED, run, write

from shardpack import Dataset, Loader, outputs, recipes

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(SANITIZED, reason="the model takes too long")
MODEL = "facebook/detr-resnet-50"


def test_detr_detects_the_same_as_with_its_processor(real_data, tmp_path):
    transformers = pytest.importorskip("transformers")
    try:
        model = transformers.DetrForObjectDetection.from_pretrained(MODEL).eval()
    except OSError:
        pytest.skip(f"{MODEL} cannot be downloaded")
    processor = transformers.DetrImageProcessorPil.from_pretrained(MODEL)
    files = sorted(real_data.glob("imagenet/n020[89]*/*"))[:8]
    for number, file in enumerate(files):
        image = Image.open(file).convert("RGB")
        # Very wide images are where the two ways of rounding differ.
        image = image.crop((0, 0, image.width, image.width * 2 // 5)) if number % 2 else image
        image.save(write(tmp_path / "in" / f"{number}.jpg", b""), quality=95)
    run("build", tmp_path / "in", tmp_path / "out")

    def detections(batch, sizes):
        with torch.inference_mode():
            return processor.post_process_object_detection(model(**batch), 0.5, sizes)

    wanted = (
        {"pixel_values": outputs.Image(), "pixel_mask": outputs.PixelMask()},
        outputs.OriginalSize(),
        outputs.Path(),
    )
    loader = Loader(
        Dataset(tmp_path / "out"), 2, recipe=recipes.detr_eval(rounding="transformers"), outputs=wanted
    )
    batches = list(loader)
    for ours, _, paths in batches:
        theirs = processor([Image.open(tmp_path / "in" / path) for path in paths], return_tensors="pt")
        assert torch.equal(ours["pixel_mask"], theirs["pixel_mask"].bool())
        assert (ours["pixel_values"] - theirs["pixel_values"]).abs().max() < 1e-5
    sizes = batches[-1][1]
    found = detections(ours, sizes)
    torch.testing.assert_close(found, detections(theirs, sizes), atol=0.01, rtol=0)
    assert sum(len(each["labels"]) for each in found) > 0
