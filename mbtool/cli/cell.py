"""Trains one of several runs, and perhaps scores it, in a process of its own.

TensorFlow never frees a graph's memory, so a single process would grow with every run.
"""

import os
import pickle
import signal
import subprocess
import sys
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, CommonOptions, common_options
from mbtool.process import runtime

if TYPE_CHECKING:
    from mbtool.evaluation.plan import EvalOptions
    from mbtool.training.launch import TrainOptions
    from mbtool.workspace import Workspace


def in_own_process(
    workspace: "Workspace", training: "TrainOptions", scoring: "EvalOptions | None" = None
) -> None:
    """Train and score in a child process.

    If the child fails, it prints its own error, and this process exits with the same code.
    """
    common = CommonOptions.current()
    switches = {"--quiet": common.quiet, "--debug": common.debug}
    switches |= {"--deterministic": common.deterministic, "--allow-code": workspace.allow_code}
    flags = [f"--workspace={workspace.root}", f"--device={common.device}"]
    flags += [switch for switch, is_on in switches.items() if is_on]
    program = [sys.executable, "-P", "-m", __name__, *flags]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(program, stdin=subprocess.PIPE, env=environment) as process:
        assert process.stdin
        pickle.dump((training, scoring), process.stdin)
        process.stdin.flush()
        try:
            code = process.wait()
        except (KeyboardInterrupt, SystemExit):
            process.terminate()
            process.wait()  # lets the child save its checkpoint
            raise
    if code:
        sys.exit(code if code > 0 else 128 - code)


def train_and_score(
    workspace: "Workspace", training: "TrainOptions", scoring: "EvalOptions | None" = None
) -> None:
    from mbtool.evaluation.evaluate import evaluate
    from mbtool.training.launch import train

    run = train(workspace, training)
    if run and scoring:
        evaluate(workspace, [run], scoring)


@click.command(cls=Command)
@common_options
def command(workspace: "Workspace") -> None:
    # The parent gets Ctrl+C too, and then stops this process with SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    training, scoring = pickle.load(sys.stdin.buffer)
    runtime.end_with_parent()  # an orphan would go on training, and keep the run locked
    train_and_score(workspace, training, scoring)


if __name__ == "__main__":
    command()
