"""What basis pursuit, subspace pursuit and CoSaMP have in common."""

import pickle

import numpy as np
import pylops
import pytest
import scipy.fft
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsecert as sc
from sparsecert import datasets

EYE = np.eye(3)


def basis_pursuit(A, y, n_nonzero, **options):
    return sc.basis_pursuit(A, y, **options)


GREEDY = [sc.subspace_pursuit, sc.cosamp]
greedy = pytest.mark.parametrize("method", GREEDY)
every = pytest.mark.parametrize("method", [*GREEDY, basis_pursuit])


@every
@pytest.mark.parametrize(
    ("A", "y", "k", "coef"),
    [
        ([[1, 0.6], [0, 0.8]], [0, 1], 2, [-0.75, 1.25]),
        (EYE, 1e-9 * np.array([3, 2, 0]), 2, [3e-9, 2e-9, 0]),
        (EYE.astype("f"), np.array([3e-4, 2e-4, 0], "f"), 2, [3e-4, 2e-4, 0]),
        (np.diag([10, 1]), [1, 2], 2, [0.1, 2]),
        (EYE, [0, 0, 0], 2, [0, 0, 0]),
        (EYE, [3, 0, 0], 2, [3, 0, 0]),
        (EYE, [1j, 2, 0], 2, [1j, 2, 0]),
        ([[0, 2, 0], [0, 0, 3]], [4, 3], 3, [0, 2, 1]),
        ([[1, 1, 0, 0], [0, 0, 1, -1]], [4, 3], 2, [4, 0, 3, 0]),
        ([[1, 1, 0, 0], [0, 0, 1j, 1]], [4, 3], 4, [4, 0, -3j, 0]),
        ([[0.1, 0.3], [0.7, 2.1]], [1, 7], 2, [10, 0]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_small_exact_cases(method, A, y, k, coef):
    result = method(A, y, k)
    single = np.asarray(y).dtype == np.float32
    assert_allclose(result.coef, coef, rtol=1e-6 if single else 1e-13)
    assert (result.coef.dtype == np.float32) == single
    assert result.stop == "exact_fit"
    assert result.n_selected == np.count_nonzero(coef)


@greedy
def test_column_norms(method):
    assert_allclose(method(np.diag([10, 1]), [1, 2], 1).coef, [0, 2])
    assert_allclose(method(np.diag([1, 10]), [2, 1], 1).coef, [2, 0])
    # Unlike OMP, these methods go on to compare coefficients, and the short column's is larger.
    assert_allclose(method(np.diag([10, 1]), [1, 2], 1, normalize=False).coef, [0, 2])
    A, y = np.diag([10, 10, 1]), [1, 0.5, 2]
    assert_allclose(method(A, y, 1, max_iter=1).coef, [0, 0, 2])
    assert_allclose(method(A, y, 1, max_iter=1, normalize=False).coef, [0.1, 0, 0])


@every
def test_a_limit_that_is_met_at_once_takes_no_atoms(method):
    result = method(EYE, [0.1, 0, 0], 2, max_residual=1)
    assert (result.n_selected, result.stop, result.residual_norm) == (0, "max_residual", 0.1)


@greedy
def test_a_missed_limit_is_reported(method):
    result = method(EYE, [3, 2, 0.5], 1, max_residual=0.1)
    assert_allclose(result.coef, [3, 0, 0])
    assert result.stop == "n_nonzero"
    result = method([[1, 0, 1], [0, 1, 0], [0, 0, 0]], [1, 1, 1], 3, max_residual=0.1)
    assert_allclose(result.coef, [1, 1, 0])
    assert (result.stop, result.residual_norm) == ("no_progress", pytest.approx(1))


@greedy
def test_ties_within_rounding_go_to_the_lowest_index(method):
    y = 1 + np.arange(9) % 3 * np.finfo(float).eps
    assert_array_equal(method(np.eye(9), y, 2).support, [0, 1])


@every
def test_ragged_batch(method):
    result = method(EYE, np.array([[1, 0, 0], [3, 2, 1], [0, 0, 0]]).T, 3)
    assert_array_equal(result.support, [[0, -1, -1], [0, 1, 2], [-1, -1, -1]])
    assert_allclose(pickle.loads(pickle.dumps(result)).coef.T, [[1, 0, 0], [3, 2, 1], [0, 0, 0]])


def strided(A):
    view = np.repeat(A, 2, axis=1)[:, ::2]
    view.flags.writeable = False
    return view


def through_pylops(A):
    return pylops.MatrixMult(A, dtype=A.dtype)


@every
@pytest.mark.parametrize("make", [datasets.gaussian_matrix, datasets.partial_fourier_matrix])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(
    "wrap", [strided, scipy.sparse.csr_array, aslinearoperator, through_pylops, sc.Dictionary]
)
def test_every_kind_of_dictionary(method, make, single, wrap, rng):
    A = make(40, 80, random_state=0) * rng.uniform(0.5, 2, 80)
    y, coef = datasets.sparse_signals(A, 4, 2, random_state=1)
    if single:
        A = A.astype(np.complex64 if np.iscomplexobj(A) else np.float32)
        y = y.astype(A.dtype)
    result = method(wrap(A), strided(y), 4)
    assert result.coef.dtype == A.dtype
    assert_allclose(result.coef, coef, rtol=1e-4 if single else 1e-11)
    assert_array_equal(result.stop, "exact_fit")


@every
@pytest.mark.parametrize("scale", [1e-150, 1e-12, 1e12, 1e150])
def test_scales_and_wildly_different_columns(method, scale, rng):
    A = datasets.gaussian_matrix(40, 80, random_state=0)
    y, coef = datasets.sparse_signals(A, 4, random_state=1)
    norms = 10 ** rng.uniform(-12, 12, 80)
    result = method(A * norms, scale * y, 4)
    assert_allclose(result.coef, scale * coef / norms, rtol=1e-11)
    assert result.stop == "exact_fit"


@every
@pytest.mark.parametrize("noise", [0, 1e-15, 1e-13, 1e-9, 1e-2])
def test_the_residual_is_the_true_one_on_a_coherent_dictionary(method, noise):
    A = datasets.overcomplete_dct(24, 96)
    y, _ = datasets.sparse_signals(A, 5, 3, noise=noise, random_state=0)
    result = method(A, y, 5, max_residual=noise)
    true = np.linalg.norm(y - A @ result.coef, axis=0)
    assert_allclose(result.residual_norm, true, atol=1e-14)
    met = true <= np.maximum(noise, 100 * np.finfo(float).eps * np.linalg.norm(y, axis=0))
    assert_array_equal(np.isin(result.stop, ["exact_fit", "max_residual"]), met)


@every
def test_threads_do_not_change_a_batch(method):
    A = datasets.gaussian_matrix(20, 40, random_state=0)
    y, _ = datasets.sparse_signals(A, 5, 6, noise=0.1, random_state=0)
    alone = [method(A, signal, 5, max_residual=0.1).coef for signal in y.T]
    assert_allclose(method(A, y, 5, max_residual=0.1, n_threads=3).coef.T, alone, atol=1e-9)


@every
def test_a_large_operator_is_used_through_few_products(method, rng):
    m, n, k = 1024, 8192, 70
    rows = rng.choice(n, m, replace=False)
    products = []

    def forward(x):
        products.append(None)
        return scipy.fft.fft(x)[rows]

    def adjoint(r):
        products.append(None)
        spectrum = np.zeros(n, complex)
        spectrum[rows] = r
        return scipy.fft.ifft(spectrum, norm="forward")

    A = LinearOperator((m, n), forward, adjoint, dtype=complex)
    y, coef = datasets.sparse_signals(A, k, random_state=0)
    result = method(A, y, k, column_norms=np.sqrt(m))
    assert result.stop == "exact_fit"
    assert_allclose(result.coef, coef, rtol=1e-9)
    assert len(products) < n / 4


@every
def test_a_sparse_matrix_too_large_to_make_dense(method):
    n = 40_000
    A = scipy.sparse.diags_array([1.0, 0.2], offsets=[0, 1], shape=(n, n))
    y, coef = datasets.sparse_signals(A, 20, random_state=0)
    result = method(A, y, 20)
    assert result.stop == "exact_fit"
    assert_allclose(result.coef, coef, rtol=1e-9)


@every
@pytest.mark.parametrize(
    ("A", "y", "options", "message"),
    [
        ([[np.nan]], [1], {}, "A contains NaN"),
        (EYE, [1, np.inf, 0], {}, "y contains infinity"),
        (EYE, [1, 2], {}, "y has shape"),
        (np.zeros((3, 0)), [1, 2, 3], {}, "A is empty"),
        (EYE, [1, 2, 3], {"max_residual": -1}, "max_residual"),
        (EYE, [1, 2, 3], {"max_iter": -1}, "max_iter"),
    ],
)
def test_bad_input_is_named(method, A, y, options, message):
    with pytest.raises(ValueError, match=message):
        method(A, y, 1, **options)
