"""mbtool prepare"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbtool.cli.common import Command, common_options
from mbtool.cli.options import episode_options, json_option, take_episode_changes

if TYPE_CHECKING:
    from mbtool.workspace import Workspace


@click.command("prepare", cls=Command)
@click.argument("dataset")
@click.option(
    "--from",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Read the downloaded files here.  [default: $MBTOOL_SOURCES/DATASET, else download]",
)
@click.option("--name", help="Store it under this name.")
@click.option("--size", type=click.IntRange(4, 512), metavar="PX", help="Side of stored images.")
@episode_options
@click.option("--with-images", is_flag=True, help="Put pixels in the shards, for other tools.")
@click.option("--encoder", metavar="RUN", help="Store this run's embeddings of the images.")
@click.option("--force", is_flag=True, help="Replace a data set of the same name.")
@json_option
@common_options
def command(
    workspace: "Workspace", dataset: str, encoder: str | None, as_json: bool, **flags: Any
) -> None:
    """Store a data set's images, and write its episodes.

    DATASET is omniglot, mnist, fashion_mnist, cifar_fs, mini_imagenet, glyphs, digits, sine_line,
    an image-classification set of TensorFlow Datasets, or a CSV file of regression tasks with
    the columns task,x...,y. The episode options become its defaults.
    """
    from mbtool.cli.listing import describe_dataset
    from mbtool.data.prepare import PrepareOptions, prepare
    from mbtool.evaluation.features import prepare_features
    from mbtool.report import console, tables
    from mbtool.runs.run import open_run

    changes = take_episode_changes(flags)
    options = PrepareOptions(episodes=changes, **flags)
    if encoder:
        prepared = prepare_features(workspace, dataset, open_run(workspace, encoder), options)
    else:
        prepared = prepare(workspace, dataset, options)
    if prepared.has_split("train"):
        workspace.remember_data(prepared.name)
    description = describe_dataset(prepared)
    if as_json:
        console.print_json(description)
    else:
        console.print_report(tables.datasets_table([description]))
