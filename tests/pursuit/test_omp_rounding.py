"""Each screening rule and rounding allowance of the greedy methods, on a problem that needs it."""

import numba
import numpy as np
import pytest

import sparsecert as sc
from sparsecert.pursuit.gram._form import omp_gram
from sparsecert.pursuit.residual import _form, _shared
from sparsecert.pursuit.residual._columns import add_column
from tests.pursuit.omp_oracles import FORMS, draw, textbook, true_norms

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def always_screen(monkeypatch):
    monkeypatch.setattr(_form, "_SCREEN_PRODUCTS", 0)
    monkeypatch.setattr(_form, "_SCREEN_WORK", 0)


def from_gram(A, Y, *limits, **options):
    squares = np.vecdot(Y.T, Y.T)
    return omp_gram(A.T @ A, A.T @ Y, *limits, norms_squared=squares, normalize=True, **options)


def in_pairs(A, Y, *limits, **options):
    return sc.simultaneous_omp(A, Y, *limits, groups=np.arange(Y.shape[1]) // 2, **options)


def orthonormal(rng, m):
    return np.linalg.qr(draw(rng, (m, m)))[0]


@pytest.mark.parametrize("omp", [*FORMS, from_gram])
@pytest.mark.parametrize("step", [0, 1])
def test_the_screen_keeps_a_narrow_winner(rng, omp, step):
    A = np.eye(8) + 0.1 * draw(rng, (8, 8))
    A /= np.linalg.norm(A, axis=0)
    H = rng.choice([-1, 1], (8, 300)) * (1 + 1e-10 * rng.random((8, 300)).argsort(axis=0))
    H[0] = 0
    Y = np.linalg.solve(A.T, H) + 10 * step * A[:, :1]  # Atom 0 leaves the correlations H.
    assert (omp(A, Y, 2).support[:, step] == np.abs(H).argmax(axis=0)).all()


@pytest.mark.parametrize("omp", FORMS)
def test_the_screen_allows_for_a_large_part_outside_the_atoms(rng, omp):
    basis, H = orthonormal(rng, 12), 1 + 1e-7 * rng.random((8, 300)).argsort(axis=0)
    Y = basis[:, :8] @ H + 300 * basis[:, -1:]
    assert (omp(basis[:, :8], Y, 1).support[:, 0] == H.argmax(axis=0)).all()


@pytest.mark.parametrize("omp", [*FORMS, in_pairs])
def test_the_residual_is_that_of_the_rounded_coefficients(rng, omp):
    A = draw(rng, (20, 4), np.float32)
    Y = A @ draw(rng, (4, 10), np.float32)
    result = omp(A, Y, 4)
    np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result), rtol=1e-6)


def test_the_screen_keeps_atoms_too_small_for_single_precision():
    norms = np.array([1e30, 1e-30])
    assert omp_gram(np.diag(norms**2), norms, 2).n_selected == 2


@pytest.mark.parametrize(("size", "n_groups"), [(3, 20), (40, 1), (400, 1)])
@pytest.mark.parametrize("decay", [0.9, 0.2])
@pytest.mark.parametrize("entries", [2**24, 0], ids=["kernel", "general"])
def test_a_shared_screen_keeps_each_narrow_winner(rng, monkeypatch, size, n_groups, decay, entries):
    monkeypatch.setattr(_shared, "_TABLE_ENTRIES", entries)
    A, labels = orthonormal(rng, 24), np.arange(size * n_groups) // size
    sizes = np.repeat(decay ** np.arange(12), 2) * np.tile([1, 1 + 1e-9], 12)
    Y = A @ (sizes[:, None] * rng.choice([-1, 1], (24, len(labels))))
    assert (sc.simultaneous_omp(A, Y, 12, groups=labels).support == np.arange(12) ^ 1).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "method", [*FORMS, from_gram, in_pairs, sc.simultaneous_omp, sc.cosamp, sc.subspace_pursuit]
)
def test_noise_of_exactly_the_limit_meets_it(rng, dtype, method):
    A, support = sc.datasets.identity_hadamard(64), [5, 70, 99]
    noise = draw(rng, (64, 40))
    noise -= A[:, support] @ np.linalg.lstsq(A[:, support], noise)[0]
    Y = A[:, support] @ (2 + rng.random((3, 40))) + 0.1 * noise / np.linalg.norm(noise, axis=0)
    k = 3 if method in (sc.cosamp, sc.subspace_pursuit) else None
    result = method(A.astype(dtype), Y.astype(dtype), k, max_residual=0.1)
    assert result.support.shape == (40, 3) and (np.sort(result.support) == support).all()
    assert set(result.stop) == {"max_residual"}


@pytest.mark.parametrize("omp", [*FORMS, in_pairs, sc.simultaneous_omp])
def test_a_limit_missed_by_more_than_rounding_is_missed(omp):
    Y = np.array([[4.0, 4.0], [3.0, 3.0], [0.0, 0.0]])
    assert set(omp(np.eye(3), Y, 1, max_residual=3 - 1e-14).stop) == {"n_nonzero"}
    assert set(omp(np.eye(3), Y, 1, max_residual=1e300).n_selected) == {0}


@pytest.mark.parametrize("omp", [*FORMS, in_pairs, sc.simultaneous_omp])
@pytest.mark.parametrize(("dtype", "outside"), [("d", 1e-9), ("f", 1e-3), ("d", 1e3)])
def test_no_atom_is_taken_to_fit_rounding(rng, omp, dtype, outside):
    basis = orthonormal(rng, 12)
    Y = basis[:, :2] @ (1 + rng.random((2, 10))) + outside * basis[:, -1:]
    result = omp(basis[:, :-1].astype(dtype), Y.astype(dtype))
    assert (set(result.n_selected), set(result.stop)) == ({2}, {"no_progress"})


@pytest.mark.parametrize("omp", [*FORMS, sc.simultaneous_omp])
@pytest.mark.parametrize("angle", [1e-3, 1e-5, 1e-7, 1e-10])
def test_nearly_parallel_atoms_lose_no_more_accuracy_than_they_must(rng, omp, angle):
    basis = orthonormal(rng, 12)
    A = basis[:, :1] + angle * basis[:, 1:5]
    Y = A @ (1 + rng.random((4, 5))) + angle * basis[:, 1:] @ draw(rng, (11, 5))
    expected = np.linalg.lstsq(A, Y)[0]
    np.testing.assert_allclose(omp(A, Y, 4).coef, expected, atol=1e-13 / angle, rtol=0)


@pytest.mark.parametrize("size", [6, 60])
def test_a_group_stops_at_the_first_support_that_meets_the_limit(rng, size):
    A, Y = draw(rng, (20, 50)), draw(rng, (20, size))
    for k, X in enumerate(textbook(A, Y, 15)[1], 1):
        limit = np.linalg.norm(Y - A @ X, axis=0).max()
        assert set(sc.simultaneous_omp(A, Y, max_residual=limit).n_selected) == {k}


def test_the_rank_of_a_tall_group_can_be_low(rng):
    A = draw(rng, (20, 50))
    result = sc.simultaneous_omp(A, A[:, [4, 9]] @ draw(rng, (2, 100)), max_residual=0)
    assert (sorted(result.support[0]), set(result.stop)) == ([4, 9], {"exact_fit"})


def test_a_tall_group_takes_the_first_of_many_ties(rng):
    A = orthonormal(rng, 12)
    result = sc.simultaneous_omp(A, A @ rng.choice([-1, 1], (12, 3000)), 11)
    assert (result.support == np.arange(11)).all()


def test_a_tall_group_keeps_a_lead_that_its_product_loses(rng):
    A, sizes = orthonormal(rng, 12), 1e-5 * (1 + 1e-8 * rng.permutation(12))
    sizes[0] = 1
    result = sc.simultaneous_omp(A, A @ (sizes[:, None] * rng.choice([-1, 1], (12, 100))), 8)
    assert (result.support == np.argsort(-sizes)[:8]).all()


def test_a_coefficient_that_cancels_to_rounding_leaves(rng):
    for _ in range(30):
        A = orthonormal(rng, 3) @ [[1, 0, 0.7], [0, 1, 0.7], [0, 0, 0.1]]
        assert sc.omp(A, A @ [1.1, 1, 0], positive=True).support.tolist() == [0, 1]


@pytest.mark.parametrize("omp", FORMS)
def test_a_tiny_residual_tells_nearly_parallel_atoms_apart(rng, omp):
    basis = orthonormal(rng, 12)
    A = basis[:, :1] + 1e-7 * basis * (np.arange(12) > 0)
    Y = basis[:, :1] * (1 + rng.random(11)) + 1e-11 * basis[:, 1:]
    assert omp(A, Y, 2).support.tolist() == [[0, j] for j in range(1, 12)]


@pytest.mark.parametrize("omp", FORMS)
@pytest.mark.parametrize("angle", [1e-4, 1e-6, 1e-9])
def test_an_atom_that_nearly_parallel_ones_span_is_left_out(rng, omp, angle):
    basis = orthonormal(rng, 12)
    A = basis[:, :2] @ [[1, 1, 0], [0, angle, 1e-12]]
    result = omp(A, basis @ (1 + rng.random((12, 40))), 3, normalize=False)
    assert (set(result.n_selected), set(result.stop)) == ({2}, {"no_progress"})


@pytest.mark.parametrize("omp", FORMS)
def test_the_rounding_of_a_huge_atom_does_not_beat_a_tiny_one(rng, omp):
    basis = orthonormal(rng, 12)
    Y = basis[:, 1:2] * (1 + rng.random(10))
    assert omp(basis[:, :2] * [1e12, 1e-12], Y, 1, normalize=False).support.tolist() == [[1]] * 10


@pytest.mark.parametrize("omp", FORMS)
def test_atoms_whose_squares_underflow_are_ranked_exactly(rng, omp):
    basis, sizes = orthonormal(rng, 12), 1 + 1e-6 * rng.permutation(12)
    assert (omp(1e-160 * basis, basis @ sizes, 12).support == np.argsort(-sizes)).all()


def test_nearly_parallel_columns_give_an_orthonormal_basis(rng):
    basis, triangle = draw(rng, 12) + 1e-9 * draw(rng, (5, 12)), np.zeros((5, 5))
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    add = numba.njit(lambda *given: add_column(*given))  # Only compiled code can call it.
    for count in range(5):
        add(basis, triangle, count)
    np.testing.assert_allclose(basis @ basis.T, np.eye(5), atol=1e-14, rtol=0)
