"""Made-up machine parts, and defects that are painted onto them."""

import numpy as np
from PIL import Image, ImageDraw

SIZE = ["--size", 112]  # as the fixture `photos` has converted its encoder
WIDTH, HEIGHT = 240, 160


def part(seed, defect=None, at=(0.5, 0.5)):
    """A brushed plate with two rails. `at` is in shares of its width and height."""
    rng = np.random.default_rng(seed)
    grain = rng.normal(0, 5, (HEIGHT, 1, 1)) + rng.normal(0, 3, (HEIGHT, WIDTH, 1))
    image = Image.fromarray(np.uint8(grain + rng.uniform(135, 145) + [0, 4, 10]))
    draw, (x, y) = ImageDraw.Draw(image), np.multiply(at, image.size)
    for top in (30, 120):
        draw.rectangle((0, top, WIDTH, top + 6), fill=(90, 90, 95))
    if defect == "stain":
        draw.ellipse((x - 14, y - 11, x + 14, y + 11), fill=(190, 40, 20))
    elif defect == "hole":
        draw.rectangle((x - 14, y - 11, x + 14, y + 11), fill=(150, 255, 255))
    return image


def write_parts(folder, count, defect=None, first=0):
    """Write them, and return the place of each file's defect."""
    folder.mkdir(parents=True, exist_ok=True)
    places = {}
    for seed in range(first, first + count):
        path = folder / f"{defect or 'good'}-{seed:03d}.png"
        places[str(path)] = np.random.default_rng([1, seed]).uniform(0.15, 0.85, 2)
        part(seed, defect, places[str(path)]).save(path)
    return places
