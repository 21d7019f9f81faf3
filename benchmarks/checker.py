"""The checker on known optima, beside the solvers that found them."""

import csv
from functools import partial

import numpy as np
import pandas as pd

import sparsecert as sc
from benchmarks._harness import THREADS, load, print_table, run, timed

MARGIN = 1e-6  # A true bound is this much worse than the optimum, and a false one this much better.


def optima(folder, file):
    """Return the rows of a table of optima, after compiling. They need the real data."""
    if folder is None:
        print(f"\nSkipped: {file} needs --data.")
        return []
    X = np.random.default_rng(0).standard_normal((300, 200))
    sc.verify_component(X, 3, sc.sparse_pca(X, 3).certificate.bound)
    sc.best_subset(X[:, 1:30], X[:, 0], 5)
    with (folder / file).open() as table:
        return [row for row in csv.DictReader(table) if row.get("known", "optimum") == "optimum"]


def components(folder):
    counts, seconds = np.zeros(3, int), np.zeros(3)
    for row in (rows := optima(folder, "optima.csv")):
        X, precomputed = load(folder, row["dataset"])
        k, variance = int(row["n_nonzero"]), float(row["variance"])
        options = {"precomputed": precomputed, "scale": row["scale"] == "1"}
        fit, solving = timed(partial(sc.sparse_pca, X, k, n_threads=THREADS, **options))
        check = partial(sc.verify_component, X, k, **options)
        true, proving = timed(partial(check, variance * (1 + MARGIN)))
        false, refuting = timed(partial(check, variance * (1 - MARGIN)))
        found = (fit.certificate.status, true.verdict, false.verdict)
        counts += np.array(found) == ("optimal", "proved", "refuted")
        seconds += solving, proving, refuting
    work = ("Solving", "Proving the bound", "Refuting one a millionth too good")
    if rows:
        table = zip(work, counts, seconds, seconds / seconds[0], strict=True)
        title = f"The {len(rows)} known sparse components"
        print_table(title, ["Work", "Done", "Seconds", "Over the solver's"], table)


def compare(title, problems):
    rows = []
    for name, X, y, row in problems:
        k, bound = int(row["n_nonzero"]), float(row["residual"]) * (1 - MARGIN)
        solving = timed(partial(sc.best_subset, X, y, k, n_threads=THREADS))[1]
        found, proving = timed(partial(sc.verify_subset, X, y, k, bound, time_limit=60))
        rows.append([name, k, found.verdict, proving, solving])
    print_table(title, ["Data", "k", "Verdict within 60 s", "Seconds", "The solver's"], rows)


def subsets(folder):
    problems = []
    for row in optima(folder, "subsets.csv"):
        with np.load(folder / f"{row['dataset']}.npz") as stored:
            problems.append((row["dataset"], stored["data"], stored["target"], row))
    compare("Known best subsets", problems)


def tables(folder):
    problems = []
    for row in optima(folder, "tables/optima.csv"):
        read = {"keep_default_na": False, "na_values": ["", "NA"]}
        table = pd.read_csv(folder / "tables" / row["file"], **read).dropna(subset=row["target"])
        problems.append((row["file"], table.drop(columns=row["target"]), table[row["target"]], row))
    compare("Known best subsets of tables with factors", problems)


if __name__ == "__main__":
    run(components, subsets, tables)
