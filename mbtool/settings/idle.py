"""Settings that do nothing, given the rest of their recipe."""

from collections.abc import Collection, Iterator

from mbtool.settings.overrides import flatten
from mbtool.settings.sections import Need, Recipe


def idle_settings(
    recipe: Recipe, preset: Recipe, method: str, ignored: Collection[str] = ()
) -> Iterator[str]:
    """Yield a warning for each change to the preset that has no effect."""
    before, unmet = flatten(preset), [need for need in _needs(recipe) if not need.is_met]
    for key in (key for key, value in flatten(recipe).items() if before.get(key) != value):
        if key in ignored:
            yield f"{key} has no effect on {method}."
        elif remedies := [need.remedy for need in unmet if key.startswith(need.keys)]:
            yield f"{key} has no effect unless you also set {remedies[0]}."


def _needs(recipe: Recipe) -> Iterator[Need]:
    if warm_start := recipe.warm_start:
        parts = ("optimiser", "ways", "shots", "jitter", "crop", "targets", "tasks_per_step")
        keys = tuple(f"warm_start.{part}" for part in parts)
        keys += () if recipe.runs_users_code else ("training.frozen_blocks",)
        yield Need(keys, recipe.warm_start_share, "warm_start.share=0.5")
        yield Need(("warm_start.share",), not warm_start.steps, "warm_start.steps=0")
    if network := recipe.network:
        blocks = network.depth
        yield Need(("network.blocks",), network.backbone == "convnet", "network.backbone=convnet")
        is_resnet = network.backbone == "resnet-12"
        yield Need(("network.resnet_widths",), is_resnet, "network.backbone=resnet-12")
        lacking = {
            "network.stored_moments=true": not network.stored_moments,
            "warm_start.share=0.5": not recipe.warm_start_share,
            f"training.frozen_blocks={blocks}": recipe.training.frozen_blocks < blocks,
        }
        needed = " and ".join(setting for setting, lacks in lacking.items() if lacks)
        on_features = ("network.rotations", "network.views", "network.class_subspace_gain")
        yield Need((*on_features, "network.kernel_gain", "network.grid"), blocks, "network.blocks")
        yield Need(on_features, not needed, needed)
        yield Need(("network.stored_moments",), recipe.frozen_blocks, needed)
        yield Need(
            ("network.shrinkage", "network.centre"), network.head == "cosine", "network.head=cosine"
        )
        linear = ("network.zero_head", "network.learned_temperature", "inner.body_share")
        yield Need((*linear, "inner.relative_steps"), recipe.fixed_ways, "network.head=linear")
    if regressor := recipe.regressor:
        yield Need(("regressor.context",), regressor.head == "ridge", "regressor.head=ridge")
        yield Need(("inner.body_share",), regressor.head == "linear", "regressor.head=linear")
        yield Need(("training.shifted_tasks", "training.frozen_blocks"), False, "--data to images")
    for own in recipe.own_sections:
        yield from own.needs(recipe)
