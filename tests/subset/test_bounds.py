"""Each bound alone, from a poor start, where it has little to spare."""

from unittest import mock

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.subset._prepare import prepare
from sparsecert.subset.squares import _incumbent, _search, _tree
from sparsecert.subset.squares._gram import Rescaled
from sparsecert.subset.squares._perspective import Perspective, _Relaxed
from sparsecert.subset.squares._regression import StandardForm
from tests.subset.oracles import assert_sound, draw, enumerate_residuals, forced

BOUNDS = ["tree", "level", "dominance", "perspective"]


def _assert_proved(bound, X, y, k, **options):
    ridge = {"ridge": 1.0} if bound == "perspective" else {}
    with forced(bound):
        found = assert_sound(X, y, k, **{"fit_intercept": False, **ridge, **options})
    assert found.certificate.status == "optimal"
    return found


def _near_ties(rng, p=7, correlation=0.0):
    """Return columns of equal correlations, each of which explains a little more than the last."""
    basis = np.linalg.qr(rng.standard_normal((p + 1, p + 1)))[0]
    X = basis[:, :p] @ np.linalg.cholesky((1 - correlation) * np.eye(p) + correlation).T
    return X, X @ (1 + 1e-4 * np.arange(p)) + 0.5 * basis[:, p]


@pytest.mark.parametrize("bound", BOUNDS)
def test_near_ties_are_told_apart(bound, rng):
    for p, k, correlation in [
        (5, 1, 0),
        (5, 2, 0),
        (6, 3, 0),
        (5, 4, 0),
        (5, 3, -0.1),
        (5, 4, -0.2),
    ]:
        found = _assert_proved(bound, *_near_ties(rng, p, correlation), k)
        assert found.support.tolist() == list(range(p - k, p))


@pytest.mark.parametrize("bound", BOUNDS)
def test_random_problems(bound, rng):
    for design, k in 2 * [("gaussian", 2), ("gaussian", 4), ("correlated", 3), ("dummies", 4)]:
        _assert_proved(bound, *draw(rng, design, 14, 7, noise=4.0), k)


@pytest.mark.parametrize("bound", ["tree", "dominance", "perspective"])
def test_several_targets(bound, rng):
    _assert_proved(bound, *draw(rng, "gaussian", 20, 7, 3.0, n_targets=3), 3, include=[4])


@pytest.mark.parametrize(("bound", "n_targets"), [("level", 1), ("dominance", 2)])
@pytest.mark.parametrize("options", [{}, {"n_best": 2}, {"include": [7]}])
def test_a_constant_column_does_not_hold_up_a_proof(bound, n_targets, options, rng):
    X = rng.standard_normal((300, 12))
    X[:, 7] = 2.0
    Y = X[:, 1:5] @ [[1], [2], [3], [4]] + X[:, -n_targets:]
    with forced(bound), mock.patch.object(_incumbent, "refit", wraps=_incumbent.refit) as refit:
        proof = assert_sound(X, Y, 4, start=[1, 2, 3, 4], node_limit=100, **options).certificate
    assert proof.status == "optimal" and refit.call_count < 30


@pytest.mark.parametrize("bound", ["tree", "level", "perspective"])
def test_signs(bound, rng):
    for design in 3 * ["gaussian", "correlated", "dummies", "repeats"]:
        X, y = draw(rng, design, 12, 6, noise=3.0)
        _assert_proved(bound, X, y, 3, positive=True, fit_intercept=True)


@pytest.mark.parametrize("bound", ["tree", "level"])
def test_dependent_columns(bound, rng):
    for design, k in 3 * [("dummies", 3), ("dummies", 5), ("repeats", 3), ("low rank", 2)]:
        _assert_proved(bound, *draw(rng, design, 14, 7), k, fit_intercept=True)
    _assert_proved(bound, *draw(rng, "repeats", 14, 5), 2, fit_intercept=True, n_best=10)


@pytest.mark.parametrize("bound", BOUNDS)
def test_the_best_is_found_from_the_runner_up(bound, rng):
    """Nearly everything is then pruned, so a rule that prunes too much loses the best support."""
    options = {"fit_intercept": True, "ridge": 2.0 * (bound == "perspective")}
    for design, k, positive in 5 * [
        ("correlated", 3, False),
        ("dummies", 4, False),
        ("repeats", 3, True),
    ]:
        X, y = draw(rng, design, 10, 7, noise=5.0)
        truth = enumerate_residuals(X, y, k, positive=positive, **options)
        worse = [s for s in truth if truth[s] > 1.00001 * min(truth.values())] or truth
        _assert_proved(
            bound, X, y, k, positive=positive, start=min(worse, key=truth.get), **options
        )


@pytest.mark.parametrize("bound", ["tree", "level"])
def test_signs_keep_opposite_columns_apart(bound, rng):
    X = rng.standard_normal((12, 6))
    X[:, 1], X[:, 3] = -X[:, 0], -X[:, 2]
    for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1]):
        y = X[:, [0, 2]] @ signs + 0.1 * X[:, 5] + 0.01 * rng.standard_normal(12)
        _assert_proved(bound, X[:, :4], y, 4, positive=True)
        _assert_proved(bound, X, y, 3, positive=True)


@pytest.mark.parametrize("seed", [20, 81, 98])
def test_perspective_prices_survive_a_giant_column(seed):
    """Its price is 1e16 times the others', which a sum that holds it has lost."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((30, 6))
    y = X[:, 3] + X[:, 4] + 0.3 * rng.standard_normal(30)
    X[:, 5] *= 10 ** rng.uniform(7.5, 9.5)
    with forced("perspective"):
        assert_sound(X, y, 2, ridge=30.0, node_limit=60)


@pytest.mark.parametrize(("level", "is_forced"), [(800, True), (900, False)])
def test_perspective_forces_a_giant_in_by_the_prices_of_the_others(rng, level, is_forced):
    """Without variable 0 the bound is 1000 - 100 - 90. Beside its price that rounds to 1024."""
    search = prepare(*draw(rng, "gaussian", 20, 5), ridge=1.0).begin(2, Budget())
    proof = Perspective(search.incumbent, 2, lambda seed, budget: None)
    node, prices = proof._heap.pop()[2], np.array([1.5 * 2**60, 100, 90, 80, 70])
    proof._follow(node, _Relaxed(node.beta, np.ones(2), 0.0, 1000.0, prices), level, Budget())
    assert all(0 in child.taken for *_, child in proof._heap) == is_forced


@pytest.mark.parametrize("bound", BOUNDS)
def test_a_target_that_is_barely_explained_or_zero(bound, rng):
    X, y = _near_ties(rng, 5)
    _assert_proved(bound, X, y - 0.997 * X @ (X.T @ y) + 0.001 * X[:, 4], 2)
    _assert_proved(bound, X, 0 * y, 2, n_best=3)


def test_a_node_that_is_given_up_proves_nothing(rng, monkeypatch):
    monkeypatch.setattr(_tree, "rebased_frame", lambda *_: None)
    X = rng.standard_normal((12, 8))
    with forced("tree"):
        found = assert_sound(X, X[:, 7] + 1e-7 * rng.standard_normal(12), 3)
    assert (found.certificate.status, found.certificate.bound) == ("precision", 0)


def test_a_known_circuit_covers_only_its_own_members(rng):
    X, y = rng.standard_normal((12, 6)), rng.standard_normal(12)
    X[:, 1], X[:, 5] = X[:, 0], X[:, 0] + 1e-7 * (y + 0.1 * X[:, 5])
    with forced("tree"):
        assert assert_sound(X, y, 3, include=[0, 1]).support.tolist() == [0, 1, 5]


@pytest.mark.parametrize("bound", BOUNDS)
def test_the_errors_of_the_sums_are_allowed_for(bound, rng, monkeypatch):
    """The Gram matrix overstates every residual, by as much as it admits to."""
    construct, error = StandardForm.__init__, 1e-3

    def blurred(self, *arguments, **options):
        construct(self, *arguments, **options)
        C, lift = self.matrix, np.full(self.size, np.sqrt(error))
        store = Rescaled(C, np.ones(C.size), [(1, lift)], C.diagonal + error, C.dtype, error)
        self.matrix = Matrix(store)
        self.error = error
        self.border, self.total = self.border - error, self.total + error

    monkeypatch.setattr(StandardForm, "__init__", blurred)
    for k in (1, 3):
        assert _assert_proved(bound, *_near_ties(rng, 5), k, ridge=30.0).support[0] == 5 - k


@pytest.mark.parametrize("bound", BOUNDS)
def test_an_early_stop_leaves_a_useful_bound(bound, rng):
    X, y = draw(rng, "gaussian", 200, 10, noise=3.0)
    with forced(bound, ladder=True):
        stops = [assert_sound(X, y, 4, ridge=2.0, node_limit=n).certificate for n in (0, 2, 5, 80)]
    assert stops[1].status == "node_limit"
    assert stops[-1].bound > 0.3 * stops[-1].value


def test_a_nearly_exact_fit_that_the_data_cannot_decide_is_not_optimal(rng):
    X = rng.standard_normal((10, 6))
    with forced("tree"):
        found = assert_sound(X, X[:, 4] + 3e-14 * rng.standard_normal(10), 3)
    assert found.certificate.status == "precision"


def test_huge_coefficients_cannot_pass_for_an_exact_fit(rng):
    X, y = rng.standard_normal((10, 2)), rng.standard_normal(10)
    X[:, 1] = X[:, 0] + 1e-11 * y
    assert assert_sound(X, y, 2).certificate.status == "precision"


def test_the_bounds_that_are_picked_prove_wide_problems(rng):
    X = rng.standard_normal((400, 600))
    Y = X[:, 100:104] @ rng.uniform(1, 2, (4, 3)) + rng.standard_normal((400, 3))
    smooth = X + np.roll(X, 1, axis=1) + np.roll(X, 2, axis=1)
    for data, y, ridge in ((X, Y[:, 0], 0), (X, Y, 0), (smooth, smooth[:, ::150].sum(axis=1), 500)):
        assert (
            sc.best_subset(data, y, 4, ridge=ridge, node_limit=300).certificate.status == "optimal"
        )


def test_tall_data_serve_the_perspective_bound_with_no_ridge(rng):
    for design in ("gaussian", "correlated", "scales"):
        X, y = draw(rng, design, 40, 8, noise=4.0)
        X[:, 2] = 0
        _assert_proved("perspective", X, y, 3, ridge=0.0)


def test_tall_data_that_are_too_wide_for_a_full_fit_are_proved(rng, monkeypatch):
    for name, value in (("WIDEST_COVER", 20), ("_NARROW", 10), ("_MANY_SUPPORTS", 1e9)):
        monkeypatch.setattr(_search, name, value)
    X = rng.standard_normal((600, 100))
    X += np.roll(X, 1, axis=1) + np.roll(X, 2, axis=1) / 2
    found = sc.best_subset(X, X[:, ::12].sum(axis=1) + rng.standard_normal(600), 9, node_limit=100)
    assert (found.certificate.status, found.support.tolist()) == ("optimal", [*range(0, 100, 12)])


def test_the_tree_bounds_by_the_full_fit_at_once(rng):
    X, y = draw(rng, "gaussian", 40, 10, noise=3.0)
    with forced("tree"):
        early = assert_sound(X, y, 4, include=[1], node_limit=1).certificate
    assert early.bound == pytest.approx(sc.best_subset(X, y, 10).residual)


def test_the_bound_on_the_rest_covers_supports_that_were_refitted_and_not_ranked(rng):
    """The best support's coefficients are poor, as if ill-conditioned, so it is not ranked."""
    X, y = _near_ties(rng, 3)
    refit, loose = _incumbent.refit, {}

    def rounded_badly(regression, columns):
        fit = refit(regression, columns)
        loose[tuple(columns)] = fit.value
        return fit._replace(loss=1.1 * fit.loss) if tuple(columns) == (2,) else fit

    with forced("tree"), mock.patch.object(_incumbent, "refit", rounded_badly):
        found = sc.best_subset(X, y, 1, fit_intercept=False, n_best=2)
    assert {*found.support, *found.runners_up[0].support} == {0, 1}
    assert 0.99 * loose[2,] < found.runners_up_bound <= loose[2,]


@pytest.mark.parametrize("goal", [1, "bic"])
def test_no_tolerance_tells_apart_what_rounding_cannot_explain(goal, rng):
    X, y = _near_ties(rng, 3)
    y = y + X @ (1 + 3e-10 * np.arange(3) - X.T @ y) if goal == 1 else y
    with forced("tree"):
        proof = sc.best_subset(
            X, y, goal, fit_intercept=False, gap_tol=0.0, max_nonzero=2
        ).certificate
    assert proof.status == "optimal"
    assert proof.value - proof.bound < 1e-10 * (1 if goal == 1 else len(X))


def test_several_targets_never_get_the_bound_for_one(rng, monkeypatch):
    monkeypatch.setattr(_search, "_FEW_SUPPORTS", 0)
    monkeypatch.setattr(_search, "LevelTest", None)
    X, Y = draw(rng, "gaussian", 60, 7, 3.0, n_targets=3)
    assert assert_sound(X, Y, 2).certificate.status == "optimal"
