"""One sparse component."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert._runners_up import RunnerUp, format_runners_up
from sparsecert.covariance import MissingValues
from sparsecert.inputs._variables import Names
from sparsecert.messages._wording import format_rows
from sparsecert.models._frozen import Frozen


@dataclass(frozen=True, repr=False, eq=False)
class Component(Frozen):
    """A sparse principal component, and what was proved about it.

    Attributes
    ----------
    support : ndarray of shape (n_nonzero,)
        The positions of the chosen variables, sorted.
    features : tuple or None
        Their names, or None where the input had none.
    loadings : ndarray of shape (n_features,)
        A unit vector that is zero off the support. Its entry of largest magnitude is positive.
    variance : float
        ``loadings @ G @ loadings``, where the covariance G divides by n - 1.
    certificate : Certificate
        The objective's value on the support, and a bound that no other support beats.
    runners_up : tuple of (support, features, value)
        With ``n_best > 1``, the next-best supports, best first.
    runners_up_bound : float or None
        With ``n_best > 1``, a bound on every support that is not listed.
    missing : MissingValues or None
        What was done about missing values, unless ``missing="error"``.
    """

    support: np.ndarray
    features: Names
    loadings: np.ndarray
    variance: float
    certificate: Certificate
    runners_up: tuple[RunnerUp, ...] = ()
    runners_up_bound: float | None = None
    missing: MissingValues | None = None

    def __repr__(self) -> str:
        rows = [(label, f"{weight:+.4f}") for label, weight in ranked_loadings(self)]
        lines = [
            f"Component of {len(self.support)} of {len(self.loadings)} variables, "
            f"variance {self.variance:.6g}",
            *format_rows(rows),
            repr(self.certificate),
        ]
        if self.missing is not None and self.missing.n_missing:
            lines.append(repr(self.missing))
        return "\n".join([*lines, *format_runners_up(self)])


def by_magnitude(component: Component) -> list[int]:
    """Return the support, largest loading first. Ties within rounding stay in their order."""
    sizes = np.abs(component.loadings[component.support]).round(12)
    return component.support[np.argsort(-sizes, kind="stable")].tolist()


def ranked_loadings(component: Component) -> list[tuple[Hashable, float]]:
    """Return each chosen variable's name or position with its loading, largest magnitude first."""
    names = dict(zip(component.support.tolist(), component.features or (), strict=False))
    return [(names.get(j, j), float(component.loadings[j])) for j in by_magnitude(component)]
