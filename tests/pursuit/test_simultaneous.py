import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import sparsecert as sc
from sparsecert.pursuit.residual import _shared
from tests.pursuit.omp_oracles import draw, textbook, true_norms

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array, aslinearoperator])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.float32])
@pytest.mark.parametrize("normalize", [True, False])
def test_agrees_with_the_textbook(rng, form, dtype, normalize):
    A, Y = draw(rng, (20, 50), dtype), draw(rng, (20, 7 if normalize else 47), dtype)
    for k, limit in [(6, 0), (None, 4.0)]:
        result = sc.simultaneous_omp(form(A), Y, k, max_residual=limit, normalize=normalize)
        support, path = textbook(A, Y, k, limit, normalize=normalize)
        assert (result.support == support).all()
        assert (result.coef.dtype, set(result.stop)) == (
            dtype,
            {"n_nonzero" if k else "max_residual"},
        )
        np.testing.assert_allclose(result.coef, path[-1], atol=100 * np.finfo(dtype).eps)
        np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result))


def test_groups_in_any_order_are_solved_apart(rng):
    A, Y = draw(rng, (12, 30)), draw(rng, (12, 900))
    labels = rng.integers(0, 400, 900).astype(str)
    result = sc.simultaneous_omp(A, Y, max_residual=1.5, groups=labels, n_threads=2)
    for label in np.unique(labels)[::9]:
        expected = textbook(A, Y[:, labels == label], limit=1.5)[1][-1]
        np.testing.assert_allclose(result.coef[:, labels == label], expected)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_rows_many_orders_apart_are_all_found(rng, scale):
    A, X = draw(rng, (60, 80)), np.zeros((80, 5))
    X[:12] = scale * np.geomspace(1, 1e-11, 12)[:, None] * draw(rng, (12, 5))
    X[:, 2] = 0
    result = sc.simultaneous_omp(A, A @ X)
    assert (sorted(result.support[0]), set(result.stop)) == (list(range(12)), {"exact_fit"})


def test_ties_repeats_and_each_signal_has_its_own_stop(rng):
    basis = np.linalg.qr(draw(rng, (9, 9)))[0]
    Y = basis @ rng.choice([-1, 1], (9, 4))
    result = sc.simultaneous_omp(np.hstack([basis[:, :6], basis[:, :6]]), Y)
    assert (result.support[0].tolist(), set(result.stop)) == (list(range(6)), {"no_progress"})
    result = sc.simultaneous_omp(np.eye(3), [[5, 5, 5], [0, 0.1, 3], [0, 0, 0]], 1, max_residual=1)
    assert result.stop.tolist() == ["exact_fit", "max_residual", "n_nonzero"]


@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.float32])
@pytest.mark.parametrize("groups", [None, np.arange(600) // 20])
def test_large_problems_are_screened_without_changing_them(rng, monkeypatch, dtype, groups):
    A, Y = draw(rng, (64, 300), dtype), draw(rng, (64, 600), dtype)
    if dtype != np.float32:  # Rivals that single precision cannot tell apart.
        A[:, 150:] = A[:, :150] + 1e-9 * draw(rng, (64, 150))
    # Ordinary groups must not need the slower, general way.
    monkeypatch.setattr(_shared.ResidualForm, "solve", None)
    result = sc.simultaneous_omp(A, Y, 20, groups=groups)
    last = slice(0 if groups is None else 580, 600)
    support, path = textbook(A, Y[:, last], 20)
    assert result.support[-1].tolist() == support
    np.testing.assert_allclose(result.coef[:, last], path[-1], atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("lead", [0, 1e-13, 1e-9, 1e-6])
def test_a_tall_group_settles_close_calls_and_limits(rng, monkeypatch, dtype, lead):
    monkeypatch.setattr(_shared.ResidualForm, "solve", None)
    A = np.linalg.qr(draw(rng, (24, 24), dtype))[0]
    sizes = np.repeat(0.8 ** np.arange(12), 2) * np.tile([1, 1 + lead], 12)
    Y = A @ (sizes[:, None] * rng.choice([-1, 1], (24, 3000)))
    Y[:, 0] *= 3  # The last to reach the limit, long after the others have on average.
    order = np.arange(24) ^ (lead > 0)
    result = sc.simultaneous_omp(A, Y, max_residual=1.001 * 3 * np.linalg.norm(sizes[10:]))
    assert (result.support == order[:10]).all()
    np.testing.assert_allclose(result.residual_norm, true_norms(A, Y, result))


@pytest.mark.parametrize("n_groups", [2, 3, 5])
def test_threads_do_not_change_how_a_group_is_solved(rng, n_groups):
    A, Y, labels = draw(rng, (20, 50)), draw(rng, (20, 4 * n_groups)), np.arange(4 * n_groups) // 4
    one, two = (sc.simultaneous_omp(A, Y, 5, groups=labels, n_threads=n) for n in (1, 2))
    np.testing.assert_array_equal(one.coef, two.coef)


def test_one_signal_is_plain_omp(rng):
    A, y = draw(rng, (20, 50)), draw(rng, 20)
    np.testing.assert_allclose(sc.simultaneous_omp(A, y, 5).coef, sc.omp(A, y, 5).coef)


@pytest.mark.parametrize(
    ("Y", "groups", "message"),
    [
        ([[1, np.nan], [0, 0]], None, r"Y contains NaN at index \[0, 1\]"),
        (np.eye(2), [0], "one label for each of 2 signals"),
        (np.eye(2), [0, np.nan], "groups contains NaN"),
    ],
)
def test_bad_input(Y, groups, message):
    with pytest.raises(ValueError, match=message):
        sc.simultaneous_omp(np.eye(2), Y, 1, groups=groups)
