"""Dictionary learning as a scikit-learn transformer."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._seeds import Seed, as_generator
from sparsecert.learning._batches import SignalSource
from sparsecert.learning._learn import Plan, begin, check_limits, train
from sparsecert.pursuit import omp
from sparsecert.pursuit._rows import checked_rows
from sparsecert.runtime._threads import resolve_threads, serial_blas

_TRANSFORM_ENTRIES = 2**22  # Tuning: bounds the signals and codes that are copied at a time.


class DictionaryLearning(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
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
        The rows in a round. By default, enough that 2,048 of them, and 16 for each atom, need
        coding.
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
        signals, rng = self._signals(X, reset=True), as_generator(self.random_state)
        budget = Budget(
            time_limit=self.time_limit, n_threads=self.n_threads, progress=self.progress
        )
        plan = self._begin(signals, rng)
        return self._adopt(signals.dtype, train(self._learner, signals, plan, rng, budget).history)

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
        signals = self._signals(X, reset=is_first)
        if is_first:
            self._begin(signals, as_generator(self.random_state))
        learner, history = self._learner, [] if is_first else self.history_.tolist()
        plan = self._plan(len(learner.atoms))
        with serial_blas:
            for batch in signals.in_order(plan.round_size(signals)):
                coded = learner.code(batch, plan.limits, resolve_threads(self.n_threads))
                learner.learn(coded)
                history.append(coded.objective)
        return self._adopt(signals.dtype, history)

    def transform(self, X: Any) -> np.ndarray:
        """Return the codes, one row for each row of X, in X's precision.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_codes)
        """
        check_is_fitted(self)
        signals, plan = self._signals(X, reset=False), self._plan(len(self.components_))
        atoms, (count, residual) = self.components_.T.astype(signals.dtype), plan.limits
        codes = np.empty((signals.n_signals, plan.n_atoms), signals.dtype)
        size = max(1, _TRANSFORM_ENTRIES // sum(atoms.shape))
        for turn, batch in enumerate(signals.in_order(size)):
            found = omp(atoms, batch, count, max_residual=residual, n_threads=self.n_threads)
            codes[turn * size : (turn + 1) * size] = found.coef.T
        return codes

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the signals that the codes X stand for.

        Parameters
        ----------
        X : array of shape (n_samples, n_codes)
            What ``transform`` returned.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        codes = check_array(X, accept_sparse=True, input_name="X")
        if codes.shape[1] != len(self.components_):
            raise ValueError(
                f"X has {codes.shape[1]} columns and a code has {len(self.components_)}; "
                "pass what transform returns."
            )
        return codes @ self.components_

    def _signals(self, X: Any, reset: bool) -> SignalSource:
        X = checked_rows(self, X, reset=reset, lazy=True, accept_sparse="csr")
        return SignalSource(X.T, "X")

    def _plan(self, n_atoms: int) -> Plan:
        count = self.n_nonzero
        if count is None and self.max_residual is None:
            count = max(1, self.n_features_in_ // 10)
        if count is not None:
            count = min(check_count(count, "n_nonzero"), n_atoms)
        limits = check_limits(n_atoms, count, self.max_residual)
        return Plan(n_atoms, limits, self.max_iter, self.batch_size)

    def _begin(self, signals: SignalSource, rng: np.random.Generator) -> Plan:
        given = signals.length if self.n_components is None else self.n_components
        plan = self._plan(check_count(given, "n_components"))
        start = None if self.start is None else as_numbers(self.start, "start").T
        self._learner, size = begin(signals, plan, start, rng)
        return replace(plan, batch_size=size)

    def _adopt(self, dtype: np.dtype, history: Any) -> Self:
        self.components_ = self._learner.atoms.astype(dtype)
        self.history_, self.n_iter_ = np.array(history), len(history)
        self._n_features_out = len(self.components_)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
