"""What tuning the encoder gains, and what it costs. Writes JSON.

    python benchmarks/tuning.py FOLDER:LABELS... --strangers DIR --out FILE

Each FOLDER has a subfolder per class. So many of its images are labelled at random, and up to 600
others are scored, by the networks in held_out/ that never saw it. DIR holds images of another kind.
The same command goes on from what FILE already has.
"""

import json
import resource
import time
from pathlib import Path

import click
import numpy as np
from domains import held_out_model

from mbtool.inference import Classifier, tuning

MOST_SCORED, STRANGERS = 600, 100
UNSEEN = {"elpv": "solar_cells", "tiles": "steel"}


def scores(classifier: Classifier, rest: list[Path], strangers: list[Path]) -> dict[str, float]:
    score = classifier.score(by_class(rest))
    is_unknown = [
        [x.decision == "unknown" for x in classifier.predict(each)] for each in (rest, strangers)
    ]
    figures = 1 - score.accuracy, score.ece, score.coverage, *map(np.mean, is_unknown)
    names = "error", "ECE", "coverage", "own called unknown", "strangers called unknown"
    return {name: round(float(x), 4) for name, x in zip(names, figures, strict=True)}


def by_class(paths: list[Path]) -> dict[str, list[Path]]:
    return {
        x: [path for path in paths if path.parent.name == x] for x in {p.parent.name for p in paths}
    }


def measure(folder: Path, count: int, strangers: list[Path], seed: int) -> dict[str, object]:
    model = held_out_model(UNSEEN.get(folder.name, folder.name))
    paths = list(np.random.default_rng(seed).permutation(np.array(sorted(folder.glob("*/*")))))
    support, rest = by_class(paths[:count]), paths[count:][-MOST_SCORED:]
    start = time.perf_counter()
    tuned = model.tune(support)
    return {
        "seconds": round(time.perf_counter() - start),
        "gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 1),
        "tuned": tuned.is_tuned,
        "reason": tuned.reason,
        "symmetries": tuned.symmetries,
        "before": scores(model.adapt(support), rest, strangers),
        "after": scores(tuned.classifier, rest, strangers),
    }


@click.command(help=__doc__)
@click.argument("cases", nargs=-1)
@click.option("--strangers", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--seed", default=2, help="0 and 1 were used to choose the recipe.")
@click.option("--fewest", default=tuning.FEWEST_LABELS, help="Tune from so many labels on.")
@click.option("--out", type=click.Path(path_type=Path), required=True)
def main(cases: tuple[str, ...], strangers: Path, seed: int, fewest: int, out: Path) -> None:
    tuning.FEWEST_LABELS, others = fewest, sorted(strangers.glob("*/*"))
    report = json.loads(out.read_text()) if out.exists() else {}
    for folder, count in (each.rsplit(":", 1) for each in cases):
        if (name := f"{Path(folder).name} {count}") not in report:
            some = others[:: max(len(others) // STRANGERS, 1)]
            report[name] = measure(Path(folder), int(count), some, seed)
            out.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
