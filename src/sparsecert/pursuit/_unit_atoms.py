"""The dictionary as the iterative methods see it: columns near unit norm, each direction once."""

import copy
from typing import Self

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, lsqr

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._atoms import norm, random_unit
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.runtime._threads import raise_if_abandoned

# Tuning: the entries and multiplications of one factorisation, which Ctrl-C cannot interrupt, and
# the multiplications that count as one step of an iterative fit.
_BLOCK_ENTRIES = 2**23
_FIT_WORK = 2**30
_STEP_WORK = 2**22
_PROBES = 3
# Tuning: an operator's columns share one scale if their norms are within this factor of it.
_SPREAD = 8


class Halt(Exception):
    """Leaves a solver, however deep in its products, once the budget says ``stop``."""

    def __init__(self, stop: str) -> None:
        self.stop = stop


class UnitAtoms:
    """B = A / ``scales``, in double precision. Zero columns stay zero.

    The scales are the columns' norms, but for an operator without ``normalize``. Its norms are
    only estimated, and one scale for most of them keeps its rows orthogonal if they were.
    B's columns times ``sizes`` are in proportion to those that the method is meant to see: of unit
    norm with ``normalize``, else A's own over their ``weights``. ``usable`` leaves out zero
    columns and repeats.
    """

    def __init__(
        self,
        problem: RecoveryProblem,
        normalize: bool,
        positive: bool = False,
        weights: np.ndarray | None = None,
    ) -> None:
        self.problem = problem
        self.dtype = np.result_type(problem.dtype, np.float64)
        self.atoms = problem.atoms.for_signals(self.dtype)
        self.shape = self.atoms.shape
        self._timed = True
        norms = self.atoms.norms_for(normalize, problem.budget)
        lengths = np.where(norms > 0, norms, norms.max() or 1)
        rough = self.atoms.matrix is None and not normalize
        spread = _SPREAD if rough else 1
        self.scales = np.clip(np.median(lengths), lengths / spread, lengths * spread)
        divisors = lengths if normalize else 1.0 if weights is None else weights
        self.sizes = self.scales / divisors
        self.sizes /= self.sizes.max()
        self.usable = self._distinct(lengths, lengths / divisors, positive) & (norms > 0)

        # An operator may compute in its own precision, whatever it is given.
        self.eps = float(np.finfo(self.atoms.dtype).eps)
        # Proof: column j's product with a unit vector is wrong by at most error * reach[j]. That is
        # twice what a sum of m terms can lose, or 8 times where a norm is only estimated.
        self.error = (self.shape[0] + 8) * EPS * (4 if rough else 1) + 2 * self.eps
        self.reach = np.maximum(lengths / self.scales, 1)

    def untimed(self) -> Self:
        """Return these atoms with products that go on after a stop."""
        atoms = copy.copy(self)
        atoms._timed = False
        return atoms

    def forward(self, x: np.ndarray) -> np.ndarray:
        self._check_time()
        # An operator may answer in its own precision.
        return self.atoms.forward(x / self.scales).astype(self.dtype, copy=False)

    def adjoint(self, r: np.ndarray) -> np.ndarray:
        self._check_time()
        return self.atoms.adjoint(r) / self.scales

    def can_factorise(self, k: int, max_steps: int | None = None, work: int = _FIT_WORK) -> bool:
        """Whether k columns are few enough to factorise in ``work``, or in place of some steps."""
        m, n = self.shape
        cost = m * k * min(m, k) * (4 if self.dtype.kind == "c" else 1)
        # Each of an operator's columns takes a product, and an iterative fit only a few dozen.
        most_columns = max(32, 2**19 // n)
        if max_steps:
            most_columns, work = min(most_columns, 4 * max_steps), min(work, max_steps * _STEP_WORK)
        if self.atoms.matrix is None and k > most_columns:
            return False
        return m * k <= _BLOCK_ENTRIES and cost <= work

    def block(self, support: np.ndarray) -> np.ndarray:
        """Return the chosen columns as an array."""
        return self.atoms.columns(support) / self.scales[support]

    def restricted(self, support: np.ndarray) -> LinearOperator:
        """Return the chosen columns as an operator."""
        return LinearOperator(
            (self.shape[0], len(support)),
            lambda values: self.forward(self.scatter(support, values)),
            lambda r: self.adjoint(r)[support],
            dtype=self.dtype,
        )

    def scatter(self, support: np.ndarray, values: np.ndarray) -> np.ndarray:
        x = np.zeros(self.shape[1], self.dtype)
        x[support] = values
        return x

    def fit(
        self,
        support: np.ndarray,
        r: np.ndarray,
        *,
        goal: float = 0.0,
        max_steps: int | None = None,
        passes: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return r's shortest least-squares coefficients on ``support``, and its residual.

        Too many columns to factorise are fitted by LSQR, which ends early at a residual of ``goal``
        or after ``max_steps``. A second pass makes even a tiny residual orthogonal to the columns.
        """
        self._check_time()
        values = np.zeros(len(support), self.dtype)
        direct = self.can_factorise(len(support), max_steps)
        columns = self.block(support) if direct else self.restricted(support)
        for _ in range(passes if len(support) and r.any() else 0):
            if direct:
                change = self.solve(columns, r)
            else:
                steps = max_steps or 100 + 4 * min(columns.shape)
                share = max(goal / norm(r), self.eps)
                change = lsqr(columns, r, atol=self.eps, btol=share, conlim=0, iter_lim=steps)[0]
            values += change
            r = r - columns @ change
            if not direct and norm(r) <= goal:
                break
        return values, r

    def solve(self, block: np.ndarray, r: np.ndarray) -> np.ndarray:
        """Return the shortest least-squares solution, to the rank that B's precision supports."""
        cond = 16 * self.eps
        return scipy.linalg.lstsq(block, r, cond, check_finite=False, lapack_driver="gelsy")[0]

    def to_coef(self, support: np.ndarray, values: np.ndarray, y_norm: float) -> np.ndarray:
        """Return coefficients found for y/‖y‖ in the caller's units and precision."""
        return (values * (y_norm / self.scales[support])).astype(self.problem.dtype)

    def residual_norm(self, support: np.ndarray, coef: np.ndarray, y: np.ndarray) -> float:
        """Return ‖y − A coef‖, computed afresh from A itself."""
        return norm(y - self.atoms.forward(self.scatter(support, coef)) if len(support) else y)

    def _check_time(self) -> None:
        raise_if_abandoned()
        if self._timed and (stop := self.problem.stop):
            raise Halt(stop)

    def _distinct(self, lengths: np.ndarray, merit: np.ndarray, signed: bool) -> np.ndarray:
        """Mark one column of each set of parallel ones: the first of those with the most merit.

        Parallel unit columns have the same |bᴴg| for every g, and others almost never do for a
        random g. So a few products tell them apart, for an operator too. If ``signed``, opposite
        columns differ.
        """
        m, n = self.shape
        rng = np.random.default_rng(0)
        group = np.zeros(n, np.intp)
        for _ in range(_PROBES):
            mark = self.atoms.adjoint(random_unit(rng, m, self.atoms.dtype)) / lengths
            mark = mark if signed else np.abs(mark)
            order = np.lexsort((mark, group))
            new = (np.diff(group[order]) != 0) | (np.diff(mark[order]) > 4 * EPS)
            if new.all():
                return np.ones(n, bool)
            group[order] = np.concatenate([[0], np.cumsum(new)])
        top = np.zeros(n)
        np.maximum.at(top, group, merit)
        (best,) = np.nonzero(merit >= top[group] * (1 - 8 * EPS))
        return np.isin(np.arange(n), best[np.unique(group[best], return_index=True)[1]])


def largest(scores: np.ndarray, count: int, eps: float) -> np.ndarray:
    """Return the sorted positions of the largest positive scores; ties go to the lowest."""
    (positive,) = np.nonzero(scores > 0)
    if len(positive) <= count:
        return positive
    last = np.partition(scores, -count)[-count]
    chosen = scores > last * (1 + 16 * eps)
    (tied,) = np.nonzero(~chosen & (scores >= last * (1 - 16 * eps)))
    chosen[tied[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)
