"""The perspective relaxation of one node, by accelerated proximal gradient steps.

Write C = K + diag(ρ), with K semidefinite. The relaxation charges ρⱼ‖βⱼ‖² / zⱼ for a share zⱼ of
each variable, between 0 and 1. A taken variable's share is 1, and the free ones' sum to r. No bound
depends on how well it is solved.
"""

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import ANY_ORDER, square


@kernel(fastmath=ANY_ORDER, _nrt=False)
def share_out(
    sizes: np.ndarray, offsets: np.ndarray, r: int, t: float, shares: np.ndarray
) -> float:
    """Find t, from a guess, so that the shares t · size − offset, clipped to [0, 1], sum to r."""
    low, high = 0.0, np.inf
    for _ in range(40):
        total = slope = 0.0
        for j in range(len(sizes)):
            share = t * sizes[j] - offsets[j]
            shares[j] = min(max(share, 0.0), 1.0)
            total += shares[j]
            slope += sizes[j] if 0.0 < share < 1.0 else 0.0
        if abs(total - r) < 1e-9:
            break
        low, high = (t, high) if total < r else (low, t)
        t += (r - total) / slope if slope > 0.0 else np.inf
        if not low < t < high:
            t = 4.0 * low if high == np.inf else (low + high) / 2
    return min(t, 1e30)


@kernel(fastmath=ANY_ORDER, _nrt=False)
def combine_rows(rows: np.ndarray, slots: np.ndarray, beta: np.ndarray, out: np.ndarray) -> None:
    """Set ``out`` to a Hermitian matrix times β, given the matrix's rows at β's variables."""
    for target in range(len(beta)):
        product = out[target]
        for a in range(len(product)):
            product[a] = 0.0
        for i in range(len(slots)):
            row, weight = rows[slots[i]], beta[target, i]
            if weight != 0.0:
                for a in range(len(product)):
                    product[a] += row[a].conjugate() * weight


@kernel(fastmath=ANY_ORDER)
def relax(
    K: np.ndarray,
    border: np.ndarray,
    ridges: np.ndarray,
    curvature: float,
    n_taken: int,
    r: int,
    positive: bool,
    n_steps: int,
    beta: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Improve ``beta`` and ``shares`` in place. The first ``n_taken`` variables are taken.

    For a gradient step to v, the proximal step is β = v · z / (z + ρ/curvature).
    """
    n_targets, size = beta.shape
    ahead, product, slots = beta.copy(), np.empty_like(beta), np.arange(size)
    sizes, offsets = np.empty(size), ridges / curvature
    t, age = 1.0, 0
    for _ in range(n_steps):
        combine_rows(K, slots, ahead, product)
        for j in range(size):
            squares = 0.0
            for i in range(n_targets):
                v = ahead[i, j] + (border[i, j] - product[i, j]) / curvature
                product[i, j] = 0.0 if positive and v.real < 0 else v
                squares += square(product[i, j])
            sizes[j], shares[j] = np.sqrt(squares * ridges[j]), 1.0
        t = share_out(sizes[n_taken:], offsets[n_taken:], r, t, shares[n_taken:])
        momentum, turn = age / (age + 3), 0.0
        for i in range(n_targets):
            for j in range(size):
                new = product[i, j] * (shares[j] / (shares[j] + offsets[j]))
                turn += ((ahead[i, j] - new).conjugate() * (new - beta[i, j])).real
                ahead[i, j], beta[i, j] = new + momentum * (new - beta[i, j]), new
        age = 0 if turn > 0.0 else age + 1  # The momentum starts again once it leads uphill.
