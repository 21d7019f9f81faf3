"""The data of the Gram form, and the loops that one of its steps is made of."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparsecert.pursuit._lanes import (
    STRIP,
    WORD_ERROR,
    WORD_SCALE,
    four_dots,
    one_dot,
    prefetch,
    screen,
    sum_strip,
)
from sparsecert.pursuit._rules import (
    INNER,
    SUMS,
    UNIT,
    as_returned,
    assign,
    norm_of,
    squared,
    subtract,
    unit_factor,
    with_tie,
)
from sparsecert.runtime._jit import kernel

# Proof: a score is at least this times a margin of 2⁻⁶⁴, so that none underflows in float32.
SMALLEST_WEIGHT = 2.0**-40


class Tables(NamedTuple):
    """A dictionary of unit atoms a_j. The float32 rows are padded with zeros to whole tiles."""

    # (n, m), padded with zeros to whole strips. With m = 0, signals are given as Aᴴy.
    atoms: np.ndarray
    gram: np.ndarray  # [u, j] = a_jᴴ a_u; or empty, and entries come from the atoms.
    screen_atoms: np.ndarray  # The conjugates of the atoms, in single precision.
    screen_gram: np.ndarray  # Packed into 16 bits an entry.
    scales: np.ndarray  # 1 / norm, for coefficients in the caller's units.
    weights: np.ndarray  # The score of an atom is its weight times |h|.


class Scratch(NamedTuple):
    """Room for one signal. Its coefficients are settled + x, and x fits ``base``."""

    base: np.ndarray  # y − A settled.
    support: np.ndarray  # Unsigned, which spares each use the test for a negative index.
    settled: np.ndarray
    x: np.ndarray
    T: np.ndarray  # Row u is the conjugate of T's. Like the next, it is padded to whole strips.
    adjoint: np.ndarray  # Row u is column u of T.
    z: np.ndarray  # T g.
    g: np.ndarray  # A_Sᴴ a_j for the new atom.
    c: np.ndarray
    offsets: np.ndarray
    screen_x: np.ndarray  # −x / WORD_SCALE.
    screen_base: np.ndarray
    screen_weights: np.ndarray  # At least the weights; 0 for atoms that cannot be chosen.
    scores: np.ndarray
    squares: np.ndarray  # The squared norm of the residual after each number of steps.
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
def _dots(d: Tables, w: Scratch, count: int, a: np.ndarray, g: np.ndarray) -> None:
    """Do g = A_Sᴴ a, four at a time, which reads ``a`` less. The arrays have room for that."""
    n_passes = (count + 3) // 4
    for turn in range(n_passes):  # Back and forth, for the cache.
        four_dots(d.atoms, w.support, 4 * (n_passes - 1 - turn if count & 1 else turn), a, g)


@kernel(**SUMS, **INNER)
def _evaluate(d: Tables, w: Scratch, atom: int, count: int, g: np.ndarray) -> Any:
    """Return an atom's correlation with the residual in double precision, and do g = A_Sᴴ a_j."""
    j = np.uint32(atom)
    if len(d.gram):
        for u in range(count):
            g[u] = d.gram[j, w.support[u]]
    else:
        _dots(d, w, count, d.atoms[j], g)
    h = one_dot(d.atoms[j], w.base) if d.atoms.shape[1] else w.base[j]
    for u in range(count):
        h -= g[u].conjugate() * w.x[u]
    return h


@kernel(**SUMS, **INNER)
def find_leader(
    d: Tables, w: Scratch, h: np.ndarray, count: int, size: float, spread: float
) -> tuple[int, Any, float, bool]:
    """Return the atom that screens best, its true correlation, the screen's margin of error, and
    whether that atom is surely the best.

    ``size`` is the norm of ``base``, and ``spread`` is at least that plus ‖x‖₁.
    """
    m, stride = d.atoms.shape[1], d.screen_gram.shape[1]
    # Each float32 inner product of m terms, and then the sum of count + 1, errs by at most so many
    # roundings of its terms; the 32 covers the casts and the allowance for ties.
    margin = (m + count + 32) * UNIT * spread + (spread - size) * WORD_ERROR
    margin *= h.itemsize // 4  # Complex numbers err in both parts.
    j, others = screen(
        h, d.screen_gram, w.offsets, w.screen_x, count,
        np.float32(margin), w.screen_weights, w.scores,
    )  # fmt: skip
    w.work[0] += (count + 1) * (len(h) + (8 if len(d.gram) else m)) + m
    if w.scores[j] == 0:
        return -1, w.x.dtype.type(0), margin, False
    for i in range(0, min(m, 256), 64 // d.atoms.itemsize):
        prefetch(d.atoms, j * m + i)
    lead = _evaluate(d, w, j, count, w.g)
    # Ask now for the row that the next sweep starts on, so that the wait overlaps this step.
    for i in range(0, min(stride - 16, 512), 16):
        prefetch(d.screen_gram, j * stride + (i if count & 1 else stride - 32 - i))
    return j, lead, margin, others < _bar(d, j, lead) and abs(lead) >= margin


@kernel(**SUMS, **INNER)
def _bar(d: Tables, leader: int, lead: Any) -> float:
    """Return the bound on its score that an atom needs to rival the leader."""
    return max(abs(lead) * d.weights[leader] * (1 - 8 * UNIT), 1e-37)


@kernel(**SUMS, no_cpython_wrapper=True)
def best_rival(
    d: Tables, w: Scratch, leader: int, lead: Any, count: int, sizes: tuple[float, float, float]
) -> tuple[int, Any]:
    """Evaluate the leader's rivals in double precision. Return the first atom that ties with the
    best, and its correlation; -1 if all are noise.
    """
    (norm, spread, eps), (n, m), bar = sizes, d.atoms.shape, _bar(d, leader, lead)
    noise, n_rivals, best = 4 * eps * (norm if m else spread), 0, 0.0
    for j in range(n):
        if w.scores[j] >= bar:
            h = abs(lead if j == leader else _evaluate(d, w, j, count, w.c))
            w.work[0] += (count + 1) * max(8, m)
            if h > noise:
                w.rivals[n_rivals], w.rival_h[n_rivals] = j, h
                n_rivals, best = n_rivals + 1, max(best, h * d.weights[j])
    for i in range(n_rivals):
        j = w.rivals[i]
        if with_tie(w.rival_h[i], norm, spread, eps) * d.weights[j] >= best:
            return j, lead if j == leader else _evaluate(d, w, j, count, w.g)
    return -1, lead


@kernel(**SUMS, **INNER)
def _solve_normal(w: Scratch, count: int) -> tuple[float, float]:
    """Do c = G[S, S]⁻¹ g = Tᴴ T g, and return gᴴc and ‖c‖²."""
    for first in range(0, count, STRIP):
        sum_strip(w.adjoint, w.g, 0, min(count, first + STRIP), first, w.z)
    for first in range(0, count, STRIP):
        sum_strip(w.T, w.z, first, count, first, w.c)
    explained = length = 0.0
    for u in range(count):
        explained += squared(w.z[u])
        length += squared(w.c[u])
    return explained, length


@kernel(**SUMS, **INNER)
def measure(w: Scratch, count: int, least: float) -> tuple[float, float]:
    """Split the new atom into A_S c and a part orthogonal to S; return 1 / its norm, and 1 + ‖c‖².

    The first is 0 if the part's squared norm is no more than ``least`` times the second.
    """
    explained, length = _solve_normal(w, count)
    pivot = 1 - explained
    return 1 / math.sqrt(pivot) if pivot > least * (1 + length) else 0.0, 1 + length


@kernel(**SUMS, **INNER)
def take(d: Tables, w: Scratch, j: int, h: Any, root: float, count: int) -> float:
    """Add the atom just measured, whose correlation is h; return at least the new ‖x‖₁."""
    step, total = h * root * root, 0.0
    w.c[count], w.x[count], w.settled[count] = -1, 0, 0
    for u in range(count + 1):
        w.T[count, u] = entry = -root * w.c[u]
        w.adjoint[u, count] = entry.conjugate()
        w.x[u] = x = w.x[u] - step * w.c[u]
        w.screen_x[u] = x * (-1 / WORD_SCALE)
        total += abs(x.real) + abs(x.imag)
    w.support[count], w.offsets[count] = j, j * d.screen_gram.shape[1]
    w.screen_weights[j] = 0
    return total


@kernel(**SUMS, **INNER)
def settle(d: Tables, w: Scratch, y: np.ndarray, factor: float, count: int, eps: float) -> float:
    """Move x into the settled coefficients, make ``base`` their residual, and return its norm."""
    assign(w.base, factor, y)
    for u in range(count):
        j = w.support[u]
        w.settled[u] = as_returned(w.settled[u] + w.x[u], d.scales[j], eps)
        w.x[u] = 0
        subtract(w.base, w.settled[u], d.atoms[j])
    return norm_of(w.base)


@kernel(**SUMS, no_cpython_wrapper=True)
def refit(d: Tables, w: Scratch, count: int) -> float:
    """Fit x to ``base``, and return the squared norm that it explains."""
    _dots(d, w, count, w.base, w.g)
    explained, _ = _solve_normal(w, count)
    for u in range(count):
        w.x[u], w.screen_x[u] = w.c[u], w.c[u] * (-1 / WORD_SCALE)
    return explained


@kernel(**SUMS, **INNER)
def release(d: Tables, w: Scratch, count: int) -> None:
    """Let the chosen atoms be chosen again."""
    for j in w.support[:count]:
        w.screen_weights[j] = max(d.weights[j], SMALLEST_WEIGHT)


@kernel(**SUMS, no_cpython_wrapper=True)
def rescreen(d: Tables, w: Scratch, h: np.ndarray) -> None:
    """Do h = Aᴴ base, in single precision."""
    assign(w.screen_base, 1.0, w.base[: len(w.screen_base)])
    for j in range(len(d.atoms)):
        total = h.dtype.type(0)
        for i in range(len(w.screen_base)):
            total += d.screen_atoms[j, i] * w.screen_base[i]
        h[j] = total
    w.work[0] += d.atoms.size


@kernel(**SUMS, **INNER)
def write_step(d: Tables, w: Scratch, factor: float, values: np.ndarray, count: int) -> None:
    """Write the coefficients in the caller's units."""
    inverse = 1 / factor  # A power of two.
    for u in range(count):
        values[u] = (w.settled[u] + w.x[u]) * (d.scales[w.support[u]] * inverse)
