"""Stacks of matrices, limits for each signal, one mask for all, and blocks of atoms."""

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import sparsecert as sc
from sparsecert.pursuit.residual import _small
from tests.pursuit.omp_oracles import FORMS, draw, in_a_stack, textbook, true_norms

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("dtype_A", "dtype_y"), ["dd", "DD", "dD", "Dd", "ff", "id"])
@pytest.mark.parametrize("normalize", [True, False])
def test_a_stack_gives_each_signal_its_own_matrix(rng, monkeypatch, dtype_A, dtype_y, normalize):
    monkeypatch.setattr(_small, "ResidualForm", None)  # Ordinary signals stay in the kernel.
    monkeypatch.setattr(_small, "_TASK_WORK", 2**16)
    stack, Y = (50 * draw(rng, (30, 13, 40), dtype_A)).astype(dtype_A), draw(rng, (13, 30), dtype_y)
    stack[:, :, 7] = 0
    result = sc.omp(stack, Y, 5, normalize=normalize, n_threads=2)
    assert result.coef.dtype == np.result_type(stack, Y)
    for s, (A, y) in enumerate(zip(stack, Y.T, strict=True)):
        support, path = textbook(A, y, 5, normalize=normalize)
        assert result.support[s].tolist() == support
        np.testing.assert_allclose(result.coef[:, s], path[-1], rtol=1e-6)
        misfit = y - A.astype(complex) @ result.coef[:, s]
        assert result.residual_norm[s] == pytest.approx(np.linalg.norm(misfit), rel=1e-12)


@pytest.mark.parametrize("option", ["none", "positive", "keep_path", "blocks", "observed"])
def test_a_stack_with_hard_matrices_and_any_option_is_the_loop(rng, option):
    stack, Y = draw(rng, (6, 8, 12)), draw(rng, (8, 6))
    stack[1] = draw(rng, (8, 2)) @ draw(rng, (2, 12))
    stack[2:5] *= np.array([0, 1e-170, 1e170])[:, None, None]
    values = {"blocks": np.arange(12) // 2, "observed": np.arange(8) != 3}
    options = {} if option == "none" else {option: values.get(option, True)}
    result = sc.omp(stack, Y, 3, **options)
    for s, (A, y) in enumerate(zip(stack, Y.T, strict=True)):
        alone = sc.omp(scipy.sparse.csc_array(A), y, 3, **options)
        np.testing.assert_allclose(result.coef[:, s], alone.coef)
        assert result.stop[s] == alone.stop


@pytest.mark.parametrize("omp", [*FORMS, in_a_stack])
def test_each_signal_has_its_own_limits(rng, omp):
    A, Y = draw(rng, (12, 30)), draw(rng, (12, 600))
    counts, limits = rng.integers(1, 9, 600), 4 * rng.random(600)
    result = omp(A, Y, counts, max_residual=limits, n_threads=2)
    for s in range(0, 600, 13):
        support, _ = textbook(A, Y[:, s], counts[s], limits[s])
        assert result.support[s, : result.n_selected[s]].tolist() == support
    assert ((result.stop == "max_residual") == (result.residual_norm <= limits)).all()
    assert ((result.stop == "n_nonzero") <= (result.n_selected == counts)).all()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_group_goes_on_until_each_signal_meets_its_own_limit(form):
    Y = np.array([[9.0, 9, 9, 9], [2, 2, 2, 2], [1, 1, 1, 1]])
    limits, groups = [3, 3, 3, 1.5], [1, 0, 1, 0]
    result = sc.simultaneous_omp(form(np.eye(3)), Y, max_residual=limits, groups=groups)
    assert result.n_selected.tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize("omp", FORMS)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, aslinearoperator])
def test_one_mask_serves_every_signal(rng, omp, form):
    A, Y, seen = draw(rng, (20, 45)), draw(rng, (20, 20)), rng.random(20) < 0.7
    result = omp(form(A), np.where(seen[:, None], Y, np.nan), 5, observed=seen)
    expected = sc.omp(A[seen], Y[seen], 5)
    np.testing.assert_allclose(result.coef, expected.coef)
    np.testing.assert_allclose(result.residual_norm, expected.residual_norm)


def block_textbook(A, y, labels, k, normalize):
    unit, support, residual = A / np.linalg.norm(A, axis=0) if normalize else A, [], y
    for _ in range(k):
        best = max(labels, key=lambda b: np.linalg.norm(unit[:, labels == b].conj().T @ residual))
        support += np.flatnonzero(labels == best).tolist()
        values = np.linalg.lstsq(A[:, support], y)[0]
        residual = y - A[:, support] @ values
    return support, values


@pytest.mark.parametrize("form", [np.asarray, aslinearoperator])
@pytest.mark.parametrize(("dtype", "normalize"), [(float, True), (complex, True), (float, False)])
def test_blocks_enter_whole_and_are_what_is_counted(rng, form, dtype, normalize):
    A, Y = draw(rng, (30, 40), dtype) * rng.uniform(0.5, 2, 40), draw(rng, (30, 5), dtype)
    labels, counts = rng.integers(12, size=40).astype(str), [1, 2, 3, 3, 2]
    result = sc.omp(form(A), Y, counts, blocks=labels, normalize=normalize, keep_path=True)
    assert set(result.stop) == {"n_nonzero"}
    for s, k in enumerate(counts):
        support, values = block_textbook(A, Y[:, s], labels, k, normalize)
        assert result.support[s, : result.n_selected[s]].tolist() == support
        np.testing.assert_allclose(result.coef[support, s], values)
        assert result.coef_path(s).shape == (40, k)


def test_blocks_with_idle_dependent_or_too_many_atoms(rng):
    result = sc.omp(np.eye(4), [0, 3, 1, 0], blocks=[0, 0, 1, 1], max_residual=1)
    assert (result.support.tolist(), result.stop) == ([0, 1], "max_residual")
    result = sc.omp([[1, 2, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]], [2, 1, 1], blocks=[5, 5, 5, 9])
    assert (result.support.tolist(), result.stop) == ([0, 3], "no_progress")
    A, Y = draw(rng, (40, 150)), draw(rng, (40, 3))
    result = sc.omp(A, Y, max_residual=0, blocks=np.arange(150) // 30)
    assert (set(result.n_selected), set(result.stop)) == ({40}, {"exact_fit"})
    np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result), atol=1e-13)


def test_no_block_is_taken_to_fit_rounding(rng):
    basis = np.linalg.qr(draw(rng, (12, 12)))[0]
    Y = basis[:, :2] @ draw(rng, (2, 10)) + 1e-9 * basis[:, -1:]
    result = sc.omp(basis[:, :10], Y, blocks=np.arange(10) // 2)
    assert (set(result.n_selected), set(result.stop)) == ({2}, {"no_progress"})
