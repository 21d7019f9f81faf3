"""The target and the weights, and what each family makes of them."""

import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._arrays import as_numbers, check_finite, column_names, table_values
from sparsecert.inputs._checks import check_choice
from sparsecert.inputs._factors import find_levels, get_column, level_codes
from sparsecert.inputs._variables import Names
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import counted, listing
from sparsecert.subset._objective import FAMILIES

# Tuning: held-out means stay this far inside their range, as in glmnet, so that one sample that a
# separated fit gets wrong cannot decide the size by itself.
_MARGIN = 1e-5


class Target(NamedTuple):
    """The target as numbers. For the binomial family that is 1 for the second of ``classes``."""

    values: np.ndarray
    family: str
    names: Names
    classes: tuple[Hashable, Hashable] | None = None


def read_target(y: Any, family: str | None, n_samples: int, names: Names = None) -> Target:
    """Check y, and take the family from its type where none is given."""
    is_named = getattr(y, "ndim", 1) == 1 and getattr(y, "name", None) not in (None, "")
    names = names or column_names(y) or ((y.name,) if is_named else None)
    if family is not None:
        check_choice(family, "family", FAMILIES)
    is_plain = isinstance(y, np.ndarray) and y.dtype.kind in "iufc"
    if family == "binomial" or (family is None and not is_plain):
        column = _one_column(y)
        if column is not None and (family or find_levels(column)):
            return _two_classes(column, names, n_samples)
    values = _per_sample(y, "y", (1, 2), n_samples)
    if family in (None, "gaussian"):
        return Target(values, "gaussian", names)
    if values.size > n_samples:
        fault = "{family} takes one target, and {y} has {}; fit each on its own."
        raise ValueError(phrase(fault, values.shape[1], family=family))
    if values.dtype.kind == "c" or values.min() < 0 or not values.any():
        fault = "{family} needs counts of 0 or more in {y}, and not all 0; pass another family."
        raise ValueError(phrase(fault, family=family))
    return Target(values.ravel().astype(np.float64), "poisson", names)


def _one_column(y: Any) -> Any:
    """Return y as a pandas Series that keeps its categories, or None if it is not one column."""
    import pandas as pd

    if np.ma.is_masked(y) or hasattr(y, "tocsr"):
        return None
    if hasattr(type(y), "to_frame") and len(y.shape) == 1:
        return get_column(y.to_frame(), 0)
    if column_names(y) is not None:
        return get_column(y, 0) if y.shape[1] == 1 else None
    if isinstance(y, pd.Categorical) or hasattr(type(y), "to_pandas"):
        return pd.Series(y if isinstance(y, pd.Categorical) else y.to_pandas())
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    return pd.Series(array.ravel()) if array.ndim and array.size == len(array) > 0 else None


def _two_classes(column: Any, names: Names, n_samples: int) -> Target:
    if (gaps := column.isna().to_numpy()).any():
        raise ValueError(
            phrase("{y} contains NaN at index [{}]; drop those samples.", gaps.argmax())
        )
    classes = find_levels(column) or find_levels(column.astype("category")) or ()
    target = f"The target {listing(names)}" if names else argument("y")
    if len(classes) > 2:
        fault = "{} has {:,} classes ({}), and logistic regression takes two; {}."
        remedy = "compare one class with the rest, or pass amounts as numbers"
        raise ValueError(phrase(fault, target, len(classes), listing(classes), remedy))
    values = _per_sample(level_codes(column, classes), "y", (1,), n_samples).astype(np.float64)
    if values.min() == values.max():
        fault = "{} has only one class, {}; pass samples of both."
        raise ValueError(phrase(fault, target, listing([classes[int(values[0])]])))
    return Target(values, "binomial", names, (classes[0], classes[1]))


def read_weights(sample_weight: Any, target: Target) -> np.ndarray | None:
    """Return the weights as floats, or None."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(len(target.values), sample_weight)
    weights = _per_sample(sample_weight, "sample_weight", (1,), len(target.values))
    if weights.min() < 0:
        raise ValueError(phrase("{sample_weight} has a negative entry; pass weights of 0 or more."))
    if not weights.any():
        raise ValueError(phrase("{sample_weight} is all zero; give some sample a weight."))
    if target.classes and not np.ptp(target.values[weights > 0]):
        raise ValueError(phrase("{sample_weight} is zero for one class; give both some weight."))
    return weights.astype(np.float64)


def _per_sample(values: Any, name: str, ndim: tuple[int, ...], n_samples: int) -> np.ndarray:
    """Return finite numbers with a row for each sample."""
    array = as_numbers(table_values(values, name), name, ndim, allow_complex=name == "y")
    if len(array) != n_samples:
        fault = "{} has {}, and {X} has {:,}; pass one for each sample."
        raise ValueError(phrase(fault, argument(name), counted(len(array), "row"), n_samples))
    check_finite(array, name, remedy="drop those samples")
    return array


def mean_of(family: str, linear: np.ndarray) -> np.ndarray:
    """Return the family's mean for a linear predictor: the inverse of its link."""
    if family == "gaussian":
        return linear
    with np.errstate(over="ignore"):
        return np.exp(linear) if family == "poisson" else 1 / (1 + np.exp(-linear))


def held_out_losses(family: str, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return each sample's squared error, averaged over the targets, or its deviance."""
    if family == "gaussian":
        return (np.abs(y - mean) ** 2).reshape(len(y), -1).mean(axis=1)
    if family == "binomial":
        return -2 * np.log(np.maximum(np.where(y > 0, mean, 1 - mean), _MARGIN))
    scale = y.max() or 1.0
    mean = np.clip(mean, _MARGIN * (y.mean() or 1.0), scale / _MARGIN)
    return 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
