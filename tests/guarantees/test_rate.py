import numpy as np
import pytest
import scipy.stats

import sparsecert as sc


def test_a_guaranteed_sparsity_is_always_recovered_and_still_called_no_proof():
    found = sc.recovery_rate(sc.datasets.identity_hadamard(64), 4, n_trials=100)
    assert (found.n_recovered, found.rate, found.interval[1]) == (100, 1, 1)
    assert "no proof" in repr(found)


def test_the_rate_of_a_matrix_with_one_blind_column_in_four():
    found = sc.recovery_rate(np.diag([1, 2, 0, 3]), 1, n_trials=2000)
    assert found.interval[0] < 0.75 < found.interval[1]
    exact = scipy.stats.binomtest(found.n_recovered, 2000).proportion_ci()
    assert found.interval == pytest.approx(tuple(exact))
    assert found == sc.recovery_rate(np.diag([1, 2, 0, 3]), 1, n_trials=2000)


def test_the_method_and_its_setting_are_used():
    A, calls = np.array([[10, 0.1], [0, 1]]), []

    def method(*arguments, **options):
        calls.append(options["normalize"])
        return sc.omp(*arguments, **options)

    assert sc.recovery_rate(A * [10, 1], 1, method=method, normalize=False).rate < 0.6
    assert sc.recovery_rate(A * [10, 1], 1, method=method).rate == 1
    assert calls == [False, True]


@pytest.mark.parametrize(
    "bad", [{"k": 4}, {"n_trials": 0}, {"method": "omp"}, {"random_state": -1}]
)
def test_bad_input(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        sc.recovery_rate(np.eye(3), **{"k": 1, **bad})


@pytest.mark.parametrize("method", [sc.subspace_pursuit, sc.cosamp, sc.basis_pursuit])
def test_every_method_can_be_measured(method):
    A, seed = sc.datasets.identity_hadamard(64), np.random.RandomState(0)
    assert sc.recovery_rate(A, 2, n_trials=3, method=method, random_state=seed).rate == 1
