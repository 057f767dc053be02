"""The public Python API: load a run, adapt it to a few examples, predict.

    classifier = load("builtin:characters").adapt("examples_by_class/")
    for answer in classifier.predict(["new_images/"]): ...

The names here keep working in later releases; all others in the package are private.
"""

from mbtool.errors import MbtoolError
from mbtool.inference.classifier import Classifier
from mbtool.inference.model import Model, load
from mbtool.metrics.answers import Prediction, Skipped

__all__ = ["Classifier", "MbtoolError", "Model", "Prediction", "Skipped", "load"]
