"""The tables of `compare`, `reproduce` and `inspect`."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from mbtool.metrics.results import Comparison
from mbtool.report.results_table import COLUMNS, score_cell
from mbtool.report.sheets import Sheet

Record = Mapping[str, Any]
CURVES = {
    "accuracy_by_class_size": ("Accuracy by the class's images", "images of the class"),
    "accuracy_by_task_size": ("Accuracy by the task's size", "support examples"),
    "mse_by_task_size": ("MSE by the task's size", "support examples"),
    "step_decay_by_shots": ("Step decay f(gamma) by shots", "shots"),
    "class_weight_by_class_size": ("Class weight g(omega) by its images", "images of the class"),
}


def comparison_sheets(comparison: Comparison) -> list[Sheet]:
    groups, setup = comparison.groups, comparison.evaluation.results[0].setup
    keys = [key for key in COLUMNS if key in groups[0]]
    shows_paper = any(group["published_accuracy"] for group in groups)
    rows = [
        [
            *(group["data"], group["group"], group["method"]),
            group["preset"] + ", transductive" * group["transductive"],
            *(group["approx"], str(group["n_seeds"]), _time(group["train_seconds"])),
            *(_pooled_cell(group, key, group["n_seeds"]) for key in keys),
            *[_percent(group["published_accuracy"], 100)] * shows_paper,
        ]
        for data in dict.fromkeys(group["data"] for group in groups)
        for group in groups
        if group["data"] == data
    ]
    sheets = [
        Sheet(
            f"{setup.episodes} {setup.split} episodes, {setup.episode_settings}",
            ["data", "run", "method", "preset", "approx"],
            ["seeds", "training", *(COLUMNS[key].header for key in keys), *["paper"] * shows_paper],
            rows,
            [
                "± is a 95% interval: over seeds where there are several, and else over episodes.",
                *_reduced([vars(each.setup) for each in comparison.evaluation.results]),
            ],
        )
    ]
    if differences := comparison.differences:
        keys = [key for key in keys if f"{key}_ci95" in differences[0]]
        rows = [
            [each["data"], each["group"], *(_widest_cell(each, key) for key in keys)]
            for each in differences
        ]
        note = (
            "± is the wider 95% interval: paired over episodes, or over seeds if both have several."
        )
        title, headers = f"Minus {differences[0]['against']}", [COLUMNS[k].header for k in keys]
        sheets.append(Sheet(title, ["data", "run"], headers, rows, [note]))
    return sheets


def reproduction_sheets(document: Record) -> list[Sheet]:
    cells = {(cell["row"], cell["column"]): cell for cell in document["cells"]}
    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*cells, strict=True))
    keys, seeds = document["scores"], document["seeds"]
    published = {column for (_, column), cell in cells.items() if cell["published"]}

    def headers(column: str) -> list[str]:
        scores = [f"{column} {COLUMNS[key].header}" for key in keys]
        return scores + ["paper"] * (column in published)

    def numbers(cell: Record) -> list[str]:
        scores = [_pooled_cell(cell, key, seeds) for key in keys]
        return scores + [_percent(cell["published"], 1)] * (cell["column"] in published)

    body = [
        [
            row,
            *(text for column in columns for text in numbers(cells[row, column])),
            _time(max(cells[row, column]["train_seconds"] for column in columns)),
        ]
        for row in rows
    ]
    budget = f"{document['steps']} steps" if document["steps"] else _time(document["seconds"])
    over = f"{seeds} seeds" if seeds > 1 else "episodes, for one seed"
    notes = [
        f"Each run was given {budget}. {document['episodes']} {document['split']} episodes; "
        f"± is a 95% interval over {over}.",
        *document["notes"],
        *_reduced(document["results"]),
    ]
    header = [text for column in columns for text in headers(column)]
    sheets = [Sheet(document["title"], [""], [*header, "training"], body, notes)]
    if claims := [[each["text"], each["column"], each["verdict"]] for each in document["claims"]]:
        note = "Unclear: a difference lies inside its interval, or has none with one seed."
        sheets.append(Sheet("The paper's claims", ["claim", "on", "verdict"], [], claims, [note]))
    return sheets


def inspection_sheets(inspection: Record) -> Iterator[Sheet]:
    for key, (title, unit) in CURVES.items():
        if curves := curves_of(inspection, key):
            yield _curves_sheet(title, unit, curves)
    if gains := {each["data"]: each["by_class_size"] for each in inspection["accuracy_gain"]}:
        title = "Accuracy of {} minus {}".format(*(run["run"] for run in inspection["runs"]))
        yield _curves_sheet(title, "images of the class", gains)
    if norms := curves_of(inspection, "init_scale_norms"):
        rows = [[name, f"{sum(values) / len(values):.3f}"] for name, values in norms.items()]
        yield Sheet("Length of the initial weights' scale g(z)", ["run and data"], ["mean"], rows)


def curves_of(inspection: Record, key: str) -> dict[str, Any]:
    several = len(inspection["runs"]) > 1
    return {
        f"{run['run']} on " * several + data["data"] + " (OOD)" * data["ood"]: data[key]
        for run in inspection["runs"]
        for data in run["data"]
        if key in data
    }


def _curves_sheet(title: str, unit: str, curves: Mapping[str, list[Record]]) -> Sheet:
    means = [{point["size"]: f"{point['mean']:.3f}" for point in each} for each in curves.values()]
    sizes = sorted({size for each in means for size in each})
    rows = [[f"{size:.4g}", *(each.get(size, "") for each in means)] for size in sizes]
    return Sheet(title, [unit], list(curves), rows)


def _pooled_cell(scores: Record, key: str, seeds: int) -> str:
    half_width = scores.get(f"{key}_ci95" if seeds > 1 else f"{key}_episodes_ci95")
    return score_cell({key: scores[key], f"{key}_ci95": half_width}, key)


def _widest_cell(scores: Record, key: str) -> str:
    widths = [
        each for kind in ("ci95", "seeds_ci95") if (each := scores[f"{key}_{kind}"]) is not None
    ]
    return score_cell({key: scores[key], f"{key}_ci95": max(widths, default=None)}, key, "+")


def _reduced(rows: list[Record]) -> list[str]:
    notes = (f"{row['data']}: a reduced copy, {row['reduced']}." for row in rows if row["reduced"])
    return list(dict.fromkeys(notes))


def _percent(value: float | None, factor: float) -> str:
    return "" if value is None else f"{factor * value:.2f}"


def _time(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
