"""Operators that are known only by their products, in every method."""

import numpy as np
import pylops
import pytest
import scipy.fft
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsecert as sc
from benchmarks.image import Counted
from examples.compressed_image import draw_shapes, measure
from sparsecert import datasets


def basis_pursuit(A, y, n_nonzero, **options):
    return sc.basis_pursuit(A, y, **options)


def simultaneous_omp(A, y, n_nonzero, **options):
    return sc.simultaneous_omp(A, np.column_stack([y, 2 * y]), n_nonzero, **options)


ITERATIVE = [sc.subspace_pursuit, sc.cosamp, basis_pursuit]
METHODS = [sc.omp, simultaneous_omp, *ITERATIVE]
ROWS = np.sort(np.random.default_rng(0).choice(64, 32, replace=False))
REAL_FFT = pylops.signalprocessing.FFT(64, real=True)


@pytest.mark.parametrize(
    "A",
    [
        pylops.Restriction(64, ROWS, dtype=complex) @ REAL_FFT.H,
        pylops.Restriction(64, ROWS) @ REAL_FFT.H,
        REAL_FFT,
        LinearOperator((33, 64), scipy.fft.rfft, scipy.fft.irfft, dtype=complex),
        LinearOperator((4, 4), np.conj, np.conj, dtype=complex),
    ],
)
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_an_operator_that_is_linear_over_the_reals_only_is_refused(A):
    for method in METHODS:
        with pytest.raises(ValueError, match="linear over the real numbers only"):
            method(A, np.ones(A.shape[0]), 2)


def test_its_real_form_recovers_the_spectrum():
    A = pylops.Restriction(64, ROWS, dtype=complex) @ REAL_FFT.H
    spectrum = np.zeros(33, complex)
    spectrum[[5, 12]] = 1 + 1j, 2 - 1j
    parts = LinearOperator(
        (32, 66), lambda x: (A @ x.view(complex)).real, lambda r: (A.H @ r).view(float), dtype=float
    )
    for method in (sc.omp, *ITERATIVE):
        coef = method(parts, (A @ spectrum).real, 4).coef
        assert_allclose(coef.view(complex), spectrum, atol=1e-12)


@pytest.mark.parametrize("adjoint", [scipy.fft.ifft, scipy.fft.fft, np.zeros_like])
def test_no_gap_is_claimed_from_a_wrong_adjoint(adjoint):
    with pytest.raises(ValueError, match="not the adjoint"):
        sc.basis_pursuit(LinearOperator((8, 8), scipy.fft.fft, adjoint, dtype=complex), np.ones(8))


@pytest.mark.parametrize("method", METHODS)
def test_without_normalising_the_columns_are_never_measured(method, rng):
    dense = datasets.gaussian_matrix(700, 900, random_state=0) * rng.uniform(0.8, 1.2, 900)
    dense[:, 0] = 0
    A, y = Counted(aslinearoperator(dense)), dense[:, [5, 70]] @ [1.0, -2.0]
    result = method(A, y, 2, normalize=False)
    assert A.n_products < 300
    assert_allclose(result.coef, method(dense, y, 2, normalize=False).coef, atol=1e-12)


def test_basis_pursuit_takes_an_operator_as_given_unless_its_norms_are():
    A, y = aslinearoperator(np.array([[1.0, 0, 0.1], [0, 1, 0.1]])), [1.0, 1.0]
    measured = sc.Dictionary(A)
    norms = measured.column_norms
    for given in (A, measured):
        assert_allclose(sc.basis_pursuit(given, y).coef, [1, 1, 0])
    assert_allclose(sc.basis_pursuit(A, y, column_norms=norms).coef, [0, 0, 10])
    assert_allclose(sc.basis_pursuit(A, y, normalize=True).coef, [0, 0, 10])


@pytest.mark.parametrize("method", METHODS)
def test_an_operator_runs_on_one_blas_thread_unless_more_are_asked_for(method):
    blas, seen = threadpoolctl.ThreadpoolController().select(user_api="blas"), []

    def product(x):
        seen.append(max(library["num_threads"] for library in blas.info()))
        return x

    A = LinearOperator((4, 4), product, product, dtype=float)
    with blas.limit(limits=2):
        for n_threads, expected in [(2, 2), (None, 1)]:
            method(A, np.arange(4.0), 2, n_threads=n_threads)
            assert seen[-1] == expected


@pytest.mark.parametrize("method", ITERATIVE)
def test_estimated_norms_serve_for_repeats_and_wildly_different_columns(method, rng):
    dense = datasets.gaussian_matrix(12, 12, random_state=0) * np.geomspace(1e-3, 1e3, 12)
    dense, y = np.column_stack([dense, -2 * dense[:, 3]]), rng.standard_normal(12)
    result = method(aslinearoperator(dense), y, 12, normalize=False)
    assert result.stop == "exact_fit"
    assert_array_equal(result.support, np.delete(np.arange(13), 3))


@pytest.mark.parametrize("shape", [(9, 30), (30, 9)])
def test_measured_norms_are_exact_also_after_an_estimate(shape, rng):
    dense = rng.standard_normal(shape)
    atoms = sc.Dictionary(aslinearoperator(dense))
    sc.cosamp(atoms, dense[:, 0], 1, normalize=False)
    assert_allclose(atoms.column_norms, np.linalg.norm(dense, axis=0), rtol=1e-14)


@pytest.mark.parametrize("method", METHODS)
def test_the_time_limit_ends_the_measuring(method, clock):
    A = Counted(aslinearoperator(np.eye(400)))
    atoms, clock.tick = sc.Dictionary(A), 1.0
    assert np.all(method(atoms, np.ones(400), 2, normalize=True, time_limit=5).stop == "time_limit")
    assert A.n_products < 60
    assert_array_equal(atoms.column_norms, 1)


@pytest.mark.parametrize(
    ("noisy", "gap_tol", "most"), [(True, 1e-2, 250), (True, 1e-6, 1500), (False, 1e-2, 400)]
)
def test_an_image_takes_few_products(noisy, gap_tol, most, rng):
    A, y = measure(draw_shapes(64, rng), rng)
    A, limit = Counted(A), noisy * np.sqrt(len(y))
    result = sc.basis_pursuit(A, y, max_residual=limit, normalize=False, gap_tol=gap_tol)
    assert result.stop == ("max_residual" if noisy else "exact_fit")
    assert result.duality_gap <= gap_tol
    assert A.n_products <= most
    assert np.linalg.norm(y - A @ result.coef) <= limit + 1e-9


@pytest.mark.parametrize("method", [sc.subspace_pursuit, sc.cosamp])
def test_fits_that_end_early_still_give_least_squares(method, rng, monkeypatch):
    monkeypatch.setattr("sparsecert.pursuit._thresholding._FIT_WORK", 0)
    A, y = measure(draw_shapes(64, rng), rng)
    result = method(A, y, 200, normalize=False)
    assert result.stop == "n_nonzero"
    assert abs(A.rmatvec(y - A @ result.coef)[result.support]).max() < 1e-9

    A = aslinearoperator(datasets.gaussian_matrix(200, 400, random_state=0))
    monkeypatch.setattr("sparsecert.pursuit._unit_atoms._BLOCK_ENTRIES", 0)
    y, coef = datasets.sparse_signals(A, 20, random_state=0)
    result = method(A, y, 30, normalize=False)
    assert result.stop == "exact_fit"
    assert_array_equal(result.support, np.flatnonzero(coef))
