"""mbtool serve"""

import os
from typing import TYPE_CHECKING

import click

from mbtool.cli.classifier_options import ClassifierOptions, classifier_options
from mbtool.cli.common import Command, common_options

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("serve", cls=Command)
@click.argument("run")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="The IP address to listen on. If other machines can reach it, each request needs a "
    "token: that of $MBTOOL_TOKEN, or else a new one that is printed on stderr.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port to listen on.  [default: any free one]",
)
@classifier_options
@common_options
def command(
    workspace: "Workspace", run: str, host: str, port: int, options: ClassifierOptions
) -> None:
    """Answer over HTTP: POST an image to /predict, and get its prediction as JSON.

    RUN is a saved classifier or a bundle, or any run with --support. It prints its address, and
    serves until you press Ctrl+C. GET /health answers once it is ready, and GET /drift says
    if the latest images are unlike those that it was checked on.
    """
    from mbtool.serving.server import ClassifierServer

    classifier = options.adapt(options.load(run, workspace, cache=False))
    token = os.environ.get("MBTOOL_TOKEN")
    server = ClassifierServer(classifier, host, port, token)
    if server.token and not token:
        click.echo(f"Token: {server.token}", err=True)
    server.serve(when_ready=lambda: click.echo(server.address))
