"""Options that several commands take."""

import io
import itertools
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import click

from mbtool.cli.common import combined, keep
from mbtool.episode import LEAST_CONCENTRATION, MOST_CONCENTRATION, shots_settings
from mbtool.errors import UsageError
from mbtool.images.label_source import LabelSource

if TYPE_CHECKING:
    from mbtool.inference import Classifier, ImageRef, Model
    from mbtool.workspace import Workspace

SECONDS_IN = {"s": 1, "m": 60, "h": 3600}
COUNT = click.IntRange(min=1)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

Query: TypeAlias = "str | LabelSource | ImageRef"

log = logging.getLogger(__name__)

episode_options = combined(
    click.option(
        "--ways",
        type=click.IntRange(2, 1000),
        metavar="N",
        help="The number of classes in each episode, which is one few-shot task.",
    ),
    click.option(
        "--shots",
        metavar="N|N-M|xN",
        help="Labelled examples per class. With N-M, each class draws its own number. With xN, "
        "half the classes have 1 and half have N.",
    ),
    click.option(
        "--queries",
        type=COUNT,
        metavar="N",
        help="Examples per class that must be answered in each episode.",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**31 - 1),
        default=0,
        show_default=True,
        metavar="N",
        help="The random seed, which decides the episodes and, in training, the first weights.",
    ),
)


def _concentration(_context: object, _option: object, value: float | None) -> float | None:
    if value is not None and not LEAST_CONCENTRATION <= value <= MOST_CONCENTRATION:
        raise click.BadParameter(
            f"Give {LEAST_CONCENTRATION} to {MOST_CONCENTRATION:,}, such as 2."
        )
    return value


query_shares_option = click.option(
    "--query-shares",
    type=float,
    callback=_concentration,
    metavar="CONCENTRATION",
    help="Give the classes uneven shares of each episode's queries, drawn from a Dirichlet. 2 is "
    "usual, and smaller is more uneven.",
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")

force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=keep,
    help="Let --out replace a file that is not mbtool's own unedited output.",
)

results_option = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the results to this file, and not to the terminal.",
)

out_option = combined(results_option, force_option)

save_or_out_option = combined(
    results_option,
    click.option(
        "--force",
        is_flag=True,
        help="Let --save replace a saved classifier, and --out a file that is not mbtool's own "
        "unedited output.",
    ),
)

figures_option = combined(
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="The folder for the figures.  [default: figures/ in the first run's folder]",
    ),
    force_option,
)

encoder_option = click.option(
    "--encoder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder with the files of the run's pretrained encoder.  [default: download them]",
)


def _value_range(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from mbtool.images.value_ranges import checked_range

    try:
        black, white = map(float, text.split(":"))
        return checked_range(black, white)
    except (ValueError, UsageError):
        raise click.BadParameter("write the values of black and of white, as in 0:4095.") from None


value_range_option = click.option(
    "--value-range",
    callback=_value_range,
    metavar="BLACK:WHITE",
    help="The values of black and white in images of more than 8 bits, such as 0:4095.  "
    "[default: from their tags or values]",
)

label_options = combined(
    *(
        click.option(
            f"--{role}-column",
            metavar="NAME",
            is_eager=True,
            expose_value=False,
            callback=keep,
            help=f"The header of a table's {role}s, if mbtool does not recognise it.",
        )
        for role in ("path", "label")
    ),
    click.option(
        "--keep-class",
        "keep_classes",
        multiple=True,
        metavar="NAME",
        is_eager=True,
        expose_value=False,
        callback=keep,
        help="Take this name, such as NA or unlabelled, for a real class and not for a missing "
        "label. Repeat it for several.",
    ),
)


def label_reading() -> dict[str, Any]:
    """What the running command's `label_options` say, as arguments of `LabelSource`."""
    given = click.get_current_context().meta
    return {
        key: given[key] for key in ("path_column", "label_column", "keep_classes") if key in given
    }


def _sources(_context: click.Context, _option: click.Parameter, paths: Iterable[Path]) -> Any:
    return tuple(LabelSource(path, **label_reading()) for path in paths)


support_paths_option = click.option(
    "--support",
    multiple=True,
    callback=_sources,
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR|CSV",
    help="Your labelled examples: a folder or archive with a subfolder per class, a folder of one "
    "class's images, or a CSV file of path,label. Repeat it to merge several: a later label "
    "replaces an earlier one.",
)

support_option = combined(support_paths_option, label_options)

reading_options = combined(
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

support_options = combined(
    support_option,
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
    reading_options,
)

unlabelled_option = click.option(
    "--unlabelled",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="Also learn from these unlabelled images how common each class is and how it varies. Give "
    "the folder that you want classified, for example. Repeat it for several.",
)

limit_options = combined(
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

split_option = click.option(
    "--split",
    type=click.Choice(["test", "val"]),
    default="test",
    show_default=True,
    help="Which classes to score on. Use val while you are still choosing settings.",
)

scoring_options = combined(
    click.option(
        "--data",
        metavar="NAME",
        help="Score on this data set in place of the one that the run was trained on.",
    ),
    split_option,
    click.option(
        "--ood",
        multiple=True,
        metavar="NAME|PATH",
        help="Also score out of distribution, on this data set or folder of labelled images. It "
        "is prepared if need be. Repeat it for several.",
    ),
    click.option(
        "--episodes",
        type=COUNT,
        default=1000,
        show_default=True,
        metavar="N",
        help="How many episodes to score. More give narrower intervals.",
    ),
    episode_options,
    query_shares_option,
    click.option(
        "--approx",
        type=click.Choice(["mc", "naive", "both"]),
        default="both",
        show_default=True,
        help="How a Bayesian method predicts: mc averages over samples of its posterior, and "
        "naive uses only the posterior's mean.",
    ),
    click.option(
        "--samples",
        type=click.IntRange(1, 1000),
        default=10,
        show_default=True,
        metavar="N",
        help="How many samples mc averages over.",
    ),
    click.option(
        "--inner-steps",
        type=click.IntRange(0, 200),
        metavar="N",
        help="Adapt to each task with this many gradient steps.  [default: as in training]",
    ),
    click.option(
        "--bins",
        type=click.IntRange(1, 1000),
        default=15,
        show_default=True,
        metavar="N",
        help="How many bins of confidence the calibration errors (ECE and MCE) use.",
    ),
    value_range_option,
    encoder_option,
)


def query_paths(queries: Iterable[str]) -> Iterator[Query]:
    """Yield the queries, replacing - with the paths on the lines of stdin."""
    return itertools.chain.from_iterable(query_lots(queries))


def query_lots(queries: Iterable[str]) -> Iterator[list[Query]]:
    """Yield the queries in lots. Those of stdin are the lines that have arrived so far."""
    reading = label_reading()
    for is_stdin, given in itertools.groupby(queries, lambda query: query == "-"):
        if is_stdin:
            yield from _arriving_lines()
        else:
            yield [LabelSource(each, **reading) if reading else each for each in given]


def _arriving_lines() -> Iterator[list[Query]]:
    from mbtool.images.queries import images_under

    stdin, unfinished = cast(io.BufferedReader, sys.stdin.buffer), b""
    while (arrived := stdin.read1()) or unfinished:
        *lines, unfinished = (unfinished + (arrived or b"\n")).split(b"\n")
        paths = (os.fsdecode(line).strip("\ufeff\r") for line in lines)
        yield [image for path in paths if path.strip() for image in images_under(path)]


def warn_of(classifier: "Classifier") -> None:
    """Log the support files that were skipped, and what else is amiss with the examples."""
    for each in classifier.report.skipped:
        log.warning("Skipped %s: %s.", each.path, each.reason)
    for warning in classifier.report.warnings:
        log.warning("%s", warning)


def given_by_user(*names: str) -> set[str]:
    """Which of these options the user gave, and did not leave at their defaults."""
    source = click.get_current_context().get_parameter_source
    return {name for name in names if source(name) is not click.core.ParameterSource.DEFAULT}


def model_named(
    run: str, workspace: "Workspace", flags: dict[str, Any], cache: bool = True
) -> "Model":
    """Load the run as a model, with the --encoder and --size that were given."""
    from mbtool.inference import load

    return load(
        run,
        workspace=workspace.root,
        encoder=flags["encoder"],
        size=flags["size"],
        allow_code=workspace.allow_code,
        cache=cache,
    )


def adapting(flags: dict[str, Any]) -> dict[str, Any]:
    """Those of the given options that `Model.adapt` takes."""
    keys = ("unlabelled", "coverage", "prior", "max_error", "max_miss", "value_range")
    return {key: flags[key] for key in keys if flags.get(key)}


def take_episode_changes(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that shape episodes from the flags, and return those that were given."""
    keys = ("ways", "shots", "queries", "query_shares")
    given = {key: value for key in keys if (value := flags.pop(key, None)) is not None}
    return given | (shots_settings(given["shots"]) if "shots" in given else {})


def seconds_given(time: str | None, steps: int | None) -> float | None:
    if steps and time:
        raise UsageError("--steps and --time both set the budget.", "Give one of them.")
    return None if time is None else parse_duration(time)


def parse_duration(text: str) -> float:
    part = r"(\d+(?:\.\d+)?)([smh])"
    seconds = sum(float(count) * SECONDS_IN[unit] for count, unit in re.findall(part, text))
    if not seconds or not re.fullmatch(f"({part})+", text):
        raise UsageError(f"'{text}' is not a length of time.", "Write 90s, 10m or 1h30m.")
    return seconds
