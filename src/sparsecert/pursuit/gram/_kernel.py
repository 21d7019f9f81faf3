"""OMP from a Gram matrix: screen all atoms in low precision, decide in the caller's.

With coefficients x on the support S, the correlations are h = Aᴴy − G[:, S] x. That sum is nearly
all of the work, and it runs in float32 with a bound on its error. Only the atoms that could be the
best within that bound, nearly always one, are evaluated in full. So for float64 data the answer is
that of float64 arithmetic, at a quarter of its memory traffic.

x comes from T, the inverse of the Cholesky factor of G[S, S]. When the residual has become too
small to see beside y, the true residual takes y's place, as in iterative refinement. A signal
whose atoms are too nearly dependent for that is handed over to the residual form.
"""

import math

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pursuit._codes import EXACT_FIT, HANDED_OVER, NOISE
from sparsecert.pursuit._noise import is_significant, most_tested, noise_dimension
from sparsecert.pursuit._rules import (
    EXACT_FIT_EPS,
    LIMIT_EPS,
    ONE,
    SUMS,
    ZERO,
    assign,
    l1_bound,
    negligible,
    norm_of,
    squared,
    target_norm,
    verdict,
)
from sparsecert.pursuit.gram._steps import (
    Scratch,
    Tables,
    best_rival,
    find_leader,
    measure,
    refit,
    release,
    rescreen,
    settle,
    take,
    write_step,
)
from sparsecert.runtime._jit import kernel

# Proof: a row of T, squared, measures the condition number of G[S, S]. Above the first limit the
# coefficients need refining, and above the second one refinement would not be enough.
_REFINE, _HAND_OVER = 1e2, 1e8
_WORK = 2**28  # Tuning: multiply-adds after which a call returns, so that Ctrl-C is heard.


@kernel(inline="always")  # Compiled on its own as well, it would double the time to compile.
def _pursue(
    d: Tables, w: Scratch, rules: tuple, y: np.ndarray, h: np.ndarray, path: np.ndarray, unit: float
) -> tuple[int, float, int]:
    """Run OMP on y · unit; return its count, residual norm and stop."""
    n, m, (n_nonzero, limit, eps) = len(d.atoms), len(y), rules
    # `left` is ‖residual‖², by subtraction. `spread` is the size of the terms that cancel in it.
    y_norm = size = spread = norm_of(w.base)
    left, target = size * size, target_norm(limit, y_norm, eps)
    count, growth, fresh, stale = ZERO, 1.0, True, False
    while w.work[0] < 4 * _WORK:
        noise, full = 32 * EPS * spread * spread, count == min(n_nonzero, len(w.screen_x))
        w.squares[count] = left
        if full or stale or left <= target * target + noise:
            size = settle(d, w, y, unit, count, eps)
            if growth > _REFINE or EXACT_FIT_EPS * eps * y_norm < size <= math.sqrt(noise):
                refit(d, w, count)
                size = settle(d, w, y, unit, count, eps)
            w.squares[count] = size * size
            if size <= target or count == min(n_nonzero, n):
                return count, size, verdict(size, y_norm, limit, count == n_nonzero, eps)
            if full:
                break
            left = size * size - refit(d, w, count)
            rescreen(d, w, h)
            spread, fresh = size + l1_bound(w.x[:count]), True

        j, step, margin, is_best = find_leader(d, w, h, count, size, spread)
        stale = abs(step) < (4 if fresh else 16) * margin  # The screen no longer tells atoms apart.
        if stale:
            if fresh:
                break
            continue
        norm = math.sqrt(max(0.0, min(left, size * size)))
        if not is_best:
            j, step = best_rival(d, w, j, step, count, (norm, spread, eps))
        root, length = measure(w, count, 1 / _HAND_OVER)
        if j < 0 or root == 0 or negligible(abs(step) * root, norm, y_norm, m, eps):
            break
        spread = max(spread, size + take(d, w, j, step, root, count))
        count, fresh, growth = count + 1, False, max(growth, length * root * root)
        left -= squared(step * root)
        if len(path):
            write_step(d, w, unit, path[count * (count - 1) // 2 :], count)
    return count, size, HANDED_OVER


@kernel(inline="always")
def _pursue_without_atoms(
    d: Tables, w: Scratch, rules: tuple, y_norm: float, h: np.ndarray, path: np.ndarray, unit: float
) -> tuple[int, float, int]:
    """Do the same given Aᴴy alone, with no true residual. ``y_norm`` is NaN if it is not known."""
    (n_nonzero, limit, eps), known = rules, y_norm >= 0
    size = spread = y_norm if known else norm_of(w.base)
    count, left = ZERO, size * size if known else math.inf
    # The caller's Gram matrix and correlations are rounded, so ``left`` errs by eps · spread².
    while count < min(n_nonzero, len(w.screen_x)) and left > 32 * eps * spread**2:
        if left <= limit * limit + LIMIT_EPS * eps * spread**2:
            break
        j, step, _, is_best = find_leader(d, w, h, count, size, spread)
        norm = math.sqrt(min(left, size * size))
        if not is_best:
            j, step = best_rival(d, w, j, step, count, (norm, spread, eps))
        root, _ = measure(w, count, 4 * eps)
        if j < 0 or root == 0:
            break
        spread = max(spread, size + take(d, w, j, step, root, count))
        count += 1
        left -= squared(step * root)
        if len(path):
            write_step(d, w, unit, path[count * (count - 1) // 2 :], count)
    norm = math.sqrt(left) if left > 32 * eps * spread**2 else 0.0
    limit = math.sqrt(limit * limit + LIMIT_EPS * eps * spread**2)
    stop = verdict(norm, size, limit, count == n_nonzero, eps)
    return count, norm if known else math.nan, stop


@kernel(**SUMS, no_cpython_wrapper=True)
def _stop_at_noise(
    d: Tables, w: Scratch, test: tuple, y: np.ndarray, unit: float, eps: float, end: tuple
) -> tuple[int, float, int]:
    """Go back from the ``end`` of a run to its last significant step."""
    (m, parts), (count, size, stop) = test, end
    kept, exact = count, stop == EXACT_FIT
    while kept:
        ratio = w.squares[kept] / w.squares[kept - 1]
        if is_significant(ratio, exact, m, kept, ONE, len(d.atoms), parts):
            break
        kept, exact = kept - 1, False
    if kept < count:  # Fit y afresh on the atoms that are kept, with one refinement.
        release(d, w, count)
        for u in range(kept):
            w.settled[u] = w.x[u] = 0
        for n_fits in range(3):
            if n_fits:
                refit(d, w, kept)
            size = settle(d, w, y, unit, kept, eps)
    return kept, size, stop if exact else NOISE


@kernel(**SUMS)
def pursue_block(
    d: Tables,
    w: Scratch,
    limits: tuple[np.ndarray, np.ndarray],
    noise: tuple[int, float] | None,
    eps: float,
    signals: np.ndarray,
    y_norms: np.ndarray | None,
    factors: np.ndarray,
    H: np.ndarray,
    out: tuple,
    s: int,
    n_entries: int,
    n_path_entries: int,
) -> tuple[int, int, int]:
    """Solve signals from ``s`` on for a short while; return the last three arguments, moved on.

    H holds the correlations of one run of scaled signals in single precision, and is overwritten.
    A path is kept if there is room for one. Numba compiles no branch that needs an argument that is
    None, so the test against ``noise`` costs nothing without it.
    """
    (counts, support, values, norms, stops, path_values), w.work[0] = out, 0
    first = s - s % len(H)
    while s < min(first + len(H), len(signals)) and w.work[0] < _WORK:
        y, h, unit, path = signals[s], H[s - first], factors[s], path_values[n_path_entries:]
        assign(w.base, unit, y)
        n_nonzero = limits[0][s]
        if noise is not None:
            tested = noise_dimension(w.base, noise[0])
            n_nonzero = most_tested(tested, len(d.atoms)) if tested else n_nonzero
        rules = n_nonzero, limits[1][s] * unit, eps
        if y_norms is None:
            end = _pursue(d, w, rules, y, h, path, unit)
        else:
            end = _pursue_without_atoms(d, w, rules, y_norms[s] * unit, h, path, unit)
        if noise is not None and tested and end[2] != HANDED_OVER:
            end = _stop_at_noise(d, w, (tested, noise[1]), y, unit, eps, end)
        count, norm, stop = end
        for u in range(count):
            support[n_entries + u] = w.support[u]
        release(d, w, count)
        write_step(d, w, unit, values[n_entries:], count)
        if len(path):
            write_step(d, w, unit, path[count * (count - 1) // 2 :], count)
            n_path_entries += count * (count + 1) // 2
        counts[s], stops[s], norms[s] = count, stop, norm / unit
        s, n_entries = s + 1, n_entries + count
    return s, n_entries, n_path_entries
