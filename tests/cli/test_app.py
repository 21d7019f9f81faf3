"""The demo, and what all the commands have in common."""

import io
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

import sparsecert
from sparsecert.cli import _output, main
from sparsecert.cli.commands import _demo, _fitting
from sparsecert.messages._wording import rounded


def test_demo(run):
    wine = load_wine()
    G = np.corrcoef(wine.data.T)
    supports = itertools.combinations(range(13), 5)
    value, best = max((np.linalg.eigvalsh(G[np.ix_(s, s)])[-1], s) for s in supports)
    status, out, err = run("demo")
    assert (status, err) == (0, "")
    assert all(wine.feature_names[j] in out for j in best)
    for words in (f"variance {value:.6g}", "Certificate: optimal", "exact_fit", "Guaranteed: OMP"):
        assert words in out
    assert "solver's code: proved" in out


def test_the_demo_reads_scikit_learns_own_table():
    ours, theirs = _demo.load_wine(), load_wine()
    assert ours.names == theirs.feature_names and np.array_equal(ours.values, theirs.data)


def test_help_and_version(run):
    assert run("--version").out == f"sparsecert {sparsecert.__version__}\n"
    assert all(name in run("").out for name in ("demo", "pca", "recover", "certify"))
    assert "--report" in run("pca --help").out


@pytest.mark.parametrize(
    "line", ["fit", "pca", "pca x.csv --nonsense", "certify x.csv -k two", "pca .", "demo extra"]
)
def test_a_usage_error_is_one_line(run, line):
    assert run(line).error.startswith("sparsecert: error: ")


def test_a_process_in_an_ascii_locale_needs_no_heavy_library_for_an_array(system):
    command = [sys.executable, "-X", "importtime", "-m", "sparsecert", "certify", "A.npy", "-k1"]
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=ascii_only, capture_output=True, text=True, check=True)
    assert "mu < 1" in done.stdout and "\\" not in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"pandas", "sklearn", "matplotlib", "dask"}


def test_a_windows_redirect_gets_readable_and_aligned_text(table, system, monkeypatch):
    table.rename(columns={"b": "δ温"}).to_csv("table.csv", index=False)
    screen = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", screen)
    for line in ("pca table.csv -k 3", "certify A.npy -k 2", "recover A.npy y.npy", "pca --help"):
        assert main(line.split()) == 0
    screen.flush()
    lines = screen.buffer.getvalue().decode("ascii").splitlines()
    (spelt,) = [line for line in lines if "\\" in line]
    assert "\\u03b4\\u6e29" in spelt and {len(line) for line in lines[3:7]} == {len(spelt)}


def fail_with(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scores table.csv", "is also the input"),
        ("--scores link.csv", "is also the input"),
        ("--scores a.csv --loadings ./a.csv", "is also the path of --loadings"),
        ("--report nowhere/r.html", "folder that does not exist"),
        ("--report .", "is a folder"),
    ],
)
def test_an_output_path_is_checked_before_any_work(run, table, monkeypatch, flags, words):
    os.link("table.csv", "link.csv")
    monkeypatch.setattr(_fitting, "load_samples", fail_with(AssertionError("work began")))
    assert words in run(f"pca table.csv {flags}").error


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_write_leaves_the_old_file(run, system, monkeypatch, error):
    def write_half(handle, result):
        handle.write(b"half")
        raise error

    monkeypatch.setattr(np, "save", write_half)
    Path("x.npy").write_text("old")
    result = run("recover A.npy y.npy -k 3 --out x.npy")
    if isinstance(error, OSError):
        assert "x.npy could not be written: No space left" in result.error
    else:
        assert result == (130, "", "")
    assert Path("x.npy").read_text() == "old"
    assert sorted(os.listdir()) == ["A.npy", "x.npy", "y.npy"]


def test_an_output_keeps_its_link_and_permissions():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    with _output.whole_file(Path("link")) as handle:
        handle.write(b"new")
    assert Path("link").is_symlink() and Path("real").read_text() == "new"
    assert Path("real").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="needs /dev/stdout")
def test_standard_output_that_goes_to_a_file_is_not_replaced(capfd):
    os.write(1, b"before ")
    with _output.whole_file(Path("/dev/stdout")) as handle:
        handle.write(b"table ")
    os.write(1, b"after")
    assert capfd.readouterr().out == "before table after"


def test_progress_is_asked_for_only_on_a_terminal(run, system, monkeypatch):
    asked, omp = [], sparsecert.omp

    def spy(A, y, n_nonzero=None, **options):
        asked.append(options["progress"])
        return omp(A, y, n_nonzero, **options)

    monkeypatch.setattr(sparsecert, "omp", spy)
    run("recover A.npy y.npy -k 3")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run("recover A.npy y.npy -k 3")
    assert asked == [False, True]


def test_printed_bounds_round_outwards(rng):
    for value in rng.standard_normal(200) * 10.0 ** rng.integers(-12, 13, 200):
        low, high = (float(rounded(value, 4, up=up)) for up in (False, True))
        assert low <= value <= high and high - low <= 1.01e-3 * abs(value)
