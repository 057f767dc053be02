import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mbtool.inference import load
from mbtool.sklearn import Embedder, FewShotClassifier

RUN = "builtin:characters"


@pytest.fixture
def digits():
    data = load_digits(n_class=3)
    return np.uint8(15 * data.images[:45]), 10 * data.target[:45] - 5


def test_it_keeps_the_labels_type_and_survives_a_clone_and_a_pickle(digits):
    images, y = digits
    fitted = clone(FewShotClassifier(run=RUN)).fit(images[:15], y[:15])
    assert fitted.classes_.tolist() == [-5, 5, 15] and fitted.predict(images).dtype == y.dtype
    assert fitted.score(images[15:], y[15:]) > 0.8
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_allclose(again.predict_proba(images), fitted.predict_proba(images), atol=1e-6)


def test_it_works_in_cross_validation_and_in_a_pipeline(digits):
    pipeline = make_pipeline(Embedder(RUN), StandardScaler(), LogisticRegression())
    for estimator in (make_pipeline(FewShotClassifier(RUN)), pipeline):
        assert cross_val_score(estimator, *digits, cv=3, error_score="raise").mean() > 0.85


def test_every_form_of_images_gives_the_answers_of_predict(support, queries):
    paths, asked = (sorted(map(str, each.glob("*/*"))) for each in (support, queries))
    fitted = FewShotClassifier(RUN).fit(pd.Series(paths), [Path(x).parent.name for x in paths])
    expected = [[*x.probabilities.values()] for x in load(RUN).adapt(support).predict(asked)]
    forms = [asked, np.array(asked)[:, None], list(map(Image.open, asked))]
    for images in (*forms, [Path(each).read_bytes() for each in asked]):
        np.testing.assert_allclose(fitted.predict_proba(images), expected, atol=1e-5)
    with pytest.raises(ValueError, match=r"gone\.png cannot be read"):
        fitted.predict([*asked, "gone.png"])
