"""The process that answers for a bundle beside a Dask worker. It ends when its input does."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.images.locating import is_there
from mbtool.inference import Classifier, ImageRef, Outcome, Skipped, load
from mbtool.process import runtime


def main(bundle: Path) -> None:
    runtime.take_over_process()
    # Whatever a library prints must not get among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    classifier = cache(lambda: load(bundle, cache=False).adapt())
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt), replies:
        while True:
            images, features = pickle.loads(pickle.load(sys.stdin.buffer))
            # The worker passes on plain bytes, and so need not import what they hold.
            pickle.dump(pickle.dumps(_reply(classifier, images, features)), replies)
            replies.flush()


def _reply(
    classifier: Callable[[], Classifier], images: list[ImageRef], features: bool
) -> tuple[list[Outcome | Skipped], list[str]] | str:
    """The answers and the warnings, or else what went wrong. A missing file has no reason."""
    try:
        answers = [
            Skipped(x.path, "") if isinstance(x, Skipped) and not is_there(Path(image.path)) else x
            for image, x in zip(
                images, classifier().predict(images, features=features), strict=True
            )
        ]
    except (MbtoolError, OSError) as error:
        return str(error)
    return answers, classifier().predictor.embedder.ranges.warnings()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
