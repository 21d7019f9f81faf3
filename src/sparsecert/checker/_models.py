"""The claims that a fitted estimator makes.

A model is trusted for what it claims: its options, coefficients and certificates. Its means, scales
and variances are worked out again from the data.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert.checker._components import ComponentData, judge_component
from sparsecert.checker._covariance import deflate, deflated, has_variance, restricted
from sparsecert.checker._judge import CheckLimits, Choices, Verification, check_bound, settle_gaps
from sparsecert.checker._subsets import ONE_REAL_TARGET, SubsetData
from sparsecert.inputs._arrays import check_columns
from sparsecert.inputs._factors import encode, number_blocks
from sparsecert.inputs._terms import check_row_order, open_table
from sparsecert.inputs._variables import Columns
from sparsecert.messages._errors import phrase
from sparsecert.models._training import Training, hash_values

# A stated value is computed in floating point. It may miss by the first share of itself, and a
# variance also by the second share of the terms that it is summed from.
_VALUE_TOLERANCE, _ROUNDING = 1e-8, 1e-12
_ZERO_GAP = 2e-8  # The share of the data's scale below which a solver may report no gap.
_INFEASIBLE = Verification("refuted", "Its coefficients break the model's own constraints.")


def verify(
    model: Any,
    X: Any,
    y: Any = None,
    time_limit: float | None = 60.0,
    *,
    sample_weight: Any = None,
    memory_limit: Any = None,
) -> Verification:
    """Check a model's certificates against the data, with no code of the solvers.

    It checks that the model attains each stated value, and proves each bound again. Where a status
    is ``"optimal"``, it also proves that no support beats the value by more than ``gap_tol``.

    Parameters
    ----------
    model : estimator
        A fitted or loaded :class:`SparsePCA`, :class:`BestSubsetRegression`, or CV form of either.
    X : array, table, SciPy sparse array or Dask array
        What ``fit`` was given. It is read into memory.
    y : array of shape (n_samples,), optional
        The target of a regression.
    time_limit : float or None
        Seconds for all the searching, which leave out forming the matrices and compiling.
    sample_weight : array of shape (n_samples,), optional
        The weights that ``fit`` was given. A model does not store them.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A matrix with a row and a column for each of X's columns
        must fit about three times.

    Returns
    -------
    Verification
        It is ``"not_applicable"`` for the regression objective, ``positive``, ``sum_to_one``,
        several targets, a likelihood, and a size that a criterion chose.

    Examples
    --------
    >>> import sparsecert as sc
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> sc.verify(sc.BestSubsetRegression(3).fit(X, y), X, y).verdict
    'proved'
    """
    limits = CheckLimits(time_limit, memory_limit)
    if is_components := hasattr(model, "certificates_"):
        y = sample_weight = None
    elif isinstance(sample_weight, Real):
        sample_weight = np.full(np.shape(X)[0], sample_weight)
    if reason := _obstacle(model):
        found = Verification("not_applicable", reason)
    else:
        check_columns(X, model._formula().names, model._formula().size)
        check = _verify_components if is_components else partial(_verify_subset, y, sample_weight)
        found = check(model, X, limits)
    if (recorded := getattr(model, "_training", Training()).values_hash) is None:
        return found
    return replace(found, is_training_data=recorded == hash_values(X, y, sample_weight))


def _obstacle(model: Any) -> str | None:
    """Return why the checker does not cover a model, if it does not."""
    from sklearn.utils.validation import check_is_fitted

    if hasattr(model, "certificate"):
        return "A function's result lacks its options; use verify_component or verify_subset."
    check_is_fitted(model)
    if hasattr(model, "certificates_"):
        if model.objective != "variance":
            return "The checker covers the variance objective, and not the regression objective."
    elif not hasattr(model, "certificate_"):
        return "The checker covers sparse components and best subsets."
    elif model.result_.family != "gaussian" or np.size(model.result_.intercept) > 1:
        return ONE_REAL_TARGET
    elif model.result_.max_nonzero is not None:
        return "The checker covers a subset of a given size, and not a criterion over all sizes."
    for option in ("positive", "sum_to_one"):
        if getattr(model, option, False):
            return f"The checker does not cover the constraint {option}."
    return None


def _judge_certificate(
    judge: Callable[[float, np.ndarray | None], Verification],
    support: np.ndarray,
    proof: Certificate,
    gap_tol: float,
    sign: int,
    value: float,
    rounding: float,
    scale: float,
) -> Verification:
    """Judge a certificate of a maximum (``sign`` = 1) or a minimum, whose model attains ``value``.

    ``rounding`` is the error of a computed value. ``judge`` is given a bound, and the model's
    ``support`` if that seems to beat it.
    """
    stated = bound = check_bound(proof.bound)
    if proof.status == "optimal" and gap_tol < 1:
        # Beside a huge variable, a stated variance may far exceed the true one within ``rounding``.
        best = max(min(proof.value, value) if sign > 0 else proof.value, 0.0)
        slack = best * (gap_tol / (1 - gap_tol) + _VALUE_TOLERANCE) + _ROUNDING**2 * scale
        bound = float(sign * min(sign * stated, sign * best + slack))
    is_attained = abs(value - proof.value) <= _VALUE_TOLERANCE * abs(value) + rounding
    is_suspect = sign * (value - bound) > 0
    if is_attained or is_suspect:
        found = judge(bound, support if is_suspect else None)
        may_be_rounding = bound != stated and abs(stated - proof.value) <= _ZERO_GAP * scale
        if found.verdict == "refuted" and is_attained and may_be_rounding:
            return Verification("undecided", f"{found.reason} The fit put that down to rounding.")
        if is_attained or found.verdict == "refuted":
            return found
    return Verification("refuted", f"It attains {value:.10g}, not the stated {proof.value:.10g}.")


def _claimed_sizes(model: Any, chosen: list[int]) -> list[int]:
    """Return the sizes that the model was asked for, or else the ones that it chose."""
    asked = model.n_nonzero_ if hasattr(model, "candidates") else model.n_nonzero
    if asked is None:
        return chosen
    return list(asked) if np.iterable(asked) else [asked] * len(chosen)


def _verify_components(model: Any, X: Any, limits: CheckLimits) -> Verification:
    names, fill = model._formula().names, model.missing_ and model.missing_.fill
    options = getattr(model, "precomputed", False), model.scale, model.center, model.missing
    data = ComponentData(X, names, *options, limits, fill)
    include, exclude = Columns(data.size, names).find_constraints(model.include, model.exclude)
    every = data.choices(include, exclude)
    supports = [np.asarray(each.support) for each in model.results_]
    sizes = _claimed_sizes(model, [len(support) for support in supports])
    loadings = np.array(model.components_, np.float64)
    if not len(sizes) == len(supports) == len(loadings) == len(model.certificates_):
        return Verification("refuted", "It lacks one size and one certificate for each component.")
    U, is_schur = loadings[:, every.terms], model.deflation == "schur"
    used, gap_tol = np.flatnonzero(U.any(axis=0)), model.gap_tol

    def work() -> Verification:
        M, choices, reasons, is_faint = data.covariance(every.terms), every, [], False
        peak = float(M.matrix.diagonal().max())
        block = M.matrix[np.ix_(used, used)]  # It gives the values, with no allowance added.
        spreads = terms = np.sqrt(np.abs(block.diagonal()))  # What its entries are summed from.

        def judge(bound: float, suspect: np.ndarray | None) -> Verification:
            left = M if len(sizes) == 1 else restricted(M, every.places(choices.terms))
            return judge_component(left, choices, sizes[t], bound, limits, suspect)

        for t, proof in enumerate(model.certificates_):
            u, support = loadings[t], supports[t]
            if t and model.deflation == "disjoint":
                choices = data.choices(include[:0], np.concatenate([exclude, *supports[:t]]))
            elif t and (data.is_semidefinite or not is_schur or has_variance(M, U[t - 1])):
                M, last = deflated(M, U[t - 1], is_schur, len(used) + max(sizes)), U[t - 1, used]
                z = deflate(block, last, None if is_schur else last)
                terms = terms + np.abs(z) * (np.abs(last) @ spreads)
            is_unit = abs(u @ u - 1) < _VALUE_TOLERANCE and not np.delete(u, support).any()
            if not (is_unit and choices.admits(support, sizes[t])):
                return replace(_INFEASIBLE, component=t)
            value = U[t, used] @ block @ U[t, used]
            rounding = _ROUNDING * (np.abs(U[t, used]) @ terms) ** 2
            found = _judge_certificate(judge, support, proof, gap_tol, 1, value, rounding, peak)
            if is_faint and found.verdict == "refuted" and found.witness is None:
                raise FloatingPointError  # The fit may have skipped a step that rounding hid.
            is_faint |= is_schur and value < _ZERO_GAP * peak
            reasons.append(f"Component {t + 1}: " * (len(sizes) > 1) + found.reason)
            if found.verdict != "proved":
                return replace(found, reason=reasons[-1], component=t)
        return Verification("proved", " ".join(reasons))

    return limits.run(work)


def _verify_subset(y: Any, weights: Any, model: Any, X: Any, limits: CheckLimits) -> Verification:
    if y is None:
        raise ValueError(phrase("A regression is checked against its target; pass {y}."))
    check_row_order(X=X, y=y, sample_weight=weights)
    fit, proof, X = model.result_, model.certificate_, open_table(X, limits.memory_limit)
    columns = Columns(fit.n_features, fit.names)
    block_of = number_blocks(model.blocks, fit.names, fit.n_features)
    include, exclude = columns.find_constraints(model.include, model.exclude)
    exclude = np.union1d(exclude, fit.excluded).astype(np.intp)
    read = np.flatnonzero(~np.isin(block_of, block_of[exclude]))  # The others may hold anything.
    own = np.flatnonzero(np.isin(fit.term_columns, read))
    limits.require(8.0 * X.shape[0] * len(own))
    terms = encode(X, read.tolist(), [(fit.factors or {}).get(j) for j in read], "X")
    choices = Choices(fit.names, block_of, fit.term_columns[own], include, exclude)
    center = model.fit_intercept is None or bool(model.fit_intercept)
    data = SubsetData(terms, y, weights, choices, center, model.ridge, model.scale, limits)
    order = own[choices.terms]
    settle_gaps(data.values[:, 1:], model.missing, None if fit.fill is None else fit.fill[order])

    coef, intercept = np.ravel(model.coef_), float(np.ravel(model.intercept_)[0])
    support = np.asarray(model.support_, np.intp)
    (size,) = _claimed_sizes(model, [len(np.unique(block_of[support]))])
    has_strays = coef[~np.isin(fit.term_columns, support)].any() or (intercept and not center)
    if has_strays or not choices.admits(support, size):
        return _INFEASIBLE

    def work() -> Verification:
        value, error = data.residual(coef[order], intercept)
        rounding, null = error * (2 * np.sqrt(value) + error), data.null_residual()
        judge = partial(data.judge, size)
        return _judge_certificate(judge, support, proof, model.gap_tol, -1, value, rounding, null)

    return limits.run(work)
