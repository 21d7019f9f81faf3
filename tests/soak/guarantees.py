"""The isometry constants, the recovery conditions, the size under noise, and uniqueness."""

import numpy as np

import sparsecert as sc
from tests.guarantees import oracles
from tests.soak import exact

SLIP = 1e-17  # The oracle's own rounding.


def _awkward(rng):
    """A matrix of any scale and precision, perhaps with ties or a faulty column."""
    A = oracles.random_matrix(rng, int(rng.integers(5, 9)))
    fault = rng.integers(10)
    if fault == 0:
        A = sc.datasets.identity_hadamard(4)
    elif fault == 1:
        A[:, 0] = rng.choice([0, -1, 2]) * A[:, 1]
    elif fault == 2:
        A[:, 0] = A[:, 1] + 10.0 ** rng.integers(-12, -2) * A[:, 0]
    elif fault == 3:
        A[:, 0] *= 10.0 ** rng.integers(-7, 8)
    A = A * rng.choice([1, 1, 1e-9, 1e9])
    return A.astype(np.complex64 if A.dtype.kind == "c" else np.float32) if fault == 4 else A


def _limits(rng):
    return {"node_limit": rng.choice([None, None, 0, 1, 5]), "n_threads": 1}


def check_constants(rng):
    A, k, normalize = _awkward(rng), int(rng.integers(1, 6)), rng.random() < 0.5
    least, most = oracles.wide_range(oracles.wide_gram(A, normalize), k)
    function, truth, sign = [
        (sc.rip_constant, max(most - 1, 1 - least), 1),
        (sc.restricted_strong_convexity, least, -1),
    ][rng.integers(2)]
    certificate = function(A, k, normalize=normalize, **_limits(rng)).certificate
    noise = 1e-12 * max(most, sign)
    assert sign * (certificate.bound - truth) >= -SLIP * most
    assert sign * (certificate.value - truth) <= noise
    assert certificate.status != "optimal" or abs(certificate.value - truth) <= 1e-6 * truth + noise


def check_conditions(rng):
    A, normalize = _awkward(rng), rng.random() < 0.6
    found = sc.certify_recovery(A, rng.choice([None, 1, 2, 3]), normalize=normalize, **_limits(rng))
    k, cosines = max(found.k, 1), oracles.wide_gram(A, True)
    G = cosines if normalize else oracles.wide_gram(A)
    ranges = (oracles.wide_range(G, order) for order in (k + 1, 2 * k))
    above, double = ((most - least) / (most + least) for least, most in ranges)
    truths = {
        "davenport_wakin": above,
        "sharp_rip": above,
        "candes": double,
        "cai_zhang": double,
        "coherence": oracles.wide_babel(cosines, 1),
        "babel": oracles.wide_babel(cosines, k - 1) + oracles.wide_babel(cosines, k),
    }
    for name, truth in truths.items():
        condition = found.conditions[name]
        assert condition.lower <= truth + SLIP and truth - SLIP <= condition.upper
        assert condition.verdict != "proved" or truth < condition.threshold
        assert condition.verdict != "refuted" or truth + SLIP >= condition.threshold
    assert abs(sc.babel(A, k) - oracles.wide_babel(cosines, k)) < 1e-10


def check_null_space(rng):
    n, is_complex, normalize = int(rng.integers(5, 11)), rng.random() < 0.3, rng.random() < 0.5
    A = oracles.gaussian(rng, (n - rng.integers(1, 4), n), is_complex)
    if rng.random() < 0.5:  # Flat null vectors give the property at several sparsities.
        null = np.sign(rng.standard_normal((n - len(A), n))) + 0.05 * A[: n - len(A)].sum(axis=0)
        A = np.linalg.svd(null + 0.01 * rng.standard_normal(null.shape))[2][len(null) :]
    A = A * rng.choice([1, 1.2, 10]) ** rng.uniform(-1, 1, n) * rng.choice([1, 1e-9, 1e9])
    B = oracles.unit(A) if normalize else A
    truth, is_exact = oracles.null_shares(B), not is_complex or len(A) == n - 1
    A = np.vstack([A, A[:1]]) if not normalize and rng.random() < 0.2 else A
    k = rng.choice([None, None, 1, 2, 3])
    found = sc.certify_recovery(A, k, normalize=normalize, **_limits(rng))
    condition, share = found.conditions["null_space"], truth[max(found.k, 1)]
    assert share <= condition.upper + 1e-12 and truth[found.basis_pursuit_k] < 0.5
    assert not is_exact or condition.lower <= share + 1e-12
    if fails_at := found.basis_pursuit_fails_at:
        z = found.null_vector
        sizes = np.sort(np.abs(z) * (np.linalg.norm(A, axis=0) if normalize else 1))
        assert (np.abs(A @ z) <= 1e-10 * np.abs(A) @ np.abs(z)).all()
        assert sizes[-fails_at:].sum() >= (0.5 - 1e-12) * sizes.sum()


def check_promised_support(rng):
    """Noise of the full norm, aimed at a wrong column and against the signal."""
    A, normalize = oracles.random_matrix(rng, 7) * 10.0 ** rng.integers(-9, 9), rng.random() < 0.6
    found = sc.certify_recovery(A, normalize=normalize, noise=1.0, **_limits(rng))
    if not found.guaranteed:
        return
    support = rng.choice(7, rng.integers(1, found.k + 1), replace=False)
    assert sc.exact_recovery_coefficient(A, support, normalize=normalize) > 0
    clean = A[:, support] @ (1.000001 * found.min_coefficient * rng.choice([-1, 1], len(support)))
    aims = np.hstack([oracles.unit(A), -oracles.unit(A)]) - 0.9 * oracles.unit(clean)[:, None]
    Y = clean[:, None] + oracles.unit(aims)
    for chosen in sc.omp(A, Y, max_residual=1.0, normalize=normalize).support:
        assert set(chosen) == set(support)


def check_uniqueness(rng):
    """Small integers make rivals common, and their residuals zero or far from it."""
    m, n = int(rng.integers(2, 7)), int(rng.integers(4, 9))
    A = rng.integers(-2, 3, (m, n)) + (
        1j * rng.integers(-1, 2, (m, n)) if rng.random() < 0.3 else 0
    )
    support = np.sort(rng.choice(n, rng.integers(1, 5), replace=False))
    x, k, lengths = np.zeros(n), len(support), 2.0 ** rng.integers(-20, 20, n)
    x[support] = rng.choice([-2, -1, 1, 2], k)
    y, supports = A @ x, exact.subsets(range(n), k)
    fits = supports[exact.residuals(A, y, supports, dependent=1e-12) < 1e-20]
    unique = len(fits) == 1 and np.linalg.matrix_rank(A[:, support]) == k
    found = sc.certify_uniqueness(A * lengths, y, x / lengths, **_limits(rng))
    assert found.verdict in ("undecided", "proved" if unique else "refuted")
    if found.rival is not None:
        assert np.count_nonzero(found.rival) <= k
        assert np.allclose(A @ (found.rival * lengths), y)
        assert not np.allclose(found.rival * lengths, x)
