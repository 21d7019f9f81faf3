"""OMP on true residuals, in general form: for any A, any option and every hard case."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from sparsecert.inputs._arrays import find_nonfinite
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import counted
from sparsecert.pursuit._atoms import Atoms, column_norms_of, reciprocal
from sparsecert.pursuit._codes import EXACT_FIT, MAX_RESIDUAL, NO_PROGRESS, NOISE, STOPS, Codes
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit._rules import LIMIT_EPS, wide
from sparsecert.pursuit.residual._block_matching import BlockMatcher
from sparsecert.pursuit.residual._matching import Matcher, single_precision_screen
from sparsecert.pursuit.residual._nonnegative import extend_positive
from sparsecert.pursuit.residual._qr import State, begin, extend, keep_unfinished
from sparsecert.pursuit.residual._shared_matching import SharedMatcher
from sparsecert.pursuit.residual._significance import SignificantSteps
from sparsecert.runtime._memory import require_memory

_FIRST_CAPACITY = 128  # Tuning: the most atoms that there is room for at first.


class ResidualForm:
    """Solves blocks of a problem's signals, on its own atoms unless others are given."""

    def __init__(
        self, problem: RecoveryProblem, options: Options, atoms: Atoms | None = None
    ) -> None:
        self.problem, self.options, self.atoms = problem, options, atoms or problem.atoms
        self.most, self.screen = min(options.most, *self.atoms.shape), self.atoms

    @cached_property
    def norms(self) -> np.ndarray:
        """The norms of the atoms, over the observed samples if all signals have the same."""
        observed, normalize = self.options.observed, self.options.normalize
        norms = self.atoms.norms_for(normalize, self.problem.budget)
        if normalize and np.ndim(observed) == 1 and not self.problem.stop:
            return self.atoms.observed_norms(observed[None])[0]
        return norms

    def prepare(self, n_products: int) -> None:
        """Do once what all blocks need, expecting so many products with A."""
        self.norms  # noqa: B018  (finding an operator's has a progress display of its own)
        if self.options.blocks is None:
            self.screen = single_precision_screen(self.atoms, n_products) or self.atoms

    def block_size(self) -> int:
        """Return how many groups advance together: enough for fast products, in bounded memory."""
        if self.atoms.matrix is None or self.problem.budget.callback is not None:
            return 1
        (m, n), by_work = self.atoms.shape, 2**32 // (self.atoms.matrix.size + 1)
        return max(1, min(256, by_work, 2**24 // (self.most * (2 * m + self.most) + 3 * n)))

    def solve_all(self) -> Codes:
        """Run OMP on every signal."""
        problem = self.problem
        problem.check_finite(self.options.observed)
        self.prepare(problem.n_signals * self.options.likely_steps(self.atoms.shape))
        return problem.run(self.solve, problem.blocks(self.block_size()))

    def solve_some(self, columns: list[int]) -> Iterator[Codes]:
        """Yield the answers for some of the signals, block by block, on this thread."""
        size = self.block_size()
        return (self.solve(columns[first : first + size]) for first in range(0, len(columns), size))

    def solve(self, columns: Any, starts: np.ndarray | None = None) -> Codes:
        """Run textbook OMP on a block of signals, in groups if ``starts`` is given."""
        problem, options = self.problem, self.options.of(columns)
        if problem.stop:
            return unsolved(problem, self.options, columns)
        signals = _finite_signals(problem, self.options, columns)
        state = self._begin(signals, options, starts, self._first_capacity(options))
        matcher, active = self._matcher(starts), np.arange(len(state.counts))
        groups = np.repeat(active, np.diff(state.starts))
        path, stop, cut = [], None, np.zeros(len(active), bool)
        test = options.noise_parts and SignificantSteps(state, self.atoms, options, problem.eps)
        while n_active := keep_unfinished(state, problem.eps, options.positive, active):
            active = active[:n_active]
            state = self._step(state, active, matcher.choose(state, active), options)
            if options.keep_path:
                entries = _entries(state, active, active)
                path.append((active.copy(), state.n_steps[active], *entries))
            stop = self._report(state, groups)
            # A callback that ends the call gets the fit that it saw.
            if test and stop != "stopped":
                active = test.review(state, active)
            if stop:
                cut[active], state.stuck[active] = ~state.stuck[active], True
        codes = _answers(state, groups, state.stops)
        if test:
            tested = test.tested & ~(cut & (stop == "stopped"))
            rewound = tested & (test.n_steps < state.n_steps)
            if rewound.any():
                (places,) = np.nonzero(rewound[groups])
                sizes, own = np.diff(state.starts)[rewound], options.of(places)
                earlier = self._fit(signals[places], own, sizes, test.supports[rewound])
                codes = codes.replacing(places.tolist(), [earlier])
                state.n_steps[rewound] = test.n_steps[rewound]
            codes.stop[(tested & ~cut)[groups] & (codes.stop != EXACT_FIT)] = NOISE
        if stop:
            codes.stop[cut[groups] & (codes.stop == NO_PROGRESS)] = STOPS.index(stop)
        return _with_path(codes, state.n_steps, path) if options.keep_path else codes

    def _fit(
        self, signals: np.ndarray, options: Options, sizes: np.ndarray, supports: np.ndarray
    ) -> Codes:
        """Fit groups of the given sizes by least squares, each on its row of ``supports``."""
        options = options._replace(normalize=False)  # No atom is chosen, so no norms are needed.
        state = self._begin(signals, options, np.append(0, np.cumsum(sizes)), supports.shape[1])
        active, eps = np.arange(len(sizes)), self.problem.eps
        extend(state, eps, active, supports, self._columns(state, active, supports, options), True)
        state.stuck[:] = True
        keep_unfinished(state, eps, options.positive, active.copy())
        return _answers(state, np.repeat(active, sizes), state.stops)

    def _first_capacity(self, options: Options) -> int:
        if options.most <= self.atoms.shape[1] and not np.any(options.max_residual):
            return self.most
        if options.noise_parts and self.most <= _FIRST_CAPACITY:
            return self.most
        return min(self.most, _FIRST_CAPACITY, 2 * options.likely_steps(self.atoms.shape))

    def _begin(
        self, signals: np.ndarray, options: Options, starts: np.ndarray | None, capacity: int
    ) -> State:
        """Return the state of signals with no atoms yet, and room for ``capacity``."""
        (n_signals, m), norms = signals.shape, self.norms
        if options.normalize and np.ndim(options.observed) == 2:
            norms = self.atoms.observed_norms(options.observed.T)
        starts = np.arange(n_signals + 1) if starts is None else starts
        n_groups, (n_nonzero, limits) = len(starts) - 1, options.limits(slice(None), n_signals)
        state = State(
            starts=starts,
            signals=signals.copy(),
            residuals=np.empty_like(signals),
            limits=limits,
            y_norms=np.empty(n_signals),
            norms=np.empty(n_signals),
            projected=np.empty(n_signals),
            stops=np.empty(n_signals, np.uint8),
            parts=np.zeros(n_signals, signals.dtype),
            n_nonzero=n_nonzero[starts[:-1]],
            factors=np.empty(n_groups),
            group_y_norms=np.empty(n_groups),
            group_norms=np.empty(n_groups),
            counts=np.zeros(n_groups, np.intp),
            n_steps=np.zeros(n_groups, np.intp),
            stuck=np.zeros(n_groups, bool),
            inverse_norms=np.full((n_groups, norms.shape[-1]), reciprocal(norms)),
            spare=np.zeros(m, signals.dtype),
            **_room(n_signals, n_groups, m, capacity, signals.dtype),
        )
        begin(state)
        return state

    def _matcher(self, starts: np.ndarray | None) -> Matcher:
        shared = self.atoms, self.screen, self.options, self.problem.eps
        if starts is not None:
            return SharedMatcher(*shared, self.norms, self.problem.checkpoint)
        return Matcher(*shared) if self.options.blocks is None else BlockMatcher(*shared)

    def _step(
        self, state: State, active: np.ndarray, chosen: np.ndarray, options: Options
    ) -> State:
        """Give each active group the atoms in its row of ``chosen``, making room if need be."""
        capacity = state.support.shape[1]
        if capacity < self.most and capacity < (needed := state.counts.max() + chosen.shape[1]):
            state = _widened(state, min(self.most, max(int(needed), 2 * capacity)))
        new = self._columns(state, active, chosen, options)
        if self.options.positive:
            extend_positive(state, self.problem.eps, active, chosen, new)
        else:
            extend(state, self.problem.eps, active, chosen, new, self.options.blocks is not None)
        return state

    def _columns(
        self, state: State, active: np.ndarray, chosen: np.ndarray, options: Options
    ) -> np.ndarray:
        """Return the chosen atoms of each active group, with 0 for what it does not observe."""
        columns = self.atoms.columns(np.maximum(chosen.ravel(), 0)).T
        new = np.ascontiguousarray(columns, state.signals.dtype).reshape(*chosen.shape, -1)
        if (observed := options.observed) is not None:
            new *= observed if observed.ndim == 1 else observed.T[active, None]
        return new

    def _report(self, state: State, groups: np.ndarray) -> str | None:
        note = ""
        if self.problem.budget.progress:
            norm = (state.norms / state.factors[groups]).max()
            note = f"{counted(int(state.counts.max()), 'atom')}, residual {norm:.3g}"
        return self.problem.report(
            note, lambda: _answers(state, groups, np.full_like(state.stops, STOPS.index("stopped")))
        )


def _finite_signals(problem: RecoveryProblem, options: Options, columns: Any) -> np.ndarray:
    signals = options.signals(problem, columns)
    if find_nonfinite(signals):
        problem.check_finite(options.observed)  # This names the place in the caller's array.
    return signals


def unsolved(problem: RecoveryProblem, options: Options, columns: Any) -> Codes:
    """Return the fit with no atoms, for signals that the call was stopped before."""
    norms = column_norms_of(_finite_signals(problem, options, columns).T)
    counts, limits = np.zeros(len(norms), np.intp), options.limits(columns, len(norms))[1]
    stops = np.full(len(norms), STOPS.index(str(problem.stop)), np.uint8)
    stops[norms <= limits + LIMIT_EPS * problem.eps * norms] = MAX_RESIDUAL
    stops[norms == 0] = EXACT_FIT
    codes = Codes(counts, counts[:0], np.empty(0, wide(problem.dtype)), norms, stops)
    return _with_path(codes, counts, []) if options.keep_path else codes


def _answers(state: State, groups: np.ndarray, stops: np.ndarray) -> Codes:
    """Return the present fit of every signal, given the group of each."""
    return Codes(*_entries(state, groups, slice(None)), state.norms / state.factors[groups], stops)


def _entries(state: State, groups: Any, signals: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, supports and coefficients, in the caller's units, of some signals."""
    counts = state.counts[groups]
    used = np.arange(state.support.shape[1]) < counts[:, None]
    scales = state.scales[groups][used] / state.factors[groups].repeat(counts)
    return counts, state.support[groups][used], state.coef[signals][used] * scales


def _with_path(codes: Codes, n_steps: np.ndarray, snapshots: list[Any]) -> Codes:
    """Attach the last snapshot of each step. A refused atom makes a snapshot but no step.

    Snapshots after a signal's ``n_steps`` are of steps that fitted noise, and are left out.
    """
    final = np.arange(len(n_steps)), n_steps, *codes[:3]  # Finishing may have refined the fit.
    signals, steps, *entries = map(np.concatenate, zip(*snapshots, final, strict=True))
    last = np.full(n_steps.sum(), -1)
    (real,) = np.nonzero((steps > 0) & (steps <= n_steps[signals]))
    np.maximum.at(last, (np.cumsum(n_steps) - n_steps)[signals[real]] + steps[real] - 1, real)
    return codes.with_path(n_steps, last, *entries)


def _room(n_signals: int, n_groups: int, m: int, capacity: int, dtype: np.dtype) -> dict[str, Any]:
    """Allocate the parts of a state that grow with the support."""
    require_memory(
        capacity * (n_groups * (2 * m + capacity) + n_signals) * dtype.itemsize,
        f"Fitting {capacity:,} atoms of length {m:,}",
        phrase("pass a smaller {n_nonzero} or a larger {max_residual}"),
    )
    return {
        "coef": np.empty((n_signals, capacity), dtype),
        "support": np.empty((n_groups, capacity), np.intp),
        "scales": np.empty((n_groups, capacity)),
        "columns": np.empty((n_groups, capacity, m), dtype),
        "basis": np.empty((n_groups, capacity, m), dtype),
        "triangle": np.empty((n_groups, capacity, capacity), dtype),
        "scratch": np.empty((2, capacity), dtype),
    }


def _widened(state: State, capacity: int) -> State:
    n_signals, m = state.signals.shape
    room = _room(n_signals, len(state.counts), m, capacity, state.signals.dtype)
    for name, array in room.items():
        old = getattr(state, name)
        array[tuple(map(slice, old.shape))] = old
    return state._replace(**room)
