"""Components in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsecert.covariance import MissingValues
from sparsecert.inputs._variables import Names, pick_names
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

_ARRAYS = (
    "explained_variance",
    "explained_variance_ratio",
    "adjusted_variance_ratio",
    "pca_variance_ratio",
    "score_correlation",
    "mean",
    "scale",
)


def save_components(
    path: FilePath, fit: Decomposition, options: Mapping[str, Any], training: Training | None = None
) -> None:
    """Write components, with the options of :class:`SparsePCA` and the data behind them."""
    content = {
        "kind": "components",
        "components": [
            describe_choice(each)
            | {"loadings": each.loadings[each.support], "variance": each.variance}
            for each in fit.components
        ],
        **{name: getattr(fit, name) for name in _ARRAYS},
        "names": fit.names,
        "missing": fit.missing and vars(fit.missing),
        "assumed": fit.assumed,
        "indefinite": fit.indefinite,
    }
    sizes = [len(each.support) for each in fit.components]
    shown_by_the_fit = {
        "n_components": len(sizes),
        "n_nonzero": sizes if len(set(sizes)) > 1 else sizes[0],
        "deflation": fit.deflation,
        "missing": fit.missing.method if fit.missing else "error",
    }
    write_model(path, content, {**options, **shown_by_the_fit}, training)


def read_components(document: Document) -> Decomposition:
    """Return what :func:`save_components` wrote."""
    arrays = {name: read_numbers(document[name]) for name in _ARRAYS}
    names, missing = read_names(document["names"]), document["missing"]
    if missing is not None:
        counts, fill = np.array(missing["counts"]), read_numbers(missing["fill"])
        missing = MissingValues(missing["method"], counts, fill)
    size = len(arrays["mean"])
    components = tuple(_component(saved, size, names, missing) for saved in document["components"])
    return Decomposition(
        components=components,
        loadings=np.array([each.loadings for each in components]),
        names=names,
        deflation=document["options"]["deflation"],
        assumed=tuple(document["assumed"]),
        missing=missing,
        indefinite=document["indefinite"],
        **arrays,
    )


def _component(
    saved: Document, size: int, names: Names, missing: MissingValues | None
) -> Component:
    choice, loadings = read_choice(saved, names), np.zeros(size)
    loadings[choice["support"]] = saved["loadings"]
    return Component(
        features=pick_names(names, choice["support"]),
        loadings=loadings,
        variance=float(saved["variance"]),
        missing=missing,
        **choice,
    )
