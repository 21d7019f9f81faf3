"""The sum of the few largest of some values, which every bound of the search needs."""

import numpy as np

from sparsecert.runtime._jit import kernel

# Proof: these flags let loops vectorise. Each sum is of non-negative terms, whose relative error is
# at most length · eps in any order, and the search's allowance covers that.
ANY_ORDER = {"reassoc", "nsz", "contract"}

# A first call waits for the compiler, which works through a callee once more for each caller above
# it. So a step is compiled only as a part of its caller, and a subroutine has no Python entry.
# Each use of min or max on another type is compiled too, so integers are compared by hand.
STEP = {"inline": "always"}
SUBROUTINE = {"_nrt": False, "no_cpython_wrapper": True}


@kernel(**SUBROUTINE)
def square(z: complex) -> float:
    return (z * z.conjugate()).real


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def top_sum(values: np.ndarray, count: int, cut: float) -> tuple[float, float]:
    """Bound the sum of the ``count`` largest non-negative values, and return the cut that does it.

    For every cut τ ≥ 0 that sum is at most ``count · τ + Σ (value - τ)₊``, with equality when
    ``count`` values lie above τ. Each trial is one vector pass, and a good guess needs only one.
    """
    if count <= 0:
        return 0.0, 0.0
    best, best_cut = np.inf, 0.0
    low_n = high_n = -1  # How many lie above the nearest cut that was too low, and too high.
    low_sum = high_sum = 0.0
    for trial in range(16):
        over, n = 0.0, 0
        for i in range(len(values)):
            excess = values[i] - cut
            over += excess if excess > 0.0 else 0.0
            n += excess > 0.0
        if count * cut + over < best:
            best, best_cut = count * cut + over, cut
        if n == count or (n < count and cut == 0.0):
            break
        if n > count:
            low_n, low_sum = n, over + n * cut
        else:
            high_n, high_sum = n, over + n * cut
        if low_n >= 0 and high_n >= 0:
            # The mean of the values between the two cuts, where the two tangents meet.
            cut = (low_sum - high_sum) / (low_n - high_n)
            if best <= (high_sum + (count - high_n) * cut) * (1.0 + 1e-14):
                break
        elif n == 0:
            cut = 0.5 * cut if trial < 2 else 0.0
        else:  # Newton's step for an exponential tail, lengthened until it brackets the cut.
            cut += over / n * (2.0 + trial) * (n - count) / (n + count)
        if not cut > 0.0:
            cut = 0.0
    return best, best_cut


@kernel(_nrt=False)
def list_sums(
    index: np.ndarray,
    magnitude: np.ndarray,
    unlisted: np.ndarray,
    unit: float,
    free: np.ndarray,
    weight: np.ndarray,
    heaviest: np.ndarray,
    power: int,
    terms: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Bound the sum of each free row's largest ``|M_ij|^power · weight_j``, for a power of 1 or 2.

    ``heaviest`` holds the largest weights, one for each term of the sum. They stand for the
    entries that a list lacks.
    """
    count = len(heaviest)
    for a in range(len(free)):
        i, n, cut = free[a], 0, 0.0
        for t in range(index.shape[1]):
            if index[i, t] >= 0 and weight[index[i, t]] > 0.0:
                size = magnitude[i, t] * unit
                terms[n] = (size * size if power == 2 else size) * weight[index[i, t]]
                cut = terms[n] if n < count else cut
                n += 1
        size = unlisted[i] * unit
        for t in range(count):
            terms[n + t] = (size * size if power == 2 else size) * heaviest[t]
        sums[a] = top_sum(terms[: n + count], count, cut * 0.9999)[0]
