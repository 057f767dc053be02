"""mbtool demo"""

from typing import TYPE_CHECKING

import click

from mbtool.cli import calibrate
from mbtool.cli.common import Command, common_options
from mbtool.cli.options import COUNT, json_option

if TYPE_CHECKING:
    from mbtool.workspace import Workspace

# Fewer ways and fewer validations let the demo finish in about two minutes.
SHORTCUTS = {"warm_start.ways": 32, "training.validations_per_phase": 1}


@click.command("demo", cls=Command)
@click.option(
    "--steps",
    type=COUNT,
    default=800,
    show_default=True,
    metavar="N",
    help="How many training steps to take.",
)
@click.option(
    "--episodes",
    type=COUNT,
    default=100,
    show_default=True,
    metavar="N",
    help="How many episodes to score.",
)
@json_option
@common_options
def command(workspace: "Workspace", steps: int, episodes: int, as_json: bool) -> None:
    """Train and score a small model, with no download.

    Trains TAML on characters drawn from fonts, scores it on unseen characters and on handwritten
    digits, and draws the calibration plots. It takes a few minutes.
    """
    from mbtool.data.prepare import prepared
    from mbtool.evaluation.plan import EvalOptions
    from mbtool.runs.run import open_run
    from mbtool.training.launch import TrainOptions, train

    glyphs = prepared(workspace, "glyphs")
    overrides = SHORTCUTS | {
        "training.steps": steps,
        "training.validation_episodes": min(episodes, 50),
    }
    name = workspace.claim_run_name("demo")
    train(workspace, TrainOptions("taml", glyphs.name, name, overrides=overrides))
    scoring = EvalOptions(ood=("digits",), episodes=episodes)
    calibrate.score_and_plot(workspace, [open_run(workspace, name)], scoring, as_json)
