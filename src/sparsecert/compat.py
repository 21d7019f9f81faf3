"""scikit-learn's Orthogonal Matching Pursuit interface, on sparsecert's kernels.

These keep scikit-learn's conventions where they differ from :func:`sparsecert.omp`: atoms are
compared without normalising, ``tol`` is a squared norm and overrides the count, and an early end
warns, as both a ``RuntimeWarning`` and a ``ConvergenceWarning``. Inputs are never changed, whatever
the ``copy`` arguments say.
"""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import validate_data

from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._checks import check_amount, check_choice, check_count
from sparsecert.pursuit._coder import SparseCoder
from sparsecert.pursuit._omp import omp
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit.gram._form import omp_gram
from sparsecert.runtime._memory import require_memory

__all__ = [
    "OrthogonalMatchingPursuit",
    "OrthogonalMatchingPursuitCV",
    "SparseCoder",
    "orthogonal_mp",
    "orthogonal_mp_gram",
]

# Word for word, because programs filter scikit-learn's warning by its text.
_PREMATURE = (
    "Orthogonal matching pursuit ended prematurely due to linear dependence in the dictionary. "
    "The requested precision might not have been met."
)
_FLOATS = [np.float64, np.float32]


class _EarlyEndWarning(RuntimeWarning, ConvergenceWarning):
    """Passes either filter: scikit-learn 1.10 moved from the first class to the second."""


def orthogonal_mp(
    X: Any,
    y: Any,
    *,
    n_nonzero_coefs: int | None = None,
    tol: float | None = None,
    precompute: bool | str = False,
    copy_X: bool = True,
    return_path: bool = False,
    return_n_iter: bool = False,
) -> Any:
    """Solve one OMP problem for each target, as ``sklearn.linear_model.orthogonal_mp`` does.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        The atoms, one a column.
    y : array of shape (n_samples,) or (n_samples, n_targets)
        The targets.
    n_nonzero_coefs : int, optional
        The number of atoms. By default a tenth of the features, and at least one.
    tol : float, optional
        The squared norm of the residual to reach. It overrides ``n_nonzero_coefs``.
    precompute : bool or "auto"
        The faster form is chosen whatever this says. As in scikit-learn, single-precision
        coefficients are returned as such only with a precomputed Gram matrix.
    copy_X : bool
        Has no effect.
    return_path : bool
        Add a last axis with the coefficients after each step. A target that ends before the
        others keeps its last coefficients.
    return_n_iter : bool
        Also return the number of atoms of each target.

    Returns
    -------
    coef : ndarray of shape (n_features, n_targets), without the axes of length 1
    n_iter : int or list of int, only with ``return_n_iter``

    Examples
    --------
    >>> import numpy as np
    >>> orthogonal_mp(np.eye(3), np.array([3.0, 2.0, 0.5]), tol=0.25)
    array([3., 2., 0.])
    """
    X, y = _check_pair(X, "X", y, "y")
    if not isinstance(precompute, bool | np.bool_):
        check_choice(precompute, "precompute, if it is not True or False,", ("auto",))
        precompute = X.shape[0] > X.shape[1]
    count, limit = _limits(n_nonzero_coefs, tol, X.shape[1])
    result = omp(X, y, count, max_residual=limit, normalize=False, keep_path=return_path)
    dtype = np.result_type(result.values, np.float32 if precompute else np.float64)
    return _unpack(result, count, limit, dtype, return_path, return_n_iter)


def orthogonal_mp_gram(
    Gram: Any,
    Xy: Any,
    *,
    n_nonzero_coefs: int | None = None,
    tol: float | None = None,
    norms_squared: Any = None,
    copy_Gram: bool = True,
    copy_Xy: bool = True,
    return_path: bool = False,
    return_n_iter: bool = False,
) -> Any:
    """Run :func:`orthogonal_mp` from ``Gram = X.T @ X`` and ``Xy = X.T @ y`` alone.

    A residual found from these is accurate only to about √eps · ‖y‖, so prefer
    :func:`orthogonal_mp` for a small ``tol``.

    Parameters
    ----------
    Gram : array of shape (n_features, n_features)
        The inner products of the atoms.
    Xy : array of shape (n_features,) or (n_features, n_targets)
        Their inner products with the targets.
    n_nonzero_coefs : int, optional
        The number of atoms. By default a tenth of the features, and at least one.
    tol : float, optional
        The squared norm of the residual to reach. It overrides ``n_nonzero_coefs``.
    norms_squared : array of shape (n_targets,), optional
        The squared norm of each target, which ``tol`` needs.
    copy_Gram, copy_Xy : bool
        Have no effect.
    return_path : bool
        Add a last axis with the coefficients after each step. A target that ends before the
        others keeps its last coefficients.
    return_n_iter : bool
        Also return the number of atoms of each target.

    Returns
    -------
    coef : ndarray of shape (n_features, n_targets), without the axes of length 1
    n_iter : int or list of int, only with ``return_n_iter``

    Examples
    --------
    >>> import numpy as np
    >>> orthogonal_mp_gram(np.eye(3), [3.0, 2.0, 0.5], n_nonzero_coefs=1, return_n_iter=True)
    (array([3., 0., 0.]), 1)
    """
    Gram, Xy = _check_pair(Gram, "Gram", Xy, "Xy")
    count, limit = _limits(n_nonzero_coefs, tol, len(Gram))
    if tol is not None and norms_squared is None:
        raise ValueError("tol needs norms_squared; pass the squared norm of each target.")
    norms_squared = None if tol is None else np.atleast_1d(norms_squared)
    result = omp_gram(
        Gram, Xy, count, max_residual=limit, norms_squared=norms_squared, keep_path=return_path
    )
    single = np.dtype(np.complex64 if np.iscomplexobj(result.values) else np.float32)
    dtype = single if Gram.dtype == np.float32 else result.values.dtype
    return _unpack(result, count, limit, dtype, return_path, return_n_iter)


def _check_pair(left: Any, left_name: str, right: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Check a matrix and its targets under scikit-learn's names; return the targets as columns."""
    left, right = as_numbers(left, left_name), as_numbers(right, name, (1, 2))
    check_finite(left, left_name)
    if len(right) != len(left):
        raise ValueError(
            f"{name} has {len(right)} rows and {left_name} has {len(left)}; pass as many for each."
        )
    return left, right.reshape(len(right), -1)


def _limits(n_nonzero_coefs: Any, tol: Any, n_features: int) -> tuple[Any, Any]:
    """Return ``omp``'s two limits, of which exactly one is None."""
    if tol is not None:
        return None, math.sqrt(check_amount(tol, "tol"))
    if n_nonzero_coefs is None:
        return max(n_features // 10, 1), None
    return check_count(n_nonzero_coefs, "n_nonzero_coefs", 1, n_features, "n_features"), None


def _unpack(
    result: Recovery, count: Any, limit: Any, dtype: np.dtype, path: bool, return_n_iter: bool
) -> Any:
    """Warn of an early end, and return a batch's result in scikit-learn's form."""
    steps = result.n_selected
    short = steps < count if limit is None else result.residual_norm > limit
    if np.any(short & (result.stop != "max_residual")):
        warnings.warn(_PREMATURE, _EarlyEndWarning, stacklevel=3)
    if path:
        shape = (*result.coef.shape, int(steps.max()))
        require_memory(math.prod(shape) * dtype.itemsize, "The path", "pass fewer targets at once")
        coef = np.empty(shape, dtype)
        for target, length in enumerate(steps):
            coef[:, target, :length] = result.coef_path(target)
            coef[:, target, length:] = result.coef[:, target, None]
    else:
        coef = result.coef.astype(dtype, copy=False)
        coef.flags.writeable = True  # Nobody else sees the result, so a copy would be wasted.
    n_iter = steps.tolist() if len(steps) > 1 else int(steps[0])
    return (coef.squeeze(), n_iter) if return_n_iter else coef.squeeze()


def _centred(array: np.ndarray, fit_intercept: bool) -> tuple[np.ndarray, Any]:
    """Return the columns less their means, and the means. A constant column becomes exactly 0."""
    if not fit_intercept:
        return array, 0.0
    shifted = array - array[0]
    mean = shifted.mean(axis=0, dtype=np.float64).astype(array.dtype)
    shifted -= mean
    return shifted, array[0] + mean


class OrthogonalMatchingPursuit(linear_model.OrthogonalMatchingPursuit):
    """Linear regression on a few features, with scikit-learn's parameters and attributes.

    Parameters
    ----------
    n_nonzero_coefs : int, optional
        The number of features to choose. By default a tenth of them, and at least one.
    tol : float, optional
        The squared norm of the residual to reach. It overrides ``n_nonzero_coefs``.
    fit_intercept : bool
        Centre X and y first.
    precompute : bool or "auto"
        Sets only the precision of the coefficients: the faster form is chosen either way.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : int or list of int
        The number of features chosen for each target.
    n_nonzero_coefs_ : int or None
        The count that was asked for; None if ``tol`` is set.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 0], [3, 1]]
    >>> model = OrthogonalMatchingPursuit(n_nonzero_coefs=1).fit(X, [1, 3, 5, 7])
    >>> model.coef_.round(12), round(float(model.intercept_), 12)
    (array([2., 0.]), 1.0)
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the features and fit their coefficients.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets)

        Returns
        -------
        self
        """
        self._validate_params()
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=_FLOATS)
        X, X_mean = _centred(X, self.fit_intercept)
        y, y_mean = _centred(as_numbers(y, "y", (1, 2)).astype(X.dtype), self.fit_intercept)
        self.n_nonzero_coefs_, _ = _limits(self.n_nonzero_coefs, self.tol, X.shape[1])
        coef, self.n_iter_ = orthogonal_mp(
            X,
            y,
            n_nonzero_coefs=self.n_nonzero_coefs_,
            tol=self.tol,
            precompute=self.precompute,
            return_n_iter=True,
        )
        coef = coef.reshape(X.shape[1], -1).T
        self.coef_ = coef if len(coef) > 1 else coef[0]
        self.intercept_ = 0.0
        if self.fit_intercept:
            self.coef_ = self.coef_.astype(X.dtype, copy=False)
            self.intercept_ = y_mean - self.coef_ @ X_mean
        return self


class OrthogonalMatchingPursuitCV(linear_model.OrthogonalMatchingPursuitCV):
    """:class:`OrthogonalMatchingPursuit` with its number of features chosen by cross-validation.

    Parameters
    ----------
    copy : bool
        Has no effect.
    fit_intercept : bool
        Centre X and y first, in each fold.
    max_iter : int, optional
        The most features to try. By default a tenth of them, and at least five.
    cv : int, splitter or iterable of splits, optional
        The folds; five by default.
    n_jobs : int, optional
        The folds to fit at once.
    verbose : bool or int
        Passed to joblib.

    Attributes
    ----------
    coef_, intercept_, n_iter_
        Those of the final fit to all the data.
    n_nonzero_coefs_ : int
        The count with the least mean squared error on the held-out folds.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 20))
    >>> y = 3 * X[:, 4] - 2 * X[:, 9] + 0.1 * rng.standard_normal(100)
    >>> np.flatnonzero(OrthogonalMatchingPursuitCV().fit(X, y).coef_)
    array([4, 9])
    """

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Choose the count, then fit.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        **fit_params
            For the splitter, such as ``groups``. They need metadata routing.

        Returns
        -------
        self
        """
        self._validate_params()
        if fit_params and not get_config()["enable_metadata_routing"]:
            raise ValueError(
                f"fit got {sorted(fit_params)}, which are only supported if "
                "enable_metadata_routing=True; turn it on with sklearn.set_config."
            )
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_features=2, dtype=_FLOATS)
        n_features = X.shape[1]
        most = self.max_iter or min(max(n_features // 10, 5), n_features)
        check_count(most, "max_iter", 1, n_features, "n_features")
        routed = process_routing(self, "fit", **fit_params)
        errors = Parallel(n_jobs=self.n_jobs, verbose=self.verbose, prefer="threads")(
            delayed(_held_out_errors)(X, y.astype(X.dtype), train, test, self.fit_intercept, most)
            for train, test in check_cv(self.cv).split(X, **routed.splitter.split)
        )
        shortest = min(map(len, errors))
        total = np.sum([fold[:shortest] for fold in errors], axis=0)
        self.n_nonzero_coefs_ = int(total.argmin()) + 1 if shortest else 1
        final = OrthogonalMatchingPursuit(
            n_nonzero_coefs=self.n_nonzero_coefs_, fit_intercept=self.fit_intercept
        ).fit(X, y)
        self.coef_, self.intercept_, self.n_iter_ = final.coef_, final.intercept_, final.n_iter_
        return self


def _held_out_errors(
    X: np.ndarray, y: np.ndarray, train: Any, test: Any, fit_intercept: bool, most: int
) -> np.ndarray:
    """Return one fold's mean squared error after each step."""
    X_train, X_mean = _centred(X[train], fit_intercept)
    y_train, y_mean = _centred(y[train], fit_intercept)
    path = omp(X_train, y_train, most, normalize=False, keep_path=True).coef_path()
    errors = (X[test] - X_mean) @ path - (y[test] - y_mean)[:, None]
    return np.mean(errors**2, axis=0)
