"""Every setting of a recipe. docs/settings.md says what each does.

A default is the value that a stored run had before the setting existed: never change one.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]


@dataclass(frozen=True)
class Block:
    channels: Count
    kernel: Count = 3
    stride: Count = 1
    pool: Count = 2


@dataclass(frozen=True)
class Network:
    blocks: Annotated[tuple[Block, ...], Meta(min_length=1)]
    head: Literal["linear", "euclidean", "cosine"]
    shrinkage: Positive = 1.0
    transductive: bool = False


@dataclass(frozen=True)
class Optimiser:
    learning_rate: Positive
    anneal: bool = False
    beta_2: Fraction = 0.999
    weight_decay: NonNegative = 0.0
    clip_norm: NonNegative = 0.0


@dataclass(frozen=True)
class WarmStart:
    share: Fraction
    optimiser: Optimiser
    ways: Annotated[int, Meta(ge=2)] = 96
    shots: Count = 2
    jitter: NonNegative = 1.3


@dataclass(frozen=True)
class Training:
    steps: Count
    optimiser: Optimiser
    frozen_blocks: Natural = 0
    shifted_tasks: bool = False
    validations_per_phase: Count = 4
    validation_episodes: Count = 100


@dataclass(frozen=True)
class InnerLoop:
    steps: Natural
    step_size: Positive


@dataclass(frozen=True)
class Balancing:
    """Bayesian TAML's own settings. The defaults are the paper's."""

    encoder: Literal["pixels", "similarities"] = "pixels"
    count_statistic: bool = False
    decay_link: Literal["clip", "sigmoid"] = "clip"
    class_weight_link: Literal["softplus", "softmax"] = "softplus"
    class_loss: Literal["sum", "mean"] = "sum"
    init_scale_per: Literal["weight", "channel", "layer"] = "weight"
    kl_weight: NonNegative = 1.0


@dataclass(frozen=True)
class Recipe:
    network: Network
    warm_start: WarmStart
    training: Training
    inner: InnerLoop | None = None
    taml: Balancing | None = None

    def __post_init__(self) -> None:
        head, frozen = self.network.head, self.training.frozen_blocks
        if head == "linear" and not self.inner:
            raise ValueError("network.head cannot be linear in a method with no inner loop")
        all_frozen = self.warm_start.share and frozen >= len(self.network.blocks)
        if head == "euclidean" and all_frozen and not self.taml:
            raise ValueError("training.frozen_blocks leaves a euclidean head nothing to learn")
