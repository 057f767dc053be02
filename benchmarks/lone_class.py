"""The coverage of a class with one image, against 500 of each other class. Prints JSON.

    python benchmarks/lone_class.py RUN DATA CLASS...

The classes are numbers among the test classes of DATA. Each takes five turns at being the lone one:
against one other class, and against all of them at once.
"""

import json
from collections import defaultdict

import click
import numpy as np
from domains import Domain

from mbtool.data.prepare import prepared
from mbtool.inference import load

LARGE, QUERIES, TURNS = 500, 40, 5


@click.command(help=__doc__)
@click.argument("run")
@click.argument("data")
@click.argument("numbers", nargs=-1, type=int, required=True)
def main(run: str, data: str, numbers: tuple[int, ...]) -> None:
    model, found = load(run), defaultdict(list)
    store = prepared(model.workspace, data).store
    starts = [store.classes_in("test")[number].start for number in numbers]
    domain = Domain(model, [store.read(start + np.arange(LARGE + QUERIES)) for start in starts])
    for turn in range(TURNS * domain.ways):
        lone, rng = turn % domain.ways, np.random.RandomState(turn)
        others = np.delete(np.arange(domain.ways), lone)
        for name, rivals in {"one rival": [rng.choice(others)], "all rivals": others}.items():
            shots = [LARGE if each in rivals else int(each == lone) for each in range(domain.ways)]
            task = domain.task(shots, rng, QUERIES)
            classifier, truth = domain.fitted(task.support), domain.labels[task.queries]
            column = classifier.classes.index(f"{lone:03d}")
            in_set = domain.answers(classifier, task.queries).in_set[:, column]
            found[name].append(
                [in_set[truth == lone].mean(), in_set[np.isin(truth, rivals)].mean()]
            )
    keys = ("coverage", "share of the rivals' sets that hold it")
    report = {name: dict(zip(keys, np.mean(x, axis=0), strict=True)) for name, x in found.items()}
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
