"""Every kind of best subset problem, as one plain regression in standard units.

That is to minimise ‖B − Aβ‖² over the β with few nonzero rows. A and B are the centred and weighted
X and Y, over two more kinds of row:

* For a ridge, √ridge · I under A, and zeros under B.
* For weights that sum to one, A's columns become y − xⱼ and B becomes 0, over one row that is ω in
  both. The least of ‖Aβ‖² + ω²(1 − Σβ)² along a ray is ω²R / (ω² + R), where R is the residual at
  the ray's point with Σβ = 1. That rises with R, so the two problems rank supports alike.

Each column of A is then divided by its ``length``, and B by ``unit``. No norm is then above 1, and
one number bounds the error of every entry of AᴴA, of AᴴB and of ‖B‖².
"""

import math

import numpy as np

from sparsecert._checks import EPS
from sparsecert.covariance import Matrix, RowCache
from sparsecert.subset._gram import Rescaled
from sparsecert.subset._observations import Observations

_ROW_BYTES = 2**27  # Tuning.


class Regression:
    """The standard form of the observations, on the sorted columns ``kept``.

    Attributes
    ----------
    matrix, border, total
        AᴴA, AᴴB and ‖B‖², each entry within ``error`` of the true one.
    rows
        Returns rows of the matrix, and keeps the latest.
    ridges
        What the ridge adds to the matrix's diagonal, rounded down.
    resolution
        A change of this size in a column is no more than the rounding of its entries, and of a
        factorisation in practice. Columns that such changes make dependent count as dependent.
    target_resolution
        The same for B.
    most_rank
        No more columns than this are independent.
    """

    def __init__(
        self,
        observations: Observations,
        kept: np.ndarray,
        *,
        ridge: float,
        positive: bool,
        sum_to_one: bool,
    ) -> None:
        x, y = observations.x, observations.y
        self.observations, self.kept, self.dtype = observations, kept, observations.dtype
        self.ridge, self.positive, self.sum_to_one = ridge, positive, sum_to_one
        self.size, self.n_targets = len(kept), len(y.squares)
        n_rows = observations.n_samples - observations.has_intercept + sum_to_one
        self.most_rank = self.size if ridge else min(self.size, n_rows)

        squares, total = observations.centred_squares(x), observations.centred_squares(y).sum()
        cross = x.cross - np.outer(x.linear.conj(), y.linear / observations.weight)
        base, is_centred = observations.unit_gram()
        scale = np.sqrt(squares if is_centred else x.squares)
        terms = [] if is_centred else [(-1, x.linear / math.sqrt(observations.weight))]
        norms, raw = np.sqrt(x.squares), observations.raw_norms(x)
        unit, raw_target = math.sqrt(y.squares.sum()), np.linalg.norm(observations.raw_norms(y))
        if sum_to_one:
            b, squares = cross[:, 0].conj(), squares - 2 * cross[:, 0].real + total
            least = max(squares[kept].min(), 1e-6 * total) + ridge
            omega = math.sqrt(least if least > 0 else squares[kept].max() or 1.0)
            root = math.sqrt(total + omega**2)
            terms += [(1, root - b / root), (-1, b / root)]
            norms, raw = norms + unit + omega, raw + raw_target
            squares, total, unit, raw_target = squares + omega**2, omega**2, omega, omega
            cross = np.full_like(cross, total)
        lengths = np.sqrt(norms**2 + ridge)
        lengths[lengths == 0] = 1.0
        self.unit, self.lengths = unit or 1.0, lengths[kept]

        # Proof: an entry is put together from at most a dozen of the observations' sums, counting
        # those in the scales, and each errs by at most their `error` in these units.
        self.error = base.error + 12 * observations.error
        terms = [(sign, u / lengths) for sign, u in terms]
        diagonal = (squares + ridge) / lengths**2
        whole = Rescaled(base, scale / lengths, terms, diagonal, self.dtype, self.error)
        self.matrix = Matrix(whole).restrict(kept)
        n_bytes = min(self.matrix.spare_bytes / 4, _ROW_BYTES)
        self.rows = RowCache(self.matrix.rows, (self.size,) * 2, self.dtype, n_bytes).rows
        self.border = cross[kept] / (self.lengths[:, None] * self.unit)
        self.total = float(total) / self.unit**2
        self.ridges = ridge / self.lengths**2 * (1 - 8 * EPS)
        noise = min(max(observations.n_samples, 16), 256)
        self.resolution = EPS * (noise + 2 * raw[kept] / self.lengths)
        self.target_resolution = EPS * (noise + 2 * float(raw_target) / self.unit)

    def factor(self, index: np.ndarray, mix: np.ndarray | None = None) -> np.ndarray:
        """Return a triangular R with RᴴR = MᴴM for M = [A[:, index], B] · mix, from the data.

        ``index`` is sorted. Forming a column of M errs by :meth:`mixing_error`, and the
        factorisation by :meth:`factor_error` of the column's norm.
        """
        size = len(index)
        scales = np.append(1 / self.lengths[index], np.full(self.n_targets, 1 / self.unit))
        mix = np.diag(scales) if mix is None else scales[:, None] * mix
        below = [math.sqrt(self.ridge) * mix[:size]] if self.ridge else []
        if self.sum_to_one:
            below.append(self.unit * mix.sum(axis=0, keepdims=True))
            mix = np.vstack([-mix[:size], mix[:size].sum(axis=0)])
        R = self.observations.factor(self.kept[index], mix)
        if below or not len(R):
            R = np.linalg.qr(np.vstack([R, *below, np.zeros_like(mix[:1])]), mode="r")
        return R

    def factor_error(self, n_columns: int) -> float:
        """Return the relative backward error of a factor of so many of A's columns, and B."""
        return self.observations.factor_error(n_columns + self.n_targets)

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

    def in_standard_units(self, objective: float) -> float:
        residual = objective / self.unit**2
        return residual / (1 + residual) if self.sum_to_one else residual
