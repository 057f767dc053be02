"""The tables that come from benchmarks/results/trust.json."""

import json
from pathlib import Path

from mbtool.report.sheets import Sheet

TRUST = json.loads((Path(__file__).parents[2] / "benchmarks/results/trust.json").read_bytes())
KINDS, TEN, LARGE = ("even", "uneven", "dull"), "ten domains", ("elpv", "mini_imagenet")
SOURCES = {
    "1 to 15": "1 to 15 of each class",
    "8 to 15": "8 to 15 of each class",
    "8 to 15, with the folder": "The same, with the unlabelled folder",
    "suggested": "Suggested",
    "checked": "Suggested, then checked",
    "checked, then taught": "The same, then taught the verdicts",
}
USES = TRUST["given"] | TRUST["bound"]
DOMAINS = [x for x in USES["checked; even"] if x not in (TEN, "large sets")]


def bound() -> Sheet:
    def cell(source: str, kind: str) -> str:
        figures = USES[f"{source}; {kind}"][TEN]
        return f"{figures['over']:.0%}, {figures['accepted']:.0%}"

    rows = [[x, *(cell(key, kind) for kind in KINDS)] for key, x in SOURCES.items()]
    title = "Tasks over the limit of 10%, and the share of images accepted"
    return Sheet(title, ["labels"], list(KINDS), rows)


def domains() -> Sheet:
    def cell(source: str, domain: str) -> str:
        kinds = [USES[f"{source}; {kind}"][domain] for kind in KINDS]
        tasks = sum(each["tasks"] for each in kinds)
        over, accepted = (sum(x[key] * x["tasks"] for x in kinds) for key in ("over", "accepted"))
        return f"{over / tasks:.0%}, {accepted / tasks:.0%}"

    shown = ("1 to 15", "8 to 15", "8 to 15, with the folder", "checked", "checked, then taught")
    rows = [[x.replace("_", " "), *(cell(source, x) for source in shown)] for x in DOMAINS]
    title = "Uses over the limit, and the share of images accepted, in all kinds of folder"
    return Sheet(title, ["domain"], list(shown), rows)


def checks() -> Sheet:
    def row(kind: str) -> list[str]:
        figures, ratio = TRUST["checks"][kind], "count error against simple"
        least = min(figures[domain]["least coverage"] for domain in DOMAINS)
        return [kind, f"{least:.1%}", *(f"{figures[x][ratio]:.2f}" for x in (TEN, *LARGE))]

    columns = ["least coverage", "ten domains", "ELPV", "mini-ImageNet"]
    title = "The intervals' coverage, and the counts' error against a simple random sample's"
    return Sheet(title, ["folder"], columns, list(map(row, KINDS)))


def misses() -> Sheet:
    def row(kind: str) -> list[str]:
        figures = TRUST["misses"][kind]
        worst = max(figures[domain]["rarest missed"] for domain in DOMAINS)
        shares = (*(figures[TEN][key] for key in ("accepted", "missed", "rarest missed")), worst)
        return [kind, *(f"{each:.0%}" for each in shares)]

    columns = ["accepted", "missed of a class", "of the rarest", "in the worst domain"]
    return Sheet("With a limit of 20% on misses", ["folder"], columns, list(map(row, KINDS)))


def unlabelled() -> Sheet:
    def row(kind: str, group: str, label: str) -> list[str]:
        x = TRUST["unlabelled"][kind][group]
        gains = (f"{100 * x[f'change of {key}']:+.1f}" for key in ("accuracy", "balanced accuracy"))
        return [label, kind, f"{100 * x['accuracy']:.1f}", *gains, f"{x['change of NLL']:+.3f}"]

    groups = {TEN: "Ten domains", "elpv": "ELPV", "mini_imagenet": "mini-ImageNet"}
    rows = [row(kind, *each) for each in groups.items() for kind in KINDS]
    columns = ["accuracy % without", "accuracy", "balanced accuracy", "NLL"]
    return Sheet("What the unlabelled images change", ["data", "folder"], columns, rows)


def solar() -> Sheet:
    rows = [
        [label.capitalize(), *(f"{100 * x[key]:.1f}" for key in ("accuracy", "balanced accuracy"))]
        + [f"{x[key]:.3f}" for key in ("NLL", "ECE")]
        for label, by_data in TRUST["solar"].items()
        for x in [by_data["elpv"]]
    ]
    columns = ["accuracy %", "balanced accuracy %", "NLL", "ECE"]
    return Sheet("85% good solar cells, and 48 labels from suggest", [""], columns, rows)


def strangers() -> Sheet:
    (figures,) = (each[TEN] for each in TRUST["strangers"].values())
    rows = [
        [
            "Images of other domains called unknown",
            f"{figures['other domains called unknown']:.1%}",
        ],
        ["Images of known classes called unknown", f"{figures['members called unknown']:.1%}"],
        ["AUROC for a left-out class", f"{figures['AUROC for a left-out class']:.2f}"],
    ]
    return Sheet("Strangers, with 1 to 15 examples a class", [""], ["ten domains"], rows)
