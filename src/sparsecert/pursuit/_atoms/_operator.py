"""A dictionary that is known only by its products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert.pursuit._atoms._base import Atoms, column_norms_of, float_type, reciprocal


class OperatorAtoms(Atoms):
    """Needs only ``matvec`` and ``rmatvec``, and gives them one flat vector at a time."""

    def __init__(self, operator: Any, norms: np.ndarray | None) -> None:
        m, n = map(int, operator.shape)
        super().__init__(None, (m, n), float_type(np.dtype(getattr(operator, "dtype", None))))
        self._operator, self._norms = operator, norms

    @property
    def norms(self) -> np.ndarray:
        with self._lock:
            if self._norms is None:
                self._norms = self._measure()
            return self._norms

    def columns(self, indices: Any) -> np.ndarray:
        block = np.empty((self.shape[0], len(indices)), self.dtype, order="F")
        for place, j in enumerate(indices):
            block[:, place] = self._forward(self._unit(self.shape[1], j))
        return block

    def _measure(self) -> np.ndarray:
        """Take min(m, n) products: the rows give the columns' norms as well as the columns do."""
        m, n = self.shape
        if n <= m:
            return np.concatenate([column_norms_of(self.columns([j])) for j in range(n)])
        norms = np.zeros(n)
        for i in range(m):
            np.hypot(norms, np.abs(self._adjoint(self._unit(m, i))), out=norms)
        return norms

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
