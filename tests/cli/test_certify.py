import numpy as np
import pytest

import sparsecert as sc

BASIS_PURSUIT = ("basis_pursuit_k", "basis_pursuit_fails_at")


@pytest.fixture
def A():
    matrix = sc.datasets.identity_hadamard(16)  # Its coherence is 1/4.
    np.savetxt("A.csv", matrix, delimiter=",")
    return matrix


def test_json(run, A):
    document = run("certify A.csv -k 2 --json").json
    assert list(document) == ["k", "guaranteed", *BASIS_PURSUIT, "conditions"]
    assert (document["k"], document["guaranteed"], len(document["conditions"])) == (2, True, 7)
    coherence = document["conditions"]["coherence"]
    assert list(coherence) == ["verdict", "lower", "upper", "threshold"]
    assert coherence["lower"] <= 0.25 <= coherence["upper"] < coherence["threshold"] == 1 / 3
    assert run("certify A.csv --json").json["k"] == sc.certify_recovery(A).k


def test_words_on_a_refutation_and_a_measured_rate(run, A):
    out = run("certify A.csv -k 6").out
    assert "Guaranteed" not in out and "refuted condition does not mean that recovery fails" in out
    assert "--trials 1000" in out
    rate = sc.recovery_rate(A, 6, n_trials=40, random_state=3)
    out = run("certify A.csv -k 6 --trials 40 --seed 3").out
    assert f"no proof: OMP recovered {rate.n_recovered} of 40" in out
    measured = run("certify A.csv -k 6 --trials 40 --seed 3 --json").json["measured_rate"]
    assert measured["n_recovered"] == rate.n_recovered


def test_each_method_gets_its_largest_k(run):
    np.save("G.npy", G := sc.datasets.gaussian_matrix(96, 128, random_state=0))
    found, document = sc.certify_recovery(G), run("certify G.npy --json").json
    assert [document[key] for key in BASIS_PURSUIT] == [6, found.basis_pursuit_fails_at]
    out = run("certify G.npy").out
    assert f"OMP recovers every signal with at most {found.k} non-zeros" in out
    assert "basis pursuit recovers every signal with at most 6 non-zeros" in out
    assert f"can miss some signal with {found.basis_pursuit_fails_at} non-zeros" in out
    assert "at most 8 non-zeros. It is proved for 6." in run("certify G.npy -k 8").out


def test_noise(run, A):
    least = sc.certify_recovery(A, 2, noise=0.1).min_coefficient
    assert run("certify A.csv -k 2 --noise 0.1 --json").json["min_coefficient"] == least
    printed = float(run("certify A.csv -k 2 --noise 0.1").out.split("exceeds ")[1].split()[0])
    assert least <= printed <= least * 1.001
    assert run("certify A.csv -k 6 --noise 0.1 --json").json["min_coefficient"] is None


def test_a_repeated_column_proves_nothing_and_says_why(run, A):
    np.save("A.npy", np.column_stack([A, A[:, 3]]))
    document = run("certify A.npy --json").json
    assert (document["k"], document["guaranteed"]) == (0, False)
    assert "Column 32 repeats column 3" in run("certify A.npy").out


def test_unequal_norms_without_normalising(run, A):
    np.save("A.npy", A * np.arange(1, 33))
    assert run("certify A.npy -k 2 --json").json["guaranteed"]
    assert not run("certify A.npy -k 2 --json --no-normalize").json["guaranteed"]


def test_bad_input_is_one_line(run, A):
    assert "-k 0" in run("certify A.csv -k 0").error
    assert "--noise" in run("certify A.csv --noise -1").error
    A[2, 4] = np.nan
    np.save("A.npy", A)
    assert "column 5, first in row 3" in run("certify A.npy").error


def test_a_tie_with_the_threshold_is_not_blamed_on_the_time_limit(run):
    np.save("H.npy", sc.datasets.identity_hadamard(16))  # δ₄ = 1/√4 exactly.
    out = run("certify H.npy").out
    assert "undecided; -k 3 says why" in out and "--time-limit" not in out
    assert "within rounding" in run("certify H.npy -k 3").out
