"""A best subset, and a path of them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert._certificate import Certificate
from sparsecert._runners_up import RunnerUp, format_runners_up
from sparsecert.inputs import _arrays as arrays
from sparsecert.inputs._checks import check_choice
from sparsecert.inputs._factors import Factor, level_text, members
from sparsecert.inputs._terms import term_columns
from sparsecert.inputs._variables import Names, name_text, pick_names
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import format_rows, listing, printable
from sparsecert.models._applying import Formula
from sparsecert.models._frozen import Frozen
from sparsecert.subset._objective import CRITERIA

if TYPE_CHECKING:
    import pandas as pd

RATIOS = {"binomial": "odds ratio", "poisson": "rate ratio"}
SEPARATION = (
    "The chosen variables predict some samples perfectly (separation), so some coefficients have "
    "no finite value"
)


def mean_of(family: str, linear: np.ndarray) -> np.ndarray:
    """Return the family's mean for a linear predictor: the inverse of its link."""
    if family == "gaussian":
        return linear
    with np.errstate(over="ignore"):
        return np.exp(linear) if family == "poisson" else 1 / (1 + np.exp(-linear))


@dataclass(frozen=True, repr=False, eq=False)
class Subset(Frozen):
    """A regression on a few of the variables, and what was proved about it.

    Attributes
    ----------
    support : ndarray
        The sorted positions of the chosen columns of X. A factor is one column. At a given size,
        one that adds nothing to the others, or that ``positive`` holds at zero, has a coefficient
        of zero.
    coef : ndarray of shape (n_terms,) or (n_terms, n_targets)
        One for each of ``terms``, which are X's columns if it has no factor. They are in X's own
        units, and zero off the support.
    intercept : float or ndarray of shape (n_targets,)
    certificate : Certificate
        The ``residual``, or the criterion that was minimised, and a bound that no other support
        gets below.
    r2, adjusted_r2 : float
        The share of the deviance of the model with no variable that the fit explains, and the same
        after dividing each deviance by its degrees of freedom.
    aic, bic, ebic : float
        Akaike's, the Bayesian and the extended Bayesian information criterion of ``deviance``.
        With a ridge, a search by criterion minimises and certifies that of ``residual``, which
        includes the penalty. These can then lie below the certificate's bound.
    names, target_names : tuple or None
        The names of all X's columns and of the targets, where the input had any.
    runners_up : tuple of (support, features, value)
        With ``n_best > 1``, the next-best supports, best first.
    runners_up_bound : float or None
        With ``n_best > 1``, a bound on every support that is not listed.
    family : {"gaussian", "binomial", "poisson"}
    classes : tuple or None
        For the binomial family, the two classes. The fit is of the second one's probability.
    deviance, penalty : float
        The weighted deviance, which for least squares is the sum of squared errors, and the
        ridge's penalty.
    factors : dict or None
        The ``levels`` of each factor, by its position in X, and whether it ``has_reference``.
    fill : ndarray of shape (n_terms,) or None
        What takes the place of a gap in each term, if gaps are filled.
    diverging : tuple of int
        Under separation, the terms whose coefficients have no finite value. Their entries in
        ``coef`` are merely large enough for ``predict``.
    excluded : tuple of int
        The columns that could not be chosen: those in ``exclude`` or in its blocks, and any that
        only name the rows.
    n_blocks : int or None
        With ``blocks``, how many were chosen.
    max_nonzero : int or None
        Under a criterion, the largest size that the certificate covers.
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
    # Stored pickles may lack the fields below, and then take these defaults.
    adjusted_r2: float = math.nan
    aic: float = math.nan
    ebic: float = math.nan
    family: str = "gaussian"
    classes: tuple[Hashable, Hashable] | None = None
    deviance: float = math.nan
    penalty: float = math.nan
    factors: dict[int, Factor] | None = None
    fill: np.ndarray | None = None
    diverging: tuple[int, ...] = ()
    excluded: tuple[int, ...] = ()
    n_blocks: int | None = None
    max_nonzero: int | None = None

    @property
    def features(self) -> Names:
        """The names of the chosen columns, or None where the input had none."""
        return pick_names(self.names, self.support)

    @property
    def size(self) -> int:
        """The number of variables chosen. A factor or a block counts once."""
        return len(self.support) if self.n_blocks is None else self.n_blocks

    @property
    def residual(self) -> float:
        """The deviance, or the sum of squared errors, plus the ridge's penalty."""
        return self.certificate.value if self.max_nonzero is None else self.deviance + self.penalty

    @property
    def separated(self) -> bool:
        """Whether some samples are predicted perfectly, so that a coefficient is not finite."""
        return bool(self.diverging)

    @property
    def n_features(self) -> int:
        """The number of X's columns."""
        return len(self.coef) - sum(len(each.coded) - 1 for each in (self.factors or {}).values())

    @property
    def term_columns(self) -> np.ndarray:
        """The column of X that each term comes from."""
        return term_columns(self.n_features, self.factors or {})

    @property
    def chosen_terms(self) -> np.ndarray:
        """The positions, in ``terms`` and ``coef``, of the terms of the chosen columns."""
        return members(self.term_columns, self.support)

    @property
    def terms(self) -> tuple[Hashable, ...]:
        """A name for each row of ``coef``: a column's name or position, or ``"factor[level]"``."""
        terms: list[Hashable] = []
        for j, name in enumerate(self.names or range(self.n_features)):
            if self.factors and j in self.factors:
                terms += [f"{name_text(name)}[{level_text(x)}]" for x in self.factors[j].coded]
            else:
                terms.append(name)
        return tuple(terms)

    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of each sample: a value, a count, or the second class's probability.

        Parameters
        ----------
        X : array, table, SciPy sparse array, memory map or Dask array
            Samples with the columns of the fit, in their order. Only the chosen ones are read.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        arrays.check_columns(X, self.names, self.n_features)
        is_real = self.coef.dtype.kind != "c"
        if self.factors or self.fill is not None or (arrays.is_table(X) and is_real):
            return self._formula().apply(X, "X")
        linear = self._linear(arrays.as_matrix(X, "X"))
        for what, found in arrays.find_nonfinite(linear).items():
            fault = "{X} contains {} in the chosen columns of row {}; fill or drop such entries."
            raise ValueError(phrase(fault, what, found.first[0]))
        return mean_of(self.family, linear)

    def _linear(self, X: Any) -> np.ndarray:
        """Return the linear predictor for a matrix that has a column for each term."""
        terms, linear = self.chosen_terms, np.zeros((X.shape[0], *self.coef.shape[1:]))
        if len(terms):
            X = X.tocsc() if arrays.is_sparse(X) else X
            linear = arrays.dense(X[:, terms] @ self.coef[terms])
        return linear + self.intercept

    def _formula(self) -> Formula:
        terms, targets = self.chosen_terms, range(1, np.size(self.intercept) + 1)
        return Formula(
            self.n_features,
            self.names,
            self.support,
            self.coef[terms],
            [f"predicted {name_text(target)}" for target in self.target_names or targets],
            self.intercept,
            fill=None if self.fill is None else self.fill[terms],
            factors=self.factors or {},
            link=partial(mean_of, self.family),
        )

    def _finite_coefficients(self) -> tuple[np.ndarray, Any]:
        """Return ``coef`` and ``intercept``, with NaN where separation leaves no finite value."""
        coef = self.coef.copy()
        coef[list(self.diverging)] = np.nan
        return coef, np.nan if self.separated and self.intercept else self.intercept

    def _estimates(self) -> list[tuple[Hashable, Any]]:
        """Return the name and the finite coefficient of any intercept and of each chosen term."""
        terms, (coef, intercept) = self.terms, self._finite_coefficients()
        rows = [(terms[t], coef[t]) for t in self.chosen_terms]
        return [("(intercept)", intercept), *rows] if np.any(self.intercept) else rows

    def summary(self) -> "pd.DataFrame":
        """Return a table with a row for the intercept, if any, and for each chosen term.

        It has no standard errors or p-values, because the usual ones do not hold after selection.
        :func:`selection_frequency` gives intervals that allow for it.

        Returns
        -------
        DataFrame
            ``coef``, or a column for each of several targets; ``odds_ratio`` or ``rate_ratio``;
            and, with factors, the ``reference`` level that a term is compared with. Under
            separation, a coefficient with no finite value is NaN.
        """
        import pandas as pd

        rows, n_targets = self._estimates(), np.size(self.intercept)
        table = pd.DataFrame(
            np.reshape([value for _, value in rows], (len(rows), n_targets)),
            pd.Index([term for term, _ in rows], name="term", tupleize_cols=False),
            list(self.target_names or range(n_targets)) if n_targets > 1 else ["coef"],
        )
        if self.family in RATIOS:
            table[RATIOS[self.family].replace(" ", "_")] = mean_of("poisson", table["coef"])
        if any(references := self._references()):
            table["reference"] = references
        return table

    def _references(self) -> list[str]:
        """Return the level that each of the ``_estimates`` is compared with, or "" if none."""
        factors = [(self.factors or {}).get(j) for j in self.term_columns[self.chosen_terms]]
        levels = [level_text(f.levels[0]) if f and f.has_reference else "" for f in factors]
        return ["", *levels] if np.any(self.intercept) else levels

    def __repr__(self) -> str:
        measure = "R2" if self.family == "gaussian" else "deviance explained"
        unit = "variables" if self.n_blocks is None else f"columns in {self.n_blocks} blocks"
        chosen = f"{len(self.support)} of {self.n_features} {unit}"
        lines = [f"Subset of {chosen}, {measure} {self.r2:.6g}"]
        if self.classes:
            lines.append(printable(f"Log odds of {self.classes[1]} against {self.classes[0]}"))
        lines += format_rows([(term, _figures(value)) for term, value in self._estimates()])
        if self.max_nonzero is not None and self.penalty:
            lines.append("The certificate's criterion includes the ridge's penalty.")
        lines += [f"{SEPARATION}; a ridge gives them one."] * self.separated
        return "\n".join([*lines, repr(self.certificate), *format_runners_up(self)])


def _figures(values: Any) -> str:
    """Write a term's coefficient for each target."""
    return listing(np.atleast_1d(values), write=lambda x: f"{x:+.6g}" if x == x else "not finite")


class SubsetPath(list[Subset]):
    """A list of :class:`Subset`, one for each size that was asked for, that prints as a table.

    Attributes
    ----------
    baseline : Subset or None
        The model with no variable, or with only those in ``include``. It competes in ``best``
        whether or not its size was asked for.
    """

    baseline: Subset | None = None

    def with_baseline(self) -> list[Subset]:
        """Return the fits, after the baseline if that is not among them.

        Returns
        -------
        list of Subset
        """
        return [*self] if self.baseline is None or self.baseline in self else [self.baseline, *self]

    def best(self, criterion: str = "ebic") -> Subset:
        """Return the fit that a criterion prefers, which may be the one with no variable.

        Parameters
        ----------
        criterion : {"ebic", "bic", "aic", "adjusted_r2"}, default "ebic"
            Only the extended BIC allows for the search. The others take too many variables unless
            there are far more samples than variables.

        Returns
        -------
        Subset
            The smallest, if several tie.
        """
        check_choice(criterion, "criterion", (*CRITERIA, "adjusted_r2"))
        sign = -1 if criterion == "adjusted_r2" else 1
        fits = [fit for fit in self.with_baseline() if not math.isnan(getattr(fit, criterion))]
        if not fits:
            raise ValueError(f"No fit of this path has the criterion {criterion!r}; pass 'bic'.")
        return min(fits, key=lambda fit: (sign * getattr(fit, criterion), fit.size))

    def rows(self) -> list[dict[str, Any]]:
        """Return each fit's figures, as for a DataFrame.

        Returns
        -------
        list of dict
            With the keys size, residual, r2, adjusted_r2, ebic, bic, aic, gap and status.
        """
        keys = ("size", "residual", "r2", "adjusted_r2", "ebic", "bic", "aic")
        proofs = [{"gap": fit.certificate.gap, "status": fit.certificate.status} for fit in self]
        figures = [{key: getattr(fit, key) for key in keys} for fit in self]
        return [row | proof for row, proof in zip(figures, proofs, strict=True)]

    def __repr__(self) -> str:
        fits = self.with_baseline()
        best = self.best() if any(fit.ebic == fit.ebic for fit in fits) else None
        loss = "deviance" if self and self[0].family != "gaussian" else "residual"
        titles = "       R2   adjusted        EBIC         BIC         AIC      gap  status"
        lines = [f"size  {loss:>14}  {titles}"]
        for fit in fits:
            criteria = f"{fit.ebic:10.2f}  {fit.bic:10.2f}  {fit.aic:10.2f}"
            figures = f"{fit.residual:14.8g}  {fit.r2:9.6f}  {fit.adjusted_r2:9.6f}  {criteria}"
            proof = f"{fit.certificate.gap:7.2%}  {fit.certificate.status}"
            lines.append(f"{fit.size:4d}  {figures}  {proof}" + "  <- least EBIC" * (fit is best))
        return "\n".join(lines)
