"""How near does `train --time` come to its time? Prints JSON. It needs a quiet machine.

python benchmarks/time_budget.py 90 "taml --data omniglot" "simba --data sine_line"
"""

import json
import shlex
import subprocess
import sys
import time

import click


@click.command(help=__doc__)
@click.argument("seconds", type=int)
@click.argument("arguments", nargs=-1)
def main(seconds: int, arguments: tuple[str, ...]) -> None:
    rows = []
    for each in arguments:
        command = [sys.executable, "-m", "mbtool", "train", *shlex.split(each)]
        started = time.monotonic()
        subprocess.run([*command, "--time", f"{seconds}s"], check=True, stdout=sys.stderr)
        rows.append({"train": each, "asked": seconds, "took": round(time.monotonic() - started, 1)})
    click.echo(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
