"""The result of the pca command, for a program."""

from typing import TYPE_CHECKING

import numpy as np

from sparsecert.cli._fits import Json, runners_up_json, validation_json, variables_json
from sparsecert.cli._terminal import certificate_json
from sparsecert.cli.commands.pca._analysis import Analysis
from sparsecert.cli.files import FileMatrix

if TYPE_CHECKING:
    from sparsecert.pca import Component, Decomposition, Selection


def to_json(analysis: Analysis) -> Json:
    """Return the components, and a key for each extra that was asked for."""
    data, found = analysis.data, analysis.found
    document: Json = {"components": [_component(data, c) for c in found.components]}
    if len(found.components) > 1:
        document |= _shares(found)
    if (cv := analysis.validation) is not None:
        document["cross_validation"] = validation_json(cv) | {"chose_largest": cv.chose_largest}
    if analysis.selection is not None:
        document["resampling"] = _selection(data, analysis.selection)
    if data.reading.missing != "error":
        document["missing"] = _missing(analysis)
    if found.indefinite:
        document["indefinite"] = True
    return document | (data.set_aside_json() if data.set_aside else {})


def _component(data: FileMatrix, component: "Component") -> Json:
    entry = variables_json(data, component.support) | {
        "loadings": component.loadings[component.support].tolist(),
        "variance": component.variance,
        "certificate": certificate_json(component.certificate),
    }
    return entry | runners_up_json(data, component)


def _shares(found: "Decomposition") -> Json:
    return {
        "adjusted_variance_ratio": found.adjusted_variance_ratio.tolist(),
        "explained_variance_ratio": found.explained_variance_ratio.tolist(),
        "pca_variance_ratio": found.pca_variance_ratio.tolist(),
        "score_correlation": found.score_correlation.tolist(),
        "near_copies": [
            {"components": [s, t], "correlation": r} for s, t, r in found.near_copies()
        ],
    }


def _selection(data: FileMatrix, selection: "Selection") -> Json:
    assert selection.component_frequency is not None
    chosen = np.flatnonzero(selection.frequency)
    return variables_json(data, chosen) | {
        "frequency": selection.frequency[chosen].tolist(),
        "component_frequency": selection.component_frequency[:, chosen].tolist(),
        "n_resamples": selection.n_resamples,
        "n_proved": selection.n_proved,
    }


def _missing(analysis: Analysis) -> Json:
    data, record = analysis.data, analysis.found.missing
    entry = {"method": data.reading.missing.replace("_", "-")}
    if record is None:
        dropped = (aside.places for aside in data.set_aside if aside.reason == "missing values")
        return entry | {"n_dropped": sum(map(len, dropped))}
    gaps = np.flatnonzero(record.counts)
    return {
        **entry,
        "n_missing": record.n_missing,
        **variables_json(data, gaps),
        "counts": record.counts[gaps].tolist(),
        "fill": record.fill[gaps].tolist(),
    }
