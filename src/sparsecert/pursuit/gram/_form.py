"""OMP through the Gram matrix: for a batch of signals, or from that matrix and Aᴴy alone."""

import math
from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.pursuit._atoms._matrix import Atoms, reciprocal
from sparsecert.pursuit._codes import HANDED_OVER, Codes, owned
from sparsecert.pursuit._lanes import STRIP, aligned_empty, pack, padded
from sparsecert.pursuit._options import Options, check_options
from sparsecert.pursuit._problem import RecoveryProblem, check_problem
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit._rules import narrow, selection_weights, wide
from sparsecert.pursuit.gram._kernel import pursue_block
from sparsecert.pursuit.gram._steps import SMALLEST_WEIGHT, Scratch, Tables, scale_signals
from sparsecert.pursuit.residual._form import solve_some, unsolved
from sparsecert.runtime._memory import available_memory, require_memory
from sparsecert.runtime._threads import Workers, even_share, raise_if_abandoned, workers

_REUSE = 256  # Tuning: a Dictionary is expected to meet at least this many signals in its life.
_LONGEST = 2**15  # Tuning: beyond this length, float32 sums are too inaccurate to screen with.


def prefers_gram(problem: RecoveryProblem, options: Options) -> bool:
    """Say whether the Gram matrix of a dense A fits in memory and repays its cost."""
    atoms = problem.atoms
    m, n = atoms.shape
    steps = options.likely_steps(atoms.shape)
    if m > _LONGEST or steps > _most_steps(atoms):
        return False
    if (Tables, problem.dtype.kind) in atoms.kept:
        return True
    n_bytes = narrow(problem.dtype).itemsize * n * (n // 2 + 3 * m)
    repays = 2 * _expected_signals(problem) * steps >= n and problem.n_signals + atoms.reused > 1
    return repays and (n_bytes < 2**24 or n_bytes < available_memory() / 3)


def _expected_signals(problem: RecoveryProblem) -> int:
    return max(problem.n_signals, _REUSE * problem.atoms.reused)


def _most_steps(atoms: Atoms) -> int:
    """Return the steps that one signal can take in a small part of a second."""
    return min(*atoms.shape, 512, math.isqrt(2**30 // sum(atoms.shape)))


def empty_screen_gram(n: int, dtype: np.dtype) -> np.ndarray:
    # A row that is a power of two long would put each tile of every row in the same cache sets.
    return aligned_empty((n, padded(n) // (1 if dtype.kind == "c" else 2) + 16), np.int32)


def place(block: np.ndarray, screen_gram: np.ndarray, first_row: int, first_column: int) -> None:
    """Pack a block of G that starts on a whole tile."""
    numbers = np.ascontiguousarray(block, narrow(block.dtype))
    if spare := padded(block.shape[1]) - block.shape[1]:
        numbers = np.pad(numbers, ((0, 0), (0, spare)))
    first_word = first_column // (1 if block.dtype.kind == "c" else 2)
    pack(numbers.view(np.float32), screen_gram, first_row, first_word)


def _build_tables(problem: RecoveryProblem, options: Options, pool: Workers) -> Tables | None:
    """Return the tables, or None if time runs out first."""
    A, norms = problem.atoms.matrix, problem.atoms.norms
    m, n = A.shape
    dtype, scales = wide(problem.dtype), reciprocal(norms)
    atoms = aligned_empty((n, padded(m, STRIP)), dtype)
    screen_atoms = aligned_empty((n, m), narrow(dtype))
    screen_gram = empty_screen_gram(n, dtype)
    # The kernel needs only G[S, S] in double precision. For few signals, or short atoms, it is
    # cheaper to take those inner products as they come, and to form G for the screen alone.
    products = _expected_signals(problem) * options.likely_steps(A.shape) ** 2
    whole = (
        m > 64
        and 3 * products >= n * n
        and (n <= 2048 or 5 * screen_gram.nbytes < available_memory() / 2)
    )
    gram = np.empty((n, n) if whole else (0, 0), dtype)

    def fill_atoms(rows: slice) -> None:
        np.multiply(A.T[rows], scales[rows, None], out=atoms[rows, :m])
        atoms[rows, m:] = 0
        screen_atoms[rows] = atoms[rows, :m].conj()

    def fill_gram(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        if problem.stop:
            return
        if whole:
            block = np.matmul(atoms[rows], atoms[columns].conj().T, out=gram[tile])
        else:
            block = screen_atoms[rows].conj() @ screen_atoms[columns].T
        place(block, screen_gram, rows.start, columns.start)
        if rows != columns:
            place(block.conj().T, screen_gram, columns.start, rows.start)
            if whole:
                gram[columns, rows] = block.conj().T

    # No power of two: it transposes faster.
    side = padded(max(1, min(448, math.isqrt(2**31 // m))))
    bands = [slice(first, min(n, first + side)) for first in range(0, n, side)]
    list(pool.map(fill_atoms, bands))
    list(pool.map(fill_gram, [(a, b) for i, a in enumerate(bands) for b in bands[i:]]))
    return None if problem.stop else Tables(atoms, gram, screen_atoms, screen_gram, scales, norms)


def solve_by_gram(problem: RecoveryProblem, options: Options) -> Codes:
    """Run OMP on every signal, leaving to the residual form those that need it."""
    atoms = problem.atoms
    m, weights = atoms.shape[0], selection_weights(atoms.norms, options.normalize)
    capacity = min(options.most, _most_steps(atoms))
    with workers(problem.budget.n_threads) as pool:
        key = (Tables, problem.dtype.kind)
        tables = atoms.keep(key, lambda: _build_tables(problem, options, pool))
        tables = tables and tables._replace(weights=weights)

        def solve(columns: slice) -> Codes:
            if problem.stop:
                return unsolved(problem, options, columns)
            signals = options.signals(problem, columns)
            codes = pursue(problem, options, columns, tables, capacity, signals, None)
            return codes.completed(lambda hard: solve_some(problem, options, columns.start + hard))

        return problem.gather(pool.map(solve, blocks(problem, m, capacity, options)))


def blocks(problem: RecoveryProblem, m: int, capacity: int, options: Options) -> list[slice]:
    """Return the blocks of signals that the threads take, of a few megabytes each."""
    n = problem.atoms.shape[1]
    size = min(max(384, 2**20 // (n + m)), 2**32 // (n * max(m, 1)))
    if options.keep_path:
        size = min(size, 2**22 // capacity**2)
    return problem.blocks(even_share(problem.n_signals, size, problem.budget.n_threads))


def pursue(
    problem: RecoveryProblem,
    options: Options,
    columns: slice,
    tables: Tables,
    capacity: int,
    signals: np.ndarray,
    y_norms: np.ndarray | None,
) -> Codes:
    """Run the kernel over one block of signals, of at most ``capacity`` steps each.

    If there are ``y_norms``, the signals are given as Aᴴy.
    """
    n_signals, dtype = len(signals), signals.dtype
    path_room = n_signals * capacity * (capacity + 1) // 2 * options.keep_path
    out, path_values = Codes.empty(n_signals, capacity, dtype), np.empty(path_room, dtype)
    out.counts[:], out.stop[:] = 0, HANDED_OVER  # What is left after a stop.
    scratch = _scratch(tables, capacity, signals.shape[1])
    limits, noise = options.limits(columns, n_signals), options.noise_test(signals.shape[1])
    test = noise if noise[0] else None
    (n, m), single = tables.screen_atoms.shape, tables.screen_atoms.dtype
    # Tuning: the correlations of so many signals are still in the cache when the kernel reads them.
    run = min(n_signals, max(384, 2**17 // (n + m)))
    factors, H = np.empty(n_signals), aligned_empty((run, padded(n)), single)
    H[:, n:] = 0
    scaled = np.empty((run, m), single) if y_norms is None else H
    block, done = (signals, y_norms, factors, H, (*out[:5], path_values)), (0, 0, 0)
    while (first := done[0]) < n_signals and not problem.stop:
        raise_if_abandoned()
        if first % run == 0:
            rows = slice(first, first + run)
            if not scale_signals(signals[rows], factors[rows], scaled):
                problem.check_finite(options.observed)
            if y_norms is None:
                left = n_signals - first
                np.matmul(scaled[:left], tables.screen_atoms.T, out=H[:left, :n])
        done = pursue_block(tables, scratch, limits, test, problem.eps, *block, *done)
    codes = out.cut(done[1])
    if not options.keep_path:
        return codes
    owners = np.repeat(np.arange(n_signals), out.counts)
    lengths = np.arange(1, done[1] + 1) - (np.cumsum(out.counts) - out.counts)[owners]
    return codes._replace(
        n_steps=out.counts,
        path_counts=lengths,
        path_support=out.support[owned(out.counts, owners, lengths)],
        path_values=path_values[: done[2]],
    )


def _scratch(tables: Tables, capacity: int, length: int) -> Scratch:
    n, dtype, single = len(tables.weights), tables.atoms.dtype, tables.screen_atoms.dtype
    width = padded(capacity + 1, STRIP)
    # Each row starts on a cache line.
    numbers = aligned_empty((2 * width + 5, width), dtype)
    base = aligned_empty((padded(length, STRIP),), dtype)
    numbers[:], base[:] = 0, 0
    (settled, x, z, g, c), (T, adjoint) = numbers[:5], numbers[5:].reshape(2, width, width)
    weights, scores = aligned_empty((2, padded(n)), np.float32)
    weights[n:] = 0
    np.maximum(tables.weights, SMALLEST_WEIGHT * (tables.scales > 0), out=weights[:n])
    return Scratch(
        base=base,
        support=np.zeros(width, np.uint32),
        settled=settled,
        x=x,
        T=T,
        adjoint=adjoint,
        z=z,
        g=g,
        c=c,
        offsets=np.empty(capacity, np.intp),
        screen_x=np.empty(capacity, single),
        screen_base=np.empty(length, single),
        screen_weights=weights,
        scores=scores,
        squares=np.empty(width),
        rivals=np.empty(n, np.intp),
        rival_h=np.empty(n),
        work=np.zeros(1, np.int64),
    )


def omp_gram(
    gram: Any,
    Xy: Any,
    n_nonzero: int | None = None,
    *,
    max_residual: float | None = None,
    norms_squared: Any = None,
    normalize: bool = False,
    keep_path: bool = False,
    n_threads: int | None = None,
) -> Recovery:
    """Run OMP given only AᴴA, Aᴴy and, for ``max_residual``, each signal's ‖y‖².

    Without A there is no true residual. Its norm comes by subtraction, reads 0 ("exact_fit") below
    about √eps · ‖y‖, and is NaN without ``norms_squared``.
    """
    gram = as_numbers(gram, "Gram")
    check_finite(gram, "Gram")
    n = len(gram)
    if gram.shape != (n, n) or gram.diagonal().real.min() < 0:
        raise ValueError("Gram is not square, or has a negative diagonal entry; pass AᴴA.")
    problem = check_problem(gram, Xy, None, Budget(time_limit=None, n_threads=n_threads), "Xy")
    options = check_options(problem, n_nonzero, max_residual, normalize, keep_path=keep_path)
    options = options._replace(noise_parts=0.0)  # The test against noise needs the length of y.
    y_norms = _signal_norms(norms_squared, problem.n_signals, max_residual is not None)
    dtype, capacity = wide(problem.dtype), min(options.most, n)
    require_memory(2 * gram.size * dtype.itemsize, "Scaling Gram", "use fewer atoms")

    norms = np.sqrt(gram.diagonal().real, dtype=np.float64)
    scales = reciprocal(norms)
    unit = np.multiply(gram.T, scales, dtype=dtype, order="C")
    unit *= scales[:, None]
    screen = empty_screen_gram(n, dtype)
    for first in range(0, n, 256):
        place(unit[first : first + 256], screen, first, 0)
    no_atoms = np.empty((n, 0), dtype)
    weights = selection_weights(norms, options.normalize)
    tables = Tables(no_atoms, unit, no_atoms.astype(narrow(dtype)), screen, scales, weights)

    def solve(columns: slice) -> Codes:
        signals = np.multiply(problem.Y[:, columns].T, scales, dtype=dtype, order="C")
        return pursue(problem, options, columns, tables, capacity, signals, y_norms[columns])

    return problem.result(problem.run(solve, blocks(problem, 0, capacity, options)))


def _signal_norms(norms_squared: Any, n_signals: int, needed: bool) -> np.ndarray:
    """Return each signal's norm, or NaN where they are not given."""
    if norms_squared is None:
        if needed:
            raise ValueError(
                "A limit on the residual needs norms_squared; pass each signal's ‖y‖²."
            )
        return np.full(n_signals, np.nan)
    squares = as_numbers(norms_squared, "norms_squared", (0, 1), allow_complex=False).reshape(-1)
    check_finite(squares, "norms_squared")
    if len(squares) not in (1, n_signals) or squares.min() < 0:
        raise ValueError(f"norms_squared does not fit; pass ‖y‖² for each of {n_signals} signals.")
    return np.sqrt(np.full(n_signals, squares, np.float64))
