"""The user's samples, and the sums and factors that are worked out from them a band at a time."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix, build_covariance, gram
from sparsecert.covariance.passes._moments import HUGE, MEAN_SHARE, MOST_SHIFTS, measure
from sparsecert.covariance.passes._plan import make_plan, open_data
from sparsecert.covariance.passes._samples import Job, LocalSamples, Samples, split
from sparsecert.covariance.passes._terms import TINY, shifted
from sparsecert.inputs._arrays import dense, is_dask, is_sparse
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.runtime._memory import require_memory
from sparsecert.subset._objective import Design

# Tuning: the samples in one QR factorisation, and the panel whose bands are about as tall.
_STRIP_ROWS, _LEAST_SIDE = 1024, 512
_DISTINCT_BYTES = 2**21  # Tuning: the distinct rows that are worth exact arithmetic.

_Pair = tuple[np.ndarray, np.ndarray]  # For X and for Y.


class Sums(NamedTuple):
    """Weighted sums over the columns of A = X − shift: of A, of |A|², and of Aᴴ times the targets.

    Without an intercept, ``shift`` and ``linear`` are zero. With one, a column is shifted if its
    mean would cancel its spread, so centring takes away at most ``MEAN_SHARE`` of its squares.
    """

    shift: np.ndarray
    linear: np.ndarray
    squares: np.ndarray
    cross: np.ndarray
    mean: np.ndarray  # What centring subtracts from X.
    centred: np.ndarray  # The squares that it leaves.
    raw_norms: np.ndarray  # Bounds on the norms as the user gave them, which rounding follows.


def _sums(shift: np.ndarray, y_shift: np.ndarray, weighted: bool, piece: Any, rest: Any) -> Any:
    """Return a band's part of the sums. ``rest`` holds its targets, and then any weights."""
    with np.errstate(all="ignore"):
        A = shifted(piece, shift)
        weights = rest[:, -1].real if weighted else np.ones(len(rest))
        sides = np.column_stack([weights, weights[:, None] * (rest[:, : len(y_shift)] - y_shift)])
        squares = abs(A).power(2) if is_sparse(A) else (A * A.conj()).real
        return np.column_stack([weights @ squares, A.T.conj() @ sides])


class _Triangle:
    """The R of a QR factorisation. Adding two gives that of their samples together."""

    def __init__(self, rows: np.ndarray) -> None:
        self.R = np.asarray(np.linalg.qr(rows, mode="r"))

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle(np.vstack([self.R, other.R]))


def _triangle(
    shifts: _Pair, mixes: _Pair, has_intercept: bool, weighted: bool, piece: Any, rest: np.ndarray
) -> _Triangle:
    """Factorise a band of the mixed columns, after a column of ones if there is an intercept."""
    piece, (mix, y_mix) = piece.tocsr() if is_sparse(piece) else piece, mixes
    R = np.empty((0, has_intercept + mix.shape[1]))
    for strip in split(len(rest), max(_STRIP_ROWS, 2 * mix.shape[1])):
        rows = (dense(piece[strip]) - shifts[0]) @ mix
        rows[:, -len(y_mix) :] += (rest[strip, : len(shifts[1])] - shifts[1]) * y_mix
        rows = np.hstack([np.ones((len(rows), int(has_intercept))), rows])
        if weighted:
            rows *= np.sqrt(rest[strip, -1:].real)
        triangle = _Triangle(np.vstack([R, rows]))
        R = triangle.R
    return triangle


class _Distinct(frozenset[bytes]):
    """The distinct rows of some columns. Once they are too many, adding others changes nothing."""

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return self if self.is_too_large() else _Distinct(self | other)

    def is_too_large(self) -> bool:
        return len(self) * len(next(iter(self), b"")) > _DISTINCT_BYTES


def _distinct(dtype: np.dtype, weighted: bool, piece: Any, rest: np.ndarray) -> _Distinct:
    """Return a band's distinct rows of nonzero weight."""
    rows = np.ascontiguousarray(dense(piece)[rest[:, -1] != 0 if weighted else ...], dtype)
    if (rows == rows[:, :1]).all() and (rows != rows[:1]).any():  # Two rows span those of copies.
        rows = np.outer([0, 1], np.ones(rows.shape[1], dtype))
    return _Distinct(rows.view(f"V{rows.shape[1] * dtype.itemsize}").ravel().tolist())


class Observations:
    """The sums ``x`` and ``y`` over a design's samples, whose weights add up to ``weight``.

    A sum of products of two shifted columns errs by at most ``error`` times their two norms.
    """

    def __init__(self, design: Design, budget: Budget) -> None:
        rows = slice(None) if design.rows is None else design.rows
        Y = design.y.reshape(len(design.y), -1)[rows]
        self._design, self._budget = design, budget
        self._weights = weights = None if design.weights is None else design.weights[rows]
        self._per_sample = Y if weights is None else np.column_stack([Y, weights])
        self.weight = float(len(Y) if weights is None else weights.sum())
        limit = budget.memory_limit
        self._samples = open_data(design.X, "X", rows=design.rows, limit=limit, allow_complex=True)
        self._samples.names, targets = design.names, LocalSamples(Y, "y", None)
        side = make_plan(self._samples, budget).side
        for each in self._samples, targets:
            # Bands are as short as panels are narrow, which only a memory limit makes worth it.
            each.cut(side if limit else max(side, _LEAST_SIDE))
        self.dtype = np.result_type(self._samples.dtype, targets.dtype)
        self.y = self._measure(targets, np.empty(0))
        self.x = self._measure(self._samples, self.y.shift)
        if self.y.squares.sum() < TINY and 0 < np.abs(Y).max() < TINY**0.4:
            fault = "is too small to square in double precision; multiply it by a constant first"
            raise ValueError(phrase("{y} {}.", fault))
        # Proof: as in the covariance pass, a term meets `depth` additions and a few more roundings
        # of EPS / 2 each. Twice that covers complex products.
        self.error = (max(self._samples.depth, targets.depth) + 8) * 2 * EPS

    def _run(self, samples: Samples, panels: list[np.ndarray], term: Any) -> list[Any]:
        """Sum ``term(panel)`` over the bands, for each panel of columns."""
        results: list[Any] = []
        jobs = [Job(None, (panel,), term(panel), None, self._per_sample) for panel in panels]
        samples.run(jobs, len(jobs), lambda _, total: results.append(total), self._budget.n_threads)
        return results

    def _measure(self, samples: Samples, y_shift: np.ndarray) -> Sums:
        """Pass over the data once, and again over the columns that have to be shifted."""
        shift = np.zeros(samples.size, samples.dtype)
        sums = np.zeros((samples.size, 2 + len(y_shift)), self.dtype)
        columns, weighted = np.arange(samples.size), self._weights is not None
        for shifts_left in reversed(range(MOST_SHIFTS + 1)):
            panels = [columns[part] for part in split(len(columns), samples.side)]
            parts = self._run(
                samples, panels, lambda at: partial(_sums, shift[at], y_shift, weighted)
            )
            sums[columns] = np.vstack(parts)
            squares, linear = sums[:, 0].real, sums[:, 1].conj() * self._design.fit_intercept
            if not squares.max() < HUGE:
                measure(samples, False, self._budget.n_threads)  # It names the columns at fault.
                raise ValueError(phrase("{sample_weight} is too large; divide it by a constant."))
            mean = linear / self.weight
            columns = np.flatnonzero(self.weight * np.abs(mean) ** 2 > MEAN_SHARE * squares)
            if not len(columns) or not shifts_left:
                break
            shift[columns] += (mean if shift.dtype.kind == "c" else mean.real)[columns]
        centred = np.maximum(squares - np.abs(linear) ** 2 / self.weight, 0)
        # The intercept absorbs the heaviest sample's rounding, at the cost of doubling the others'.
        heaviest = 1.0 if self._weights is None else self._weights.max()
        weight = min(self.weight, 4 * (self.weight - heaviest))
        raw_norms = np.sqrt(squares) + math.sqrt(weight) * np.abs(shift)
        return Sums(shift, linear, squares, sums[:, 2:], shift + mean, centred, raw_norms)

    def unit_gram(self) -> tuple[Matrix, bool]:
        """Return the Gram matrix of X's columns at unit length, and whether they are centred.

        The covariance pass centres only real data with no weights. Any other is just shifted.
        """
        design, budget, X = self._design, self._budget, self._design.X
        if self._weights is None and self._samples.dtype.kind == "f" and design.n_samples > 1:
            center, rows = design.fit_intercept, design.rows
            built = build_covariance(
                X, precomputed=False, center=center, scale=True, budget=budget, rows=rows
            )
            return built.matrix, True
        X = X.tocsr() if is_sparse(X) else X
        X = self._shifted_and_weighted(X if design.rows is None else X[design.rows])
        return gram(X, normalize=True, budget=budget, name="X"), False

    def _shifted_and_weighted(self, X: Any) -> Any:
        if self._weights is None and not self.x.shift.any():
            return X
        roots = np.sqrt(np.ones(X.shape[0]) if self._weights is None else self._weights)[:, None]
        if is_sparse(X):
            return shifted(X, self.x.shift).multiply(roots)
        if not is_dask(X):
            remedy = phrase("pass {X} as a Dask array, or raise {memory_limit}")
            n_bytes = 2 * X.size * self._samples.dtype.itemsize
            require_memory(n_bytes, "Weighting or centring X", remedy, self._budget.memory_limit)
        return (X - self.x.shift) * roots

    def factor(self, index: np.ndarray, mix: np.ndarray, y_mix: np.ndarray) -> np.ndarray:
        """Return the R of X[:, index] · mix, with Y * y_mix added to its last columns.

        The columns are centred and weighted, and ``index`` is sorted.
        """
        if not len(index):  # A pass needs a column, so read one and give it no weight.
            index, mix = np.zeros(1, np.intp), np.zeros((1, mix.shape[1]), mix.dtype)
        shifts, first = (self.x.shift[index], self.y.shift), int(self._design.fit_intercept)
        term = partial(_triangle, shifts, (mix, y_mix), bool(first), self._weights is not None)
        return self._run(self._samples, [index], lambda _: term)[0].R[first:, first:]

    def distinct_rows(self, index: np.ndarray) -> np.ndarray | None:
        """Return rows that satisfy no linear relation unless all of X[:, index] do, or None.

        They hold the user's exact numbers.
        """
        term = partial(_distinct, self._samples.dtype, self._weights is not None)
        (rows,) = self._run(self._samples, [np.sort(index)], lambda _: term)
        if rows.is_too_large():
            return None
        table = np.frombuffer(b"".join(sorted(rows)), self._samples.dtype).reshape(len(rows), -1)
        return table[:, np.argsort(np.argsort(index))]

    def factor_error(self, n_columns: int) -> float:
        """Return η: a factor of so many columns and Y is exact for some within η of their norms.

        Householder's method on m × n has a columnwise backward error of (6m + 41) n EPS / 2
        (Lawson and Hanson, 1974, chapter 15). The strips' errors are in separate rows, and each
        merger of two triangles adds its own. The last terms cover the few small factorisations
        that are made of the result. No factorisation has more reflections than rows.
        """
        n_rows = self._samples.n_samples
        n = n_columns + 1 + min(len(self.y.shift), n_rows + 2)
        height = min(n_rows, max(_STRIP_ROWS, 2 * n))
        n_mergers = math.ceil(n_rows / height) + 2 * len(self._samples.bands)
        return 4 * EPS * n * (height + (2 * n + 8) * (n_mergers + 2))
