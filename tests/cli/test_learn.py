import numpy as np
import pytest

import sparsecert as sc

LEARN = "learn Y.npy --atoms 8 -k 2 --max-iter 4"


@pytest.fixture
def Y(rng):
    np.save("Y.npy", Y := rng.standard_normal((6, 90)))
    return Y


@pytest.mark.parametrize("kind", ["npy", "npz", "mat", "mtx", "csv", "tsv"])
def test_the_atoms_are_the_librarys_and_recover_reads_them(run, Y, kind):
    expected = sc.learn_dictionary(Y, 8, 2, max_iter=4, random_state=0)
    learnt = run(f"{LEARN} --out D.{kind}")
    assert "90 signals of length 6" in learnt.out and f"{expected.history[-1]:.4g}" in learnt.out
    signals = run(f"recover D.{kind} Y.npy -k 2 --json").json["signals"]
    squares = [signal["residual_norm"] ** 2 for signal in signals]
    assert np.mean(squares) == pytest.approx(expected.history[-1])


def test_rows_a_start_and_json(run, Y, rng):
    np.save("Y.npy", Y.T)
    np.save("start.npy", start := rng.standard_normal((6, 8)))
    flags = "--max-residual 1 --batch-size 30 --seed 5 --start start.npy --json"
    found = run(f"{LEARN} --transpose {flags}").json
    options = {"max_residual": 1, "batch_size": 30, "random_state": 5, "start": start}
    expected = sc.learn_dictionary(Y, 8, 2, max_iter=4, **options)
    assert (found["atoms"], found["history"]) == (expected.atoms.T.tolist(), [*expected.history])
    assert "change --transpose" in run(f"{LEARN} --json").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--atoms 8 -k 2", "pass --out"),
        ("--atoms 8 --json", "pass -k or --max-residual"),
        ("--atoms 0 -k 2 --json", "--atoms 0 is too small"),
        ("-k 2 --json", "--atoms"),
        ("--atoms 8 -k 2 --out Y.npy", "is also the input"),
        ("--atoms 8 -k 2 --out D.xyz", "no known extension"),
        ("--atoms 8 -k 2 --json --start Y.npy", "--start has 90 atoms"),
    ],
)
def test_refusals(run, Y, flags, message):
    assert message in run(f"learn Y.npy {flags}").error
