"""Dictionary learning as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._seeds import Seed, as_generator
from sparsecert.learning._batches import SignalSource
from sparsecert.learning._learn import Training
from sparsecert.pursuit._coder import RowCoder
from sparsecert.pursuit._omp import omp
from sparsecert.runtime._blas import serial_blas
from sparsecert.runtime._threads import resolve_threads

_TRANSFORM_ENTRIES = 2**22  # Tuning: bounds the signals and codes that are copied at a time.


class DictionaryLearning(RowCoder):
    """Learn atoms from the rows of X, and code rows on them, with ``X ≈ code @ components_``.

    This is :func:`learn_dictionary` in scikit-learn's layout, for real data.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms. By default, the number of features.
    n_nonzero : int, optional
        The most atoms for a row, in learning and in ``transform``. With neither limit, a tenth of
        the number of features.
    max_residual : float, optional
        The norm of the residual at which a row needs no more atoms.
    start : array of shape (n_components, n_features), optional
        The first atoms, one a **row**.
    max_iter : int
        The number of rounds in ``fit``.
    batch_size : int, optional
        The rows in a round. By default 16 for each atom, and at least 2,048.
    random_state : int or Generator, optional
        The same seed gives the same atoms on any number of threads.
    time_limit : float, optional
        Seconds after which ``fit`` begins no new round.
    n_threads : int, optional
        By default, all the cores that the process may use.
    progress : bool
        Show the rounds on standard error.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The atoms, as unit rows.
    history_ : ndarray of shape (n_iter_,)
        The objective after each round of ``fit``, and before each of ``partial_fit``.
    n_iter_ : int
        The rounds taken, those of ``partial_fit`` included.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> X = np.random.default_rng(0).standard_normal((200, 6))
    >>> code = sc.DictionaryLearning(10, 2, random_state=0).fit_transform(X)
    >>> code.shape, int(np.count_nonzero(code))
    ((200, 10), 400)
    """

    def __init__(
        self,
        n_components: int | None = None,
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
    ) -> None:
        self.n_components = n_components
        self.n_nonzero = n_nonzero
        self.max_residual = max_residual
        self.start = start
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.random_state = random_state
        self.time_limit = time_limit
        self.n_threads = n_threads
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the atoms afresh. Of a memory map or Dask data, only the batches are read.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        budget = Budget(
            time_limit=self.time_limit, n_threads=self.n_threads, progress=self.progress
        )
        training, rng = self._training(X, is_first=True), as_generator(self.random_state)
        self._learner = training.begin(self._start_as_columns(), rng)
        return self._adopt(training.signals, training.run(self._learner, rng, budget).history)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take one round on each ``batch_size`` rows of X in turn, after any earlier ones.

        The atoms follow the last fifth or so of the rounds, so pass the rows in a random order.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        is_first = not hasattr(self, "components_")
        training, n_threads = self._training(X, is_first), resolve_threads(self.n_threads)
        if is_first:
            rng = as_generator(self.random_state)
            self._learner = training.begin(self._start_as_columns(), rng)
        history = [] if is_first else self.history_.tolist()
        with serial_blas:
            for batch in training.signals.in_order(training.batch_size):
                coded = self._learner.code(batch, training.k, training.limit, n_threads)
                self._learner.learn(coded)
                history.append(coded.objective)
        return self._adopt(training.signals, history)

    def transform(self, X: Any) -> np.ndarray:
        """Return the codes, one row for each row of X, in X's precision.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_codes)
        """
        atoms, signals = self._decoder().T, self._signals(X, reset=False)
        codes = np.empty((signals.n_signals, atoms.shape[1]), signals.dtype)
        atoms, k = atoms.astype(signals.dtype), self._count(atoms.shape[1])
        size = max(1, _TRANSFORM_ENTRIES // sum(atoms.shape))
        for turn, batch in enumerate(signals.in_order(size)):
            found = omp(atoms, batch, k, max_residual=self.max_residual, n_threads=self.n_threads)
            codes[turn * size : (turn + 1) * size] = found.coef.T
        return codes

    def _decoder(self) -> np.ndarray:
        check_is_fitted(self)
        return self.components_

    def _signals(self, X: Any, reset: bool) -> SignalSource:
        return SignalSource(self._rows(X, reset=reset, lazy=True, accept_sparse="csr").T, "X")

    def _count(self, n_atoms: int) -> int | None:
        k = self.n_nonzero
        if k is None and self.max_residual is None:
            k = max(1, self.n_features_in_ // 10)
        return None if k is None else min(check_count(k, "n_nonzero"), n_atoms)

    def _training(self, X: Any, is_first: bool) -> Training:
        signals = self._signals(X, reset=is_first)
        asked = signals.length if self.n_components is None else self.n_components
        n = check_count(asked, "n_components") if is_first else len(self.components_)
        k = self._count(n)
        return Training(signals, n, k, self.max_residual, self.max_iter, self.batch_size)

    def _start_as_columns(self) -> np.ndarray | None:
        return None if self.start is None else as_numbers(self.start, "start").T

    def _adopt(self, signals: SignalSource, history: Any) -> Self:
        self.components_ = self._learner.atoms.astype(signals.dtype)
        self.history_, self.n_iter_ = np.array(history), len(history)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
