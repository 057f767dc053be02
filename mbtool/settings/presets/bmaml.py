"""Bayesian MAML's settings and presets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from msgspec import Meta

from mbtool.settings.presets.baselines import MAML
from mbtool.settings.presets.shared import Presets, with_own
from mbtool.settings.sections import Need, NonNegative, OwnSettings, Positive, Recipe


@dataclass(frozen=True)
class BmamlSettings(OwnSettings, section="bmaml"):
    particles: Annotated[int, Meta(ge=2, le=100)]
    spread: Positive  # the standard deviation by which the particles first differ
    prior_precision: NonNegative  # of the Gaussian prior on the adapted weights
    loss: Literal["chaser", "nll"]
    leader_steps: Annotated[int, Meta(ge=1, le=200)] = 1  # beyond the chasers' steps

    def needs(self, recipe: Recipe) -> Iterator[Need]:
        yield Need(("bmaml.leader_steps",), self.loss == "chaser", "bmaml.loss=chaser")


def _with_particles(recipe: Recipe, settings: BmamlSettings) -> Recipe:
    """A Stein step is a mean over the particles, of which about two count, so it is made longer."""
    assert recipe.inner
    step_size = recipe.inner.step_size * settings.particles / 2
    return with_own(recipe, settings, inner=replace(recipe.inner, step_size=step_size))


_PARTICLES = {
    ("paper", True): BmamlSettings(10, spread=0.1, prior_precision=1.0, loss="chaser"),
    ("paper", False): BmamlSettings(5, spread=0.002, prior_precision=0.0, loss="chaser"),
    ("tuned", True): BmamlSettings(6, spread=0.3, prior_precision=0.0, loss="nll"),
    ("tuned", False): BmamlSettings(5, spread=0.1, prior_precision=0.0, loss="nll"),
}
BMAML: Presets = {
    domain: {
        name: _with_particles(recipe, _PARTICLES[name, domain == "points"])
        for name, recipe in pair.items()
    }
    for domain, pair in MAML.items()
}
