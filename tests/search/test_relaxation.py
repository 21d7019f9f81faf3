import itertools

import numpy as np
import pytest

from sparsecert.covariance import dense
from sparsecert.search._problem import Candidate, Eigenproblem
from sparsecert.search._root import relaxation
from tests.search.oracles import KINDS, draw
from tests.soak import exact


def levels(M, k, value, n_steps):
    problem = Eigenproblem(dense(M), k, np.arange(0))
    problem.incumbent.add((), Candidate(value, np.arange(k), np.ones(k)))
    bounds = (bound * problem.scale for bound, _ in relaxation(problem) if bound < np.inf)
    return list(itertools.islice(bounds, n_steps))


@pytest.mark.parametrize("kind", KINDS)
def test_every_step_bounds_the_maximum(kind):
    for seed in range(4):
        M, k, _ = draw(kind, seed, (6, 13))
        k = k if seed else len(M)  # Then the first bound is exact but for rounding.
        truth = exact.top_eigenvalues(M, exact.subsets(range(len(M)), k)).max()
        poor_value = M.diagonal().real.min()
        assert min(levels(M, k, float(truth) if seed % 2 else poor_value, 15)) >= truth


def test_converges_where_the_relaxation_is_exact():
    """Equal loadings attain ‖x‖₁² = k, and the rest of the spike lifts only λmax."""
    u = np.r_[np.ones(5), np.full(25, 0.3)]
    found = levels(np.outer(u, u), 5, 5.0, 60)
    assert found[0] == pytest.approx(u @ u)
    assert min(found) == pytest.approx(5.0, rel=1e-2)
