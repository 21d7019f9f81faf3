"""Each allowance for rounding, on an input where it is the only thing that keeps a bound true."""

import numpy as np
from scipy import sparse

from sparsecert.covariance import dense
from tests.covariance.oracles import blurred, build, check_contract, check_lists, exact_covariance


def test_lists_cover_the_error_of_the_entries(rng):
    truth = rng.uniform(1, 2, (9, 9))
    truth += truth.T
    check_lists(blurred(truth, 0.01).neighbours(3), truth)


def test_sparse_lists_cover_a_cancelled_product(force_tiles):
    force_tiles()
    X = np.zeros((60, 2))
    X[:3] = [[1, 1], [2.0**-30, 2.0**-30], [1, -1]]  # The sum loses its only uncancelled term.
    lists = build(sparse.csr_array(X), center=False).matrix.neighbours(1)
    assert (lists.magnitude >= 2.0**-60 / 59).all()


def test_a_column_too_small_to_square_is_all_error(rng):
    X = rng.normal(size=(20, 2)) * [1, 1e-145]
    matrix = build(X).matrix.restrict(np.array([1]))
    assert matrix.diagonal[0] == 0 < X[:, 1].var() <= matrix.error


def test_rounding_of_entries_that_dwarf_the_diagonal(rng):
    M = rng.uniform(1, 2, (8, 8)) * 1e-12 + 1 - np.eye(8)
    check_contract(dense(M), (M.astype(np.longdouble) + M.T) / 2)


def test_a_large_mean_is_shifted_away(rng):
    X = rng.normal(size=(30, 4)) + 1e8
    check_contract(build(X).matrix, exact_covariance(X))
