"""The options that make a classifier of a run and a user's examples, and the queries to it."""

import io
import itertools
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import click

from mbtool.cli.common import combined, gathered
from mbtool.cli.options import (
    SHARE,
    LabelOptions,
    encoder_option,
    label_options,
    value_range_option,
)
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.inference import Classifier, ImageRef, Model
    from mbtool.workspace import Workspace

Query: TypeAlias = "LabelSource | ImageRef"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassifierOptions:
    """The arguments of `load` and `Model.adapt`. A command may offer only some of them."""

    support_paths: tuple[Path, ...]
    labels: LabelOptions
    size: int | None
    value_range: tuple[float, float] | None
    encoder: Path | None
    unlabelled: tuple[Path, ...] = ()
    coverage: float | None = None
    prior: str | None = None
    max_error: float | None = None
    max_miss: float | None = None
    false_alarms: float | None = None
    classes: tuple[str, ...] = ()
    group: str | None = None
    defects: tuple[Path, ...] = ()
    tile: int | None = None
    ignore: Path | None = None

    @property
    def support(self) -> list[LabelSource]:
        return [self.labels.source(path) for path in self.support_paths]

    def load(self, run: str, workspace: "Workspace", cache: bool = True) -> "Model":
        from mbtool.inference import load

        return load(
            run,
            workspace=workspace.root,
            encoder=self.encoder,
            size=self.size,
            allow_code=workspace.allow_code,
            cache=cache,
        )

    def adapt(self, model: "Model", lists_skipped: bool = True) -> "Classifier":
        """Learn the examples, and warn of what is amiss with them."""
        classifier = model.adapt(
            *self.support,
            *[{"": self.defects}] * bool(self.defects),
            false_alarms=self.false_alarms,
            tile=self.tile,
            group=self.group,
            classes=self.classes,
            ignore=self.ignore,
            unlabelled=self.unlabelled or None,
            coverage=self.coverage,
            prior=self.prior,
            max_error=self.max_error,
            max_miss=self.max_miss,
            value_range=self.value_range,
        )
        for each in classifier.report.skipped if lists_skipped else ():
            log.warning("Skipped %s: %s.", each.path, each.reason)
        for warning in classifier.report.warnings:
            log.warning("%s", warning)
        return classifier

    def lots(self, queries: Iterable[str]) -> Iterator[list[Query]]:
        """The queries in lots. Those of - are the lines that have arrived on stdin so far."""
        for is_stdin, given in itertools.groupby(queries, lambda query: query == "-"):
            if is_stdin:
                yield from _arriving_lines()
            else:
                yield [self.labels.source(each) for each in given]

    def images(self, queries: Iterable[str]) -> Iterator[Query]:
        return itertools.chain.from_iterable(self.lots(queries))


def _arriving_lines() -> Iterator[list[Query]]:
    from mbtool.images.queries import images_under

    stdin, unfinished = cast(io.BufferedReader, sys.stdin.buffer), b""
    while (arrived := stdin.read1()) or unfinished:
        *lines, unfinished = (unfinished + (arrived or b"\n")).split(b"\n")
        paths = (os.fsdecode(line).strip("\ufeff\r") for line in lines)
        yield [image for path in paths if path.strip() for image in images_under(path)]


_support = click.option(
    "--support",
    "support_paths",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR|CSV",
    help="Your labelled examples: a folder or archive with a subfolder per class, a folder of one "
    "class's images, or a CSV file of path,label. Repeat it to merge several: a later label "
    "replaces an earlier one.",
)

_classes = click.option(
    "--classes",
    multiple=True,
    metavar="NAME[=DESCRIPTION]",
    help="A class to know by its name, or by a description. It needs no examples, and helps if "
    "there are few. Repeat it for each class. Only builtin:photos-large reads words.",
)

_pixels = combined(
    click.option(
        "--size",
        type=click.IntRange(28, 512),
        metavar="PX",
        help="Show images to the pretrained encoder at this size. Small details need more pixels, "
        "which take longer.  [default: the run's]",
    ),
    value_range_option,
    encoder_option,
)

_beliefs = combined(
    click.option(
        "--coverage",
        type=SHARE,
        metavar="P",
        help="How often an answer's set of possible classes should hold the true one.  "
        "[default: a saved classifier's, else 0.9]",
    ),
    click.option(
        "--prior",
        type=click.Choice(["folder", "uniform", "support"]),
        help="Take the classes to be as common as the unlabelled images suggest, equally common, "
        "or as common as among your examples.  [default: a saved classifier's, else folder, which "
        "is uniform without unlabelled images]",
    ),
)

_unlabelled = click.option(
    "--unlabelled",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="Also learn from these unlabelled images how common each class is and how it varies. Give "
    "the folder that you want classified, for example. Repeat it for several.",
)

_group = click.option(
    "--group",
    metavar="COLUMN",
    help="The column of your tables that says which images show one thing, such as a burst or a "
    "patient. Such examples count as one, and such queries get one answer.",
)

_limits = combined(
    click.option(
        "--max-error",
        type=SHARE,
        metavar="E",
        help="Accept answers so that at most this share of them is wrong, such as 0.1, in at least "
        "90% of uses. Leave the others to review, or call them unknown.",
    ),
    click.option(
        "--max-miss",
        type=SHARE,
        metavar="R",
        help="Accept answers so that, on average, at most this share of any class is accepted as "
        "another. It protects rare classes.",
    ),
)

_false_alarms = click.option(
    "--false-alarms",
    type=click.FloatRange(0, 0.5, min_open=True),
    metavar="RATE",
    help="The share of good images that may be flagged, or called unknown.  "
    "[default: a saved classifier's, else 0.05]",
)

_inspection = combined(
    click.option(
        "--defects",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        metavar="DIR",
        help="Images that are of none of the classes. With one class, --max-miss sets the cut-off "
        "to catch such images.",
    ),
    click.option(
        "--tile",
        type=int,
        metavar="PX",
        help="With one class, look at each image in overlapping tiles of this side, to find small "
        "defects in large images.",
    ),
    click.option(
        "--ignore",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="MASK",
        help="Leave out the parts of the frame that are white in this picture.",
    ),
)

_goal = combined(
    click.option(
        "--max-error",
        type=SHARE,
        metavar="E",
        help="The share of mbtool's own answers that may be wrong when the job is done.  "
        "[default: the job's earlier limit, else 0.1]",
    ),
    click.option(
        "--max-miss",
        type=click.FloatRange(0, 1, min_open=True),
        metavar="R",
        help="The share of a class that may be accepted as another. Give 1 for no limit.  "
        "[default: if one class fills over 70% of the folder, 0.2 for the others together]",
    ),
)

_gathered = gathered("options", ClassifierOptions)

example_options = combined(_support, label_options, _pixels, _gathered)
job_options = combined(_support, _classes, label_options, _pixels, _goal, _gathered)
page_options = combined(
    _support, _classes, label_options, _beliefs, _pixels, _goal, _false_alarms, _gathered
)
classifier_options = combined(
    _support,
    _classes,
    label_options,
    _beliefs,
    _pixels,
    _unlabelled,
    _limits,
    _false_alarms,
    _inspection,
    _group,
    _gathered,
)
