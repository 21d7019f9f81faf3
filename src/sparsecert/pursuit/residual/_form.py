"""OMP on true residuals: for few signals, sparse arrays, operators, masks and hard cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sparsecert._errors import phrase
from sparsecert._memory import require_memory
from sparsecert.pursuit._atoms import Atoms, reciprocal
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit._rules import Rules, likely_steps, wide
from sparsecert.pursuit.residual._matching import Matcher, single_precision_screen
from sparsecert.pursuit.residual._nonnegative import extend_positive
from sparsecert.pursuit.residual._qr import State, begin, extend, keep_unfinished
from sparsecert.pursuit.residual._shared_matching import SharedMatcher

_FIRST_CAPACITY = 128  # Tuning: the most atoms that there is room for at first.


def block_size(problem: RecoveryProblem, rules: Rules) -> int:
    """Return how many groups advance together: enough for fast products, in bounded memory."""
    m, n = problem.atoms.shape
    most = min(rules.n_nonzero, m, n)
    if problem.atoms.matrix is None:
        return 1
    by_work = 2**32 // (problem.atoms.matrix.size + 1)
    return max(1, min(256, by_work, 2**24 // (most * (2 * m + most) + 3 * n)))


def solve_by_residuals(problem: RecoveryProblem, rules: Rules, observed: Any) -> Codes:
    """Run OMP on every signal."""
    atoms = problem.atoms
    screen = single_precision_screen(atoms, problem.n_signals * likely_steps(rules, atoms.shape))

    def solve(columns: slice) -> Codes:
        mask = None if observed is None else observed.reshape(problem.Y.shape)[:, columns].T
        return solve_block(problem, rules, columns, screen=screen, mask=mask)

    return problem.run(solve, problem.blocks(block_size(problem, rules)))


def solve_columns(problem: RecoveryProblem, rules: Rules, columns: np.ndarray) -> Iterator[Codes]:
    """Yield the answers for some of the signals, block by block, on this thread."""
    size = block_size(problem, rules)
    for first in range(0, len(columns), size):
        yield solve_block(problem, rules, columns[first : first + size])


def solve_block(
    problem: RecoveryProblem,
    rules: Rules,
    columns: slice | np.ndarray,
    *,
    screen: Atoms | None = None,
    mask: np.ndarray | None = None,
    starts: np.ndarray | None = None,
) -> Codes:
    """Run textbook OMP on a block of signals, in groups if ``starts`` is given."""
    atoms = problem.atoms
    signals = np.array(problem.Y[:, columns].T, wide(problem.dtype), order="C")
    inverse_norms = reciprocal(atoms.norms)
    if mask is not None:
        signals[~mask] = 0
        if rules.normalize:
            inverse_norms = reciprocal(atoms.observed_norms(mask))
    most = min(rules.n_nonzero, *atoms.shape)
    capacity = min(most, _FIRST_CAPACITY, 2 * likely_steps(rules, atoms.shape))
    if rules.n_nonzero <= atoms.shape[1] and not rules.max_residual:
        capacity = most
    state = _new_state(signals, starts, inverse_norms, capacity)
    if starts is None:
        matcher = Matcher(atoms, rules, screen)
    else:
        matcher = SharedMatcher(atoms, rules, screen, problem.checkpoint)

    begin(state)
    active = np.arange(len(state.counts))
    step = extend_positive if rules.positive else extend
    path, n_steps = [], 0
    while len(active := active[: keep_unfinished(state, rules, active)]):
        problem.checkpoint()
        if n_steps >= capacity < most and state.counts.max() == capacity:
            capacity = min(most, 2 * capacity)
            state = _widened(state, capacity)
        chosen = matcher.choose(state, active)
        new = np.ascontiguousarray(atoms.columns(np.maximum(chosen, 0)).T, signals.dtype)
        if mask is not None:
            new *= mask[active]
        state.stuck[active] = chosen < 0
        step(state, rules.eps, active, chosen, new)
        n_steps += 1
        if rules.keep_path:
            path.append((active.copy(), state.n_steps[active], *_entries(state, active, active)))
    groups: Any = slice(None)
    if starts is not None:
        groups = np.repeat(np.arange(len(state.counts)), np.diff(starts))
    norms = state.norms / state.factors[groups]
    codes = Codes(*_entries(state, groups, slice(None)), norms, state.stops)
    if not rules.keep_path:
        return codes
    # Finishing may have refined the last step's coefficients.
    return _with_path(
        codes, state.n_steps, [*path, (np.arange(len(norms)), state.n_steps, *codes[:3])]
    )


def _entries(state: State, groups: Any, signals: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts, supports and coefficients, in the caller's units, of some signals."""
    counts = state.counts[groups]
    used = np.arange(state.support.shape[1]) < counts[:, None]
    scales = state.scales[groups][used] / state.factors[groups].repeat(counts)
    return counts, state.support[groups][used], state.coef[signals][used] * scales


def _with_path(codes: Codes, n_steps: np.ndarray, snapshots: list[Any]) -> Codes:
    """Attach the last snapshot of each step. A refused atom makes a snapshot but no step."""
    signals, steps, *entries = map(np.concatenate, zip(*snapshots, strict=True))
    last = np.full(n_steps.sum(), -1)
    (real,) = np.nonzero(steps)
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


def _new_state(
    signals: np.ndarray, starts: np.ndarray | None, inverse_norms: np.ndarray, capacity: int
) -> State:
    (n_signals, m), dtype = signals.shape, signals.dtype
    n_groups = n_signals if starts is None else len(starts) - 1
    return State(
        starts=np.arange(n_signals + 1) if starts is None else starts,
        signals=signals,
        residuals=np.empty_like(signals),
        y_norms=np.empty(n_signals),
        norms=np.empty(n_signals),
        projected=np.empty(n_signals),
        stops=np.empty(n_signals, np.uint8),
        parts=np.zeros(n_signals, dtype),
        factors=np.empty(n_groups),
        group_y_norms=np.empty(n_groups),
        group_norms=np.empty(n_groups),
        counts=np.zeros(n_groups, np.intp),
        n_steps=np.zeros(n_groups, np.intp),
        stuck=np.zeros(n_groups, bool),
        inverse_norms=np.full((n_groups, inverse_norms.shape[-1]), inverse_norms),
        spare=np.zeros(m, dtype),
        **_room(n_signals, n_groups, m, capacity, dtype),
    )


def _widened(state: State, capacity: int) -> State:
    n_signals, m = state.signals.shape
    room = _room(n_signals, len(state.counts), m, capacity, state.signals.dtype)
    for name, array in room.items():
        old = getattr(state, name)
        array[tuple(map(slice, old.shape))] = old
    return state._replace(**room)
