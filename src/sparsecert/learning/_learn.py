"""Learning a dictionary from signals: the function, its arguments and its result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._checks import check_amount, check_count
from sparsecert.inputs._seeds import Seed, as_generator
from sparsecert.learning._batches import SignalSource
from sparsecert.learning._online import OnlineLearner, row_norms
from sparsecert.messages._errors import phrase, warn
from sparsecert.messages._progress import progress_bar
from sparsecert.messages._wording import counted
from sparsecert.models._frozen import Frozen
from sparsecert.runtime._blas import serial_blas
from sparsecert.runtime._memory import require_memory

_LEAST_BATCH, _SIGNALS_PER_ATOM = 2048, 16  # Tuning: the default batch.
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

    Each round codes a random batch and refits the atoms. The coder is :func:`omp`, or forward
    stagewise steps if ``max_residual`` shows the signals to be noisy. Unused, duplicate and weak
    atoms are replaced by what is left of the worst-coded signals.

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
        limits is required.
    start : array of shape (m, n_atoms), optional
        The first atoms. By default, signals drawn at random.
    max_iter : int
        The number of rounds.
    batch_size : int, optional
        The signals in a round. By default 16 for each atom, and at least 2,048.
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
    training = Training(SignalSource(Y), n_atoms, n_nonzero, max_residual, max_iter, batch_size)
    budget = Budget(
        time_limit=time_limit, n_threads=n_threads, progress=progress, callback=callback
    )
    rng = as_generator(random_state)
    return training.run(training.begin(start, rng), rng, budget)


class Training:
    """What to learn from which signals, and in what rounds."""

    def __init__(
        self,
        signals: SignalSource,
        n_atoms: int,
        n_nonzero: int | None,
        max_residual: float | None,
        max_iter: int,
        batch_size: int | None,
    ) -> None:
        m, n = signals.length, check_count(n_atoms, "n_atoms")
        if n_nonzero is not None:
            n_nonzero = check_count(n_nonzero, "n_nonzero", 1, n, "the number of atoms")
        elif max_residual is None:
            fault = "Sparse codes need a limit; pass {n_nonzero} or {max_residual}."
            raise ValueError(phrase(fault))
        self.signals, self.n_atoms, self.k = signals, n, n_nonzero
        self.limit = 0.0 if max_residual is None else check_amount(max_residual, "max_residual")
        self.max_iter = check_count(max_iter, "max_iter")
        usual = max(_LEAST_BATCH, _SIGNALS_PER_ATOM * n)
        self.batch_size = usual if batch_size is None else check_count(batch_size, "batch_size")
        n_entries = 5 * n**2 + 4 * m * (n + min(self.batch_size, signals.n_signals))
        work = f"Learning {counted(n, 'atom')} of length {m:,}"
        remedy = phrase("ask for fewer atoms, or lower {batch_size}")
        require_memory(n_entries * np.result_type(signals.dtype, float).itemsize, work, remedy)

    def begin(self, start: Any, rng: np.random.Generator) -> OnlineLearner:
        """Return a learner at the columns of ``start``, or else at random signals."""
        signals, m, n = self.signals, self.signals.length, self.n_atoms
        sample = next(signals.batches(self.batch_size, 1, rng)).T
        if start is None:
            drawn = sample[rng.permutation(np.flatnonzero(row_norms(sample) > self.limit))[:n]]
            noise = rng.standard_normal((n - len(drawn), m))  # If too few need an atom.
            n_rough_rounds = min(self.max_iter // 2, _MOST_ROUGH_ROUNDS)
            return OnlineLearner(np.vstack([drawn, noise]), n_rough_rounds)
        start = as_numbers(start, "start", allow_complex=signals.dtype.kind == "c")
        check_finite(start, "start")
        if start.shape != (m, n):
            fault = "{start} has {} of length {}; pass {} of length {}, or transpose it."
            raise ValueError(phrase(fault, counted(start.shape[1], "atom"), len(start), n, m))
        if not (used := start.any(axis=0)).all():
            raise ValueError(phrase("Atom {} of {start} is zero; replace it.", used.argmin()))
        return OnlineLearner(start.T.astype(np.result_type(signals.dtype, float)))

    def run(
        self, learner: OnlineLearner, rng: np.random.Generator, budget: Budget
    ) -> LearnedDictionary:
        """Take rounds until a limit. Coding each batch also scores the round before it."""
        batches = self.signals.batches(self.batch_size, self.max_iter + 1, rng)
        objective: Any = "squared residual" if self.k else "atoms"
        history: list[float] = []

        def result(stop: str) -> LearnedDictionary:
            atoms = learner.atoms.T.astype(self.signals.dtype)
            return LearnedDictionary(atoms, np.array(history), objective, stop)

        # BLAS is held to one thread, since its sums depend on how many it has.
        with serial_blas, progress_bar(budget.progress, "Learning", self.max_iter) as show:
            coded = learner.code(next(batches), self.k, self.limit, budget.n_threads)
            while len(history) < self.max_iter and not budget.stop:
                learner.learn(coded, is_everything=self.signals.n_signals <= self.batch_size)
                coded = learner.code(next(batches), self.k, self.limit, budget.n_threads)
                history.append(coded.objective)
                show(len(history), f"mean {objective} {coded.objective:.4g}")
                if budget.callback is not None and budget.callback(result("stopped")):
                    budget.cancel()
        if history and not learner.n_rounds:
            remedy = "lower {max_residual}" if self.limit else "pass signals that are not zero"
            warn(phrase(f"No signal needed an atom, so nothing was learnt; {remedy}."))
        return result("max_iter" if len(history) == self.max_iter else str(budget.stop))
