"""A bound that gets better as k grows, from a factor with one row a for each variable.

A block's eigenvalue is λmax(Σ aᴴa) over its variables. If ``aᴴa ⪯ R + yᴴy`` for every variable,
then no r of them exceed λmax(N), with ``N = rR + Σ yᴴy`` summed over all. For R = ρI this is the
dual of d'Aspremont, Bach and El Ghaoui (2008). A matrix R leaves more room in the directions that
no good support uses, and halves the gap on gene data.

X, the multiplier of λmax, gives each y its direction, and the condition itself gives y its length.
So every step is a proof, however far X and R are from their optimum.
"""

import math

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.inputs._checks import EPS
from sparsecert.search._factor import LowRank

# Tuning: the first steps of log X and log R, the steps after which both have shrunk by √2, and the
# range of log X's eigenvalues at the start and at most. A wider range makes the iteration swing.
_X_STEP, _R_STEP, _SETTLING, _FIRST_RANGE, _MOST_RANGE = 3.0, 0.5, 5, 4.0, 9.0
_N_NEWTON = 4
_CONDITION = 30.0  # Proof: √R is kept this well conditioned, which the allowance counts on.


class SpectralBound:
    """Lowers the bound step by step, and fixes in ``state`` the variables that it decides.

    Every support above the levels given so far agrees with ``state``.
    """

    def __init__(self, factor: LowRank, k: int, state: np.ndarray, score: np.ndarray) -> None:
        """``score`` is the unit direction of a good support."""
        self._A, self._shift, self._k, self.state = factor.A, factor.shift, k, state
        size, d = factor.A.shape
        cut = np.sort(np.abs(factor.A @ score) ** 2)[-k]
        self._R = max(cut, 1e-9 * factor.squares[0], 1e-100) * np.eye(d, dtype=factor.A.dtype)
        self._log_X = _FIRST_RANGE * np.outer(score, score.conj())
        self._n_steps, self.step_work = 0, 1e6 + size * d * (60 + 0.3 * d) + 8 * d**3

    def step(self, level: float) -> float:
        """Return a bound on the supports that agree with ``state``."""
        free, taken = np.flatnonzero(self.state == FREE), self._A[self.state == TAKEN]
        r = self._k - len(taken)
        if not 0 <= r <= len(free):
            return -math.inf
        F, inverse, x = self._whiten()
        active, Y, use = _cover(self._A[free] @ inverse, x)
        Y, R = Y @ F, _gram(F)
        N = r * R + _gram(Y) + _gram(taken)
        values, vectors = np.linalg.eigh(N)
        # Proof: summing p terms errs by p · eps of the trace. Going to R's coordinates and back, or
        # through an eigendecomposition, moves an eigenvalue by d² · eps of the condition at most.
        top = values[-1] + self._R.trace().real
        rounding = 8 * EPS * (len(self.state) * values.sum() + _CONDITION * len(N) ** 2 * top)
        if 0 < r < len(free):
            room = level - self._shift - 2 * rounding
            self.state[free[active[_needed(Y, values, vectors, room)]]] = TAKEN
            if values[-1] - np.vdot(vectors[:, -1], R @ vectors[:, -1]).real < room:
                self.state[free[_useless(self._A[free], N - R, room)]] = OUT
            if np.count_nonzero(self.state == TAKEN) > self._k:  # No support has room for them.
                return -math.inf
            self._move(N / values[-1], F, x, use / r)
        return float(values[-1] + self._shift + rounding)

    def _whiten(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return F and F⁻¹, with R = FᴴF and F X Fᴴ diagonal, and that diagonal up to a factor."""
        logs, U = np.linalg.eigh(self._log_X)
        logs = (logs - logs[-1]).clip(min=-_MOST_RANGE)
        self._log_X = (U * logs) @ U.conj().T
        squares, V = np.linalg.eigh(self._R)
        roots = np.sqrt(squares.clip(min=squares[-1] / _CONDITION**2))
        x, Q = np.linalg.eigh(_gram((U * np.exp(logs / 2)).conj().T @ (V * roots)))
        return (V * roots @ Q).conj().T, V / roots @ Q, (x / x[-1]).clip(min=1e-12)

    def _move(self, N: np.ndarray, F: np.ndarray, x: np.ndarray, use: np.ndarray) -> None:
        """Turn X towards N's top, and raise R in the directions that over r variables use."""
        pace = 1 / math.sqrt(1 + self._n_steps / _SETTLING)
        self._n_steps += 1
        self._log_X += _X_STEP * pace * N
        excess, V = np.linalg.eigh((use - np.eye(len(x))) * np.outer(x, x) ** 0.25)
        self._R = _gram((V * np.exp(_R_STEP * pace / 2 * excess.clip(-1, 1))).conj().T @ F)


def _gram(rows: np.ndarray) -> np.ndarray:
    return rows.conj().T @ rows


def _squares(entries: np.ndarray) -> np.ndarray:
    return (entries * entries.conj()).real


def _cover(B: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row b, find a y with ``bᴴb ⪯ I + yᴴy`` and little weight in the diagonal x.

    Return the rows that need one, their y, and the sum of the projections on what each uses of x.
    The best y points along v = b/(α + x), where Σ x|b|²/(α + x) = 1. Any v serves for which
    ``D = (v·b)² - (‖b‖² - 1)‖v‖²`` is positive, with ``y = v √((‖b‖² - 1)/D)``. So v = b does.
    """
    squares = _squares(B)
    lengths = squares.sum(axis=1)
    slip = 8 * (len(x) + 4) * EPS  # Proof: the relative error of a product of two sums of d terms.
    excess = lengths * (1 + slip) - 1
    active = np.flatnonzero(excess > 0)
    B, squares, lengths, excess = B[active], squares[active], lengths[active], excess[active]
    alpha = (squares @ x - 1).clip(min=0)
    for _ in range(_N_NEWTON):  # On the reciprocal, which is nearly linear.
        factors = 1 / (alpha[:, None] + x)
        terms = squares * factors
        total = terms @ x
        alpha = (alpha + total * (total - 1) / ((terms * factors) @ x)).clip(min=0)
    factors = 1 / (alpha[:, None] + x)
    terms = squares * factors
    v_squares = terms * factors
    v_lengths = v_squares.sum(axis=1)
    D = terms.sum(axis=1) ** 2 - (excess + slip * lengths) * v_lengths
    V = B * factors
    used = V * np.sqrt(x) / np.sqrt(v_squares @ x)[:, None]
    is_unsure = ~(1e3 * slip * lengths * v_lengths < D)
    V[is_unsure], D[is_unsure] = B[is_unsure], lengths[is_unsure] * (1 - slip)
    return active, V * np.sqrt(excess / D)[:, None], _gram(used)


def _needed(Y: np.ndarray, values: np.ndarray, vectors: np.ndarray, level: float) -> np.ndarray:
    """Mark the rows y without which N, of these eigenpairs, is at most the level."""
    if not values[:-1].max(initial=-math.inf) < level < values[-1]:
        return np.zeros(len(Y), dtype=bool)
    return _squares(Y @ vectors) @ (1 / (values - level)) >= 1


def _useless(A: np.ndarray, others: np.ndarray, level: float) -> np.ndarray:
    """Mark the rows a with which ``others``, a bound for the r - 1 others, is at most the level."""
    values, vectors = np.linalg.eigh(others)
    if not values[-1] < level:
        return np.zeros(len(A), dtype=bool)
    return _squares(A @ vectors) @ (1 / (level - values)) <= 1
