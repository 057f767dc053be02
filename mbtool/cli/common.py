"""What every command shares: the workspace, messages on stderr, and exit codes.

An option reaches its command as a typed argument, by itself or `gathered` with others.
"""

import functools
import inspect
import io
import logging
import pkgutil
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
from click.core import ParameterSource

from mbtool.errors import MbtoolError
from mbtool.process import runtime
from mbtool.process.devices import parse_devices
from mbtool.process.stopping import ending_on_signals

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def combined(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def gathered(name: str, kind: Callable[..., object] | str) -> Decorator:
    """Pass the options that are parameters of `kind` as one argument, `name`, which `kind` makes.

    It stands below those options. A class of the library is given as "module:Class", so that it is
    imported only when the command runs.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_gathered(**given: Any) -> Any:
            make = pkgutil.resolve_name(kind) if isinstance(kind, str) else kind
            own = {key: given.pop(key) for key in inspect.signature(make).parameters & given.keys()}
            return command(**given, **{name: make(**own)})

        return with_gathered

    return decorate


def given_by_user(*names: str) -> set[str]:
    """Which of these options the user gave, and did not leave at their defaults."""
    source = click.get_current_context().get_parameter_source
    return {name for name in names if source(name) is not ParameterSource.DEFAULT}


@dataclass(frozen=True)
class CommonOptions:
    """The options that may stand before a command's name or after it."""

    root: Path | None = None
    device: str = "auto"
    deterministic: bool = False
    allow_code: bool = False
    quiet: bool = False
    debug: bool = False

    @classmethod
    def current(cls) -> "CommonOptions":
        return click.get_current_context().ensure_object(cls)

    @property
    def workspace(self) -> "Workspace":
        from mbtool.workspace import Workspace

        return Workspace.at(self.root, self.allow_code)


common_options = combined(
    click.option(
        "--workspace",
        "root",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="The folder that holds data sets and runs.  "
        "[default: $MBTOOL_WORKSPACE, else ./mbtool-work]",
    ),
    click.option(
        "--device",
        metavar="NAME",
        envvar="MBTOOL_DEVICE",
        help="Where to compute: cpu, gpu or gpu:1. To train on several GPUs, give gpu:0,1 or "
        "gpu:all.  [default: a GPU, if there is one]",
    ),
    click.option(
        "--deterministic",
        is_flag=True,
        envvar="MBTOOL_DETERMINISTIC",
        help="Make a GPU repeat its results exactly, which is slower. A CPU always does.",
    ),
    click.option(
        "--allow-code",
        is_flag=True,
        help="Let a run import the Python code that it names as its backbone.  "
        "[default: if $MBTOOL_ALLOW_CODE is 1]",
    ),
    click.option(
        "--quiet",
        is_flag=True,
        help="Show only results, warnings and errors.",
    ),
    click.option(
        "--debug",
        is_flag=True,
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


class CommandGroup(Program, click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        _take_common_options(ctx)
        return super().invoke(ctx)


class Command(Program):
    """Passes the workspace as an argument, and turns failures into messages."""

    def invoke(self, ctx: click.Context) -> Any:
        from mbtool.report.console import show_messages

        common = _take_common_options(ctx)
        # On Windows, a pipe's default encoding cannot represent every file name.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        runtime.take_over_process()
        show_messages(logging.WARNING if common.quiet else logging.INFO)
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
        ctx.params["workspace"] = common.workspace
        try:
            devices = parse_devices(common.device)
            runtime.request_devices(devices._replace(deterministic=common.deterministic))
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except (click.ClickException, BrokenPipeError):  # click handles these
            raise
        except Exception as error:
            if common.debug:
                traceback.print_exc()
            _fail(_explained(error))


def _take_common_options(context: click.Context) -> CommonOptions:
    """Move them from the arguments to the context's object, over those of the group above."""
    outer = context.find_object(CommonOptions)
    common = outer or CommonOptions()
    for name in (each.name for each in fields(common)):
        # The outermost command has read the environment, which must not override what was typed.
        is_typed = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if (value := context.params.pop(name, None)) and (is_typed or not outer):
            common = replace(common, **{name: value})
    context.obj = common
    return common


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
