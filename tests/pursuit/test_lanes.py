"""The vector operations compile to what their NumPy forms state."""

import numba
import numpy as np
import pytest

from sparsecert.pursuit._lanes import TILE, four_dots, screen, sum_strip
from sparsecert.pursuit._rules import narrow
from sparsecert.pursuit.gram._form import empty_screen_gram, place
from tests.pursuit.omp_oracles import draw


def use_each(base, gram, offsets, coef, count, weights, scores, atoms, support, out):
    four_dots(atoms, support, 0, atoms[5], out)
    sum_strip(atoms, atoms[4], 1, 4, 8, out)
    return screen(base, gram, offsets, coef, count, np.float32(0.1), weights, scores)


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize("dtype", [np.dtype(float), np.dtype(complex)])
def test_compiled_and_interpreted_agree(rng, dtype, count):
    n, single = 3 * TILE, narrow(dtype)
    gram = empty_screen_gram(n, dtype)
    place(draw(rng, (n, n), dtype) / 5, gram, 0, 0)
    offsets, coef = np.array([3, 70]) * gram.shape[1], draw(rng, 2, single) * 2.0**-29
    given = draw(rng, n, single), gram, offsets, coef, count, rng.random(n, np.float32)
    atoms, support, results = draw(rng, (6, 16), dtype), np.uint32([2, 0, 3, 3]), []
    for function in (use_each, numba.njit(use_each)):
        scores, out = np.zeros(n, np.float32), np.zeros(16, dtype)
        results.append(np.r_[function(*given, scores, atoms, support, out), scores, out])
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.dtype("f"), np.dtype("F")])
def test_the_screen_bounds_all_scores_but_the_leaders(rng, dtype):
    """The scores differ only in the low bits, which the compiled form replaces."""
    n, compiled = 5 * TILE, numba.njit(lambda *arguments: screen(*arguments))
    no_rows = empty_screen_gram(n, dtype), np.empty(0, np.intp), np.empty(0, dtype), 0
    weights, scores = np.ones((2, n), np.float32)
    for _ in range(200):
        base = np.zeros(n, dtype)
        base[rng.choice(n, 3)] = 1 + rng.integers(2000, size=3) * 2.0**-23
        leader, bound = compiled(base, *no_rows, np.float32(0), weights, scores)
        assert scores[leader] >= 1
        assert np.delete(scores, leader).max() <= bound <= 1.001
