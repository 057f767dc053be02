"""The tables of one class, of unusual patches, and of the search for the rare."""

import json
from pathlib import Path
from statistics import mean
from typing import Any

from mbtool.report.sheets import Sheet

RESULTS = Path(__file__).parents[2] / "benchmarks/results"
LARGE = {"elpv": "ELPV", "mini_imagenet": "mini-ImageNet"}


def _read(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_bytes())


def _mean(domains: list[dict[str, float]]) -> dict[str, float]:
    return {key: mean(each[key] for each in domains) for key in domains[0]}


def one_class() -> Sheet:
    rows = [
        [name.replace("_", " "), *(f"{x:.3f}" for x in aurocs), f"{good:.0%}", f"{others:.0%}"]
        for name, figures in _read("rare")["one_class"].items()
        for *aurocs, good, others in [figures.values()]
    ]
    numbers = ["AUROC", "without patches", "good called unknown", "others called unknown"]
    return Sheet("From ten good examples", ["domain"], numbers, rows)


def beside_patchcore() -> Sheet:
    measured = _read("one-class")
    names = {"mbtool": "builtin:photos", "resnet18.a1_in1k": "PatchCore, on ResNet-18"}
    rows = [
        [label, f"{measured[key]['auroc']:.3f}", f"{measured[key]['seconds']:.0f}"]
        for key, label in names.items()
    ]
    aurocs = measured["mbtool"]["aurocs"]
    note = (
        f"Over {len(aurocs)} draws of the examples, mbtool's AUROC runs from {min(aurocs):.3f} to "
        f"{max(aurocs):.3f}."
    )
    return Sheet("ELPV's 2,223 cells", [""], ["AUROC", "seconds"], rows, [note])


def blocks() -> Sheet:
    own = _read("photos")["heads"]["ours"]["domains"]
    gains = {
        name.replace("_", " "): {
            "examples": float(own[name].split()[0]) - each["without"],
            "folder": each["with the folder's bank"] - each["without"],
        }
        for name, each in _read("rare")["blocks"].items()
    }
    first, second, *_, last = sorted(gains, key=lambda name: -gains[name]["examples"])
    shown = {name: gains[name] for name in (first, second)}
    shown |= {f"{last}, which gains least": gains[last], "All ten": _mean(list(gains.values()))}
    rows = [[name, *(f"{100 * x:+.1f}" for x in each.values())] for name, each in shown.items()]
    numbers = ["bank from the examples", "bank from the folder"]
    return Sheet("Points of accuracy that the unusual patches add", ["domain"], numbers, rows)


def seeking() -> Sheet:
    measured = _read("rare")["seeking"]
    sets = {label: measured.pop(name) for name, label in LARGE.items()}
    sets["Ten domains, 12 picks of 47 images"] = _mean(list(measured.values()))
    rows = [[name, *(f"{x:.1f}" for x in each.values())] for name, each in sets.items()]
    numbers = ["rare picks", "if all at once", "by chance", "labels until every class", "by chance"]
    return Sheet("48 picks from a dull folder", ["data"], numbers, rows)


def none_of_these() -> Sheet:
    means = _mean(list(_read("rare")["none_of_these"].values()))
    kinds = {"like them": "Of the unnamed class", "named": "Of the named classes"}
    rows = [
        [label, *(f"{means[f'{key}, {when}']:.0%}" for when in ("before", "after"))]
        for key, label in kinds.items()
    ]
    return Sheet("Images called unknown", [""], ["with no marks", "with three"], rows)
