"""Each form of OMP against the textbook algorithm and against answers known by hand."""

import numpy as np
import pytest
import scipy.linalg

import sparsecert as sc
from tests.pursuit.omp_oracles import (
    FORMS,
    assert_textbook,
    draw,
    textbook,
    true_norms,
)

EYE = np.eye(3)
STRETCHED = np.diag([10.0, 1.0])
CHAIN = [[1, 0.8, 0], [0, 0.6, 0.8], [0, 0, 0.6]]
TINY = np.float32([3e-4, 2e-4, 0])

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=FORMS)
def omp(request):
    return request.param


@pytest.mark.parametrize(
    ("A", "y", "options", "coef", "stop"),
    [
        ([[1, 0.6], [0, 0.8]], [0, 1], {"n_nonzero": 2}, [-0.75, 1.25], "exact_fit"),
        (EYE, [3e-9, 2e-9, 0], {}, [3e-9, 2e-9, 0], "exact_fit"),
        (np.float32(EYE), TINY, {}, TINY, "exact_fit"),
        (STRETCHED, [1, 2], {"n_nonzero": 1}, [0, 2], "n_nonzero"),
        (STRETCHED, [1, 2], {"n_nonzero": 1, "normalize": False}, [0.1, 0], "n_nonzero"),
        (STRETCHED, [1, 2], {"n_nonzero": 2}, [0.1, 2], "exact_fit"),
        (CHAIN, [2, -1, 0], {"n_nonzero": 2}, [2, 0, -0.8], "n_nonzero"),
        (EYE, [0, 0, 0], {"n_nonzero": 2}, [0, 0, 0], "exact_fit"),
        (EYE, [3, 0, 0], {"n_nonzero": 2}, [3, 0, 0], "exact_fit"),
        (EYE, [0.1, 0, 0], {"max_residual": 1}, [0, 0, 0], "max_residual"),
        (EYE, [3, 2, 0.5], {"n_nonzero": 1, "max_residual": 0.1}, [3, 0, 0], "n_nonzero"),
        (EYE, [4, 3, 0], {"n_nonzero": 1, "max_residual": 3}, [4, 0, 0], "max_residual"),
        (EYE[:, :2], [1, 1, 1], {"max_residual": 0.1}, [1, 1], "no_progress"),
        (EYE[:, :2], [1, 0, 1], {"n_nonzero": 2}, [1, 0], "no_progress"),
        (EYE, [1j, 2, 0], {}, [1j, 2, 0], "exact_fit"),
        ([[2, 0], [0, 4]], [1, 1], {}, [0.5, 0.25], "exact_fit"),
        ([[0, 1], [0, 0]], [1, 1], {"n_nonzero": 2}, [0, 1], "no_progress"),
        ([[1, 1], [0, 0]], [1, 1], {"n_nonzero": 2}, [1, 0], "no_progress"),
        (np.zeros((2, 2)), [1, 1], {"normalize": False}, [0, 0], "no_progress"),
    ],
)
def test_known_answers(omp, A, y, options, coef, stop):
    result = omp(A, y, **options)
    np.testing.assert_allclose(result.coef, coef, rtol=1e-14)
    assert (result.stop, result.n_selected) == (stop, np.count_nonzero(coef))


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128, np.complex64])
def test_agrees_with_the_textbook(omp, rng, dtype, normalize):
    precision = 1e4 * np.finfo(dtype).eps
    for m, n, k, limit in [(20, 70, 9, 0.0), (33, 130, None, 2.0), (40, 11, 11, 0), (9, 64, 7, 1)]:
        A = draw(rng, (m, n), dtype) * rng.uniform(0.5, 2, n).astype(np.float32)
        Y = draw(rng, (m, 12), dtype)
        result = omp(A, Y, k, max_residual=limit, normalize=normalize)
        assert result.coef.dtype == dtype
        assert_textbook(result, A, Y, k, limit, normalize=normalize, tolerance=precision)
        np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result), rtol=1e-12)


@pytest.mark.parametrize("scale_A", [1e-200, 1e-12, 1e12, 1e200])
@pytest.mark.parametrize("scale_y", [1e-100, 1e-12, 1e12, 1e100])
def test_scale_changes_only_the_units(omp, rng, scale_A, scale_y):
    A, Y = draw(rng, (12, 30)), draw(rng, (12, 5))
    plain = omp(A, Y, max_residual=1)
    scaled = omp(A * scale_A, Y * scale_y, max_residual=scale_y)
    np.testing.assert_array_equal(scaled.support, plain.support)
    np.testing.assert_allclose(scaled.values * scale_A / scale_y, plain.values, rtol=1e-10)
    np.testing.assert_allclose(scaled.residual_norm / scale_y, plain.residual_norm)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_single_precision_does_not_overflow(omp, rng, scale):
    A, Y = draw(rng, (12, 30), np.complex64), draw(rng, (12, 5), np.complex64)
    np.testing.assert_allclose(omp(A * scale, Y * scale, 4).coef, omp(A, Y, 4).coef, rtol=1e-4)


@pytest.mark.parametrize("normalize", [True, False])
def test_column_norms_many_orders_apart(omp, rng, normalize):
    A, Y = draw(rng, (15, 40)) * 10 ** rng.uniform(-12, 12, 40), draw(rng, (15, 10))
    assert_textbook(omp(A, Y, 8, normalize=normalize), A, Y, 8, normalize=normalize)


def test_a_huge_dependent_column_does_not_hide_a_tiny_useful_one(omp, rng):
    basis = np.linalg.qr(draw(rng, (6, 3)))[0]
    A = basis @ np.array([[1e12, 0, 3e11, 0], [0, 1e12, 4e11, 0], [0, 0, 0, 1e-12]])
    result = omp(A, basis @ [3, 2, 1], normalize=False)
    assert (result.support.tolist(), result.stop) == ([0, 1, 3], "exact_fit")


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
def test_ties_go_to_the_lowest_index(omp, rng, dtype):
    basis = np.linalg.qr(draw(rng, (70, 70), np.result_type(dtype, float)))[0]
    for A in (basis, scipy.linalg.hadamard(128) / 128**0.5):
        y = A @ rng.choice([-1, 1], len(A))
        assert omp(A.astype(dtype), y.astype(dtype), 30).support.tolist() == list(range(30))
    A = draw(rng, (16, 50), dtype)
    assert omp(np.hstack([A, 3 * A, -A / 7]), draw(rng, (16, 40), dtype), 10).support.max() < 50


def test_a_lead_too_small_for_single_precision_still_wins(omp, rng):
    A = np.linalg.qr(draw(rng, (200, 200)))[0]
    coef = 1 + 1e-11 * rng.permutation(200)
    Y = np.tile(A @ coef, (12, 1)).T
    assert (omp(A, Y, 25).support == np.argsort(-coef)[:25]).all()


@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.float32])
def test_limits_near_rounding_are_met(omp, rng, dtype):
    eps = np.finfo(dtype).eps
    A, X = draw(rng, (60, 90), dtype), np.zeros((90, 20), dtype)
    X[:14] = np.geomspace(1, 1000 * eps, 14)[:, None] * rng.choice([-1, 1], (14, 20))
    Y = A @ X
    Y /= np.linalg.norm(Y, axis=0)
    for limit in np.geomspace(110 * eps, 0.01, 7):
        result = omp(A, Y, max_residual=float(limit))
        assert set(result.stop) <= {"max_residual", "exact_fit"}
        assert result.residual_norm.max() <= limit
        np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result), atol=1e-15)
    exact = omp(A, Y)
    assert set(exact.stop) == {"exact_fit"}
    assert (np.sort(exact.support) == np.arange(14)).all()


@pytest.mark.parametrize("width", [0.03, 0.1, 0.3])
def test_coherent_atoms_give_true_residuals_and_honest_stops(omp, rng, width):
    A = np.exp(-((np.linspace(0, 1, 40)[:, None] - np.linspace(0, 1, 150)) ** 2) / width**2)
    Y = np.hstack([A @ draw(rng, (150, 6)), draw(rng, (40, 3))])
    assert_textbook(omp(A, Y, 6), A, Y, 6, tolerance=1e-6)
    result = omp(A, Y, max_residual=1e-7)
    rounding = 1e-15 * np.abs(result.coef).sum(axis=0) * np.linalg.norm(A, axis=0).max()
    assert (np.abs(result.residual_norm - true_norms(A, Y, result)) <= rounding).all()
    assert (result.residual_norm[:6] <= 1e-7).all()
    assert ((result.residual_norm > 1e-7) == (result.stop == "no_progress")).all()
    assert (result.residual_norm < np.linalg.norm(Y, axis=0)).all()


def test_nearly_parallel_atoms_are_both_used(omp):
    result = omp([[1, 1], [0, 1e-9]], [1, 1e-10])
    np.testing.assert_allclose(result.coef, [0.9, 0.1])
    assert result.stop == "exact_fit"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_stops_at_the_rank(omp, rng, dtype):
    A = (draw(rng, (20, 5)) @ draw(rng, (5, 30))).astype(dtype)
    result = omp(A, draw(rng, (20, 30), dtype), max_residual=0)
    assert (set(result.n_selected), set(result.stop)) == ({5}, {"no_progress"})


def test_supports_longer_than_the_room_first_allotted(omp, rng):
    A, Y = draw(rng, (150, 200)), draw(rng, (150, 2))
    result = omp(A, Y, max_residual=0)
    assert set(result.stop) == {"exact_fit"}
    assert result.support[0].tolist() == textbook(A, Y[:, 0])[0]


def test_paths_are_ragged(omp):
    result = omp(EYE, np.array([[1, 0, 0], [0, 0, 0], [3, 2, 1]]).T, keep_path=True)
    assert result.coef_path(0).tolist() == [[1], [0], [0]]
    assert result.coef_path(1).shape == (3, 0)
    assert result.coef_path(2).tolist() == [[3, 3, 3], [0, 2, 2], [0, 0, 1]]
    assert omp(EYE, np.zeros(3), keep_path=True).coef_path().shape == (3, 0)


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_paths_are_the_textbook_steps(omp, rng, dtype):
    A, Y = draw(rng, (15, 40), dtype), draw(rng, (15, 8), dtype)
    result = omp(A, Y, max_residual=1.5, keep_path=True)
    for s, y in enumerate(Y.T):
        expected = np.transpose(textbook(A, y, limit=1.5)[1])
        np.testing.assert_allclose(result.coef_path(s), expected, rtol=1e3 * np.finfo(dtype).eps)
        np.testing.assert_array_equal(result.coef_path(s)[:, -1], result.coef[:, s])


def test_threads_do_not_change_the_answer(omp, rng):
    A, Y = draw(rng, (16, 40)), draw(rng, (16, 700))
    one, three = (omp(A, Y, max_residual=1, n_threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.coef, three.coef)


def test_the_guarantee_depends_on_the_scaling(omp):
    gram = np.full((4, 4), -0.21)
    gram[3] = gram[:, 3] = 0.275
    np.fill_diagonal(gram, [1.285, 1.285, 1.285, 1.13])
    A = np.linalg.cholesky(gram).T
    y = A @ [1, 1, 1, 0]
    assert omp(A, y, 3, normalize=False).stop == "exact_fit"
    assert omp(A, y, 3).support[0] == 3


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("n_signals", [1, 12])
def test_large_atoms_are_screened_without_changing_the_answer(rng, dtype, n_signals):
    A, Y = draw(rng, (300, 1000), dtype), draw(rng, (300, n_signals), dtype)
    A[:, 500:] = A[:, :500] + 1e-9 * draw(rng, (300, 500))  # Alike in single precision.
    assert_textbook(sc.omp(A, Y, 30), A, Y[:, :2], 30)
