"""The tables of single runs' scores and costs. Most files are the JSON of `mbtool eval`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mbtool.report.comparisons import score_sheets
from mbtool.report.results_table import COLUMNS, score_cell
from mbtool.report.sheets import Sheet

RESULTS = Path(__file__).parents[2] / "benchmarks/results"


def _read(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_bytes())


def _scores(name: str, title: str, labels: Sequence[str], scores: Sequence[str]) -> Sheet:
    document = _read(name)
    sampling = {result["method"] for result in document["results"] if result["samples"]}

    def label(result: dict[str, Any], key: str) -> str:
        if key == "approx" and result["method"] not in sampling:
            return ""
        return str(result[key][0] if key == "shots" else result[key] or "")

    rows = [
        [*(label(result, key) for key in labels), *(score_cell(result, key) for key in scores)]
        for result in document["references"] + document["results"]
    ]
    return Sheet(title, list(labels), [COLUMNS[key].header for key in scores], rows)


def paper_width() -> Sheet:
    scores = ["accuracy", "nll", "ece"]
    return _scores(
        "paper-preset/taml-3000", "TAML at the paper's width", ["data", "approx"], scores
    )


def paper_variables() -> Sheet:
    variables = ("omega", "gamma", "z")

    def ends(curve: list[dict[str, Any]]) -> str:
        return f"{curve[0]['mean']:.3f} and {curve[-1]['mean']:.3f}"

    def cells(data: dict[str, Any]) -> list[str]:
        changes = [
            "{:+.2f} ± {:.2f}; {:+.4f} ± {:.4f}".format(
                *(100 * each["accuracy"][key] for key in ("mean", "ci95")),
                *(each["nll"][key] for key in ("mean", "ci95")),
            )
            for each in map(data["changes_when_fixed"].get, variables)
        ]
        curves = (data[key] for key in ("class_weight_by_class_size", "step_decay_by_shots"))
        return [*map(ends, curves), f"{data['z_distance']:.2f}", *changes]

    labels = [
        "Omega: the weight of a class of 1 and of 15",
        "Gamma: the steps' decay at 1 and at 15 shots",
        "z: distance from Omniglot's, in its own deviations",
        *(f"With {name} fixed: change in accuracy; in NLL" for name in variables),
    ]
    (run,) = _read("paper-preset/taml-3000-inspected")["runs"]
    rows = [list(row) for row in zip(labels, *map(cells, run["data"]), strict=True)]
    return Sheet("TAML's three variables", [""], [each["data"] for each in run["data"]], rows)


def _all_methods(score: str) -> Sheet:
    document = _read("experiments/all-methods")
    return score_sheets(document)[document["scores"].index(score)]


def all_accuracies() -> Sheet:
    return _all_methods("accuracy")


def all_nlls() -> Sheet:
    return _all_methods("nll")


def all_eces() -> Sheet:
    return _all_methods("ece")


def tuned_regression() -> Sheet:
    scores = ["nll", "mse", "calibration_error", "coverage90"]
    return _scores("sine-line", "Tuned regression", ["method", "steps", "approx"], scores)


def tuned_mini_imagenet() -> Sheet:
    labels, scores = ["method", "shots", "approx"], ["accuracy", "nll", "ece"]
    return _scores("mini-imagenet", "Tuned methods on mini-ImageNet", labels, scores)


def against_protonet() -> Sheet:
    def cells(scores: dict[str, Any]) -> list[str]:
        accuracy, *nlls = (each["taml_minus_protonet"] for each in scores.values())
        return [
            f"{100 * scores['accuracy']['protonet']:.2f}",
            "{:+.2f} ± {:.2f}".format(*(100 * each for each in accuracy)),
            *("{:+.3f} ± {:.3f}".format(*each) for each in nlls),
        ]

    rows = [
        [data, str(seed["seed"]), *cells(seed[data])]
        for data in ("omniglot", "glyphs", "mnist")
        for seed in _read("taml-vs-protonet")["seeds"]
    ]
    numbers = ["ProtoNet's accuracy %", "accuracy", "NLL", "NLL, tempered"]
    return Sheet("TAML minus ProtoNet", ["data", "seed"], numbers, rows)


def second_order_step() -> Sheet:
    def with_quartiles(quartiles: list[float], style: str) -> str:
        low, median, high = (format(each, style) for each in quartiles)
        return f"{median} ({low}-{high})"

    rows = [
        [
            *(network, framework, with_quartiles(x["milliseconds_quartiles"], ",.0f")),
            "" if framework == "mbtool" else with_quartiles(x["ratio_quartiles"], ".2f"),
            *(f"{x['first_step_seconds']:.0f}", f"{x['peak_gigabytes']:.1f}"),
        ]
        for network in ("max-pooling", "stride 2")
        for framework, x in _read("meta-gradient")[network].items()
    ]
    numbers = ["ms", "ratio", "first step, s", "peak GB"]
    return Sheet("One training step of MAML", ["network", "framework"], numbers, rows)


def simba_costs() -> Sheet:
    rows = [
        [
            *(x["domain"], f"{x['weights'] / 1e6:.1f}", f"{x['first_step_seconds']:.0f}"),
            *(f"{x['step_seconds']:.2f}", f"{x['peak_gigabytes']:.1f}"),
        ]
        for x in _read("simba-paper-presets")
    ]
    numbers = ["million weights", "first step, s", "later steps, s", "peak GB"]
    return Sheet("One step of SImBa at its paper's sizes", ["data"], numbers, rows)


def time_budget() -> Sheet:
    rows = [[x["train"], str(x["asked"]), str(x["took"])] for x in _read("time-budget")]
    return Sheet("Whole commands, in seconds", ["mbtool train"], ["asked for", "took"], rows)


def throughput() -> Sheet:
    measured = _read("throughput")
    first = measured["time-to-accuracy"]
    _, seconds, accuracy = first["validations"][0]
    rows = [
        [
            "Validation accuracy at the first validation of train taml --steps 700",
            f"{accuracy:.1%} after {seconds:.0f} s, of {first['seconds']:.0f} s for the command",
        ]
    ]
    for preset, step in measured["steps"].items():
        ratio = step["ratio_quartiles"][1]
        rows.append(
            [f"A step of TAML against one of MAML, in {preset}", f"{ratio:.2f} times as long"]
        )
    for method, name in (("taml", "TAML"), ("simba", "SImBa")):
        naive, mc = (
            1000 / measured["evaluation"][method]["milliseconds"][x] for x in ("naive", "mc")
        )
        rates = f"{naive:.0f} naive, and {mc:.0f} with 10 MC samples"
        rows.append([f"Episodes that {name} scores in a second", rates])
    waiting = max(measured["waiting"].values())
    rows.append(["Time spent waiting for input, in the worst phase", f"{waiting:.1%}"])
    return Sheet("Training and scoring", ["what was measured", "result"], [], rows)


def scaling() -> Sheet:
    measured = _read("throughput")["scaling"]
    units = {"steps": "training steps", "episodes": "episodes", "images": "images of 84 px"}
    rows = []
    for key, unit in units.items():
        (few, small), (many, large) = measured[key].items()
        time, memory = (large[x] / small[x] for x in ("seconds", "peak_gigabytes"))
        change = f"From {int(few):,} to {int(many):,} {unit}"
        rows.append([change, f"{time:.1f}", f"{memory:.2f}", f"{large['peak_gigabytes']:.2f}"])
    numbers = ["times as long", "times the memory", "peak GB"]
    return Sheet("Ten times the work, in train, eval and prepare", ["change"], numbers, rows)


def simba_race() -> Sheet:
    def line(x: dict[str, Any]) -> list[str]:
        data, score, factor = (
            ("sine_line", "NLL", 1)
            if x["data"] == "sine_line"
            else ("features", "1-shot accuracy %", 100)
        )
        figure = f"{factor * x['mean']:.1f} ± {factor * x['ci95']:.1f}"
        return [data, x["code"], " ".join(x["set"]), score, figure]

    rows = list(map(line, _read("simba-race")))
    return Sheet("SImBa after 4,000 tasks", ["data", "code", "--set", "score"], ["result"], rows)


def variables_on_ovd() -> Sheet:
    seeds = [_read(f"paper-preset/taml-ovd-inspected-{seed}")["runs"][0] for seed in range(3)]

    def line(by_seed: Sequence[dict[str, Any]]) -> list[str]:
        def change(variable: str) -> str:
            means = (x["changes_when_fixed"][variable]["accuracy"]["mean"] for x in by_seed)
            return ", ".join(f"{100 * each:+.1f}" for each in means)

        distances = ", ".join(f"{x['z_distance']:.2f}" for x in by_seed)
        return [by_seed[0]["data"], distances, *map(change, ("z", "gamma", "omega"))]

    rows = list(map(line, zip(*(each["data"] for each in seeds), strict=True)))
    numbers = ["z's distance", *(f"points with {x} fixed" for x in ("z", "gamma", "omega"))]
    return Sheet("TAML's variables after training on OVD, for three seeds", ["data"], numbers, rows)
