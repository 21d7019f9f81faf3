import numpy as np
import pytest
from scipy import sparse

import sparsecert as sc
from sparsecert.inputs._arrays import as_numbers, check_finite, find_nonfinite


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "A is a NoneType; pass an array"),
        (sc.Dictionary(np.eye(2)), "A is a Dictionary; pass an array"),
        (sparse.dok_array((2, 2)), r"pass A.toarray\(\)"),
        ([[1, 2], [3]], "A is not a rectangular array"),
        ([["a", "b"]], "A has dtype"),
        (np.ma.masked_equal([[1, 2]], 2), "A has masked entries"),
        (3.0, r"A has shape \(\)"),
    ],
)
def test_what_is_no_array_is_named(value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        as_numbers(value, "A")


def test_a_late_nan_is_located():
    array = np.zeros((3000, 200))
    array[2999, 7] = np.nan
    with pytest.raises(ValueError, match=r"NaN at index \[2999, 7\]"):
        check_finite(array, "A")


@pytest.mark.parametrize("kind", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
def test_every_layout_gives_the_same_places(kind):
    array = np.zeros((900, 700))
    array[[5, 2, 899], [0, 699, 699]] = np.nan
    array[7, 3] = -np.inf
    found = {
        what: (f.first, list(f.columns), f.n_entries)
        for what, f in find_nonfinite(kind(array)).items()
    }
    assert found == {"NaN": ([2, 699], [0, 699], 3), "infinity": ([7, 3], [3], 1)}


def test_entries_that_are_not_observed_are_passed_over():
    array = np.array([[np.nan, 1.0], [2.0, np.inf]])
    assert list(find_nonfinite(array, np.array([[False], [True]]))) == ["infinity"]
