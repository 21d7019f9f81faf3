"""Fits of single supports: rough ones for the local search, and exact ones for the ranking."""

import functools
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.runtime._threads import interruptible
from sparsecert.subset._objective import Design, Estimate
from sparsecert.subset.likelihood._samples import build_samples, pieces
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._newton import fit
from sparsecert.subset.likelihood.kernels._workspace import Newton, allocate
from sparsecert.subset.squares._dependence import DependenceRule

LONG_FIT = 2e8  # Tuning: with more samples · columns² than this, Ctrl-C should not wait for a fit.
_LOOSE = 1e-9  # Tuning: the relative gap at which a dependent support's parts are all fitted.


class _Part(NamedTuple):
    """The fit on some columns, with β over all the columns."""

    loss: float
    value: float
    bound: float
    beta: np.ndarray
    diverging: np.ndarray


class Fitter:
    """Fits supports on one thread. A support holds positions among the kept variables."""

    def __init__(self, design: Design, memory_limit: float | None) -> None:
        self._design = design
        self.samples, self._units = build_samples(design, memory_limit)
        self.space = allocate(self.samples, 1)
        null = self.newton(np.empty(0, np.intp), self.null_start())
        self.samples = self.samples._replace(null_loss=null.value)
        self.space = allocate(self.samples, 1)

    def null_start(self) -> np.ndarray:
        """Return the coefficients of the fit with no variable."""
        start = np.zeros(len(self.samples.columns))
        start[0] = self.samples.null_intercept
        return start

    def columns_of(self, support: tuple[int, ...]) -> np.ndarray:
        first = self.samples.first
        return np.array([j for g in support for j in range(first[g], first[g + 1])], np.intp)

    def newton(
        self, columns: np.ndarray, start: np.ndarray, cutoff: float = np.inf, tolerance: float = 0.0
    ) -> Newton:
        """Run :func:`fit` on some columns and the intercept, improving ``start`` in place."""
        samples, size = self.samples, self.samples.n_intercepts + len(columns)
        if size > self.space.matrices.shape[1]:
            self.space = allocate(samples, min(size + 8, len(samples.columns)))
        self.space.marks[at.INDEX, 0] = 0
        self.space.marks[at.INDEX, samples.n_intercepts : size] = columns
        limits = float(cutoff), float(tolerance), samples.negligible
        run = functools.partial(fit, self.space, size, start, *limits)
        return interruptible(run) if len(samples.weights) * size**2 > LONG_FIT / 10 else run()

    def triangle(self, columns: np.ndarray) -> np.ndarray:
        """Return the R of a QR factorisation of some columns, centred and weighted."""
        samples, R = self.samples, np.empty((0, len(columns)))
        for part in pieces(len(samples.weights), min(len(columns), 128)):
            band = samples.columns[columns, part].T - samples.means[columns]
            R = np.linalg.qr(np.vstack([R, band * np.sqrt(samples.weights[part, None])]), "r")
        return R

    def dependence(self, columns: np.ndarray) -> DependenceRule:
        most_rank = len(self.samples.weights) - self.samples.n_intercepts
        return DependenceRule(self.triangle(columns), self._units.resolution[columns], most_rank)

    @functools.cached_property
    def copies(self) -> list[int]:
        """The variables of one column that have an exact copy with no coarser a resolution."""
        samples, first = self.samples, self.samples.first
        singles = np.flatnonzero((np.diff(first) == 1) & (not samples.ridges.any()))
        finest: dict[float, np.ndarray] = {}
        found = []
        for g in singles[
            np.argsort(self._units.resolution[first[singles]], kind="stable")
        ].tolist():
            column = samples.columns[first[g]]
            original = finest.setdefault(samples.spreads[first[g]], column)
            if original is not column and np.array_equal(original, column):
                found.append(g)
        return found

    def count_coefficients(self, columns: np.ndarray) -> int:
        """Return ``Estimate.n_coefficients``."""
        if self._design.ridge or not len(columns):
            return int(np.count_nonzero(self.samples.lengths[columns]))
        return self.dependence(columns).rank(np.arange(len(columns)))

    def _converge(self, columns: np.ndarray) -> _Part:
        """Fit some columns to full precision. The second run takes the first one's last step."""
        start, size = self.null_start(), self.samples.n_intercepts + len(columns)
        first, last = self.newton(columns, start), self.newton(columns, start)
        space, beta = self.space, np.zeros_like(start)
        index = space.marks[at.INDEX, :size]
        beta[index] = space.matrices[at.MIX, :size, :size] @ space.by_column[at.BETA, :size]
        # Columns that are independent, but not on the samples that still count, separate the rest.
        is_diverging = (space.marks[at.INVOLVED, :size] > 0) & (index > 0)
        diverging = index[is_diverging & (not space.by_sample[at.VARIANCE].all())]
        bound = max(first.bound, last.bound)
        if last.trace == np.inf:
            bound = max(bound, self._saturated_bound(columns))
        return _Part(last.point.loss, last.value, bound, beta, diverging)

    def _saturated_bound(self, columns: np.ndarray) -> float:
        """Bound the deviance by giving each distinct row of some columns a mean of its own."""
        from scipy.special import kl_div

        y, weights = self.samples.targets[0], self.samples.weights
        group = np.unique(self.samples.columns[columns], axis=1, return_inverse=True)[1].ravel()
        total = 0.0
        for counts in (y, 1 - y) if self._design.family == "binomial" else (y,):
            means = (np.bincount(group, weights * counts) / np.bincount(group, weights))[group]
            total += 2 * weights @ (kl_div(counts, means) * (1 - 1e-12) - 1e-14 * (counts + means))
        return float(total) * (1 - len(y) * EPS)

    def _best_independent_part(self, columns: np.ndarray) -> tuple[_Part, int]:
        """Return the best fit on independent columns, with a bound for all such, and their rank."""
        is_plain = self.samples.ridges[columns] == 0
        plain, penalised = columns[is_plain], columns[~is_plain]
        if not len(plain):
            return self._converge(columns), 0
        rule, members = self.dependence(plain), np.arange(len(plain))
        if rule.is_independent(members):
            return self._converge(columns), len(plain)
        basis = rule.basis(members)
        best = self._converge(np.append(plain[basis], penalised))
        # A fit on all the columns bounds every part, but gains from their rounding errors.
        bound = self._converge(columns).bound
        if bound < best.value * (1 - _LOOSE) and (found := rule.independent_parts()).is_complete:
            fits = [self._converge(np.append(plain[part], penalised)) for part in found.parts]
            best = min([best, *fits], key=lambda each: each.value)
            bound = max(bound, min(each.bound for each in fits))
        return best._replace(bound=bound), rule.rank(members)

    def estimate(self, support: tuple[int, ...]) -> tuple[Estimate, float]:
        """Return a support's fit in the user's units, and a bound on its penalised deviance."""
        design, samples, units = self._design, self.samples, self._units
        columns = self.columns_of(support)
        part, rank = self._best_independent_part(columns)
        columns = columns[np.argsort(units.source[columns])]
        beta = part.beta[columns]
        coef = beta / units.unit[columns]
        sizes = (
            beta * np.sqrt(samples.spreads[columns] / samples.spreads[0]) if design.scale else coef
        )
        estimate = Estimate(
            np.array(support, np.intp),
            coef,
            float(part.beta[0] - units.shift[columns] @ coef),
            part.loss,
            design.ridge * float(sizes @ sizes) if design.ridge else 0.0,
            self.count_coefficients(columns) if design.ridge else rank,
            tuple(sorted(units.source[part.diverging].tolist())),
        )
        return estimate, part.bound
