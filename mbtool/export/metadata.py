"""What a program needs to know to use an export.

Exports are handed on, so this never names a file or a folder of the user's.
"""

from collections.abc import Iterator
from typing import Any

from mbtool import __version__
from mbtool.episode import InputFormat
from mbtool.inference import FittedClassifier, Model, Predictor
from mbtool.names import some_of
from mbtool.runs.run import builtin_names
from mbtool.uncertainty.prediction_sets import fewest_for_coverage

DRAWING_STEPS = (
    "Make it grey. Remove any ruled border. Subtract the background's grey, so that the ink is "
    "light on black, and pad to a square. Cut the margins if the ink spans less than 55% of the "
    "side. Resize with a Lanczos filter, and scale so that the brightest pixel is 255."
)
OWN_OPTIONS = ("group", "trusts_examples")  # which say nothing to an export's user
ANY_SIZE = "It may have any height and width: the model resizes it."


def metadata_of(predictor: Predictor) -> dict[str, Any]:
    return {
        "mbtool_version": __version__,
        "run": _name_of(predictor.model),
        "preprocessing": _preprocessing(predictor.embedder.format),
        "labels": predictor.classes,
        **{x: y for x, y in vars(predictor.options).items() if x not in OWN_OPTIONS},
        "cutoff": predictor.rule().cutoff,
        "decisions": predictor.DECISIONS,
        "warnings": list(_warnings(predictor)),
    }


def _name_of(model: Model) -> str | None:
    """The run's name, or None if it has none but the path of its folder or its bundle."""
    run, workspace = model.run, model.workspace
    is_listed = run.name in workspace.run_names() and workspace.run_folder(run.name) == run.folder
    return run.name if is_listed or run.name in builtin_names() else None


def _preprocessing(wanted: InputFormat) -> dict[str, Any]:
    is_grey = wanted.channels == 1
    if wanted.drawings:
        fitting = DRAWING_STEPS
    elif is_grey:
        fitting = f"Make it grey. {ANY_SIZE}"
    else:
        fitting = f"Give its channels as RGB, not BGR, in the sRGB colour space. {ANY_SIZE}"
    return {
        "size": wanted.size,
        "channels": wanted.channels,
        "channel_order": "grey" if is_grey else "RGB",
        "layout": "NHWC",
        "dtype": "uint8",
        "light_on_dark": wanted.drawings,
        "steps": f"Turn the image upright by its EXIF tag, and make it opaque. {fitting}",
    }


def _warnings(predictor: Predictor) -> Iterator[str]:
    """What limits the answers. The report's own warnings will not do, since they name files."""
    classes, coverage = predictor.report().classes, predictor.options.coverage
    if isinstance(
        predictor, FittedClassifier
    ) and predictor.tested.judged.sum() < fewest_for_coverage(coverage):
        yield (
            f"There are too few examples to aim for {100 * coverage:g}% coverage, so the sets are "
            "widened, and rest on the model's own probabilities."
        )
    if suspects := sum(len(each.suspect_paths) for each in classes.values()):
        yield f"{suspects:,} of the examples may be mislabelled."
    if needy := [name for name, each in classes.items() if each.needs_more]:
        yield f"More images would help these classes: {some_of(needy)}."
    yield from predictor.shortfalls()
