"""A job's promise, on made-up classifiers whose every error is known."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from mbtool.images.labels_file import LabelsFile
from mbtool.inference import (
    Answers,
    Examples,
    Explorer,
    Goal,
    ImageRef,
    Label,
    Plan,
    Pool,
    Standing,
)

MODEL = SimpleNamespace(explore=lambda pool: Explorer(SimpleNamespace(embed=np.array), pool))


class Folder:
    """Its classifier never learns, and is sure of every answer."""

    def __init__(self, truths, guesses):
        self.truths, self.guesses, count = np.array(truths), np.array(guesses), len(truths)
        names, features = [f"{row:04d}" for row in range(count)], np.ones((count, 2), np.float32)
        self.pool = Pool(list(map(ImageRef, names)), names, features, codes=[None] * count)
        sure, none = np.where(self.guesses[:, None] == ["a", "b"], 0.9999, 1e-4), np.zeros(count)
        predictor = SimpleNamespace(classes=["a", "b"], cutoff=0.5, left_out_answers=dict)
        self.guessed = (
            predictor,
            Answers(self.pool.images, names, sure, sure > 0.5, none, none > 0, sure),
        )

    def standing(self, rows, skipped=()):
        labels = [Label(self.pool.images[row], str(self.truths[row]), "chosen") for row in rows]
        examples = Examples(self.pool.take(rows), labels)
        return Standing(self.pool, examples, lambda: self.guessed, skipped)

    def accepted(self, folder, goal, seed=0, skips=()):
        """A mask of the guesses that a whole job accepts."""
        folder.mkdir()
        plan, skipped = Plan(MODEL, LabelsFile(folder / "labels.csv"), seed), set()
        rows = [*range(6), *range(len(self.truths) - 6, len(self.truths))]
        while asked := plan.ask(self.standing(rows, skipped), goal, 60):
            assert not {*asked} & {*rows}
            skipped |= {self.pool.contents[row] for row in asked if row in skips}
            rows += [row for row in asked if row not in skips]
        standing = self.standing(rows, skipped)
        assert plan.outlook(standing, goal).stage == "done"
        return np.isin(np.arange(len(self.truths)), standing.open_rows)


def with_errors(count):
    truths = np.repeat(["a", "b"], 150)
    return Folder(truths, np.where(np.isin(np.arange(300), range(100, 100 + count)), "b", truths))


def test_the_limit_holds_though_every_error_is_sure(tmp_path):
    folder, over = with_errors(33), 0
    for seed in range(60):
        accepted = folder.accepted(tmp_path / str(seed), Goal(0.1), seed)
        over += np.sum(accepted & (folder.truths != folder.guesses)) > 0.1 * accepted.sum()
    assert over <= 6


def test_a_faultless_classifier_takes_little_work(tmp_path):
    assert with_errors(0).accepted(tmp_path / "job", Goal(0.1)).sum() >= 250


def test_skipping_the_hard_images_passes_no_bad_classifier(tmp_path):
    folder = with_errors(50)
    for seed in range(5):
        accepted = folder.accepted(tmp_path / str(seed), Goal(0.05), seed, skips=range(100, 150))
        assert accepted[100:150].sum() <= 0.05 * accepted.sum()


def test_in_a_dull_folder_the_rare_must_be_found_unless_that_is_lifted(tmp_path):
    folder = Folder(np.repeat(["a", "b"], [370, 30]), np.repeat(["a", "b"], [388, 12]))
    missed = {
        limit: np.median(
            [
                folder.accepted(tmp_path / f"{limit} {seed}", Goal(0.2, limit), seed)[370:388].sum()
                for seed in range(5)
            ]
        )
        for limit in (None, 1)
    }
    assert missed[None] <= 0.2 * 30 < missed[1]


@pytest.mark.parametrize("max_miss", [0.05, 0.2, 0.7])
def test_no_errors_within_the_allowance_can_break_the_limit_on_misses(max_miss):
    most = int(Goal(0.9, max_miss).allowance_for(Counter(good=900, a=60, b=40))(1000))
    assert most >= 5
    for false in range(most + 1):
        missed = most - false
        assert missed <= max_miss * (100 - false + missed) + 1e-9
