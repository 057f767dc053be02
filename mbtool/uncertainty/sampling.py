"""The sample of a check: drawn from the whole folder, with a known chance for each image.

The draw is the ordered pivotal method (Deville and Tillé 1998). It keeps every chance exactly, and
spreads the sample evenly over the classes and their confidences, as fine strata would.
"""

import numpy as np

# Shares of the sample. Most of it is even, since only that part can find errors among sure answers.
EVEN, DOUBTFUL, RARE = 0.8, 0.08, 0.12


def chances_for(probabilities: np.ndarray, count: int) -> np.ndarray:
    """[images]: each one's chance to be in a sample of `count`. They add up to that."""
    labels = probabilities.argmax(axis=1)
    doubt = np.sqrt(np.maximum(1 - probabilities.max(axis=1), 1e-4), dtype=np.float64)
    rarity = 1 / np.bincount(labels)[labels]
    shares = EVEN / len(labels) + DOUBTFUL * doubt / doubt.sum() + RARE * rarity / rarity.sum()
    return _scaled(shares, count)


def draw_more(
    probabilities: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """So many further rows, with which each image has its chance in a sample of the larger size."""
    before, after = (chances_for(probabilities, len(rows) + more) for more in (0, count))
    rest = np.setdiff1d(np.arange(len(probabilities)), rows)
    chances = _scaled((after - before)[rest] / (1 - before[rest]), count)
    return rest[draw(probabilities[rest], chances, rng)]


def _scaled(shares: np.ndarray, count: int) -> np.ndarray:
    """Chances in proportion to the shares, as far as none is above 1, which add up to `count`."""
    chances, is_certain = count * shares / shares.sum(), np.zeros(len(shares), bool)
    while (chances > 1).any():
        is_certain |= chances >= 1
        rest = shares[~is_certain]
        chances[is_certain] = 1
        chances[~is_certain] = (count - is_certain.sum()) * rest / rest.sum()
    return chances


def draw(probabilities: np.ndarray, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows of the sample, in random order.

    Two neighbours duel for their joint chance, until one of them is surely in or surely out. The
    other goes on to meet the next.
    """
    first, *others = np.lexsort([probabilities.max(axis=1), probabilities.argmax(axis=1)]).tolist()
    drawn, holder, held = [], first, float(chances[first])
    duels = zip(others, chances[others].tolist(), rng.random(len(others)).tolist(), strict=True)
    for rival, chance, luck in duels:
        joint = held + chance
        if joint < 1:
            holder, held = holder if luck * joint < held else rival, joint
        else:
            wins = luck * (2 - joint) < 1 - chance
            drawn.append(holder if wins else rival)
            holder, held = rival if wins else holder, joint - 1
    return rng.permutation(drawn + [holder] * (held > 0.5))


def weights_of(chances: np.ndarray) -> np.ndarray:
    """[images]: what each would count for as evidence, if it were drawn."""
    return chances.min() / chances
