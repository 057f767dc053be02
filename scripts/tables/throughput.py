"""The tables of training's and evaluation's speed, from benchmarks/throughput.py."""

import json
from pathlib import Path

from mbtool.report.sheets import Sheet

MEASURED = json.loads(
    (Path(__file__).parents[2] / "benchmarks/results/throughput.json").read_bytes()
)


def costs() -> Sheet:
    first = MEASURED["time-to-accuracy"]
    _, seconds, accuracy = first["validations"][0]
    rows = [
        [
            "Validation accuracy at the first validation of train taml --steps 700",
            f"{accuracy:.1%} after {seconds:.0f} s, of {first['seconds']:.0f} s for the command",
        ]
    ]
    for preset, step in MEASURED["steps"].items():
        ratio = step["ratio_quartiles"][1]
        rows.append(
            [f"A step of TAML against one of MAML, in {preset}", f"{ratio:.2f} times as long"]
        )
    for method, name in (("taml", "TAML"), ("simba", "SImBa")):
        naive, mc = (
            1000 / MEASURED["evaluation"][method]["milliseconds"][x] for x in ("naive", "mc")
        )
        rates = f"{naive:.0f} naive, and {mc:.0f} with 10 MC samples"
        rows.append([f"Episodes that {name} scores in a second", rates])
    waiting = max(MEASURED["waiting"].values())
    rows.append(["Time spent waiting for input, in the worst phase", f"{waiting:.1%}"])
    return Sheet("Training and scoring", ["what was measured", "result"], [], rows)


def scaling() -> Sheet:
    units = {"steps": "training steps", "episodes": "episodes", "images": "images of 84 px"}
    rows = []
    for key, unit in units.items():
        (few, small), (many, large) = MEASURED["scaling"][key].items()
        time, memory = (large[x] / small[x] for x in ("seconds", "peak_gigabytes"))
        change = f"From {int(few):,} to {int(many):,} {unit}"
        rows.append([change, f"{time:.1f}", f"{memory:.2f}", f"{large['peak_gigabytes']:.2f}"])
    numbers = ["times as long", "times the memory", "peak GB"]
    return Sheet("Ten times the work, in train, eval and prepare", ["change"], numbers, rows)
