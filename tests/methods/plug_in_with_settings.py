"""A plug-in with a setting of its own, beside those that it borrows."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from mbtool.methods import Entry
from mbtool.methods.baselines.llama import Llama
from mbtool.settings.presets import LLAMA


@dataclass(frozen=True)
class MySettings:
    pull: Annotated[float, Meta(ge=0)] = 0.1
    widths: tuple[int, ...] = (2, 3)
    limit: float | None = None


class Mine(Llama):
    pass


MINE = Entry(f"{__name__}:Mine", LLAMA, settings=MySettings)
