"""Simultaneous OMP over all the groups: by a kernel on a dense A, and else in general form.

The kernel takes one group at a time, so that its correlations stay in cache. They are kept in
single precision with a bound on their error, and only the atoms that could be the best within it
are evaluated in double.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._atoms._matrix import LONGEST_SCREEN, DenseAtoms, reciprocal
from sparsecert.pursuit._codes import N_NONZERO, NO_PROGRESS, Codes
from sparsecert.pursuit._lanes import aligned_empty
from sparsecert.pursuit._options import Options, for_kernels
from sparsecert.pursuit._problem import RecoveryProblem
from sparsecert.pursuit._rules import (
    EXACT_FIT_EPS,
    SUMS,
    assign,
    dot,
    l1_bound,
    narrow,
    squared,
    wide,
)
from sparsecert.pursuit.residual._columns import LEAST_PIVOT, UNDECIDED, choose, combine, substitute
from sparsecert.pursuit.residual._form import ResidualForm, answers, unsolved
from sparsecert.pursuit.residual._matching import FEW_RIVALS, product_error, update
from sparsecert.pursuit.residual._qr import State, advance, group_of, is_finished, offer
from sparsecert.runtime._jit import kernel
from sparsecert.runtime._memory import require_memory
from sparsecert.runtime._threads import even_share

# Tuning: entries of the signals and correlations in one task, in the kernel and in the general
# form, whose every step is a product with A that needs many rows.
_KERNEL_ENTRIES, _GENERAL_ENTRIES = 2**19, 2**21
# Tuning: the most entries of a table, and multiply-adds of a group's correlations in the kernel,
# for which Ctrl-C waits.
_TABLE_ENTRIES, _MOST_WORK = 2**24, 2**31
_GROWTH = 8  # Tuning: how much more error than Aᴴq's own is accepted from the Gram matrix.
_WORK = 2**27  # Tuning: multiply-adds after which a call returns, so that Ctrl-C is heard.


class SharedTables(NamedTuple):
    atoms: np.ndarray  # A's own columns, as rows.
    scales: np.ndarray  # What makes them unit atoms a_j.
    screen: np.ndarray  # (m, n): the conjugates of the a_j, in single precision.
    gram: np.ndarray  # [u, j] = a_jᴴ a_u, in single precision; or empty.
    rounding: float  # The most that a product of unit vectors errs in single precision.


def solve_groups(problem: RecoveryProblem, options: Options, labels: np.ndarray) -> Codes:
    """Solve the groups of signals that have the same label, numbered from 0."""
    (m, n), sizes, dtype = problem.atoms.shape, np.bincount(labels), wide(problem.dtype)
    starts, largest = np.append(0, np.cumsum(sizes)), int(sizes.max())
    order = None if (labels[1:] >= labels[:-1]).all() else np.argsort(labels, kind="stable")
    n_products, entries = len(sizes) * options.likely_steps((m, n)), largest * (m + n)
    is_dense = isinstance(problem.atoms, DenseAtoms) and m <= LONGEST_SCREEN
    compiled = is_dense and m * n <= _TABLE_ENTRIES and problem.budget.callback is None
    # The closest calls between atoms are settled in double precision, whatever the caller's.
    atoms = problem.atoms.for_signals(dtype)
    form = ResidualForm(problem, options, atoms, 0 if compiled else problem.n_signals + n_products)
    most = min(_GENERAL_ENTRIES // entries, form.block_size())
    if compiled:
        tables = _tables(form, n_products)
        most = 1 if largest > 2 * m else _KERNEL_ENTRIES // entries

    def solve(first: int) -> Codes:
        ends = starts[first : first + size + 1]
        columns = slice(ends[0], ends[-1]) if order is None else order[ends[0] : ends[-1]]
        if problem.stop:
            return unsolved(problem, options, columns)
        n_signals = int(ends[-1] - ends[0])
        is_tall = compiled and len(ends) == 2 and 2 * m < n_signals < 2**33 / m**2
        if is_tall and not options.noise_parts and (codes := _solve_tall(form, tables, columns)):
            return codes
        n_bytes = n_signals * (3 * m + n) * dtype.itemsize
        require_memory(n_bytes, "Y's correlations", "pass fewer signals")
        if not compiled or np.diff(ends).max() * m * n > _MOST_WORK:
            return form.solve(columns, ends - ends[0])
        signals, own = options.signals(problem, columns), options.of(columns)
        return answers(_pursue(form, tables, signals, own, ends - ends[0]))

    size = even_share(len(sizes), most, problem.budget.n_threads)
    codes = problem.run(solve, range(0, len(sizes), size))
    return codes if order is None else codes.take(np.argsort(order))


def _tables(form: ResidualForm, n_products: int) -> SharedTables:
    """Return the tables, with the Gram matrix if ``n_products`` products with A repay it."""
    atoms, dtype, (m, n) = form.atoms, wide(form.problem.dtype), form.atoms.shape

    def build() -> SharedTables:
        rows, scales = for_kernels(atoms.matrix.T, dtype), reciprocal(atoms.norms)
        screen = np.multiply(rows.conj(), scales[:, None], out=np.empty((n, m), narrow(dtype)))
        screen, rounding = screen.T.copy(), product_error(m, screen.dtype)
        return SharedTables(rows, scales, screen, screen[:0], rounding)

    tables = atoms.keep(f"shared {dtype.char}", build)
    if 8 * n_products < n or n * n > _TABLE_ENTRIES:
        return tables
    screen = tables.screen
    return tables._replace(gram=atoms.keep(f"gram {dtype.char}", lambda: screen.conj().T @ screen))


def _pursue(
    form: ResidualForm,
    tables: SharedTables,
    signals: np.ndarray,
    options: Options,
    starts: np.ndarray,
    ridge: float = 0.0,
) -> State:
    """Run the kernel on some groups until all are finished."""
    state, _ = form.begin(signals, options, starts, in_turn=True)
    (m, n), single, status = tables.screen.shape, tables.screen.dtype, state.status
    H = aligned_empty((len(signals), n), single)
    np.matmul(state.residuals.astype(single), tables.screen, out=H)
    status["error"] = tables.rounding * status["norm"]
    room = np.empty(m, single), *(aligned_empty((n,), kind) for kind in (single, np.float32, float))
    b, ridge = 0, ridge and ridge * status["factor"][0] ** 2
    while (b := pursue_groups(tables, state, H, ridge, room, b)) < len(status):
        form.report(state, np.arange(b, len(status)))
    return state


def _solve_tall(
    form: ResidualForm, tables: SharedTables, columns: slice | np.ndarray
) -> Codes | None:
    """Solve a group of over 2m signals by way of m rows; None if that leaves anything in doubt.

    The norms of the correlations depend on the signals only through YᴴY, so any rows with that
    product choose the same atoms. All the signals are then fitted at once.
    """
    problem, options, m = form.problem, form.options.of(columns), len(tables.screen)
    Y, eps = form.options.signals(problem, columns), problem.eps
    with np.errstate(all="ignore"):
        squares = np.vecdot(Y, Y).real
    if not 1e-100 < squares.sum() < 1e100:
        return None
    # The ridge covers the rounding of the product and its factor: RᴴR is within twice it of YᴴY.
    ridge = 2 * sum(Y.shape) * EPS * float(squares.sum())
    rows = np.linalg.cholesky(Y.conj().T @ Y + ridge * np.eye(m)).conj().T.copy()
    steps = options._replace(n_nonzero=options.likely_steps(form.atoms.shape), max_residual=0.0)
    state = _pursue(form, tables, rows, steps, np.array([0, m]), ridge)

    # Take the first support that may meet the limits, judging by what its basis leaves.
    y_norms, slack = np.sqrt(squares), EXACT_FIT_EPS * eps * squares
    limits = np.minimum(options.max_residual, y_norms)
    parts = state.basis[0, : state.status[0].count].conj() @ Y.T
    left, allowed, k = squares, limits**2 + slack, 0
    while k < len(parts) and (left > allowed).any():
        left, k = left - np.abs(parts[k]) ** 2, k + 1
    support, triangle = state.support[0, :k], np.tril(state.triangle[0, :k, :k])
    if (triangle.diagonal().real <= LEAST_PIVOT).any():
        return None
    values = parts[:k].T @ (np.linalg.inv(triangle) * state.scales[0, :k])
    values, atoms, found = values.astype(problem.dtype, copy=False), tables.atoms[support], []
    for first in range(0, len(Y), 512):  # In runs that stay in cache.
        misfits = values[first : first + 512] @ atoms
        misfits -= Y[first : first + 512]
        found.append(np.vecdot(misfits, misfits).real)
    norms, otherwise = np.sqrt(np.hstack(found)), N_NONZERO if k == options.most else NO_PROGRESS
    stops = problem.stops(norms, y_norms, limits, otherwise)
    if (stops == NO_PROGRESS).any() or (norms**2 > left + slack).any():
        return None
    return Codes(np.full(len(Y), k), np.tile(support, len(Y)), values.ravel(), norms, stops)


@kernel(inline="always")
def _correlate(d: SharedTables, g: State, terms: np.ndarray, p: np.ndarray) -> float:
    """Do p = Aᴴq for the last basis vector, and return a bound on its error."""
    c = g.scratch[0, : g.status.count]  # q = A_S c.
    for u in range(len(c)):
        c[u] = u == len(c) - 1
    substitute(g.triangle, c)
    if len(c) == 0 or (len(d.gram) and l1_bound(c) < _GROWTH):
        assign(terms, 1.0, c)
        combine(d.gram, g.support[: len(c)], terms, p)
        return d.rounding * l1_bound(c) * (1 + len(c) / len(terms))
    assign(terms, 1.0, g.basis[len(c) - 1])
    combine(d.screen, g.places, terms, p)
    return d.rounding


@kernel(inline="always")
def _measure(
    d: SharedTables, g: State, H: np.ndarray, rivals: np.ndarray, sizes: np.ndarray
) -> float:
    """Find the rivals' sizes in double precision, and return the least."""
    least, afresh = math.inf, dot(rivals, rivals) > FEW_RIVALS
    if afresh:  # The updates have lost too much by cancellation.
        g.status.error = d.rounding * g.status.norm
    for j in range(len(sizes)):
        total = 0.0
        for s in range(len(H) if afresh or rivals[j] else 0):
            h = dot(d.atoms[j], g.residuals[s]) * d.scales[j]
            H[s, j] = h
            total += squared(h)
        sizes[j] = math.sqrt(total)
        least = min(least, sizes[j] if rivals[j] else least)
    return least


@kernel(**SUMS)
def pursue_groups(
    d: SharedTables, state: State, H: np.ndarray, ridge: float, room: tuple, b: int
) -> int:
    """Solve the groups from b on for a short while, and return the first that is unfinished.

    H holds the correlations of the unit atoms. If the signals only stand in for others, so that a
    squared size errs by up to twice ``ridge``, a group ends where that could change its choice.
    """
    (terms, p, screened, measured), work = room, 0
    while b < len(state.status) and work < _WORK:
        g = group_of(state, b)
        if is_finished(g):
            b += 1
            continue
        status, own = g.status, H[g.status.first : g.status.last]
        error = update(g, own, p, _correlate(d, g, terms, p), screened) + math.sqrt(2 * ridge)
        norms = status.norm, status.y_norm, g.rules.eps
        j = choose(screened, g.weights, error, *norms)
        if j == UNDECIDED:
            least = _measure(d, g, own, screened, measured)
            work += own.size * len(g.spare)  # At most.
            j = choose(measured, g.weights, 2 * ridge / least if ridge else 0.0, *norms)
        taken = advance(g) if j >= 0 and offer(g, j, d.atoms[j]) else -1
        status.stuck, status.added = taken < 0, taken > 0
        work += d.atoms.size + own.size + 4 * g.residuals.size
    return b
