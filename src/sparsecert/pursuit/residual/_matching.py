"""The residual form's choice of atom: from cheap correlations where their error cannot matter."""

import numpy as np

from sparsecert.pursuit._atoms import Atoms, DenseAtoms
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._rules import SUMS, narrow, ordered_bits, with_tie
from sparsecert.pursuit.residual._qr import State
from sparsecert.runtime._jit import kernel

_UNDECIDED = -2
# Tuning: the products, and their multiply-adds, that repay a copy of A in single precision.
_SCREEN_PRODUCTS, _SCREEN_WORK = 24, 2**23


@kernel(**SUMS)
def choose_atoms(
    H: np.ndarray,
    error: np.ndarray,
    groups: np.ndarray,
    inverse_norms: np.ndarray,
    norms: np.ndarray,
    y_norms: np.ndarray,
    eps: float,
    normalize: bool,
    positive: bool,
    out: np.ndarray,
) -> int:
    """Choose the first atom that ties with the best for each group; count the undecided.

    A row of H holds the group's correlations, each wrong by at most ``error`` times the atom's
    norm. The choice is -1 if all are rounding noise, and undecided if the error could change it.
    The row is overwritten, with 1 for each atom that could be the choice and 0 for the rest.
    """
    n, n_undecided = H.shape[1], 0
    for place in range(len(groups)):
        b, row, margin = groups[place], H[place], error[place]
        inverse, norm, size = inverse_norms[b], norms[b], y_norms[b]
        noise = 4 * eps * norm
        top, least_signed = 0, 0.0 if positive else -1.0
        if normalize:
            for j in range(n):
                least = max(row[j], least_signed * row[j]) * inverse[j] - margin
                top = max(top, ordered_bits(least if least > noise else 0.0))
        else:
            for j in range(n):
                least = max(row[j], least_signed * row[j]) * inverse[j] - margin
                score = least / max(inverse[j], 1e-300)
                top = max(top, ordered_bits(score if least > noise else 0.0))
        best = np.int64(top).view(np.float64)
        level, slope = (best, 0.0) if normalize else (0.0, best)
        first, n_tied = n, 0
        for j in range(n):
            most = max(row[j], least_signed * row[j]) * inverse[j] + margin
            reaches = with_tie(most, norm, size, eps) >= level + slope * inverse[j]
            tied = reaches & (most > noise) & (inverse[j] > 0)
            row[j] = tied
            first = min(first, j if tied else n)
            n_tied += tied
        out[place] = first if first < n else -1
        if margin > 0 and n_tied > (best > 0):
            out[place] = _UNDECIDED
            n_undecided += 1
    return n_undecided


def correlate(atoms: Atoms, rows: np.ndarray) -> np.ndarray:
    """Return Aᴴr for each row r, as rows, computed in the atoms' precision."""
    if atoms.dtype == narrow(atoms.dtype):
        rows = rows.astype(narrow(rows.dtype))
    H = atoms.adjoint(rows[0])[None] if len(rows) == 1 else atoms.adjoint(rows.T).T
    return np.ascontiguousarray(H, rows.dtype)


def product_error(atoms: Atoms) -> float:
    """Bound the error of ``correlate`` on a unit atom and a unit vector, with room for ties."""
    n_roundings = (atoms.shape[0] + 32) * (2 if atoms.dtype.kind == "c" else 1)
    return n_roundings * float(np.finfo(atoms.dtype).eps) / 2


class Matcher:
    """Chooses atoms for signals that each have their own support."""

    def __init__(self, atoms: Atoms, screen: Atoms, options: Options, eps: float) -> None:
        self.atoms, self.screen, self.options, self.eps = atoms, screen, options, eps
        self.rounding = product_error(screen)

    def choose(self, state: State, groups: np.ndarray) -> np.ndarray:
        """Return a row for each group, with the atoms of its next step or else -1."""
        chosen, (H, error) = np.empty(len(groups), np.intp), self._estimate(state, groups)
        norms = state.inverse_norms, state.group_norms, state.group_y_norms
        rules = *norms, self.eps, self.options.normalize, self.options.positive
        if choose_atoms(H, error, groups, *rules, chosen):
            (undecided,) = np.nonzero(chosen == _UNDECIDED)
            H, again = self._measure(state, groups[undecided], H[undecided] > 0), chosen[undecided]
            choose_atoms(H, np.zeros(len(undecided)), groups[undecided], *rules, again)
            chosen[undecided] = again
        return chosen[:, None]

    def _estimate(self, state: State, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return correlations, and a bound on each group's error with unit atoms."""
        H = _real(correlate(self.screen, state.residuals[groups]))
        return H, state.group_norms[groups] * (0 if self.screen is self.atoms else self.rounding)

    def _measure(self, state: State, groups: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        """Return correlations in the atoms' own precision, at least where ``rivals`` is True."""
        (atoms,) = np.nonzero(rivals.any(axis=0))
        if 8 * len(atoms) > rivals.shape[1]:
            return _real(correlate(self.atoms, state.residuals[groups]))
        H = np.zeros(rivals.shape)
        H[:, atoms] = _real(state.residuals[groups] @ self.atoms.columns(atoms).conj())
        return H


def _real(H: np.ndarray) -> np.ndarray:
    """Return what ``choose_atoms`` takes: real correlations keep their signs."""
    return np.abs(H) if H.dtype.kind == "c" else H


def single_precision_screen(atoms: Atoms, n_products: int) -> Atoms | None:
    """Return A in single precision, if ``n_products`` products with it repay the copy."""
    if not isinstance(atoms, DenseAtoms) or atoms.dtype == narrow(atoms.dtype):
        return None
    m, n = atoms.shape
    repays = n_products >= _SCREEN_PRODUCTS and n_products * m * n >= _SCREEN_WORK
    if not repays or m > 2**13:  # Long sums are too inaccurate.
        return None
    return atoms.keep("screen", atoms.in_single_precision)
