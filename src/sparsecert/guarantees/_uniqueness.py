"""Whether a recovered signal is the only one so sparse that explains the measurements."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix, gram
from sparsecert.guarantees._results import Verdict
from sparsecert.guarantees._sensing import (
    Sensing,
    are_parallel,
    precision,
    take_columns,
    with_entries,
)
from sparsecert.inputs._arrays import as_numbers, check_finite, is_dask, is_sparse
from sparsecert.inputs._checks import EPS
from sparsecert.inputs._variables import name_columns
from sparsecert.models._frozen import Frozen
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import interruptible
from sparsecert.search import Search


@dataclass(frozen=True, eq=False, repr=False)
class Uniqueness(Frozen):
    """Whether any other signal with at most k non-zeros gives the same measurements.

    Attributes
    ----------
    verdict : str
        ``"proved"``: none does. ``"refuted"``: ``rival`` does. ``"undecided"``: see ``reason``.
        ``"not_applicable"``: the signal does not itself explain the measurements.
    reason : str
        Why the verdict is what it is.
    k : int
        The number of non-zeros of the signal that was checked.
    rival : ndarray of shape (n,) or None
        Another signal, at least as sparse, with the same measurements to within rounding.
    """

    verdict: Verdict
    reason: str
    k: int
    rival: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"Uniqueness({self.verdict} at k = {self.k}. {self.reason})"


def certify_uniqueness(
    A: Any,
    y: Any,
    coef: Any,
    *,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    n_threads: int | None = None,
    memory_limit: Any = None,
) -> Uniqueness:
    """Check that no other signal as sparse as ``coef`` explains the measurements ``y``.

    A proof means that ``coef`` is the sparsest solution of Ax = y, whatever method found it.

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (m, n)
        Real or complex.
    y : array of shape (m,)
        The measurements. ``A @ coef`` must match them to a relative error of √eps for their type,
        and the misfit is treated as rounding.
    coef : array of shape (n,)
        The recovered signal. Every entry that is not exactly zero counts towards k.
    time_limit : float or None
        Seconds for the search, after the pass that forms AᴴA.
    node_limit : int, optional
        The same limit in search nodes.
    n_threads : int, optional
        By default, all available cores.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed.

    Returns
    -------
    Uniqueness
        The verdict, and a rival signal if it is ``"refuted"``.

    Examples
    --------
    >>> A = [[1, 0, 1], [0, 1, 1]]
    >>> certify_uniqueness(A, [2, 2], [0, 0, 2]).verdict
    'proved'
    >>> certify_uniqueness(A, [2, 2], [2, 2, 0]).verdict
    'refuted'
    """
    A = with_entries(A)
    y, coef = _vector(y, "y", A.shape[0], "row"), _vector(coef, "coef", A.shape[1], "column")
    budget = Budget(
        time_limit=time_limit, node_limit=node_limit, n_threads=n_threads, memory_limit=memory_limit
    )
    support = np.flatnonzero(coef)
    k = len(support)
    sensing = Sensing(A, True, budget, order=2 * k)
    columns = take_columns(A, support)
    fitted = columns @ coef[support]
    # Rounding acts on the terms of the sum, which may be far larger than the sum.
    terms = float(np.linalg.norm(np.abs(columns) @ np.abs(coef[support])))
    misfit = float(np.linalg.norm(y - fitted))
    eps = max(map(precision, (A, y, coef)))
    if misfit > math.sqrt(eps) * np.linalg.norm(fitted) + k * eps * terms:
        reason = f"A @ coef misses y by {misfit:.3g}; to ask about the fit, pass y = A @ coef."
        return Uniqueness("not_applicable", reason, k)
    if k == 0:
        return Uniqueness("proved", "No other signal has no non-zeros.", k)
    error = misfit + 2 * (eps + (k + 2) * EPS) * terms  # How far the fit may be from the true y.
    if np.linalg.norm(fitted) <= error:
        return Uniqueness("refuted", "The measurements are zero.", k, np.zeros(len(coef)))
    usable = np.flatnonzero(sensing.gram.diagonal)
    least_term = float((np.abs(coef[support]) * np.linalg.norm(columns, axis=0)).min())
    if least_term > error and _independent_with(sensing, usable, support, error / least_term):
        return Uniqueness("proved", "Its columns are independent of any set of as many others.", k)

    del sensing  # Only one Gram matrix is held at a time.
    joined = gram(_append(A, fitted), normalize=True, budget=budget)
    joined.neighbours(max(2 * k + 2, 32))  # One pass, which every submatrix then reuses.
    return _RivalSearch(A, joined, fitted, error, usable, support).run(budget)


def _vector(value: Any, name: str, length: int, what: str) -> np.ndarray:
    vector = as_numbers(value, name, (1,))
    if len(vector) != length:
        raise ValueError(f"{name} has {len(vector)} entries; pass {length}, one a {what} of A.")
    check_finite(vector, name)
    return vector


def _append(A: Any, column: np.ndarray) -> Any:
    if is_sparse(A):
        return scipy.sparse.hstack([A, scipy.sparse.csc_array(column[:, None])], format="csc")
    if not is_dask(A):
        require_memory(A.size * column.itemsize, "A copy of A beside y", "pass a smaller matrix")
    return np.concatenate([A, column[:, None]], axis=1)


def _independent_with(
    sensing: Sensing, usable: np.ndarray, support: np.ndarray, margin: float
) -> bool:
    """Try to prove the singular values above ``margin``, on any 2k columns with the support.

    A rival on other columns lacks one of the signal's terms. So their difference, which lies on
    such columns, is at least as long as the least term, and A shrinks it to the error in y.
    """
    order, level = min(2 * len(support), len(usable)), (2 * margin) ** 2
    if order > sensing.m:
        return False
    if sensing.radius(order) + level < 1 or sensing.eigenvalue_range[0] > level:
        return True
    negated, own = sensing.gram.restrict(usable).negated(), np.searchsorted(usable, support)
    search = Search(negated, order, sensing.budget, include=own, starts=[own])
    return bool(search.decide(-level, sensing.budget.share(0.75)))


@dataclass
class _RivalSearch:
    """Asks directly whether y lies in the span of k columns other than the support.

    ``joined`` is the Gram matrix of A's unit columns followed by y's, so y lies in such a span
    only if a submatrix of order k + 1 that includes the last index is singular.
    """

    A: Any
    joined: Matrix
    y: np.ndarray
    error: float
    usable: np.ndarray
    support: np.ndarray

    def run(self, budget: Budget) -> Uniqueness:
        """Leave out each column of the support in turn.

        A rival on the support itself makes those columns dependent, and then y lies in the span
        of fewer of them. So if there is a rival, there is one that misses one of them.
        """
        k = len(self.support)
        answer = Uniqueness("proved", f"No other {k} columns span the measurements.", k)
        for place, missing in enumerate(self.support):
            if place and budget.seconds_left <= 0:  # Even a search that needs no node takes time.
                return self._at_limit(budget)
            answer = self._without(missing, budget.share(1 / (k - place))) or answer
            if answer.verdict == "refuted" or (answer.verdict == "undecided" and budget.stop):
                break
        return answer

    def _without(self, missing: int, budget: Budget) -> Uniqueness | None:
        """Return None if no rival misses this column, and otherwise a rival or the obstacle."""
        k = len(self.support)
        # An error of this angle in y lifts a zero eigenvalue by at most its square.
        level = float(2 * self.error / np.linalg.norm(self.y)) ** 2
        while True:
            kept = self.usable[self.usable != missing]
            negated = self.joined.restrict(np.append(kept, self.joined.size - 1)).negated()
            order, start = min(k, len(kept)) + 1, np.flatnonzero(np.isin(kept, self.support))
            search = Search(negated, order, budget, include=[len(kept)], starts=[start])
            if answer := search.decide(-level, budget):
                return None
            singular = kept[search.support[:-1]]
            if (rival := self._fit(singular)) is not None:
                reason = f"A signal of sparsity {np.count_nonzero(rival)} fits too: see rival."
                return Uniqueness("refuted", reason, k, rival)
            if answer is None or budget.stop:
                return self._at_limit(budget)
            if (repeat := self._repeat(singular)) is None:
                reason = f"Rounding hides whether {name_columns(singular)} can explain y."
                return Uniqueness("undecided", reason, k)
            self.usable = self.usable[self.usable != repeat]

    def _at_limit(self, budget: Budget) -> Uniqueness:
        reason = f"No rival was found so far; raise {budget.stop}."
        return Uniqueness("undecided", reason, len(self.support))

    def _fit(self, index: np.ndarray) -> np.ndarray | None:
        """Return the signal on these columns that explains y to within rounding, if one does."""
        columns = take_columns(self.A, index)
        norms = np.linalg.norm(columns, axis=0)
        values = interruptible(lambda: np.linalg.lstsq(columns / norms, self.y)[0])
        solving = min(100 * EPS * np.abs(values).sum(), math.sqrt(EPS) * np.linalg.norm(self.y))
        if np.linalg.norm(columns @ (values / norms) - self.y) > 2 * self.error + solving:
            return None
        rival = np.zeros(self.A.shape[1], values.dtype)
        rival[index] = np.where(np.abs(values) > self.error, values / norms, 0)
        return rival

    def _repeat(self, index: np.ndarray) -> int | None:
        """Return a column that repeats another outside the support, and so adds no rival."""
        outside = np.setdiff1d(index, self.support)
        if len(outside) < 2:
            return None
        cosines = np.triu(np.abs(self.joined.block(outside)), 1)
        pair = outside[list(np.unravel_index(cosines.argmax(), cosines.shape))]
        return int(pair[1]) if pair[0] != pair[1] and are_parallel(self.A, pair) else None
