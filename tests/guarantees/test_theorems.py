"""The theorems themselves. Numbers refer to Caramanis and Sanghavi's lecture notes on OMP."""

import itertools

import numpy as np
import pytest

import sparsecert as sc
from tests.guarantees import oracles

SEEDS = range(8)


def nearly_tight_frame(seed, n=14):
    rng = np.random.default_rng(seed)
    phases = np.exp(2j * np.pi * rng.random(n)) if seed % 2 else np.ones(n)
    A = np.linalg.svd(phases[None])[2][1:]
    return rng, oracles.unit(A + 0.003 * oracles.gaussian(rng, A.shape, seed % 2))


def orthogonalised(A, chosen):
    return A - A[:, chosen] @ np.linalg.pinv(A[:, chosen]) @ A


def every_support(n, k, patterns):
    supports = list(itertools.combinations(range(n), k))
    X = np.zeros((n, len(supports), len(patterns)), np.asarray(patterns).dtype)
    for place, support in enumerate(supports):
        X[list(support), place] = np.transpose(patterns)
    return X.reshape(n, -1)


@pytest.mark.parametrize(("seed", "n", "k"), [(0, 14, 2), (1, 14, 2), (2, 16, 3), (3, 16, 3)])
@pytest.mark.parametrize("normalize", [False, True])
def test_theorem_21_1_omp_recovers_every_support_in_k_steps(seed, n, k, normalize):
    rng, A = nearly_tight_frame(seed, n)
    A = A * (rng.uniform(0.1, 10, n) if normalize else 7)
    guarantee = sc.certify_recovery(A, k, normalize=normalize)
    assert guarantee.conditions["davenport_wakin"].verdict == "proved"
    steps = np.arange(k)
    X = every_support(n, k, [np.ones(k), (-1.0) ** steps, 0.1**steps])
    found = sc.omp(A, A @ X, normalize=normalize)
    assert (found.n_selected == k).all()
    np.testing.assert_allclose(found.coef, X, atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_omp_recovers_every_support_at_the_largest_proved_k(seed):
    A, normalize = oracles.random_matrix(np.random.default_rng(seed)), seed % 2 == 0
    k = sc.certify_recovery(A, normalize=normalize).k
    if k == 0:
        assert oracles.best_delta(oracles.unit(A) if normalize else A, 2) > 1 / np.sqrt(2)
        return
    X = every_support(9, k, list(itertools.product([-1.0, 1.0], repeat=k)))
    np.testing.assert_allclose(sc.omp(A, A @ X, k, normalize=normalize).coef, X, atol=1e-10)


@pytest.mark.parametrize("seed", [0, 1])
def test_basis_pursuit_recovers_where_it_is_guaranteed(seed):
    _, A = nearly_tight_frame(seed, 6)
    assert sc.certify_recovery(A, 2).basis_pursuit_guaranteed
    X = every_support(6, 2, [[1.0, -1.0], [1.0, 0.1]])
    np.testing.assert_allclose(sc.basis_pursuit(A, A @ X).coef, X, atol=1e-4)


def test_coherence_and_babel_alone_guarantee_basis_pursuit():
    A = np.array([[1, 0, 0.8], [0, 1, 0.6]])
    guarantee = sc.certify_recovery(A, 1)
    proved = {name for name, c in guarantee.conditions.items() if c.verdict == "proved"}
    assert proved == {"coherence", "babel", "null_space"}
    assert guarantee.basis_pursuit_guaranteed
    assert guarantee.conditions["babel"].method == "omp"
    np.testing.assert_allclose(sc.basis_pursuit(A, A).coef, np.eye(3), atol=1e-6)


def test_coherence_says_nothing_of_basis_pursuit_on_columns_of_unequal_length():
    A = np.array([[1, 0, 8.0], [0, 1, 6]])
    assert not sc.certify_recovery(A, 1, normalize=False).basis_pursuit_guaranteed
    assert sc.basis_pursuit(A, A[:, 0], normalize=False).support.tolist() == [1, 2]


def test_the_isometry_conditions_for_omp_do_not_guarantee_basis_pursuit():
    guarantee = sc.certify_recovery(sc.datasets.identity_hadamard(64), 5)
    assert guarantee.conditions["sharp_rip"].methods == ("omp",)
    assert guarantee.conditions["cai_zhang"].methods == ("basis_pursuit",)


@pytest.mark.parametrize("seed", SEEDS)
def test_equation_21_4_omp_matches_against_orthogonalised_columns(seed):
    rng = np.random.default_rng(seed)
    A, y = oracles.gaussian(rng, (10, 20), seed % 2), oracles.gaussian(rng, 10, seed % 2)
    order = sc.omp(A, y, 6, normalize=False).support
    for step in range(1, 6):
        h = orthogonalised(A, order[:step]).conj().T @ y
        residual = y - A @ sc.omp(A, y, step, normalize=False).coef
        np.testing.assert_allclose(A.conj().T @ residual, h, atol=1e-10)
        assert np.abs(h).argmax() == order[step]


@pytest.mark.parametrize("seed", SEEDS)
def test_lemma_21_2_orthogonalised_columns_inherit_the_isometry(seed):
    rng, A = nearly_tight_frame(seed)
    delta = sc.rip_constant(A, 5).certificate.upper
    for size in range(1, 5):
        chosen = rng.choice(14, size, replace=False)
        least, most = oracles.sparse_range(
            np.delete(orthogonalised(A, chosen), chosen, 1), 5 - size
        )
        assert 1 - delta / (1 - delta) <= least <= most <= 1 + delta


@pytest.mark.parametrize("seed", SEEDS)
def test_lemmas_21_3_to_21_5_correlations_follow_the_coefficients(seed):
    rng, A = nearly_tight_frame(seed)
    delta, n_peaked, n_certain = sc.rip_constant(A, 5).certificate.upper, 0, 0
    for _ in range(50):
        chosen, support, others = np.split(rng.permutation(14), [rng.integers(1, 4), 4])
        x = np.zeros(14, A.dtype)
        x[support] = oracles.gaussian(rng, len(support), seed % 2)
        projected = orthogonalised(A, chosen)
        h, error = projected.conj().T @ projected @ x, delta / (1 - delta) * np.linalg.norm(x)
        assert np.abs(h - x)[[*support, *others]].max() <= error
        if np.abs(x).max() > 2 * error:
            n_peaked += 1
            assert np.abs(h).argmax() in support
        # The lemmas together: the step that OMP itself takes from here is a right one.
        if delta < 1 / (1 + 2 * np.sqrt(len(support))):
            n_certain += 1
            rest = np.delete(np.arange(14), chosen)
            step = sc.omp(projected[:, rest], projected @ x, 1, normalize=False).support[0]
            assert rest[step] in support
    assert n_peaked > 5 and n_certain > 5
