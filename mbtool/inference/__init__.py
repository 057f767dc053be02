"""The public Python API: load a run, adapt it to a few examples, predict.

    classifier = load("builtin:characters").adapt("examples_by_class/")
    for answer in classifier.predict(["new_images/"]): ...

The names here keep working in later releases, with the members that their docstrings describe.
"""

from mbtool.errors import MbtoolError
from mbtool.images.label_source import LabelSource
from mbtool.inference.answers import Prediction, Skipped, Suggestion
from mbtool.inference.check import Check, read_check
from mbtool.inference.check_report import CheckReport
from mbtool.inference.classifier import Classifier
from mbtool.inference.model import Model, load
from mbtool.inference.score import Score

__all__ = [
    "Check",
    "CheckReport",
    "Classifier",
    "LabelSource",
    "MbtoolError",
    "Model",
    "Prediction",
    "Score",
    "Skipped",
    "Suggestion",
    "load",
    "read_check",
]
