"""A best subset, and a path of them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert._runners_up import RunnerUp, format_runners_up
from sparsecert.inputs._arrays import as_matrix, check_finite, column_names, dense, is_sparse
from sparsecert.inputs._variables import Names, pick_names
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import counted, format_rows, listing
from sparsecert.models._frozen import Frozen


@dataclass(frozen=True, repr=False, eq=False)
class Subset(Frozen):
    """A regression on a few of the variables, and what was proved about it.

    Attributes
    ----------
    support : ndarray of shape (n_nonzero,)
        The positions of the chosen variables, sorted. One that adds nothing to the others, or that
        ``positive`` holds at zero, has a coefficient of zero.
    coef : ndarray of shape (n_features,) or (n_features, n_targets)
        In X's own units, and zero off the support.
    intercept : float or ndarray of shape (n_targets,)
    certificate : Certificate
        The residual, ridge included, and a bound that no other support gets below.
    r2 : float
        One less the weighted squared error, over the targets' sum of squares. That is about their
        means where there is an intercept, and about zero otherwise.
    bic : float
        The Bayesian information criterion, ``n log(error / n) + log(n) · parameters``. With several
        targets, n counts the entries of y.
    names, target_names : tuple or None
        The names of all X's columns and of the targets, where the input had any.
    runners_up : tuple of (support, features, value)
        With ``n_best > 1``, the next-best supports, best first.
    runners_up_bound : float or None
        With ``n_best > 1``, a bound on every support that is not listed.
    """

    support: np.ndarray
    coef: np.ndarray
    intercept: Any
    certificate: Certificate
    r2: float
    bic: float
    names: Names = None
    target_names: Names = None
    runners_up: tuple[RunnerUp, ...] = ()
    runners_up_bound: float | None = None

    @property
    def features(self) -> Names:
        """The names of the chosen variables, or None where the input had none."""
        return pick_names(self.names, self.support)

    @property
    def residual(self) -> float:
        """The weighted sum of squared errors, plus the ridge's penalty."""
        return self.certificate.value

    def predict(self, X: Any) -> np.ndarray:
        """Return ``intercept + X @ coef``, for samples that have the columns of the fit."""
        names, X = column_names(X), as_matrix(X, "X")
        if X.shape[1] != len(self.coef) or (names and self.names and names != self.names):
            columns = listing(self.names) if self.names else counted(len(self.coef), "column")
            raise ValueError(phrase("{X} has other columns than the fit; pass {}.", columns))
        chosen = (X.tocsc() if is_sparse(X) else X)[:, self.support]
        predictions = dense(chosen @ self.coef[self.support]) + self.intercept
        check_finite(predictions, "X", remedy="fill the gaps in the chosen columns of that row")
        return predictions

    def __repr__(self) -> str:
        labels = self.features or self.support.tolist()
        rows = list(zip(labels, map(_figures, self.coef[self.support]), strict=True))
        intercept = [("(intercept)", _figures(self.intercept))] if np.any(self.intercept) else []
        lines = [
            f"Subset of {len(self.support)} of {len(self.coef)} variables, R2 {self.r2:.6g}",
            *format_rows([*intercept, *rows]),
            repr(self.certificate),
        ]
        return "\n".join([*lines, *format_runners_up(self)])


def _figures(values: Any) -> str:
    return listing(np.atleast_1d(values), write=lambda value: f"{value:+.6g}")


def information_criterion(error: float, n_entries: int, n_parameters: int) -> float:
    """Return the BIC of a Gaussian model, which is minus infinity for an exact fit."""
    fit = n_entries * math.log(error / n_entries) if error / n_entries > 0 else -math.inf
    return fit + math.log(n_entries) * n_parameters


class SubsetPath(list[Subset]):
    """A list of :class:`Subset` that prints as a table."""

    def rows(self) -> list[dict[str, Any]]:
        """Return each fit's size, residual, r2, bic, gap and status, as for a DataFrame."""
        return [
            {
                "size": len(fit.support),
                "residual": fit.residual,
                "r2": fit.r2,
                "bic": fit.bic,
                "gap": fit.certificate.gap,
                "status": fit.certificate.status,
            }
            for fit in self
        ]

    def __repr__(self) -> str:
        line = "{size:4d}  {residual:14.8g}  {r2:9.6f}  {bic:11.2f}  {gap:7.2%}  {status}"
        header = f"size  {'residual':>14}  {'R2':>9}  {'BIC':>11}  {'gap':>7}  status"
        return "\n".join([header, *(line.format(**row) for row in self.rows())])
