"""A slice of ``make soak``, and its arithmetic."""

import numpy as np
import pytest

from tests.soak import all_checks, exact, run_case

CHECKS = all_checks()


@pytest.mark.parametrize("name", CHECKS)
def test_awkward_problems(name):
    for seed in range(15):
        run_case(name, CHECKS[name], seed)


def test_wide_arithmetic_agrees_with_lapack(rng):
    X, y = rng.normal(size=(9, 5)), rng.normal(size=9)
    X[:, 4] = X[:, 3]
    supports, G = exact.subsets(range(5), 3), np.cov(X.T)
    tops = [np.linalg.eigvalsh(G[np.ix_(s, s)])[-1] for s in supports]
    fits = [((y - X[:, s] @ np.linalg.lstsq(X[:, s], y)[0]) ** 2).sum() for s in supports]
    assert np.allclose(exact.top_eigenvalues(exact.covariance(X), supports), tops, rtol=1e-12)
    assert np.allclose(exact.residuals(X, y, supports), fits, rtol=1e-12)
