"""The dictionary as the iterative methods see it: unit columns, each direction once."""

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, lsqr

from sparsecert._checks import EPS
from sparsecert.pursuit._problem import RecoveryProblem

# Tuning: the entries and multiplications of one factorisation, which Ctrl-C cannot interrupt.
_BLOCK_ENTRIES = 2**23
_FIT_WORK = 2**30
_PROBES = 3


class UnitAtoms:
    """B = A / (its column norms), in double precision. Zero columns stay zero.

    ``sizes`` are the norms of the columns that the method is meant to see: ones with
    ``normalize``, else A's own. ``usable`` leaves out zero columns and repeats of a direction.
    """

    def __init__(self, problem: RecoveryProblem, normalize: bool) -> None:
        self.problem = problem
        self.dtype = np.result_type(problem.dtype, np.float64)
        self.atoms = problem.atoms.for_signals(self.dtype)
        self.shape = self.atoms.shape
        # An operator may compute in its own precision, whatever it is given.
        self.eps = float(np.finfo(self.atoms.dtype).eps)
        norms = self.atoms.norms
        self.norms = np.where(norms > 0, norms, norms.max() or 1)
        self.sizes = np.ones_like(norms) if normalize else self.norms / (norms.max() or 1)
        self.usable = self._distinct() & (norms > 0)

    def forward(self, x: np.ndarray) -> np.ndarray:
        self.problem.checkpoint()
        return self.atoms.forward(x / self.norms)

    def adjoint(self, r: np.ndarray) -> np.ndarray:
        self.problem.checkpoint()
        return self.atoms.adjoint(r) / self.norms

    def block(self, support: np.ndarray, work: float = _FIT_WORK) -> np.ndarray | None:
        """Return the chosen columns, or None if they are too many to factorise in ``work``."""
        m, n = self.shape
        entries = m * len(support)
        cost = entries * min(m, len(support)) * (4 if self.dtype.kind == "c" else 1)
        # Each of an operator's columns takes a product, and an iterative solve only a few dozen.
        slow = self.atoms.matrix is None and len(support) > max(32, 2**19 // n)
        if slow or entries > _BLOCK_ENTRIES or cost > work:
            return None
        return self.atoms.columns(support) / self.norms[support]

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
        self, support: np.ndarray, r: np.ndarray, passes: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return r's shortest least-squares coefficients on ``support``, and its residual.

        A second pass makes even a tiny residual orthogonal to the columns to working accuracy.
        """
        values = np.zeros(len(support), self.dtype)
        block = self.block(support)
        columns = self.restricted(support) if block is None else block
        for _ in range(passes if len(support) else 0):
            if block is None:
                steps = 100 + 4 * min(columns.shape)
                change = lsqr(columns, r, atol=self.eps, btol=self.eps, conlim=0, iter_lim=steps)[0]
            else:
                change = scipy.linalg.lstsq(
                    block, r, cond=16 * self.eps, check_finite=False, lapack_driver="gelsy"
                )[0]
            values += change
            r = r - columns @ change
        return values, r

    def to_coef(self, support: np.ndarray, values: np.ndarray, y_norm: float) -> np.ndarray:
        """Return coefficients found for y/‖y‖ in the caller's units and precision."""
        return (values * (y_norm / self.norms[support])).astype(self.problem.dtype)

    def residual_norm(self, support: np.ndarray, coef: np.ndarray, y: np.ndarray) -> float:
        """Return ‖y − A coef‖, computed afresh from A itself."""
        return norm(y - self.atoms.forward(self.scatter(support, coef)))

    def _distinct(self) -> np.ndarray:
        """Mark one column of each set of parallel ones: the largest in size, then the first.

        Parallel unit columns have the same |bᴴg| for every g, and others almost never do for a
        random g. So a few products tell them apart, for an operator too.
        """
        m, n = self.shape
        rng = np.random.default_rng(0)
        group = np.zeros(n, np.intp)
        for _ in range(_PROBES):
            probe = rng.standard_normal(2 * m).view(complex)
            probe = probe if self.atoms.dtype.kind == "c" else probe.real
            mark = np.abs(self.adjoint(probe / norm(probe)))
            order = np.lexsort((mark, group))
            new = (np.diff(group[order]) != 0) | (np.diff(mark[order]) > 4 * EPS)
            if new.all():
                return np.ones(n, bool)
            group[order] = np.concatenate([[0], np.cumsum(new)])
        largest = np.zeros(n)
        np.maximum.at(largest, group, self.sizes)
        (best,) = np.nonzero(self.sizes >= largest[group] * (1 - 8 * EPS))
        return np.isin(np.arange(n), best[np.unique(group[best], return_index=True)[1]])


def norm(vector: np.ndarray) -> float:
    """Return the Euclidean norm, also where its square would overflow or vanish."""
    return float(scipy.linalg.norm(vector, check_finite=False))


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
