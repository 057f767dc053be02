"""Options that several commands take."""

import re
from pathlib import Path
from typing import Any

import click

from mbtool.cli.common import combined
from mbtool.errors import UsageError

SECONDS_IN = {"s": 1, "m": 60, "h": 3600}
COUNT = click.IntRange(min=1)

episode_options = combined(
    click.option("--ways", type=click.IntRange(2, 1000), metavar="N", help="Classes per episode."),
    click.option(
        "--shots",
        metavar="N|N-M|xN",
        help="Examples per class. A range is drawn per class; with xN, half have 1 and half N.",
    ),
    click.option("--queries", type=COUNT, metavar="N", help="Queries per class."),
    click.option(
        "--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="Random seed."
    ),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")

out_option = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the results here.",
)

figures_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the figures go.  [default: figures/ in the first run's folder]",
)

encoder_option = click.option(
    "--encoder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The files of the run's pretrained encoder.  [default: download them once]",
)


def _value_range(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from mbtool.data.value_ranges import checked_range

    try:
        black, white = map(float, text.split(":"))
        return checked_range(black, white)
    except (ValueError, UsageError):
        raise click.BadParameter("write the values of black and of white, as in 0:4095.") from None


value_range_option = click.option(
    "--value-range",
    callback=_value_range,
    metavar="BLACK:WHITE",
    help="For images of more than 8 bits, such as 0:4095.  [default: from their tags or values]",
)

support_options = combined(
    click.option(
        "--support",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        metavar="DIR|CSV",
        help="A folder or archive with a subfolder per class, or a file of path,label. They merge.",
    ),
    click.option(
        "--coverage",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.9,
        show_default=True,
        metavar="P",
        help="How often a prediction set should hold the true class.",
    ),
    click.option(
        "--prior",
        type=click.Choice(["uniform", "support"]),
        default="uniform",
        show_default=True,
        help="Are the classes equally common, or as common as in the support set?",
    ),
    value_range_option,
    encoder_option,
)

scoring_options = combined(
    click.option("--data", metavar="NAME", help="Score on this in place of the run's own data."),
    click.option("--split", type=click.Choice(["test", "val"]), default="test", show_default=True),
    click.option(
        "--ood", multiple=True, metavar="NAME|PATH", help="Also score on this; prepared if missing."
    ),
    click.option("--episodes", type=COUNT, default=1000, show_default=True, metavar="N"),
    episode_options,
    click.option(
        "--approx",
        type=click.Choice(["mc", "naive", "both"]),
        default="both",
        show_default=True,
        help="Average over samples of the posterior, or take its mean.",
    ),
    click.option(
        "--samples",
        type=click.IntRange(1, 1000),
        default=10,
        show_default=True,
        metavar="N",
        help="For mc.",
    ),
    click.option(
        "--bins",
        type=click.IntRange(1, 1000),
        default=15,
        show_default=True,
        metavar="N",
        help="Bins of confidence, for ECE and MCE.",
    ),
    value_range_option,
    encoder_option,
)


def adapting(flags: dict[str, Any]) -> dict[str, Any]:
    """Those of `support_options` that `Model.adapt` takes."""
    return {key: flags[key] for key in ("coverage", "prior", "value_range")}


def take_episode_changes(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove --ways, --shots and --queries from the flags, and return those that were given."""
    from mbtool.episode import shots_settings

    given = {
        key: value for key in ("ways", "shots", "queries") if (value := flags.pop(key)) is not None
    }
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
