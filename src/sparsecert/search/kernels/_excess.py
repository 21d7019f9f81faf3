"""The pass over the pairs that the Frobenius bound makes."""

import numpy as np

from sparsecert.runtime._jit import kernel


@kernel(_nrt=False)
def charge_pairs(
    rows: np.ndarray,
    index: np.ndarray,
    squares: np.ndarray,
    cuts: np.ndarray,
    presence: np.ndarray,
    weight: np.ndarray,
    loads: np.ndarray,
    partners: np.ndarray,
) -> None:
    """Split each pair's excess between the ``loads`` of its two rows, and count their partners.

    ``index`` and ``squares`` are the descending lists of ``rows``. A pair with an excess lies above
    the lower of its two cuts, so it is met once, from that row. The row of less weight pays more.
    """
    for a in range(len(rows)):
        i = rows[a]
        for t in range(index.shape[1]):
            if squares[a, t] <= cuts[i]:
                break
            j = index[a, t]
            if j < 0 or cuts[j] < cuts[i] or (cuts[j] == cuts[i] and j < i):
                continue
            excess = 2.0 * squares[a, t] - cuts[i] - cuts[j]
            if excess > 0.0:
                part = weight[j] / (weight[i] + weight[j])
                loads[i] += part * excess
                loads[j] += (1.0 - part) * excess
                together = part * presence[i] + (1.0 - part) * presence[j]
                partners[i] += together
                partners[j] += together
