"""Predictors that learn from made-up features, with no images."""

from dataclasses import replace

import numpy as np

from mbtool.head.protocol import Labelled
from mbtool.inference import Examples, ImageRef, Label, Options, Pool, TrainingSet


def features(model, shots, seed=0, gap=0.12):
    """Classes that overlap, as an encoder's blocks of unit length."""
    labels, width = np.arange(len(shots)).repeat(shots), model.run.settings.inputs.channels
    rng = np.random.default_rng(seed)
    centres, mixing = np.split(np.random.default_rng(99).normal(size=(40, width)), [20])
    drawn = 2 * gap * centres[labels] + rng.normal(size=(len(labels), 20)) @ (mixing + centres) / 6
    blocks = (drawn + 0.5 * rng.normal(size=drawn.shape)).reshape(len(labels), -1, 384)
    unit = blocks / np.linalg.norm(blocks, axis=2, keepdims=True)
    return unit.reshape(len(labels), -1).astype(np.float32), labels.astype(np.int32)


def labelled(inputs, labels):
    return Labelled(inputs, labels, np.ones(len(labels), bool))


def pool_of(inputs, prefix="query"):
    names = [f"{prefix}{row:04d}" for row in range(len(inputs))]
    return Pool(list(map(ImageRef, names)), names, inputs, codes=[None] * len(names))


def fitted(model, inputs, labels, origin="given"):
    pool = pool_of(inputs, "example")
    pairs = zip(pool.images, labels, strict=True)
    examples = Examples(pool, [Label(image, str(label), origin) for image, label in pairs])
    return model.fit(TrainingSet(model.embedder, examples), Options())


def with_folder(predictor, inputs, **options):
    training = replace(predictor.training, unlabelled=pool_of(inputs, "unlabelled"))
    return predictor.model.fit(training, Options(**options))


def answers(predictor, inputs):
    return predictor.answer(pool_of(inputs))
