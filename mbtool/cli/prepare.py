"""mbtool prepare"""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mbtool.cli.common import Command, common_options, gathered
from mbtool.cli.options import (
    EpisodeChanges,
    LabelOptions,
    episode_options,
    json_option,
    label_options,
    value_range_option,
)
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.data.dataset import Dataset
    from mbtool.data.prepare import PrepareOptions
    from mbtool.workspace import Workspace

log = logging.getLogger(__name__)


@click.command("prepare", cls=Command)
@click.argument("datasets", nargs=-1, required=True, metavar="DATASET|PATH...")
@click.option(
    "--from",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Read the data set's original files from this folder.  "
    "[default: $MBTOOL_SOURCES/DATASET, else download them]",
)
@click.option(
    "--splits",
    "class_lists",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Split the classes by the lists in this folder: train.txt, val.txt and test.txt.",
)
@click.option("--name", help="Store the data set under this name.")
@click.option(
    "--size",
    type=click.IntRange(4, 512),
    metavar="PX",
    help="Resize the images to squares of this side.",
)
@value_range_option
@label_options
@episode_options
@click.option(
    "--with-images",
    is_flag=True,
    help="Put the pixels into the episodes' TFRecord files too, for other programs to read.",
)
@click.option(
    "--encoder",
    metavar="NAME",
    help="Store features in place of images. They come from dinov2-small, dinov2-base, "
    "siglip2-base, vit-base, resnet-18 or resnet-50, two of those as A+B, a folder with such a "
    "model, or one of your runs. For drawings there is also strokes, which needs no download.",
)
@click.option(
    "--layers/--no-layers",
    default=None,
    help="Take the features from several of the encoder's layers, for TAML to weigh.  "
    "[default: with several data sets]",
)
@click.option(
    "--patches",
    is_flag=True,
    help="Add to --layers the patches that are least like other images', so that small defects "
    "count. The encoder must be a transformer.",
)
@click.option(
    "--val",
    multiple=True,
    metavar="DATASET|PATH",
    help="Add this data set as a domain for validation only. Repeat it for several.",
)
@click.option(
    "--test",
    multiple=True,
    metavar="DATASET|PATH",
    help="Add this data set as a domain for testing only. Repeat it for several.",
)
@click.option("--force", is_flag=True, help="Replace a data set of the same name.")
@gathered("options", "mbtool.data.prepare:PrepareOptions")
@json_option
@common_options
def command(
    workspace: "Workspace",
    datasets: tuple[str, ...],
    options: "PrepareOptions",
    class_lists: Path | None,
    labels: LabelOptions,
    episode_changes: EpisodeChanges,
    encoder: str | None,
    layers: bool | None,
    patches: bool,
    val: tuple[str, ...],
    test: tuple[str, ...],
    as_json: bool,
) -> None:
    """Download or read a data set, and store it for training.

    DATASET is omniglot, mnist, fashion_mnist, cifar_fs, mini_imagenet, tiered_imagenet,
    flowers102, dtd, ovd, glyphs, digits, sine_line, or an image-classification set of TensorFlow
    Datasets. PATH is a folder or archive with a folder per class, or with train/, val/ and test/
    folders of those; a CSV file of path,label; or one of regression tasks: task,x...,y. --ways,
    --shots and --queries become the data set's defaults.

    Several data sets are joined into one, with each as a domain. Each task comes from one domain.
    """
    from mbtool.cli.listing import describe_dataset
    from mbtool.data.class_splits import read_class_lists
    from mbtool.data.dataset import open_dataset
    from mbtool.data.joining import join
    from mbtool.data.prepare import PrepareOptions, prepare, up_to_date
    from mbtool.data.sources.source import FEWEST_TO_SPLIT
    from mbtool.encoders.features import prepare_features
    from mbtool.report import console, tables

    if patches and layers is False:
        raise UsageError("--patches needs the encoder's layers.", "Leave out --no-layers.")
    if (layers := patches or layers) and not encoder:
        cause = f"--{'patches' if patches else 'layers'} needs an encoder."
        raise UsageError(cause, "Add one, such as --encoder dinov2-small.")
    splits = read_class_lists(class_lists) if class_lists else None
    options = replace(options, episodes=episode_changes, splits=splits, reading=asdict(labels))
    held_out = {"val": val, "test": test}
    if len(datasets) > 1 or any(held_out.values()):
        if options.folder or options.splits:
            raise UsageError(
                "--from and --splits work with only one data set.",
                "Prepare each first, then join them.",
            )
        own = PrepareOptions(
            size=options.size,
            value_range=options.value_range,
            force=options.force,
            reading=options.reading,
        )

        def domain(name: str) -> "Dataset":
            if encoder:
                name = up_to_date(workspace, name, own)
                return prepare_features(workspace, name, encoder, own, layers, patches)
            if name in workspace.data_names() and not Path(name).exists():
                return open_dataset(workspace, name)
            return prepare(workspace, name, own)

        given = [domain(name) for name in datasets]
        by_split = {split: [domain(name) for name in names] for split, names in held_out.items()}
        prepared = join(workspace, given, options, by_split)
    elif encoder:
        name = up_to_date(workspace, datasets[0], options)
        prepared = prepare_features(workspace, name, encoder, options, bool(layers), patches)
    else:
        prepared = prepare(workspace, datasets[0], options)
    if prepared.has_split("train"):
        workspace.remember_data(prepared.name)
    elif prepared.info.uneven:
        log.warning(
            "%d classes are too few to meta-train on, which takes %d. To classify them without "
            "training, use `mbtool predict builtin:photos --support PATH`, or builtin:characters.",
            len(prepared.store.classes),
            FEWEST_TO_SPLIT,
        )
    description = describe_dataset(prepared)
    if as_json:
        console.print_json(description)
    else:
        console.print_report(tables.prepared_report(description))
