"""A dictionary that is known only by its products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.messages._progress import progress_bar
from sparsecert.pursuit._atoms._matrix import Atoms, column_norms_of, norm, reciprocal

# Proof: a column's estimated norm is below an eighth of its true one with probability under 2e-12.
_NORM_PROBES = 16
# Tuning: the products that are measured together, between two looks at the clock.
_BATCH = 4
# Two products that should agree may differ by this much, which leaves room for single precision.
_MISMATCH = 1e-4

_REAL_LINEAR = (
    "A is linear over the real numbers only, as a real FFT is, so its coefficients cannot be "
    "complex; use the full complex transform, or a real operator on real and imaginary parts."
)


def random_unit(rng: np.random.Generator, length: int, dtype: np.dtype) -> np.ndarray:
    """Return a random direction in double precision, which is complex if ``dtype`` is."""
    if dtype.kind == "c":
        return random_unit(rng, 2 * length, np.dtype(float)).view(complex)
    vector = rng.standard_normal(length)
    return vector / np.linalg.norm(vector)


class OperatorAtoms(Atoms):
    """Needs only ``matvec`` and ``rmatvec``, and gives them one flat vector at a time."""

    def __init__(self, operator: Any, norms: np.ndarray | None) -> None:
        super().__init__(operator, norms)
        self.matrix, self._operator = None, operator
        self.has_free_norms = norms is not None
        if self.dtype.kind == "c":
            self._check_linear()

    def norms_for(self, normalize: bool, budget: Budget) -> np.ndarray:
        with self._lock:
            if normalize and self._norms is None:
                self._norms = self._measure(budget)
            return self.keep("estimate", self._estimate) if self._norms is None else self._norms

    def check_adjoint(self) -> None:
        x = random_unit(np.random.default_rng(0), self.shape[1], self.dtype)
        image = self._forward(x)
        size = norm(image)
        if size and abs(np.vdot(x, self._adjoint(image / size)) - size) > _MISMATCH * size:
            raise ValueError(
                "A's rmatvec is not the adjoint of its matvec, so no duality gap can be proved; "
                "check its scale and its complex conjugates."
            )

    def columns(self, indices: Any) -> np.ndarray:
        block = np.empty((self.shape[0], len(indices)), self.dtype, order="F")
        for place, j in enumerate(indices):
            block[:, place] = self._forward(self._unit(self.shape[1], j))
        return block

    def _check_linear(self) -> None:
        """Refuse a complex operator for which A(ix) is not i Ax."""
        x = random_unit(np.random.default_rng(0), self.shape[1], self.dtype)
        try:
            image, turned = self._forward(x), self._forward(1j * x)
        except TypeError as error:  # Some part of it takes only real numbers.
            raise ValueError(_REAL_LINEAR) from error
        if norm(turned - 1j * image) > _MISMATCH * norm(image):
            raise ValueError(_REAL_LINEAR)

    def _find_norms(self) -> np.ndarray:
        return self.norms_for(True, Budget(time_limit=None))

    def _measure(self, budget: Budget) -> np.ndarray | None:
        """Take min(m, n) products, or give up with the budget. Rows serve as well as columns."""
        m, n = self.shape
        norms, n_products = np.zeros(n), min(m, n)
        with progress_bar(budget.progress, "Measuring the columns", n_products) as show:
            for first in range(0, n_products, _BATCH):
                if budget.stop:
                    return None
                batch = range(first, min(first + _BATCH, n_products))
                if n <= m:
                    norms[batch] = column_norms_of(self.columns(batch))
                else:
                    rows = np.array([self._adjoint(self._unit(m, i)) for i in batch])
                    np.hypot(norms, column_norms_of(rows), out=norms)
                show(batch.stop, "column_norms would save this")
        return norms

    def _estimate(self) -> np.ndarray:
        """Return rough norms from a few products: m |aᴴg|² has mean ‖a‖² for a random unit g."""
        m, n = self.shape
        rng, norms = np.random.default_rng(1), np.zeros(n)
        for _ in range(_NORM_PROBES):
            np.hypot(norms, np.abs(self._adjoint(random_unit(rng, m, self.dtype))), out=norms)
        return norms * math.sqrt(m / _NORM_PROBES)

    def _observed_shares(self, mask: np.ndarray) -> np.ndarray:
        shares, scales = np.zeros((len(mask), self.shape[1])), reciprocal(self.norms)
        for i in np.flatnonzero(mask.any(axis=0)).tolist():
            row = self._adjoint(self._unit(self.shape[0], i))
            shares[mask[:, i] > 0] += np.abs(row * scales) ** 2
        return shares

    def _unit(self, length: int, index: int) -> np.ndarray:
        unit = np.zeros(length, self.dtype)
        unit[index] = 1
        return unit

    def _forward(self, x: np.ndarray) -> np.ndarray:
        return self._apply(self._operator.matvec, x)

    def _adjoint(self, r: np.ndarray) -> np.ndarray:
        try:
            return self._apply(self._operator.rmatvec, r)
        except (NotImplementedError, AttributeError) as error:
            raise TypeError("A has no adjoint product; give the operator an rmatvec.") from error

    def _apply(self, product: Callable[[np.ndarray], Any], x: np.ndarray) -> np.ndarray:
        if x.ndim == 2:
            return np.stack([self._apply(product, column) for column in x.T], axis=1)
        # Many operators work in place, return their argument or reuse a buffer.
        with self._lock:
            result = np.array(product(x.astype(np.result_type(x, self.dtype)))).reshape(-1)
        if result.dtype.kind == "c" and self.dtype.kind != "c":
            if result.imag.any():
                raise ValueError("A has a real dtype but complex products; give it a complex one.")
            result = result.real
        if not np.isfinite(result).all():
            raise ValueError("A returned NaN or infinity from a product; check the operator.")
        return result
