"""Sparse coding against a fixed dictionary, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.decomposition import sparse_encode
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, validate_data

from sparsecert.inputs._arrays import (
    as_matrix,
    as_numbers,
    check_columns,
    check_finite,
    column_names,
    is_stored,
)
from sparsecert.inputs._checks import check_amount, check_choice, check_count
from sparsecert.inputs._variables import same_names
from sparsecert.messages._errors import warn
from sparsecert.pursuit._basis_pursuit import basis_pursuit
from sparsecert.pursuit._omp import omp
from sparsecert.pursuit._thresholding import cosamp, subspace_pursuit

_OURS: dict[str, Any] = {
    method.__name__: method for method in (omp, subspace_pursuit, cosamp, basis_pursuit)
}
_SCIKIT_LEARNS = ("lars", "lasso_lars", "lasso_cd", "threshold")


class RowCoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose codes stand for ``codes @ self._decoder()``."""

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
        decoder, codes = self._decoder(), check_array(X, accept_sparse=True, input_name="X")
        if codes.shape[1] != len(decoder):
            fault = f"X has {codes.shape[1]} columns and a code has {len(decoder)}"
            raise ValueError(f"{fault}; pass what transform returns.")
        return codes @ decoder

    def _decoder(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def _n_features_out(self) -> int:
        return len(self._decoder())

    def _rows(self, X: Any, *, reset: bool, lazy: bool = False, **options: Any) -> Any:
        """Do what ``validate_data`` does, for column names of any type, by :func:`same_names`.

        If ``lazy``, a stored X is not read. The ``options`` are those of ``check_array``.
        """
        names, fitted = column_names(X), None if reset else getattr(self, "_names", None)
        as_is = lazy and is_stored(X)
        if names is None:
            X = validate_data(self, X, reset=reset, skip_check_array=as_is, **options)
        elif not (fitted and same_names(fitted, names)):
            import pandas as pd

            validate_data(self, pd.DataFrame(columns=names), reset=reset, skip_check_array=True)
            check_columns(X, fitted, len(names))
        if reset:
            self._names = names
        if as_is:
            return as_matrix(X, "X", allow_complex=False)
        return X if names is None else check_array(as_matrix(X, "X"), input_name="X", **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SparseCoder(RowCoder):
    """Turn each row of X into sparse coefficients, with ``X ≈ code @ dictionary``.

    It takes the parameters of ``sklearn.decomposition.SparseCoder``, and three more. It needs no
    fitting.

    Parameters
    ----------
    dictionary : array of shape (n_components, n_features)
        The atoms, one a **row**, as scikit-learn has them.
    transform_algorithm : str
        "omp", "subspace_pursuit", "cosamp" or "basis_pursuit". "lars", "lasso_lars", "lasso_cd"
        and "threshold" are handed to scikit-learn.
    transform_n_nonzero_coefs : int or "auto", optional
        The most atoms for each row. By default a tenth of ``n_features``, except that OMP with
        ``transform_max_residual`` has no such limit. With "auto", OMP stops each row at its noise.
        Basis pursuit does not use it.
    transform_alpha : float, optional
        The penalty or threshold of scikit-learn's algorithms.
    split_sign : bool
        Return the positive parts, followed by the magnitudes of the negative parts.
    n_jobs : int, optional
        The number of threads. By default, one for each core.
    positive_code : bool
        Keep the coefficients non-negative. For "omp", "basis_pursuit", the two lassos and
        "threshold".
    transform_max_iter : int
        The most iterations of the two lassos.
    transform_max_residual : float, optional
        The norm of each row's residual to stop at, for the first four algorithms.
    normalize : bool
        Let those four compare atoms as if they had unit norm. Off by default, as in scikit-learn.
    time_limit : float, optional
        The seconds that those four may take for one ``transform``. Running out gives a warning.

    Attributes
    ----------
    n_components_ : int
        The number of atoms, once ``fit`` has been called.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> coder = sc.SparseCoder(np.eye(3), transform_n_nonzero_coefs=2)
    >>> coder.fit_transform([[3.0, 0.5, -2.0]])
    array([[ 3.,  0., -2.]])
    """

    time_limit: float | None = None  # For pickles from before it was a parameter.

    def __init__(
        self,
        dictionary: Any,
        *,
        transform_algorithm: str = "omp",
        transform_n_nonzero_coefs: int | str | None = None,
        transform_alpha: float | None = None,
        split_sign: bool = False,
        n_jobs: int | None = None,
        positive_code: bool = False,
        transform_max_iter: int = 1000,
        transform_max_residual: float | None = None,
        normalize: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.transform_algorithm = transform_algorithm
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.transform_alpha = transform_alpha
        self.split_sign = split_sign
        self.n_jobs = n_jobs
        self.positive_code = positive_code
        self.transform_max_iter = transform_max_iter
        self.transform_max_residual = transform_max_residual
        self.normalize = normalize
        self.time_limit = time_limit

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters against X, and record its feature names.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self.n_components_ = len(self._checked_dictionary(self._rows(X, reset=True)))
        return self

    def transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Return the codes, one row for each row of X, in X's precision.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_codes)
        """
        X = self._rows(X, reset=False, dtype=[np.float64, np.float32])
        code = self._encode(X, self._checked_dictionary(X).astype(X.dtype, copy=False))
        return np.maximum(np.hstack([code, -code]), 0) if self.split_sign else code

    def _decoder(self) -> np.ndarray:
        dictionary = as_numbers(self.dictionary, "dictionary")
        return np.vstack([dictionary, -1.0 * dictionary]) if self.split_sign else dictionary

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _checked_dictionary(self, X: np.ndarray) -> np.ndarray:
        """Check the parameters, and return the dictionary as an array that fits X."""
        name, count = self.transform_algorithm, self.transform_n_nonzero_coefs
        check_choice(name, "transform_algorithm", (*_OURS, *_SCIKIT_LEARNS))
        if self.positive_code and name in ("subspace_pursuit", "cosamp"):
            remedy = "use 'omp' or 'basis_pursuit'"
            raise ValueError(f"positive_code does not work with {name!r}; {remedy}.")
        for limit in ("transform_max_residual", "time_limit"):
            if getattr(self, limit) is not None:
                check_amount(getattr(self, limit), limit, allow_infinite=limit == "time_limit")
                check_choice(name, f"With {limit}, transform_algorithm", _OURS)
        dictionary = as_numbers(self.dictionary, "dictionary", allow_complex=False)
        check_finite(dictionary, "dictionary")
        if dictionary.shape[1] != X.shape[1]:
            fault = f"dictionary has {dictionary.shape[1]} columns and X has {X.shape[1]} features"
            raise ValueError(f"{fault}; pass a dictionary with one atom in each row.")
        if count == "auto":
            check_choice(name, "With a count of 'auto', transform_algorithm", ["omp"])
        elif count is not None:
            most = len(dictionary) if name in _OURS else None
            check_count(count, "transform_n_nonzero_coefs", 1, most)
        return dictionary

    def _encode(self, X: np.ndarray, dictionary: np.ndarray) -> np.ndarray:
        name, count = self.transform_algorithm, self.transform_n_nonzero_coefs
        if name in _SCIKIT_LEARNS:
            return sparse_encode(
                X,
                dictionary,
                algorithm=name,
                n_nonzero_coefs=count,
                alpha=self.transform_alpha,
                max_iter=self.transform_max_iter,
                n_jobs=self.n_jobs,
                positive=self.positive_code,
            )
        options: dict[str, Any] = {
            "max_residual": self.transform_max_residual,
            "normalize": self.normalize,
            "time_limit": self.time_limit,
            "n_threads": None if self.n_jobs is None else effective_n_jobs(self.n_jobs),
        }
        if count is None and (name != "omp" or self.transform_max_residual is None):
            count = min(max(X.shape[1] // 10, 1), len(dictionary))
        if name != "basis_pursuit":
            options["n_nonzero"] = None if count == "auto" else count
        if self.positive_code:
            options["positive"] = True
        result = _OURS[name](dictionary.T, X.T, **options)
        if self.time_limit is not None and (late := np.count_nonzero(result.stop == "time_limit")):
            message = f"{late:,} of {len(X):,} codes are unfinished; raise time_limit."
            warn(message, ConvergenceWarning)
        coef = result.coef
        coef.flags.writeable = True  # Nobody else sees the result, so a copy would be wasted.
        return coef.T
