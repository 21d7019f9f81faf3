"""Simultaneous OMP over all the groups: by its kernel on a dense A, and else in general form."""

import math

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._atoms import DenseAtoms, reciprocal
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._lanes import STRIP, aligned_empty, padded
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit._rules import narrow, selection_weights, wide
from sparsecert.pursuit.residual._form import ResidualForm
from sparsecert.pursuit.residual._shared_kernel import (
    FEW_RIVALS,
    MODERATE,
    Room,
    SharedTables,
    pursue_groups,
)
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import even_share

# Tuning: entries of the signals and correlations in one task, in the kernel and in the general
# form, whose every step is a product with A that needs many rows.
_KERNEL_ENTRIES, _GENERAL_ENTRIES = 2**19, 2**21
# Tuning: the most entries of a table, steps, and multiply-adds of one task in the kernel, for
# which Ctrl-C waits.
_TABLE_ENTRIES, _MOST_STEPS, _MOST_WORK = 2**24, 256, 2**31


def solve_groups(problem: RecoveryProblem, options: Options, labels: np.ndarray) -> Codes:
    """Solve the groups of signals that have the same label, numbered from 0."""
    (m, n), sizes = problem.atoms.shape, np.bincount(labels)
    starts, largest = np.append(0, np.cumsum(sizes)), int(sizes.max())
    order = None if (labels[1:] >= labels[:-1]).all() else np.argsort(labels, kind="stable")
    steps, entries = options.likely_steps((m, n)), largest * (m + n)
    work = steps * (m * n + 3 * largest * m + (m if _is_tall(largest, m) else largest) * n)
    compiled = (
        isinstance(problem.atoms, DenseAtoms)
        and problem.budget.callback is None
        and not options.noise_parts  # The test needs residuals, which the kernel does not form.
        and (steps <= _MOST_STEPS and m * n <= _TABLE_ENTRIES and work <= _MOST_WORK)
    )
    if compiled:
        tables, general = _tables(problem, len(sizes) * steps), None
        most = 1 if _is_tall(largest, m) else min(_KERNEL_ENTRIES // entries, _MOST_WORK // work)
    else:
        problem.check_finite()
        general = _general_form(problem, options, largest)
        general.prepare(problem.n_signals + len(sizes) * steps)
        most = min(_GENERAL_ENTRIES // entries, general.block_size())

    def solve(first: int) -> Codes:
        ends = starts[first : first + size + 1]
        columns = slice(ends[0], ends[-1]) if order is None else order[ends[0] : ends[-1]]
        if general or problem.stop:
            return (general or ResidualForm(problem, options)).solve(columns, ends - ends[0])
        codes = _pursue(problem, options, tables, columns, ends - ends[0])
        if not (hard := codes.handed_over()):
            return codes
        again = np.r_[columns][hard]
        cuts = np.append(0, np.cumsum(np.unique(labels[again], return_counts=True)[1]))
        return codes.replacing(hard, [_general_form(problem, options, largest).solve(again, cuts)])

    size = even_share(len(sizes), most, problem.budget.n_threads)
    codes = problem.run(solve, range(0, len(sizes), size))
    return codes if order is None else codes.take(np.argsort(order))


def _is_tall(n_signals: int, m: int) -> bool:
    """Say whether it pays to let m rows stand in for a group's signals."""
    return n_signals > 2 * m and n_signals * m * m < 2**33


def _general_form(problem: RecoveryProblem, options: Options, largest: int) -> ResidualForm:
    (m, n), dtype = problem.atoms.shape, wide(problem.dtype)
    require_memory(largest * (3 * m + n) * dtype.itemsize, "Y's correlations", "pass fewer signals")
    # The closest calls between atoms are settled in double precision, whatever the caller's.
    return ResidualForm(problem, options, problem.atoms.for_signals(dtype))


def _tables(problem: RecoveryProblem, n_products: int) -> SharedTables:
    """Return the tables, with the Gram matrix if ``n_products`` products with A repay it."""
    atoms, dtype, (m, n) = problem.atoms, wide(problem.dtype), problem.atoms.shape

    def build() -> SharedTables:
        scales = reciprocal(atoms.norms)
        unit = np.zeros((n, padded(m, STRIP)), dtype)
        np.multiply(atoms.matrix.T, scales[:, None], out=unit[:, :m])
        screen = np.ascontiguousarray(unit[:, :m].astype(narrow(dtype)).conj().T)
        return SharedTables(unit, screen, np.empty((0, 0), screen.dtype), scales)

    tables = atoms.keep(f"shared {dtype.char}", build)
    if 8 * n_products < n or n * n > _TABLE_ENTRIES:
        return tables
    screen = tables.screen
    return tables._replace(gram=atoms.keep(f"gram {dtype.char}", lambda: screen.conj().T @ screen))


def _pursue(
    problem: RecoveryProblem,
    options: Options,
    tables: SharedTables,
    columns: slice | np.ndarray,
    starts: np.ndarray,
) -> Codes:
    """Run the kernel on some groups. It hands over any with NaN, or far from the others in size."""
    signals, factor = options.signals(problem, columns), 1.0
    size, limits = len(signals), options.limits(columns, len(signals))[1]
    typical = float(np.abs(signals[:: 1 + size // 16]).max())
    with np.errstate(all="ignore"):
        if not MODERATE**-0.25 < typical < MODERATE**0.25:
            factor = 2.0 ** -max(-1000, min(1000, math.frexp(typical)[1]))
            signals, limits = signals * factor, limits * factor
        rows, ridge = _few_rows(signals) if len(starts) == 2 else (signals, 0.0)
        H = rows.astype(tables.screen.dtype) @ tables.screen
    capacity = min(options.most, *problem.atoms.shape, _MOST_STEPS)
    room = _room(tables, int(np.diff(starts).max()), capacity)
    weights = selection_weights(problem.atoms.norms, options.normalize)
    out, rules = Codes.empty(size, capacity, signals.dtype), (options.most, limits, problem.eps)
    codes = out.cut(
        pursue_groups(tables, room, weights, starts, signals, (rows, H, ridge), rules, out[:5])
    )
    if factor == 1:
        return codes
    with np.errstate(all="ignore"):  # A norm that is handed over can be anything.
        norms = codes.residual_norm / factor
    return codes._replace(values=codes.values / factor, residual_norm=norms)


def _few_rows(Y: np.ndarray) -> tuple[np.ndarray, float]:
    """Return rows R and a ridge with RᴴR within twice the ridge of YᴴY: for a tall Y, m rows."""
    if not _is_tall(*Y.shape):
        return Y, 0.0
    product = Y.conj().T @ Y
    total = float(product.trace().real)
    if not 1 / MODERATE < total < MODERATE:
        return Y, 0.0
    ridge = 2 * sum(Y.shape) * EPS * total  # It covers the rounding of the product and its factor.
    lower = np.linalg.cholesky(product + ridge * np.eye(len(product)))
    return np.ascontiguousarray(lower.conj().T), ridge


def _room(tables: SharedTables, largest: int, capacity: int) -> Room:
    (n, m), dtype, single = tables.atoms.shape, tables.atoms.dtype, tables.screen.dtype
    vectors = aligned_empty((2 * capacity + 3, m), dtype)
    vectors[:] = 0
    return Room(
        support=np.empty(capacity, np.uint32),
        columns=vectors[: capacity + 1],
        basis=vectors[capacity + 1 : -2],
        triangle=np.empty((capacity, capacity), dtype),
        parts=np.empty((capacity, largest), dtype),
        squares=np.empty((largest, 2)),
        spare=vectors[-2:],
        numbers=np.empty(capacity + 4, dtype),
        weights=np.empty(n),
        sizes=np.empty(n, np.float32),
        z=np.empty(largest, single),
        p=np.zeros(n, single),
        terms=np.empty(m, single),
        rivals=np.zeros(FEW_RIVALS, np.intp),
        rival_sizes=np.empty(FEW_RIVALS),
        every_row=np.arange(len(tables.screen), dtype=np.uint32),
        every_vector=np.minimum(np.arange(capacity + 3), capacity - 1),
    )
