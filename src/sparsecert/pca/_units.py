"""The means and scales that a covariance does not tell, and that scoring samples needs."""

from typing import Any

import numpy as np

from sparsecert.covariance import Covariance
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.inputs._variables import Names, match_names
from sparsecert.messages._errors import argument, phrase
from sparsecert.pca._several import Decomposition


def given_units(known: Covariance | Decomposition, mean: Any, scale: Any) -> dict[str, Any]:
    """Return the fields of ``known`` once its matrix is that of (samples − mean) / scale."""
    fields: dict[str, Any] = {}
    if mean is not None:
        fields["mean"] = _per_variable(mean, "mean", known.names, len(known.mean))
    if scale is not None:
        divisors = _per_variable(scale, "scale", known.names, len(known.mean))
        if not (divisors > 0).all():
            raise ValueError(phrase("{scale} must be positive; pass 1 for a constant variable."))
        fields["scale"] = divisors * known.scale
    return fields | {"assumed": tuple(name for name in known.assumed if name not in fields)}


def _per_variable(given: Any, name: str, names: Names, size: int) -> np.ndarray:
    """Return an entry for each variable, from one number, a sequence, or a Series by name."""
    values = as_numbers(given, name, (0, 1), allow_complex=False).astype(float)
    if names and hasattr(given, "keys"):
        values = values[match_names(names, range(size), tuple(given.keys()), argument(name))]
    if values.shape not in ((), (size,)):
        fault = "{} has {} entries; pass one number, or one for each of the {} variables."
        raise ValueError(phrase(fault, argument(name), len(values), size))
    check_finite(values := np.broadcast_to(values, size).copy(), name)
    return values
