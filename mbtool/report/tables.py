"""Results and the workspace's contents, as Rich tables."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table

from mbtool.episode import EpisodeSettings
from mbtool.metrics.calibration import FEWEST_FOR_MCE
from mbtool.metrics.results import Evaluation, McMinusNaive, Result

Description = Mapping[str, Any]


def evaluation_report(evaluation: Evaluation) -> RenderableType:
    parts: list[RenderableType] = []
    for run, results in itertools.groupby(evaluation.results, key=lambda result: result.run):
        differences = {each.data: each for each in evaluation.mc_minus_naive if each.run == run}
        parts += [_run_report(list(results), differences), ""]
    bins = evaluation.results[0].bins
    reduced = {
        f"{row.data}: a reduced copy, {row.reduced}." for row in evaluation.results if row.reduced
    }
    return Group(
        *parts,
        *sorted(reduced),
        "± is a 95% interval over episodes; differences are paired.",
        f"ECE and MCE use {bins} bins; MCE leaves out bins of fewer than {FEWEST_FOR_MCE} queries.",
    )


def _run_report(results: list[Result], differences: Mapping[str, McMinusNaive]) -> RenderableType:
    table = _table(["data", "approx"], ["accuracy %", "NLL", "ECE", "MCE"])
    for data, rows in itertools.groupby(results, key=lambda result: result.data):
        for index, row in enumerate(rows):
            table.add_row(
                "" if index else data_label(row),
                f"mc ({row.samples})" if row.samples else "naive",
                f"{100 * row.accuracy:.2f}" + _plus_minus(row.accuracy_ci95, ".2f", 100),
                f"{row.nll:.4f}",
                f"{row.ece:.4f}",
                "-" if row.mce is None else f"{row.mce:.3f}",
            )
        if paired := differences.get(data):
            table.add_row(
                "",
                "mc - naive",
                f"{100 * paired.accuracy:+.2f}" + _plus_minus(paired.accuracy_ci95, ".2f", 100),
                f"{paired.nll:+.4f}" + _plus_minus(paired.nll_ci95, ".4f"),
            )
    first = results[0]
    recipe = f"{first.method}, {first.preset}" + (", transductive" if first.transductive else "")
    episodes = EpisodeSettings(first.ways, first.shots, first.queries)
    return Group(f"{first.run} ({recipe}): {first.episodes} episodes, {episodes}", table)


def data_label(result: Result) -> str:
    notes = [
        result.split,
        *(["OOD"] if result.ood else []),
        *(["reduced"] if result.reduced else []),
    ]
    return f"{result.data} ({', '.join(notes)})"


def datasets_table(datasets: Iterable[Description]) -> Table:
    table = _table(["data set", "default episodes"], ["images", "size", "train/val/test classes"])
    for data in datasets:
        table.add_row(
            data["name"] + (f" (reduced: {data['reduced']})" if data["reduced"] else ""),
            str(data["episodes"]),
            f"{data['images']:,}",
            f"{data['size']}x{data['size']}x{data['channels']}",
            "/".join(str(count) for count in data["classes"].values()),
        )
    return table


def runs_table(runs: Iterable[Description]) -> Table:
    table = _table(["run", "method", "preset", "data"], ["steps", "time", "validation"])
    for run in runs:
        accuracy = run["validation_accuracy"]
        table.add_row(
            *(run[key] for key in ("name", "method", "preset", "data")),
            f"{run['steps_done']}/{run['steps']}",
            str(timedelta(seconds=round(run["seconds"]))),
            "-" if accuracy is None else f"{accuracy:.2%}",
        )
    return table


def workspace_report(listing: Description) -> RenderableType:
    return Group(
        f"Workspace: {listing['workspace']}\n",
        datasets_table(listing["data"]) if listing["data"] else "No data set is prepared.",
        "",
        runs_table(listing["runs"]) if listing["runs"] else "No run is trained.",
        "",
        f"To prepare: {', '.join(listing['sources'])}, or a TensorFlow Datasets image set.",
        f"To train: {', '.join(listing['methods'])}.",
    )


def _table(text_columns: Sequence[str], number_columns: Sequence[str]) -> Table:
    return Table(
        *(Column(header, overflow="fold") for header in text_columns),
        *(Column(header, justify="right", overflow="fold") for header in number_columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )


def _plus_minus(half_width: float | None, style: str, factor: float = 1) -> str:
    return "" if half_width is None else f" ± {factor * half_width:{style}}"
