"""The time limit and the callback of basis pursuit, subspace pursuit and CoSaMP."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator

import sparsecert as sc
from examples.compressed_image import draw_shapes, measure
from sparsecert import datasets

A = datasets.gaussian_matrix(40, 120, random_state=0)
Y, _ = datasets.sparse_signals(A, 12, 3, noise=0.3, random_state=0)


def basis_pursuit(A, y, n_nonzero, **options):
    return sc.basis_pursuit(A, y, max_residual=0.3, **options)


every = pytest.mark.parametrize("method", [sc.subspace_pursuit, sc.cosamp, basis_pursuit])


def slow(A, clock):
    """Return A as an operator whose every product takes a second."""

    def timed(product):
        def apply(x):
            clock.now += 1
            return product(x)

        return apply

    return LinearOperator(A.shape, timed(A.dot), timed(A.T.dot), dtype=A.dtype)


@every
def test_the_callback_sees_true_residuals_and_changes_nothing(method):
    seen = []
    result = method(A, Y[:, 0], 12, callback=seen.append)
    assert len(seen) > 1
    for so_far in seen:
        assert so_far.residual_norm == pytest.approx(np.linalg.norm(Y[:, 0] - A @ so_far.coef))
    assert_allclose(result.coef, method(A, Y[:, 0], 12).coef, atol=1e-3)


@every
def test_true_from_the_callback_ends_the_whole_call(method):
    seen = []
    result = method(A, Y, 12, callback=lambda so_far: seen.append(so_far) or len(seen) == 2)
    assert len(seen) == 2
    assert_array_equal(result.stop, "stopped")
    assert_array_equal(result.coef[:, 0], seen[-1].coef)
    assert_array_equal(result.n_selected[1:], 0)
    assert_allclose(result.residual_norm, np.linalg.norm(Y - A @ result.coef, axis=0))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("limit", [0, 0.3])
def test_every_gap_on_the_way_is_valid_and_none_widens(positive, limit):
    seen, options = [], {"max_residual": limit, "positive": positive}
    best = sc.basis_pursuit(A, Y[:, 0], callback=seen.append, **options)
    gaps = np.array([so_far.duality_gap for so_far in seen])
    assert (gaps[1:] <= gaps[:-1]).all()
    assert np.isfinite(gaps[:-1]).any()
    for so_far in np.array(seen)[np.isfinite(gaps)]:
        assert np.linalg.norm(Y[:, 0] - A @ so_far.coef) <= limit + 1e-12
        assert abs(so_far.coef).sum() * (1 - so_far.duality_gap) <= abs(best.coef).sum()
        assert not positive or so_far.coef.min() >= 0


@pytest.mark.parametrize("noisy", [True, False])
def test_a_time_limit_on_an_image_leaves_a_feasible_point_and_a_gap(noisy, clock, rng):
    operator, y = measure(draw_shapes(64, rng), rng)
    options = {"max_residual": noisy * np.sqrt(len(y)), "normalize": False}
    better = sc.basis_pursuit(operator, y, gap_tol=3e-3, **options)
    began = clock.now
    result = sc.basis_pursuit(slow(operator, clock), y, time_limit=100, **options)
    assert clock.now - began < 150
    assert result.stop == "time_limit"
    assert result.residual_norm == pytest.approx(np.linalg.norm(y - operator @ result.coef))
    assert result.residual_norm <= options["max_residual"] + 1e-9
    assert 1 - abs(better.coef).sum() / abs(result.coef).sum() <= result.duality_gap < 0.3


@pytest.mark.parametrize("method", [sc.subspace_pursuit, sc.cosamp])
def test_a_time_limit_ends_a_fit_and_keeps_the_last_good_iterate(method, clock, rng):
    operator, y = measure(draw_shapes(64, rng), rng)
    seen, limit = [], 400 if method is sc.cosamp else 200
    options = {"normalize": False, "time_limit": limit, "callback": seen.append}
    began, result = clock.now, method(slow(operator, clock), y, 200, **options)
    assert clock.now - began <= limit + 2
    assert (result.stop, result.n_selected) == ("time_limit", 200)
    assert result.residual_norm == min(so_far.residual_norm for so_far in seen)
    assert result.residual_norm == pytest.approx(np.linalg.norm(y - operator @ result.coef))


@every
def test_a_slow_small_operator_is_not_factorised_after_the_limit(method, clock):
    operator, began = slow(A, clock), clock.now
    assert method(operator, Y[:, 0], 12, normalize=False, time_limit=30).stop == "time_limit"
    assert clock.now - began < 80


@every
def test_progress_is_shown_within_one_signal(method, monkeypatch):
    notes = []
    bar = nullcontext(lambda done, note: notes.append((done, note)))
    monkeypatch.setattr("sparsecert.pursuit._problem.progress_bar", lambda *arguments: bar)
    method(A, Y[:, 0], 12, progress=True)
    assert len({note for done, note in notes if done == 0}) > 1


@every
def test_no_time_at_all(method):
    result = method(A, np.column_stack([Y[:, 0], np.zeros(40)]), 12, time_limit=0)
    assert_array_equal(result.stop, ["time_limit", "exact_fit"])
    assert_allclose(result.residual_norm, [np.linalg.norm(Y[:, 0]), 0])
    assert result.duality_gap is None or result.duality_gap.tolist() == [np.inf, 0]
