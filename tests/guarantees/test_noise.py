import itertools

import numpy as np
import pytest
import scipy.sparse

import sparsecert as sc
from tests.guarantees import oracles


def best_size(A, k, noise, normalize):
    """Return the better theorem's size from enumerated constants."""
    B = oracles.unit(A) if normalize else A
    least, most = oracles.sparse_range(B, k + 1)
    margin = (1 - np.sqrt(k + 1) * oracles.best_delta(B, k + 1)) * np.sqrt((most + least) / 2)
    norms = np.linalg.norm(B, axis=0)
    if np.ptp(norms) < 1e-9 * norms[0]:
        margin = max(margin, norms[0] * (1 - oracles.babel(B, k - 1) - oracles.babel(B, k)))
    unit = np.linalg.norm(A, axis=0).min() if normalize else 1
    return 2 * noise / (margin * unit) if margin > 0 else np.inf


@pytest.mark.parametrize("seed", range(16))
def test_the_size_is_near_the_theorems_and_survives_the_worst_noise(seed):
    rng = np.random.default_rng(seed)
    A, normalize = oracles.random_matrix(rng, 7) * 10.0 ** rng.integers(-9, 9), seed % 2 == 0
    k, noise = 1 + seed % 3, 0.3
    size = sc.certify_recovery(A, k, normalize=normalize, noise=noise).min_coefficient
    best = best_size(A, k, noise, normalize)
    assert best <= size <= 1.2 * best
    if np.isinf(best):
        return
    B, signals, expected = oracles.unit(A) if normalize else A, [], []
    for support in map(list, itertools.combinations(range(7), k)):
        x = np.zeros(7)
        x[support] = 1.0001 * size * rng.choice([-1, 1], k)
        clean = A @ x
        # Noise that weakens the right columns, and strengthens each wrong one in turn.
        aligned = B * np.exp(1j * np.angle(B.conj().T @ clean))
        aligned = aligned if np.iscomplexobj(A) else aligned.real
        wrong = np.delete(aligned, support, axis=1) - aligned[:, support].mean(axis=1)[:, None]
        errors = oracles.unit(np.column_stack([wrong, -clean]))
        signals += list((clean[:, None] + 0.9999 * noise * errors).T)
        expected += [x != 0] * errors.shape[1]
    found = sc.omp(A, np.transpose(signals), max_residual=noise, normalize=normalize)
    assert np.array_equal(found.coef != 0, np.transpose(expected))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_noise_of_exactly_the_stated_norm_leaves_the_promised_support(rng, dtype):
    A = sc.datasets.identity_hadamard(64).astype(dtype)
    size = sc.certify_recovery(A, 3, noise=0.1).min_coefficient
    for _ in range(20):
        support = rng.choice(128, 3, replace=False)
        away = np.linalg.qr(A[:, support].astype(float), "complete")[0][:, 3:]
        y = A[:, support] @ (size * rng.uniform(1.001, [1.002, 2, 100]))
        y += 0.1 * oracles.unit(away @ rng.standard_normal(61))
        assert set(sc.omp(A, y.astype(dtype), max_residual=0.1).support) == set(support)


def test_the_factor_two_is_needed():
    A = scipy.sparse.diags_array([4.0, 0.5, 2.0])
    assert sc.certify_recovery(A, 2, noise=0.1).min_coefficient == pytest.approx(0.4)
    assert sc.omp(A, [0, 0.5 * 0.399 - 0.1, 0], max_residual=0.1).n_selected == 0


def test_without_noise_or_without_a_guarantee():
    assert sc.certify_recovery(np.eye(3), 2).min_coefficient is None
    assert sc.certify_recovery(np.eye(3), 2, noise=0).min_coefficient == 0
    assert sc.certify_recovery(np.ones((3, 3)), noise=0).min_coefficient == np.inf
