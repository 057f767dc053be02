"""Small made-up data sets, in the file layouts of the real ones."""

import gzip
import io
import struct
import zipfile

import numpy as np
from PIL import Image, ImageDraw, ImageOps

# Alphabets from each of Vinyals's splits, with how many characters to make up.
OMNIGLOT = {
    "images_background": {"Greek": 4, "Latin": 2, "Hebrew": 3},
    "images_evaluation": {"Tibetan": 3},
    "images_background_small1": {"Greek": 4},
    "images_background_small2": {"Hebrew": 3},
}


def scribbles(seed, count, size):
    """Unsteady copies of one random line, white on black."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0.2, 0.8, (5, 2))
    for _ in range(count):
        image = Image.new("L", (size, size))
        points = size * (corners + rng.normal(0, 0.03, corners.shape))
        ImageDraw.Draw(image).line(points.ravel().tolist(), fill=255, width=max(2, size // 30))
        yield image


def png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def write_omniglot(folder, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    labels = {}
    for part, alphabets in OMNIGLOT.items():
        with zipfile.ZipFile(folder / f"{part}.zip", "w") as archive:
            for alphabet, characters in alphabets.items():
                for number in range(1, characters + 1):
                    character = f"{alphabet}/character{number:02d}"
                    label = labels.setdefault(character, len(labels) + 1)
                    for drawer, image in enumerate(scribbles([seed, label], 20, 105), 1):
                        black_on_white = Image.fromarray(np.asarray(image) == 0)
                        name = f"{part}/{character}/{label:04d}_{drawer:02d}.png"
                        archive.writestr(name, png(black_on_white))
    return len(labels)


def write_mnist(folder, seed=1, per_class=24):
    folder.mkdir(parents=True, exist_ok=True)
    for index, part in enumerate(("t10k", "train")):
        images = [scribbles([seed, index, label], per_class, 28) for label in range(10)]
        pixels = np.array([np.asarray(image) for each in images for image in each])
        labels = np.arange(10, dtype=np.uint8).repeat(per_class)
        for name, array in (("images-idx3", pixels), ("labels-idx1", labels)):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes())
            )


def write_class_folders(folder, sizes, first=0, size=64):
    """Black scribbles on white. Images from number `first` on, so that two folders share none."""
    for seed, (name, count) in enumerate(sizes.items()):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, image in list(enumerate(scribbles([7, seed], first + count, size)))[first:]:
            ImageOps.invert(image).save(folder / name / f"{number:03d}.png")
    return folder
