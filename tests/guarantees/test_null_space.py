import numpy as np
import pytest
import scipy.sparse

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.guarantees._null_space import NullSpace, _Factors
from sparsecert.guarantees._sensing import Sensing
from tests.guarantees import oracles
from tests.soak.guarantees import check_null_space


def orthogonal_to(z):
    """Return a matrix whose null space is the line through z."""
    return np.linalg.svd(np.conj(z)[None])[2][1:]


@pytest.mark.parametrize("seed", range(40))
def test_intervals_hold_the_enumerated_shares(seed):
    check_null_space(np.random.default_rng(seed))


@pytest.mark.parametrize("shape", [(20, 32), (26, 32), (29, 32)])
def test_it_proves_what_the_linear_programs_do(shape):
    A = sc.datasets.gaussian_matrix(*shape, random_state=1)
    reach = np.count_nonzero(oracles.column_sums(oracles.linear_programs(A))[1:] < 0.5)
    assert sc.certify_recovery(A).basis_pursuit_k == reach > 0
    at, beyond = (sc.certify_recovery(A, k) for k in (reach, reach + 1))
    assert at.conditions["null_space"].verdict == "proved" and at.basis_pursuit_guaranteed
    assert not beyond.basis_pursuit_guaranteed
    assert at.basis_pursuit_k == beyond.basis_pursuit_k == reach


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("normalize", [False, True])
def test_both_sides_are_about_what_basis_pursuit_minimises(rng, is_complex, normalize):
    A = oracles.gaussian(rng, (24, 30), is_complex) * rng.uniform(1, 1.6, 30)
    found = sc.certify_recovery(A, normalize=normalize)
    k, fails_at, z = found.basis_pursuit_k, found.basis_pursuit_fails_at, found.null_vector
    assert found.k <= k < fails_at < 12
    assert np.linalg.norm(A @ z) < 1e-12 * np.linalg.norm(z)
    largest_first = np.argsort(-np.abs(z) * (np.linalg.norm(A, axis=0) if normalize else 1))
    for size in (k, fails_at):
        x = z * np.isin(np.arange(30), largest_first[:size])
        recovered = sc.basis_pursuit(A, A @ x, normalize=normalize, gap_tol=1e-10).coef
        assert np.allclose(recovered, x, atol=1e-5 * np.abs(x).max()) == (size == k)
    refuted = sc.certify_recovery(A, fails_at + 1, normalize=normalize)
    condition = refuted.conditions["null_space"]
    assert condition.verdict == "refuted" and len(condition.witnesses[0]) <= fails_at + 1
    assert "Basis pursuit can fail from" in repr(refuted)


def test_column_lengths_matter_only_without_normalising():
    A = orthogonal_to(np.ones(9)) * np.r_[0.1, np.ones(8)]  # Its null vector is (10, 1, ..., 1).
    assert sc.certify_recovery(A).basis_pursuit_k == 4
    plain = sc.certify_recovery(A, normalize=False)
    assert (plain.basis_pursuit_k, plain.basis_pursuit_fails_at) == (0, 1)


@pytest.mark.parametrize("k", range(1, 8))
@pytest.mark.parametrize("phases", [1, np.exp(1j * np.arange(20))])
def test_a_tie_with_one_half_is_never_proved(k, phases):
    z = (phases * np.ones(20))[: 2 * k]
    found = sc.certify_recovery(np.vstack([orthogonal_to(z)] * 2), normalize=False)
    assert found.basis_pursuit_k == k - 1


@pytest.mark.parametrize("seed", range(4))
def test_allowances_cover_rounding_with_an_exact_null_vector(seed):
    """The rows are integers that sum to zero and nearly agree, so every share is exactly k/n."""
    rng = np.random.default_rng(seed)
    A = (np.eye(8) - np.eye(8, k=1))[:7] + rng.integers(1000, 50_000) * np.repeat([1, -1], 4)
    factors = _Factors(Sensing(A, False, Budget()))
    truth = np.arange(9) / 8
    for z in factors.concentrated_vectors(1, Budget()):
        assert (factors.lower_bounds(z) <= truth).all()
        assert (factors.lower_bounds(z + 1e-7 * rng.standard_normal(8)) <= truth).all()


def test_the_upper_allowance_covers_a_witness_that_cancels():
    """R is computed as zero, but an error of eps in the second column would make it dependent."""
    factors = _Factors(Sensing(np.eye(2), False, Budget()))
    factors._B = np.array([[1.0, 0.0], [0.0, 2.0**-60]])
    factors._coefficients, factors._inverse = np.eye(2), np.diag([1.0, 2.0**60])
    assert factors.upper_bounds()[1] > 0.5


def test_a_tall_matrix_recovers_everything(rng):
    A = rng.standard_normal((12, 10)) + 3
    found = sc.certify_recovery(scipy.sparse.csr_array(A))
    assert (found.basis_pursuit_k, found.basis_pursuit_fails_at) == (10, None)


def test_plain_dependence_comes_with_its_null_vector(rng):
    A = rng.standard_normal((5, 9))
    for B, k, fails_at in (
        (A, 3, 3),
        (np.c_[A, -2 * A[:, 3]], 1, 1),
        (np.c_[A, np.zeros(5)], 2, 1),
    ):
        found = sc.certify_recovery(B, k, time_limit=0)
        assert found.conditions["null_space"].verdict == "refuted"
        assert found.basis_pursuit_fails_at == fails_at
        assert found.null_vector.any() and np.allclose(B @ found.null_vector, 0)
    assert sc.certify_recovery(A[:4], 2, time_limit=0).basis_pursuit_fails_at is None


def test_a_call_that_cheaper_conditions_settle_factorises_nothing(monkeypatch):
    monkeypatch.setattr(_Factors, "__init__", None)
    found = sc.certify_recovery(sc.datasets.identity_hadamard(64), 5)
    assert found.conditions["null_space"].reason == "It follows from cai_zhang."
    assert found.basis_pursuit_k == 5
    assert sc.certify_recovery(np.eye(5)).basis_pursuit_k == 5


def test_the_other_conditions_count_towards_the_largest_k():
    A = sc.datasets.identity_hadamard(256)  # δ_2k = k/16, where the programs give k/17 < 1/2.
    assert sc.certify_recovery(A, node_limit=0).basis_pursuit_k == 11


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"memory_limit": "3MB"}])
def test_a_limit_is_named(limit):
    A = sc.datasets.gaussian_matrix(128, 256, random_state=0)
    condition = sc.certify_recovery(A, 4, **limit).conditions["null_space"]
    assert condition.verdict == "undecided" and f"raise {next(iter(limit))}" in condition.reason


def test_time_running_out_midway_leaves_valid_bounds(clock, rng):
    A = rng.standard_normal((7, 10))
    budget = Budget(time_limit=1.0)
    found = NullSpace(Sensing(A, True, budget))
    clock.tick = 0.05
    found.prove(4, budget)
    assert found.limit == "time_limit" and budget.elapsed < 2
    assert found.upper[1] < 1 and (found.upper >= oracles.null_shares(oracles.unit(A))).all()
