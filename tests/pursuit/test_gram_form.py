"""What is particular to the Gram form: its tables, its hand-over, and the entry without A."""

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.pursuit import _omp
from sparsecert.pursuit.gram import _form as _gram_form
from sparsecert.pursuit.gram._form import omp_gram
from tests.pursuit.omp_oracles import assert_textbook, draw, in_residual_form, textbook


@pytest.fixture(autouse=True)
def never_small(monkeypatch):
    monkeypatch.setattr(_omp, "is_small", lambda *_: False)


@pytest.fixture
def handed_over(monkeypatch):
    """The signals that the Gram form left to the residual form."""
    signals, solve = [], _gram_form.solve_some

    def record(problem, options, columns):
        signals.extend(columns)
        return solve(problem, options, columns)

    monkeypatch.setattr(_gram_form, "solve_some", record)
    return signals


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(("k", "whole"), [(5, False), (30, True)])
def test_tiled_tables_with_and_without_a_double_precision_gram(rng, handed_over, dtype, k, whole):
    A, Y = draw(rng, (67, 700), dtype), draw(rng, (67, 300), dtype)
    dictionary = sc.Dictionary(A)
    result = sc.omp(dictionary, Y, k)
    (tables,) = dictionary._atoms.kept.values()
    assert (tables.gram.size > 0, handed_over) == (whole, [])
    np.testing.assert_allclose(result.coef, in_residual_form(A, Y, k).coef, rtol=1e-9)


def test_small_residuals_are_refined_rather_than_handed_over(rng, handed_over):
    A, X = draw(rng, (64, 100)), np.zeros((100, 200))
    X[:4] = 1 + rng.random((4, 200))
    Y = A @ X + 1e-7 * draw(rng, (64, 200))
    assert_textbook(sc.omp(A, Y, 9), A, Y[:, :20], 9, tolerance=1e-5)
    assert handed_over == []


@pytest.mark.parametrize(("angle", "is_hard"), [(1e-3, False), (5e-5, True)])
def test_atoms_too_close_for_the_normal_equations_are_handed_over(handed_over, angle, is_hard):
    A = np.array([[1, 1], [0, angle]])
    np.testing.assert_allclose(sc.omp(A, A @ [[3, 3], [-2, -2]], 2).coef, [[3, 3], [-2, -2]])
    assert bool(handed_over) == is_hard


def test_hard_signals_return_to_their_places(rng, handed_over):
    A = np.eye(6)
    A[:, 1] = [1, 1e-7, 0, 0, 0, 0]
    Y = draw(rng, (6, 50)) * (rng.random((6, 50)) < 0.6)
    result = sc.omp(A, Y, keep_path=True, n_threads=2)
    expected = in_residual_form(A, Y, keep_path=True)
    assert 0 < len(handed_over) < 50
    np.testing.assert_array_equal(result.support, expected.support)
    for s in range(50):
        np.testing.assert_allclose(result.coef_path(s), expected.coef_path(s), rtol=1e-7)


def test_a_dictionary_builds_its_tables_once_and_owns_its_atoms(rng, monkeypatch):
    A, y = draw(rng, (10, 30)), draw(rng, 10)
    expected, dictionary = textbook(A, y, 3, normalize=False)[0], sc.Dictionary(A)
    A[:] = 0
    sc.omp(dictionary, y, 5)
    monkeypatch.setattr(_gram_form, "_build_tables", None)
    assert sc.omp(dictionary, y, 3, normalize=False).support.tolist() == expected


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_from_the_gram_matrix_alone(rng, dtype):
    A, Y = draw(rng, (20, 70), dtype), draw(rng, (20, 9), dtype)
    gram, Xy, squares = A.conj().T @ A, A.conj().T @ Y, np.linalg.norm(Y, axis=0) ** 2
    by_count = omp_gram(gram, Xy, 6, keep_path=True)
    assert_textbook(by_count, A, Y, 6, normalize=False)
    assert np.isnan(by_count.residual_norm).all()
    expected = np.transpose(textbook(A, Y[:, 4], 6, normalize=False)[1])
    np.testing.assert_allclose(by_count.coef_path(4), expected)
    by_limit = omp_gram(gram, Xy, max_residual=2, norms_squared=squares, normalize=True)
    assert_textbook(by_limit, A, Y, None, 2)
    np.testing.assert_allclose(
        by_limit.residual_norm, np.linalg.norm(Y - A @ by_limit.coef, axis=0)
    )


def test_the_gram_matrix_alone_stops_when_only_noise_is_left(rng):
    A = draw(rng, (20, 70))
    y = A[:, [3, 8]] @ [2.0, -1.0]
    assert omp_gram(A.T @ A, A.T @ y, 5, normalize=True).n_selected == 2
    assert omp_gram(A.T @ A, A.T @ y, 5, norms_squared=y @ y).stop == "exact_fit"
    assert omp_gram(A.T @ A, A.T @ draw(rng, 20), 40).n_selected == 20


@pytest.mark.parametrize(
    ("gram", "options", "message"),
    [
        (np.ones((2, 3)), {}, "Gram is not square"),
        (np.eye(2), {"max_residual": 1}, "needs norms_squared"),
        (np.eye(2), {"norms_squared": [1, 2]}, "norms_squared does not fit"),
    ],
)
def test_bad_gram_input(gram, options, message):
    with pytest.raises(ValueError, match=message):
        omp_gram(gram, [1, 2], **options)
