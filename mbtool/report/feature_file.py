"""The file of `predict --features`, which other tools read with `numpy.load`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryFile

import numpy as np

from mbtool.errors import MbtoolError
from mbtool.inference.answers import Outcome, Skipped
from mbtool.io.outputs import Output, results_file


@contextmanager
def feature_file(out: Output) -> Iterator[Callable[[Outcome | Skipped], Outcome | Skipped]]:
    """Yield a function that takes an answer's features. They wait on disk until the block ends."""

    def take(answer: Outcome | Skipped) -> Outcome | Skipped:
        if isinstance(answer, Skipped) or answer.features is None:
            return answer
        rows.write(answer.features.astype("<f4").tobytes())
        paths.append(answer.path)
        boxes.append(answer.box or [np.nan] * 4)
        return replace(answer, features=None)

    paths, boxes = list[str](), list[object]()
    with results_file(out) as draft, TemporaryFile(dir=draft.parent) as rows:
        yield take
        if not paths:
            raise MbtoolError("No query could be read as an image.", "Check the paths.")
        rows.flush()
        features = np.memmap(rows, "<f4", "r").reshape(len(paths), -1)
        with draft.open("wb") as file:
            np.savez(file, paths=np.array(paths), features=features, boxes=np.array(boxes, float))
