"""mbtool episodes"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import EpisodeChanges, json_option, scored_episode_options, split_option
from mbtool.cli.output import force_option, output_at

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("episodes", cls=Command)
@click.argument("data")
@split_option
@scored_episode_options
@click.option(
    "--episodes",
    type=click.IntRange(1, 100_000),
    default=1000,
    show_default=True,
    metavar="N",
    help="How many episodes to write.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="FILE.npz",
    help="The file to write, which opens with numpy.load.",
)
@force_option
@json_option
@common_options
def command(
    workspace: "Workspace",
    data: str,
    split: str,
    episode_changes: EpisodeChanges,
    seed: int,
    episodes: int,
    out: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Write the episodes that `eval` uses, for another program to answer.

    DATA is a data set, which is prepared if need be. --ways, --shots and --queries default to its
    own. `mbtool import` reads the answers.
    """
    from mbtool.data.prepare import prepared
    from mbtool.data.sampler import Stream
    from mbtool.evaluation.exchange import write_episodes
    from mbtool.report import console

    output, dataset = output_at(out, force), prepared(workspace, data)
    stream = Stream(split, replace(dataset.default_episodes(), **episode_changes), seed)
    write_episodes(dataset, stream, episodes, output)
    log.info("%d %s episodes of '%s': %s.", episodes, stream.split, dataset.name, stream.settings)
    if as_json:
        console.print_json({"path": str(out), "data": dataset.name, "episodes": episodes})
    else:
        click.echo(out)
