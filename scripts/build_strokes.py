"""Make the encoder for drawings out of the network of a trained run.

    mbtool prepare omniglot && mbtool train taml --name for-strokes
    python scripts/build_strokes.py for-strokes

The run normalises by each support set. The encoder has that done once, by Omniglot's training
drawings, so that an image's features depend on that image alone.
"""

import click
import numpy as np
from safetensors.numpy import save_file

from mbtool.data.dataset import open_dataset
from mbtool.encoders import strokes
from mbtool.head.arrays import unit
from mbtool.nets.backbones.normalised import NORM_EPSILON
from mbtool.runs.run import open_run
from mbtool.workspace import Workspace

DRAWINGS = 1200


@click.command(help=__doc__)
@click.argument("name")
def main(name: str) -> None:
    workspace = Workspace.at(None)
    run, omniglot = open_run(workspace, name), open_dataset(workspace, "omniglot")
    trained, classes = run.best_weights(), omniglot.store.classes_in("train")
    chosen = np.random.RandomState(0).choice([each.start for each in classes], DRAWINGS, False)
    views = strokes.views_of(omniglot.inputs(np.sort(chosen), run.settings.inputs), np)

    weights = {}
    for layer in strokes.LAYERS:
        kernel, gain, bias = (
            trained[f"net/{layer.name}/{part}"] for part in ("kernel", "scale", "shift")
        )
        weights[f"{layer.name}/kernel"] = kernel
        maps = np.stack([strokes.convolved(view, layer, weights, np) for view in views])
        mean, variance = (of(maps, axis=(1, 2, 3), dtype=np.float64) for of in (np.mean, np.var))
        scale = gain / np.sqrt(variance + NORM_EPSILON)
        weights[f"{layer.name}/scale"] = scale.astype(np.float32)
        weights[f"{layer.name}/shift"] = (bias - mean * scale).astype(np.float32)
        views = [strokes.activated(each, n, layer, weights, np) for n, each in enumerate(maps)]
    blocks = [unit(maps.reshape(DRAWINGS, -1), np) for maps in views]
    weights["mean"] = np.concatenate(blocks, axis=1).mean(axis=0)
    save_file(weights, strokes.WEIGHTS)


if __name__ == "__main__":
    main()
