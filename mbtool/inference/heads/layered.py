"""TAML on a pretrained encoder's layers, in NumPy: the head of the built-in runs."""

from collections.abc import Iterator

import numpy as np

from mbtool.head import answering, strangeness
from mbtool.head.arrays import unit
from mbtool.head.experts import Experts, as_blocks
from mbtool.head.posterior import Inference, Noise
from mbtool.head.self_training import SecondOpinion, second_opinion
from mbtool.inference.heads.protocol import Answers, Known
from mbtool.runs.run import Run
from mbtool.uncertainty.folds import deal_into_folds
from mbtool.uncertainty.near_duplicates import originals_of
from mbtool.uncertainty.residuals import log_residuals

MOST_CELLS = 4_000_000  # examples times classes that are left out in turn, to bound the memory
CHUNK = 256  # images answered at once
MOST_FOR_SECOND_OPINION = 256  # examples: with more, guesses add little but time


class LayeredHead:
    def __init__(self, run: Run) -> None:
        layers, encoder = run.settings.recipe.layers, run.settings.inputs.pretrained
        assert layers and encoder
        self.settings, self.width, self.weights = layers, encoder.block_width, run.best_weights()

    def adapt(self, known: Known) -> "AdaptedLayers":
        return AdaptedLayers(self, known)

    def blocks(self, inputs: np.ndarray) -> np.ndarray:
        return inputs.reshape(len(inputs), -1, self.width)

    def embed(self, inputs: np.ndarray) -> np.ndarray:
        """Centre and normalise each block, so that all count alike however little they vary."""
        blocks = self.blocks(inputs)
        return unit(blocks - blocks.mean(axis=0), np).reshape(len(inputs), -1)

    def experts(self, features: np.ndarray, labels: np.ndarray) -> Experts:
        members = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        return Experts(as_blocks(features, self.width, np), members, self.settings.shrinkage, np)


class AdaptedLayers:
    def __init__(self, owner: LayeredHead, known: Known, naive: bool = False) -> None:
        features, labels, trusted, repeats = known
        self.owner, self.features, self.labels = owner, features, labels
        self.originals = originals_of(features, labels, repeats)
        self.rows = rows = _evidence(labels, np.unique(self.originals))
        judges = owner.experts(features[rows], labels[rows])
        left_out = judges.leave_one_out()
        self.inference = Inference(
            owner.weights, left_out, judges.members, trusted[rows].astype(np.float32), np
        )
        self.beliefs = self.inference.beliefs(owner.settings.adapt_z)
        experts = judges if len(rows) == len(labels) else owner.experts(features, labels)
        noise = answering.fixed_noise(features, experts.members, len(self.beliefs.z), np)
        noise = Noise(*(0 * each[:1] for each in noise)) if naive else noise
        posterior = answering.posterior_of(experts, self.beliefs, noise, np)
        scores = self.inference.unaided_scores(self.beliefs.z)
        chunks = (scores[:, start : start + CHUNK] for start in range(0, len(rows), CHUNK))
        plain = np.concatenate(
            [answering.probabilities_from(posterior, each, np) for each in chunks]
        )
        fitted = {"sharpness": answering.sharpness_for(plain, self.inference.judged, np)}
        self.left_out = answering.sharpened(plain, fitted["sharpness"], np)
        self.nearness = answering.mixed(posterior, self.inference.gained, np)
        fitted["nearness_scales"] = strangeness.nearness_scales(
            self.nearness, self.inference.judged, np
        )
        self.anchors = rows[strangeness.anchors_among(features[rows], labels[rows], np)]
        projection, self.of_anchors = strangeness.projection_for(
            features, self.anchors, owner.width, np
        )
        fitted |= projection | {"blank_examples": answering.blank(features, np).max()}
        self.posterior = posterior | fitted
        self.of_judges = answering.posterior_of(judges, self.beliefs, noise, np) | fitted

    def answer(self, inputs: np.ndarray) -> Answers:
        return _in_chunks(self.posterior, inputs)

    def leave_one_out(self) -> Answers:
        count, ways = len(self.features), len(self.beliefs.gains)
        probabilities, unknown = np.zeros((count, ways), np.float32), np.zeros(count, np.float32)
        probabilities[self.rows] = self.left_out
        residuals = log_residuals(
            self.posterior, as_blocks(self.features, self.owner.width, np), np
        )
        residuals[self.anchors] = self.of_anchors
        # A class's only example is as near to the rest as the image of a new class would be.
        is_alone = self.inference.members * (self.inference.sizes == 1)
        nearness = self.nearness * (1 - is_alone)
        unknown[self.rows] = strangeness.unknown_from(
            self.posterior, nearness, residuals[self.rows], np
        )
        if len(others := np.setdiff1d(self.originals, self.rows)):
            probabilities[others], unknown[others] = _in_chunks(
                self.of_judges, self.features[others]
            )
        return Answers(probabilities, unknown)

    def thinned(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """This head offers no thinned support sets: each would cost a full adaptation."""
        return iter(())

    def second_opinion(
        self, inputs: np.ndarray, guesses: np.ndarray, degree: int = 1
    ) -> SecondOpinion | None:
        guessed = inputs[guesses >= 0]
        if len(guessed) < 2 or len(self.features) > MOST_FOR_SECOND_OPINION:
            return None
        labels = np.concatenate([self.labels, guesses[guesses >= 0]])
        experts = self.owner.experts(np.concatenate([self.features, guessed]), labels)
        return second_opinion(experts, inputs, guesses >= 0, self.posterior["block_shares"], degree)


def _evidence(labels: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """The rows to leave out in turn: the distinct ones, or in a huge task some of each class."""
    most_shots = max(MOST_CELLS // (labels.max() + 1) ** 2, 2)
    return distinct[deal_into_folds(labels[distinct], len(distinct), np) < most_shots]


def _in_chunks(posterior: answering.Posterior, features: np.ndarray) -> Answers:
    chunks = (features[start : start + CHUNK] for start in range(0, len(features), CHUNK))
    parts = zip(*(answering.answer(posterior, chunk, np) for chunk in chunks), strict=True)
    return Answers(*map(np.concatenate, parts))
