"""The workspace's contents, and `doctor`'s findings, for a terminal."""

import statistics
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table

from mbtool.evaluation.results import method_label
from mbtool.process.progress import duration
from mbtool.report.console import printable
from mbtool.report.sheets import Sheet

Description = Mapping[str, Any]


def datasets_table(datasets: Iterable[Description]) -> Sheet:
    def row(data: Description) -> list[str]:
        size = "{size}x{size}x{channels}" if data["kind"] == "images" else "{channels}"
        return [
            data["name"] + (f" (reduced: {data['reduced']})" if data["reduced"] else ""),
            str(data["episodes"]),
            f"{data['images']:,}",
            size.format_map(data),
            "/".join(str(count) for count in data["classes"].values()),
        ]

    numbers = ["examples", "size", "train/val/test classes"]
    return Sheet("", ["data set", "default episodes"], numbers, list(map(row, datasets)))


def prepared_report(data: Description) -> RenderableType:
    if not (intake := data["intake"]):
        return datasets_table([data])
    counts = sorted(intake.counts.values())
    return Group(
        datasets_table([data]),
        "",
        f"Images per class: {counts[0]} to {counts[-1]}, median {statistics.median(counts):g}.",
        f"Duplicates left out: {len(intake.duplicates)}. "
        f"Images with several labels: {len(intake.conflicts)}. "
        f"Files skipped: {len(intake.skipped)}.",
    )


def runs_table(runs: Iterable[Description]) -> Sheet:
    def row(run: Description) -> list[str]:
        accuracy, nll = run["validation_accuracy"], run["validation_nll"]
        training = [run["data"], f"{run['steps_done']}/{run['steps']}", duration(run["seconds"])]
        return [
            *(run["name"], method_label(run["method"], run["layered"]), run["preset"]),
            *(["(saved classifier)", "-", "-"] if run["saved_classifier"] else training),
            "-" if accuracy is None else f"{accuracy:.2%}",
            "-" if nll is None else f"{nll:.4g}",
        ]

    numbers = ["steps", "time", "val accuracy", "val NLL"]
    return Sheet("", ["run", "method", "preset", "data"], numbers, list(map(row, runs)))


def workspace_report(listing: Description) -> RenderableType:
    return Group(
        f"Workspace: {listing['workspace']}\n",
        datasets_table(listing["data"]) if listing["data"] else "No data set is prepared.",
        "",
        runs_table(listing["runs"]) if listing["runs"] else "No run is trained.",
        *(
            printable(
                f"{run['name']}: " + ", ".join(f"{c} ({n})" for c, n in run["classes"].items())
            )
            for run in listing["runs"]
            if run["classes"]
        ),
        "",
        f"To prepare: {', '.join(listing['sources'])}, or a TensorFlow Datasets image set.",
        f"Ready to predict: {', '.join(listing['builtin'])}.",
        f"To train: {', '.join(listing['methods'])}.",
        f"To reproduce: {', '.join(listing['experiments'])}.",
    )


def checkup_report(findings: Mapping[str, Any]) -> RenderableType:
    rows = findings["versions"] | {
        "platform": f"{findings['platform']}, {findings['cores']} cores",
        "workspace": findings["workspace"],
        "GPUs": ", ".join(findings["gpus"]) or f"None. {findings['why_no_gpu']}",
    }
    for check in findings["checks"]:
        verdict = "agrees" if check.passed else "DISAGREES"
        rows[check.name] = check.failure or (
            f"The {findings['device']} {verdict} with the CPU's plain graph "
            f"(relative error {check.error:.1e})"
        )
    table = Table.grid(padding=(0, 2))
    for name, value in rows.items():
        table.add_row(name, printable(value))
    return table
