"""The choice of a block of atoms, as in Eldar, Kuppinger and Bölcskei's block OMP."""

import numpy as np

from sparsecert.pursuit._atoms import Atoms, reciprocal
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._rules import are_negligible
from sparsecert.pursuit.residual._matching import Matcher, choose_atoms, correlate
from sparsecert.pursuit.residual._qr import State


class BlockMatcher(Matcher):
    """Chooses the block whose correlations with the residual have the largest Euclidean norm."""

    def __init__(self, atoms: Atoms, screen: Atoms, options: Options, eps: float) -> None:
        super().__init__(atoms, screen, options, eps)
        self._members = np.argsort(options.blocks, kind="stable")
        self._lengths = np.bincount(options.blocks)
        self._firsts = np.cumsum(self._lengths) - self._lengths

    def choose(self, state: State, groups: np.ndarray) -> np.ndarray:
        inverse, places = state.inverse_norms[groups], np.arange(len(groups))
        weights = np.sign(inverse) if self.options.normalize else reciprocal(inverse)
        weights *= reciprocal(weights.max(axis=1, keepdims=True))
        H = np.abs(correlate(self.atoms, state.residuals[groups])) * inverse
        # A block competes as one atom, whose norm is that of all its columns together.
        sizes, scales = self._by_block(H * weights), reciprocal(self._by_block(weights))
        norms = state.group_norms[groups], state.group_y_norms[groups]
        steps, best = sizes * scales, np.empty(len(groups), np.intp)
        exact = np.zeros(len(groups))
        choose_atoms(sizes, exact, places, scales, *norms, self.eps, False, False, best)
        idle = are_negligible(steps[places, best], *norms, len(state.spare), self.eps)
        lengths = np.where(idle | (best < 0), 0, self._lengths[best])
        within = np.arange(max(1, lengths.max()))
        atoms = self._members.take(self._firsts[best, None] + within, mode="clip")
        return np.where(within < lengths[:, None], atoms, -1)

    def _by_block(self, values: np.ndarray) -> np.ndarray:
        """Return the norm of each row's entries in each block."""
        squares = np.add.reduceat(values[:, self._members] ** 2, self._firsts, axis=1)
        return np.sqrt(squares, order="C")
