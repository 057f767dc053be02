"""A detector on a line: bad examples, bursts, tiles, maps and drift. Writes JSON.

    python benchmarks/inspection.py LARGE FOLDER [CASE...] --masks TILES --peer PYTHON --out FILE

LARGE and FOLDER are as for jobs.py. TILES is the magnetic tiles' own folder, which has the masks,
and PYTHON has anomalib. The cases are written as they end, and others in the file are kept.
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from domains import Domain, folder_argument, in_parallel, seeds
from PIL import Image, ImageEnhance, ImageFilter
from sklearn.metrics import roc_auc_score

from mbtool.inference import Classifier, Model, load

GOOD = {"elpv": "0-good", "tiles": "free", "solar_cells": "*functional", "ultrasound": "normal"}
MOST_GOOD, MOST_DEFECTS, DRAWS = 200, 100, 24
CELL, MOSAICS, BATCH = 300, 40, 100


class Parts(NamedTuple):
    good: list[Path]
    defects: list[Path]

    @classmethod
    def at(cls, folder: Path, seed: int = 1) -> "Parts":
        good, rng = {*folder.glob(f"{GOOD[folder.name]}/*")}, np.random.default_rng(seed)
        kinds = good, {*folder.glob("*/*")} - good
        return cls(*(list(rng.permutation(np.array(sorted(each)))) for each in kinds))


class Bench:
    def __init__(self, model: Model, folders: dict[str, Path], masks: Path, peer: str) -> None:
        self.model, self.masks, self.peer = model, masks, peer
        self.parts = {name: Parts.at(folder) for name, folder in folders.items()}

    def examples(self) -> dict[str, Any]:
        """Ten or twenty examples, all good, and then with a tenth of them swapped for defects."""
        for name, (good, defects) in self.parts.items():
            DOMAINS[name] = Domain(self.model, [good[:MOST_GOOD], defects[:MOST_DEFECTS]])
        return dict(zip(self.parts, in_parallel(_of_examples, list(self.parts)), strict=True))

    def bursts(self) -> dict[str, Any]:
        """Twelve examples: four parts in three frames each, moved and lit a little differently."""

        def draw(good: list[Path], seed: int) -> dict[str, float]:
            rng = np.random.default_rng(seed)
            frames = [_frame(good[-1 - 4 * seed - n], rng) for n in range(4) for _ in range(3)]
            detector = self.model.adapt({"good": frames})
            dial, rate = (
                detector.report.dial,
                np.mean(_flags(detector, good[: min(len(good) - 20, 100)])),
            )
            low, high = dial.setting.false_alarms.interval or (0, 1)
            return {"scenes": dial.good, "false alarms": rate, "covered": low <= rate <= high}

        return {name: _means([draw(x.good, n) for n in seeds(5)]) for name, x in self.parts.items()}

    def maps(self) -> dict[str, Any]:
        """The magnetic tiles, from 20 good ones: the AUROC, and if the peak is in the mask."""
        (good, defects), report = self.parts["tiles"], dict[str, list[dict[str, float]]]()
        for seed in seeds(3):
            examples = good[20 * seed : 20 * seed + 20]
            queries = [*(each for each in good if each not in examples), *defects]
            for name, unlabelled in (("mbtool", None), ("mbtool, with the folder", queries)):
                answers = self.model.adapt({"good": examples}, unlabelled=unlabelled).predict(
                    queries
                )
                found = [(each.unknown, *each.spot) for each in answers]
                report.setdefault(name, []).append(self._of_maps(queries, found))
            if self.peer:
                found = _in_anomalib(self.peer, examples, queries)
                report.setdefault("PatchCore", []).append(self._of_maps(queries, found))
        return {name: _means(each) for name, each in report.items()}

    def mosaics(self) -> dict[str, float]:
        """4 by 4 cells of ELPV, with one defective cell or none, after 8 good mosaics."""
        (good, defects), rng = self.parts["elpv"], np.random.default_rng(0)
        examples, count = [good[16 * n : 16 * n + 16] for n in range(8)], len(seeds(MOSAICS))
        cells = [list(rng.choice(np.array(good[128:528]), 16, False)) for _ in range(2 * count)]
        for own, defect in zip(cells[count:], defects, strict=False):
            own[rng.integers(16)] = defect
        is_bad, whole = np.arange(2 * count) >= count, {"good": list(map(_mosaic, examples))}
        alone = self.model.adapt({"good": good[:128]})
        scores = {"the worst cell alone": [max(_scores(alone, each)) for each in cells]}
        for name, tile in (("the whole mosaic", None), ("--tile 300", 300), ("--tile 400", 400)):
            scores[name] = _scores(self.model.adapt(whole, tile=tile), list(map(_mosaic, cells)))
        return {name: roc_auc_score(is_bad, each) for name, each in scores.items()}

    def drift(self) -> dict[str, Any]:
        """The share of batches that raise an alarm, after checks of 400 cells."""
        good, defects = (each[: 2 * 400] for each in self.parts["elpv"])
        dim = [_dimmed(each) for each in (*good[20:200], *defects[20:40])]
        supports = {"a detector": {"good": good[:10]}}
        supports["a classifier"] = supports["a detector"] | {"defect": defects[:10]}
        report = {}
        for name, support in supports.items():
            classifier = self.model.adapt(support)
            draws = [
                list(_alarms(classifier, good[20:], defects[20:300], dim, x)) for x in seeds(10)
            ]
            report[name] = _means([each for draw in draws for each in draw])
        return report

    def _of_maps(self, queries: list[Path], found: Sequence[Sequence[float]]) -> dict[str, float]:
        is_bad, hits = [each.parent.name != GOOD["tiles"] for each in queries], []
        for path, (_, x, y) in (
            (a, b) for a, b, c in zip(queries, found, is_bad, strict=True) if c
        ):
            mask = Image.open(next(self.masks.glob(f"*/Imgs/{path.stem}.png"))).convert("L")
            hits.append(mask.getpixel((int(x * mask.width), int(y * mask.height))) > 127)
        return {
            "AUROC": roc_auc_score(is_bad, [x[0] for x in found]),
            "peak in mask": np.mean(hits),
        }


DOMAINS: dict[str, Domain] = {}


def _of_examples(name: str) -> dict[str, dict[str, float]]:
    domain = DOMAINS[name]
    is_bad = domain.labels == 1

    def draw(count: int, seed: int) -> dict[str, float]:
        rng = np.random.default_rng(100 + seed)
        good, bad = (rng.permutation(np.flatnonzero(x)) for x in (~is_bad, is_bad))
        clean, bad = good[:count], bad[: count // 10]
        rest = np.setdiff1d(np.arange(len(is_bad)), [*clean, *bad])
        first, second = (
            domain.fitted(x, 0 * domain.labels) for x in (clean, [*clean[len(bad) :], *bad])
        )
        flags, tainted = (domain.answers(x, rest).unknown > x.cutoff for x in (first, second))
        rate, (low, high) = flags[~is_bad[rest]].mean(), first.dial().setting.false_alarms.interval
        suspects = [next(iter(x.report().classes.values())).suspect_paths for x in (first, second)]
        return {
            "false alarms": rate,
            "covered": low <= rate <= high,
            "caught": flags[is_bad[rest]].mean(),
            "caught, with bad examples": tainted[is_bad[rest]].mean(),
            "bad ones named": np.mean([str(each) in suspects[1] for each in bad]),
            "good ones named": len(suspects[0]) / count,
        }

    return {str(count): _means([draw(count, x) for x in seeds(DRAWS)]) for count in (10, 20)}


def _alarms(
    classifier: Classifier, good: list[Path], defects: list[Path], dim: list[Image.Image], seed: int
) -> Iterator[dict[str, bool]]:
    """One check, and 20 later batches of each kind. Its verdicts play no part."""
    rng, predictor = np.random.default_rng(seed), classifier.predictor
    later = [list(rng.permutation(np.array(each))) for each in (good, defects)]
    rare = rng.binomial(400, 0.1)
    folder = [later[0].pop() for _ in range(400 - rare)] + [later[1].pop() for _ in range(rare)]
    check = classifier.draw_check(folder, 1)
    certificate = check.sample.certificate(dict.fromkeys(check.paths, "good"))
    checked = Classifier(predictor.with_certificate(certificate))
    of_good, of_defects, of_dim = (_outcomes(checked, each) for each in (*later, dim))

    def is_found(*parts: tuple[list[Any], int]) -> bool:
        watch = checked.watch()
        for answers, count in parts:
            for row in rng.choice(len(answers), count, replace=False):
                watch.see(answers[row])
        return watch.drift().found

    def with_share(share: float) -> bool:
        count = rng.binomial(BATCH, share)
        return is_found((of_good, BATCH - count), (of_defects, count))

    for _ in seeds(20):
        yield {
            "the same source": with_share(0.1),
            "darker and blurred": is_found((of_dim, BATCH)),
            "three times the defects": with_share(0.3),
        }


def _outcomes(classifier: Classifier, images: list[Any]) -> list[Any]:
    """As `predict` gives them, but without the time that a detector's regions take."""
    predictor = classifier.predictor
    return list(predictor.outcomes(predictor.answer(predictor.embedder.embed(images).pool)))


def _scores(detector: Classifier, images: list[Any]) -> list[float]:
    return [each.unknown for each in _outcomes(detector, images)]


def _flags(detector: Classifier, images: list[Any]) -> list[bool]:
    return [each.decision == "flag" for each in _outcomes(detector, images)]


def _in_anomalib(peer: str, examples: list[Path], queries: list[Path]) -> list[list[float]]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, paths in (("good", examples), ("queries", queries)):
            Path(scratch, name).mkdir()
            for path in paths:
                shutil.copy(path, Path(scratch, name))
        script = Path(__file__).with_name("in_anomalib.py")
        command = [peer, script, "resnet18.a1_in1k", f"{scratch}/good", f"{scratch}/queries"]
        found = json.loads(subprocess.check_output(command).splitlines()[-1])
        return [found[f"{scratch}/queries/{each.name}"] for each in queries]


def _frame(path: Path, rng: np.random.Generator) -> Image.Image:
    image = Image.open(path).convert("RGB").rotate(rng.normal(0, 1), Image.Resampling.BILINEAR)
    margins = rng.uniform(0, 0.03, 4) * np.tile(image.size, 2)
    cropped = image.crop((*margins[:2], *(image.size - margins[2:])))
    return ImageEnhance.Brightness(cropped).enhance(rng.uniform(0.93, 1.07))


def _dimmed(path: Path) -> Image.Image:
    darker = ImageEnhance.Brightness(Image.open(path).convert("RGB")).enhance(0.75)
    return darker.filter(ImageFilter.GaussianBlur(1.2))


def _mosaic(cells: list[Path]) -> Image.Image:
    mosaic = Image.new("L", (4 * CELL, 4 * CELL))
    for place, path in enumerate(cells):
        mosaic.paste(Image.open(path).resize((CELL, CELL)), (place % 4 * CELL, place // 4 * CELL))
    return mosaic


def _means(draws: list[dict[str, Any]]) -> dict[str, float]:
    return {key: round(float(np.mean([each[key] for each in draws])), 4) for key in draws[0]}


CASES: dict[str, Callable[[Bench], Any]] = {
    each.__name__: each
    for each in (Bench.examples, Bench.bursts, Bench.maps, Bench.mosaics, Bench.drift)
}


@click.command(help=__doc__)
@click.argument("large", type=click.Path(exists=True, path_type=Path))
@folder_argument
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--masks", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--peer", default="")
@click.option("--out", type=click.Path(path_type=Path), required=True)
def main(
    large: Path, folder: Path, cases: tuple[str, ...], masks: Path, peer: str, out: Path
) -> None:
    folders = {name: (large if (large / name).exists() else folder) / name for name in GOOD}
    bench = Bench(load("builtin:photos"), folders, masks, peer)
    for case in cases or CASES:
        found = CASES[case](bench)
        report = json.loads(out.read_text()) if out.exists() else {}
        out.write_text(json.dumps(report | {case: found}, indent=1) + "\n")


if __name__ == "__main__":
    main()
