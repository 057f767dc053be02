"""An image's patches, as a classifier carries them, and what a bank makes of them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mbtool.encoders.bank import BANK_IMAGES, Bank
from mbtool.process import runtime
from mbtool.process.threads import in_threads

AnyRead = TypeVar("AnyRead", bound=Any)  # with `content`, `inputs` and `patches`, as `Read` has


class Patches(NamedTuple):
    code: np.ndarray | None  # None where it has been dropped to save room
    bank: str = ""  # the identity of the bank that the image's last blocks come from, if any yet
    unusual: np.ndarray | None = None  # [patches], by that bank


def bank_among(images: Iterable[Any], width: int) -> Bank | None:
    """A bank of the first distinct images, or None if none has patches."""
    codes = {x.content: x.patches.code for x in images if x.patches and x.patches.code is not None}
    return Bank(list(islice(codes.values(), BANK_IMAGES)), width) if codes else None


def compared(image: AnyRead, bank: Bank | None) -> AnyRead:
    """The image, with inputs that end in this bank's blocks of unusual patches."""
    if not bank or image.patches.bank == bank.identity:
        return image
    blocks, unusual = bank.compared(image.patches.code)
    pooled = image.inputs[: -len(blocks)] if image.patches.bank else image.inputs
    patches = Patches(image.patches.code, bank.identity, unusual)
    return image._replace(inputs=np.concatenate([pooled, blocks]), patches=patches)


def all_compared(images: Sequence[AnyRead], bank: Bank | None) -> list[AnyRead]:
    if not bank or all(each.patches.bank == bank.identity for each in images):
        return list(images)
    return in_threads(lambda each: compared(each, bank), images, runtime.cores())
