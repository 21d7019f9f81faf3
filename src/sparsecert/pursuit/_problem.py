"""The arguments that all recovery methods share, checked."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsecert._checks import as_numbers, check_amount, check_count
from sparsecert._progress import progress_bar
from sparsecert._threads import Workers, resolve_threads, serial_blas, workers
from sparsecert.pursuit._atoms import Atoms, float_type
from sparsecert.pursuit._codes import Codes, join
from sparsecert.pursuit._dictionary import as_atoms
from sparsecert.pursuit._recovery import Outcome, Recovery
from sparsecert.pursuit._rules import EXACT_FIT_EPS, Rules


@dataclass
class RecoveryProblem:
    """A dictionary and its signals. ``Y`` is a view (m, n_signals) of the caller's array."""

    atoms: Atoms
    Y: np.ndarray
    single: bool
    dtype: np.dtype  # Of the coefficients.
    name: str  # What the caller calls the signals.
    _abandoned: threading.Event = field(default_factory=threading.Event)

    @property
    def eps(self) -> float:
        return float(np.finfo(self.dtype).eps)

    def signal(self, index: int) -> np.ndarray:
        """Return a contiguous copy of one signal, in ``dtype``."""
        return self.Y[:, index].astype(self.dtype)

    def check_finite(self, observed: np.ndarray | None = None) -> None:
        """Refuse NaN and infinity among the observed samples."""
        m = len(self.Y)
        for columns in self.blocks(max(1, 2**18 // m)):
            fine = np.isfinite(self.Y[:, columns])
            if observed is not None:
                fine |= ~observed[:, columns]
            if not fine.all():
                row, column = np.argwhere(~fine)[0].tolist()
                place = [row, column + columns.start]
                what = "NaN" if np.isnan(self.Y[*place]) else "infinity"
                raise ValueError(
                    f"{self.name} contains {what} at index {place[: 2 - self.single]}; remove or "
                    "fill such entries, or with omp mark them False in observed."
                )

    def check_observed(self, observed: Any) -> None:
        shape = self.Y.shape[: 2 - self.single]
        if observed.dtype != bool or observed.shape != shape:
            raise ValueError(
                f"observed has dtype {observed.dtype} and shape {observed.shape}; pass a Boolean "
                f"array of {self.name}'s shape {shape}."
            )

    def check_n_nonzero(self, n_nonzero: Any) -> int:
        return check_count(n_nonzero, "n_nonzero", 1, self.atoms.shape[1], "the columns of A")

    def residual_stop(self, residual_norm: float, y_norm: float, max_residual: float) -> str | None:
        """Return "exact_fit" or "max_residual" if a true residual norm earns it."""
        if residual_norm <= EXACT_FIT_EPS * self.eps * y_norm:
            return "exact_fit"
        return "max_residual" if residual_norm <= max_residual else None

    def rules(
        self,
        n_nonzero: Any,
        max_residual: Any,
        normalize: bool,
        *,
        positive: bool = False,
        keep_path: bool = False,
    ) -> Rules:
        """Check OMP's options."""
        if positive and self.dtype.kind == "c":
            raise ValueError("positive=True has no meaning for complex numbers; pass real ones.")
        k = self.atoms.shape[1] + 1 if n_nonzero is None else self.check_n_nonzero(n_nonzero)
        limit = check_max_residual(max_residual)
        return Rules(k, limit, self.eps, bool(normalize), bool(positive), bool(keep_path))

    def result(self, codes: Codes) -> Recovery:
        return Recovery(self.atoms.shape[1], self.single, *codes)

    def checkpoint(self) -> None:
        """End a worker's task if the call has ended, as on Ctrl-C. Call it in every long loop."""
        if self._abandoned.is_set():
            raise KeyboardInterrupt

    @contextmanager
    def threads(self, n_threads: int) -> Iterator[Workers]:
        """Lend threads, whose tasks end at their next checkpoint if the caller fails."""
        with workers(n_threads) as pool:
            try:
                yield pool
            except BaseException:
                self._abandoned.set()
                raise

    def blocks(self, size: int) -> list[slice]:
        """Split the signals into runs of ``size``."""
        return [slice(first, first + size) for first in range(0, self.Y.shape[1], size)]

    def run(
        self, solve: Callable[[Any], Codes], tasks: Any, n_threads: int, progress: bool
    ) -> Codes:
        """Join the answers to a sequence of tasks, which run on threads if A is a matrix."""
        if n_threads > 1 and len(tasks) > 1 and self.atoms.matrix is not None:
            with self.threads(n_threads) as pool:
                return self.gather(pool.map(solve, tasks), progress)
        # One task's products are left to the threads of BLAS, which start faster than ours.
        with serial_blas if n_threads == 1 else nullcontext():
            if len(tasks) == 1:
                return self._in_dtype(solve(tasks[0]))
            return self.gather(map(solve, tasks), progress)

    def gather(self, runs: Iterable[Codes], progress: bool) -> Codes:
        """Join the answers as they come, showing how many signals are done."""

        def counted() -> Iterator[Codes]:
            done = 0
            for run in runs:
                done += len(run.counts)
                show(done, f"{done:,} of {self.Y.shape[1]:,} signals")
                yield self._in_dtype(run)

        with progress_bar(progress, "Recovering", self.Y.shape[1]) as show:
            return join(counted())

    def solve_each(
        self, solve: Callable[[np.ndarray], Outcome], n_threads: int | None, progress: bool
    ) -> Recovery:
        """Run ``solve`` on each signal."""
        indices, n_threads = range(self.Y.shape[1]), resolve_threads(n_threads)
        codes = self.run(lambda s: solve(self.signal(s)).codes(), indices, n_threads, progress)
        return self.result(codes)

    def _in_dtype(self, codes: Codes) -> Codes:
        if codes.values.dtype == self.dtype:
            return codes
        path = None if codes.path_values is None else codes.path_values.astype(self.dtype)
        return codes._replace(values=codes.values.astype(self.dtype), path_values=path)


def check_problem(
    A: Any, y: Any, column_norms: Any = None, *, name: str = "y", finite: bool = True
) -> RecoveryProblem:
    """Check A and the signals, which the caller calls ``name``."""
    atoms = as_atoms(A, column_norms)
    signals = as_numbers(y, name, (1, 2))
    check_rows(signals.shape, atoms, name)
    dtype = float_type(atoms.dtype, signals.dtype)
    single = signals.ndim == 1
    Y = signals[:, None] if single else signals
    problem = RecoveryProblem(atoms.for_signals(dtype), Y, single, dtype, name)
    if finite:
        problem.check_finite()
    return problem


def check_rows(shape: tuple[int, ...], atoms: Atoms, name: str) -> None:
    """Refuse signals whose length is not that of the atoms."""
    if shape[0] != atoms.shape[0]:
        raise ValueError(
            f"{name} has shape {shape} and A has {atoms.shape[0]} rows; pass one sample for each "
            "row of A, with one signal in each column."
        )


def check_max_residual(max_residual: Any) -> float:
    """Return the limit on the residual's norm; 0 stands for none."""
    return 0.0 if max_residual is None else check_amount(max_residual, "max_residual")
