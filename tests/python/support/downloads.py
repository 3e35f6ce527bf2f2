"""Small imitations of well-known datasets, laid out and named as their downloads are.

Each function fills a folder, and returns what each split must hold: for each image's file name, its class or
None, and the file name of each further field.
"""

import shutil

from PIL import Image
from source_support import make
from support import image_bytes, write

SIZE = (12, 10)


def mask(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.new("L", SIZE)
    image.paste(1, (0, 0, 6, 10))
    image.save(path)


def cityscapes(root):
    right = {}
    for split, cities in {"train": ["aachen", "bochum"], "val": ["lindau", "munster"]}.items():
        for stem in (f"{city}_{number:06}_000019" for city in cities for number in range(2)):
            folder = f"{split}/{stem.split('_')[0]}"
            make(root / "leftImg8bit_trainvaltest/leftImg8bit" / folder, f"{stem}_leftImg8bit.png")
            truth = root / "gtFine_trainvaltest/gtFine" / folder
            make(truth, f"{stem}_gtFine_color.png", f"{stem}_gtFine_polygons.json")
            for kind in ("instanceIds", "labelIds"):
                mask(truth / f"{stem}_gtFine_{kind}.png")
            right.setdefault(split, {})[f"{stem}_leftImg8bit.png"] = (None, f"{stem}_gtFine_labelIds.png")
    for folder in list(root.iterdir()):
        make(folder, "README", "license.txt")
        shutil.make_archive(folder, "zip", folder)
        shutil.rmtree(folder)
    return right


def oxford_pets(root):
    breeds = ["Abyssinian", "Maine_Coon", "great_pyrenees"]
    stems = {f"{breed}_{number}": breed for breed in breeds for number in (1, 10, 100)}
    for stem in stems:
        make(root / "images", f"{stem}.jpg")
        mask(root / f"annotations/trimaps/{stem}.png")
    header = "#Image CLASS-ID SPECIES BREED ID\n#ID: 1:37 Class ids\n#SPECIES: 1:Cat 2:Dog\n"
    rows = "".join(f"{stem} {breeds.index(breed) + 1} 1 1\n" for stem, breed in stems.items())
    write(root / "annotations/list.txt", header + rows)
    return {"": {f"{stem}.jpg": (breed, f"{stem}.png") for stem, breed in stems.items()}}


def pascal_voc(root):
    root /= "VOCdevkit/VOC2012"
    right = {}
    for number, stem in enumerate(f"2007_{number:06}" for number in (27, 32, 33, 39, 42)):
        make(root, f"JPEGImages/{stem}.jpg", f"Annotations/{stem}.xml")
        right[f"{stem}.jpg"] = (None, f"{stem}.xml")
        if number > 0:
            mask(root / f"SegmentationClass/{stem}.png")
            mask(root / f"SegmentationObject/{stem}.png")
            right[f"{stem}.jpg"] += (f"{stem}.png",)
    make(root, "ImageSets/Segmentation/train.txt")
    return {"": right}


def ade20k(root):
    right = {}
    for split, folder in {"train": "training", "val": "validation"}.items():
        for stem in (f"ADE_{split}_{number:08}" for number in range(1, 4)):
            make(root / "ADEChallengeData2016/images" / folder, f"{stem}.jpg")
            mask(root / "ADEChallengeData2016/annotations" / folder / f"{stem}.png")
            right.setdefault(split, {})[f"{stem}.jpg"] = (None, f"{stem}.png")
    make(root / "ADEChallengeData2016", "objectInfo150.txt", "sceneCategories.txt")
    return right


def celeba(root):
    names = [f"{number:06}.jpg" for number in range(1, 5)]
    make(root / "img_align_celeba", *names)
    rows = "".join(f"{name} {1 - 2 * (n % 2):2} -1 {1 - 2 * (n // 2):2}\r\n" for n, name in enumerate(names))
    write(root / "list_attr_celeba.txt", "4\r\n5_o_Clock_Shadow Bald Smiling \r\n" + rows)
    return {"": dict.fromkeys(names, (None,))}


def flickr8k(root):
    names = ["1000268201_693b08cb0e.jpg", "1001773457_577c3a7d70.jpg"]
    make(root / "Images", *names)
    rows = "".join(f'{name},"A dog, number {n}, runs ."\n' for name in names for n in range(5))
    write(root / "captions.txt", "image,caption\n" + rows)
    return {"": dict.fromkeys(names, (None,))}


def mvtec_ad(root):
    right = {"train": {}, "test": {}}
    for kind, first in [("train/good", 0), ("test/good", 2), ("test/crack", 4), ("test/hole", 6)]:
        split, label = kind.split("/")
        for stem in (f"{number:03}" for number in (first, first + 1)):
            make(root / "hazelnut" / kind, f"{stem}.png")
            right[split][f"{stem}.png"] = (label,)
            if label != "good":
                mask(root / f"hazelnut/ground_truth/{label}/{stem}_mask.png")
                right[split][f"{stem}.png"] += (f"{stem}_mask.png",)
    make(root / "hazelnut", "readme.txt")
    return right


def drive(root):
    right = {}
    for split, folder, numbers in [("train", "training", (21, 22, 23)), ("test", "test", (1, 2, 3))]:
        for key in (f"{number:02}" for number in numbers):
            write(root / f"{folder}/images/{key}_{folder}.tif", image_bytes(key, SIZE, "TIFF"))
            mask(root / f"{folder}/1st_manual/{key}_manual1.gif")
            mask(root / f"{folder}/mask/{key}_{folder}_mask.gif")
            right.setdefault(split, {})[f"{key}_{folder}.tif"] = (None, f"{key}_manual1.gif")
    return right


def div2k(root):
    right = {}
    for split, name, numbers in [("train", "train", (1, 2, 3)), ("val", "valid", (801, 802))]:
        for key in (f"{number:04}" for number in numbers):
            make(root, f"DIV2K_{name}_HR/{key}.png", f"DIV2K_{name}_LR_bicubic/X2/{key}x2.png")
            right.setdefault(split, {})[f"{key}.png"] = (None, f"{key}x2.png")
    return right


def dogs_vs_cats(root):
    names = {f"{animal}.{number}.jpg": (animal,) for animal in ("cat", "dog") for number in range(3)}
    make(root / "train", *names)
    make(root / "test1", "1.jpg", "2.jpg")
    return {"train": names, "test": dict.fromkeys(["1.jpg", "2.jpg"], (None,))}


def intel_scenes(root):
    right = {"pred": {"3.jpg": (None,), "5.jpg": (None,)}}
    make(root / "seg_pred/seg_pred", *right["pred"])
    for split, first in [("train", 0), ("test", 20000)]:
        for number, scene in enumerate(["forest", "sea"] * 2, first):
            make(root / f"seg_{split}/seg_{split}/{scene}", f"{number}.jpg")
            right.setdefault(split, {})[f"{number}.jpg"] = (scene,)
    return right


def carvana(root):
    right = {"train": {}, "test": {"0004d4463b50_01.jpg": (None,)}}
    make(root / "test", *right["test"])
    for stem in (f"00087a6bd4dc_{angle:02}" for angle in range(1, 4)):
        make(root / "train", f"{stem}.jpg")
        mask(root / f"train_masks/{stem}_mask.gif")
        right["train"][f"{stem}.jpg"] = (None, f"{stem}_mask.gif")
    return right


def tiny_imagenet(root):
    classes = ["n01443537", "n01629819"]
    right = {"train": {}, "val": {}, "test": {"test_0.JPEG": (None,)}}
    rows = ""
    for number, name in enumerate(classes * 2):
        make(root, f"train/{name}/images/{name}_{number}.JPEG", f"train/{name}/{name}_boxes.txt")
        make(root, f"val/images/val_{number}.JPEG", "test/images/test_0.JPEG", "wnids.txt")
        right["train"][f"{name}_{number}.JPEG"] = right["val"][f"val_{number}.JPEG"] = (name,)
        rows += f"val_{number}.JPEG\t{name}\t0\t32\t44\t62\n"
    write(root / "val/val_annotations.txt", rows)
    return right


def sun397(root):
    scenes = {
        "sun_aaaa.jpg": "abbey",
        "sun_bbbb.jpg": "airfield",
        "sun_cccc.jpg": "badlands",
        "sun_dddd.jpg": "bar",
    }
    make(root, *(f"{scene[0]}/{scene}/{name}" for name, scene in scenes.items()), "ClassName.txt")
    return {"": {name: (scene,) for name, scene in scenes.items()}}


def cub200(root):
    birds = {
        f"{name}_{n:04}.jpg": f"{k:03}.{name}" for k, name in [(1, "Auklet"), (2, "Wren")] for n in (1, 2)
    }
    make(root / "images", *(f"{bird}/{name}" for name, bird in birds.items()))
    make(root, "README", "attributes/certainties.txt", "parts/parts.txt")
    write(root / "classes.txt", "1 001.Auklet\n2 002.Wren\n")
    return {"": {name: (bird,) for name, bird in birds.items()}}


def imagenet_v2(root):
    names = {f"{label:02x}{n}a8f.jpeg": str(label) for label in range(12) for n in range(2)}
    make(root, *(f"{label}/{name}" for name, label in names.items()))
    return {"": {name: (label,) for name, label in names.items()}}


def planet(root):
    tags = ["haze primary", "agriculture clear primary water", "clear primary", "cloudy"]
    make(root / "train-jpg", *(f"train_{number}.jpg" for number in range(4)))
    write(
        root / "train_v2.csv",
        "image_name,tags\n" + "".join(f"train_{n},{each}\n" for n, each in enumerate(tags)),
    )
    return {"": {f"train_{number}.jpg": (None,) for number in range(4)}}


# By their names in the guide, with the folder that its commands name.
DOWNLOADS = {
    "ADE20K": ("ade20k", ade20k),
    "Carvana": ("carvana", carvana),
    "CelebA": ("celeba", celeba),
    "Cityscapes": ("cityscapes", cityscapes),
    "CUB-200": ("CUB_200_2011", cub200),
    "DIV2K": ("div2k", div2k),
    "Dogs vs. Cats": ("dogs-vs-cats", dogs_vs_cats),
    "DRIVE": ("DRIVE", drive),
    "Flickr8k": ("flickr8k", flickr8k),
    "ImageNetV2": ("imagenetv2", imagenet_v2),
    "Intel scenes": ("intel", intel_scenes),
    "MVTec AD": ("mvtec", mvtec_ad),
    "Oxford Pets": ("pets", oxford_pets),
    "PASCAL VOC": ("voc", pascal_voc),
    "Planet": ("planet", planet),
    "SUN397": ("SUN397", sun397),
    "Tiny ImageNet": ("tiny-imagenet-200", tiny_imagenet),
}
