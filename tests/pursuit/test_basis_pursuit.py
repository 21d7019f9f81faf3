import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog, nnls
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.linear_model import lars_path

import sparsecert as sc
from sparsecert import datasets
from sparsecert.pursuit import _unit_atoms
from sparsecert.pursuit.l1 import _closing
from tests.soak.basis_pursuit import WRAPS, least_objective


def planted(rng, m, n, k, sigma, dtype):
    """Return A, y and an x that meets the optimality conditions of the plain ℓ1 problem."""

    def draw(*shape):
        return rng.standard_normal((*shape, 2)) @ [1, 1j if dtype is complex else 0]

    A, dual = draw(m, n), draw(m)
    correlation = A.conj().T @ dual
    support = np.argsort(-abs(correlation))[:k]
    A /= abs(correlation[support]).min()
    A[:, support] /= abs(A[:, support].conj().T @ dual)
    x = np.zeros(n, dtype)
    x[support] = rng.uniform(0.5, 2, k) * np.sign(correlation[support])
    return A, A @ x + sigma * dual / np.linalg.norm(dual), x


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("normalize", [True, False])
def test_exact_problems_match_enumeration(wrap, normalize, rng):
    for _ in range(3):
        A, y = rng.standard_normal((4, 9)) * 10 ** rng.uniform(-1, 1, 9), rng.standard_normal(4)
        weights = np.linalg.norm(A, axis=0) if normalize else np.ones(9)
        result = sc.basis_pursuit(wrap(A), y, normalize=normalize)
        assert (result.stop, result.n_selected) == ("exact_fit", 4)
        assert weights @ abs(result.coef) == pytest.approx(least_objective(A, y, 0, weights))
        assert result.duality_gap <= 1e-6


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("sigma", [0, 0.3])
def test_weights_match_enumeration_and_bound_it_after_an_early_stop(wrap, sigma, rng):
    A, y = rng.standard_normal((4, 8)) * 10 ** rng.uniform(-1, 1, 8), rng.standard_normal(4)
    weights = 10 ** rng.uniform(-1, 1, 8)
    A[:, 7], weights[7] = A[:, 0] / 2, 1e-6  # A shorter repeat, which is nearly free.
    least = least_objective(A, y, sigma, weights)
    result = sc.basis_pursuit(wrap(A), y, max_residual=sigma, weights=weights)
    assert weights @ abs(result.coef) == pytest.approx(least) and result.duality_gap <= 1e-6
    early = sc.basis_pursuit(wrap(A), y, max_residual=sigma, weights=weights, callback=bool)
    assert weights @ abs(early.coef) * (1 - early.duality_gap) <= least


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 1]}, "weights has 2 entries and A has 3 columns"),
        ({"weights": [1, 0, 1]}, "pass a small one"),
        ({"weights": [-1, -1, -1]}, "negative"),
        ({"weights": [1, np.inf, 1]}, "weights contains"),
        ({"weights": [1, 1, 1], "normalize": True}, "drop one of them"),
        ({"column_norms": [1, 2, 3]}, "pass weights to basis_pursuit"),
    ],
)
def test_unusable_costs_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sc.basis_pursuit(np.eye(3), np.ones(3), **options)


@pytest.mark.parametrize("wrap", WRAPS)
def test_an_automatic_limit_is_the_noise_that_omp_finds(wrap, rng):
    A = datasets.gaussian_matrix(40, 90, random_state=0)
    Y = (A[:, [3, 50]] @ [1, -1])[:, None] * [1, 1, 0] + rng.normal(0, [0.02, 0, 1], (40, 3))
    result, levels = sc.basis_pursuit(wrap(A), Y, max_residual="auto"), sc.omp(A, Y).noise_level
    assert result.stop.tolist() == ["max_residual", "exact_fit", "max_residual"]
    assert_allclose(result.noise_level, levels, atol=1e-15)
    assert_allclose(result.residual_norm, levels * np.sqrt(40), atol=1e-12)
    assert_allclose(result.coef[[3, 50]], [[1, 1, 0], [-1, -1, 0]], atol=0.1)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("sigma", [0, 1e-7, 0.5])
@pytest.mark.parametrize("k", [3, 14])
@pytest.mark.parametrize("factorise", [True, False])
def test_finds_a_planted_optimum(dtype, sigma, k, factorise, rng, monkeypatch):
    if not factorise:
        monkeypatch.setattr(_unit_atoms, "_BLOCK_ENTRIES", 0)
    A, y, x = planted(rng, 20, 50, k, sigma, dtype)
    result = sc.basis_pursuit(A, y, max_residual=sigma, normalize=False, gap_tol=1e-9)
    assert result.stop == ("max_residual" if sigma else "exact_fit")
    assert result.duality_gap <= 1e-9
    assert_allclose(result.coef, x, atol=1e-5)
    assert np.linalg.norm(y - A @ result.coef) <= (sigma or 1e-13)


def test_a_noise_limit_gives_a_point_of_the_lasso_path(rng):
    A, y = datasets.gaussian_matrix(20, 50, random_state=0), rng.standard_normal(20)
    path = lars_path(A, y, method="lasso")[2]
    for x in (path[:, 3:18:4] + path[:, 4:19:4]).T / 2:
        result = sc.basis_pursuit(A, y, max_residual=np.linalg.norm(y - A @ x))
        assert_allclose(result.coef, x, atol=1e-5)
        assert_array_equal(result.support, np.flatnonzero(x))


@pytest.mark.parametrize("wrap", WRAPS)
def test_positive_forbids_a_cheaper_negative_coefficient(wrap):
    A = wrap(np.array([[1.0, 0, -2], [0, 1, -2]]))
    assert_allclose(sc.basis_pursuit(A, [1, 1], normalize=False).coef, [0, 0, -0.5])
    assert_allclose(sc.basis_pursuit(A, [1, 1], normalize=False, positive=True).coef, [1, 1, 0])
    assert_allclose(sc.basis_pursuit(wrap(np.array([[1.0, -1]])), [-3], positive=True).coef, [0, 3])
    with pytest.raises(ValueError, match="positive=True has no meaning"):
        sc.basis_pursuit(A, [1j, 1], positive=True)


@pytest.mark.parametrize("factorise", [True, False])
def test_positive_agrees_with_linear_programming_and_the_lasso(factorise, rng, monkeypatch):
    if not factorise:
        monkeypatch.setattr(_unit_atoms, "_BLOCK_ENTRIES", 0)
    A, y = datasets.gaussian_matrix(15, 60, random_state=0), rng.standard_normal(15)
    exact = sc.basis_pursuit(aslinearoperator(A), y, positive=True)
    assert exact.stop == "exact_fit"
    assert_allclose(exact.coef, linprog(np.ones(60), A_eq=A, b_eq=y).x, atol=1e-5)
    x = lars_path(A, y, method="lasso", positive=True)[2][:, 7:9].mean(axis=1)
    noisy = sc.basis_pursuit(A, y, max_residual=np.linalg.norm(y - A @ x), positive=True)
    assert noisy.stop == "max_residual"
    assert_allclose(noisy.coef, x, atol=1e-3)
    assert min(exact.coef.min(), noisy.coef.min()) >= 0


@pytest.mark.parametrize("factorise", [True, False])
def test_outside_the_cone_of_the_columns_is_infeasible(factorise, rng, monkeypatch):
    if not factorise:
        monkeypatch.setattr(_unit_atoms, "_BLOCK_ENTRIES", 0)
    A, y = rng.standard_normal((30, 35)), rng.standard_normal(30)
    closest, distance = nnls(A, y)
    result = sc.basis_pursuit(A, y, max_residual=0.999 * distance, positive=True)
    assert result.stop == "infeasible"
    assert_allclose(result.coef, closest, atol=1e-9)
    assert sc.basis_pursuit(A, y, max_residual=1.001 * distance, positive=True).duality_gap < 1e-6
    assert sc.basis_pursuit(np.eye(2), [-1, 0], positive=True).stop == "infeasible"


def test_a_complex_entry_costs_its_modulus():
    result = sc.basis_pursuit(np.eye(3), [3 + 4j, 2j, 0.5], max_residual=1.5)
    assert_allclose(result.coef, [0.8 * (3 + 4j), 1j, 0], rtol=1e-6)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("sigma", [0, 0.5])
@pytest.mark.parametrize("max_iter", [0, 1, 3, 100])
def test_the_gap_is_true_from_poor_starts_and_after_early_stops(
    dtype, sigma, max_iter, rng, monkeypatch
):
    def poor_steps(program):
        x, dual = rng.standard_normal(30).astype(dtype), rng.standard_normal(12).astype(dtype)
        yield program.pair(x, dual)

    monkeypatch.setattr(_closing, "cheap_steps", poor_steps)
    for _ in range(3):
        A, y, x = planted(rng, 12, 30, 8, sigma, dtype)
        result = sc.basis_pursuit(A, y, max_residual=sigma, normalize=False, max_iter=max_iter)
        value = abs(result.coef).sum()
        assert np.linalg.norm(y - A @ result.coef) <= sigma + 1e-12
        assert value * (1 - result.duality_gap) <= abs(x).sum() * (1 + 1e-14)
        assert (result.stop == "max_iter") == (result.duality_gap > 1e-6)
        if max_iter in (0, 100):
            assert (result.stop == "max_iter") == (max_iter == 0)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_newton_steps_take_an_operator_that_answers_in_single_precision(dtype, rng, monkeypatch):
    monkeypatch.setattr(_unit_atoms, "_BLOCK_ENTRIES", 0)
    monkeypatch.setattr(_closing, "_MOST_PATIENCES", 1)
    A, y = rng.standard_normal((12, 30)).astype(dtype), rng.standard_normal(12).astype(dtype)
    products = (lambda x: A @ x.astype(dtype)), (lambda r: A.T @ r.astype(dtype))
    result = sc.basis_pursuit(LinearOperator(A.shape, *products, dtype=dtype), y, normalize=False)
    least = linprog(np.ones(60), A_eq=np.hstack([A.real, -A.real]), b_eq=y.real).fun
    assert result.stop == "exact_fit"
    assert abs(result.coef).sum() == pytest.approx(least, rel=1e-4)


def test_a_gap_beyond_the_precision_is_not_claimed():
    A = datasets.partial_fourier_matrix(12, 31, random_state=0)
    result = sc.basis_pursuit(A, A[:, 3] + 2 * A[:, 8], gap_tol=0)
    assert result.stop == "no_progress"
    assert 0 < result.duality_gap < 1e-9
    assert_array_equal(result.support, [3, 8])


def test_normalising_changes_the_objective():
    A = [[1, 0, 6], [0, 1, 8]]
    assert_allclose(sc.basis_pursuit([[1, 10]], [10]).coef, [10, 0])
    assert_allclose(sc.basis_pursuit([[1, 10]], [10], normalize=False).coef, [0, 1])
    assert_allclose(sc.basis_pursuit(A, [0, 8], normalize=False).coef, [-6, 0, 1])
    assert_allclose(sc.basis_pursuit(A, [0, 8]).coef, [0, 8, 0])


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("phase", [1, 1j])
def test_infeasible_says_so_and_returns_the_closest_fit(wrap, phase):
    A, y = wrap(phase * np.eye(3)[:, :2]), np.ones(3)
    for limit in (0, 0.1, 1 - 1e-9):
        result = sc.basis_pursuit(A, y, max_residual=limit)
        assert (result.stop, result.duality_gap) == ("infeasible", np.inf)
        assert_allclose(phase * result.coef, [1, 1])
        assert result.residual_norm == pytest.approx(1)
    assert sc.basis_pursuit(A, y, max_residual=1).stop != "infeasible"
    assert sc.basis_pursuit(A, y, max_residual=1.001).stop == "max_residual"
    assert sc.basis_pursuit(wrap(np.zeros((3, 2))), y).stop == "infeasible"


@pytest.mark.parametrize("shape", [(30, 8), (12, 40)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_batch_tells_feasible_from_barely_infeasible(shape, dtype, rng):
    basis = np.linalg.qr(rng.standard_normal((shape[0], 9)))[0]
    A = basis[:, :8] @ rng.standard_normal((8, shape[1]))
    y = A @ rng.standard_normal(shape[1])
    away = 1e4 * np.finfo(dtype).eps * np.linalg.norm(y) * basis[:, 8]
    result = sc.basis_pursuit(A.astype(dtype), np.column_stack([y, y + away]).astype(dtype))
    # Rounding to float32 gives the wide matrix full rank, with a solution too large to store.
    why = "no_progress" if dtype is np.float32 and shape[0] < shape[1] else "infeasible"
    assert_array_equal(result.stop, ["exact_fit", why])
    assert result.duality_gap[1] == np.inf


@pytest.mark.parametrize("phase", [1, 1j])
def test_infeasibility_is_proved_without_factorising(phase, rng, monkeypatch):
    monkeypatch.setattr(_unit_atoms, "_BLOCK_ENTRIES", 0)
    A, y = phase * rng.standard_normal((90, 30)), rng.standard_normal(90)
    closest = np.linalg.lstsq(A, y)[0]
    distance = np.linalg.norm(y - A @ closest)
    result = sc.basis_pursuit(aslinearoperator(A), y, max_residual=0.999 * distance)
    assert result.stop == "infeasible"
    assert_allclose(result.coef, closest)
    result = sc.basis_pursuit(aslinearoperator(A), y, max_residual=1.001 * distance)
    assert result.stop == "max_residual"


@pytest.mark.parametrize("angle", [1e-4, 1e-8, 1e-13])
@pytest.mark.parametrize("wrap", WRAPS)
def test_ill_conditioned_is_not_infeasible(angle, wrap):
    result = sc.basis_pursuit(wrap(np.array([[1, 1], [0, angle]])), [0, 1])
    assert result.stop != "infeasible"
    assert_allclose(result.coef, [-1 / angle, 1 / angle], rtol=1e-2)


def test_a_numerically_singular_blur_is_not_infeasible():
    times = np.arange(40)
    A = np.exp(-((times[:, None] - times) ** 2) / 50)
    y, _ = datasets.sparse_signals(A, 6, 2, random_state=0)
    result = sc.basis_pursuit(A, y, max_iter=3)
    assert "infeasible" not in result.stop
    assert result.residual_norm.max() < 1e-9


def test_coefficients_of_very_different_sizes_are_all_found():
    A = datasets.partial_fourier_matrix(32, 64, random_state=0)
    x = np.zeros(64)
    x[[3, 20, 41]] = 1, 1e-6, 1e-11
    result = sc.basis_pursuit(A, A @ x)
    assert result.stop == "exact_fit"
    assert_allclose(result.coef, x, atol=1e-14)
