"""An encoder in Transformers on PyTorch, for a Python that has those and no mbtool.

    python in_transformers.py REPOSITORY SIZE FOLDER [OUT.npy] [--bfloat16]

It decodes and embeds every image under the folder. OUT gets the last layer's summary of each.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

BATCH = 8

precision = torch.bfloat16 if "--bfloat16" in sys.argv else torch.float32
repository, size, folder, *out = (each for each in sys.argv[1:] if each != "--bfloat16")
model = AutoModel.from_pretrained(repository).eval().to(precision)
is_siglip, is_dino = "siglip" in repository, "dino" in repository
mean, deviation = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)) if is_dino else (0.5, 0.5)
paths, summaries = sorted(x for x in Path(folder).rglob("*") if x.is_file()), []
for start in range(0, len(paths), BATCH):
    images = [
        Image.open(path).convert("RGB").resize([int(size)] * 2, Image.Resampling.LANCZOS)
        for path in paths[start : start + BATCH]
    ]
    pixels = torch.tensor(np.float32((np.stack(images) / 255 - mean) / deviation)).to(precision)
    options = {} if is_dino else {"interpolate_pos_encoding": True}
    with torch.inference_mode():
        network = model.vision_model if is_siglip else model
        outputs = network(pixels.permute(0, 3, 1, 2), **options)
    summaries.append(outputs.pooler_output if is_siglip else outputs.last_hidden_state[:, 0])
for path in out:
    np.save(path, torch.cat(summaries).float().numpy())
