"""The tables that come from benchmarks/results/inspection.json."""

import json
from pathlib import Path

from mbtool.report.sheets import Sheet

RESULTS = json.loads(
    (Path(__file__).parents[2] / "benchmarks/results/inspection.json").read_bytes()
)


def _in_percent(
    title: str, labels: list[str], rows: dict[tuple[str, ...], dict[str, float]]
) -> Sheet:
    cells = [[*names, *(f"{x:.0%}" for x in figures.values())] for names, figures in rows.items()]
    return Sheet(title, labels, list(next(iter(rows.values()))), cells)


def examples() -> Sheet:
    rows: dict[tuple[str, ...], dict[str, float]] = {
        (name.replace("_", " "), count): figures
        for name, by_count in RESULTS["examples"].items()
        for count, figures in by_count.items()
    }
    notes = [
        "Covered is how often the stated interval held the share of false alarms among the other "
        "good parts, of which ultrasound has only 20 to 30.",
        "With four bursts of three frames as examples, the false alarms were "
        + ", ".join(f"{each['false alarms']:.0%}" for each in RESULTS["bursts"].values())
        + " on the four sets.",
    ]
    return _in_percent("At the usual cut-off", ["parts", "examples"], rows)._replace(notes=notes)


def maps() -> Sheet:
    rows = [
        [name, f"{x['AUROC']:.3f}", f"{x['peak in mask']:.0%}"]
        for name, x in RESULTS["maps"].items()
    ]
    return Sheet("Magnetic tiles", [""], ["AUROC", "peak inside the defect's mask"], rows)


def mosaics() -> Sheet:
    rows = [[name, f"{auroc:.3f}"] for name, auroc in RESULTS["mosaics"].items()]
    return Sheet("Mosaics of 1,200 px", ["judged by"], ["AUROC"], rows)


def drift() -> Sheet:
    rows: dict[tuple[str, ...], dict[str, float]] = {(x,): y for x, y in RESULTS["drift"].items()}
    return _in_percent("Batches that raise an alarm", [""], rows)
