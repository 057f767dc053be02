"""The head of the built-in runs, as it answers for a user's images: fitted in NumPy."""

from types import ModuleType

import numpy as np

from mbtool.episode import Array
from mbtool.head import anomaly, answering, fitting
from mbtool.head.arrays import unit
from mbtool.head.experts import Experts, as_blocks
from mbtool.head.posterior import Noise
from mbtool.head.protocol import Labelled, Scores
from mbtool.head.residuals import log_residuals
from mbtool.head.self_training import SecondOpinion, second_opinion
from mbtool.heuristics.folds import deal_into_folds
from mbtool.heuristics.near_duplicates import originals_of

MOST_CELLS = 4_000_000  # examples times classes that are left out in turn, to bound the memory
MOST_FOR_SECOND_OPINION = 256  # examples: with more, pseudo-labels add little but time


class LayeredHead:
    def __init__(self, prior: fitting.Prior) -> None:
        self.prior, self.width = prior, prior.width

    def fit(self, support: Labelled) -> "FittedLayers":
        return FittedLayers(self, support)

    def blocks(self, features: np.ndarray) -> np.ndarray:
        return features.reshape(len(features), -1, self.width)

    def embed(self, features: np.ndarray) -> np.ndarray:
        """Centre and normalise each block, so that all count alike however little they vary."""
        blocks = self.blocks(features)
        return unit(blocks - blocks.mean(axis=0), np).reshape(len(features), -1)

    def experts(self, features: np.ndarray, labels: np.ndarray) -> Experts:
        return self.prior.experts(features, _one_hot(labels), np)


class FittedLayers:
    def __init__(self, head: LayeredHead, support: Labelled, naive: bool = False) -> None:
        """With `naive`, it answers from the posterior's mean in place of its samples."""
        features, labels, trusted, repeats, tuned_on = support
        self.head, self.features, self.labels = head, features, labels
        self.originals = originals_of(features, labels, repeats)
        self._rows = rows = _rows_to_leave_out(labels, np.unique(self.originals))
        task = fitting.Task(features, _one_hot(labels), trusted.astype(np.float32))
        distinct = task if len(rows) == len(labels) else fitting.Task(*(x[rows] for x in task))
        noise = answering.fixed_noise(features, task.members, features.shape[1] // head.width, np)
        noise = Noise(*(0 * each[:1] for each in noise)) if naive else noise
        fit = fitting.fit(head.prior, task, distinct, noise, np)
        judged = fit.inference.judged * support.is_evidence[rows, None]
        self.fit = fit = fit if tuned_on is None else _tempered(fit, judged)

        self._nearness = answering.mixed(fit.posterior, fit.inference.gained, np)
        self._anchors = rows[anomaly.anchors_among(distinct.features, labels[rows])]
        scoring, self._of_anchors = anomaly.projection_for(features, self._anchors, head.width)
        scoring["nearness_scales"] = anomaly.nearness_scales(self._nearness, judged)
        scoring["blank_examples"] = answering.blank(features, np).max()
        self.posterior, self._of_distinct = fit.posterior | scoring, fit.of_distinct | scoring

    def answer(self, features: Array, ops: ModuleType = np) -> Scores:
        if ops is np:
            return _in_chunks(self.posterior, features)
        constants = {name: ops.convert_to_tensor(each) for name, each in self.posterior.items()}
        return Scores(*answering.answer(constants, features, ops))

    def leave_one_out(self) -> Scores:
        rows, inference = self._rows, self.fit.inference
        count, ways = len(self.features), len(inference.sizes)
        probabilities, unknown = np.zeros((count, ways), np.float32), np.zeros(count, np.float32)
        probabilities[rows] = self.fit.left_out
        residuals = np.zeros(count, np.float32)
        residuals[self._anchors] = self._of_anchors
        if len(others := np.setdiff1d(rows, self._anchors)):
            blocks = as_blocks(self.features[others], self.head.width, np)
            residuals[others] = log_residuals(self.posterior, blocks, np)
        # A class's only example is as near to the rest as the image of a new class would be.
        nearness = self._nearness * (1 - inference.members * (inference.sizes == 1))
        unknown[rows] = anomaly.unknown_from(self.posterior, nearness, residuals[rows], np)
        if len(spare := np.setdiff1d(self.originals, rows)):
            probabilities[spare], unknown[spare] = _in_chunks(
                self._of_distinct, self.features[spare]
            )
        return Scores(probabilities, unknown)

    def second_opinion(
        self, folder: np.ndarray, pseudo_labels: np.ndarray, degree: int = 1
    ) -> SecondOpinion | None:
        """Experts that also learn the pseudo-labels other than -1, unless that would not pay."""
        teaches = pseudo_labels >= 0
        if teaches.sum() < 2 or len(self.features) > MOST_FOR_SECOND_OPINION:
            return None
        labels = np.concatenate([self.labels, pseudo_labels[teaches]])
        experts = self.head.experts(np.concatenate([self.features, folder[teaches]]), labels)
        return second_opinion(experts, folder, teaches, self.posterior["block_shares"], degree)


def _tempered(fit: fitting.Fit, unseen: np.ndarray) -> fitting.Fit:
    """Halfway to the sharpness that only the examples which the encoder never saw call for.

    The others are answered too well, and these are too few to go by alone.
    """
    of_all = fit.posterior["sharpness"]
    plain = answering.sharpened(fit.left_out, 1 / of_all, np)
    own = {"sharpness": np.sqrt(of_all * answering.sharpness_for(plain, unseen, np))}
    left_out = answering.sharpened(plain, own["sharpness"], np)
    return fit._replace(
        posterior=fit.posterior | own, of_distinct=fit.of_distinct | own, left_out=left_out
    )


def _one_hot(labels: np.ndarray) -> np.ndarray:
    return np.asarray(np.eye(labels.max() + 1, dtype=np.float32)[labels])


def _rows_to_leave_out(labels: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """The distinct examples, or in a huge task some of each class."""
    most_shots = max(MOST_CELLS // (labels.max() + 1) ** 2, 2)
    return distinct[deal_into_folds(labels[distinct], len(distinct), np) < most_shots]


def _in_chunks(posterior: answering.Posterior, features: np.ndarray) -> Scores:
    chunks = np.split(features, range(answering.CHUNK, len(features), answering.CHUNK))
    parts = zip(*(answering.answer(posterior, chunk, np) for chunk in chunks), strict=True)
    return Scores(*map(np.concatenate, parts))
