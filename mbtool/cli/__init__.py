"""The command line. Commands import the library only as they run, to keep --help quick."""

import click

from mbtool import __version__
from mbtool.cli import (
    ask,
    calibrate,
    check,
    clean,
    compare,
    demo,
    doctor,
    episodes,
    evaluate,
    export,
    importing,
    inspect,
    label,
    listing,
    predict,
    prepare,
    reproduce,
    score,
    serve,
    suggest,
    train,
    tune,
)
from mbtool.cli.common import CommandGroup, common_options


@click.group(
    cls=CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mbtool")
@common_options
def main() -> None:
    """Bayesian few-shot learning: new classes from a few uneven examples, with honest confidence.

    \b
      mbtool predict builtin:photos --support examples_by_class/ new_images/

    \b
      mbtool prepare omniglot
      mbtool train taml --shots 1-15
      mbtool eval --ood mnist
      mbtool calibrate --ood mnist
    """


for module in (
    prepare,
    train,
    evaluate,
    calibrate,
    inspect,
    compare,
    reproduce,
    episodes,
    importing,
    predict,
    label,
    ask,
    suggest,
    tune,
    check,
    score,
    export,
    serve,
    listing,
    demo,
    doctor,
    clean,
):
    main.add_command(module.command)
