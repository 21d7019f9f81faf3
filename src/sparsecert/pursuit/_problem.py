"""The arguments that all recovery methods share, checked."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecert._budget import Budget
from sparsecert._checks import check_amount, check_count
from sparsecert._errors import argument, phrase
from sparsecert._inputs import as_numbers, check_finite
from sparsecert._progress import progress_bar
from sparsecert._threads import Workers, serial_blas, workers
from sparsecert.pursuit._atoms import Atoms, float_type
from sparsecert.pursuit._codes import Codes, join
from sparsecert.pursuit._dictionary import as_atoms
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._rules import EXACT_FIT_EPS, LIMIT_EPS, Rules


@dataclass
class RecoveryProblem:
    """A dictionary and its signals. ``Y`` is a view (m, n_signals) of the caller's array."""

    atoms: Atoms
    Y: np.ndarray
    single: bool
    dtype: np.dtype  # Of the coefficients.
    name: str  # What the caller calls the signals.
    budget: Budget
    _abandoned: bool = False

    @property
    def n_signals(self) -> int:
        return self.Y.shape[1]

    @property
    def eps(self) -> float:
        return float(np.finfo(self.dtype).eps)

    def check_finite(self, observed: np.ndarray | None = None) -> None:
        """Refuse NaN and infinity among the observed samples."""
        remedy = phrase("remove or fill such entries, or with omp mark them False in {observed}")
        check_finite(self.Y[:, 0] if self.single else self.Y, self.name, observed, remedy)

    def check_observed(self, observed: Any) -> None:
        shape = self.Y.shape[: 2 - self.single]
        if observed.dtype != bool or observed.shape != shape:
            fault = "{observed} has dtype {} and shape {}; pass a Boolean array of {}'s shape {}."
            raise ValueError(phrase(fault, observed.dtype, observed.shape, self.name, shape))

    def check_n_nonzero(self, n_nonzero: Any) -> int:
        return check_count(n_nonzero, "n_nonzero", 1, self.atoms.shape[1], "the columns of A")

    def check_positive(self, positive: Any) -> bool:
        if positive and self.dtype.kind == "c":
            fault = "{positive} has no meaning for complex numbers; pass real ones."
            raise ValueError(phrase(fault, positive=True))
        return bool(positive)

    def residual_stop(self, residual_norm: float, y_norm: float, max_residual: float) -> str | None:
        """Return "exact_fit" or "max_residual" if a true residual norm earns it."""
        if residual_norm <= EXACT_FIT_EPS * self.eps * y_norm:
            return "exact_fit"
        met = residual_norm <= max_residual + LIMIT_EPS * self.eps * y_norm
        return "max_residual" if met else None

    def rules(
        self, n_nonzero: Any, max_residual: Any, normalize: bool, positive: bool, keep_path: bool
    ) -> Rules:
        """Check OMP's options."""
        positive = self.check_positive(positive)
        k = self.atoms.shape[1] + 1 if n_nonzero is None else self.check_n_nonzero(n_nonzero)
        limit = check_max_residual(max_residual)
        return Rules(k, limit, self.eps, bool(normalize), positive, bool(keep_path))

    def result(self, codes: Codes) -> Recovery:
        return Recovery(self.atoms.shape[1], self.single, *codes)

    def checkpoint(self) -> None:
        """End a worker's task if the call has ended, as on Ctrl-C. Call it in every long loop."""
        if self._abandoned:
            raise KeyboardInterrupt

    @contextmanager
    def threads(self) -> Iterator[Workers]:
        """Lend threads, whose tasks end at their next checkpoint if the caller fails."""
        with workers(self.budget.n_threads) as pool:
            try:
                yield pool
            except BaseException:
                self._abandoned = True
                raise

    def blocks(self, size: int) -> list[slice]:
        """Split the signals into runs of ``size``."""
        return [slice(first, first + size) for first in range(0, self.n_signals, size)]

    def run(self, solve: Callable[[Any], Codes], tasks: Any) -> Codes:
        """Join the answers to a sequence of tasks, which run on threads if A is a matrix."""
        n_threads = self.budget.n_threads
        if n_threads > 1 and len(tasks) > 1 and self.atoms.matrix is not None:
            with self.threads() as pool:
                return self.gather(pool.map(solve, tasks))
        # One task's products are left to the threads of BLAS, which start faster than ours.
        with serial_blas if n_threads == 1 else nullcontext():
            if len(tasks) == 1:
                return self._in_dtype(solve(tasks[0]))
            return self.gather(map(solve, tasks))

    def gather(self, runs: Iterable[Codes]) -> Codes:
        """Join the answers as they come, showing how many signals are done."""

        def counted() -> Iterator[Codes]:
            done = 0
            for run in runs:
                done += len(run.counts)
                show(done, f"{done:,} of {self.n_signals:,} signals")
                yield self._in_dtype(run)

        with progress_bar(self.budget.progress, "Recovering", self.n_signals) as show:
            return join(counted())

    def solve_each(self, solve: Callable[[np.ndarray], Outcome]) -> Recovery:
        """Run ``solve`` on a contiguous copy of each signal, in ``dtype``."""
        return self.result(self.run(lambda y: solve(y.astype(self.dtype)).codes(), self.Y.T))

    def _in_dtype(self, codes: Codes) -> Codes:
        if codes.values.dtype == self.dtype:
            return codes
        path = None if codes.path_values is None else codes.path_values.astype(self.dtype)
        return codes._replace(values=codes.values.astype(self.dtype), path_values=path)


def check_problem(
    A: Any, y: Any, column_norms: Any, budget: Budget, name: str = "y", *, finite: bool = True
) -> RecoveryProblem:
    """Check A and the signals, which the caller calls ``name``."""
    atoms = as_atoms(A, column_norms)
    signals = as_numbers(y, name, (1, 2))
    if len(signals) != atoms.shape[0]:
        fault = (
            "{} has shape {} and {A} has {} rows; pass one sample for each row of {A}, with one "
            "signal in each column."
        )
        raise ValueError(phrase(fault, argument(name), signals.shape, atoms.shape[0]))
    dtype = float_type(atoms.dtype, signals.dtype)
    single = signals.ndim == 1
    Y = signals[:, None] if single else signals
    problem = RecoveryProblem(atoms.for_signals(dtype), Y, single, dtype, name, budget)
    if finite:
        problem.check_finite()
    return problem


def check_max_residual(max_residual: Any) -> float:
    """Return the limit on the residual's norm; 0 stands for none."""
    return 0.0 if max_residual is None else check_amount(max_residual, "max_residual")
