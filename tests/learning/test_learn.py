import pickle
import tracemalloc

import dask.array
import numpy as np
import pytest
import scipy.sparse

import sparsecert as sc
from sparsecert.learning import _batches, _online
from sparsecert.learning._stagewise import stagewise_codes
from tests.guarantees.oracles import gaussian, unit


def planted(rng, m=12, n=16, k=2, n_signals=600, is_complex=False):
    A = unit(gaussian(rng, (m, n), is_complex))
    return A, sc.datasets.sparse_signals(A, k, n_signals, random_state=rng)[0]


def share_found(A, atoms):
    return np.mean(np.abs(A.conj().T @ atoms).max(axis=1) > 0.99)


def learn(Y, n_atoms=16, n_nonzero=2, **options):
    return sc.learn_dictionary(Y, n_atoms, n_nonzero, **{"random_state": 0, **options})


@pytest.mark.parametrize("limits", [(3, None), (None, 0.17)])  # That is the norm of the noise.
def test_a_planted_dictionary_is_found_under_noise(rng, limits):
    A, Y = planted(rng, 20, 50, 3, 1500)
    noisy = Y + 0.1 * Y.std() * rng.standard_normal(Y.shape)
    found = learn(noisy, 50, limits[0], max_residual=limits[1])
    assert share_found(A, found.atoms) >= 0.9
    np.testing.assert_allclose(np.linalg.norm(found.atoms, axis=0), 1)
    assert (len(found.history), found.stop) == (80, "max_iter")
    assert found.history[-1] < 0.5 * found.history[0]


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("limits", [{}, {"n_nonzero": None, "max_residual": 0.3}])
def test_mini_batches_find_it_by_either_limit(rng, dtype, limits):
    A, Y = planted(rng, 20, 24, n_signals=3000, is_complex=dtype is np.complex128)
    found = learn(Y.astype(dtype), 24, batch_size=256, max_iter=80, **limits)
    assert found.atoms.dtype == dtype
    assert share_found(A, found.atoms) >= 0.9


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_round_is_the_textbook_one(rng, is_complex):
    Y, start = (gaussian(rng, (8, n), is_complex) for n in (300, 10))
    D = unit(start)
    C = sc.omp(D, Y, 2).coef
    for j in range(10):
        D[:, j] = unit((Y - D @ C + np.outer(D[:, j], C[j])) @ C[j].conj())
    found = learn(Y, 10, start=start, max_iter=1)
    np.testing.assert_allclose(found.atoms, D, atol=1e-12)
    assert found.history == pytest.approx([np.mean(sc.omp(D, Y, 2).residual_norm ** 2)])


def test_under_a_residual_limit_the_objective_counts_atoms(rng):
    Y = planted(rng)[1]
    found = learn(Y, n_nonzero=None, max_residual=0.5, max_iter=5)
    assert found.history[-1] == sc.omp(found.atoms, Y, max_residual=0.55).n_selected.mean()
    assert repr(found).startswith("LearnedDictionary: 16 atoms of length 12, after 5 rounds")
    assert f"mean atoms {found.history[-1]:.4g}" in repr(found)


def test_unused_and_duplicate_atoms_are_replaced(rng):
    A, Y = planted(rng)
    A, Y = (np.vstack([each, np.zeros(each.shape[1])]) for each in (A, Y))
    start = A.copy()
    start[:, 0], start[:, 1] = np.eye(13)[12], -A[:, 2]
    after_one = learn(Y, start=start, max_iter=1).atoms
    assert sc.coherence(after_one) < 0.99 and not after_one[12].any()
    assert share_found(A, learn(Y, start=start, max_iter=30).atoms) == 1


def test_a_rare_atom_keeps_its_place(rng):
    X = np.eye(6)[:, [0] + 99 * [1, 2, 3, 4, 5]] * rng.uniform(1, 2, 496)
    seen = []
    noisy = X + 1e-3 * rng.standard_normal(X.shape)
    learn(noisy, 6, 1, start=np.eye(6), max_iter=12, callback=lambda now: seen.append(now.atoms))
    assert [share_found(np.eye(6), atoms) for atoms in seen] == 12 * [1]


def test_threads_and_storage_do_not_change_the_atoms(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(_batches, "_READ_AHEAD_BYTES", 60_000)  # Three batches.
    monkeypatch.setattr(_online, "_THREADED_WORK", 0)
    Y, options = planted(rng)[1], {"batch_size": 200, "max_iter": 7}
    np.save(tmp_path / "Y.npy", Y)
    lazy = dask.array.from_array(Y, chunks=(5, 250))
    unsized = lazy[:, dask.array.ones(600, dtype=bool, chunks=250)]
    first = learn(Y, n_threads=1, **options)
    for same in (Y, np.load(tmp_path / "Y.npy", "r"), scipy.sparse.csr_array(Y), lazy, unsized):
        np.testing.assert_array_equal(learn(same, n_threads=3, **options).atoms, first.atoms)
    assert not np.allclose(learn(Y, random_state=1, **options).atoms, first.atoms)
    assert not pickle.loads(pickle.dumps(first)).atoms.flags.writeable


@pytest.mark.parametrize(("m", "n_atoms", "n_signals"), [(64, 256, 3000), (300, 500, 40)])
def test_threads_do_not_change_the_atoms_of_larger_problems(
    rng, monkeypatch, m, n_atoms, n_signals
):
    monkeypatch.setattr(_online, "_THREADED_WORK", 0)
    Y = rng.standard_normal((m, n_signals))
    one, three = (learn(Y, n_atoms, 5, max_iter=3, n_threads=n).atoms for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_scale_of_the_signals_does_not_matter(rng, scale):
    Y = planted(rng)[1]
    np.testing.assert_allclose(*(learn(c * Y, max_iter=6).atoms for c in (1, scale)), atol=1e-9)


def test_memory_does_not_grow_with_the_signals(rng):
    peaks = []
    for n_signals in (10**4, 10**4, 10**6):  # The first may compile.
        Y = rng.integers(-9, 9, (4, n_signals), np.int8)
        tracemalloc.start()
        learn(Y, 6, max_iter=3, batch_size=500)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("Y", [np.ones((5, 1)), np.ones((5, 40)), np.ones((1, 9)), np.eye(5, 3)])
def test_too_few_different_signals_are_still_fitted(Y):
    found = learn(Y, 8, 1, max_iter=7)
    np.testing.assert_allclose(np.linalg.norm(found.atoms, axis=0), 1)
    assert found.history[-1] < 1e-20


@pytest.mark.parametrize(("scale", "limit", "remedy"), [(0, None, "not zero"), (1, 9, "lower max")])
def test_signals_that_need_no_atom_are_reported(scale, limit, remedy):
    with pytest.warns(UserWarning, match=remedy):
        found = learn(scale * np.ones((4, 9)), max_residual=limit, max_iter=2)
    np.testing.assert_allclose(np.linalg.norm(found.atoms, axis=0), 1)


def test_a_limit_or_the_callback_ends_it_early(rng, clock):
    def a_second_a_round(_):
        clock.now += 1

    Y = planted(rng)[1]
    timed = learn(Y, time_limit=2.5, callback=a_second_a_round)
    stopped = learn(Y, callback=lambda now: len(now.history) == 3)
    assert (timed.stop, stopped.stop) == ("time_limit", "stopped")
    assert len(timed.history) == len(stopped.history) == 3
    np.testing.assert_array_equal(timed.atoms, stopped.atoms)
    assert "0 rounds (time_limit)" in repr(learn(Y, time_limit=0))


WITH_NAN = np.where(np.arange(40).reshape(4, 10) == 17, np.nan, 1)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"n_nonzero": None}, "pass n_nonzero or max_residual"),
        ({"n_nonzero": 7}, "at most 6"),
        ({"n_atoms": 0}, "n_atoms=0"),
        ({"n_atoms": 10**7}, "fewer atoms"),
        ({"max_residual": -1}, "max_residual"),
        ({"max_iter": 0}, "max_iter"),
        ({"batch_size": 0.5}, "batch_size"),
        ({"Y": np.ones(4)}, "2-D"),
        ({"Y": WITH_NAN}, r"Y contains NaN at index \[1, 7\]"),
        ({"Y": dask.array.from_array(WITH_NAN)}, "Y contains NaN in signal 7"),
        ({"Y": np.full((4, 9), 1e200)}, "rescale"),
        ({"Y": np.full((4, 9), 1e-200)}, "rescale"),
        ({"start": np.ones((6, 4))}, "4 atoms of length 6; pass 6 of length 4"),
        ({"start": np.eye(4, 6)}, "Atom 4 of start is zero"),
        ({"start": np.full((4, 6), 1j)}, "start is complex"),
    ],
)
def test_bad_input(bad, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        learn(**{"Y": np.ones((4, 9)), "n_atoms": 6, **bad})


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("k", [None, 2])
def test_stagewise_codes_are_the_textbook_ones(rng, is_complex, k):
    D, Y = unit(gaussian(rng, (16, 21), is_complex)), gaussian(rng, (16, 12), is_complex)
    norms = np.linalg.norm(Y, axis=0)
    limit = 0.7 * norms.min()
    codes = stagewise_codes(D.T, Y.T, norms, k, limit).toarray()
    for y, code in zip(Y.T, codes.T, strict=True):
        x = before = np.zeros_like(code)
        while np.linalg.norm(y - D @ x) > limit and np.count_nonzero(x) <= (k or 16):
            h = D.conj().T @ (y - D @ x)
            before, x = x, x + 0.2 * h * (abs(h) == abs(h).max())
        if np.count_nonzero(x) > (k or 16):
            np.testing.assert_allclose(code, before, atol=1e-5)
        else:  # The last step ends on the limit.
            np.testing.assert_allclose(code[x == before], x[x == before], atol=1e-5)
            assert np.linalg.norm(y - D @ code) == pytest.approx(limit, rel=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_very_noisy_signals_of_any_scale_are_learnt_from_stagewise_codes(rng, dtype, monkeypatch):
    calls = []
    monkeypatch.setattr(
        _online, "stagewise_codes", lambda *given: calls.append(1) or stagewise_codes(*given)
    )
    A = unit(gaussian(rng, (20, 24), dtype is np.complex128))
    Y = sc.datasets.sparse_signals(A, 2, 1000, noise=0.5, random_state=rng)[0]
    found = learn((1e30 * Y).astype(dtype), 24, None, max_residual=0.5e30, max_iter=40)
    assert share_found(A, found.atoms) >= 0.9 and len(calls) == 41
