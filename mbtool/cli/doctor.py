"""mbtool doctor"""

from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import json_option
from mbtool.errors import MbtoolError
from mbtool.process import runtime

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("doctor", cls=Command)
@json_option
@common_options
def command(workspace: "Workspace", as_json: bool) -> None:
    """Check the installation and the GPU.

    It reports versions and devices, and why a GPU is not seen. It also runs each kind of
    computation that training, `eval`, `predict` and pretrained encoders use, and checks the results
    against the CPU's.
    """
    runtime.load_tensorflow()
    from mbtool.maintenance.checkup import check_installation
    from mbtool.report import console, tables

    checkup = check_installation()
    findings = vars(checkup) | {"workspace": str(workspace.root)}
    if as_json:
        console.print_json(findings)
    else:
        console.print_report(tables.checkup_report(findings))
    if failed := [check.name for check in checkup.checks if not check.passed]:
        raise MbtoolError(
            f"On the {checkup.device}, these checks failed: {', '.join(failed)}.",
            f"{_remedy(failed, checkup.device)}, and report this output.",
        )


def _remedy(failed: list[str], device: str) -> str:
    if failed == ["training with XLA"]:
        return "Train with --no-xla"
    return "Install mbtool in a new environment" if device == "CPU" else "Use --device cpu"
