"""The tables that come from benchmarks/results/jobs.json."""

import json
from pathlib import Path
from statistics import mean

from mbtool.report.sheets import Sheet

JOBS = json.loads((Path(__file__).parents[2] / "benchmarks/results/jobs.json").read_bytes())
LARGE, LIMITS = ("waste", "aerial", "seedlings", "elpv"), ("0.1", "0.05")
SMALL = [name for name in JOBS if name.startswith("small")]
ROWS = {name: [name] for name in LARGE} | {
    "The mean of those four": list(LARGE),
    "elpv, with 85% good": ["dull elpv"],
    "magnetic tiles": ["tiles"],
    "The mean of the ten small domains": SMALL,
}


def _mean(names: list[str], part: str, key: str) -> float:
    return float(mean(mean(order[part][key] for order in JOBS[name]) for name in names))


def work() -> Sheet:
    def cells(names: list[str], limit: str) -> list[str]:
        others = (_mean(names, each, limit) for each in ("suggest", "random"))
        return [f"{each:.0%}" for each in (_mean(names, limit, "work"), *others)]

    rows = [[row, *cells(names, "0.1"), *cells(names, "0.05")] for row, names in ROWS.items()]
    numbers = [text for limit in LIMITS for text in (f"job, at {limit}", "suggest", "random")]
    return Sheet("The share of the folder that is judged", ["folder"], numbers, rows)


def promise() -> Sheet:
    def row(name: str) -> list[str]:
        jobs = sum(order["0.1"]["jobs"] for order in JOBS[name])
        keys = ("over", "missed over", "first forecast near", "forecasts near")
        pairs = (", ".join(f"{_mean([name], x, key):.0%}" for x in LIMITS) for key in keys)
        return [name.replace("_", " "), str(jobs), *pairs]

    numbers = ["jobs", "over the limit", "over a fifth of the rare missed"]
    numbers += ["forecast within 1.5, at a third", "and from then on"]
    return Sheet("Jobs at limits of 0.1 and 0.05", ["folder"], numbers, list(map(row, JOBS)))
