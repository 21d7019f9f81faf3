"""The vector operations compile to what their NumPy forms state."""

import numba
import numpy as np
import pytest

from sparsecert.pursuit._lanes import TILE, four_dots, lowest_bit, reaching, score_tile, sum_strip
from sparsecert.pursuit._rules import narrow
from sparsecert.pursuit.gram._form import empty_screen_gram, place
from tests.pursuit.omp_oracles import draw


def use_each(base, gram, offsets, coef, weights, scores, atoms, support, out):
    top = score_tile(base, gram, offsets, coef, 2, np.float32(0.1), weights, scores, TILE, 0)
    four_dots(atoms, support, 0, atoms[5], out)
    sum_strip(atoms, atoms[4], 1, 4, 8, out)
    return top, lowest_bit(reaching(scores, TILE, top))


@pytest.mark.parametrize("dtype", [np.dtype(float), np.dtype(complex)])
def test_compiled_and_interpreted_agree(rng, dtype):
    n, single = 2 * TILE, narrow(dtype)
    gram = empty_screen_gram(n, dtype)
    place(draw(rng, (n, n), dtype) / 5, gram, 0, 0)
    offsets, coef = np.array([3, 70]) * gram.shape[1], draw(rng, 2, single) * 2.0**-29
    given = draw(rng, n, single), gram, offsets, coef, rng.random(n, np.float32)
    atoms, support, results = draw(rng, (6, 16), dtype), np.uint32([2, 0, 3, 3]), []
    for function in (use_each, numba.njit(use_each)):
        scores, out = np.zeros(n, np.float32), np.zeros(16, dtype)
        results.append(np.r_[function(*given, scores, atoms, support, out), scores, out])
    np.testing.assert_allclose(*results, atol=1e-5)
