"""Networks from inputs to features, and the one place that chooses among them."""

from mbtool.episode import InputFormat
from mbtool.errors import UsageError
from mbtool.nets.backbones.convnet import ConvNet
from mbtool.nets.backbones.keras_model import KerasBackbone
from mbtool.nets.backbones.passthrough import Passthrough
from mbtool.nets.backbones.protocol import Backbone, TrainableBackbone
from mbtool.nets.backbones.resnet import ResNet12
from mbtool.nets.backbones.wrappers import ClassSubspaceGain, Rotations, Views
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import Network

__all__ = ["Backbone", "Passthrough", "TrainableBackbone", "build_backbone", "with_wrappers"]


def build_backbone(
    settings: Network, inputs: InputFormat, variables: Variables, frozen_blocks: int
) -> TrainableBackbone:
    if settings.is_users_code:
        return KerasBackbone(settings, inputs, variables, frozen_blocks)
    if settings.backbone == "resnet-12":
        if not inputs.has_images:
            raise UsageError("ResNet-12 takes images.", "Leave network.backbone as it is.")
        return ResNet12(settings, inputs.shape, variables, frozen_blocks)
    return ConvNet(settings, inputs.shape, variables, frozen_blocks)


def with_wrappers(trained: TrainableBackbone, settings: Network, class_vectors: str) -> Backbone:
    """Add the views, gain and rotations that the settings ask for, if the backbone is frozen.

    `class_vectors` is the name of the weight that holds the warm start's class vectors.
    """
    if not trained.is_frozen:
        return trained
    backbone: Backbone = Views(trained, settings.views) if settings.views else trained
    if settings.class_subspace_gain:
        backbone = ClassSubspaceGain(backbone, settings.class_subspace_gain, class_vectors)
    return Rotations(backbone, settings.rotations) if settings.rotations > 1 else backbone
