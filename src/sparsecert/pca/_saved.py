"""Components in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsecert.covariance import MissingValues
from sparsecert.inputs._variables import pick_names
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
from sparsecert.pca._results import Component
from sparsecert.pca._several import Decomposition

# The arrays that a model file and an estimator hold under a Decomposition's own names.
_SHARES = ("explained_variance_ratio", "adjusted_variance_ratio", "pca_variance_ratio")
ARRAYS = ("explained_variance", *_SHARES, "score_correlation", "mean", "scale")


def save_components(
    path: FilePath, fit: Decomposition, options: Mapping[str, Any], training: Training | None = None
) -> None:
    """Write components, with the options of :class:`SparsePCA` and the data behind them."""
    components = [
        describe_choice(each) | {"loadings": each.loadings[each.support], "variance": each.variance}
        for each in fit.components
    ]
    content = {name: getattr(fit, name) for name in (*ARRAYS, "names", "assumed", "indefinite")}
    content |= {"components": components, "missing": fit.missing and vars(fit.missing)}
    sizes = [len(each.support) for each in fit.components]
    shown_by_the_fit = {
        "n_components": len(sizes),
        "n_nonzero": sizes if len(set(sizes)) > 1 else sizes[0],
        "deflation": fit.deflation,
        "missing": fit.missing.method if fit.missing else "error",
    }
    write_model(path, {"kind": "components", **content}, {**options, **shown_by_the_fit}, training)


def read_components(document: Document) -> Decomposition:
    """Return what :func:`save_components` wrote."""
    arrays = {name: read_numbers(document[name]) for name in ARRAYS}
    names, missing = read_names(document["names"]), document["missing"]
    if missing is not None:
        counts, fill = np.array(missing["counts"]), read_numbers(missing["fill"])
        missing = MissingValues(missing["method"], counts, fill)
    components, loadings = [], np.zeros((len(document["components"]), len(arrays["mean"])))
    for saved, row in zip(document["components"], loadings, strict=True):
        choice = read_choice(saved, names)
        row[choice["support"]] = saved["loadings"]
        choice |= {"features": pick_names(names, choice["support"]), "missing": missing}
        components.append(Component(loadings=row, variance=float(saved["variance"]), **choice))
    return Decomposition(
        tuple(components),
        loadings,
        names=names,
        deflation=document["options"]["deflation"],
        assumed=tuple(document["assumed"]),
        missing=missing,
        indefinite=document["indefinite"],
        **arrays,
    )
