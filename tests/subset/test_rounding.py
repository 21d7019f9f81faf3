"""The inequalities that the rounding allowances stand for, in higher precision."""

import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.covariance import dense
from sparsecert.subset._prepare import prepare
from sparsecert.subset.squares import _gram
from sparsecert.subset.squares._frames import rebased_frame, root_frame
from sparsecert.subset.squares._gram import Rescaled, fewer_targets, least_eigenvalue
from sparsecert.subset.squares._refit import _lower_bounds, refit
from sparsecert.subset.squares._regression import StandardForm
from sparsecert.subset.squares._tree import TreeRoot
from sparsecert.subset.squares.kernels._descend import descend
from sparsecert.subset.squares.kernels._node import allocate
from tests.covariance.oracles import check_lists
from tests.soak.exact import WIDE, widen
from tests.subset.oracles import draw, enumerate_residuals, stacked

pytestmark = pytest.mark.skipif(np.finfo(WIDE).eps > 1e-17, reason="needs extended precision")


def _residual(frame, support):
    """Return a support's residual in a frame, or minus infinity if a pivot is not positive."""
    at = list(support)
    C, b, residual = widen(frame.matrix)[np.ix_(at, at)], widen(frame.border.T)[at], frame.total
    for j in range(len(at)):
        if not C[j, j] > 0:
            return -np.inf
        residual -= b[j] @ b[j] / C[j, j]
        C, b = C - np.outer(C[j], C[j]) / C[j, j], b - np.outer(C[j], b[j]) / C[j, j]
    return residual


@pytest.mark.parametrize("options", [{}, {"sample_weight": np.arange(50.0), "sum_to_one": True}])
def test_the_sums_and_the_lists_are_as_good_as_claimed(options, rng):
    X, y = draw(rng, "means", 50, 200)
    regression = prepare(X, y, ridge=0.5, **options).objective.regression
    A, B = stacked(X, y, ridge=0.5, **options)
    if options:
        A, B = np.vstack([B - A, np.full(200, regression.unit)]), np.append(0 * B, regression.unit)
    A, B = A / regression.lengths, B.reshape(-1, 1) / regression.unit
    C, lists = A.T @ A, regression.matrix.neighbours(5)
    assert abs(regression.matrix.block(np.arange(200)) - C).max() <= regression.error < 1e-11
    assert abs(regression.border - A.T @ B).max() <= regression.error
    sizes = np.sort(abs(C - np.diag(C.diagonal())), axis=1)
    assert (sizes[:, -8:].sum(axis=1) <= lists.sums(8)).all()


def test_lists_that_are_not_read_again_cover_the_added_terms(rng, monkeypatch):
    monkeypatch.setattr(_gram, "_ROWS_READ", 1)
    u, ones = rng.uniform(0.3, 0.5, 8), np.ones(8)
    matrix = Rescaled(dense(np.eye(8)), ones, [(1, u)], ones, ones.dtype, 0.0)
    check_lists(matrix.neighbours(np.arange(8), 3), np.outer(u, u) * (1 - 1e-15))


def test_each_target_is_bounded_in_its_own_cone(rng):
    X = np.eye(3)[np.arange(30) % 3]
    Y = X + 0.01 * rng.standard_normal(X.shape)
    regression = prepare(X, Y, positive=True).objective.regression
    (truth,) = enumerate_residuals(X, Y, 3, positive=True).values()
    assert 0.99 * truth < refit(regression, np.arange(3)).bound <= truth


def test_no_residual_is_below_its_frames(rng):
    X, y = draw(rng, "powers", 20, 7)
    regression = prepare(X, y).objective.regression
    frame = root_frame(regression, 4, np.arange(7))
    for support, truth in enumerate_residuals(X, y, 4).items():
        assert truth * (1 - 1e-3) < _residual(frame, support) * regression.unit**2 < truth


def test_the_cost_side_overstates_the_inverse(rng):
    root = TreeRoot(prepare(*draw(rng, "correlated", 30, 16)).begin(3, Budget()).incumbent)
    path = allocate(root.frame, root.layout)
    descend(root.frame, root.layout, path, root.state, *np.empty((2, 8, 16), np.int8), 1, 1)
    R, Z = np.triu(widen(path.scratch.work[:16, :16])), np.eye(16, dtype=WIDE)
    for i in range(16):
        Z[i] = (Z[i] - R[:i, i] @ Z[:i]) / R[i, i]
    np.testing.assert_array_less((Z**2).sum(axis=0), path.cost.pivots[0])


@pytest.mark.parametrize("noise", [1.0, 1e-10])
def test_a_refit_brackets_the_residual(noise, rng):
    for _ in range(12):
        X, y = draw(rng, "gaussian", 12, 4, noise)
        regression = prepare(X, y).objective.regression
        (truth,) = enumerate_residuals(X, y, 4).values()
        assert truth * (1 - 1e-2) < refit(regression, np.arange(4)).bound < truth


def test_a_short_column_may_have_turned_towards_the_residual():
    error, length, turn = 0.01, 0.1, np.linspace(0, np.pi, 1000)
    columns = np.array([length + error * np.cos(turn), error * np.sin(turn)])
    for left in ([0.0, 1.0], [0.5, 1.0]):
        truth = np.dot(left, left) - (left @ columns) ** 2 / (columns**2).sum(axis=0)
        (bound,) = _lower_bounds(np.array([[length]]), np.c_[left], np.c_[[False]], error, 0.0)
        assert 0.5 < bound <= truth.min()


def test_a_rebased_frame_allows_for_the_errors_of_its_columns(rng, monkeypatch):
    X, y = draw(rng, "gaussian", 12, 5)
    X[:, 2] = X[:, 0] + 0.01 * X[:, 2]
    regression, factor, error = prepare(X, y).objective.regression, StandardForm.factor, 1e-4

    def blurred(self, index, mix):
        R = factor(self, index, mix)
        moves = rng.standard_normal(R[:, 1:].shape)
        R[:, 1:] += error * moves / np.linalg.norm(moves, axis=0)
        return np.linalg.qr(R, mode="r")

    monkeypatch.setattr(StandardForm, "factor", blurred)
    monkeypatch.setattr(StandardForm, "mixing_error", lambda _, weights: np.full(5, error))
    for _ in range(10):
        frame = rebased_frame(regression, 2, np.arange(5), np.arange(1), np.arange(1, 5))
        for support, truth in enumerate_residuals(X, y, 2, include=[0]).items():
            assert _residual(frame, support) * frame.unit * regression.unit**2 < truth


@pytest.mark.parametrize("error", [0.0, 1e-3])
def test_the_least_eigenvalue_is_bounded_from_below(error, rng):
    """The second spectrum hides its least direction from the iteration, which aims too high."""
    start = np.cos(np.arange(30) ** 2.0)
    V = np.linalg.qr(np.column_stack([start, rng.standard_normal((30, 29))]))[0]
    for spectrum in (np.linspace(0.2, 1, 30), np.append(np.full(29, 0.5), 0.2)):
        K = V * spectrum @ V.T
        assert 0.03 < least_eigenvalue(K + 30 * error * np.outer(V[:, 0], V[:, 0]), error) <= 0.2
    assert least_eigenvalue(V[:, 1:] @ V[:, 1:].T + 30 * error * np.eye(30), error) == 0


def test_rotating_the_targets_reports_what_it_loses(rng):
    border = rng.standard_normal((12, 2)) @ rng.standard_normal((2, 40)) / 30
    for noise in (0.0, 1e-4):
        blurred = border + noise * rng.standard_normal(border.shape)
        fewer, lost = fewer_targets(blurred, 2)
        left = np.linalg.svd(blurred, compute_uv=False)[fewer.shape[1] :]
        assert np.linalg.norm(left) / np.sqrt(12) <= lost < 100 * noise + 1e-12
        assert abs(fewer @ fewer.T - blurred @ blurred.T).max() <= lost
