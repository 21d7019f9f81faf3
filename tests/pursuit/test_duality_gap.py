"""Each part of basis pursuit's proof, offered points that a solver might give."""

import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.pursuit._problem import check_problem
from sparsecert.pursuit._unit_atoms import UnitAtoms
from sparsecert.pursuit.l1._gap import Bracket
from tests.soak.basis_pursuit import least_objective
from tests.soak.exact import widen


def bracket_of(A, y, sigma=0.0, normalize=True, positive=False):
    problem = check_problem(A, y, None, Budget(time_limit=None))
    return Bracket(UnitAtoms(problem, normalize, positive), y, sigma, positive)


@pytest.mark.parametrize("positive", [False, True])
def test_no_dual_point_gives_a_bound_above_the_optimum(positive, rng):
    A, y = rng.standard_normal((3, 7)) * rng.uniform(0.5, 2, 7), rng.standard_normal(3)
    norms, sigma = np.linalg.norm(A, axis=0), 0.3 * np.linalg.norm(y)
    for normalize, weights in [(True, norms), (False, np.full(7, norms.max()))]:
        optimum = least_objective(A, y, sigma, weights, positive) / np.linalg.norm(y)
        bracket = bracket_of(A, y, sigma, normalize, positive)
        for dual in rng.standard_normal((1000, 3)) * 10 ** rng.uniform(-20, 20, (1000, 1)):
            bracket.offer_dual(dual)
        assert 0.8 * optimum < bracket.bound < optimum


def test_the_bound_allows_for_cancellation_in_the_dual_objective(rng):
    for y in rng.standard_normal((50, 3)):
        sigma = np.linalg.norm(y) * (1 - 1e-12)
        bracket = bracket_of(y[:, None], y, sigma)
        bracket.offer_dual(y)
        optimum = 1 - sigma / np.linalg.norm(widen(y))
        assert 0.9 * optimum < bracket.bound <= optimum


def test_the_bound_allows_for_cancellation_in_a_correlation():
    # The optimal λ is nearly at right angles to both columns.
    A, y, dual = np.array([[1e6, 1], [1, 0]]), np.array([0.0, 1]), np.array([-1, 1e6 + 1])
    bracket = bracket_of(A, y, normalize=False)
    scales = bracket.program.B.scales
    # Each product loses what a sum of two terms can, whatever this processor would do.
    loss = np.finfo(float).eps * np.linalg.norm(A, axis=0) * np.linalg.norm(dual)
    bracket.offer_dual(dual, np.array([1, -1]) * (1 - loss) / scales)
    assert 0.99 < bracket.bound / least_objective(A, y, 0, np.full(2, scales[0])) <= 1


def test_the_bound_holds_for_a_column_that_is_all_but_a_repeat():
    A, y = np.array([[1, 1], [0, 1e-3]]), np.array([1, 1e-3])
    bracket = bracket_of(A, y)
    bracket.program.B.usable[1] = False
    bracket.offer_dual(np.array([1e-3, 1.0]))
    assert 0.9 < bracket.bound <= 1


def test_the_bound_allows_for_an_operators_precision():
    short = 1 - float(np.finfo(np.float32).eps)
    A = LinearOperator((1, 1), lambda x: x, lambda r: r * short, dtype=np.float32)
    bracket = bracket_of(A, np.ones(1), normalize=False)
    bracket.offer_dual(np.ones(1))
    assert 0.999 < bracket.bound / bracket.program.B.scales[0] <= 1


def test_the_allowance_covers_columns_whose_norms_are_only_estimated(rng):
    A = rng.standard_normal((50, 300)) * np.repeat([1, 7, 1e3], [200, 50, 50])
    B = bracket_of(aslinearoperator(A), np.ones(50), normalize=False).program.B
    worst_loss = 50 * np.finfo(float).eps / 2 * np.linalg.norm(A / B.scales, axis=0)
    assert (B.error * B.reach >= 4 * worst_loss).all()


def test_the_value_is_rounded_up(rng):
    for y in rng.standard_normal((20, 9)):
        bracket = bracket_of(np.eye(9), y)
        bracket.offer_primal(bracket.program.b)
        assert bracket.value * widen(bracket.y_norm) >= abs(widen(bracket.coef)).sum()


@pytest.mark.parametrize("miss", [1e-3, 1e-12])
def test_a_point_beyond_the_limit_has_no_gap(miss):
    result = sc.basis_pursuit(np.eye(2, 1), [1, 0.1 + miss], max_residual=0.1)
    assert (result.stop, result.duality_gap) == ("infeasible", np.inf)


def test_huge_terms_do_not_allow_a_residual():
    A = np.array([[1, 1], [0, 1e-13], [0, 0]])
    assert sc.basis_pursuit(A, [0, 1, 1e-4]).duality_gap == np.inf


def test_a_small_correlation_is_no_proof_of_infeasibility():
    bracket = bracket_of(np.array([[1, 1], [0, 1e-12]]), np.array([0.0, 1.0]))
    bracket.offer_primal(np.zeros(2))
    assert not bracket.infeasible


def test_a_miss_that_rounding_explains_is_not_infeasible():
    A = np.array([[1, 1], [0, 1e-6], [0, 0]])
    assert sc.basis_pursuit(A, [0, 1, 1e-9]).stop == "no_progress"


def test_a_gap_near_one_claims_no_more_than_the_bound(rng):
    bracket = bracket_of(np.eye(2), np.ones(2))
    for bracket.value, bracket.bound in rng.random((50, 2)) * [1, 1e-10]:
        assert (1 - bracket.gap) * bracket.value <= bracket.bound
