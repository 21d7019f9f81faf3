"""The residual form's choice of atom: from cheap correlations where their error cannot matter."""

import math
from typing import Any

import numpy as np

from sparsecert.pursuit._atoms._matrix import Atoms, reciprocal
from sparsecert.pursuit._rules import SUMS, are_negligible, assign, narrow, norm_of, squared
from sparsecert.pursuit.residual._columns import UNDECIDED, choose
from sparsecert.pursuit.residual._qr import State, group_of
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._threads import raise_if_abandoned

FEW_RIVALS = 16  # Tuning: a group with more rivals for a step finds all its correlations afresh.


def correlate(atoms: Atoms, rows: np.ndarray) -> np.ndarray:
    """Return Aᴴr for each row r, as rows, in the atoms' precision and in short products."""
    raise_if_abandoned()
    if len(rows) > 1 and len(rows) * math.prod(atoms.shape) > 2**33:
        return np.concatenate([correlate(atoms, half) for half in np.array_split(rows, 2)])
    if atoms.dtype == narrow(atoms.dtype):
        rows = rows.astype(narrow(rows.dtype))
    H = atoms.adjoint(rows[0])[None] if len(rows) == 1 else atoms.adjoint(rows.T).T
    return np.ascontiguousarray(H, rows.dtype)


def product_error(m: int, dtype: np.dtype) -> float:
    """Bound the error of an inner product of unit vectors, with room for casts and ties."""
    n_roundings = (m + 32) * (2 if dtype.kind == "c" else 1)
    return n_roundings * float(np.finfo(dtype).eps) / 2


@kernel(**SUMS)
def _choose_each(
    H: np.ndarray, errors: np.ndarray, active: np.ndarray, given: tuple, out: np.ndarray
) -> int:
    """Do ``choose`` on each active group's row of real correlations; count the undecided."""
    (scales, weights, statuses, eps, positive), n_undecided = given, 0
    sign = 0.0 if positive else -1.0
    for place, b in enumerate(active):
        row, scale, status = H[place], scales[min(b, len(scales) - 1)], statuses[b]
        for j in range(len(row)):
            row[j] = max(row[j], sign * row[j]) * scale[j]
        out[place] = choose(row, weights[b], errors[place], status.norm, status.y_norm, eps)
        n_undecided += out[place] == UNDECIDED
    return n_undecided


class Matcher:
    """Chooses atoms for signals that each have their own support.

    ``screen`` is A, perhaps in single precision. ``scales`` holds 1 / norm for every atom, in one
    row or in one for each group.
    """

    def __init__(self, atoms: Atoms, screen: Atoms, scales: np.ndarray) -> None:
        self.atoms, self.screen, self.scales = atoms, screen, scales
        self.rounding = product_error(screen.shape[0], screen.dtype)

    def choose(self, state: State, active: np.ndarray) -> np.ndarray:
        """Return a row for each active group, with the atoms of its next step or else -1."""
        chosen, (H, errors) = np.empty(len(active), np.intp), self._estimate(state, active)
        given = self.scales, state.weights, state.status, state.rules.eps, state.rules.positive
        if _choose_each(H, errors, active, given, chosen):
            (undecided,) = np.nonzero(chosen == UNDECIDED)
            H, again = self._measure(state, active[undecided], H[undecided] > 0), chosen[undecided]
            _choose_each(H, np.zeros(len(H)), active[undecided], given, again)
            chosen[undecided] = again
        return chosen[:, None]

    def _estimate(self, state: State, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return correlations, and a bound on each group's error with unit atoms."""
        H = _real(correlate(self.screen, state.residuals[active]))
        return H, state.norms[active] * (0 if self.screen is self.atoms else self.rounding)

    def _measure(self, state: State, active: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        """Return correlations in the atoms' own precision, at least where ``rivals`` is True."""
        (atoms,) = np.nonzero(rivals.any(axis=0))
        if 8 * len(atoms) > rivals.shape[1]:
            return _real(correlate(self.atoms, state.residuals[active]))
        H = np.zeros(rivals.shape)
        H[:, atoms] = _real(state.residuals[active] @ self.atoms.columns(atoms).conj())
        return H


def _real(H: np.ndarray) -> np.ndarray:
    """Return the sizes of complex correlations. Real ones keep their signs."""
    return np.abs(H) if H.dtype.kind == "c" else H


class BlockMatcher(Matcher):
    """Chooses by the norm of a block's correlations, as Eldar, Kuppinger and Bölcskei do."""

    def __init__(self, atoms: Atoms, scales: np.ndarray, blocks: np.ndarray) -> None:
        super().__init__(atoms, atoms, scales)
        self._members, self._lengths = np.argsort(blocks, kind="stable"), np.bincount(blocks)
        self._firsts = np.cumsum(self._lengths) - self._lengths

    def choose(self, state: State, active: np.ndarray) -> np.ndarray:
        status, places, eps = state.status[active], np.arange(len(active)), state.rules.eps
        weights = np.maximum(state.weights[active], 0)
        weights *= reciprocal(weights.max(axis=1, keepdims=True))
        H = np.abs(correlate(self.atoms, state.residuals[active]))
        H = H * self.scales.take(active, axis=0, mode="clip")
        # A block competes as one atom, whose norm is that of all its columns together.
        sizes, norms = self._by_block(H * weights), self._by_block(weights)
        scales, best = reciprocal(norms), np.empty(len(active), np.intp)
        given = scales, norms, status, eps, False
        _choose_each(sizes.copy(), np.zeros(len(active)), places, given, best)
        steps = sizes[places, best] * scales[places, best]
        idle = are_negligible(steps, status["norm"], status["y_norm"], len(state.spare), eps)
        lengths = np.where(idle | (best < 0), 0, self._lengths[best])
        within = np.arange(max(1, lengths.max()))
        atoms = self._members.take(self._firsts[best, None] + within, mode="clip")
        return np.where(within < lengths[:, None], atoms, -1)

    def _by_block(self, values: np.ndarray) -> np.ndarray:
        """Return the norm of each row's entries in each block."""
        squares = np.add.reduceat(values[:, self._members] ** 2, self._firsts, axis=1)
        return np.sqrt(squares, order="C")


@kernel(**SUMS, no_cpython_wrapper=True)
def update(g: State, H: np.ndarray, p: np.ndarray, p_error: float, sizes: np.ndarray) -> float:
    """Bring a group's correlations up to date, and find their norms; return how much those err.

    A step takes part_s · q from residual s, and so part_s · p from its row of H, where p = Aᴴq.
    """
    half, taken, cast = len(H) // 2, norm_of(g.parts), H.dtype.type
    for j in range(len(p)):
        sizes[j] = 0
    for s in range(half):  # Taking two rows a pass saves traffic on ``sizes``.
        h, k, a, b = H[s], H[half + s], cast(g.parts[s]), cast(g.parts[half + s])
        for j in range(len(p)):
            h[j], k[j] = x, y = h[j] - a * p[j], k[j] - b * p[j]
            sizes[j] += squared(x) + squared(y)
    if len(H) % 2:
        h, a = H[-1], cast(g.parts[-1])
        for j in range(len(p)):
            h[j] = x = h[j] - a * p[j]
            sizes[j] += squared(x)
    for j in range(len(p)):
        sizes[j] = math.sqrt(sizes[j])
    assign(g.parts, 0.0, g.parts)
    # p errs in proportion to the parts. The subtraction errs in proportion to what is left, and so
    # does the sum of squares, though its error does not carry over to the next step.
    left = np.finfo(sizes.dtype).eps * g.status.norm
    g.status.error += p_error * taken + left
    return g.status.error + (len(H) + 4) / 2 * left


@kernel(**SUMS)
def _update_each(
    state: State, active: np.ndarray, H: np.ndarray, P: np.ndarray, p_error: float, out: tuple
) -> None:
    sizes, errors = out
    for place, b in enumerate(active):
        g = group_of(state, b)
        own = H[g.status.first : g.status.last]
        errors[place] = update(g, own, P[place], p_error, sizes[place])


class SharedMatcher(Matcher):
    """Chooses by the norm of an atom's correlations with all the residuals of a group.

    It keeps those of the unit atoms by updates, at one product a step for the whole group.
    """

    def __init__(self, atoms: Atoms, screen: Atoms, scales: np.ndarray) -> None:
        super().__init__(atoms, screen, np.ones_like(scales))
        self._units = scales[0]
        self._H: Any = None

    def _correlate(self, atoms: Atoms, rows: np.ndarray) -> np.ndarray:
        H = correlate(atoms, rows)
        H *= self._units
        return H

    def _estimate(self, state: State, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._H is None:
            self._H = self._correlate(self.screen, state.residuals)
            state.status["error"] = self.rounding * state.status["norm"]
            P = np.zeros((len(active), len(self._units)), self._H.dtype)
        else:
            P = self._correlate(self.screen, state.basis[active, state.status["count"][active] - 1])
        out = np.empty(P.shape, P.real.dtype), np.empty(len(active))
        _update_each(state, active, self._H, P, self.rounding, out)
        return out

    def _measure(self, state: State, active: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        sizes = np.zeros(rivals.shape)
        for place, b in enumerate(active):
            status, (atoms,) = state.status[b], np.nonzero(rivals[place])
            own = slice(status.first, status.last)
            if len(atoms) <= FEW_RIVALS:
                H = state.residuals[own] @ (self.atoms.columns(atoms).conj() * self._units[atoms])
            else:  # The updates have lost too much by cancellation, so start from here.
                self._H[own] = H = self._correlate(self.atoms, state.residuals[own])
                status.error, H = self.rounding * status.norm, H[:, atoms]
            sizes[place, atoms] = np.linalg.norm(H, axis=0)
        return sizes
