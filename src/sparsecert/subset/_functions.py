"""The best subset, at one size, of any size, or along a path of sizes."""

from collections.abc import Iterable
from typing import Any

from sparsecert.branching._budget import Budget, Callback
from sparsecert.branching._path import solve_path
from sparsecert.branching._sizes import list_sizes
from sparsecert.inputs._variables import Variables
from sparsecert.subset._prepare import prepare
from sparsecert.subset._problem import SubsetProblem
from sparsecert.subset._results import Subset, SubsetPath


def best_subset(
    X: Any,
    y: Any,
    n_nonzero: int | str,
    *,
    family: str | None = None,
    blocks: Any = None,
    missing: str = "error",
    fit_intercept: bool | None = None,
    ridge: float = 0.0,
    scale: bool = False,
    positive: bool = False,
    sum_to_one: bool = False,
    sample_weight: Any = None,
    include: Variables = (),
    exclude: Variables = (),
    start: Variables | None = None,
    max_nonzero: int | None = None,
    n_best: int = 1,
    gap_tol: float = 1e-6,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    memory_limit: float | str | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Subset:
    """Find the few variables that predict y best, and prove how good they are.

    Parameters
    ----------
    X : array, table, AnnData, SciPy sparse array, memory map or Dask array
        Samples by features, real or complex. In a pandas, Polars or Arrow table, a column of text,
        Booleans or categories is a factor: one variable, which is chosen whole.
    y : array of shape (n_samples,) or (n_samples, n_targets)
        Numbers, counts, or two classes. Several least squares targets share one support.
    n_nonzero : int or {"aic", "bic", "ebic"}
        The number of variables to choose, from 0 and with those in ``include`` among them. Or a
        criterion, to find the best model of any size.
    family : {"gaussian", "binomial", "poisson"}, optional
        Least squares, logistic or Poisson regression. By default logistic if y is text, Boolean or
        categorical, and least squares if it is numbers.
    blocks : array of shape (n_features,), or dict or Series by column name, optional
        A label for each column. Columns with the same label are chosen together and count once.
    missing : {"error", "mean", "median"}, default "error"
        Refuse gaps in numeric columns, or fill them. A factor's gaps are always a level.
    fit_intercept : bool, optional
        Whether to fit a constant, which is neither counted nor penalised. By default real data
        have one, and complex data do not.
    ridge : float, default 0
        The penalty on the squared coefficients: ``alpha`` in scikit-learn's ``Ridge``, and 1 / C in
        its ``LogisticRegression``.
    scale : bool, default False
        Whether the ridge acts on the coefficients of standardised columns, whatever their units.
    positive : bool, default False
        Whether to allow only non-negative coefficients. For least squares on real columns.
    sum_to_one : bool, default False
        Whether the coefficients must sum to one, as a portfolio's do. For one least squares target.
    sample_weight : array of shape (n_samples,), optional
        The weight of each sample's squared error or deviance.
    include, exclude : names or positions
        Columns that must be chosen, and that must not. An integer is always a position.
    start : names or positions, optional
        A support to try first, such as a pursuit's. The answer is no worse.
    max_nonzero : int, optional
        The largest size that a criterion considers. By default half of the samples, and at most 20
        where there are more variables than samples. If factors or blocks give the least AIC or BIC
        more coefficients than half of the samples, the default falls to a size where none can.
    n_best : int, default 1
        How many supports to rank; those after the best are in ``runners_up``.
    gap_tol : float, default 1e-6
        The relative gap at which the answer counts as optimal.
    time_limit : float or None, default 60
        Seconds of searching. Reaching a limit is a normal result, with a valid bound.
    node_limit : int, optional
        The most nodes to visit. Unlike a time limit, it gives the same result on any machine.
    memory_limit : float or str, optional
        Working memory, in bytes or as in ``"2GB"``.
    n_threads : int, optional
        By default all the cores.
    progress : bool, default False
        Whether to show a progress bar on standard error.
    callback : callable, optional
        Called with the certificate so far. Returning True stops the search.

    Returns
    -------
    Subset
        The support, its names, the coefficients, the intercept and the certificate.

    Notes
    -----
    The objective is the weighted deviance plus ridge · ‖coef‖². For least squares the deviance is
    Σᵢ wᵢ ‖yᵢ − intercept − xᵢ · coef‖². The bound covers every support whose columns are
    independent beyond rounding, and any other support is worth its best independent part.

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
    problem = prepare(**options)
    return problem.solve(problem.check_goal(n_nonzero), problem.budget)


def best_subset_path(X: Any, y: Any, n_nonzero: Iterable[int], **options: Any) -> SubsetPath:
    """Find the best subset at each of several sizes.

    Parameters
    ----------
    X : array, table, AnnData, SciPy sparse array, memory map or Dask array
        Samples by features. A table's columns of text, Booleans or categories are factors.
    y : array of shape (n_samples,) or (n_samples, n_targets)
        Numbers, counts, or two classes.
    n_nonzero : iterable of int
        The sizes, which may include 0.
    **options
        Any keyword of :func:`best_subset`. One ``time_limit`` or ``node_limit`` covers the whole
        path. Half of it is shared evenly, and the rest goes to the smallest sizes not yet proved.

    Returns
    -------
    SubsetPath
        A list of :class:`Subset`, one for each size in the order given, that prints as a table.
        Its ``best()`` is the fit of least extended BIC, or the model with no variable.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_diabetes
    >>> path = sc.best_subset_path(*load_diabetes(return_X_y=True), range(1, 11))
    >>> path.best().support.tolist()
    [1, 2, 3, 6, 8]
    """
    sizes = list_sizes(n_nonzero, "n_nonzero", 0)
    problem = prepare(X, y, **options)
    return fit_path(problem, [problem.check_size(k) for k in sizes], problem.budget)


def fit_path(problem: SubsetProblem, sizes: list[int], budget: Budget) -> SubsetPath:
    """Solve at each size, and at the smallest that is possible."""
    with_least = [problem.sizes()[0], *sizes]
    baseline, *fits = solve_path(with_least, problem.begin, problem.finish, budget)
    path = SubsetPath(fits)
    path.baseline = baseline
    return path
