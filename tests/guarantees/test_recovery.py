import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import sparsecert as sc
from sparsecert.branching._budget import Budget
from sparsecert.covariance import Matrix
from sparsecert.guarantees._sensing import Sensing
from sparsecert.guarantees._spectrum import Spectrum
from tests.covariance.conftest import force_tiles  # noqa: F401
from tests.guarantees import oracles

SUMS = ("coherence", "babel")


def verdicts(guarantee):
    return {name: condition.verdict for name, condition in guarantee.conditions.items()}


def check_intervals(guarantee, B):
    """Check every number and verdict against enumeration on B, the matrix as OMP sees it."""
    for name, (truth, threshold) in oracles.conditions(B, max(1, guarantee.k)).items():
        condition = guarantee.conditions[name]
        assert condition.threshold == pytest.approx(threshold)
        assert condition.lower - 1e-14 <= truth <= condition.upper + 1e-14
        assert condition.verdict != ("refuted" if truth < threshold else "proved")


@pytest.mark.parametrize("seed", range(36))
def test_verdicts_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    A, k, normalize = oracles.random_matrix(rng), 1 + seed % 3, seed % 2 == 0
    B = oracles.unit(A) if normalize else A
    guarantee = sc.certify_recovery(A, k, normalize=normalize)
    check_intervals(guarantee, B)
    equal_norms = np.ptp(np.linalg.norm(B, axis=0)) < 1e-9
    for name, verdict in verdicts(guarantee).items():
        assert verdict != "undecided"
        assert (verdict == "not_applicable") == (name in SUMS and not equal_norms)

    for name, order in (("sharp_rip", k + 1), ("candes", 2 * k)):
        condition = guarantee.conditions[name]
        assert oracles.delta(condition.scale * B, order) <= condition.upper + 1e-14
        top, bottom = (np.linalg.eigvalsh(B[:, S].conj().T @ B[:, S]) for S in condition.witnesses)
        assert max(map(len, condition.witnesses)) <= order
        assert condition.lower == pytest.approx((top[-1] - bottom[0]) / (top[-1] + bottom[0]))


@pytest.mark.parametrize("seed", range(20))
def test_the_largest_k_matches_enumeration(seed):
    A, normalize = oracles.random_matrix(np.random.default_rng(seed)), seed % 2 == 0
    B = oracles.unit(A) if normalize else A
    names = ["sharp_rip"] + ["babel"] * bool(np.ptp(np.linalg.norm(B, axis=0)) < 1e-9)
    truths = {k: oracles.conditions(B, k) for k in range(1, 10)}
    holds = [k for k, truth in truths.items() if any(np.less(*truth[name]) for name in names)]
    guarantee = sc.certify_recovery(A, normalize=normalize)
    assert guarantee.k == max(holds, default=0)
    assert (guarantee.guaranteed, guarantee.next_verdict) == (bool(holds), "refuted")
    check_intervals(guarantee, B)


@pytest.mark.parametrize("seed", range(12))
def test_levels_find_thresholds_close_to_the_truth_from_poor_witnesses(seed, monkeypatch):
    monkeypatch.setattr(
        "sparsecert.search._starts.start", lambda problem: problem.incumbent.offer((0,))
    )
    monkeypatch.setattr("sparsecert.search._starts.polish", lambda *_: None)
    A = oracles.random_matrix(np.random.default_rng(seed), 14)
    truth = oracles.best_delta(A, 4)
    for threshold in (truth - 1e-7, truth, truth + 1e-7):
        budget = Budget()
        spectrum = Spectrum(Sensing(A, False, budget), 4)
        assert spectrum.narrow(threshold, threshold, budget)
        assert (spectrum.upper < threshold) == (truth < threshold)
        assert (spectrum.lower >= threshold) == (truth > threshold)


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"node_limit": 1}, {"node_limit": 7}])
def test_a_limit_gives_honest_intervals(rng, limit):
    A = oracles.unit(rng.standard_normal((90, 20)))
    guarantee = sc.certify_recovery(A, 3, **limit)
    check_intervals(guarantee, A)
    reasons = [c.reason for c in guarantee.conditions.values() if c.verdict == "undecided"]
    assert reasons
    assert all(next(iter(limit)) in reason for reason in reasons)
    assert "undecided" not in verdicts(sc.certify_recovery(A, 3)).values()


@pytest.mark.parametrize("node_limit", range(5))
def test_the_largest_k_is_zero_only_if_nothing_is_guaranteed(node_limit):
    for seed in range(6):
        A = oracles.random_matrix(np.random.default_rng(seed), 7) * np.linspace(1, 1.5, 7)
        guarantee = sc.certify_recovery(A, normalize=False, node_limit=node_limit)
        assert guarantee.guaranteed == (guarantee.k > 0)


def test_a_hard_condition_does_not_starve_the_others(monkeypatch):
    narrow = Spectrum.narrow

    def endless_at_order_four(self, below, above, budget):
        if self.order != 4:
            return narrow(self, below, above, budget)
        budget.spend(budget.nodes_left)
        return False

    A = sc.datasets.gaussian_matrix(200, 60, random_state=0)
    free = sc.certify_recovery(A, 3)
    needed = min(
        limit
        for limit in 2 ** np.arange(14)
        if verdicts(sc.certify_recovery(A, 3, node_limit=limit)) == verdicts(free)
    )
    assert sc.certify_recovery(A, 3, node_limit=0).conditions["cai_zhang"].verdict == "undecided"
    monkeypatch.setattr(Spectrum, "narrow", endless_at_order_four)
    starved = sc.certify_recovery(A, 3, node_limit=4 * needed)
    for name in ("candes", "cai_zhang"):
        assert starved.conditions[name].verdict == free.conditions[name].verdict != "undecided"


@pytest.mark.parametrize("k", range(1, 7))
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_sharp_threshold_itself_is_not_proved(k, dtype):
    G = np.full((k + 1, k + 1), 1 / (k + 1))
    G[:k, :k], G[k, k] = k / (k + 1) * np.eye(k), (k + 2) / (k + 1)
    A = oracles.from_gram(G).astype(dtype)
    assert sc.rip_constant(A, k + 1).certificate.value == pytest.approx(1 / np.sqrt(k + 1))
    guarantee = sc.certify_recovery(A, k, normalize=False)
    assert not guarantee.guaranteed
    if dtype is np.float64:
        assert "within rounding" in guarantee.conditions["sharp_rip"].reason


@pytest.mark.parametrize(
    ("shift", "verdict"), [(-1e-9, "proved"), (0, "undecided"), (1e-9, "refuted")]
)
def test_coherence_at_its_threshold(shift, verdict):
    G = np.full((3, 3), 1 / 3 + shift)
    np.fill_diagonal(G, 1)
    found = verdicts(sc.certify_recovery(oracles.from_gram(G), 2))
    assert found["coherence"] == found["babel"] == verdict


def test_a_guarantee_holds_only_for_its_own_scaling():
    G = np.full((4, 4), -0.21)
    G[3, :], G[:, 3] = 0.275, 0.275
    np.fill_diagonal(G, [1.285, 1.285, 1.285, 1.13])
    A = oracles.from_gram(G)
    assert sc.rip_constant(A, 4).certificate.value == pytest.approx(0.4969, abs=5e-5)
    for normalize in (False, True):
        found = sc.omp(A, A @ [1, 1, 1, 0], 3, normalize=normalize).coef
        assert np.allclose(found, [1, 1, 1, 0]) == (not normalize)
        assert sc.certify_recovery(A, 3, normalize=normalize).guaranteed == (not normalize)


@pytest.mark.parametrize("scale", [1e-12, 3, 1e12])
def test_one_factor_on_all_of_a_changes_only_the_scale(scale):
    A = sc.datasets.partial_fourier_matrix(24, 31, random_state=0)
    plain, scaled = (sc.certify_recovery(c * A, 2, normalize=False) for c in (1, scale))
    assert verdicts(plain) == verdicts(scaled)
    assert plain.guaranteed
    assert scale * scaled.conditions["sharp_rip"].scale == pytest.approx(1)


def test_columns_normalised_in_single_precision_count_as_equal():
    A = oracles.unit(sc.datasets.gaussian_matrix(400, 30, random_state=0).astype(np.float32))
    assert sc.certify_recovery(A, 2, normalize=False).conditions["babel"].verdict == "proved"


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_matrix])
def test_zero_and_repeated_columns(rng, normalize, k, storage):
    A = oracles.unit(rng.standard_normal((200, 6)))
    A[:, 4] = -A[:, 1]
    for condition in sc.certify_recovery(storage(A), k, normalize=normalize).conditions.values():
        assert condition.verdict == "refuted"
        assert "Column 4 repeats column 1" in condition.reason
    A[:, 4] = 0
    guarantee = sc.certify_recovery(storage(A), k, normalize=normalize)
    for name, condition in guarantee.conditions.items():
        assert condition.verdict == ("not_applicable" if name in SUMS else "refuted")
        assert "Column 4 is zero" in condition.reason


def test_a_tiny_angle_is_not_called_a_repeat():
    condition = sc.certify_recovery([[1, 1], [0, 1e-9]], 1).conditions["coherence"]
    assert condition.verdict == "undecided"


def test_k_above_m(rng):
    guarantee = sc.certify_recovery(rng.standard_normal((5, 400)), 6, time_limit=0)
    assert set(verdicts(guarantee).values()) == {"refuted"}
    assert all("only 5 rows" in condition.reason for condition in guarantee.conditions.values())
    assert "does not mean that recovery fails" in repr(guarantee)


@pytest.mark.parametrize(
    ("A", "k"), [(np.eye(700), 700), ([[-2]], 1), (np.zeros((3, 3)), 0), (np.ones((1, 3)), 0)]
)
def test_the_largest_k_at_the_extremes(A, k):
    guarantee = sc.certify_recovery(A)
    assert (guarantee.k, guarantee.guaranteed) == (k, k > 0)
    assert guarantee.basis_pursuit_guaranteed == (k > 0)


@pytest.mark.parametrize("k", [3, 5, 6])
def test_orders_are_capped_at_n(rng, k):
    A = oracles.unit(np.eye(6) + 0.06 * rng.standard_normal((6, 6)))
    guarantee = sc.certify_recovery(A, k)
    check_intervals(guarantee, A)
    assert guarantee.conditions["cai_zhang"].statement == "δ₆ < 1/√2"
    assert "undecided" not in verdicts(guarantee).values()


def test_printed_bounds_are_rounded_outwards():
    above, below = (
        sc.certify_recovery(oracles.from_gram([[1, 2 / 7], [2 / 7, 1]]), k) for k in (1, 2)
    )
    assert above.conditions["coherence"].reason == "It is at most 0.2858."
    assert below.conditions["davenport_wakin"].reason == "It is at least 0.2857."


def test_printed_results_are_ascii(rng):
    A, x = rng.standard_normal((4, 6)), np.eye(6)[0]
    guarantees = [sc.certify_recovery(B, k, noise=0.1) for B, k in ((np.eye(24), 11), (A, 2))]
    others = [sc.rip_constant(A, 2), sc.certify_uniqueness(A, A @ x, x), sc.recovery_rate(A, 1)]
    for result in (*guarantees, *guarantees[1].conditions.values(), *others):
        assert repr(result).isascii()
    assert "delta12 < 1/sqrt(12)" in repr(guarantees[0])
    assert "mu1(10) + mu1(11) < 1" in repr(guarantees[0])


def test_a_dask_array_gives_the_same_answers(rng):
    import dask.array

    A = rng.standard_normal((120, 30)) * rng.uniform(1, 2, 30)
    lazy = dask.array.from_array(A, chunks=(50, 13))
    expected, found = (sc.certify_recovery(B, 2, noise=0.1) for B in (A, lazy))
    assert verdicts(found) == verdicts(expected)
    assert found.min_coefficient == pytest.approx(expected.min_coefficient)
    x = np.r_[1.0, 2.0, np.zeros(28)]
    assert sc.certify_uniqueness(lazy[:3], A[:3] @ x, x).verdict == "proved"


def test_identity_plus_hadamard_needs_no_search():
    guarantee = sc.certify_recovery(sc.datasets.identity_hadamard(1024), 5, node_limit=0)
    assert set(verdicts(guarantee).values()) == {"proved"}
    assert guarantee.conditions["davenport_wakin"].upper == pytest.approx(3 / 32)


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_gram_matrix_that_does_not_fit_gives_the_same_verdicts(rng, is_complex):
    A, limit = oracles.gaussian(rng, (200, 1500), is_complex), 16_000_000
    assert not Sensing(A, True, Budget(memory_limit=limit)).gram.in_memory
    held, tiled = (
        sc.certify_recovery(A, 1 + is_complex, memory_limit=size) for size in (None, limit)
    )
    assert verdicts(held) == verdicts(tiled)
    assert "undecided" not in verdicts(tiled).values()
    assert sc.babel(A, 3, memory_limit=limit) == pytest.approx(oracles.babel(A, 3), rel=1e-10)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("length", [1, 3])
def test_tiles_and_very_short_lists_match_enumeration(seed, length, force_tiles, monkeypatch):  # noqa: F811
    force_tiles()
    neighbours = Matrix.neighbours
    monkeypatch.setattr(Matrix, "neighbours", lambda view, _: neighbours(view, length))
    A, normalize = oracles.random_matrix(np.random.default_rng(seed), 11), seed % 2 == 0
    B = oracles.unit(A) if normalize else A
    assert not Sensing(A, normalize, Budget()).gram.in_memory
    guarantee = sc.certify_recovery(A, normalize=normalize)
    check_intervals(guarantee, B)
    assert "undecided" not in [*verdicts(guarantee).values(), guarantee.next_verdict]
    found = sc.rip_constant(A, 4, normalize=normalize).certificate
    assert (found.lower, found.upper) == pytest.approx(2 * (oracles.delta(B, 4),), rel=1e-6)
    assert sc.babel(A, 4) == pytest.approx(oracles.babel(A, 4), rel=1e-10)


def test_the_pass_neither_uses_up_the_time_limit_nor_adds_to_it(force_tiles, monkeypatch, clock):  # noqa: F811
    force_tiles()
    neighbours, clocks = Matrix.neighbours, []

    def slow_pass(view, length):
        budget = view.store._budget
        with budget.paused():
            clock.now += 0 if clocks else 1000
        clocks.append(budget)
        return neighbours(view, length)

    monkeypatch.setattr(Matrix, "neighbours", slow_pass)
    guarantee = sc.certify_recovery(sc.datasets.gaussian_matrix(90, 100, random_state=0))
    assert guarantee.next_verdict == "refuted"
    assert clocks[0].n_nodes > 0
    assert clocks[0].elapsed == 0


def test_the_result_is_immutable_and_picklable_and_the_input_unchanged(rng):
    A = rng.standard_normal((30, 8))
    original = A.copy()
    guarantee = sc.certify_recovery(A, 2, noise=0.1)
    assert np.array_equal(A, original)
    assert pickle.loads(pickle.dumps(guarantee)) == guarantee
    with pytest.raises(TypeError):
        guarantee.conditions["babel"] = None
    with pytest.raises(AttributeError):
        guarantee.conditions["babel"].verdict = "proved"


@pytest.mark.parametrize(
    "function", [sc.certify_recovery, sc.rip_constant, sc.restricted_strong_convexity, sc.babel]
)
@pytest.mark.parametrize(
    ("A", "k", "message"),
    [
        ([[1, np.nan], [0, 1]], 1, "A .*NaN"),
        (scipy.sparse.csr_array([[1, np.inf], [0, 1]]), 1, "A .*inf"),
        ([1, 2], 1, "A has shape"),
        (np.empty((3, 0)), 1, "A is empty"),
        (scipy.sparse.linalg.aslinearoperator(np.eye(2)), 1, "A is a linear operator"),
        (np.eye(2), -1, "k=-1"),
        (np.eye(2), 1.5, "k must be an integer"),
    ],
)
def test_bad_input(function, A, k, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(A, k)


def test_bad_options():
    with pytest.raises(ValueError, match=r"k=3.*at most 2"):
        sc.certify_recovery(np.eye(2), 3)
    with pytest.raises(ValueError, match="noise"):
        sc.certify_recovery(np.eye(2), 1, noise=-1)


def test_a_tie_with_the_threshold_ends_the_search_for_a_larger_k(monkeypatch):
    """At k = 6, four spikes and eight Hadamard columns give δ = 1/√2 exactly."""
    monkeypatch.setattr("sparsecert.search._block.explore", None)  # Calling the tree would fail.
    found = sc.certify_recovery(sc.datasets.identity_hadamard(64))
    assert (found.k, found.basis_pursuit_k) == (5, 5)
