"""A plug-in with a setting of its own."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from mbtool.methods import Entry
from mbtool.methods.baselines.maml import Maml
from mbtool.settings.presets import MAML


@dataclass(frozen=True)
class MySettings:
    pull: Annotated[float, Meta(ge=0)] = 0.1


class Mine(Maml):
    pass


MINE = Entry(f"{__name__}:Mine", MAML, settings=MySettings)
