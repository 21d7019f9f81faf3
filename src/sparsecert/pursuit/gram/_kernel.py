"""OMP from a Gram matrix: screen all atoms in low precision, decide in double.

With coefficients x on the support S, the correlations are h = Aᴴy − G[:, S] x. That sum is nearly
all of the work, and it runs in float32 with a bound on its error. Only the atoms that could be the
best within that bound, nearly always one, are evaluated in float64. So the answer is that of
float64 arithmetic, at a quarter of its memory traffic.

x comes from T, the inverse of the Cholesky factor of G[S, S]. When the residual has become too
small to see beside y, the true residual takes y's place, as in iterative refinement. A signal
whose atoms are too nearly dependent for that is handed over to the residual form.
"""

import math

import numpy as np

from sparsecert._checks import EPS
from sparsecert._jit import kernel
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._rules import (
    EXACT_FIT_EPS,
    SUMS,
    Rules,
    assign,
    dot,
    negligible,
    squared,
    verdict,
)
from sparsecert.pursuit.gram._lanes import (
    WORD_ERROR,
    prefetch,
)
from sparsecert.pursuit.gram._steps import (
    UNIT,
    Scratch,
    Tables,
    best_rival,
    evaluate,
    find_rivals,
    l1_bound,
    refit,
    rescreen,
    screen,
    settle,
    solve_normal,
    write_out,
)

HANDED_OVER = 255
SMALLEST_WEIGHT = 2.0**-40  # Screening raises weights to this, so that no score underflows.

_WORK = 2**28  # Multiply-adds after which a call returns, so that Ctrl-C is heard.
# Limits on a row of T, squared, which measures the condition number of G[S, S]: above the first
# the coefficients need refining, and above the second one refinement would not be enough.
_REFINE, _HAND_OVER = 1e2, 1e8


@kernel(inline="always")  # Compiled on its own as well, it would double the time to compile.
def _pursue(
    d: Tables,
    w: Scratch,
    rules: Rules,
    y: np.ndarray,
    y_norm: float,
    factor: float,
    h: np.ndarray,
    path_support: np.ndarray,
    path_values: np.ndarray,
) -> tuple[int, float, int]:
    """Run OMP on y · factor; return its count, residual norm and stop.

    ``y_norm`` is read only if there are no atoms, and is negative if it is not known.
    """
    (n, m), stride = d.atoms.shape, d.screen_gram.shape[1]
    assign(w.base, factor, y)
    size = math.sqrt(dot(w.base, w.base).real)
    y_norm = size if m else y_norm * factor
    # `left` is ‖residual‖², by subtraction. `spread` is the size of the terms that cancel in it.
    left = y_norm * y_norm if y_norm >= 0 else math.inf
    spread = size = size if y_norm < 0 else y_norm
    exact, limit = EXACT_FIT_EPS * rules.eps * y_norm, rules.max_residual * factor
    target = max(exact, limit)
    count, growth, fresh, stale = 0, 1.0, True, False
    while True:
        noise = 32 * EPS * spread * spread
        full = count == len(w.T)
        if m == 0:
            noise = 32 * rules.eps * spread * spread
            if full or left <= max(limit * limit, noise):
                break
        elif full or stale or left <= target * target + noise:
            size = settle(d, w, y, factor, count, rules.eps)
            if growth > _REFINE or (exact < size and size * size <= noise):
                refit(d, w, count)
                size = settle(d, w, y, factor, count, rules.eps)
            if size <= target or count == rules.n_nonzero or count == n:
                return count, size, verdict(size, y_norm, limit, count, rules)
            if full:
                return count, size, HANDED_OVER
            left = size * size - refit(d, w, count)
            rescreen(d, w, h)
            spread, fresh, stale = size + l1_bound(w.x[:count]), True, False

        # Each float32 inner product of m terms, and then the sum of count + 1, errs by at most
        # so many roundings of its terms; the 32 covers the casts and the allowance for ties.
        margin = (m + count + 32) * UNIT * spread + (spread - size) * WORD_ERROR
        margin *= h.itemsize // 4  # Complex numbers err in both parts.
        j = screen(d, w, h, count, margin)
        if j < 0:
            break
        # Ask now for what this step will read, so that the waits overlap.
        for i in range(0, min(m, 256), 64 // y.itemsize):
            prefetch(d.atoms, j * m + i)
        for i in range(0, min(stride - 16, 512), 16):
            prefetch(d.screen_gram, j * stride + (i if count & 1 else stride - 32 - i))
        step = evaluate(d, w, j, count, w.g)
        if m and abs(step) < (4 if fresh else 16) * margin:
            if fresh:
                return count, size, HANDED_OVER
            stale = True
            continue
        norm = math.sqrt(max(0.0, min(left, size * size)))
        n_rivals = find_rivals(w, abs(step) * d.weights[j])
        w.work[0] += (count + 1) * (n + n_rivals * (8 if len(d.gram) else m)) + n_rivals * m
        if m and w.work[0] > 4 * _WORK:
            return count, size, HANDED_OVER
        if n_rivals > 1 or abs(step) < margin:
            best = best_rival(d, w, n_rivals, count, j, abs(step), norm, spread, rules.eps)
            if best < 0:
                break
            if best != j:
                j, step = best, evaluate(d, w, best, count, w.g)

        # The new atom is A_S c plus a part orthogonal to S, whose squared norm is the pivot.
        pivot = 1 - solve_normal(w.T, w.g, w.c, count)
        length = 1.0
        for u in range(count):
            length += squared(w.c[u])
        if pivot <= length * (1 / _HAND_OVER if m else 4 * rules.eps):
            break
        root = 1 / math.sqrt(pivot)
        if m and negligible(abs(step) * root, norm, y_norm, m, rules.eps):
            break
        growth = max(growth, length * root * root)
        left -= squared(step * root)
        step *= root * root
        for u in range(count):
            w.T[count, u] = -root * w.c[u]
            w.x[u] -= step * w.c[u]
        w.T[count, count], w.x[count], w.settled[count] = root, step, 0
        w.support[count], w.offsets[count] = j, j * stride
        w.screen_weights[j] = 0
        count, fresh = count + 1, False
        spread = max(spread, size + l1_bound(w.x[:count]))
        if rules.keep_path:
            first = count * (count - 1) // 2
            write_out(d, w, factor, path_support[first:], path_values[first:], count)
    if m:
        return count, size, HANDED_OVER
    if y_norm < 0:
        return count, -1.0, verdict(math.inf, 1.0, 0.0, count, rules)
    size = math.sqrt(left) if left > noise else 0.0
    return count, size, verdict(size, y_norm, limit, count, rules)


@kernel(**SUMS)
def pursue_block(
    d: Tables,
    w: Scratch,
    rules: Rules,
    signals: np.ndarray,
    y_norms: np.ndarray,
    factors: np.ndarray,
    H: np.ndarray,
    out: Codes,
    first: int,
    n_entries: int,
    n_path_entries: int,
) -> tuple[int, int, int]:
    """Solve signals from ``first`` on for a short while; return the last three arguments, moved on.

    H holds the scaled signals' correlations in single precision, and is overwritten.
    """
    w.work[0] = 0
    s = first
    while s < len(signals) and w.work[0] < _WORK:
        path_support = out.path_support[n_path_entries:]
        path_values = out.path_values[n_path_entries:]
        count, norm, stop = _pursue(
            d, w, rules, signals[s], y_norms[s], factors[s], H[s], path_support, path_values
        )
        for u in range(count):
            w.screen_weights[w.support[u]] = max(d.weights[w.support[u]], SMALLEST_WEIGHT)
        write_out(d, w, factors[s], out.support[n_entries:], out.values[n_entries:], count)
        if rules.keep_path:
            last = count * (count - 1) // 2
            write_out(d, w, factors[s], path_support[last:], path_values[last:], count)
            n_path_entries += last + count
        out.counts[s], out.stop[s] = count, stop
        out.residual_norm[s] = norm / factors[s] if norm >= 0 else math.nan
        n_entries += count
        s += 1
    return s, n_entries, n_path_entries
