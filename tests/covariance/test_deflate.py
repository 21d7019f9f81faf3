import numpy as np
import pytest
from scipy import sparse

from sparsecert.covariance import Matrix, _deflate, dense, project_out, regress_out
from sparsecert.covariance._dense import Dense
from sparsecert.covariance._matrix import Correction
from sparsecert.covariance.passes._scan import Scan
from sparsecert.pca._problem import prepare
from sparsecert.pca._several import fit_components
from tests.covariance.oracles import (
    blurred,
    build,
    check_contract,
    check_lists,
    exact_covariance,
    mixed_data,
)
from tests.soak.exact import deflated

STEPS = {"projection": project_out, "schur": regress_out}


def direction(rng, size, n_nonzero):
    u = np.zeros(size)
    u[rng.choice(size, n_nonzero, replace=False)] = rng.normal(size=n_nonzero)
    return u / np.linalg.norm(u)


def n_passed(tiles):
    return sum(n_entries for dtype, n_entries in tiles if dtype == np.float32)


@pytest.mark.parametrize("path", ["formed", "held", "dense tiles", "sparse tiles"])
@pytest.mark.parametrize(
    ("deflation", "loosening", "most_read", "length"),
    [
        ("projection", 0, 0, 1),
        ("projection", 0, 0, 4),
        ("schur", 0, 0, 4),  # A new pass at every step.
        ("schur", 1, 1, 4),  # Some rows are read again, and the others loosened.
        ("schur", 1, 0.3, 30),
        ("schur", 1e30, 1, 2),
    ],
)
def test_contract(rng, force_tiles, monkeypatch, path, deflation, loosening, most_read, length):
    force_tiles(form=path == "formed", form_up_to=30 * (path == "held"), longest_list=length)
    monkeypatch.setattr(_deflate, "_LOOSENING", loosening)
    monkeypatch.setattr(_deflate, "_MOST_READ_AGAIN", most_read)
    X = mixed_data(rng)
    given = sparse.csr_array(X) if path == "sparse tiles" else X
    matrix, truth = build(given).matrix.restrict(np.arange(1, 23)), exact_covariance(X)[1:, 1:]
    for sizes in ([3], [2, 5], [22]):  # The lists may have two steps to catch up with.
        for size in sizes:
            u = direction(rng, 22, size)
            matrix, truth = STEPS[deflation](matrix, u), deflated(truth, u, deflation)
        check_contract(matrix, truth, length)
    np.testing.assert_allclose(matrix.multiply(np.eye(22)), truth.astype(float), atol=1e-10)


@pytest.mark.parametrize(
    ("deflation", "factor", "n_passes"), [("projection", 1, 1), ("schur", 0, 1), ("schur", 1, 2)]
)
def test_only_a_broad_factor_costs_another_pass(
    rng, force_tiles, tiles, deflation, factor, n_passes
):
    force_tiles(side=100, longest_list=8)
    X = rng.normal(size=(3000, 200)) + factor * rng.normal(size=(3000, 1))
    matrix = build(X).matrix
    matrix.neighbours(8)
    one_pass = n_passed(tiles)
    for first in (0, 2):
        matrix = STEPS[deflation](matrix, np.eye(200)[first : first + 2].sum(axis=0) / np.sqrt(2))
    matrix.neighbours(8)
    assert n_passed(tiles) == n_passes * one_pass


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_kept_tiles_give_the_lists_of_every_step_without_another_pass(
    rng, force_tiles, monkeypatch, convert, unit
):
    force_tiles(can_keep_tiles=True)
    monkeypatch.setattr(_deflate, "_LOOSENING", 0)
    X = unit * mixed_data(rng)
    matrix, truth = build(convert(X)).matrix, exact_covariance(X)
    matrix.store.expects_schur = True
    matrix.neighbours(4)
    monkeypatch.setattr(Scan, "cover", None)
    for size in (3, 22):
        u = direction(rng, 23, size)
        matrix, truth = regress_out(matrix, u), deflated(truth, u, "schur")
        check_lists(lists := matrix.neighbours(4), truth)
        largest = np.abs(truth - np.diag(truth.diagonal())).max(axis=1)
        assert (lists.magnitude[:, 0] <= largest + 1e-3 * unit**2).all()


def test_tiles_are_kept_only_for_several_schur_components_and_within_the_limit(rng, monkeypatch):
    X, replay, calls = rng.normal(size=(300, 700)) + rng.normal(size=(300, 1)), Scan.replay, []
    monkeypatch.setattr(Scan, "replay", lambda *a: calls.append(1) or replay(*a))
    fits = {}
    for n, limit in [(1, None), (2, "2MB"), (2, None)]:
        assert not calls
        problem = prepare(X, n, memory_limit=limit)
        fits[n, limit] = fit_components(problem, 2, compare_pca=False).loadings
        assert bool(problem.matrix.store._scan.tiles) == (n > 1 and not limit)
    assert calls
    np.testing.assert_allclose(fits[2, None], fits[2, "2MB"])


@pytest.mark.parametrize("deflation", STEPS)
def test_error_stays_small_over_many_steps(rng, deflation):
    matrix = build(rng.normal(size=(100, 60))).matrix
    for _ in range(50):
        matrix = STEPS[deflation](matrix, direction(rng, 60, 4))
    assert matrix.error < 1e-8


@pytest.mark.parametrize("deflation", STEPS)
def test_a_step_multiplies_the_error_of_the_entries(deflation):
    u, truth = np.array([-2.0, *[1] * 16]) / np.sqrt(20), 2 * np.eye(17)
    matrix, truth = STEPS[deflation](blurred(truth, 1e-4), u), deflated(truth, u, deflation)
    assert 4e-4 < np.abs(matrix.block(np.arange(17)) - truth).max() <= matrix.error
    check_lists(matrix.neighbours(3), truth)


def test_a_submatrix_that_a_projection_touches_has_its_error():
    u = np.array([0.6, 0.8, 0, 0])
    matrix = project_out(blurred(np.eye(4), 1e-4), u)
    assert matrix.restrict(np.array([1, 2])).error == matrix.error > 1.9e-4
    assert matrix.restrict(np.array([2, 3])).error < 1.1e-4


@pytest.mark.parametrize("deflation", STEPS)
@pytest.mark.parametrize("diagonal", [1e-6, 1])
def test_a_step_on_an_exact_indefinite_matrix_rounds(rng, deflation, diagonal):
    A = rng.normal(size=(9, 9))
    truth = np.where(np.eye(9), diagonal, A + A.T)
    u = np.linalg.eigh(truth)[1][:, -1]
    check_contract(STEPS[deflation](dense(truth), u), deflated(truth, u, deflation))


def test_inexact_coefficients_are_allowed_for(rng, monkeypatch):
    X, solve = rng.normal(size=(30, 6)), np.linalg.solve
    monkeypatch.setattr(np.linalg, "solve", lambda *a: 1.001 * solve(*a))
    matrix = regress_out(build(X).matrix, np.eye(6)[0])
    truth = deflated(exact_covariance(X), np.eye(6)[0], "schur")
    assert 1e-7 < np.abs(matrix.block(np.arange(6)) - truth).max() <= matrix.error


@pytest.mark.parametrize("variance", [0, 2.5e-4, -1])
def test_a_score_without_variance_is_not_regressed_on(variance):
    matrix = blurred(np.diag([variance, 1.0]), 1e-4)
    assert regress_out(matrix, np.array([1.0, 0])) is matrix


@pytest.mark.parametrize("faint", np.logspace(-15, -13, 9))
def test_a_faint_earlier_score_does_not_block_later_steps(faint):
    truth = np.zeros((6, 6))
    truth[0, 0], truth[1:, 1:] = faint, 0.9 + 0.1 * np.eye(5)
    matrix = dense(truth)
    for u in np.array([[1, 0, 0, 0, 0, 0], [0, 0.5, 0.5, 0.5, 0.5, 0], [0, 0, 0, 0, 0.6, 0.8]]):
        matrix, truth = regress_out(matrix, u), deflated(truth, u, "schur")
    assert np.abs(matrix.block(np.arange(6)) - truth).max() <= matrix.error < 1e-9
    check_lists(matrix.neighbours(2), truth)


@pytest.mark.parametrize("faint", np.logspace(-15, -12, 13))
def test_a_score_that_adds_faintly_to_an_earlier_one_does_not_block_later_steps(faint):
    truth = np.zeros((7, 7))
    truth[:2, :2], truth[2:, 2:] = 1 + faint * np.eye(2), 0.9 + 0.1 * np.eye(5)
    matrix, last = dense(truth), np.array([0, 0, 0.5, 0.5, 0.5, 0.5, 0])
    for u in (*np.eye(7)[:2], last):
        matrix = regress_out(matrix, u)
    left = deflated(truth, last, "schur")[2:, 2:]
    assert np.abs(matrix.block(np.arange(2, 7)) - left).max() <= matrix.error < 1e-9


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize("spread", [1e7, 1e10])
def test_a_huge_column_does_not_hide_the_scores_of_the_others(rng, spread, precomputed):
    X = rng.normal(size=(200, 7))
    X[:, 1:] += np.repeat(rng.normal(size=(200, 2)) * [2, 1.5], 3, axis=1)
    X[:, 0] *= spread
    problem = prepare(np.cov(X.T) if precomputed else X, 3, precomputed=precomputed)
    _, second, third = fit_components(problem, [1, 3, 3], compare_pca=False).components
    assert [each.support.tolist() for each in (second, third)] == [[1, 2, 3], [4, 5, 6]]
    left = deflated(exact_covariance(X), np.eye(7)[0], "schur")
    left = deflated(left, second.loadings, "schur")
    assert third.certificate.value == pytest.approx(float(third.loadings @ left @ third.loadings))


@pytest.mark.parametrize(("variance", "is_skipped"), [(2.5e-8, True), (5e-7, False)])
def test_a_score_is_judged_by_the_error_of_its_own_variables(variance, is_skipped):
    truth, roots = np.diag([variance, 1.0]), np.array([1e-4, 1e-2])
    matrix, u = Matrix(Dense(truth - np.outer(roots, roots), 1.000001 * roots)), np.eye(2)[0]
    result = regress_out(matrix, u)
    assert (result is matrix) == is_skipped
    truth = truth if is_skipped else deflated(truth, u, "schur")
    assert np.abs(result.block(np.arange(2)) - truth).max() <= result.error


@pytest.mark.parametrize("form", [False, True])
def test_a_new_pass_allows_for_the_error_of_the_correction(rng, force_tiles, form):
    force_tiles(form=form)
    X, nothing = rng.normal(size=(30, 9)), np.zeros((1, 9))
    lists = build(X).matrix.store.neighbours(np.arange(9), 3, Correction(nothing, nothing, 0.01))
    check_lists(lists, np.abs(exact_covariance(X)) + 0.00999)


@pytest.mark.parametrize(("entry", "length"), [(0, 1), (0.2, 2)], ids=["unlisted", "listed"])
def test_loosened_lists_cover_an_entry_that_schur_steps_raise(monkeypatch, entry, length):
    monkeypatch.setattr(_deflate, "_LOOSENING", 1e30)
    truth = np.eye(6) + 1e-3 * (1 - np.eye(6))
    truth[0, 1], truth[:2, 4:] = entry, [[0.3, 0.3], [-0.3, -0.3]]
    truth = np.triu(truth) + np.triu(truth, 1).T
    matrix = dense(truth)
    for u in np.eye(6)[4:]:
        matrix, truth = regress_out(matrix, u), deflated(truth, u, "schur")
    check_lists(matrix.restrict(np.arange(4)).neighbours(length), truth[:4, :4])


def test_lists_catch_up_with_every_projection():
    truth = np.eye(5)
    truth[1, 2] = truth[2, 1] = 0.5
    matrix = dense(truth)
    for u in np.array([[0.6, 0.8, 0, 0, 0], [0, 0, 0, 0, 1]]):
        matrix, truth = project_out(matrix, u), deflated(truth, u, "projection")
    check_lists(matrix.neighbours(1), truth)
