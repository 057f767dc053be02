"""One classifier for each block of features: the whitened cosine to each class's mean."""

from types import ModuleType

from mbtool.episode import Array
from mbtool.head.arrays import identity_like, transposed, unit


def as_blocks(features: Array, width: int, ops: ModuleType) -> Array:
    """[examples, blocks x width] to [blocks, examples, width]."""
    return ops.swapaxes(ops.reshape(features, (-1, features.shape[1] // width, width)), 0, 1)


def cosines(centre: Array, kernel: Array, blocks: Array, ops: ModuleType) -> Array:
    """Each example's whitened cosine to each class's mean: [blocks, examples, ways]."""
    centred = blocks - centre
    lengths = ops.sqrt(ops.einsum("bew,bew->be", centred, centred) + 1e-9)
    return centred @ kernel / lengths[..., None]


class Experts:
    """With x centred on the task and of unit length, the cosine is x'Hm / sqrt(m'Hm).

    m is a class's mean, and H = (I + R'R / shrinkage)^-1 for the residuals R of the examples about
    their classes' means. So whatever varies within this task's classes counts for less.
    """

    def __init__(self, blocks: Array, members: Array, shrinkage: float, ops: ModuleType) -> None:
        """`members` is one-hot, [examples, ways]. An example whose row is zero takes no part."""
        self.ops, self.members, self.sizes = ops, members, ops.sum(members, axis=0)
        averaging = transposed(members / self.sizes, ops)
        self.centre = ops.mean(averaging, axis=0, keepdims=True) @ blocks
        directions = unit(blocks - self.centre, ops)
        means = averaging @ directions
        self.residuals = ops.sum(members, axis=1, keepdims=True) * directions - members @ means
        self.shrinkage = shrinkage

        # Invert the smaller of R'R and RR'. A graph that does not know which takes the second.
        rows, columns = self.residuals, transposed(self.residuals, ops)
        self.is_tall = (blocks.shape[1] or 0) > blocks.shape[2]
        scatter = (columns @ rows if self.is_tall else rows @ columns) / self.shrinkage
        self.inverse = ops.linalg.inv(identity_like(scatter, ops) + scatter)
        means = transposed(means, ops)
        self.whitened_means = (
            self.inverse @ means
            if self.is_tall
            else means - columns @ (self.inverse @ (rows @ means)) / self.shrinkage
        )
        self.between_means = transposed(means, ops) @ self.whitened_means
        self.squares = ops.sum(means * self.whitened_means, axis=1, keepdims=True) + 1e-9
        self.kernel = self.whitened_means / ops.sqrt(self.squares)

    def leave_one_out(self) -> Array:
        """[blocks, examples, ways]: each one's cosines, had it not shaped H or its class's mean.

        Leaving out one of n moves that mean by -r / (n - 1), and takes r r' n / (n - 1) from R'R,
        which the Sherman-Morrison formula turns into a change of H. A class's only example stays.
        """
        ops, members = self.ops, self.members
        moves = members / ops.maximum(self.sizes - 1, 1)
        r_r = self._leverages()[..., None]  # each name is a pair of vectors, with H between them
        r_m = self.residuals @ self.whitened_means
        r_x = r_r + ops.sum(members * r_m, axis=2, keepdims=True)
        x_m = r_m + members @ self.between_means - moves * r_x
        m_m = self.squares - moves * (2 * r_m - moves * r_r)
        r_m = r_m - moves * r_r
        share = 1 + ops.sum(moves, axis=1, keepdims=True)
        gain = share / (self.shrinkage - share * r_r)
        return (x_m + gain * r_x * r_m) / ops.sqrt(ops.maximum(m_m + gain * r_m * r_m, 1e-9))

    def _leverages(self) -> Array:
        """[blocks, examples]: r'Hr."""
        ops = self.ops
        if self.is_tall:
            return ops.sum(self.residuals @ self.inverse * self.residuals, axis=2)
        return self.shrinkage * (
            1 - ops.sum(self.inverse * identity_like(self.inverse, ops), axis=2)
        )
