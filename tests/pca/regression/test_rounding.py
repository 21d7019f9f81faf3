"""Each allowance for rounding, against higher precision or entries that are as wrong as allowed."""

import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.covariance import dense
from sparsecert.pca._regression import _node
from sparsecert.pca._regression._branch import tree_input
from sparsecert.pca._regression._fit import begin_regression
from sparsecert.pca._regression._problem import GainProblem
from tests.guarantees.oracles import with_error
from tests.pca.regression.oracles import SAMPLES, wide_gains

ALL = np.arange(4)[None]


def problem_of(matrix, k):
    return GainProblem(matrix, k, 0.0, np.empty(0, np.int64), Budget())


def bound_on_all(matrix, ridge=0.0):
    search = begin_regression(matrix, 4, Budget(), solver="branch_and_bound", ridge=ridge)
    return search.certify(Budget(), "regression").bound


def one_factor(rng):
    """A correlation matrix whose regressions stay inside the box."""
    G = np.corrcoef(rng.normal(size=300) + 0.3 * rng.normal(size=(4, 300)))
    return (G + G.T) / 2


def node_after(problem, n_taken):
    problem.cache.hold(np.arange(problem.matrix.size))
    data, stack = tree_input(problem), _node.new_stack(problem.k, problem.matrix.size)
    for f in range(n_taken):
        stack.taken[f] = f
        _node.leave_out(stack, f)
        _node.take(data, stack, f)
    return data, stack


@pytest.mark.parametrize("ridge", [0.0, 1e4])
def test_the_bound_allows_for_the_error_in_the_entries(rng, ridge):
    G = one_factor(rng)
    weaker = with_error(G - 1e-6 * (1 - np.eye(4)), 1e-6)
    assert bound_on_all(weaker, ridge) >= wide_gains(G, ALL, ridge).sum()


def test_the_bound_and_the_caps_allow_for_their_arithmetic(rng):
    for _ in range(20):
        G = one_factor(rng)
        gains, problem = wide_gains(G, ALL)[0], problem_of(dense(G), 4)
        assert bound_on_all(dense(G)) >= gains.sum()
        assert (problem.caps * problem.unit >= gains).all()


@pytest.mark.parametrize("by_error", [False, True])
def test_the_curvature_allows_for_a_slightly_indefinite_matrix(rng, by_error):
    G = np.corrcoef(SAMPLES["wide"](rng, 6).T) - 1e-6 * np.eye(6)
    G = (G + G.T) / 2
    problem = problem_of(with_error(G, 1e-6, semidefinite=True) if by_error else dense(G), 3)
    assert problem.curvature * problem.unit <= np.linalg.eigvalsh(G)[0] < -9e-7


def test_a_node_allows_for_its_arithmetic(rng):
    for _ in range(20):
        G = one_factor(rng)
        problem = problem_of(dense(G), 4)
        data, stack = node_after(problem, 3)
        before, after = (wide_gains(G, ALL[:, :f]).sum() / problem.unit for f in (3, 4))
        assert stack.gain[3] + _node.rounding_margin(data, stack, 3) >= before
        assert stack.score[3, 3] >= after - before


def test_a_node_pays_for_the_pivots_that_it_raises():
    G = np.kron(np.eye(2), np.ones((2, 2)))  # Each variable gains 1 from its twin.
    _, stack = node_after(problem_of(dense(G), 4), 3)
    assert stack.gain[2] >= 2
    data, stack = node_after(problem_of(dense(G), 2), 0)
    _node.leave_out(stack, 0)
    _node.take(data._replace(slack=0.0), stack, 0)
    assert stack.score[1, 1] >= 2 - 1e-15
