"""Classes that are known by their names. Here a text's vector is that of a painted part."""

import json
from pathlib import Path

import numpy as np
import pytest

from mbtool.encoders.encoding import Encoding
from mbtool.inference import load
from tests.parts import SIZE, part, write_parts
from tests.tiny import mbtool

KINDS = ("good", "hole", "stain")
NAMES = [word for kind in KINDS for word in ("--classes", kind)]


@pytest.fixture
def reader(photos, monkeypatch):
    """The arguments of a run that reads words."""
    block, embedder = slice(4 * 384, 5 * 384), load(photos[0], size=SIZE[1]).embedder
    seen = embedder.embed([part(900, x, (0.5, 0.5)) for x in (None, *KINDS[1:])]).pool.features
    vectors = seen[:, block] - seen[:, block].mean(axis=0)
    vectors = dict(zip(KINDS, vectors / np.linalg.norm(vectors, axis=1)[:, None], strict=True))
    monkeypatch.setattr(Encoding, "caption_block", block)
    monkeypatch.setattr(
        Encoding, "text_vectors", lambda _, texts: np.stack([vectors[x.split()[-1]] for x in texts])
    )
    for kind in KINDS:
        Path("new", kind).mkdir(parents=True)
        for seed in range(8):
            part(seed + 500, kind.replace("good", "")).save(f"new/{kind}/{seed}.png")
    return photos


def printed(*command):
    return json.loads(mbtool(*command, "--json").stdout)


def truths(found):
    return [Path(each["path"]).parent.name for each in found]


def test_names_alone_classify_accept_nothing_and_are_saved(reader, monkeypatch):
    command = ["predict", *reader, *NAMES, "--unlabelled", "new", "new", "--max-error", 0.2]
    found = printed(*command, "--save", "named")["predictions"]
    assert [each["label"] for each in found] == truths(found)
    assert {each["decision"] for each in found} == {"review"}
    monkeypatch.delattr(Encoding, "text_vectors")
    assert printed("predict", "named", "new")["predictions"] == found
    check = load("named").adapt().draw_check("new")
    assert check.report({path: Path(path).parent.name for path in check.paths}).accepted == 24


def test_names_need_no_folder_to_be_saved(reader):
    first = printed("predict", *reader, *NAMES, "new", "--save", "named")["predictions"]
    assert printed("predict", "named", "new")["predictions"] == first
    assert printed("list")["runs"][0]["classes"] == dict.fromkeys(KINDS, 0)


def test_a_class_with_no_example_stands_beside_those_that_have_some(reader):
    write_parts(Path("hole"), 4, "hole", 700)
    support = ["--support", "good", "--support", "hole", "--unlabelled", "new"]
    found = printed("predict", *reader, *support, "--classes", "mark=a stain", "new/stain")
    assert found["classes"] == ["good", "hole", "mark"]
    assert {each["label"] for each in found["predictions"]} == {"mark"}


def test_names_that_mislead_get_little_weight(reader):
    model = load(reader[0], size=SIZE[1])
    examples = {kind: sorted(Path("new", kind).iterdir())[:1] for kind in KINDS}
    true, false = (
        model.adapt(
            examples, classes=dict(zip(KINDS, texts, strict=True))
        ).predictor.tested.fitted.weight
        for texts in (KINDS, (*KINDS[1:], KINDS[0]))
    )
    assert true > 3 * false


def test_words_find_images_and_a_job_starts_from_names(reader):
    found = printed("suggest", *reader, "new", "--like-text", "a stain", "--count", 8)
    assert set(truths(found["suggestions"])) == {"stain"}
    job = load(reader[0], size=SIZE[1]).start("new", classes=KINDS)
    assert [x.label for x in job.answers()] == [Path(x.path).parent.name for x in job.answers()]
    while paths := job.ask(6):
        job.tell({path: Path(path).parent.name for path in paths})
    assert job.report().per_class["hole"].count.estimate == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [(["a", "b"], "cannot read words"), (["a", "a=x"], "given twice"), (["=x"], "blank")],
)
def test_bad_names_are_refused(photos, options, message):
    names = [word for each in options for word in ("--classes", each)]
    assert message in mbtool("predict", *photos, *names, "belt", exit_code=2).stderr
