"""All of ELPV from ten good cells: `predict` beside anomalib's PatchCore. Prints JSON.

    python benchmarks/one_class.py FOLDER --peer PYTHON

FOLDER is as for trust.py, and PYTHON has anomalib. Both get the same examples, and every other
cell as a query. Each whole command is timed, with no cache. mbtool then takes further draws of the
examples, which its cache makes cheap.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from domains import folder_argument
from sklearn.metrics import roc_auc_score

EXAMPLES, DRAWS = 10, 5
BACKBONES = ("resnet18.a1_in1k",)


def auroc(scores: dict[str, float], examples: Path) -> float:
    known = {each.name for each in examples.iterdir()}
    rest = {path: score for path, score in scores.items() if Path(path).name not in known}
    return float(roc_auc_score(["defective" in path for path in rest], list(rest.values())))


def timed(*command: object, **environment: str) -> tuple[list[str], float]:
    start = time.perf_counter()
    printed = subprocess.check_output(list(map(str, command)), env=os.environ | environment)
    return printed.decode().splitlines(), time.perf_counter() - start


@click.command(help=__doc__)
@folder_argument
@click.option("--peer", required=True)
def main(folder: Path, peer: str) -> None:
    cells, report, ours = folder / "elpv", {}, []
    with tempfile.TemporaryDirectory() as scratch:
        draws = [Path(scratch, str(seed), "good") for seed in range(DRAWS)]
        for seed, examples in enumerate(draws):
            examples.mkdir(parents=True)
            for path in np.random.RandomState(seed).permutation(sorted(cells.glob("0-*/*")))[
                :EXAMPLES
            ]:
                shutil.copy(path, examples)
            command = ["-m", "mbtool", "predict", "builtin:photos", "--support", examples, cells]
            lines, seconds = timed(sys.executable, *command, "--jsonl", MBTOOL_WORKSPACE=scratch)
            scores = {each["path"]: each["unknown"] for each in map(json.loads, lines)}
            ours.append({"auroc": auroc(scores, examples), "seconds": seconds})
        report["mbtool"] = ours[0] | {"aurocs": [each["auroc"] for each in ours]}
        script = Path(__file__).with_name("in_anomalib.py")
        for backbone in BACKBONES:
            lines, seconds = timed(peer, script, backbone, draws[0], cells)
            scores = {path: each[0] for path, each in json.loads(lines[-1]).items()}
            report[backbone] = {"auroc": auroc(scores, draws[0]), "seconds": seconds}
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
