"""The tables of `inspect`."""

from collections.abc import Iterator, Mapping
from typing import Any

from mbtool.report.sheets import Record, Sheet

CURVES = {
    "accuracy_by_class_size": ("Accuracy by the class's size", "images of the class"),
    "accuracy_by_task_size": ("Accuracy by the task's size", "support examples"),
    "mse_by_task_size": ("MSE by the task's size", "support examples"),
    "step_decay_by_shots": ("Step decay f(gamma) by shots", "shots"),
    "class_weight_by_class_size": ("Class weight g(omega) by class size", "images of the class"),
}


def inspection_sheets(inspection: Record) -> Iterator[Sheet]:
    for key, (title, unit) in CURVES.items():
        if curves := curves_of(inspection, key):
            yield _curves_sheet(title, unit, curves)
    if gains := {each["data"]: each["by_class_size"] for each in inspection["accuracy_gain"]}:
        title = "Accuracy of {} minus {}".format(*(run["run"] for run in inspection["runs"]))
        yield _curves_sheet(title, "images of the class", gains)
    if norms := curves_of(inspection, "init_scale_norms"):
        distances = curves_of(inspection, "z_distance")
        rows = [[x, f"{sum(y) / len(y):.3f}", f"{distances[x]:.2f}"] for x, y in norms.items()]
        columns = ["mean length of g(z)", "distance"]
        note = (
            "The distance is between this data set's mean z and the first one's, in standard "
            "deviations of z's posterior."
        )
        yield Sheet("The scale of the initial weights", ["run and data"], columns, rows, [note])
    if changes := curves_of(inspection, "changes_when_fixed"):
        yield _fixing_sheet(changes)


def curves_of(inspection: Record, key: str) -> dict[str, Any]:
    def label(run: Record, data: Record) -> str:
        name = f"{data['data']} (OOD)" if data["ood"] else data["data"]
        return f"{run['run']} on {name}" if len(inspection["runs"]) > 1 else name

    return {
        label(run, data): data[key]
        for run in inspection["runs"]
        for data in run["data"]
        if key in data
    }


def _curves_sheet(title: str, unit: str, curves: Mapping[str, list[Record]]) -> Sheet:
    means = [{point["size"]: f"{point['mean']:.3f}" for point in each} for each in curves.values()]
    sizes = sorted({size for each in means for size in each})
    rows = [[f"{size:.4g}", *(each.get(size, "") for each in means)] for size in sizes]
    return Sheet(title, [unit], list(curves), rows)


def _fixing_sheet(changes: Mapping[str, Mapping[str, Record]]) -> Sheet:
    def signed(change: Record, scale: int, digits: int) -> str:
        width = "" if change["ci95"] is None else f" ± {scale * change['ci95']:.{digits}f}"
        return f"{scale * change['mean']:+.{digits}f}{width}"

    rows = [
        [name, variable, signed(each["accuracy"], 100, 2), signed(each["nll"], 1, 4)]
        for name, by_variable in changes.items()
        for variable, each in by_variable.items()
    ]
    title, keys = "What changes if a variable is fixed at its average", ["run and data", "variable"]
    note = (
        "A variable helps if fixing it lowers the accuracy or raises the NLL. Both are measured "
        "with naive prediction, which uses the posterior's mean."
    )
    return Sheet(title, keys, ["points of accuracy", "NLL"], rows, [note])
