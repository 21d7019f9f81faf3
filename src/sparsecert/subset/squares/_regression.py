"""Every kind of best subset problem, as one plain regression in standard units.

That is to minimise ‖B − Aβ‖² over the β with few nonzero rows. A and B are the centred and weighted
X and Y, over two more kinds of row:

* For a ridge, a diagonal of the roots of the ``penalties`` under A, and zeros under B.
* For weights that sum to one, A's columns become y − xⱼ and B becomes 0, over one row that is ω in
  both. The least of ‖Aβ‖² + ω²(1 − Σβ)² along a ray is ω²R / (ω² + R), where R is the residual at
  the ray's point with Σβ = 1. That rises with R, so the two problems rank supports alike.

Each column of A is then divided by its ``length``, and B by ``unit``. No norm is then above 1, and
one number bounds the error of every entry of AᴴA, of AᴴB and of ‖B‖².
"""

import math
from functools import cached_property

import numpy as np

from sparsecert.covariance import Matrix, RowCache
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible
from sparsecert.subset._objective import Design
from sparsecert.subset.squares._exact import ExactCircuits
from sparsecert.subset.squares._gram import Rescaled, fewer_targets, least_eigenvalue
from sparsecert.subset.squares._observations import Observations, triangular_factor

# Tuning: the memory for rows of the matrix, and the order whose factorisation takes two seconds.
_ROW_BYTES, _LARGEST_FACTOR = 2**27, 6000


class StandardForm:
    """The standard form of the observations, on the sorted columns ``kept``.

    Attributes
    ----------
    variable_of, widths
        Each column's variable, as a position among the design's kept ones, and the number of
        columns of each.
    has_blocks
        Whether the variables are anything but the columns in order.
    is_zero
        Whether each column is zero once it is centred, and so never has a coefficient.
    matrix, border, total
        AᴴA, AᴴB and ‖B‖², each entry within ``error`` of the true one. For the border that holds
        of whole rows, after a rotation of the targets that may leave fewer than ``n_targets``.
    diagonal
        The matrix's, with 1 for a column of zeros. That changes no fit, and nor would a column
        that is orthogonal to everything.
    rows
        Returns rows of the matrix, and keeps the latest.
    ridges
        What the ridge adds to the matrix's diagonal, rounded down.
    resolution
        A change of this size in a column is no more than the rounding of its entries, and of a
        factorisation in practice. See ``_dependence``.
    target_resolution
        The same for B.
    has_coarse
        Whether some column is so coarse that the Gram matrix may overstate a rank.
    circuits
        The exact dependences among X's columns. With a ridge they do not hold of A's.
    most_rank
        No more columns than this are independent.
    """

    def __init__(self, observations: Observations, design: Design) -> None:
        x, y, kept = observations.x, observations.y, design.columns_of(design.kept)
        positive, sum_to_one = design.positive, design.sum_to_one
        self.observations, self.kept, self.dtype = observations, kept, observations.dtype
        self.ridge, self.positive, self.sum_to_one = design.ridge, positive, sum_to_one
        self.size, self.n_targets = len(kept), len(y.squares)
        self.variable_of = np.searchsorted(design.kept, design.variable_of[kept])
        self.n_variables, self.widths = len(design.kept), np.bincount(self.variable_of)
        self.has_blocks = bool((self.variable_of != np.arange(self.size)).any())
        n_rows = observations.n_samples - observations.has_intercept + sum_to_one
        self.most_rank = self.size if design.ridge else min(self.size, n_rows)

        squares, total = observations.centred_squares(x), observations.centred_squares(y).sum()
        self.null_loss, self.is_zero = float(total), (squares[kept] == 0) & (not sum_to_one)
        ridge = np.full(len(squares), design.ridge)
        if design.scale:  # A penalty on a column of zeros changes no fit.
            ridge *= np.where((squares > 0) | sum_to_one, squares / observations.weight, 1.0)
        self.penalties = ridge[kept]
        cross = x.cross - np.outer(x.linear.conj(), y.linear / observations.weight)
        base, is_centred = observations.unit_gram()
        scale = np.sqrt(squares if is_centred else x.squares)
        terms = [] if is_centred else [(-1, x.linear / math.sqrt(observations.weight))]
        norms, raw = np.sqrt(x.squares), observations.raw_norms(x)
        unit = math.sqrt(y.squares.sum())
        raw_target = float(np.linalg.norm(observations.raw_norms(y)))
        if sum_to_one:
            b, squares = cross[:, 0].conj(), squares - 2 * cross[:, 0].real + total
            least = max(squares[kept].min(), 1e-6 * total) + self.penalties.min()
            omega = math.sqrt(least if least > 0 else squares[kept].max() or 1.0)
            root = math.sqrt(total + omega**2)
            terms += [(1, root - b / root), (-1, b / root)]
            norms = norms + unit + omega
            squares, total, unit, raw_target = squares + omega**2, omega**2, omega, omega
            cross = np.full_like(cross, total)
        lengths = np.sqrt(norms**2 + ridge)
        lengths[lengths == 0] = 1.0
        self.unit, self.lengths = unit or 1.0, lengths[kept]

        # Proof: an entry is put together from at most a dozen of the observations' sums, counting
        # those in the scales, and each errs by at most their `error` in these units.
        self.error = base.error + 12 * observations.error
        self.border = cross[kept] / (self.lengths[:, None] * self.unit)
        if not positive:
            self.border, lost = fewer_targets(self.border, observations.n_samples)
            self.error += lost
        terms = [(sign, u / lengths) for sign, u in terms]
        diagonal = (squares + ridge) / lengths**2
        whole = Rescaled(base, scale / lengths, terms, diagonal, self.dtype, self.error)
        self.matrix = Matrix(whole).restrict(kept)
        n_bytes = min(self.matrix.spare_bytes / 4, _ROW_BYTES)
        self.rows = RowCache(self.matrix.rows, (self.size,) * 2, self.dtype, n_bytes).rows
        self.diagonal = np.where(self.matrix.diagonal == 0, 1.0, self.matrix.diagonal)
        self.total = float(total) / self.unit**2
        self.ridges = self.penalties / self.lengths**2 * (1 - 8 * EPS)
        noise = min(max(observations.n_samples, 16), 256)
        self.resolution = EPS * (noise + 2 * raw[kept] / self.lengths)
        if sum_to_one:  # Any one column is a fit, so it always counts as independent.
            self.resolution = np.minimum(self.resolution, np.sqrt(self.diagonal) / 2)
        # Proof: every frame takes more than EPS off the diagonal, so a set of finer columns whose
        # pivots are positive there is independent beyond rounding.
        self.has_coarse = bool((self.resolution[~self.is_zero] > math.sqrt(EPS)).any())
        self.circuits = ExactCircuits(observations, kept, sum_to_one)
        self.target_resolution = EPS * (noise + 2 * raw_target / self.unit)

    @cached_property
    def all_ridges(self) -> np.ndarray:
        """The ``ridges``, and as much of the matrix's own diagonal as leaves it semidefinite."""
        has_room = 3 * self.size**2 * self.dtype.itemsize <= self.matrix.spare_bytes
        if not (has_room and self.size <= min(_LARGEST_FACTOR, self.observations.n_samples)):
            return self.ridges
        K = self.matrix.block(np.arange(self.size))
        np.fill_diagonal(K, self.diagonal - self.ridges)
        return self.ridges + interruptible(lambda: least_eigenvalue(K, self.error))

    def columns_of(self, variables: np.ndarray) -> np.ndarray:
        """Return the columns of some variables. With blocks they are sorted."""
        return (
            np.flatnonzero(np.isin(self.variable_of, variables)) if self.has_blocks else variables
        )

    def factor(self, index: np.ndarray, mix: np.ndarray | None = None) -> np.ndarray:
        """Return a triangular R with RᴴR = MᴴM for M = A[:, index] · mix + [0, B], from the data.

        ``index`` is sorted, and by default M = [A[:, index], B]. Forming a column of M errs by
        :meth:`mixing_error`, and the factorisation by :meth:`factor_error` of the column's norm.
        """
        size = len(index)
        mix = np.eye(size, size + self.n_targets, dtype=self.dtype) if mix is None else mix
        mix, y_mix = mix / self.lengths[index, None], np.full(self.n_targets, 1 / self.unit)
        below = [np.sqrt(self.penalties[index, None]) * mix] if self.ridge else []
        if self.sum_to_one:
            mix, y_mix = -mix, mix.sum(axis=0)
            below.append(self.unit * y_mix + np.eye(1, len(y_mix), len(y_mix) - 1))
        R = self.observations.factor(self.kept[index], mix, y_mix)
        if below or not len(R):
            R = triangular_factor(np.vstack([R, *below, np.zeros(mix.shape[1])]))
        return R

    def factor_error(self, n_columns: int) -> float:
        """Return the relative backward error of a factor of so many of A's columns, and B."""
        return self.observations.factor_error(n_columns)

    @staticmethod
    def mixing_error(coefficients: np.ndarray) -> np.ndarray:
        """Bound the error in forming a column less a combination of others, for each column given.

        A sum of n terms errs by n · EPS / 2 of their magnitudes, and the shifts, scales and weights
        add a few roundings. No column's norm is above 1. The factor 4 covers complex numbers.
        """
        return 2 * EPS * (len(coefficients) + 8) * (1 + np.abs(coefficients).sum(axis=0))

    def in_user_units(self, residual: float) -> float:
        """Return the user's objective for a residual in standard units."""
        if self.sum_to_one:
            residual = residual / max(1 - residual, EPS)
        return residual * self.unit**2

    def lower_in_user_units(self, residual: float) -> float:
        """Return the same rounded down, for a bound."""
        return self.in_user_units(residual * (1 - 4 * EPS)) * (1 - 4 * EPS)

    def in_standard_units(self, objective: float) -> float:
        residual = objective / self.unit**2
        return residual / (1 + residual) if self.sum_to_one else residual
