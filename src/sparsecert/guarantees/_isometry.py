"""The restricted isometry and restricted strong convexity constants, with certificates."""

from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget, Callback
from sparsecert.branching._driver import Solver
from sparsecert.guarantees._sensing import Sensing, with_entries
from sparsecert.guarantees._spectrum import Side, Spectrum
from sparsecert.inputs._checks import EPS, check_count
from sparsecert.runtime._threads import Workers
from sparsecert.search import SparseEigenvalue


def rip_constant(
    A: Any,
    k: int,
    *,
    normalize: bool = False,
    gap_tol: float = 1e-6,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
    memory_limit: Any = None,
) -> SparseEigenvalue:
    """Find δ_k, the least δ with (1 − δ)‖x‖² ≤ ‖Ax‖² ≤ (1 + δ)‖x‖² for every k-sparse x.

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (m, n)
        Real or complex.
    k : int
        The order. One above n is capped at n.
    normalize : bool
        Whether to scale the columns to unit norm first. By default A is taken as it is.
    gap_tol : float
        The relative gap between the value and the bound at which the search ends.
    time_limit : float or None
        Seconds for the search, after the pass that forms AᴴA.
    node_limit : int, optional
        The same limit in search nodes.
    n_threads : int, optional
        By default, all available cores.
    progress : bool
        Whether to show progress on standard error.
    callback : callable, optional
        Is given the certificate so far, and returns True to end the search.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed.

    Returns
    -------
    SparseEigenvalue
        δ_k lies between ``certificate.lower`` and ``certificate.upper``, also after a limit. The
        unit ``vector`` x on ``support`` attains the lower end as |‖Ax‖² − 1|.

    Examples
    --------
    >>> from sparsecert.datasets import identity_hadamard
    >>> found = rip_constant(identity_hadamard(16), 4)
    >>> round(found.certificate.value, 9), found.certificate.status
    (0.5, 'optimal')
    """
    budget = Budget(
        gap_tol=gap_tol,
        time_limit=time_limit,
        node_limit=node_limit,
        n_threads=n_threads,
        progress=progress,
        callback=callback,
        memory_limit=memory_limit,
    )
    return _Largest(A, k, normalize, budget, two_sided=True).find("isometry constant")


def restricted_strong_convexity(
    A: Any,
    k: int,
    *,
    normalize: bool = False,
    gap_tol: float = 1e-6,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
    memory_limit: Any = None,
) -> SparseEigenvalue:
    """Find the largest c with ‖Ax‖² ≥ c‖x‖² for every k-sparse x.

    This is the smallest k-sparse eigenvalue of AᴴA, and the strong convexity constant of
    ‖y − Ax‖²/2 along k-sparse directions. It is not divided by the number of rows.

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (m, n)
        Real or complex.
    k : int
        The order. One above n is capped at n.
    normalize : bool
        Whether to scale the columns to unit norm first. By default A is taken as it is.
    gap_tol : float
        The relative gap between the value and the bound at which the search ends.
    time_limit : float or None
        Seconds for the search, after the pass that forms AᴴA.
    node_limit : int, optional
        The same limit in search nodes.
    n_threads : int, optional
        By default, all available cores.
    progress : bool
        Whether to show progress on standard error.
    callback : callable, optional
        Is given the certificate so far, and returns True to end the search.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed.

    Returns
    -------
    SparseEigenvalue
        The unit ``vector`` attains ``certificate.value``, and ``certificate.bound`` is the proved
        lower bound.

    Examples
    --------
    >>> round(restricted_strong_convexity([[1, 0.6], [0, 0.8]], 2).certificate.value, 9)
    0.4
    """
    budget = Budget(
        gap_tol=gap_tol,
        time_limit=time_limit,
        node_limit=node_limit,
        n_threads=n_threads,
        progress=progress,
        callback=callback,
        memory_limit=memory_limit,
    )
    return _Largest(A, k, normalize, budget, two_sided=False).find("smallest eigenvalue", sign=-1)


class _Largest(Solver):
    """The larger of U − 1 and 1 − L if ``two_sided``, and else −L, for the sparse eigenvalues.

    Work always goes to the side with the highest bound, so a side that is not the answer is
    searched only until that is clear.
    """

    def __init__(self, A: Any, k: int, normalize: bool, budget: Budget, two_sided: bool) -> None:
        A = with_entries(A)
        order = min(check_count(k, "k"), A.shape[1])
        sides = Spectrum(Sensing(A, normalize, budget, order), order)
        self._offsets = {sides.top: -1.0, sides.bottom: 1.0} if two_sided else {sides.bottom: 0.0}
        self._searches, self._budget = {side: side.update(budget) for side in self._offsets}, budget
        self.max_threads = min(search.max_threads for search in self._searches.values())
        self._padding = 2 * EPS * two_sided  # Proof: this covers adding the offset.
        # The smallest eigenvalue follows the shortest column, so a gap is judged beside that one.
        squares = sides.top.matrix.diagonal
        self.typical = float(squares.min(where=squares > 0, initial=squares.max()))

    def _value(self, side: Side) -> float:
        # The cap matters where rounding makes a Gram matrix's zero eigenvalue negative.
        return min(self._searches[side].value, side.bound) + self._offsets[side]

    @property
    def value(self) -> float:
        return max(map(self._value, self._offsets))

    @property
    def bound(self) -> float:
        return max(side.bound + offset for side, offset in self._offsets.items()) + self._padding

    @property
    def rounding(self) -> float:
        return max(side.rounding for side in self._offsets) + 2 * self._padding

    def _turn(self, gap_tol: float) -> tuple[Side, float]:
        """Return the side with the highest bound, and its own relative gap that would suffice."""
        side = max(self._offsets, key=lambda side: side.bound + self._offsets[side])
        slack = self.value + gap_tol * abs(self.value) - self._value(side)
        return side, slack / (abs(self._searches[side].value) or np.inf)

    def is_open(self, gap_tol: float) -> bool:
        side, own_tol = self._turn(gap_tol)
        wide = self.bound - self.value > max(self.rounding, gap_tol * abs(self.value))
        return wide and self._searches[side].is_open(own_tol)

    def step(self, budget: Budget, pool: Workers) -> None:
        part = budget.share()
        side, part.gap_tol = self._turn(budget.gap_tol)
        self._searches[side].step(part, pool)
        side.update(budget)

    def find(self, objective: str, sign: int = 1) -> SparseEigenvalue:
        certificate = self.certify(self._budget, objective, sign)
        side = max(self._offsets, key=self._value)
        best, vector = self._searches[side], np.zeros(side.matrix.size, side.matrix.dtype)
        vector[best.support] = best.vector
        return SparseEigenvalue(best.support, vector, certificate)
