"""Non-negative fits, missing samples, sparse arrays and operators."""

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsecert as sc
from tests.pursuit.omp_oracles import assert_textbook, draw, textbook, true_norms

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("normalize", [True, False])
def test_positive_is_nnls_at_every_step(rng, normalize):
    n_dropping = 0
    for k in (3, 6, None):
        A, Y = draw(rng, (12, 40)) + 1.5, draw(rng, (12, 40)) + 2
        result = sc.omp(A, Y, k, positive=True, normalize=normalize, keep_path=True)
        np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result), atol=1e-13)
        for s, y in enumerate(Y.T):
            support, path = textbook(A, y, k, normalize=normalize, positive=True)
            assert set(result.support[s]) - {-1} == set(support)
            np.testing.assert_allclose(result.coef_path(s), np.transpose(path), atol=1e-9)
            n_dropping += len(path) > len(support)
    assert n_dropping > 20


def test_positive_with_a_limit_of_zero_reaches_the_nnls_optimum(rng):
    A = np.exp(-((np.linspace(0, 1, 30)[:, None] - np.linspace(0, 1, 80)) ** 2) / 0.02)
    Y = rng.random((30, 20))
    result = sc.omp(A, Y, max_residual=0, positive=True)
    assert (result.values[result.support >= 0] > 0).all()
    assert (A.T @ (Y - A @ result.coef)).max() < 1e-11
    assert set(result.stop) == {"no_progress"}


def test_positive_ignores_negative_correlations_and_drops_a_cancelled_atom():
    result = sc.omp(np.eye(3), [-5, 2, 0], positive=True)
    assert (result.coef.tolist(), result.stop) == ([0, 2, 0], "no_progress")
    result = sc.omp([[1, 0, 0.7], [0, 1, 0.7], [0, 0, 0.1]], [1.1, 1, 0], positive=True)
    assert (result.support.tolist(), result.stop) == ([0, 1], "exact_fit")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, aslinearoperator])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [(float, {}), (complex, {}), (float, {"normalize": False}), (float, {"positive": True})],
)
def test_observed_is_omp_on_the_observed_rows(rng, form, dtype, options):
    A, Y = draw(rng, (20, 45), dtype), draw(rng, (20, 7), dtype)
    seen = rng.random(Y.shape) < 0.7
    result = sc.omp(form(A), np.where(seen, Y, np.nan), 5, observed=seen, **options)
    for s, rows in enumerate(seen.T):
        x = textbook(A[rows], Y[rows, s], 5, **options)[1][-1]
        np.testing.assert_allclose(result.coef[:, s], x)
        assert result.residual_norm[s] == pytest.approx(np.linalg.norm((Y[:, s] - A @ x)[rows]))


def test_nothing_observed_and_atoms_that_are_not_observed():
    A = np.array([[1, 6e-17, 0], [0, 1, 0], [1, 0, 1]])
    result = sc.omp(A, [np.nan, np.inf, np.nan], observed=np.zeros(3, bool))
    assert (result.n_selected, result.residual_norm, result.stop) == (0, 0, "exact_fit")
    for observed in ([True, False, True], [[True], [False], [True]]):
        result = sc.omp(A[:, 1:], [[1], [np.nan], [2]], observed=observed)
        assert (result.coef[:, 0].tolist(), result.stop) == ([0, 2], ["no_progress"])


@pytest.mark.parametrize(
    "form",
    [scipy.sparse.csr_matrix, scipy.sparse.coo_array, scipy.sparse.lil_array, aslinearoperator],
)
@pytest.mark.parametrize(("dtype_A", "dtype_y"), ["dd", "dD", "Dd", "ff", "fd"])
def test_sparse_arrays_and_operators(rng, form, dtype_A, dtype_y):
    for shape in [(25, 60), (60, 25)]:
        A = draw(rng, shape, dtype_A) * (rng.random(shape) < 0.4)
        A[:, [0, -1]] = 0
        Y = draw(rng, (len(A), 4), dtype_y)
        result = sc.omp(form(A), Y, 6)
        assert result.coef.dtype == np.result_type(A, Y)
        assert_textbook(result, A, Y, 6, tolerance=1e-5)


def test_duplicate_sparse_entries_are_summed_in_a_copy():
    A = scipy.sparse.csc_array(([1.0, 1.0, 3.0], [0, 0, 1], [0, 2, 3]), (2, 2))
    np.testing.assert_allclose(sc.omp(A, [4, 3]).coef, [2, 1])
    assert A.nnz == 3


def test_a_huge_sparse_array_is_never_made_dense():
    A = scipy.sparse.eye_array(300_000, format="csr") * 2
    y = np.zeros(300_000)
    y[[5, 299_999]] = [2, 8]
    result = sc.omp(A, y)
    assert (result.support.tolist(), result.values.tolist()) == ([299_999, 5], [4, 1])


def test_known_column_norms_save_an_operator_its_products(rng):
    A, calls = draw(rng, (30, 50)), []
    operator = LinearOperator(
        A.shape,
        lambda x: calls.append(0) or A @ x,
        lambda r: calls.append(1) or A.T @ r,
        dtype=float,
    )
    y = draw(rng, 30)
    result = sc.omp(operator, y, 4, column_norms=np.linalg.norm(A, axis=0))
    assert (result.support.tolist(), len(calls)) == (textbook(A, y, 4)[0], 8)
    dictionary = sc.Dictionary(operator)
    np.testing.assert_allclose(dictionary.column_norms, np.linalg.norm(A, axis=0))
    calls.clear()
    sc.omp(dictionary, y, 4)
    assert len(calls) == 8


def test_pylops_operators(rng):
    import pylops

    A = pylops.Restriction(256, np.sort(rng.choice(256, 64, replace=False)), dtype=complex)
    A = A @ pylops.signalprocessing.FFT(256, dtype=complex)
    x = np.zeros(256, complex)
    x[[7, 100, 201]] = [1, 2j, -3]
    np.testing.assert_allclose(sc.omp(A, A @ x).coef, x)
    image = rng.random((4, 4))
    blur = pylops.Smoothing2D((3, 3), (4, 4))
    np.testing.assert_allclose(
        sc.omp(blur, (blur @ image).ravel(), max_residual=0).coef, image.ravel()
    )


def test_an_operator_that_works_in_place():
    def double(x):
        x *= 2
        return x

    operator = LinearOperator((3, 3), double, double, dtype=float)
    assert sc.omp(operator, [2, 0, 6]).coef.tolist() == [1, 0, 3]
