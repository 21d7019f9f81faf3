import itertools

import numpy as np
import pytest
import scipy.sparse

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.covariance import gram
from sparsecert.guarantees._sensing import Sensing, orthogonal_groups
from tests.guarantees import oracles


def gram_of(A):
    return gram(A, normalize=True, budget=Budget())


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_babel_matches_its_definition(rng, is_complex, scale):
    A = oracles.gaussian(rng, (12, 300), is_complex) * rng.uniform(0.1, 10, 300) * scale
    for k in (0, 1, 5, 280, 299, 300):
        assert sc.babel(A, k) == pytest.approx(oracles.babel(A, k), rel=1e-10)
    assert sc.coherence(A) == pytest.approx(oracles.babel(A, 1), rel=1e-10)


def test_sparse_integer_and_single_precision_input(rng):
    A = rng.integers(-100, 100, (30, 50), dtype=np.int8) * (rng.random((30, 50)) < 0.4)
    expected = oracles.babel(A.astype(float), 3)
    for given in (A, A.tolist(), A.astype(np.float32), scipy.sparse.coo_array(A)):
        assert sc.babel(given, 3) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("length", [1, 2, 7])
def test_bounds_hold_with_short_lists(rng, length):
    A = rng.standard_normal((6, 60))
    sensing = Sensing(A, True, Budget())
    sensing._list_length = length
    for count in (1, 3, 20, 2):
        found, truth = sensing.row_sum(count), oracles.babel(A, count)
        assert found.lower <= truth <= found.upper
        assert (found.lower, found.upper) == pytest.approx((truth, truth), rel=1e-9)
        assert oracles.babel(A[:, found.cluster], count) == pytest.approx(truth)


def test_known_coherences():
    assert sc.coherence(sc.datasets.identity_hadamard(64)) == pytest.approx(1 / 8)
    assert sc.coherence([[3.0], [4.0]]) == 0
    assert sc.coherence([[1, 0, 0], [0, 0, 2]]) == 0
    assert 1 - 1e-15 <= sc.coherence([[0.1, 0.3], [0.7, 2.1]]) <= 1


def test_welch_bound_is_attained_by_a_difference_set_and_never_beaten(rng):
    frame = np.exp(2j * np.pi * np.outer([1, 2, 4], np.arange(7)) / 7)
    assert sc.coherence(frame) == pytest.approx(sc.welch_bound(3, 7))
    assert all(sc.coherence(rng.standard_normal((3, 4))) > sc.welch_bound(3, 4) for _ in range(20))
    assert sc.welch_bound(5, 5) == sc.welch_bound(9, 1) == 0


@pytest.mark.parametrize("n_bases", [1, 2, 3])
@pytest.mark.parametrize("blur", [0, 1e-6])
def test_radius_of_a_union_of_bases_against_enumeration(rng, n_bases, blur):
    fourier = np.fft.fft(np.eye(3)) / np.sqrt(3)
    chirp = np.exp(2j * np.pi * np.arange(3) ** 2 / 3)[:, None]
    A = np.hstack([np.eye(3), fourier, chirp * fourier][:n_bases])
    A = oracles.unit(A + blur * rng.standard_normal(A.shape))[:, rng.permutation(A.shape[1])]
    groups = orthogonal_groups(gram_of(A))
    assert groups.n_groups == n_bases
    for order in range(1, A.shape[1] + 1):
        assert oracles.delta(A, order) <= groups.radius(order) + 1e-15


def test_radius_is_exact_for_identity_plus_hadamard(rng):
    A = sc.datasets.identity_hadamard(8)
    groups = orthogonal_groups(gram_of(A))
    for order in (2, 3, 4):
        assert groups.radius(order) == pytest.approx(oracles.delta(A, order))
    assert orthogonal_groups(gram_of(rng.standard_normal((8, 16)))) is None


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("normalize", [False, True])
def test_exact_recovery_coefficient_matches_the_pseudoinverse(rng, is_complex, normalize):
    A = oracles.gaussian(rng, (20, 30), is_complex) * rng.uniform(0.2, 5, 30)
    B, support = oracles.unit(A) if normalize else A, [17, 2, 5]
    worst = np.abs(np.linalg.pinv(B[:, support]) @ np.delete(B, support, axis=1)).sum(axis=0).max()
    assert sc.exact_recovery_coefficient(A, support, normalize=normalize) == pytest.approx(
        1 - worst
    )


def test_the_coefficients_sign_says_whether_omp_can_fail(rng):
    A, signs = oracles.unit(rng.standard_normal((10, 8))), set()
    for support in map(list, itertools.combinations(range(8), 3)):
        coefficient = sc.exact_recovery_coefficient(A, support)
        # The worst signals correlate equally with each column of the support.
        patterns = np.array(list(itertools.product([-1, 1], repeat=3)))
        signals = patterns @ np.linalg.pinv(A[:, support])
        always = all(oracles.textbook_omp(A, y, 1)[0] in support for y in signals)
        assert always == (coefficient > 0)
        signs.add(always)
    assert signs == {True, False}


def test_empty_and_full_supports():
    assert sc.exact_recovery_coefficient(np.eye(3), []) == 1
    assert sc.exact_recovery_coefficient([[1, 1], [0, 1]], {0, 1}) == 1


@pytest.mark.parametrize(
    ("support", "message"),
    [
        ([0, 2], "linearly dependent"),
        ([3], "linearly dependent"),
        ([0, 1, 4], "linearly dependent"),
        ([1, 1], "twice"),
        ([5], "support.*at most 4"),
        ([-1], "support.*at least 0"),
        ([0.5], "support must be an integer"),
        ([True, False], "support must be an integer"),
        (2, "pass a list"),
    ],
)
def test_bad_supports(support, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sc.exact_recovery_coefficient([[1, 0, 2, 0, 1], [0, 1, 0, 0, 1]], support)
