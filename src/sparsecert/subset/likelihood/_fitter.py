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
WIDEST_COVER = 1000  # Tuning: the most columns that are factorised together.
_LOOSE = 1e-9  # Tuning: the relative gap at which a dependent support's parts are all fitted.


class _Part(NamedTuple):
    """The fit on some columns, with β over all the columns."""

    loss: float
    value: float
    bound: float
    beta: np.ndarray
    diverging: np.ndarray


class Fitter:
    """Fits supports on one thread, and works out what all sizes share."""

    def __init__(self, design: Design, memory_limit: float | None) -> None:
        self._design, self.include = design, tuple(design.required.tolist())
        self.samples, self._units = build_samples(design, memory_limit)
        self.space = allocate(self.samples, 1)
        null = self.newton(np.empty(0, np.intp), self.null_start())
        self.strengths = self._strengths(*self.space.by_sample[[at.RESIDUAL, at.VARIANCE]])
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

    def _strengths(self, residual: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Return about a third of each variable's Wald statistic one step from the null model.

        A ridge shares the effect among dependent columns. Wide data get marginal statistics.
        """
        samples = self.samples
        spreads = samples.spreads * (variance.sum() / samples.spreads[0] + 1e-100)
        scores = (samples.columns @ residual / np.sqrt(spreads))[1:]
        if len(scores) <= min(len(residual), WIDEST_COVER):
            R = self._triangle(np.arange(1, len(spreads))) / np.sqrt(samples.spreads[1:])
            unit = R.T @ R
            inverse = np.linalg.inv(unit + 0.2 * np.eye(len(unit)))
            scores = inverse @ scores / np.sqrt((inverse @ unit * inverse).sum(axis=1) + 1e-100)
        return np.add.reduceat(0.3 * scores**2, samples.first[:-1] - 1)

    def _triangle(self, columns: np.ndarray) -> np.ndarray:
        """Return the R of a QR factorisation of some columns, centred and weighted."""
        samples, R = self.samples, np.empty((0, len(columns)))
        for part in pieces(len(samples.weights), min(len(columns), 128)):
            band = samples.columns[columns, part].T - samples.means[columns]
            band *= np.sqrt(samples.weights[part, None])
            R = np.asarray(np.linalg.qr(np.vstack([R, band]), mode="r"))
        return R

    def dependence(self, columns: np.ndarray) -> DependenceRule:
        most_rank = len(self.samples.weights) - self.samples.n_intercepts
        return DependenceRule(self._triangle(columns), self._units.resolution[columns], most_rank)

    @functools.cached_property
    def copies(self) -> list[int]:
        """The variables of one column that have an exact copy with no coarser a resolution."""
        samples, first = self.samples, self.samples.first
        singles = np.flatnonzero((np.diff(first) == 1) & (not samples.ridges.any()))
        finest: dict[float, np.ndarray] = {}
        found, order = [], np.argsort(self._units.resolution[first[singles]], kind="stable")
        for g in singles[order].tolist():
            column = samples.columns[first[g]]
            original = finest.setdefault(samples.spreads[first[g]], column)
            if original is not column and np.array_equal(original, column):
                found.append(g)
        return found

    @functools.cached_property
    def least_coefficients(self) -> np.ndarray:
        """The fewest coefficients that a variable adds to a support, if it adds any.

        That is its rank beyond all the other variables, or 1 where they are too many to factorise.
        """
        samples = self.samples
        (size, n_samples), first = samples.columns.shape, samples.first - 1
        counts = np.add.reduceat((samples.lengths[1:] > 0).astype(np.intp), first[:-1])
        if not self._design.ridge and (size > min(n_samples, WIDEST_COVER) or counts.max() < 2):
            counts[:] = 1
        elif not self._design.ridge:
            rule, members = self.dependence(np.arange(1, size)), np.arange(size - 1)
            rank = rule.rank(members)
            for g in np.flatnonzero((counts > 1) & (rank < counts.sum())):
                counts[g] = rank - rule.rank(np.delete(members, slice(first[g], first[g + 1])))
        counts = np.maximum(counts, 1)
        counts[list(self.include)] = 0  # Goal.by_size has theirs.
        return counts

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
        deviations = np.sqrt(samples.spreads[columns] / samples.spreads[0])
        sizes = beta * deviations if design.scale else coef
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
