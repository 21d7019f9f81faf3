"""Checking the arguments of a best subset problem."""

import numbers
from typing import Any

import numpy as np

from sparsecert.branching._budget import budget_from
from sparsecert.branching._sizes import check_includes
from sparsecert.inputs._arrays import as_numbers, check_finite, column_names, table_values
from sparsecert.inputs._checks import check_amount, check_choice, check_count
from sparsecert.inputs._factors import find_levels, get_column, level_codes, members, number_blocks
from sparsecert.inputs._terms import MISSING_RULES, check_row_order, open_table, read_terms
from sparsecert.inputs._variables import Columns, Names, Variables, name_columns, pick_names
from sparsecert.messages._errors import argument, phrase
from sparsecert.messages._wording import counted, listing
from sparsecert.subset._objective import FAMILIES, Design
from sparsecert.subset._problem import SubsetProblem, Target


def prepare(
    X: Any,
    y: Any,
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
    include: Variables | None = (),
    exclude: Variables | None = (),
    start: Variables | None = None,
    max_nonzero: int | None = None,
    n_best: int = 1,
    names: Names = None,
    target_names: Names = None,
    **limits: Any,
) -> SubsetProblem:
    """Check the options of :func:`best_subset`, and start the call's clock.

    ``names`` and ``target_names`` serve where the arrays cannot carry their own.
    """
    budget = budget_from(limits, "best_subset")
    check_choice(missing, "missing", MISSING_RULES)
    ridge = check_amount(ridge, "ridge")
    check_row_order(X=X, y=y, sample_weight=sample_weight)
    names = names or column_names(X)
    with budget.paused():
        X = open_table(X, budget.memory_limit)
        target = _read_target(y, family, X.shape[0], target_names)
        columns = Columns(X.shape[1], names)
        required, barred = columns.find_constraints(include, exclude)
        is_real = target.values.dtype.kind != "c"
        has_intercept = is_real if fit_intercept is None else bool(fit_intercept)
        terms = read_terms(X, names, barred, missing, has_intercept, budget.memory_limit, ridge)
    is_complex = terms.values.dtype.kind == "c" or not is_real
    block_of = number_blocks(blocks, names, terms.size)
    if block_of.max() + 1 == terms.size:  # Blocks of one column are no blocks.
        block_of = np.arange(terms.size)
    excluded = members(block_of, block_of[[*barred, *terms.row_names]])
    if lost := sorted(set(required).intersection(excluded)):
        fault = "{include} holds {}, which names the rows or shares a block with {exclude}; {}."
        raise ValueError(phrase(fault, name_columns(lost, names), "drop it"))
    if len(excluded) == terms.size:
        raise ValueError(phrase("{X} has no column that can be chosen; pass some variables."))
    design = Design(
        terms.values,
        target.values,
        _read_weights(sample_weight, target),
        pick_names(names, terms.column_of) if terms.factors else names,
        block_of[terms.column_of],
        np.unique(np.delete(block_of, excluded)),
        np.unique(block_of[required]),
        target.family,
        has_intercept and not (fit_intercept is None and is_complex),
        ridge,
        bool(scale),
        bool(positive),
        bool(sum_to_one),
    )
    _check_combination(design, is_complex)
    if max_nonzero is not None:
        max_nonzero = check_count(max_nonzero, "max_nonzero", int(design.sum_to_one))
        check_includes(max_nonzero, "max_nonzero", design.include)
    first, n_best = columns.find(start, "start"), check_count(n_best, "n_best")
    return SubsetProblem(
        design, terms, names, block_of, target, missing, first, max_nonzero, n_best, budget
    ).filled()


def _check_combination(design: Design, is_complex: bool) -> None:
    """Refuse options that do not suit the data or each other."""
    family = argument("family", design.family)
    if is_complex and (design.positive or design.family != "gaussian"):
        option = argument("positive", True) if design.positive else family
        raise ValueError(phrase("{} needs real data; drop it.", option))
    if design.sum_to_one and design.n_targets > 1:
        fault = "{sum_to_one} takes one target, and {y} has {}; fit each on its own."
        raise ValueError(phrase(fault, design.n_targets, sum_to_one=True))
    if design.positive or design.sum_to_one:
        option = argument("positive" if design.positive else "sum_to_one", True)
        if design.family != "gaussian":
            fault = "{} is for least squares, and not for {}; drop it, or pass {family}."
            raise ValueError(phrase(fault, option, family, family="gaussian"))
        if design.has_blocks:
            shared = np.flatnonzero(np.bincount(design.variable_of)[design.variable_of] > 1)
            fault = "{} suits neither blocks nor factors with several terms, as in {}; {}."
            remedy = phrase("drop it, or put the factors in {exclude}")
            raise ValueError(phrase(fault, option, name_columns(shared[:1], design.names), remedy))


def _read_target(y: Any, family: str | None, n_samples: int, names: Names) -> Target:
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
        fault = "{y} contains NaN at index [{}]; drop those samples."
        raise ValueError(phrase(fault, gaps.argmax()))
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


def _read_weights(sample_weight: Any, target: Target) -> np.ndarray | None:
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
