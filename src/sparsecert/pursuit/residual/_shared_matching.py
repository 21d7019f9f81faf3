"""The choice of atom for signals that share a support."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecert.pursuit._atoms import Atoms, reciprocal
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._rules import SUMS, squared
from sparsecert.pursuit.residual._matching import Matcher, correlate
from sparsecert.pursuit.residual._qr import State
from sparsecert.pursuit.residual._shared_kernel import FEW_RIVALS
from sparsecert.runtime._jit import kernel


@kernel(**SUMS)
def _update(
    starts: np.ndarray,
    groups: np.ndarray,
    H: np.ndarray,
    parts: np.ndarray,
    P: np.ndarray,
    scales: np.ndarray,
    sizes: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Do H_s −= part_s · P for each group's signals; leave the norms of H's columns and of parts.

    ``scales`` makes the atoms unit ones while their correlations are squared.
    """
    for place in range(len(groups)):
        total, p, length = sizes[place], P[place], 0.0
        for j in range(len(total)):
            total[j] = 0
        for s in range(starts[groups[place]], starts[groups[place] + 1]):
            h, part = H[s], parts[s]
            for j in range(len(total)):
                h[j] = value = h[j] - part * p[j]
                total[j] += squared(value * scales[j])
            length += squared(part)
        for j in range(len(total)):
            total[j] = math.sqrt(total[j]) / scales[j]
        lengths[place] = math.sqrt(length)


def correlate_in_tiles(
    atoms: Atoms, rows: np.ndarray, checkpoint: Callable[[], None]
) -> np.ndarray:
    """Do ``correlate`` on any number of rows, in products short enough for Ctrl-C."""
    step, tiles = max(1, 2**33 // math.prod(atoms.shape)), []
    for first in range(0, len(rows), step):
        checkpoint()
        tiles.append(correlate(atoms, rows[first : first + step]))
    return tiles[0] if len(tiles) == 1 else np.concatenate(tiles)


class SharedMatcher(Matcher):
    """Chooses by the norm of an atom's correlations with all the residuals of a group.

    A step takes a multiple of one basis vector q from each residual, so Aᴴq updates all their
    correlations, however many signals there are.
    """

    def __init__(
        self,
        atoms: Atoms,
        screen: Atoms,
        options: Options,
        eps: float,
        norms: np.ndarray,
        checkpoint: Callable[[], None],
    ) -> None:
        super().__init__(atoms, screen, options, eps)
        self._norms, self._checkpoint = norms, checkpoint
        self._H: Any = None

    def _estimate(self, state: State, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._H is None:
            self._H = correlate_in_tiles(self.screen, state.residuals, self._checkpoint)
            self._error = self.rounding * state.group_norms
            scales = reciprocal(self._norms)
            self._scales = np.where(scales > 0, scales, 1).astype(self._H.real.dtype)
            P = np.zeros((len(groups), len(scales)), self._H.dtype)
        else:
            P = correlate(self.screen, state.basis[groups, state.counts[groups] - 1])
        sizes, lengths = np.empty(P.shape, self._scales.dtype), np.empty(len(groups))
        parts = state.parts.astype(P.dtype)
        _update(state.starts, groups, self._H, parts, P, self._scales, sizes, lengths)
        # Aᴴq errs in proportion to the parts. The subtraction errs in proportion to what is left,
        # and so does the sum of squares, though its error does not carry over to the next step.
        left = np.finfo(sizes.dtype).eps * state.group_norms[groups]
        self._error[groups] += self.rounding * lengths + left
        n_summed = state.starts[groups + 1] - state.starts[groups]
        return sizes, self._error[groups] + (n_summed + 4) / 2 * left

    def _measure(self, state: State, groups: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        sizes = np.zeros(rivals.shape)
        for place, b in enumerate(groups):
            signals = slice(state.starts[b], state.starts[b + 1])
            (atoms,) = np.nonzero(rivals[place])
            if len(atoms) <= FEW_RIVALS:
                H = state.residuals[signals] @ self.atoms.columns(atoms).conj()
            else:  # The updates have lost too much by cancellation, so start from here.
                H = correlate_in_tiles(self.atoms, state.residuals[signals], self._checkpoint)
                self._H[signals] = H
                self._error[b], H = self.rounding * state.group_norms[b], H[:, atoms]
            norms = self._norms[atoms]
            sizes[place, atoms] = np.linalg.norm(H / norms, axis=0) * norms
        return sizes
