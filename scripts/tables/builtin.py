"""The tables of the built-in runs' accuracy and speed."""

import json
from pathlib import Path
from typing import Any

from mbtool.report.sheets import Sheet

RESULTS = Path(__file__).parents[2] / "benchmarks/results"
PHOTO_RUNS = ("photos", "photos-large")


def _read(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_bytes())


def photos() -> Sheet:
    heads = {"logistic": "Logistic regression", "lda": "LDA", "centroid": "Nearest centroid"}
    rows = []
    for run in PHOTO_RUNS:
        labels = {"ours": f"builtin:{run}"} | {k: f"{x} on its features" for k, x in heads.items()}
        for head, label in labels.items():
            accuracy, nll, ece = (_read(run)["heads"][head][x] for x in ("accuracy", "nll", "ece"))
            rows.append([label, f"{100 * accuracy:.1f}", f"{nll:.3f}", f"{ece:.3f}"])
    numbers, own_rows = ["accuracy %", "NLL", "ECE"], {(0, 0), (len(rows) // 2, 0)}
    return Sheet("Means over the ten domains", [""], numbers, rows, bold=own_rows)


def photo_domains() -> Sheet:
    # Each domain has its accuracy, NLL and ECE in one text.
    runs = [_read(run)["heads"]["ours"]["domains"] for run in PHOTO_RUNS]
    rows = [
        [domain.replace("_", " "), *(f"{100 * float(run[domain].split()[0]):.1f}" for run in runs)]
        for domain in runs[0]
    ]
    return Sheet("Accuracy in each domain, in %", ["domain"], list(PHOTO_RUNS), rows)


def bayesian_parts() -> Sheet:
    parts = {
        "ours - constant-z": "z inferred for each task, against the best constant z",
        "mc - naive": "MC against naive",
    }

    def cells(paired: dict[str, list[float]]) -> list[str]:
        points = (100 * each for each in paired["accuracy"])
        return ["{:+.2f} ± {:.2f}".format(*points), "{:+.4f} ± {:.4f}".format(*paired["nll"])]

    rows = [
        [label, run, *cells(_read(run)["paired"][key])]
        for key, label in parts.items()
        for run in PHOTO_RUNS
    ]
    return Sheet("What the Bayesian parts add", ["", "run"], ["points of accuracy", "NLL"], rows)


def lone_class() -> Sheet:
    rows = [
        [*case.split()[:2], large, *(f"{share:.0%}" for share in figures[key].values())]
        for case, figures in _read("lone-class").items()
        for key, large in (("one rival", "1"), ("all rivals", "2"))
    ]
    numbers = ["large classes", "its coverage", "their sets that hold it"]
    return Sheet("A class of one image", ["run", "data"], numbers, rows)


def characters() -> Sheet:
    def row(name: str, figures: dict[str, Any]) -> list[str]:
        heads = dict(figures["heads"])
        ours = heads.pop("predict")
        lead, half_width = min(each["predict_ahead_by"] for each in heads.values())
        return [
            name.removesuffix(":test"),
            f"{100 * ours['accuracy']:.1f}",
            f"{100 * lead:.1f} ± {100 * half_width:.1f}",
            *(f"{ours['nll']:.2f}", f"{ours['ece']:.3f}", f"{figures['coverage']:.2f}"),
            f"{figures['auroc']['unknown']:.3f}",
        ]

    numbers = ["accuracy %", "lead over the rival", "NLL", "ECE", "coverage", "AUROC"]
    rows = [row(*each) for each in _read("predict-characters")["sets"].items()]
    return Sheet("builtin:characters", ["data"], numbers, rows)


def speed() -> Sheet:
    measured = _read("predict-speed")
    jobs = {
        "1,000 new photographs": measured["new"]["mbtool"],
        "The encoder alone, on those": measured["new"]["encoder alone"],
        "100 labelled and 1,000 other photographs, all cached": measured["cached"]["mbtool"],
        "A saved classifier, and one new photograph": measured["saved"]["mbtool"],
        "A label on a page of 10,000, until its cards have new guesses": measured["page"]["mbtool"],
    }
    rows = [
        [job, f"{x['seconds']:.2f}", f"{x['peak_gigabytes']:.2f}" if "peak_gigabytes" in x else ""]
        for job, x in jobs.items()
    ]
    return Sheet("Time and memory", ["job"], ["seconds", "peak GB"], rows)


def serving() -> Sheet:
    measured = _read("serve-load")
    speeds = [f"{measured[key]:.1f}" for key in ("command", "server")]
    sizes = [str(measured["megabytes_each_minute"][at]) for at in (0, -1)]
    numbers = ["predict, images a second", "serve", "its MB after one minute", "after ten"]
    return Sheet("The server under load", [], numbers, [[*speeds, *sizes]])


def precision() -> Sheet:
    rows = [
        [
            "float32" if pair.startswith("float32") else pair,
            pair.removeprefix("float32 "),
            f"{100 * figures['accuracy']:.2f}",
            f"{figures['labels_changed']:.1%}",
        ]
        for pair, figures in _read("precision").items()
    ]
    numbers = ["accuracy %", "labels that change"]
    return Sheet("The encoder's precision", ["examples", "queries"], numbers, rows)


def large_folder() -> Sheet:
    measured = _read("large-folder")
    sizes = [f"{measured[key]:.1f}" for key in ("peak_gigabytes", "cache_gigabytes")]
    return Sheet(
        "A large folder on the page",
        [],
        ["images", "peak GB", "cache GB"],
        [[f"{measured['images']:,}", *sizes]],
    )


def messy_characters() -> Sheet:
    sets = _read("messy-characters")
    forms = [form for form in sets["hebrew"] if form != "queries"]
    rows = [[name, *(f"{100 * x[form]:.1f}" for form in forms)] for name, x in sets.items()]
    return Sheet("Accuracy in %, from five examples a class", ["letters"], forms, rows)


def decisions() -> Sheet:
    measured = _read("decisions")
    sets, bursts, suspects, suggesting = (each["all"] for each in measured.values())
    lone = "coverage of a class of 1 against 30"
    worst = min(domain[lone] for domain in measured["sets"].values())
    shares = {
        "Coverage": sets["coverage"],
        "Coverage of classes with 1 to 3 images": sets["coverage of classes of 1 to 3"],
        "Coverage of a class of one image, against 30 of each other": sets[lone],
        "The same, in the worst domain": worst,
        "Distinct photographs that are taken for near-duplicates": sets["false near-duplicates"],
        "With bursts: leave-one-out accuracy": bursts["leave-one-out accuracy"],
        "With bursts: true accuracy": bursts["true accuracy"],
        "With bursts: coverage": bursts["coverage"],
        "Suspects that are wrong labels": suspects["precision"],
        "Wrong labels that are suspects": suspects["recall"],
    } | {
        f"Errors left after suggest, as a share of random labelling's, at {count} labels a class": (
            suggesting[f"errors against random at {count}"]
        )
        for count in (2, 8)
    }
    rows = [[name, f"{share:.0%}"] for name, share in shares.items()]
    rows.insert(1, ["Classes in a set, on average", f"{sets['set size']:.1f}"])
    return Sheet("Sets, suspects and suggestions", ["what was measured"], ["result"], rows)


def exports() -> Sheet:
    cases, precisions = _read("exports")["cases"], ("float32", "bfloat16")

    def row(style: str) -> list[str]:
        differences = (
            max(x[style]["largest_difference"] for x in cases if x["precision"] == each)
            for each in precisions
        )
        memory = max(x[style]["peak_gigabytes"] for x in cases)
        return [style, f"{memory:.1f}", *(f"{each:.4f}" for each in differences)]

    rows = list(map(row, ("savedmodel", "tflite", "tflite --half", "onnx")))
    numbers = ["peak GB", *(f"difference from {each}" for each in precisions)]
    return Sheet("Exports of builtin:photos", ["format"], numbers, rows)


def half_precision() -> Sheet:
    (measured,) = _read("half-precision")
    files = {weights: measured[weights] for weights in ("float32", "float16")}
    rows = [
        [weights, f"{x['megabytes']:.0f}", f"{100 * x['accuracy']:.1f}", f"{x['nll']:.4f}"]
        for weights, x in files.items()
    ]
    changes = (
        f"Of {measured['queries']} labels, {measured['labels_changed']} changed, and no "
        f"probability by more than {measured['largest_change_of_a_probability']:.4f}."
    )
    numbers = ["MB", "accuracy %", "NLL"]
    return Sheet("A classifier as a TFLite file", ["weights"], numbers, rows, [changes])
