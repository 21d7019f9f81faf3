"""OMP on true residuals, in general form: for any A, any option and every hard case.

The signals of a block advance together, so that their correlations are one product with A.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsecert.inputs._arrays import find_nonfinite
from sparsecert.messages._errors import phrase
from sparsecert.messages._wording import counted
from sparsecert.pursuit._atoms._matrix import Atoms, DenseAtoms, column_norms_of, reciprocal
from sparsecert.pursuit._codes import NO_PROGRESS, NOISE, STOPS, Codes, reordered
from sparsecert.pursuit._lanes import aligned_empty
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit._rules import wide
from sparsecert.pursuit.residual._matching import BlockMatcher, Matcher, SharedMatcher
from sparsecert.pursuit.residual._nonnegative import extend_positive
from sparsecert.pursuit.residual._qr import GROUP, SIGNAL, Rules, State, begin, extend, keep_going
from sparsecert.runtime._memory import require_memory

_FIRST_CAPACITY = 128  # Tuning: the most atoms that there is room for at first.
# Tuning: the products, and their multiply-adds, that repay a copy of A in single precision.
_SCREEN_PRODUCTS, _SCREEN_WORK = 24, 2**23
# Tuning: an operator or a sparse A may be far too large for m steps. It stops after a run of
# insignificant ones: this many entries over m + n, and at least the second number.
_RUN_ENTRIES, _LEAST_RUN = 2**22, 32


class ResidualForm:
    """Solves blocks of a problem's signals on ``atoms``, expecting so many products with them."""

    def __init__(
        self, problem: RecoveryProblem, options: Options, atoms: Atoms, n_products: int = 0
    ) -> None:
        self.problem, self.options, self.atoms, self.screen = problem, options, atoms, atoms
        (m, n), blocks = atoms.shape, options.blocks
        self.most = min(options.most, m, n)
        self.norms = atoms.norms_for(options.normalize, problem.budget)
        if options.normalize and np.ndim(options.observed) == 1 and not problem.stop:
            self.norms = atoms.observed_norms(options.observed[None])[0]
        longest_run = max(_LEAST_RUN, _RUN_ENTRIES // (m + n))
        if isinstance(atoms, DenseAtoms):
            longest_run = 2**62
            repays = n_products >= _SCREEN_PRODUCTS and n_products * m * n >= _SCREEN_WORK
            if repays and blocks is None:
                self.screen = atoms.keep("screen", atoms.in_single_precision) or atoms
        n_choices = n if blocks is None else int(blocks.max()) + 1
        test = options.noise_parts, n_choices, longest_run
        self.rules = Rules(problem.eps, options.positive, blocks is not None, *test)

    def block_size(self) -> int:
        """Return how many groups advance together: enough for fast products, in bounded memory."""
        if self.atoms.matrix is None or self.problem.budget.callback is not None:
            return 1
        (m, n), by_work = self.atoms.shape, 2**32 // (self.atoms.matrix.size + 1)
        return max(1, min(256, by_work, 2**24 // (self.most * (2 * m + self.most) + 3 * n)))

    def solve(self, columns: Any, starts: np.ndarray | None = None) -> Codes:
        """Run textbook OMP on a block of signals, in groups if ``starts`` is given."""
        problem, options = self.problem, self.options.of(columns)
        if problem.stop:
            return unsolved(problem, self.options, columns)
        state, scales = self.begin(self.options.signals(problem, columns), options, starts)
        matcher = (Matcher if starts is None else SharedMatcher)(self.atoms, self.screen, scales)
        if options.blocks is not None:
            matcher = BlockMatcher(self.atoms, scales, options.blocks)
        active, path = np.arange(len(state.status)), []
        while n_active := keep_going(state, active):
            active = active[:n_active]
            state = self._step(state, active, matcher.choose(state, active), options.observed)
            if options.keep_path:
                moved = active[state.status["added"][active] > 0]
                path.append((moved, state.status["n_steps"][moved], *_entries(state, moved, moved)))
            self.report(state, active)
        codes = answers(state)
        return _with_path(codes, state.status["kept_steps"], path) if options.keep_path else codes

    def begin(
        self, signals: np.ndarray, options: Options, starts: Any, *, in_turn: bool = False
    ) -> tuple[State, np.ndarray]:
        """Return the state of signals with no atoms yet, and 1 / norm for their atoms."""
        (n_signals, m), dtype, norms = signals.shape, signals.dtype, self.norms[None]
        if options.normalize and np.ndim(options.observed) == 2:
            norms = self.atoms.observed_norms(options.observed.T)
        starts = np.arange(n_signals + 1) if starts is None else starts
        each, status = np.zeros(n_signals, SIGNAL), np.zeros(len(starts) - 1, GROUP)
        status["first"], status["last"] = starts[:-1], starts[1:]
        status["n_nonzero"], each["limit"] = options.n_nonzero, options.max_residual
        status["n_samples"] = options.n_samples(m) if options.noise_parts else 0
        weights = np.sign(norms) if options.normalize else norms
        n_slots, capacity = (1, self.most) if in_turn else (len(status), self._capacity(options))
        state = State(
            rules=self.rules,
            each=each,
            signals=signals,
            residuals=aligned_empty(signals.shape, dtype),
            norms=np.empty(n_signals),
            parts=np.zeros(n_signals, dtype),
            status=status,
            weights=np.full((len(status), norms.shape[1]), weights),
            spare=aligned_empty((m,), dtype),
            places=np.arange(m),
            **_room(signals, len(status), n_slots, capacity),
        )
        begin(state)
        if np.isnan(status["factor"]).any():
            self.problem.check_finite(self.options.observed)
        status["otherwise"] = np.where(status["n_samples"], NOISE, NO_PROGRESS)
        return state, reciprocal(norms)

    def report(self, state: State, active: np.ndarray) -> None:
        """Tell the user of the fit so far, and cut the active groups short if the call must end."""
        status, note = state.status, ""
        if self.problem.budget.progress:
            norm = (state.norms / status["factor"][_groups(state)]).max()
            note = f"{counted(int(status['count'].max()), 'atom')}, residual {norm:.3g}"
        if stop := self.problem.report(note, lambda: _fit_so_far(state)):
            cut = active[~status["stuck"][active]]
            status["stuck"][cut], status["otherwise"][cut] = True, STOPS.index(stop)
            if stop == "stopped":  # A callback that ends the call gets the fit that it saw.
                status["n_samples"][cut] = 0

    def _capacity(self, options: Options) -> int:
        if options.most <= self.atoms.shape[1] and not np.any(options.max_residual):
            return self.most
        guess = self.most if options.noise_parts else 2 * options.likely_steps(self.atoms.shape)
        return min(self.most, _FIRST_CAPACITY, guess)

    def _step(self, state: State, active: np.ndarray, chosen: np.ndarray, observed: Any) -> State:
        """Give each active group the atoms in its row of ``chosen``, making room if need be."""
        n_groups, capacity = state.support.shape
        if capacity < self.most and capacity < state.status["count"].max() + chosen.shape[1]:
            capacity = min(self.most, capacity + max(capacity, chosen.shape[1]))
            room = _room(state.signals, n_groups, n_groups, capacity)
            for name, array in room.items():
                old = getattr(state, name)
                array[tuple(map(slice, old.shape))] = old
            state = state._replace(**room)
        columns = self.atoms.columns(np.maximum(chosen.ravel(), 0)).T
        columns = np.ascontiguousarray(columns, state.signals.dtype).reshape(*chosen.shape, -1)
        if observed is not None:
            columns *= observed if observed.ndim == 1 else observed.T[active, None]
        (extend_positive if self.rules.positive else extend)(state, active, chosen, columns)
        return state


def solve_all(problem: RecoveryProblem, options: Options) -> Codes:
    """Run OMP on every signal."""
    problem.check_finite(options.observed)
    n_products = problem.n_signals * options.likely_steps(problem.atoms.shape)
    form = ResidualForm(problem, options, problem.atoms, n_products)
    return problem.run(form.solve, problem.blocks(form.block_size()))


def solve_some(problem: RecoveryProblem, options: Options, columns: np.ndarray) -> Iterator[Codes]:
    """Yield the answers for some of the signals, block by block, on this thread."""
    form = ResidualForm(problem, options, problem.atoms)
    size = form.block_size()
    return (form.solve(columns[first : first + size]) for first in range(0, len(columns), size))


def unsolved(problem: RecoveryProblem, options: Options, columns: Any) -> Codes:
    """Return the fit with no atoms, for signals that the call was stopped before."""
    signals = options.signals(problem, columns)
    if find_nonfinite(signals):
        problem.check_finite(options.observed)  # This names the place in the caller's array.
    norms, counts = column_norms_of(signals.T), np.zeros(len(signals), np.intp)
    limits, stop = options.of(columns).max_residual, STOPS.index(str(problem.stop))
    stops = problem.stops(norms, norms, limits, stop)
    codes = Codes(counts, counts[:0], np.empty(0, wide(problem.dtype)), norms, stops)
    return _with_path(codes, counts, []) if options.keep_path else codes


def answers(state: State) -> Codes:
    """Return the answers of finished groups."""
    groups, stops = _groups(state), state.each["stop"]
    counts, otherwise = state.status["kept_count"][groups], state.status["otherwise"][groups]
    support, values = _leading(counts, state.kept_support[groups], state.kept_values)
    stops = np.where(stops == NO_PROGRESS, otherwise, stops)
    return Codes(counts, support, values, state.each["kept_norm"].copy(), stops)


def _fit_so_far(state: State) -> Codes:
    groups = _groups(state)
    stops = np.full(len(groups), STOPS.index("stopped"), np.uint8)
    norms = state.norms / state.status["factor"][groups]
    return Codes(*_entries(state, groups, slice(None)), norms, stops)


def _groups(state: State) -> np.ndarray:
    """Return the group of each signal."""
    return np.arange(len(state.status)).repeat(state.status["last"] - state.status["first"])


def _leading(counts: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    """Return each array's first ``counts[s]`` entries of row s, one row after another."""
    used = np.arange(counts.max(initial=0)) < counts[:, None]
    return [array[:, : used.shape[1]][used] for array in arrays]


def _entries(state: State, groups: Any, signals: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, supports and coefficients, in the caller's units, of some signals."""
    counts, factors = state.status["count"][groups], state.status["factor"][groups]
    rows = state.support[groups], state.coef[signals], state.scales[groups]
    support, coef, scales = _leading(counts, *rows)
    return counts, support, coef * (scales / factors.repeat(counts))


def _with_path(codes: Codes, n_steps: np.ndarray, snapshots: list[Any]) -> Codes:
    """Attach the snapshots before each signal's last step, and for that step its answer.

    Later snapshots are of steps that fitted noise.
    """
    final = np.arange(len(n_steps)), n_steps - 1, *codes[:3]
    signals, steps, *entries = map(np.concatenate, zip(*snapshots, final, strict=True))
    wanted = steps < n_steps[signals] - 1
    wanted[-len(n_steps) :] = n_steps > 0
    order = np.flatnonzero(wanted)[np.argsort(signals[wanted], kind="stable")]
    return Codes(*codes[:6], n_steps.copy(), *reordered(order, *entries))


def _room(signals: np.ndarray, n_groups: int, n_slots: int, capacity: int) -> dict[str, Any]:
    """Allocate the parts of a state that grow with the support."""
    (n_signals, m), dtype = signals.shape, signals.dtype
    require_memory(
        capacity * (n_slots * (2 * m + capacity) + 2 * n_signals) * dtype.itemsize,
        f"Fitting {capacity:,} atoms of length {m:,}",
        phrase("pass a smaller {n_nonzero} or a larger {max_residual}"),
    )
    return {
        "coef": np.empty((n_signals, capacity), dtype),
        "kept_values": np.empty((n_signals, capacity), dtype),
        "support": np.empty((n_groups, capacity), np.intp),
        "kept_support": np.empty((n_groups, capacity), np.intp),
        "scales": np.empty((n_groups, capacity)),
        "columns": aligned_empty((n_slots, capacity, m), dtype),
        "basis": aligned_empty((n_slots, capacity, m), dtype),
        "triangle": np.empty((n_slots, capacity, capacity), dtype),
        "scratch": np.empty((2, capacity), dtype),
    }
