import numpy as np
import pytest

from sparsecert.search.kernels._sums import top_sum


@pytest.mark.parametrize("kind", ["smooth", "ties", "spread", "zeros"])
def test_top_sum_is_a_tight_upper_bound_from_any_guess(kind, rng):
    for _ in range(200):
        size = int(rng.integers(1, 200))
        values = {
            "smooth": rng.random(size) ** 2,
            "ties": rng.integers(3, size=size) / 3,
            "spread": rng.lognormal(sigma=5, size=size),
            "zeros": rng.random(size) * (rng.random(size) < 0.05),
        }[kind]
        count = int(rng.integers(1, size + 3))
        truth = np.sort(values)[-count:].sum()
        total, cut = top_sum.py_func(values, count, rng.choice([0.0, 1e-9, values.mean(), 1e9]))
        assert truth * (1 - 1e-13) <= total <= truth * 1.05
        assert total == pytest.approx(count * cut + np.maximum(values - cut, 0).sum())
