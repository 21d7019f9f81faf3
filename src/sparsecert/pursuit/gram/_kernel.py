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
from sparsecert.pursuit._codes import HANDED_OVER, NOISE
from sparsecert.pursuit._lanes import prefetch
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
    choose,
    find_leader,
    measure,
    refit,
    release,
    rescreen,
    rewind,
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
    n, m, (n_nonzero, limit, eps, (n_samples, parts)) = len(d.atoms), len(y), rules
    # `left` is ‖residual‖², by subtraction. `spread` is the size of the terms that cancel in it.
    y_norm = size = spread = norm_of(w.base)
    left, target = size * size, target_norm(limit, y_norm, eps)
    count, growth, fresh, stale = ZERO, 1.0, True, False
    tested = noise_dimension(w.base, n_samples) if n_samples else 0
    n_nonzero, kept, before = most_tested(tested, n) if tested else n_nonzero, ZERO, left
    while w.work[0] < 4 * _WORK:
        noise, full = 32 * EPS * spread * spread, count == min(n_nonzero, len(w.screen_x))
        refresh = full or stale or left <= target * target + noise
        if refresh:
            size = settle(d, w, y, unit, count, eps)
            if growth > _REFINE or EXACT_FIT_EPS * eps * y_norm < size <= math.sqrt(noise):
                refit(d, w, count)
                size = settle(d, w, y, unit, count, eps)
        if tested and kept < count:
            ratio, exact = (size * size if refresh else left) / before, size <= target
            kept = count if is_significant(ratio, exact, tested, count, ONE, n, parts) else kept
        if refresh:
            if size <= target or count == min(n_nonzero, n):
                if tested and kept < count:
                    count, size = kept, rewind(d, w, y, unit, kept, count, eps)
                stop = verdict(size, y_norm, limit, count == n_nonzero, eps)
                return count, size, NOISE if tested and size > target else stop
            if full:
                break
            left = size * size - refit(d, w, count)
            rescreen(d, w, h)
            spread, fresh = size + l1_bound(w.x[:count]), True

        j, step, margin = find_leader(d, w, h, count, size, spread)
        stale = abs(step) < (4 if fresh else 16) * margin  # The screen no longer tells atoms apart.
        if stale:
            if fresh:
                break
            continue
        norm = math.sqrt(max(0.0, min(left, size * size)))
        j, step = choose(d, w, j, step, margin, count, norm, spread, eps)
        root, length = measure(w, count, 1 / _HAND_OVER)
        if j < 0 or root == 0 or negligible(abs(step) * root, norm, y_norm, m, eps):
            break
        spread = max(spread, size + take(d, w, j, step, root, count))
        count, fresh, growth = count + 1, False, max(growth, length * root * root)
        before, left = left, left - squared(step * root)
        if len(path):
            write_step(d, w, unit, path[count * (count - 1) // 2 :], count)
    return count, size, HANDED_OVER


@kernel(inline="always")
def _pursue_without_atoms(
    d: Tables, w: Scratch, rules: tuple, y_norm: float, h: np.ndarray, path: np.ndarray, unit: float
) -> tuple[int, float, int]:
    """Do the same given Aᴴy alone, with no true residual. ``y_norm`` is NaN if it is not known."""
    (n_nonzero, limit, eps, _), known = rules, y_norm >= 0
    size = spread = y_norm if known else norm_of(w.base)
    count, left = ZERO, size * size if known else math.inf
    # The caller's Gram matrix and correlations are rounded, so ``left`` errs by eps · spread².
    while count < min(n_nonzero, len(w.screen_x)) and left > 32 * eps * spread**2:
        if left <= limit * limit + LIMIT_EPS * eps * spread**2:
            break
        j, step, margin = find_leader(d, w, h, count, size, spread)
        norm = math.sqrt(min(left, size * size))
        j, step = choose(d, w, j, step, margin, count, norm, spread, eps)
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


@kernel(**SUMS)
def pursue_block(
    d: Tables,
    w: Scratch,
    limits: tuple[np.ndarray, np.ndarray, tuple[int, float]],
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

    H holds the scaled signals' correlations in single precision, and is overwritten. If there are
    ``y_norms``, the signals are given as Aᴴy. A path is kept if there is room for one.
    """
    (counts, support, values, norms, stops, path_values), w.work[0] = out, 0
    while s < len(signals) and w.work[0] < _WORK:
        unit, path = factors[s], path_values[n_path_entries:]
        rules = limits[0][s], limits[1][s] * unit, eps, limits[2]
        assign(w.base, unit, signals[s])
        for i in range(0, min(H.shape[1], 512), 64 // H.itemsize):
            prefetch(H, (s + 1) * H.shape[1] + i)
        if y_norms is None:
            count, norm, stop = _pursue(d, w, rules, signals[s], H[s], path, unit)
        else:
            y_norm = y_norms[s] * unit
            count, norm, stop = _pursue_without_atoms(d, w, rules, y_norm, H[s], path, unit)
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
