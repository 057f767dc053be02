"""PatchCore from anomalib, for a Python that has that and no mbtool. Prints JSON.

    python in_anomalib.py BACKBONE GOOD_FOLDER QUERY_FOLDER

Each image has its score, and the peak of its map as shares of the width and the height.
It keeps anomalib's own settings: 256 px, layers 2 and 3, nine neighbours, and a tenth as coreset.
"""

import json
import sys
from pathlib import Path

import torch
from anomalib.models import Patchcore
from PIL import Image
from torchvision.transforms.functional import to_tensor

BATCH, CORESET = 8, 0.1

backbone, good, queries = sys.argv[1:]
preprocess = Patchcore.configure_pre_processor().transform


def batches(folder: str) -> list[list[Path]]:
    paths = sorted(each for each in Path(folder).rglob("*") if each.is_file())
    return [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]


def pixels(paths: list[Path]) -> torch.Tensor:
    return torch.stack([preprocess(to_tensor(Image.open(x).convert("RGB"))) for x in paths])


torch.manual_seed(0)
with torch.no_grad():
    model, scores = Patchcore(backbone=backbone).model.train(), {}
    for paths in batches(good):
        model(pixels(paths))
    model.subsample_embedding(CORESET)
    for paths in batches(queries):
        found = model.eval()(pixels(paths))
        height, width = found.anomaly_map.shape[-2:]
        for path, score, heat in zip(paths, found.pred_score, found.anomaly_map, strict=True):
            row, column = divmod(int(heat.argmax()), width)
            scores[str(path)] = [float(score), (column + 0.5) / width, (row + 0.5) / height]
print(json.dumps(scores))
