"""What differs between compared runs besides their methods, and could explain a gap."""

from collections.abc import Callable, Iterator, Sequence

from mbtool.runs.run import Run
from mbtool.settings.recipe import steps_by


def unfairness(groups: Sequence[Sequence[Run]]) -> Iterator[str]:
    """Yield a warning for each difference between the groups that could explain a gap.

    A group's runs differ only in their seeds, so its first stands for it. Imported runs are left
    out, since nothing is known of their training.
    """
    trained = [group[0] for group in groups if not group[0].imported]
    for what, describe in DESCRIPTIONS.items():
        if len({describe(run) for run in trained}) > 1:
            each = "; ".join(f"'{run.name}' has {describe(run)}" for run in trained)
            yield f"The {what} differ, and that alone may explain a gap: {each}."
    if len(trained) > 1 and all(len(group) == 1 for group in groups):
        yield (
            "Each run has one seed, so the intervals leave out the luck of training. "
            "Train with --seeds 3."
        )


def _budget(run: Run) -> str:
    if run.settings.seconds and run.finished:
        return f"{run.settings.seconds:g} seconds"
    tasks = run.settings.recipe.training.tasks_per_step
    return f"{run.history().step:,} steps" + (f" of {tasks} tasks" if tasks > 1 else "")


def _warm_start(run: Run) -> str:
    recipe = run.settings.recipe
    if run.settings.seconds and not (recipe.warm_start and recipe.warm_start.steps):
        return f"{recipe.warm_start_share:.0%} of its steps"
    return f"{steps_by(recipe.warm_start_share, recipe.training.steps):,} steps"


def _network(run: Run) -> str:
    recipe, encoder = run.settings.recipe, run.settings.inputs.pretrained
    network, widths = recipe.network, recipe.regressor.widths if recipe.regressor else ()
    if network and network.is_users_code:
        return network.backbone
    if network:
        is_resnet = network.backbone == "resnet-12"
        widths = network.resnet_widths if is_resnet else tuple(x.channels for x in network.blocks)
    layers = f"a {network.backbone if network else 'regressor'} of {'-'.join(map(str, widths))}"
    return (layers if widths else "only a head") + (f" on {encoder.name}" if encoder else "")


DESCRIPTIONS: dict[str, Callable[[Run], str]] = {
    "budgets": _budget,
    "warm starts": _warm_start,
    "networks": _network,
    "training data": lambda run: f"'{run.settings.data}', {run.settings.episodes}",
}
