"""A best subset in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsecert.models._saving import (
    Document,
    FilePath,
    describe_choice,
    read_choice,
    read_names,
    read_numbers,
    write_model,
)
from sparsecert.subset._results import Subset


def save_subset(path: FilePath, fit: Subset, options: Mapping[str, Any]) -> None:
    """Write a fit, with the options of :class:`BestSubsetRegression` that it was found under."""
    if fit.coef.dtype.kind == "c":
        raise ValueError("The fit is complex, and a model file holds real numbers; do not save it.")
    content = {
        "kind": "subset",
        **describe_choice(fit),
        "coef": fit.coef[fit.support],
        "intercept": fit.intercept,
        "r2": fit.r2,
        "bic": fit.bic,
        "n_features": len(fit.coef),
        "names": fit.names,
        "target_names": fit.target_names,
    }
    write_model(path, content, {**options, "n_nonzero": len(fit.support)})


def read_subset(document: Document) -> Subset:
    """Return what :func:`save_subset` wrote."""
    names, intercept = read_names(document["names"]), read_numbers(document["intercept"])
    choice = read_choice(document, names)
    coef = np.zeros((document["n_features"], *intercept.shape))
    coef[choice["support"]] = document["coef"]
    return Subset(
        coef=coef,
        intercept=intercept if intercept.ndim else float(intercept),
        r2=float(document["r2"]),
        bic=float(document["bic"]),
        names=names,
        target_names=read_names(document["target_names"]),
        **choice,
    )
