import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparsecert.branching._budget import Budget
from sparsecert.covariance import gram, project_out
from tests.covariance.oracles import build, check_contract, exact_covariance, mixed_data

KINDS = {
    "array": np.asarray,
    "table": pd.DataFrame,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
}


@pytest.fixture(params=["formed", "tiled"])
def path(request, force_tiles):
    force_tiles(form=request.param == "formed")
    return request.param


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("center", "scale"), [(True, False), (True, True), (False, True)])
def test_contract(rng, path, kind, center, scale):
    X = mixed_data(rng)
    given = KINDS[kind](X.copy())
    covariance = build(given, center=center, scale=scale)
    truth = exact_covariance(X, center, scale)
    check_contract(covariance.matrix, truth)
    assert covariance.matrix.in_memory == (path == "formed")
    assert covariance.trace == pytest.approx(float(np.trace(truth)))
    assert np.flatnonzero(covariance.constant).tolist() == [2, 5][: scale * (1 + center)]
    Z = (X - covariance.mean) / covariance.scale
    np.testing.assert_allclose(Z.T @ Z / (len(X) - 1), truth.astype(float), atol=1e-6)
    assert np.array_equal(given.toarray() if sparse.issparse(given) else given, X)


@pytest.mark.parametrize("kind", ["array", "csr", "csc"])
def test_chosen_rows(rng, path, kind):
    X, rows = mixed_data(rng), np.flatnonzero(rng.random(150) < 0.8)
    X[np.setdiff1d(np.arange(150), rows)[0], 0] = np.nan
    covariance = build(KINDS[kind](X), rows=rows)
    check_contract(covariance.matrix, exact_covariance(X[rows]))
    assert covariance.n_samples == len(rows)


@pytest.mark.parametrize("kind", ["array", "csr"])
@pytest.mark.parametrize("mean", [1e8, -1e15])
def test_large_means_cost_no_digits(rng, path, kind, mean):
    X = rng.normal(size=(90, 12)) + mean
    X[:, 3] = mean
    X[0, 3] = np.nextafter(mean, 0)
    check_contract(build(KINDS[kind](X), scale=True).matrix, exact_covariance(X, scale=True))


@pytest.mark.parametrize("kind", ["array", "csr"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.int64, np.float32])
def test_narrow_types_do_not_overflow(rng, path, kind, dtype):
    X = (rng.integers(0, 2**31, size=(80, 10)) * (rng.random((80, 10)) < 0.4)).astype(dtype)
    check_contract(build(KINDS[kind](X)).matrix, exact_covariance(X))


@pytest.mark.parametrize("giant", [1e5, 1e12])
@pytest.mark.parametrize("precomputed", [False, True])
def test_a_giant_variable_does_not_blur_the_others(rng, path, giant, precomputed):
    X = rng.normal(size=(50, 12)) * [*[1] * 11, giant]
    truth, others = exact_covariance(X), np.arange(11)
    if precomputed:
        X = truth.astype(float) * (1 + 1e-15 * rng.normal(size=(12, 12)))
        truth = (X.astype(np.longdouble) + X.T) / 2
    matrix = build(X, precomputed=precomputed).matrix
    matrix.neighbours(12)
    for whole in (matrix, project_out(matrix, np.eye(12)[11])):
        part = whole.restrict(others)
        check_contract(part, truth[:11, :11])
        assert part.neighbours(11).magnitude.max() < 1


def test_entries_stored_twice_are_added(path):
    X = sparse.csr_array(([1.0, 2, 5, 1], [1, 1, 0, 0], [0, 3, 3, 4, 4]), shape=(4, 2))
    check_contract(build(X).matrix, exact_covariance([[5, 3], [0, 0], [1, 0], [0, 0]]))
    assert X.nnz == 4


def test_memory_map(rng, path, tmp_path):
    X = mixed_data(rng)
    np.save(tmp_path / "X.npy", X)
    check_contract(build(np.load(tmp_path / "X.npy", mmap_mode="r")).matrix, exact_covariance(X))


@pytest.mark.parametrize("value", [0.1, 1e8 + 0.1, 1e-200, 1e100])
def test_constant_columns_are_exactly_zero(rng, path, value):
    X = rng.normal(size=(333, 4))
    X[:, 1] = value
    covariance = build(X, scale=True)
    assert covariance.constant.tolist() == [False, True, False, False]
    assert not covariance.matrix.rows(np.array([1])).any()
    assert covariance.mean[1] == value and covariance.scale[1] == 1


@pytest.mark.parametrize("kind", ["array", "csr"])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("imaginary", [0, 1j])
def test_gram(rng, path, kind, normalize, imaginary):
    A = (rng.normal(size=(70, 16)) + imaginary * rng.normal(size=(70, 16))) * (
        rng.random((70, 16)) < np.linspace(0, 0.4, 16)
    )
    exact = A.astype(np.clongdouble)
    norms = np.sqrt((np.abs(exact) ** 2).sum(axis=0))
    exact /= np.where((norms > 0) & normalize, norms, 1)
    matrix = gram(KINDS[kind](A), normalize=normalize, budget=Budget())
    check_contract(matrix, exact.conj().T @ exact)
    assert matrix.diagonal[0] == 0


@pytest.mark.parametrize("kind", ["array", "csr"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_missing_values_name_their_columns(rng, path, kind, value, word):
    X = mixed_data(rng)
    X[149, 22] = X[0, 3] = value
    with pytest.raises(ValueError, match=f"X contains {word} in columns 3, 22; drop .* fill"):
        build(KINDS[kind](X))


def test_tables():
    table = pd.DataFrame(
        {"age": pd.array([1, 2, 4], "Int64"), "ill": [True, False, True], "dask": [0.5, 1, 3]}
    )
    for given in (table, table.astype(object)):
        covariance = build(given)
        assert covariance.names == ("age", "ill", "dask")
        check_contract(covariance.matrix, exact_covariance(table.to_numpy(float)))
    with pytest.raises(ValueError, match=r"other than numbers in columns 'town', 'day'; drop"):
        build(table.assign(town=["a", "b", "c"], day=pd.Timestamp(0)))
    table.loc[1, "age"] = pd.NA
    with pytest.raises(ValueError, match="NaN in column 'age'"):
        build(table)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((1, 3)), "1 sample"),
        (np.ones(3), "2-D"),
        (sparse.csr_array((0, 3)), "empty"),
        (pd.DataFrame(), "empty"),
        (sparse.csr_array(np.eye(2) * 1j), "complex"),
        (np.full((3, 8), np.nan), "columns 0, 1, 2, 3, 4 and 3 more"),
        (np.eye(3) * 1e200, "too large to square"),
        (np.eye(3) * 1e-200, "too small to square"),
    ],
)
def test_bad_input(X, message):
    with pytest.raises(ValueError, match=message):
        build(X)


def test_a_vanishing_column_matters_only_when_scaled(rng, path):
    X = rng.normal(size=(20, 3)) * [1, 1e-200, 1]
    check_contract(build(X).matrix, exact_covariance(X))
    with pytest.raises(ValueError, match="too small to square in double precision in column 1"):
        build(X, scale=True)
