"""SimpleShot's settings and presets."""

from dataclasses import dataclass

from mbtool.settings.presets.transfer import for_transfer
from mbtool.settings.sections import OwnSettings


@dataclass(frozen=True)
class SimpleShotSettings(OwnSettings, section="simpleshot"):
    learns_sharpness = True

    centred: bool = True  # subtract the training images' mean features before normalising


# With whitening it would be tuned ProtoNet.
SIMPLESHOT = for_transfer(SimpleShotSettings(), SimpleShotSettings(), whitens=False)
