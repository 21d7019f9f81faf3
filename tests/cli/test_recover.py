import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose

import sparsecert as sc
from sparsecert.cli.commands._recover import print_recovery
from sparsecert.cli.files._load import load
from sparsecert.cli.files._table import Reading


def dense(result, n=40):
    """The coefficients in the JSON, a column for each signal."""
    signals = result.json["signals"]
    coef = np.zeros((n, len(signals)), dtype=complex)
    for i, signal in enumerate(signals):
        values = [complex(*np.atleast_1d(value)) for value in signal["coef"]]
        coef[signal["support"], i] = values
    return coef.squeeze()


def test_json_and_text(run, system):
    (signal,) = run("recover A.npy y.npy -k 5 --json").json["signals"]
    assert list(signal) == ["support", "coef", "residual_norm", "stop"]
    assert (sorted(signal["support"]), signal["stop"]) == ([3, 17, 30], "exact_fit")
    lines = [line.split() for line in run("recover A.npy y.npy -k 3").out.splitlines()]
    assert sorted(lines[1:4]) == [["17", "3"], ["3", "2"], ["30", "1.5"]]


@pytest.mark.parametrize(
    "flags",
    [
        "-k 3",
        "--max-residual 1e-6 --threads 1",
        "-k 3 --non-negative",
        "-k 3 --method simultaneous_omp",
        "-k 3 --method subspace-pursuit --max-iter 50",
        "-k 3 --method CoSaMP",
        "--method basis-pursuit --gap-tol 1e-8",
        "--method basis-pursuit --non-negative",
        "-k 3 --method best-subset",
    ],
)
def test_every_method_recovers_a_batch(run, system, flags):
    A, x = system
    X = np.column_stack([x, 2 * x])
    np.save("y.npy", A @ X)
    assert_allclose(
        dense(run(f"recover A.npy y.npy --json --time-limit 600 {flags}")), X, atol=1e-6
    )
    assert "2 signals" in run(f"recover A.npy y.npy {flags}").out


@pytest.fixture
def coherent(rng):
    """Write six noisy signals of close atoms, and return each one's least squared residual."""
    A = np.exp(-((np.linspace(0, 1, 20)[:, None] - np.linspace(0, 1, 12)) ** 2) / 0.03)
    Y = A[:, [3, 5, 8]] @ rng.uniform(1, 2, (3, 6)) + 0.01 * rng.standard_normal((20, 6))
    np.save("A.npy", A)
    np.save("Y.npy", Y)
    fits = [np.linalg.lstsq(A[:, s], Y)[1] for s in itertools.combinations(range(12), 3)]
    return A, Y, np.min(fits, axis=0)


def test_best_subset_proves_each_signals_own_fit(run, coherent):
    A, Y, least = coherent
    result = run("recover A.npy Y.npy -k 3 --method best-subset --json --out x.npz")
    certificates = pd.DataFrame(signal["certificate"] for signal in result.json["signals"])
    assert set(certificates.status) == {"optimal"} and (certificates.bound <= least).all()
    assert_allclose(certificates.value, least)
    assert_allclose(((Y - A @ np.load("x.npz")["coef"]) ** 2).sum(axis=0), least)
    greedy = run("recover A.npy Y.npy -k 3 --json").json["signals"]
    assert max(signal["residual_norm"] ** 2 for signal in greedy) > 10 * least.max()
    assert "6 signals: optimal 6" in run("recover A.npy Y.npy -k 3 --method best-subset").out


@pytest.mark.parametrize("limit", ["--time-limit 0", "--node-limit 1"])
def test_best_subset_out_of_budget_keeps_a_fit_and_a_true_bound(run, coherent, limit):
    A, Y, least = coherent
    result = run(f"recover A.npy Y.npy -k 3 --method best-subset --json {limit}")
    certificates = pd.DataFrame(signal["certificate"] for signal in result.json["signals"])
    assert_allclose(certificates.value, np.linalg.norm(Y - A @ dense(result, 12), axis=0) ** 2)
    assert (certificates.bound <= least).all() and certificates.status.iloc[-1] != "optimal"
    assert f"raise {limit.split()[0]}" in result.err


@pytest.mark.parametrize("method", ["omp", "simultaneous-omp", "cosamp", "basis-pursuit"])
def test_a_pursuit_out_of_time_says_so(run, system, method):
    result = run(f"recover A.npy y.npy -k 3 --json --time-limit 0 --method {method}")
    assert result.json["signals"][0]["stop"] == "time_limit" and "--time-limit" in result.err


def test_a_limit_for_each_signal_and_blocks(run, system):
    A, x = system
    np.save("Y.npy", np.outer(A @ x, [1, 1]))
    Path("k.csv").write_text("k\n1\n2\n")
    Path("noise.csv").write_text("1e3,1e-6\n")
    for flags, counts in (("-k k.csv", [1, 2]), ("--max-residual noise.csv", [0, 3])):
        signals = run(f"recover A.npy Y.npy --json {flags}").json["signals"]
        assert [len(signal["support"]) for signal in signals] == counts
    np.save("y.npy", A[:, 8:12].sum(axis=1))
    np.savetxt("blocks.txt", np.arange(40) // 4)
    for blocks in ("4", "blocks.txt"):
        (signal,) = run(f"recover A.npy y.npy -k 1 --json --blocks {blocks}").json["signals"]
        assert sorted(signal["support"]) == [8, 9, 10, 11]


def test_column_norms_decide_only_when_asked(run):
    Path("A.csv").write_text("10,0\n0,1\n")
    Path("y.csv").write_text("1\n2\n")
    assert_allclose(dense(run("recover A.csv y.csv -k 1 --json"), 2), [0, 2])
    assert_allclose(dense(run("recover A.csv y.csv -k 1 --json --no-normalize"), 2), [0.1, 0])


def test_input_formats(run, system):
    A, x = system
    y = A @ x
    scipy.io.savemat("both.mat", {"A": A, "y": y, "x": x})
    np.savez("both.npz", Phi=A, seen=y)
    scipy.io.mmwrite("A.mtx", scipy.sparse.coo_array(A))
    np.savetxt("At.txt", A.T)
    np.savetxt("row.csv", [y], delimiter=",")
    pd.DataFrame(A).to_csv("A.csv")
    pd.Series(y).to_csv("indexed.csv")
    pd.Series(y).to_csv("series.csv", index=False)
    for files in (
        "both.mat both.mat",
        "both.npz both.npz --key Phi --y-key seen",
        "A.mtx row.csv",
        "At.txt indexed.csv --transpose",
        "A.csv series.csv",
    ):
        assert_allclose(dense(run(f"recover {files} -k 3 --json")), x, atol=1e-9, err_msg=files)
    assert "--y-key" in run("recover both.npz both.npz --key Phi").error


@pytest.mark.parametrize("suffix", ["npy", "npz", "mat", "mtx", "csv", "tsv"])
def test_complex_text_in_and_every_format_out(run, system, suffix):
    A, x = system
    A, x = A + 1j * A[::-1], x * (1 - 2j)
    np.savetxt("A.csv", A, delimiter=",")
    np.savetxt("y.csv", A @ x)
    assert_allclose(dense(run(f"recover A.csv y.csv -k 3 --json --out x.{suffix}")), x, atol=1e-9)
    saved = load(Path(f"x.{suffix}"), Reading(usual_keys=["coef"])).values
    assert_allclose(scipy.sparse.coo_array(saved).toarray()[:, 0], x, atol=1e-9)


def test_missing_measurements(run, system):
    A, x = system
    np.save("y.npy", np.where(np.arange(24) == 5, np.nan, A @ x))
    assert "first in row 6; pass --skip-missing" in run("recover A.npy y.npy -k 3").error
    for method in ("omp", "best-subset"):
        result = run(f"recover A.npy y.npy -k 3 --json --skip-missing --method {method}")
        assert_allclose(dense(result), x, atol=1e-9)


def test_a_missed_limit_is_reported(run):
    np.save("A.npy", np.eye(3)[:, :2])
    np.save("y.npy", np.ones(3))
    for method, stop in (("omp", "no_progress"), ("basis-pursuit", "infeasible")):
        result = run(f"recover A.npy y.npy --max-residual 0.1 --json --method {method}")
        assert result.json["signals"][0]["stop"] == stop and stop in result.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("A.npy y.npy --method lasso", "--method"),
        ("A.npy y.npy --method cosamp", "--method cosamp needs -k"),
        ("A.npy y.npy -k 3 --max-iter 9", "--max-iter does not apply"),
        ("A.npy y.npy -k 41", "-k 41"),
        ("A.npy y.npy -k 2.5", "-k 2.5 is neither a whole number nor a file"),
        ("A.npy y.npy -k y.npy", "-k y.npy is neither"),
        ("A.npy y.npy --blocks 0", "--blocks 0 is too small"),
        ("A.npy y.npy --method best-subset", "--method best-subset needs -k"),
        ("A.npy y.npy -k 3 --node-limit 9", "--node-limit does not apply"),
        ("A.npy y.npy --max-residual -1", "--max-residual -1"),
        ("A.npy y.npy --out x.docx", "no known extension"),
        ("A.npy y.npy --transpose", "24 rows of numbers and A.npy has 40"),
        ("A.npy A.npy --y-transpose", "--y-transpose"),
        ("A.npy nothing.npy", "no such file"),
    ],
)
def test_bad_input_is_one_line(run, system, line, words):
    assert words in run(f"recover {line}").error


def test_one_line_with_k_serves_basis_pursuit_too(run, system):
    result = run("recover A.npy y.npy -k 3 --method basis-pursuit --json")
    assert result.json["signals"][0]["support"] == [3, 17, 30]
    assert "-k is not used" in result.err


@pytest.mark.parametrize("flags", ["", "--method basis-pursuit --max-residual auto"])
def test_with_no_limit_the_noise_is_estimated_and_left_out(run, rng, flags):
    matrix = sc.datasets.gaussian_matrix(60, 90, random_state=0)
    np.save("wide.npy", matrix)
    np.savetxt("noisy.csv", [0, *matrix[:, [3, 50]] @ [1, -1] + 0.01 * rng.standard_normal(60)])
    document = run(f"recover wide.npy noisy.csv {flags} --json").json
    (signal,) = document["signals"]
    assert signal["noise_level"] == pytest.approx(0.01, rel=0.2)
    assert flags or (sorted(signal["support"]), signal["stop"]) == ([3, 50], "noise")
    assert document["set_aside"]["measurements"][0]["reason"] == "column numbers"
    assert "Estimated noise" in run(f"recover wide.npy noisy.csv {flags}").out


@pytest.mark.parametrize("flag", ["-k", "--max-residual", "--blocks"])
def test_out_does_not_replace_the_file_of_a_flag(run, system, flag):
    np.save("limits.npy", np.ones(40 if flag == "--blocks" else 1))
    before = Path("limits.npy").read_bytes()
    assert (
        "is also the input" in run(f"recover A.npy y.npy {flag} limits.npy --out limits.npy").error
    )
    assert Path("limits.npy").read_bytes() == before


def test_printed_bounds_are_rounded_away_from_what_they_bound(system, capsys, monkeypatch):
    A, x = system
    proof = sc.Certificate("residual", 1.234567891, 1.0, 0.1949, "time_limit")
    batch = sc.omp(A, np.c_[A @ x, A @ x], 3)
    print_recovery(batch, proofs=[proof, proof])
    print_recovery(sc.omp(A, A @ x, 3), proofs=[replace(proof, bound=proof.value)])
    monkeypatch.setattr(sc.Recovery, "duality_gap", np.array([0.1234, 0.0]))
    print_recovery(batch)
    out = capsys.readouterr().out
    assert "Gap: 0.2 at most" in out and "Duality gap: 0.124 at most" in out
    assert "bound 1.2345678," in out
