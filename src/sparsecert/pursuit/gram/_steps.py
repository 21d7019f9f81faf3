"""The data of the Gram form, and the loops that one of its steps is made of."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsecert._jit import kernel
from sparsecert.pursuit._rules import (
    INNER,
    SUMS,
    as_returned,
    assign,
    dot,
    squared,
    subtract,
    unit_factor,
    with_tie,
)
from sparsecert.pursuit.gram._lanes import (
    TILE,
    WORD_SCALE,
    lowest_bit,
    reaching,
    score_tile,
)

UNIT = 2.0**-24  # The rounding of one float32 operation.


class Tables(NamedTuple):
    """A dictionary of unit atoms a_j. The float32 rows are padded with zeros to whole tiles."""

    atoms: np.ndarray  # (n, m). With m = 0, signals are given as Aᴴy.
    gram: np.ndarray  # [u, j] = a_jᴴ a_u; or empty, and entries come from the atoms.
    screen_atoms: np.ndarray  # The conjugates of the atoms, in single precision.
    screen_gram: np.ndarray  # Packed into 16 bits an entry.
    scales: np.ndarray  # 1 / norm, for coefficients in the caller's units.
    weights: np.ndarray  # The score of an atom is its weight times |h|.


class Scratch(NamedTuple):
    """Room for one signal. Its coefficients are settled + x, and x fits ``base``."""

    base: np.ndarray  # y − A settled.
    support: np.ndarray
    settled: np.ndarray
    x: np.ndarray
    T: np.ndarray
    g: np.ndarray  # A_Sᴴ a_j for the new atom.
    c: np.ndarray
    offsets: np.ndarray
    screen_x: np.ndarray
    screen_base: np.ndarray
    screen_weights: np.ndarray  # At least the weights; 0 for atoms that cannot be chosen.
    scores: np.ndarray
    peaks: np.ndarray
    rivals: np.ndarray
    rival_h: np.ndarray
    work: np.ndarray  # One counter of multiply-adds.


@kernel(**SUMS)
def scale_signals(signals: np.ndarray, factors: np.ndarray, copies: np.ndarray) -> bool:
    """Find each signal's factor, and make its scaled copy for screening. False if not finite."""
    for s in range(len(signals)):
        factors[s] = unit_factor(signals[s])
        if not factors[s] > 0:
            return False
        assign(copies[s], factors[s], signals[s])
    return True


@kernel(**SUMS, **INNER)
def screen(d: Tables, w: Scratch, h: np.ndarray, count: int, margin: float) -> int:
    """Bound every atom's score from above, and return the atom with the highest bound, or -1."""
    for u in range(count):
        w.screen_x[u] = w.x[u] * (-1 / WORD_SCALE)
    n_tiles = len(w.peaks)
    ahead = -2 * TILE if count & 1 else 2 * TILE
    best, top = 0, np.float32(0)
    for i in range(n_tiles):
        # Going back and forth starts each sweep on the rows' cached ends.
        tile = n_tiles - 1 - i if count & 1 else i
        peak = score_tile(
            h, d.screen_gram, w.offsets, w.screen_x, count,
            np.float32(margin), w.screen_weights, w.scores, tile * TILE, ahead,
        )  # fmt: skip
        w.peaks[tile] = peak
        best = tile if peak > top else best
        top = max(top, peak)
    return best * TILE + lowest_bit(reaching(w.scores, best * TILE, top)) if top > 0 else -1


@kernel(**SUMS, **INNER)
def _four_dots(atoms: np.ndarray, support: np.ndarray, a: np.ndarray, out: np.ndarray) -> None:
    """Take four inner products in one pass, which reads ``a`` once."""
    p, q, r, s = atoms[support[0]], atoms[support[1]], atoms[support[2]], atoms[support[3]]
    pa = qa = ra = sa = a.dtype.type(0)
    for i in range(len(a)):
        pa += p[i].conjugate() * a[i]
        qa += q[i].conjugate() * a[i]
        ra += r[i].conjugate() * a[i]
        sa += s[i].conjugate() * a[i]
    out[0], out[1], out[2], out[3] = pa, qa, ra, sa


@kernel(**SUMS, no_cpython_wrapper=True)
def _dots(atoms: np.ndarray, support: np.ndarray, a: np.ndarray, out: np.ndarray) -> None:
    """Do out = A_Sᴴ a. Both arrays have room up to a multiple of four, and valid indices there."""
    n_passes = (len(support) + 3) // 4
    for i in range(n_passes):
        u = 4 * (n_passes - 1 - i if len(support) & 1 else i)  # Back and forth, for the cache.
        _four_dots(atoms, support[u:], a, out[u:])


@kernel(**SUMS, **INNER)
def evaluate(d: Tables, w: Scratch, j: int, count: int, g: np.ndarray) -> Any:
    """Return atom j's correlation with the residual in double precision, and do g = A_Sᴴ a_j."""
    if len(d.gram):
        for u in range(count):
            g[u] = d.gram[j, w.support[u]]
    else:
        _dots(d.atoms, w.support[:count], d.atoms[j], g)
    h = dot(d.atoms[j], w.base) if d.atoms.shape[1] else w.base[j]
    for u in range(count):
        h -= g[u].conjugate() * w.x[u]
    return h


@kernel(**SUMS, **INNER)
def find_rivals(w: Scratch, score: float) -> int:
    """List, in order, the atoms whose bound reaches a score that is attained."""
    bar = np.float32(max(score * (1 - 8 * UNIT), 1e-37))
    n_rivals = 0
    for tile in range(len(w.peaks)):
        if w.peaks[tile] >= bar:
            bits = reaching(w.scores, tile * TILE, bar)
            while bits:
                w.rivals[n_rivals] = tile * TILE + lowest_bit(bits)
                n_rivals += 1
                bits &= bits - 1
    return n_rivals


@kernel(**SUMS, no_cpython_wrapper=True)
def best_rival(
    d: Tables,
    w: Scratch,
    n_rivals: int,
    count: int,
    leader: int,
    lead: float,
    norm: float,
    spread: float,
    eps: float,
) -> int:
    """Return the first rival that ties with the best, or -1 if every correlation is noise."""
    noise = 4 * eps * (norm if d.atoms.shape[1] else spread)
    best = 0.0
    for i in range(n_rivals):
        j = w.rivals[i]
        w.rival_h[i] = lead if j == leader else abs(evaluate(d, w, j, count, w.c))
        if w.rival_h[i] > noise:
            best = max(best, w.rival_h[i] * d.weights[j])
    for i in range(n_rivals):
        h, j = w.rival_h[i], w.rivals[i]
        if h > noise and with_tie(h, norm, spread, eps) * d.weights[j] >= best:
            return j
    return -1


@kernel(**SUMS, **INNER)
def solve_normal(T: np.ndarray, g: np.ndarray, c: np.ndarray, count: int) -> float:
    """Do c = G[S, S]⁻¹ g = Tᴴ T g, and return gᴴc. Row u of ``T`` holds the conjugate of T's."""
    for u in range(count):
        c[u] = 0
    total = 0.0
    for u in range(count):
        row = T[u, : u + 1]
        z = dot(row, g)
        total += squared(z)
        subtract(c[: u + 1], -z, row)
    return total


@kernel(**SUMS, no_cpython_wrapper=True)
def settle(d: Tables, w: Scratch, y: np.ndarray, factor: float, count: int, eps: float) -> float:
    """Move x into the settled coefficients, make ``base`` their residual, and return its norm."""
    assign(w.base, factor, y)
    for u in range(count):
        j = w.support[u]
        w.settled[u] = as_returned(w.settled[u] + w.x[u], d.scales[j], eps)
        w.x[u] = 0
        subtract(w.base, w.settled[u], d.atoms[j])
    return math.sqrt(dot(w.base, w.base).real)


@kernel(**SUMS, no_cpython_wrapper=True)
def refit(d: Tables, w: Scratch, count: int) -> float:
    """Fit x to ``base``, and return the squared norm that it explains."""
    _dots(d.atoms, w.support[:count], w.base, w.g)
    return solve_normal(w.T, w.g, w.x, count)


@kernel(**SUMS, no_cpython_wrapper=True)
def rescreen(d: Tables, w: Scratch, h: np.ndarray) -> None:
    """Do h = Aᴴ base, in single precision."""
    assign(w.screen_base, 1.0, w.base)
    for j in range(len(d.atoms)):
        total = h.dtype.type(0)
        for i in range(len(w.screen_base)):
            total += d.screen_atoms[j, i] * w.screen_base[i]
        h[j] = total
    w.work[0] += d.atoms.size


@kernel(**SUMS, **INNER)
def l1_bound(x: np.ndarray) -> float:
    """Return at least the ℓ1 norm."""
    total = 0.0
    for i in range(len(x)):
        total += abs(x[i].real) + abs(x[i].imag)
    return total


@kernel(**SUMS, **INNER)
def write_out(
    d: Tables, w: Scratch, factor: float, support: np.ndarray, values: np.ndarray, count: int
) -> None:
    for u in range(count):
        support[u] = w.support[u]
        values[u] = (w.settled[u] + w.x[u]) * (d.scales[w.support[u]] / factor)
