"""A best subset in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsecert.inputs._factors import Factor
from sparsecert.inputs._terms import term_columns
from sparsecert.models._saving import (
    Document,
    FilePath,
    describe_choice,
    read_choice,
    read_names,
    read_numbers,
    write_model,
)
from sparsecert.models._training import Training
from sparsecert.subset._results import Subset

# Fields of a result that are saved under their own names. Format 1 has only the first two figures.
_FIGURES = ("r2", "bic", "adjusted_r2", "aic", "ebic", "deviance", "penalty")
_LISTS = ("names", "target_names", "classes", "diverging", "excluded")
_OTHERS = ("family", "n_blocks", "max_nonzero")


def save_subset(
    path: FilePath, fit: Subset, options: Mapping[str, Any], training: Training | None = None
) -> None:
    """Write a fit, with the estimator's options that it was found under."""
    if fit.coef.dtype.kind == "c":
        raise ValueError("The fit is complex, and a model file holds real numbers; do not save it.")
    content = {
        "kind": "classifier" if fit.classes else "subset",
        **describe_choice(fit),
        "coef": fit.coef[fit.chosen_terms],
        "intercept": fit.intercept,
        "n_features": fit.n_features,
        "factors": [{"column": j, **each._asdict()} for j, each in (fit.factors or {}).items()],
        "fill": fit.fill,
        **{name: getattr(fit, name) for name in (*_FIGURES, *_LISTS, *_OTHERS)},
    }
    goal = fit.size if fit.max_nonzero is None else fit.certificate.objective
    write_model(path, content, {**options, "family": fit.family, "n_nonzero": goal}, training)


def read_subset(document: Document) -> Subset:
    """Return what :func:`save_subset` wrote."""
    fields: dict[str, Any] = {name: document[name] for name in _OTHERS if name in document}
    fields |= {name: float(document[name]) for name in _FIGURES if name in document}
    fields |= {name: read_names(document[name]) for name in _LISTS if name in document}
    fields |= read_choice(document, fields["names"])
    factors = {
        each["column"]: Factor(read_names(each["levels"]) or (), each["has_reference"])
        for each in document.get("factors", ())
    }
    columns = term_columns(document["n_features"], factors)
    intercept = read_numbers(document["intercept"])
    coef = np.zeros((len(columns), *intercept.shape))
    chosen = np.isin(columns, fields["support"])
    coef[chosen] = read_numbers(document["coef"]).reshape(coef[chosen].shape)
    return Subset(
        coef=coef,
        intercept=intercept if intercept.ndim else float(intercept),
        factors=factors or None,
        fill=None if document.get("fill") is None else read_numbers(document["fill"]),
        **fields,
    )
