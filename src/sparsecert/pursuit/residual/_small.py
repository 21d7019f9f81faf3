"""OMP for a small call, and for a stack in which each signal has its own matrix."""

import numpy as np

from sparsecert.pursuit._atoms import Atoms, StackedAtoms
from sparsecert.pursuit._codes import Codes, join
from sparsecert.pursuit._options import Options, for_kernels
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit.residual._form import ResidualForm, solve_some, unsolved
from sparsecert.pursuit.residual._small_kernel import measure_columns, pursue_each
from sparsecert.runtime._threads import even_share

# Tuning: the multiply-adds of a small call, of a task on a stack, and the most for one matrix of a
# stack, since Ctrl-C waits for it.
_SMALL_WORK, _TASK_WORK, _MOST_WORK = 2**21, 2**24, 2**28
# Tuning: the multiply-adds that take as long as the rest of a step, and as preparing an entry of A.
_STEP_WORK, _ENTRY_WORK = 2**11, 6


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
    codes = _pursue(problem, options, slice(None), *stack)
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
        codes = _pursue(problem, options, columns, *_measured(atoms.matrix[columns], problem.dtype))
        return codes.completed(lambda hard: map(alone, columns.start + hard))

    size = _TASK_WORK // work if compiled else min(_TASK_WORK // work, 16)
    n_threads = budget.n_threads if size < problem.n_signals else 1
    return problem.run(solve, problem.blocks(even_share(problem.n_signals, size, n_threads)))


def _measured(stack: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return matrices as the kernel reads them, and 1 / norm for the first one's columns."""
    stack, scales = for_kernels(stack, dtype), np.empty(stack.shape[2])
    measure_columns(stack[0], scales)
    return stack, scales


def _pursue(
    problem: RecoveryProblem,
    options: Options,
    columns: slice,
    stack: np.ndarray,
    scales: np.ndarray,
) -> Codes:
    signals, (_, m, n), dtype = options.signals(problem, columns), stack.shape, stack.dtype
    size, capacity = len(signals), min(options.most, m, n)
    room = np.empty((2 * capacity + 1, m), dtype), np.empty((4, 2 * n)), np.arange(m)
    out = Codes.empty(size, capacity, dtype)
    rules = *options.limits(columns, size), options.normalize, problem.eps, options.noise_test(m)
    return out.cut(pursue_each(stack, scales, signals, rules, room, out[:5]))
