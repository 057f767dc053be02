"""DataFrames, data sets, arrays and bytes, and what a notebook shows."""

import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mbtool.inference import MbtoolError, load, to_frame
from tests.tiny import mbtool

RUN = "builtin:characters"


class DataSet(dict):
    """As much of a Hugging Face data set as mbtool asks for."""

    def __init__(self, names, **columns):
        super().__init__(columns)
        self.column_names = list(columns)
        self.features = dict.fromkeys(columns) | {"label": SimpleNamespace(names=names)}

    def __len__(self):
        return len(self["label"])


def frame_of(folder):
    paths = sorted(folder.glob("*/*"))
    return pd.DataFrame({"File": paths, "label": [each.parent.name for each in paths], "day": 3})


def probabilities(classifier, images):
    return [[*each.probabilities.values()] for each in classifier.predict(images)]


def test_every_form_of_examples_teaches_the_same(support, queries):
    model, frame = load(RUN), frame_of(support)
    expected, names = probabilities(model.adapt(support), [queries]), ["zigzag", "arc", "hook"]
    contents = [{"bytes": each.read_bytes(), "path": None} for each in frame.File]
    unlabelled = pd.DataFrame({"File": [next(queries.glob("*/*"))], "label": [None]})
    for sources in (
        [pd.concat([frame, unlabelled])],
        [pd.DataFrame({"image": list(map(Image.open, frame.File)), "label": frame.label})],
        [
            DataSet(
                names, image=[*contents, contents[0]], label=[*map(names.index, frame.label), -1]
            )
        ],
        [frame.File, frame.label.to_numpy()],
    ):
        classifier = model.adapt(*sources)
        assert classifier.classes == sorted(names)
        np.testing.assert_allclose(
            probabilities(classifier, frame_of(queries)), expected, atol=1e-6
        )
    with pytest.raises(MbtoolError, match="does not say which image"):
        model.adapt(list(frame.File))


def test_one_image_is_one_answer_and_a_stack_is_many(support, queries):
    classifier, path = load(RUN).adapt(support), next(queries.glob("*/*"))
    grey, (expected,) = np.array(Image.open(path).convert("L")), probabilities(classifier, [path])
    for given, count in (
        (grey, 1),
        (np.dstack([grey] * 3), 1),
        (path.read_bytes(), 1),
        (np.stack([grey] * 2), 2),
    ):
        np.testing.assert_allclose(probabilities(classifier, given), [expected] * count, atol=1e-6)


@pytest.mark.parametrize("examples", ["", "arc"])
def test_the_frame_is_the_csv(support, queries, tmp_path, examples):
    frame_of(queries).to_csv(table := tmp_path / "queries.csv", index=False)
    printed = mbtool("predict", RUN, "--support", support / examples, table, "--csv").stdout
    found = to_frame(load(RUN).adapt(support / examples).predict([table]))
    expected = pd.read_csv(io.StringIO(printed), dtype={"day": str})
    assert list(found.columns) == list(expected.columns) and set(found.day) == {"3"}
    assert found.unknown.tolist() == pytest.approx(expected.unknown.tolist(), abs=1e-4)


def test_a_notebook_shows_pictures_and_keeps_names_as_text(support, queries):
    classifier = load(RUN).adapt({"<b>arc": [support / "arc"], "hook": [support / "hook"]})
    check = classifier.draw_check([queries / "hook"])
    report = check.report(dict.fromkeys(check.paths, "<b>arc"))
    score = classifier.score({"<b>arc": [Path(each) for each in check.paths]})
    for shown, pictures in ((classifier, 11), (report, 2), (score, 2)):
        page = shown._repr_html_()
        assert page.count("<img") == pictures and "&lt;b&gt;arc" in page and "<b>" not in page
