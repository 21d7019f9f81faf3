"""The best single component, at one size or along a path of sizes."""

from collections.abc import Iterable
from typing import Any

from sparsecert.branching._budget import Callback
from sparsecert.branching._path import solve_path
from sparsecert.branching._sizes import list_sizes
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._variables import Variables
from sparsecert.pca._problem import ComponentProblem, prepare
from sparsecert.pca._results import Component


def sparse_pca(
    X: Any,
    n_nonzero: int,
    *,
    precomputed: bool = False,
    center: bool = True,
    scale: bool = False,
    missing: str = "error",
    objective: str = "variance",
    solver: str = "branch_and_bound",
    ridge: float = 0.0,
    include: Variables = (),
    exclude: Variables = (),
    start: Variables | None = None,
    positive: bool = False,
    n_best: int = 1,
    gap_tol: float = 1e-6,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    memory_limit: float | str | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Component:
    """Find the best principal component of ``n_nonzero`` variables, and prove how good it is.

    Parameters
    ----------
    X : array, DataFrame, AnnData, SciPy sparse array, memory map or Dask array
        Samples by features, or a covariance with ``precomputed=True``.
    n_nonzero : int
        The number of variables to choose, those in ``include`` among them.
    precomputed : bool, default False
        Whether X is a covariance or correlation matrix.
    center : bool, default True
        Whether to subtract each column's mean.
    scale : bool, default False
        Whether to give each column unit variance. Constant columns are then never chosen, and a
        warning names them.
    missing : {"error", "mean", "median", "pairwise"}, default "error"
        Refuse NaN, fill it with its column's mean or median, or work out each covariance from
        the samples that have both variables. A pairwise covariance is held whole and can be
        indefinite; the certificate holds all the same.
    objective : {"variance", "regression"}, default "variance"
        Maximise the component's variance, or how much of the chosen variables' variance they
        explain in one another (Behdin and Mazumder).
    solver : {"branch_and_bound", "outer_approximation"}, default "branch_and_bound"
        Outer approximation is for the regression objective only.
    ridge : float, default 0
        The regression objective's penalty on its coefficients, in the covariance's units.
    include, exclude : names or positions
        Variables that must be chosen, and that must not. An integer is always a position.
    start : names or positions, optional
        A support to try first. It can speed the search, and never weakens what is proved.
    positive : bool, default False
        Whether to allow only non-negative loadings. Variance objective only.
    n_best : int, default 1
        How many supports to rank; those after the best are in ``runners_up``. Variance objective
        only.
    gap_tol : float, default 1e-6
        The relative gap between value and bound that counts as optimal.
    time_limit : float or None, default 60
        Seconds of searching, not counting passes over the data. Reaching it is a normal result
        with a valid bound.
    node_limit : int, optional
        A limit on the nodes searched, which unlike ``time_limit`` is the same on every machine.
    memory_limit : int or str, optional
        Bytes of working memory, or text such as ``"2GB"``. The covariance is formed only if it
        fits.
    n_threads : int, optional
        By default, all the cores that this process may use.
    progress : bool, default False
        Whether to show the progress of long work on standard error.
    callback : callable, optional
        Called with the current :class:`Certificate` during the search. Return True to stop.

    Returns
    -------
    Component
        The support, its names, the loadings, their variance and the certificate.

    Notes
    -----
    The variance objective is the maximum of uᵀGu over unit vectors u with at most ``n_nonzero``
    nonzero entries: the largest eigenvalue over the principal submatrices of G of that size.

    Examples
    --------
    >>> import sparsecert as sc
    >>> G = [[2.0, 0.0, 1.5], [0.0, 3.0, 0.0], [1.5, 0.0, 2.0]]
    >>> c = sc.sparse_pca(G, 2, precomputed=True)
    >>> c.support.tolist(), round(c.variance, 6), c.certificate.status
    ([0, 2], 3.5, 'optimal')
    """
    options = {name: value for name, value in locals().items() if name not in ("X", "n_nonzero")}
    check_count(n_nonzero, "n_nonzero")
    problem = prepare(X, **options)
    return problem.solve(problem.check_size(n_nonzero), problem.budget)


def sparse_pca_path(X: Any, n_nonzero: Iterable[int], **options: Any) -> list[Component]:
    """Find the best component at each of several sizes.

    The data are read once, and each search starts from the support of the size below it.

    Parameters
    ----------
    X : array, DataFrame, AnnData, SciPy sparse array, memory map or Dask array
        Samples by features, or a covariance with ``precomputed=True``.
    n_nonzero : iterable of int
        The sizes.
    **options
        Any keyword of :func:`sparse_pca`. One ``time_limit`` or ``node_limit`` covers the whole
        path, and is shared so that no size starves the others.

    Returns
    -------
    list of Component
        One for each size, in the order given.

    Examples
    --------
    >>> import sparsecert as sc
    >>> G = [[2.0, 0.0, 1.5], [0.0, 3.0, 0.0], [1.5, 0.0, 2.0]]
    >>> [c.support.tolist() for c in sc.sparse_pca_path(G, [1, 2], precomputed=True)]
    [[1], [0, 2]]
    """
    sizes = list_sizes(n_nonzero, "n_nonzero")
    return fit_path(prepare(X, **options), sizes)


def fit_path(problem: ComponentProblem, sizes: Iterable[int]) -> list[Component]:
    """Solve at each size, within what is left of the call's limits."""
    asked = [problem.check_size(k) for k in sizes]
    return solve_path(asked, problem.begin, problem.finish, problem.budget)
