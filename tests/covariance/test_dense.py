import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparsecert.covariance import dense
from tests.covariance.oracles import build, check_contract, exact_covariance


def symmetric(rng, size):
    A = rng.normal(size=(size, size))
    return A + A.T


@pytest.mark.parametrize("size", [1, 2, 9, 200])
@pytest.mark.parametrize("length", [1, 5, 300])
def test_contract(rng, size, length):
    M = symmetric(rng, size)
    check_contract(dense(M), M, length)


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, sparse.csr_array, pd.DataFrame, np.ndarray.tolist, np.int8]
)
def test_kinds_of_input_with_ties(rng, convert):
    M = np.round(symmetric(rng, 12))
    check_contract(dense(convert(M)), M)


def test_hermitian(rng):
    A = rng.normal(size=(10, 10)) + 1j * rng.normal(size=(10, 10))
    M = A + A.conj().T
    check_contract(dense(np.asfortranarray(M)), M.astype(np.clongdouble))
    with pytest.raises(ValueError, match="not Hermitian"):
        dense(A + A.T)


@pytest.mark.parametrize("length", [1, 8, 40, 149, 299])
def test_lists_are_the_largest_entries(rng, length):
    noise, place = symmetric(rng, 300), np.arange(300)
    one_pile = (place[:, None] + place) % length > 0  # Its low peak makes a poor first cut.
    decades = 10.0 ** (place / 2 - 75)
    shapes = noise, np.round(noise), noise * (noise > 2), noise * one_pile, 0 * noise
    for M in (*shapes, np.outer(decades, decades), np.ones_like(noise)):
        magnitudes, lists = np.abs(M - np.diag(M.diagonal())), dense(M).neighbours(length)
        expected = np.sort(magnitudes, axis=1)[:, ::-1][:, :length]
        np.testing.assert_allclose(lists.magnitude, expected, rtol=1e-12)
        np.testing.assert_allclose(magnitudes[place[:, None], lists.index], expected, rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_rounding_asymmetry_is_averaged_and_more_is_refused(rng, unit):
    M = unit * (symmetric(rng, 70) + 1e-12 * rng.normal(size=(70, 70)))
    M[range(9), range(9)] = 0  # No diagonal entry bounds these rows.
    before = M.copy()
    check_contract(dense(M), (M.astype(np.longdouble) + M.T) / 2)
    assert np.array_equal(M, before) and M.flags.writeable
    M[3, 68] += 1e-5 * unit
    with pytest.raises(ValueError, match=r"G is not symmetric: entry \[3, 68\].*G \+ G.T"):
        dense(M, "G")


@pytest.mark.parametrize("n_roundings", [2, 6])
def test_an_array_that_differs_in_its_last_digits_is_not_copied(rng, n_roundings):
    M = np.where(np.eye(70), 1, np.cov(rng.normal(size=(70, 500))) / 4)
    M = np.triu(M) + np.triu(M, 1).T + n_roundings * np.finfo(float).eps * np.tri(70, k=-1)
    truth = (M.astype(np.longdouble) + M.T) / 2
    matrix = dense(M)
    assert np.shares_memory(matrix.store.array, M) == (n_roundings == 2)
    check_contract(matrix, truth)
    check_contract(build(4 * M, precomputed=True, scale=True).matrix, truth)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("place", [(0, 0), (69, 69), (1, 66), (66, 1)])
def test_every_place_is_checked(rng, value, word, place):
    M = symmetric(rng, 70)
    M[place] = value
    with pytest.raises(ValueError, match=f"M contains {word} in column {place[1]};"):
        dense(M)


@pytest.mark.parametrize(
    ("M", "message"),
    [(np.ones((2, 3)), "square"), (np.ones(3), "2-D"), (np.ones((0, 0)), "empty")],
)
def test_wrong_shapes(M, message):
    with pytest.raises(ValueError, match=message):
        dense(M)


def test_singular_covariance_is_accepted_but_not_trusted(rng):
    G = np.cov(rng.normal(size=(10, 20)).T)
    covariance = build(G, precomputed=True)
    assert not covariance.matrix.semidefinite and covariance.n_samples is None
    assert covariance.trace == pytest.approx(np.trace(G))


def test_precomputed_is_scaled_to_a_correlation(rng):
    X = rng.normal(size=(30, 6)) * [1e-12, 1, 0, 5, 1e12, 1]
    G = exact_covariance(X).astype(float)
    covariance = build(pd.DataFrame(G, columns=list("abcdef")), precomputed=True, scale=True)
    spread = np.sqrt(G.diagonal().astype(np.longdouble) + (G.diagonal() == 0))
    check_contract(covariance.matrix, G / np.outer(spread, spread))
    assert covariance.constant.tolist() == [False, False, True, False, False, False]
    assert covariance.names == tuple("abcdef") and covariance.trace == 5


def test_negative_variance_is_refused_beyond_rounding():
    assert build(np.diag([1, -1e-17]), precomputed=True, scale=True).constant[1]
    with pytest.raises(ValueError, match=r"negative variance in column 1.*sparse_eigenvalue"):
        build(np.diag([1e-12, -1e-14]), precomputed=True)


def test_matrix_too_large_to_hold_is_refused():
    with pytest.raises(MemoryError, match=r"needs 8\.0 TB"):
        dense(sparse.eye_array(10**6))
