"""Checking the arguments of a best subset problem."""

from typing import Any

import numpy as np

from sparsecert.branching._budget import budget_from
from sparsecert.branching._sizes import check_includes
from sparsecert.inputs._arrays import column_names
from sparsecert.inputs._checks import check_amount, check_choice, check_count
from sparsecert.inputs._factors import members, number_blocks
from sparsecert.inputs._terms import MISSING_RULES, check_row_order, open_table, read_terms
from sparsecert.inputs._variables import Columns, Names, Variables, name_columns, pick_names
from sparsecert.messages._errors import argument, phrase
from sparsecert.subset._objective import Design
from sparsecert.subset._problem import SubsetProblem
from sparsecert.subset._target import read_target, read_weights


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
        target = read_target(y, family, X.shape[0], target_names)
        columns = Columns(X.shape[1], names)
        required, barred = columns.find_constraints(include, exclude)
        has_intercept = (
            target.values.dtype.kind != "c" if fit_intercept is None else bool(fit_intercept)
        )
        terms = read_terms(X, names, barred, missing, has_intercept, budget.memory_limit, ridge)
    is_complex = "c" in (terms.values.dtype.kind, target.values.dtype.kind)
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
        read_weights(sample_weight, target),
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
    return SubsetProblem(
        design,
        terms,
        names,
        block_of,
        target,
        missing,
        columns.find(start, "start"),
        tuple(excluded.tolist()),
        max_nonzero,
        check_count(n_best, "n_best"),
        budget,
    )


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
            shared = members(
                design.variable_of, np.flatnonzero(np.bincount(design.variable_of) > 1)
            )
            fault = "{} suits neither blocks nor factors with several terms, as in {}; {}."
            remedy = phrase("drop it, or put the factors in {exclude}")
            raise ValueError(phrase(fault, option, name_columns(shared[:1], design.names), remedy))
