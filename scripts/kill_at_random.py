"""SIGKILL each command at seeded moments, run it again, and check that it ends as if unbroken.

python scripts/kill_at_random.py [prepare] [train] [eval] [reproduce] --moments 30

A moment is a little after one of the command's changes to the workspace, where harm can be done.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import h5py

LONGEST_DELAY = 0.05  # seconds
CHILD = """
import atexit, itertools, os, sys, threading
from mbtool.cli import cell, main
cell.in_own_process = cell.train_and_score  # so that the changes of `reproduce` are seen here
fatal, delay, workspace = int(sys.argv.pop(1)), float(sys.argv.pop(1)), sys.argv[2]
changes = itertools.count()

def watch(event, arguments):
    if event in ("os.rename", "os.mkdir") and str(arguments[0]).startswith(workspace):
        if next(changes) == fatal:
            threading.Timer(delay, os.kill, (os.getpid(), 9)).start()

sys.addaudithook(watch)
atexit.register(lambda: print(next(changes), file=sys.stderr))
main()
"""
SETTINGS = """
network.blocks = [{channels = 4, stride = 2}]
warm_start.ways = 4
inner.steps = 1
training = {validation_episodes = 2, validations_per_phase = 2, shifted_tasks = false}
"""
EXPERIMENT = f"""
title = "Small"
time = "1m"
data = "glyphs"
episodes = 3
columns = [{{label = "glyphs"}}]
rows = [{{label = "ProtoNet", method = "protonet"}}]
[set]{SETTINGS}"""
# Each starts from the workspace that the one before leaves.
COMMANDS = {
    "prepare": "prepare glyphs --size 12",
    "train": "train maml --name kept --config settings.toml --steps 8 --resume",
    "eval": "eval kept --episodes 3 --json",
    "reproduce": "reproduce experiment.toml --steps 4",
}


def mbtool(
    workspace: Path, command: str, fatal: int = -1, delay: float = 0
) -> subprocess.CompletedProcess[str]:
    arguments = [CHILD, str(fatal), str(delay), "--workspace", workspace, *command.split()]
    process = subprocess.run(
        [sys.executable, "-c", *arguments], cwd=workspace.parent, capture_output=True, text=True
    )
    if process.returncode and fatal < 0:
        raise click.ClickException(f"`mbtool {command}` failed: {process.stderr}")
    return process


def contents(workspace: Path) -> dict[str, bytes]:
    """Every stored array, bit for bit. Not the history, which holds times."""
    arrays = {}
    for path in workspace.glob("*/[!.]*/**/[!.]*.h5"):
        with h5py.File(path) as file:
            file.visit((names := []).append)
            for name in names:
                if isinstance(file[name], h5py.Dataset) and file[name].dtype.kind in "fiu":
                    owner = path.relative_to(workspace).parent
                    kind = "predictions" if owner.name == "predictions" else path.name
                    if not name.startswith("optimisers/warm-start"):  # unused once that is over
                        arrays[f"{owner}/{kind}/{name}"] = file[name][()].tobytes()
    return arrays


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(COMMANDS)))
@click.option("--moments", default=30)
@click.option("--seed", default=0)
def main(names: tuple[str, ...], moments: int, seed: int) -> None:
    rng, wanted, killed = random.Random(seed), set(names or COMMANDS), {}
    with tempfile.TemporaryDirectory() as scratch:
        before, unbroken, broken = (Path(scratch, each) for each in ("before", "after", "broken"))
        Path(scratch, "settings.toml").write_text(SETTINGS)
        Path(scratch, "experiment.toml").write_text(EXPERIMENT)
        unbroken.mkdir()
        for name, command in COMMANDS.items():
            if wanted <= killed.keys():
                break
            shutil.copytree(unbroken, before, dirs_exist_ok=True)
            changes = int(mbtool(unbroken, command).stderr.split()[-1])
            for _ in range(moments if name in wanted else 0):
                shutil.rmtree(broken, ignore_errors=True)
                shutil.copytree(before, broken)
                moment = rng.randrange(changes), LONGEST_DELAY * rng.random() ** 2
                died = mbtool(broken, command, *moment).returncode == -9
                mbtool(broken, command)
                if contents(broken) != contents(unbroken):
                    raise click.ClickException(f"`{name}`, killed at {moment}, ended otherwise.")
                killed[name] = killed.get(name, 0) + (1 if died else 0)
    click.echo(json.dumps({"killed and recovered": killed}))


if __name__ == "__main__":
    main()
