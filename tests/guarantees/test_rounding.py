"""Each allowance for rounding, against higher precision or entries that are as wrong as allowed.

Equal inner products make the bounds tight, so that nothing but the allowance keeps them true.
"""

import itertools

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.guarantees import _sensing
from sparsecert.guarantees._conditions import Evidence, rules
from sparsecert.guarantees._sensing import Groups, RowSum, orthogonal_groups
from sparsecert.guarantees._spectrum import Spectrum
from tests.guarantees import oracles
from tests.soak.exact import WIDE

N = 10


@pytest.fixture(params=[0.0, 1e-6], ids=["exact", "blurred"])
def cases(request, monkeypatch, rng):
    """Yield true Gram matrices, each with a `Sensing` whose entries are off by the error."""

    def generate(error):
        for on, off in 3 * list(itertools.product([-error, error], repeat=2)):
            cosine, eye = rng.uniform(-0.1, 0.1), np.eye(N)
            G = rng.uniform(1, 2) * (eye + cosine * (1 - eye))
            stored = oracles.with_error(G + on * eye + off * (1 - eye), 1.000001 * error)
            monkeypatch.setattr(_sensing, "gram", lambda *_, stored=stored, **__: stored)
            yield G.astype(WIDE), _sensing.Sensing(oracles.from_gram(G), False, Budget())

    return generate(request.param)


def true_range(G, order):
    ends = G[0, 0] + (order - 1) * G[0, 1], G[0, 0] - G[0, 1] * (order > 1)
    return min(ends), max(ends)


def test_row_sums(cases):
    for G, sensing in cases:
        for count in (1, 7):
            truth = count * abs(G[0, 1])
            assert sensing.row_sum(count).lower <= truth <= sensing.row_sum(count).upper


def test_row_sums_at_unit_norm(cases, monkeypatch):
    for G, sensing in cases:
        total = float(abs(G[0, 1]))
        exact = RowSum(total, total, total, np.arange(2))
        monkeypatch.setattr(sensing, "row_sum", lambda _, exact=exact: exact)
        found = Evidence(sensing).judge_sums(rules(1, N)["coherence"])
        assert found.lower <= total / G[0, 0] <= found.upper


def test_the_radius_and_the_whole_spectrum(cases):
    for G, sensing in cases:
        centre = WIDE(sensing.gram.diagonal[0])
        for order in (1, 2, 6):
            assert max(abs(end - centre) for end in true_range(G, order)) <= sensing.radius(order)
        (low, high), (least, most) = sensing.eigenvalue_range, true_range(G, N)
        assert low <= least and most <= high


def test_witnesses_and_the_isometry_interval(cases):
    for G, sensing in cases:
        spectrum, (least, most) = Spectrum(sensing, 6), true_range(G, 6)
        assert spectrum.top.value - spectrum.top.rounding <= most <= spectrum.top.bound
        assert spectrum.lower <= (most - least) / (most + least) <= spectrum.upper


def test_the_last_operations_round_outwards(rng):
    spectrum = Spectrum(_sensing.Sensing(np.eye(3), False, Budget()), 2)
    spectrum.top.rounding = spectrum.bottom.rounding = 0.0
    for least, most, across in rng.uniform([0.5, 1, 0], [1, 2, 1], (30, 3)):
        spectrum.top.value = spectrum.top.bound = most
        spectrum.bottom.value = spectrum.bottom.bound = -least
        assert spectrum.lower <= (WIDE(most) - least) / (WIDE(most) + least) <= spectrum.upper
        assert Groups(2, 0.0, across).radius(5) >= across * np.sqrt(WIDE(6))
        margin = 1 - np.sqrt(WIDE(3)) * (across / 2)
        assert Evidence.isometry_margin(2, across / 2, 1.0) <= margin
        A = rng.standard_normal((9, 2))
        assert _sensing.smallest_column_norm(A) ** 2 <= oracles.wide_gram(A).diagonal().min()


def test_the_size_under_noise_rounds_up(rng, monkeypatch):
    evidence = Evidence(_sensing.Sensing(np.ones((2, 2)), False, Budget()))
    for margin in rng.uniform(0.1, 1, 20):
        monkeypatch.setattr(evidence, "babel_margin", lambda *_, margin=margin: margin)
        assert evidence.min_coefficient(1, 1.0) >= 2 / WIDE(margin)


def test_a_square_matrix_is_not_taken_for_singular():
    assert Spectrum(_sensing.Sensing(np.eye(3), False, Budget()), 3).lower == 0


def test_the_constant_of_a_tiny_matrix_allows_for_adding_one(rng):
    for size in rng.uniform(1e-4, 1e-3, 12):
        assert sc.rip_constant([[size]], 1).certificate.bound >= 1 - WIDE(size) ** 2


def test_groups_allow_for_the_error_and_for_small_inner_products():
    G = np.eye(4) + np.kron([[3e-6, 0.2], [0.2, 3e-6]], np.ones((2, 2))) * (1 - np.eye(4))
    groups = orthogonal_groups(oracles.with_error(G - 1e-6 * (1 - np.eye(4)), 1.000001e-6))
    assert groups.radius(4) >= oracles.wide_range(G, 4)[1] - 1
    assert groups.across >= 0.2 and groups.within >= 3e-6


def test_single_precision_proves_nothing_within_its_own_rounding():
    A = oracles.from_gram(np.eye(3) + (1 / 3 - 1e-7) * (1 - np.eye(3))).astype(np.float32)
    assert sc.certify_recovery(A.astype(float), 2).conditions["coherence"].verdict == "proved"
    assert sc.certify_recovery(A, 2).conditions["coherence"].verdict == "undecided"


@pytest.mark.parametrize(("slip", "misfit"), [(1e-4, 1e-4), (2e-7, 0.0)])
def test_a_rival_within_the_error_in_y_is_not_ruled_out(slip, misfit):
    A = np.eye(4, dtype=np.float32)
    A[:, 3] = 1, 1, -1, slip  # The last two columns add up to y, but for its misfit or rounding.
    assert sc.certify_uniqueness(A, [1, 1, 0, misfit], [1, 1, 0, 0]).verdict == "refuted"
