"""The best subset, at one size or along a path of sizes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget, Callback
from sparsecert.branching._sizes import list_sizes
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._variables import Variables
from sparsecert.subset._problem import SubsetProblem, prepare
from sparsecert.subset._results import Subset, SubsetPath


def best_subset(
    X: Any,
    y: Any,
    n_nonzero: int,
    *,
    fit_intercept: bool = True,
    ridge: float = 0.0,
    positive: bool = False,
    sum_to_one: bool = False,
    sample_weight: Any = None,
    include: Variables = (),
    exclude: Variables = (),
    start: Variables | None = None,
    n_best: int = 1,
    gap_tol: float = 1e-6,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    memory_limit: float | str | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Subset:
    """Find the ``n_nonzero`` variables that predict y best, and prove how good they are.

    Parameters
    ----------
    X : array, DataFrame, SciPy sparse array, memory map or Dask array
        Samples by features, real or complex.
    y : array of shape (n_samples,) or (n_samples, n_targets)
        Several targets share one support.
    n_nonzero : int
        The number of variables to choose, those in ``include`` among them.
    fit_intercept : bool, default True
        Whether to fit a constant as well. It is neither counted nor penalised.
    ridge : float, default 0
        The penalty on the squared coefficients, as ``alpha`` in scikit-learn's ``Ridge``.
    positive : bool, default False
        Whether to allow only non-negative coefficients.
    sum_to_one : bool, default False
        Whether the coefficients must sum to one, as a portfolio's do. One target only.
    sample_weight : array of shape (n_samples,), optional
        The weight of each sample's squared error.
    include, exclude : names or positions
        Variables that must be chosen, and that must not. An integer is always a position.
    start : names or positions, optional
        A support to try first, such as a pursuit's. The answer is no worse.
    n_best : int, default 1
        How many supports to rank; those after the best are in ``runners_up``.
    gap_tol, time_limit, node_limit, memory_limit, n_threads, progress, callback
        As for :func:`sparse_pca`. Reaching a limit is a normal result with a valid bound.

    Returns
    -------
    Subset
        The support, its names, the coefficients, the intercept and the certificate.

    Notes
    -----
    The objective is Σᵢ wᵢ ‖yᵢ − intercept − xᵢ · coef‖² + ridge · ‖coef‖². Columns that are
    dependent to within the rounding of their own entries count as exactly dependent.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> s = sc.best_subset(X, y, 3)
    >>> s.features, round(s.r2, 3), s.certificate.status
    (('bmi', 'bp', 's5'), 0.48, 'optimal')
    """
    options = {name: value for name, value in locals().items() if name != "n_nonzero"}
    check_count(n_nonzero, "n_nonzero")
    problem = prepare(**options)
    return problem.solve(problem.check_size(n_nonzero), problem.budget)


def best_subset_path(X: Any, y: Any, n_nonzero: Iterable[int], **options: Any) -> SubsetPath:
    """Find the best subset at each of several sizes.

    Parameters
    ----------
    X, y
        As for :func:`best_subset`.
    n_nonzero : iterable of int
        The sizes.
    **options
        Any keyword of :func:`best_subset`. One ``time_limit`` or ``node_limit`` covers the whole
        path. Half of it is shared evenly, and the rest goes to the smallest sizes not yet proved.

    Returns
    -------
    SubsetPath
        A list of :class:`Subset`, one for each size in the order given, that prints as a table.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_diabetes
    >>> path = sc.best_subset_path(*load_diabetes(return_X_y=True), range(1, 11))
    >>> min(path, key=lambda s: s.bic).support.tolist()
    [1, 2, 3, 6, 8]
    """
    sizes = list_sizes(n_nonzero, "n_nonzero")
    problem = prepare(X, y, **options)
    return fit_path(problem, [problem.check_size(k) for k in sizes], problem.budget)


def fit_path(problem: SubsetProblem, sizes: list[int], budget: Budget) -> SubsetPath:
    """Solve at each size, starting from the support of the size below."""
    rising = sorted(set(sizes))
    found: dict[int, Subset] = {}
    unfinished = {}
    starts: list[np.ndarray] = []
    even = budget.share(0.5)
    for done, k in enumerate(rising):
        part = even.share(1 / (len(rising) - done))
        search = problem.begin(k, part, starts)
        found[k] = problem.finish(search, part)
        starts = [found[k].support]
        if search.is_open(budget.gap_tol):
            unfinished[k] = search
    for k, search in unfinished.items():
        if not budget.stop:
            found[k] = problem.finish(search, budget)
    return SubsetPath(found[k] for k in sizes)
