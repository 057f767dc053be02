"""Options that several commands take."""

from typing import Any

import click

from mbtool.cli.common import combined

COUNT = click.IntRange(min=1)

episode_options = combined(
    click.option("--ways", type=click.IntRange(min=2), metavar="N", help="Classes per episode."),
    click.option(
        "--shots", metavar="N|N-M", help="Examples per class; a range is drawn per class."
    ),
    click.option("--queries", type=COUNT, metavar="N", help="Queries per class."),
    click.option(
        "--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="Random seed."
    ),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")

scoring_options = combined(
    click.option("--data", metavar="NAME", help="Score on this in place of the run's own data."),
    click.option("--split", type=click.Choice(["test", "val"]), default="test", show_default=True),
    click.option(
        "--ood", multiple=True, metavar="NAME", help="Also score on this; prepared if missing."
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
        "--samples", type=COUNT, default=10, show_default=True, metavar="N", help="For mc."
    ),
    click.option(
        "--bins",
        type=click.IntRange(1, 1000),
        default=15,
        show_default=True,
        metavar="N",
        help="Bins of confidence, for ECE and MCE.",
    ),
)


def take_episode_changes(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove --ways, --shots and --queries from the flags, and return those that were given."""
    from mbtool.episode import parse_shots

    given = {key: flags.pop(key) for key in ("ways", "shots", "queries")}
    if given["shots"] is not None:
        given["shots"] = parse_shots(given["shots"])
    return {key: value for key, value in given.items() if value is not None}
