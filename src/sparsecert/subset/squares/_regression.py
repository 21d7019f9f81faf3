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

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix, RowCache
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._factors import members
from sparsecert.runtime._threads import interruptible
from sparsecert.subset._objective import Design
from sparsecert.subset.squares._dependence import exact_relation
from sparsecert.subset.squares._gram import Rescaled, fewer_targets, least_eigenvalue
from sparsecert.subset.squares._observations import Observations

# Tuning: the memory for rows of the matrix, without a ridge and with one, and the order whose
# factorisation takes two seconds.
_ROW_BYTES, _RIDGE_ROW_BYTES, _LARGEST_FACTOR = 2**27, 2**29, 6000


class StandardForm:
    """The standard form of a design, on its sorted columns ``kept``. It passes over the data.

    Attributes
    ----------
    variable_of, widths
        Each column's variable, and each variable's number of columns.
    is_zero
        Whether each column is zero once it is centred, and so never has a coefficient.
    matrix, border, total
        AᴴA, AᴴB and ‖B‖², each entry within ``error`` of the true one. For the border that holds
        of whole rows, after a rotation of the targets that may leave fewer than ``n_targets``.
    diagonal
        The matrix's, with 1 for a column of zeros. That changes no fit, and nor would a column
        that is orthogonal to everything.
    resolution, target_resolution
        A change of this size in a column, or in B, is no more than the rounding of its entries and
        of a factorisation in practice. See ``_dependence``.
    has_coarse
        Whether some column is so coarse that the Gram matrix may overstate a rank.
    most_rank
        No more columns than this are independent.
    circuits
        The sets of columns that are proved so far to be each a combination of the others.
    """

    def __init__(self, design: Design, budget: Budget) -> None:
        self.design, self.observations = design, Observations(design, budget)
        observations, kept = self.observations, design.columns_of(design.kept)
        x, y, sum_to_one = observations.x, observations.y, design.sum_to_one
        self.ridge, self.positive, self.sum_to_one = design.ridge, design.positive, sum_to_one
        self.kept, self.size, self.n_targets = kept, len(kept), design.n_targets
        self.variable_of = np.searchsorted(design.kept, design.variable_of[kept])
        self.dtype, self.widths = observations.dtype, np.bincount(self.variable_of)
        self.has_blocks = bool((self.variable_of != np.arange(self.size)).any())
        n_rows = design.n_samples - design.fit_intercept + sum_to_one
        self.most_rank = self.size if design.ridge else min(self.size, n_rows)

        squares, total = x.centred, y.centred.sum()
        self.null_loss, self.is_zero = float(total), (squares[kept] == 0) & (not sum_to_one)
        ridge = np.full(len(squares), design.ridge)
        if design.scale:  # A penalty on a column of zeros changes no fit.
            ridge *= np.where((squares > 0) | sum_to_one, squares / observations.weight, 1.0)
        self.penalties = ridge[kept]
        cross = x.cross - np.outer(x.linear.conj(), y.linear / observations.weight)
        base, is_centred = observations.unit_gram()
        scale = np.sqrt(squares if is_centred else x.squares)
        terms = [] if is_centred else [(-1, x.linear / math.sqrt(observations.weight))]
        norms, unit = np.sqrt(x.squares), math.sqrt(y.squares.sum())
        raw_target = float(np.linalg.norm(y.raw_norms))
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
        if not design.positive:
            self.border, lost = fewer_targets(self.border, design.n_samples)
            self.error += lost
        terms = [(sign, u / lengths) for sign, u in terms]
        diagonal = (squares + ridge) / lengths**2
        whole = Rescaled(base, scale / lengths, terms, diagonal, self.dtype, self.error)
        self.matrix = Matrix(whole).restrict(kept)
        self.diagonal = np.where(self.matrix.diagonal == 0, 1.0, self.matrix.diagonal)
        self.total = float(total) / self.unit**2
        noise = min(max(design.n_samples, 16), 256)
        self.resolution = EPS * (noise + 2 * x.raw_norms[kept] / self.lengths)
        if sum_to_one:  # Any one column is a fit, so it always counts as independent.
            self.resolution = np.minimum(self.resolution, np.sqrt(self.diagonal) / 2)
        # Proof: every frame takes more than EPS off the diagonal, so a set of finer columns whose
        # pivots are positive there is independent beyond rounding.
        self.has_coarse = bool((self.resolution[~self.is_zero] > math.sqrt(EPS)).any())
        self.target_resolution = EPS * (noise + 2 * raw_target / self.unit)
        self.circuits: list[tuple[int, ...]] = []
        self._tried: dict[bytes, tuple[int, ...]] = {}

    @cached_property
    def cache(self) -> RowCache:
        """The latest rows of the matrix."""
        spare = self.matrix.spare_bytes
        n_bytes = min(spare / 2, _RIDGE_ROW_BYTES) if self.ridge else min(spare / 4, _ROW_BYTES)
        return RowCache(self.matrix.rows, (self.size, self.size), self.dtype, n_bytes)

    @cached_property
    def all_ridges(self) -> np.ndarray:
        """The ridge's part of the diagonal, and as much more as leaves the matrix semidefinite."""
        ridges = self.penalties / self.lengths**2 * (1 - 8 * EPS)
        has_room = 3 * self.size**2 * self.dtype.itemsize <= self.matrix.spare_bytes
        if not (has_room and self.size <= min(_LARGEST_FACTOR, self.design.n_samples)):
            return ridges
        K = self.matrix.block(np.arange(self.size))
        np.fill_diagonal(K, self.diagonal - ridges)
        return ridges + interruptible(lambda: least_eigenvalue(K, self.error))

    def columns_of(self, variables: np.ndarray) -> np.ndarray:
        """Return the columns of some variables. With blocks they are sorted."""
        return members(self.variable_of, variables) if self.has_blocks else variables

    def prove_circuit(self, columns: np.ndarray) -> tuple[int, ...]:
        """Return an exact circuit within ``columns`` that holds the last, or () if none is proved.

        With a ridge there is none, whatever holds of X.
        """
        if (key := columns.tobytes()) not in self._tried:
            rows = None if self.ridge else self.observations.distinct_rows(self.kept[columns])
            options = self.design.fit_intercept, self.sum_to_one
            used = [] if rows is None else exact_relation(rows, *options)
            self._tried[key] = circuit = tuple(sorted(columns[used].tolist()))
            if circuit and circuit not in self.circuits:
                self.circuits.append(circuit)
        return self._tried[key]

    def factor(self, index: np.ndarray, mix: np.ndarray | None = None) -> np.ndarray:
        """Return a triangular R with RᴴR = MᴴM for M = A[:, index] · mix + [0, B], from the data.

        ``index`` is sorted, and by default M = [A[:, index], B]. Forming a column of M errs by
        :meth:`mixing_error`, and the factorisation by ``factor_error`` of the column's norm.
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
            R = np.asarray(np.linalg.qr(np.vstack([R, *below, np.zeros(mix.shape[1])]), mode="r"))
        return R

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
