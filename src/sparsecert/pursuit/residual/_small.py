"""OMP for a small call, and for a stack in which each signal has its own matrix.

It is compiled whole, so that a call is one trip from Python, and keeps to the ordinary course of
things: a signal that meets nearly dependent atoms, extreme scales, NaN or no further progress is
handed over to the general form.
"""

import math

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._atoms._matrix import Atoms, StackedAtoms
from sparsecert.pursuit._codes import EXACT_FIT, HANDED_OVER, NO_PROGRESS, NOISE, Codes, join
from sparsecert.pursuit._noise import is_significant, most_tested, noise_dimension
from sparsecert.pursuit._options import Options, for_kernels
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit._rules import (
    ONE,
    SUMS,
    ZERO,
    as_returned,
    assign,
    negligible,
    norm_of,
    squared,
    target_norm,
    unit_factor,
    verdict,
)
from sparsecert.pursuit.residual._columns import (
    LEAST_PIVOT,
    add_column,
    choose,
    combine,
    project,
    substitute,
)
from sparsecert.pursuit.residual._form import ResidualForm, solve_some, unsolved
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._threads import even_share

# Tuning: the multiply-adds of a small call, of a task on a stack, and the most for one matrix of a
# stack, since Ctrl-C waits for it.
_SMALL_WORK, _TASK_WORK, _MOST_WORK = 2**21, 2**24, 2**28
# Tuning: the multiply-adds that take as long as the rest of a step, and as preparing an entry of A.
_STEP_WORK, _ENTRY_WORK = 2**11, 6
_MODERATE = 1e100  # Proof: a norm within this factor of 1 can be squared without underflow.


def _work(atoms: Atoms, options: Options) -> int:
    return (atoms.shape[0] * atoms.shape[1] + _STEP_WORK) * options.likely_steps(atoms.shape)


def is_small(problem: RecoveryProblem, options: Options) -> bool:
    """Say whether setting up either of the other forms would cost more than it saves."""
    atoms = problem.atoms
    preparing = 0 if atoms.reused else _ENTRY_WORK * atoms.matrix.size
    work = preparing + problem.n_signals * _work(atoms, options)
    return work <= _SMALL_WORK and not options.keep_path


def solve_small(problem: RecoveryProblem, options: Options) -> Codes:
    """Solve all the signals on the one matrix, on this thread."""
    atoms, dtype = problem.atoms, problem.dtype
    stack = atoms.keep(("stack", dtype.kind), lambda: _measured(atoms.matrix[None], dtype))
    codes = _pursue(problem, options, slice(None), stack)
    return problem.in_dtype(codes.completed(lambda hard: solve_some(problem, options, hard)))


def solve_stack(problem: RecoveryProblem, options: Options, atoms: StackedAtoms) -> Codes:
    """Solve each signal on its own matrix."""
    work, budget = _work(atoms, options), problem.budget
    plain = options.is_plain and options.observed is None and not options.keep_path
    compiled = plain and budget.callback is None and work <= _MOST_WORK

    def alone(s: int) -> Codes:
        own = atoms.one(s).for_signals(problem.dtype)
        return ResidualForm(problem, options, own).solve(slice(s, s + 1))

    def solve(columns: slice) -> Codes:
        if problem.stop:
            return unsolved(problem, options, columns)
        if not compiled:
            return join(map(alone, range(problem.n_signals)[columns]))
        codes = _pursue(problem, options, columns, _measured(atoms.matrix[columns], problem.dtype))
        return codes.completed(lambda hard: map(alone, columns.start + hard))

    size = _TASK_WORK // work if compiled else min(_TASK_WORK // work, 16)
    n_threads = budget.n_threads if size < problem.n_signals else 1
    return problem.run(solve, problem.blocks(even_share(problem.n_signals, size, n_threads)))


def _measured(stack: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return matrices as the kernel reads them, and 1 / norm for the first one's columns."""
    stack, scales = for_kernels(stack, dtype), np.empty(stack.shape[2])
    measure_columns(stack[0], scales)
    return stack, scales


def _pursue(problem: RecoveryProblem, options: Options, columns: slice, measured: tuple) -> Codes:
    (stack, scales), signals = measured, options.signals(problem, columns)
    (_, m, n), dtype = stack.shape, stack.dtype
    size, capacity = len(signals), min(options.most, m, n)
    room = np.empty((2 * capacity + 2, m), dtype), np.empty((3, 2 * n)), np.arange(m)
    out = Codes.empty(size, capacity, dtype)
    rules = *options.limits(columns, size), options.normalize, problem.eps, options.noise_test(m)
    return out.cut(pursue_each(stack, scales, signals, rules, room, out[:5]))


@kernel(**SUMS)
def measure_columns(A: np.ndarray, scales: np.ndarray) -> None:
    """Find 1 / norm for each column: 0 for a zero one, and NaN if its squares leave the range."""
    for j in range(len(scales)):
        scales[j] = 0
    for i in range(len(A)):
        for j in range(len(scales)):
            scales[j] += squared(A[i, j])
    for j in range(len(scales)):
        if 0 < scales[j] < math.inf:
            scales[j] = 1 / math.sqrt(scales[j])
            continue
        for i in range(len(A)):
            if A[i, j] != 0:
                scales[j] = math.nan


@kernel(inline="always")
def _correlate(A: np.ndarray, scales: np.ndarray, r: np.ndarray, room: tuple) -> np.ndarray:
    """Return |Aᴴr| for unit columns, which is |r̄ᵀA|."""
    vectors, sums, every_row = room
    conjugate, h, sizes = vectors[-2], sums[0].view(A.dtype)[: len(scales)], sums[1, : len(scales)]
    for i in range(len(r)):
        conjugate[i] = r[i].conjugate()
    combine(A, every_row, conjugate, h)
    for j in range(len(h)):
        size = abs(h[j].real) if A.itemsize == 8 else math.sqrt(squared(h[j]))
        sizes[j] = size * scales[j]
    return sizes


@kernel(**SUMS)
def pursue_each(
    stack: np.ndarray,
    scales: np.ndarray,
    signals: np.ndarray,
    rules: tuple[np.ndarray, np.ndarray, bool, float, tuple[int, float]],
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Solve each signal on its own matrix, or on the only one; return the number of entries.

    The ``scales`` are the first matrix's. Those of a stack are found as each comes into cache.
    """
    n_nonzero, limits, normalize, eps, (n_samples, parts) = rules
    counts, supports, values, norms, stops = out
    (_, m, n), (vectors, sums, _) = stack.shape, room
    most, weights, n_entries = len(vectors) // 2 - 1, sums[2, :n], 0
    basis, triangle, residual = vectors[:most], vectors[most:], vectors[-1]
    for s in range(len(signals)):
        A = stack[s % len(stack)]
        if 0 < s < len(stack):
            measure_columns(A, scales)
        support, coef, unit = supports[n_entries:], values[n_entries:], unit_factor(signals[s])
        ordinary = unit > 0
        for j in range(n):
            scale = scales[j]
            weights[j] = (scale > 0) / (1.0 if normalize else max(scale, 1 / _MODERATE))
            ordinary &= (scale == 0) | ((scale > 1 / _MODERATE) & (scale < _MODERATE))
        assign(residual, unit, signals[s])
        norm = y_norm = norm_of(residual)
        count, target = ZERO, target_norm(limits[s] * unit, y_norm, eps) + 16 * EPS * y_norm
        tested = noise_dimension(residual, n_samples)
        last, kept = min(most, most_tested(tested, n) if tested else n_nonzero[s]), (count, norm)

        while ordinary and norm > target and count < last:
            sizes = _correlate(A, scales, residual, room)
            support[count] = j = choose(sizes, weights, 0.0, norm, y_norm, eps)
            for i in range(m):
                basis[count, i] = A[i, j] * scales[j]
            weights[j], coef[count], before = 0, 0, norm
            ordinary = j >= 0 and add_column(basis, triangle, count) > LEAST_PIVOT
            norm = project(basis[: count + 1], residual, norm, coef)
            ordinary &= not negligible(math.sqrt(squared(coef[count])), before, y_norm, m, eps)
            count += 1
            ratio = (norm / before) ** 2 if tested else 1.0
            if not tested or is_significant(ratio, norm <= target, tested, count, ONE, n, parts):
                kept = count, norm

        count, norm = kept if ordinary else (ZERO, y_norm)
        substitute(triangle, coef[:count])
        assign(residual, unit, signals[s])
        for u in range(count):
            j = support[u]
            value = as_returned(coef[u], scales[j], eps) * scales[j]
            for i in range(m):
                residual[i] -= value * A[i, j]
            coef[u] = value * (1 / unit)
        true_norm = norm_of(residual)
        stop = verdict(true_norm, y_norm, limits[s] * unit, count == n_nonzero[s], eps)
        stop = NOISE if tested and stop != EXACT_FIT else stop
        if not ordinary or stop == NO_PROGRESS or true_norm > norm + 16 * eps * y_norm:
            count, stop = 0, HANDED_OVER
        counts[s], norms[s], stops[s] = count, true_norm / unit, stop
        n_entries += count
    return n_entries
