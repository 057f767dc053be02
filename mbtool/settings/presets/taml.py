"""The settings and presets of Bayesian TAML, and of its head for an encoder's layers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal, get_args

from msgspec import Meta

from mbtool.settings.presets.shared import PAPER, TUNED, for_classes, with_own
from mbtool.settings.sections import (
    InnerLoop,
    Need,
    NonNegative,
    Optimiser,
    OwnSettings,
    Positive,
    Recipe,
    Samples,
    Training,
)

Statistic = Literal["mean", "variance", "skewness", "kurtosis"]


@dataclass(frozen=True)
class TamlSettings(OwnSettings, section="taml"):
    """The defaults are the paper's."""

    learns_head = True

    encoder: Literal["pixels", "similarities"] = "pixels"  # what the inference network reads
    count_statistic: bool = False  # a class's summary has the log of its shots
    decay_link: Literal["clip", "sigmoid"] = "clip"  # maps gamma into the range 0 to 1
    class_weight_link: Literal["softplus", "softmax", "shares"] = "softplus"  # of omega
    class_loss: Literal["sum", "mean"] = "sum"  # over a class's images, in the inner loop
    init_scale_per: Literal["weight", "channel", "layer"] = "weight"  # what has a z of its own
    kl_weight: NonNegative = 1.0
    variables: tuple[Literal["gamma", "omega", "z"], ...] = ("gamma", "omega", "z")
    deterministic: bool = False  # use the posterior's mean, with no sampling and no KL
    pooling: Literal["set-of-sets", "deep-sets"] = "set-of-sets"
    statistics: Annotated[tuple[Statistic, ...], Meta(min_length=1)] = get_args(Statistic)
    average_pools: Annotated[int, Meta(ge=0, le=4)] = 0  # halvings, before pixels are read
    z_starts_at_prior: bool = False
    z_scales_logits: bool = False  # a zero head has no weights for z to scale
    count_pace: NonNegative = 0.0  # how fast the variables' slopes in the log shots are learned
    bound: NonNegative = 0.0  # on the deterministic variables, which no KL holds near 0

    def check(self, recipe: Recipe) -> None:
        if self.count_pace and not self.count_statistic:
            raise ValueError("taml.count_pace must be 0 unless taml.count_statistic is true")
        if self.z_scales_logits and recipe.network and not recipe.network.zero_head:
            raise ValueError("taml.z_scales_logits must be false unless network.zero_head is true")

    def needs(self, recipe: Recipe) -> Iterator[Need]:
        yield Need(("taml.average_pools",), self.encoder == "pixels", "taml.encoder=pixels")
        yield Need(("taml.kl_weight",), not self.deterministic, "taml.deterministic=false")
        yield Need(("taml.bound",), self.deterministic, "taml.deterministic=true")
        for name, keys in {
            "gamma": ("taml.decay_link",),
            "omega": ("taml.class_weight_link",),
            "z": ("taml.init_scale_per", "taml.z_starts_at_prior", "taml.z_scales_logits"),
        }.items():
            yield Need(keys, name in self.variables, f"taml.variables to a list with {name}")


@dataclass(frozen=True)
class LayerSettings(OwnSettings, section="layers"):
    shrinkage: Positive  # larger values whiten each block less
    samples: Samples  # in the training loss
    most_ways: Annotated[int, Meta(ge=2, le=1000)]  # training tasks have from 2 to this many
    evenness: NonNegative  # the penalty on a prior that favours some blocks
    adapt_z: bool = True  # the blocks' weights differ from task to task

    def check(self, recipe: Recipe) -> None:
        if recipe.training.tasks_per_step > 1:
            raise ValueError(
                "training.tasks_per_step must be 1 for the layered head, whose tasks vary in ways"
            )


TAML = for_classes(
    paper=with_own(
        PAPER,
        inner=InnerLoop(steps=5, step_size=0.15, body_share=0.65, relative_steps=True),
        settings=TamlSettings(
            encoder="similarities",
            count_statistic=True,
            count_pace=10.0,
            decay_link="sigmoid",
            class_weight_link="shares",
            class_loss="sum",
            init_scale_per="channel",
            z_starts_at_prior=True,
            z_scales_logits=True,
            kl_weight=0.02,
            bound=3.0,
        ),
    ),
    tuned=with_own(
        TUNED,
        inner=InnerLoop(steps=5, step_size=0.04),
        settings=TamlSettings(
            encoder="similarities",
            count_statistic=True,
            decay_link="sigmoid",
            class_weight_link="softmax",
            class_loss="mean",
            init_scale_per="layer",
            kl_weight=0.002,
        ),
    ),
)
_ON_PHOTOS = TAML["photos"]["paper"]
TAML["photos"]["paper"] = with_own(_ON_PHOTOS, replace(_ON_PHOTOS.taml, average_pools=2))
TAML["layers"] = TAML["features"] | {
    "tuned": Recipe(
        layers=LayerSettings(shrinkage=0.1, samples=16, most_ways=10, evenness=0.003),
        training=Training(
            steps=3000,
            optimiser=Optimiser(1e-2, anneal=True, clip_norm=1.0),
            shifted_tasks=True,
            validations_per_phase=1,
            validation_samples=16,
        ),
    )
}
