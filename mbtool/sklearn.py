"""mbtool as a scikit-learn classifier and transformer. See docs/how-to/scikit-learn.md."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from mbtool.inference import ImageRef, Model, Prediction, Skipped, load

__all__ = ["Embedder", "FewShotClassifier"]


class _OfRun(BaseEstimator):
    def __init__(
        self,
        run: str | os.PathLike[str] = "builtin:photos",
        size: int | None = None,
        workspace: str | os.PathLike[str] | None = None,
    ) -> None:
        self.run, self.size, self.workspace = run, size, workspace

    def _model(self) -> Model:
        return load(self.run, size=self.size, workspace=self.workspace)


class FewShotClassifier(ClassifierMixin, _OfRun):
    """Learns classes from a few images of each.

    The images are a sequence or a Series of paths, Pillow images, arrays or files' bytes, or one
    array with the images along its first axis.

    Args:
        run: As for `mbtool.inference.load`, and so are `size` and `workspace`.

    Attributes:
        classes_: The labels, sorted, of their own type.
        classifier_: The `mbtool.inference.Classifier`. Its classes are places in `classes_`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        images, y = _images(X), column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        if len(images) != len(y) or len(classes) < 2:
            raise ValueError(
                f"There are {len(images)} images, and {len(y)} labels of {len(classes)} classes. "
                "Give a label for each image, of two classes or more."
            )
        if (model := self._model()).run.saved_support.exists():
            raise ValueError(f"'{self.run}' has classes of its own. Name a built-in run.")
        classifier = model.adapt(images, [f"{number:04d}" for number in numbers])
        _refuse(classifier.report.skipped)
        self.classes_, self.classifier_ = classes, classifier
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        answers = list(self.classifier_.predict(_images(X)))
        _refuse([each for each in answers if isinstance(each, Skipped)])
        rows = [[*each.probabilities.values()] for each in answers if isinstance(each, Prediction)]
        probabilities = np.reshape(rows, (-1, len(self.classes_)))
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class Embedder(TransformerMixin, _OfRun):
    """Turns images into the features of a run's encoder. It takes what `FewShotClassifier` does."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> np.ndarray:
        pool, skipped = self._model().embedder.embed(_images(X))
        _refuse(list(skipped.values()))
        return pool.features.reshape(len(pool), -1)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _images(given: Any) -> list[ImageRef]:
    """One for each row. Some tools hand on a list of paths as a table of one column."""
    if isinstance(given, str | bytes | os.PathLike):
        raise ValueError("Give a list of images, and not a single one or a folder.")
    if getattr(given, "ndim", 1) == 2:
        if given.shape[1] != 1:
            raise ValueError(f"An array of shape {given.shape} is no list of images.")
        given = np.asarray(given)[:, 0]
    return [ImageRef.of(each, f"#{place}") for place, each in enumerate(given)]


def _refuse(skipped: list[Skipped]) -> None:
    """A missing row would shift all the others."""
    if skipped:
        raise ValueError(f"{skipped[0].path} cannot be read: {skipped[0].reason}.")
