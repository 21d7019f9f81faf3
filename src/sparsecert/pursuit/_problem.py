"""The arguments that all recovery methods share, and the running of one call."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers, check_finite, is_operator
from sparsecert.inputs._checks import EPS, check_amount, check_count
from sparsecert.inputs._terms import check_row_order
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._progress import progress_bar
from sparsecert.pursuit._atoms._matrix import Atoms, StackedAtoms, float_type
from sparsecert.pursuit._codes import EXACT_FIT, MAX_RESIDUAL, NO_PROGRESS, STOPS, Codes, join
from sparsecert.pursuit._dictionary import Dictionary, as_atoms
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._rules import EXACT_FIT_EPS, LIMIT_EPS, UNIT
from sparsecert.runtime._blas import serial_blas
from sparsecert.runtime._threads import raise_if_abandoned, workers


@dataclass
class RecoveryProblem:
    """A dictionary and its signals. ``Y`` is a view (m, n_signals) of the caller's array."""

    atoms: Atoms
    Y: np.ndarray
    single: bool
    dtype: np.dtype  # Of the coefficients.
    name: str  # What the caller calls the signals.
    budget: Budget
    _n_done: int = 0
    _show: Callable[[float, str], None] | None = None

    @property
    def n_signals(self) -> int:
        return self.Y.shape[1]

    @property
    def eps(self) -> float:
        return EPS if self.dtype.char in "dD" else 2 * UNIT

    @property
    def stop(self) -> str | None:
        """Why the call must end now, if it must: "time_limit" or "stopped"."""
        unlimited = self.budget.seconds == math.inf and self.budget.callback is None
        return None if unlimited else self.budget.stop

    def check_finite(self, observed: np.ndarray | None = None) -> None:
        """Refuse NaN and infinity among the observed samples."""
        remedy = phrase("remove or fill such entries, or with omp mark them False in {observed}")
        if observed is not None and observed.ndim == 1 and not self.single:
            observed = observed[:, None]
        check_finite(self.Y[:, 0] if self.single else self.Y, self.name, observed, remedy)

    def check_n_nonzero(self, n_nonzero: Any) -> int:
        return check_count(n_nonzero, "n_nonzero", 1, self.atoms.shape[1], "the columns of A")

    def check_positive(self, positive: Any) -> bool:
        if positive and self.dtype.kind == "c":
            fault = "{positive} has no meaning for complex numbers; pass real ones."
            raise ValueError(phrase(fault, positive=True))
        return bool(positive)

    def stops(self, norms: Any, y_norms: Any, limits: Any, otherwise: int) -> np.ndarray:
        """Return the positions in STOPS that true residual norms earn."""
        stops = np.where(norms <= limits + LIMIT_EPS * self.eps * y_norms, MAX_RESIDUAL, otherwise)
        stops = np.where(norms <= EXACT_FIT_EPS * self.eps * y_norms, EXACT_FIT, stops)
        return stops.astype(np.uint8)

    def residual_stop(self, residual_norm: float, y_norm: float, max_residual: float) -> str | None:
        """Return "exact_fit" or "max_residual" if a true residual norm earns it."""
        stop = self.stops(residual_norm, y_norm, max_residual, NO_PROGRESS)
        return None if stop == NO_PROGRESS else STOPS[stop]

    def result(self, codes: Codes, noise_evidence: Any = None) -> Recovery:
        return Recovery(self.atoms.shape[1], self.single, *codes, noise_evidence)

    def report(self, note: str, so_far: Callable[[], Outcome | Codes]) -> str | None:
        """Tell the user of one signal's progress, and return ``stop``. Call it once an iteration.

        ``so_far`` is called only if there is a callback to give its answer to.
        """
        raise_if_abandoned()
        if self._show is not None:
            count = f"signal {self._n_done + 1:,} of {self.n_signals:,}: "
            self._show(self._n_done, note if self.single else count + note)
        if self.budget.callback is not None:
            answer = so_far()
            codes = self.in_dtype(answer.codes() if isinstance(answer, Outcome) else answer)
            single = len(codes.counts) == 1
            if self.budget.callback(Recovery(self.atoms.shape[1], single, *codes, None)):
                self.budget.cancel()
        return self.stop

    def blocks(self, size: int) -> list[slice]:
        """Split the signals into runs of ``size``."""
        return [slice(first, first + size) for first in range(0, self.n_signals, size)]

    def run(self, solve: Callable[[Any], Codes], tasks: Any) -> Codes:
        """Join the answers to a sequence of tasks, which run on threads if A is a matrix.

        A callback keeps them on this thread, and so in order.
        """
        n_threads, has_entries = self.budget.n_threads, self.atoms.matrix is not None
        if n_threads > 1 and len(tasks) > 1 and has_entries and self.budget.callback is None:
            with workers(n_threads) as pool:
                return self.gather(pool.map(solve, tasks))
        # One task's products are left to the threads of BLAS, which start faster than ours.
        with serial_blas if n_threads == 1 else nullcontext():
            return self.gather(map(solve, tasks), with_notes=True)

    def gather(self, runs: Iterable[Codes], *, with_notes: bool = False) -> Codes:
        """Join the answers as they come, showing how many are done, and reports if asked."""

        def counted() -> Iterator[Codes]:
            for run in runs:
                self._n_done += len(run.counts)
                show(self._n_done, f"{self._n_done:,} of {self.n_signals:,} signals")
                yield self.in_dtype(run)

        total = None if self.single else self.n_signals
        with progress_bar(self.budget.progress, "Recovering", total) as show:
            self._show = show if with_notes and self.budget.progress else None
            return join(counted())

    def solve_each(self, solve: Callable[[np.ndarray, float], Outcome], limits: Any) -> Codes:
        """Run ``solve`` on a contiguous copy of each signal, in ``dtype``, and on its limit."""
        limits = np.broadcast_to(limits, self.n_signals)

        def solve_one(s: int) -> Codes:
            return solve(self.Y[:, s].astype(self.dtype), float(limits[s])).codes()

        return self.run(solve_one, range(self.n_signals))

    def in_dtype(self, codes: Codes) -> Codes:
        """Return the answers with their coefficients in the caller's precision."""
        if codes.values.dtype == self.dtype:
            return codes
        path = None if codes.path_values is None else codes.path_values.astype(self.dtype)
        return codes._replace(values=codes.values.astype(self.dtype), path_values=path)


def threads_for(A: Any, n_threads: int | None) -> int | None:
    """Return the threads of a call on A. An operator gets one, unless the caller asks for more.

    Its work is on vectors, where BLAS's threads gain little, and wait long for a busy core.
    """
    has_entries = A._atoms.matrix is not None if isinstance(A, Dictionary) else not is_operator(A)
    return n_threads if has_entries or n_threads is not None else 1


def check_problem(
    A: Any,
    y: Any,
    column_norms: Any,
    budget: Budget,
    name: str = "y",
    *,
    finite: bool = True,
    stacks: bool = False,
) -> RecoveryProblem:
    """Check A and the signals, which the caller calls ``name``."""
    check_row_order(A=A, **{name: y})
    atoms = as_atoms(A, column_norms, stacks=stacks)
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
    if isinstance(atoms, StackedAtoms) and len(atoms.matrix) != Y.shape[1]:
        fault = (
            "{A} is a stack of {} matrices and {} has shape {}; pass one column for each matrix."
        )
        raise ValueError(phrase(fault, len(atoms.matrix), argument(name), signals.shape))
    problem = RecoveryProblem(atoms.for_signals(dtype), Y, single, dtype, name, budget)
    if finite:
        problem.check_finite()
    return problem


def check_max_residual(max_residual: Any) -> float:
    """Return the limit on the residual's norm; 0 stands for none."""
    return 0.0 if max_residual is None else check_amount(max_residual, "max_residual")
