"""Networks from inputs to features, and the one place that chooses among them."""

from mbtool.episode import InputFormat
from mbtool.nets.backbones.convnet import ConvNet
from mbtool.nets.backbones.passthrough import Passthrough
from mbtool.nets.backbones.protocol import Backbone, TrainableBackbone
from mbtool.nets.backbones.wrappers import ClassSubspaceGain, Rotations, Views
from mbtool.nets.weights import Variables
from mbtool.settings.recipe import Network

__all__ = ["Backbone", "Passthrough", "TrainableBackbone", "build_backbone", "with_wrappers"]


def build_backbone(
    settings: Network, inputs: InputFormat, variables: Variables, frozen_blocks: int
) -> TrainableBackbone:
    return ConvNet(settings, inputs.shape, variables, frozen_blocks)


def with_wrappers(trained: TrainableBackbone, settings: Network, class_vectors: str) -> Backbone:
    """What the settings add to a frozen backbone. `class_vectors` names the warm start's."""
    if not trained.is_frozen:
        return trained
    backbone: Backbone = Views(trained, settings.views) if settings.views else trained
    if settings.class_subspace_gain:
        backbone = ClassSubspaceGain(backbone, settings.class_subspace_gain, class_vectors)
    return Rotations(backbone, settings.rotations) if settings.rotations > 1 else backbone
