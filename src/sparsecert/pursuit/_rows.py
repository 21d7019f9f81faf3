"""The check of X in the estimators that code its rows."""

from typing import Any

from sklearn.utils.validation import check_array, validate_data

from sparsecert.inputs._arrays import as_matrix, check_columns, column_names, is_stored
from sparsecert.inputs._variables import same_names


def checked_rows(estimator: Any, X: Any, *, reset: bool, lazy: bool = False, **options: Any) -> Any:
    """Do what ``validate_data`` does, for column names of any type, by :func:`same_names`.

    If ``lazy``, a stored X is not read. The ``options`` are those of ``check_array``.
    """
    names, fitted = column_names(X), None if reset else getattr(estimator, "_names", None)
    as_is = lazy and is_stored(X)
    if names is None:
        X = validate_data(estimator, X, reset=reset, skip_check_array=as_is, **options)
    elif not (fitted and same_names(fitted, names)):
        import pandas as pd

        validate_data(estimator, pd.DataFrame(columns=names), reset=reset, skip_check_array=True)
        check_columns(X, fitted, len(names))
    if reset:
        estimator._names = names
    if as_is:
        return as_matrix(X, "X", allow_complex=False)
    return X if names is None else check_array(as_matrix(X, "X"), input_name="X", **options)
