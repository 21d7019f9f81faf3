"""Learning a dictionary from signals: the function, its arguments and its result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._checks import check_amount, check_count
from sparsecert.inputs._seeds import Seed, as_generator
from sparsecert.learning._batches import SignalSource
from sparsecert.learning._online import CodingLimits, OnlineLearner
from sparsecert.messages._errors import phrase, warn
from sparsecert.messages._progress import progress_bar
from sparsecert.messages._wording import counted
from sparsecert.models._frozen import Frozen
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import serial_blas

# Tuning: the signals that a default batch should have to learn from, and the most by which it may
# grow to make up for those that need no atom.
_LEAST_BATCH, _SIGNALS_PER_ATOM, _MOST_GROWTH = 2048, 16, 8
_MOST_ROUGH_ROUNDS = 60  # Tuning: more find no more atoms.


@dataclass(frozen=True, eq=False, repr=False)
class LearnedDictionary(Frozen):
    """Atoms that were fitted to signals. They are a local optimum, with no certificate.

    Attributes
    ----------
    atoms : ndarray of shape (m, n_atoms)
        Unit columns, in single precision if the signals were.
    history : ndarray
        The objective after each round, on the next batch. With mini-batches it need not fall at
        every round.
    objective : str
        A mean over signals: ``"squared residual"`` if ``n_nonzero`` was given, else ``"atoms"``.
    stop : str
        ``"max_iter"``, ``"time_limit"``, or ``"stopped"`` by the callback.
    """

    atoms: np.ndarray
    history: np.ndarray
    objective: Literal["squared residual", "atoms"]
    stop: str

    def __repr__(self) -> str:
        m, n = self.atoms.shape
        rounds = f"{counted(len(self.history), 'round')} ({self.stop})"
        last = f"\n  mean {self.objective} {self.history[-1]:.4g}" if len(self.history) else ""
        return f"LearnedDictionary: {counted(n, 'atom')} of length {m:,}, after {rounds}{last}"


def learn_dictionary(
    Y: Any,
    n_atoms: int,
    n_nonzero: int | None = None,
    *,
    max_residual: float | None = None,
    start: Any = None,
    max_iter: int = 80,
    batch_size: int | None = None,
    random_state: Seed = None,
    time_limit: float | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callable[[LearnedDictionary], bool | None] | None = None,
) -> LearnedDictionary:
    """Find atoms D such that each signal is nearly a combination of a few: Y ≈ D X, X sparse.

    Each round codes a random batch with :func:`omp` and refits the atoms. Unused, duplicate and
    weak atoms are replaced by what is left of the worst-coded signals.

    Parameters
    ----------
    Y : array, memory map, SciPy sparse array or Dask array of shape (m, n_signals)
        One signal in each column, real or complex. Only the batches are read.
    n_atoms : int
        The number of atoms to learn.
    n_nonzero : int, optional
        The most atoms for a signal.
    max_residual : float, optional
        The norm of the residual at which a signal needs no more atoms. At least one of the two
        limits is required. Learning itself stops a tenth above this, so as not to learn noise.
    start : array of shape (m, n_atoms), optional
        The first atoms. By default, signals drawn at random.
    max_iter : int
        The number of rounds.
    batch_size : int, optional
        The signals in a round. By default, enough that 2,048 of them, and 16 for each atom, need
        coding.
    random_state : int or Generator, optional
        The same seed gives the same atoms on any number of threads.
    time_limit : float, optional
        Seconds after which no new round begins.
    n_threads : int, optional
        By default, all the cores that the process may use.
    progress : bool
        Show the rounds on standard error.
    callback : callable, optional
        Gets the result so far after each round, and stops the learning by returning True.

    Returns
    -------
    LearnedDictionary
        The atoms as unit columns, and the objective after each round.

    Examples
    --------
    >>> import sparsecert as sc
    >>> A = sc.datasets.gaussian_matrix(12, 16, random_state=0)
    >>> Y, _ = sc.datasets.sparse_signals(A, 2, 600, random_state=1)
    >>> d = sc.learn_dictionary(Y, 16, 2, random_state=2)
    >>> bool(abs(A.T @ d.atoms).max(axis=1).min() > 0.99)  # Every atom was found.
    True
    """
    signals, n_atoms = SignalSource(Y), check_count(n_atoms, "n_atoms")
    plan = Plan(n_atoms, check_limits(n_atoms, n_nonzero, max_residual), max_iter, batch_size)
    budget = Budget(
        time_limit=time_limit, n_threads=n_threads, progress=progress, callback=callback
    )
    rng = as_generator(random_state)
    learner, size = begin(signals, plan, start, rng)
    return train(learner, signals, replace(plan, batch_size=size), rng, budget)


def check_limits(n_atoms: int, n_nonzero: int | None, max_residual: float | None) -> CodingLimits:
    if n_nonzero is None and max_residual is None:
        raise ValueError(phrase("Sparse codes need a limit; pass {n_nonzero} or {max_residual}."))
    if n_nonzero is not None:
        n_nonzero = check_count(n_nonzero, "n_nonzero", 1, n_atoms, "the number of atoms")
    if max_residual is not None:
        max_residual = check_amount(max_residual, "max_residual")
    return CodingLimits(n_nonzero, max_residual)


@dataclass(frozen=True)
class Plan:
    """What to learn, and in what rounds."""

    n_atoms: int
    limits: CodingLimits
    max_iter: int
    batch_size: int | None

    def __post_init__(self) -> None:
        check_count(self.max_iter, "max_iter")
        if self.batch_size is not None:
            check_count(self.batch_size, "batch_size")

    def round_size(self, signals: SignalSource, growth: float = 1.0) -> int:
        """Return the signals in a round, or refuse at once if a round would not fit in memory."""
        n, m = self.n_atoms, signals.length
        size = self.batch_size or round(growth * max(_LEAST_BATCH, _SIGNALS_PER_ATOM * n))
        n_entries = 4 * n**2 + 4 * m * (n + min(size, signals.n_signals))
        work = f"Learning {counted(n, 'atom')} of length {m:,}"
        remedy = phrase("ask for fewer atoms, or lower {batch_size}")
        require_memory(n_entries * np.result_type(signals.dtype, float).itemsize, work, remedy)
        return size


def begin(
    signals: SignalSource, plan: Plan, start: Any, rng: np.random.Generator
) -> tuple[OnlineLearner, int]:
    """Return a learner at its first atoms, and the size of its batches."""
    sample = next(signals.batches(plan.round_size(signals), 1, rng))
    usable = plan.limits.usable(sample)
    size = plan.round_size(signals, min(sample.shape[1] / max(1, len(usable)), _MOST_GROWTH))
    if start is not None:
        return OnlineLearner(_check_start(start, signals, plan.n_atoms)), size
    drawn = sample.T[rng.permutation(usable)[: plan.n_atoms]]
    noise = rng.standard_normal((plan.n_atoms - len(drawn), signals.length))  # If too few are.
    n_rough_rounds = min(plan.max_iter // 2, _MOST_ROUGH_ROUNDS)
    return OnlineLearner(np.vstack([drawn, noise]), n_rough_rounds), size


def _check_start(start: Any, signals: SignalSource, n_atoms: int) -> np.ndarray:
    """Return as rows the atoms that are given as columns."""
    start = as_numbers(start, "start", allow_complex=signals.dtype.kind == "c")
    check_finite(start, "start")
    if start.shape != (signals.length, n_atoms):
        fault = "{start} has {} of length {}; pass {} of length {}, or transpose it."
        m, n = start.shape
        raise ValueError(phrase(fault, counted(n, "atom"), m, n_atoms, signals.length))
    if not (used := start.any(axis=0)).all():
        raise ValueError(phrase("Atom {} of {start} is zero; replace it.", used.argmin()))
    return start.T.astype(np.result_type(signals.dtype, float))


def train(
    learner: OnlineLearner,
    signals: SignalSource,
    plan: Plan,
    rng: np.random.Generator,
    budget: Budget,
) -> LearnedDictionary:
    """Take rounds until a limit. Coding each batch also scores the round before it."""
    limits, max_iter, history = plan.limits, plan.max_iter, list[float]()
    batch_size = plan.round_size(signals)
    batches = signals.batches(batch_size, max_iter + 1, rng)
    objective: Any = "atoms" if limits.n_nonzero is None else "squared residual"
    callback: Any = budget.callback

    def result(stop: str) -> LearnedDictionary:
        atoms = learner.atoms.T.astype(signals.dtype)
        return LearnedDictionary(atoms, np.array(history), objective, stop)

    # BLAS is held to one thread, since its sums depend on how many it has.
    with serial_blas, progress_bar(budget.progress, "Learning", max_iter) as show:
        coded = learner.code(next(batches), limits, budget.n_threads)
        while len(history) < max_iter and not budget.stop:
            learner.learn(coded, is_everything=signals.n_signals <= batch_size)
            coded = learner.code(next(batches), limits, budget.n_threads)
            history.append(coded.objective)
            show(len(history), f"mean {objective} {coded.objective:.4g}")
            if callback is not None and callback(result("stopped")):
                budget.cancel()
    if history and not learner.n_rounds:
        remedy = "lower {max_residual}" if limits.max_residual else "pass signals that are not zero"
        warn(phrase(f"No signal needed an atom, so nothing was learnt; {remedy}."))
    return result("max_iter" if len(history) == max_iter else str(budget.stop))
