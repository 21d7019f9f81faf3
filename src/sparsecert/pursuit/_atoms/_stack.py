"""A stack of dictionaries, one for each signal."""

import numpy as np

from sparsecert.inputs._arrays import check_finite, find_nonfinite
from sparsecert.pursuit._atoms._base import Atoms, float_type
from sparsecert.pursuit._atoms._matrix import DenseAtoms, dense_atoms


class StackedAtoms(Atoms):
    """``matrix`` is the caller's array (n_signals, m, n). Solvers check and convert it in parts."""

    def __init__(self, stack: np.ndarray) -> None:
        super().__init__(stack, stack.shape[1:], float_type(stack.dtype))

    def for_signals(self, dtype: np.dtype) -> Atoms:
        return self

    def one(self, signal: int) -> DenseAtoms:
        """Return one signal's atoms."""
        if find_nonfinite(self.matrix[signal]):
            check_finite(self.matrix, "A")  # This names the place in the stack.
        return dense_atoms(self.matrix[signal])
