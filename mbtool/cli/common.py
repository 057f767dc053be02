"""What every command shares: the workspace, messages on stderr, and exit codes."""

import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from mbtool.errors import MbtoolError
from mbtool.process import runtime
from mbtool.process.devices import parse_devices
from mbtool.process.stopping import ending_on_signals

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def combined(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def keep(context: click.Context, option: click.Parameter, value: Any) -> None:
    """Keep an option's value in `context.meta`, which a group shares with its commands.

    An option of both may therefore stand before the command's name or after it.
    """
    if value:
        context.meta[str(option.name)] = value


common_options = combined(
    click.option(
        "--workspace",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        expose_value=False,
        callback=keep,
        help="The folder that holds data sets and runs.  "
        "[default: $MBTOOL_WORKSPACE, else ./mbtool-work]",
    ),
    click.option(
        "--device",
        metavar="NAME",
        envvar="MBTOOL_DEVICE",
        expose_value=False,
        callback=keep,
        help="Where to compute: cpu, gpu or gpu:1. To train on several GPUs, give gpu:0,1 or "
        "gpu:all.  [default: a GPU, if there is one]",
    ),
    click.option(
        "--deterministic",
        is_flag=True,
        envvar="MBTOOL_DETERMINISTIC",
        expose_value=False,
        callback=keep,
        help="Make a GPU repeat its results exactly, which is slower. A CPU always does.",
    ),
    click.option(
        "--allow-code",
        is_flag=True,
        expose_value=False,
        callback=keep,
        help="Let a run import the Python code that it names as its backbone.  "
        "[default: if $MBTOOL_ALLOW_CODE is 1]",
    ),
    click.option(
        "--quiet",
        is_flag=True,
        expose_value=False,
        callback=keep,
        help="Show only results, warnings and errors.",
    ),
    click.option(
        "--debug",
        is_flag=True,
        expose_value=False,
        callback=keep,
        help="Show a traceback on errors.",
    ),
)


class Program(click.Command):
    """Calling it makes it the whole process, which SIGINT and SIGTERM must always end."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if not options.get("standalone_mode", True):  # it is part of a user's program
            return super().__call__(*arguments, **options)
        with ending_on_signals():
            return super().__call__(*arguments, **options)


class Group(Program, click.Group):
    pass


class Command(Program):
    """Passes the workspace as first argument, and turns failures into messages."""

    def invoke(self, ctx: click.Context) -> Any:
        from mbtool.report.console import show_messages
        from mbtool.workspace import Workspace

        # On Windows, a pipe's default encoding cannot represent every file name.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        runtime.take_over_process()
        show_messages(logging.WARNING if ctx.meta.get("quiet") else logging.INFO)
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
        ctx.params["workspace"] = Workspace.at(ctx.meta.get("workspace"), "allow_code" in ctx.meta)
        try:
            devices = parse_devices(ctx.meta.get("device", "auto"))
            runtime.request_devices(devices._replace(deterministic="deterministic" in ctx.meta))
            _check_out(self, ctx)
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except (click.ClickException, BrokenPipeError):  # click handles these
            raise
        except Exception as error:
            if ctx.meta.get("debug"):
                traceback.print_exc()
            _fail(_explained(error))


def _check_out(command: click.Command, context: click.Context) -> None:
    """Before any work is done, refuse an --out that would replace an input or an edited file."""
    from mbtool.io.outputs import Ledger, check_no_input, check_replaceable, ledger

    force = bool(context.params.get("force") or context.meta.get("force"))
    ledger.set(Ledger(context.params["workspace"].root / "written", force))
    kind = next((each.metavar for each in command.params if each.name == "out"), "DIR")
    if kind != "DIR" and (out := context.params["out"]):
        others = (value for name, value in context.params.items() if name != "out")
        values = (each for value in others for each in (value if type(value) is tuple else [value]))
        # A string with no dot names a run or a data set, even if a file has the same name.
        files = (
            x
            for x in values
            if isinstance(x, os.PathLike) or (type(x) is str and ("." in x or x == "-"))
        )
        check_no_input(out, files)
        if kind == "FILE":  # commands with other kinds of --out check this themselves
            check_replaceable(out)


def _explained(error: Exception) -> MbtoolError:
    if isinstance(error, MbtoolError):
        return error
    if isinstance(error, OSError):
        return MbtoolError(f"{error}.", "Check the path, its permissions and the free disk space.")
    # The error's class is matched by name, to avoid importing TensorFlow.
    if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":
        return MbtoolError(
            "The memory ran out.",
            "Lower --ways, --shots, --queries or --samples, or use a smaller network or images.",
        )
    return MbtoolError(
        f"Unexpected {type(error).__name__}: {str(error)[-500:]}",
        "Run again with --debug, and report what it prints.",
    )


def _fail(error: MbtoolError) -> NoReturn:
    from mbtool.report.console import erase_progress, printable

    erase_progress()
    lines = [f"Error: {error.cause}", *error.remedy.split("\n")]
    click.echo("\n".join(map(printable, lines)), err=True)
    sys.exit(error.exit_code)
