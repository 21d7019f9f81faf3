"""Describes what the installed sparsecert offers. As a script, it records a release.

PYTHONPATH=RELEASE/src python tests/released/record.py RELEASE tests/released/COMMIT
"""

import contextlib
import copy
import dataclasses
import inspect
import io
import json
import pickle
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import typer
from scipy import sparse

import sparsecert as sc
from sparsecert.cli import main
from sparsecert.cli._app import app

_rng = np.random.RandomState(0)  # Its stream is the same in every NumPy.
TABLE = pd.DataFrame(_rng.normal(size=(30, 6)) @ _rng.normal(size=(6, 6)), columns=list("abcdef"))
TARGET = TABLE["b"] - 2 * TABLE["e"] + 0.1 * _rng.normal(size=30)
A = sc.datasets.identity_hadamard(16)
SIGNALS = A[:, [3, 20]] @ np.array([[3.0, -1.0, 2.0], [2.0, 4.0, -5.0]])
Y = SIGNALS[:, 0]

COMMANDS = [
    "pca table.csv -k 3",
    "pca table.csv -k 3,2 --scale --next-best 2 --resample 4 --deflation projection",
    "pca table.csv -k auto --candidates 2,3 --folds 3",
    "recover A.npy y.npy -k 2",
    "recover A.npy y.npy --method basis-pursuit",
    "certify A.npy -k 2 --noise 0.01 --trials 5",
    "subset table.csv --target f -k 2 --next-best 2",
    "subset table.csv --target e,f -k 1-3 --ridge 0.5",
    "subset table.csv --target f --candidates 1,2,3 --folds 3",
    "recover A.npy y.npy -k 2 --method best-subset",
]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def make_objects():
    """Return one of each result and estimator, and of each kind of Dictionary."""
    # SciPy's own operators do not unpickle in its later releases.
    operator = SimpleNamespace(shape=A.shape, dtype=A.dtype, matvec=A.dot, rmatvec=A.T.dot)
    projection = {"deflation": "projection"}  # The changelog's upgrade step.
    return {
        "component": sc.sparse_pca(TABLE, 3, n_best=3),
        "path": sc.sparse_pca_path(TABLE, [1, 2]),
        "sparse_pca": sc.SparsePCA(2, 3, scale=True, **projection).fit(TABLE),
        "sparse_pca_unfitted": sc.SparsePCA(2, 2, deflation="disjoint"),
        "sparse_pca_cv": sc.SparsePCACV(1, [2, 3], 3, **projection).fit(TABLE),
        "selection": sc.selection_frequency(TABLE, 2, n_components=2, n_resamples=4, **projection),
        "eigenvalue": sc.sparse_eigenvalue(TABLE.cov(), 2),
        "recovery": sc.omp(A, Y, 2, keep_path=True),
        "recovery_batch": sc.omp(A, SIGNALS, 2),
        "recovery_basis_pursuit": sc.basis_pursuit(A, Y),
        "dictionary": sc.Dictionary(A),
        "dictionary_sparse": sc.Dictionary(sparse.csc_array(A)),
        "dictionary_operator": sc.Dictionary(operator, column_norms=1.0),
        "coder": sc.SparseCoder(A.T, transform_n_nonzero_coefs=2).fit(SIGNALS.T),
        "guarantee": sc.certify_recovery(A, 2, noise=0.01),
        "isometry": sc.rip_constant(A, 2),
        "uniqueness": sc.certify_uniqueness(A, Y, sc.omp(A, Y, 2).coef),
        "rate": sc.recovery_rate(A, 2, n_trials=5),
        "compat": sc.compat.OrthogonalMatchingPursuit(n_nonzero_coefs=2).fit(TABLE, TARGET),
        "compat_cv": sc.compat.OrthogonalMatchingPursuitCV(cv=3).fit(TABLE, TARGET),
        "subset": sc.best_subset(TABLE, TARGET, 2, n_best=3),
        "subset_targets": sc.best_subset(TABLE[list("abcd")], TABLE[list("ef")], 2, ridge=0.5),
        "subset_path": sc.best_subset_path(TABLE, TARGET, [1, 2, 3]),
        "subset_regression": sc.BestSubsetRegression(2, n_best=2).fit(TABLE, TARGET),
        "subset_regression_unfitted": sc.BestSubsetRegression(2, positive=True),
        "subset_regression_cv": sc.BestSubsetRegressionCV([1, 2, 3], 3).fit(TABLE, TARGET),
        "sparse_pca_schur": sc.SparsePCA(2, 3, deflation="schur", missing="mean").fit(TABLE),
        "recovery_simultaneous": sc.simultaneous_omp(A, SIGNALS, 2),
        "recovery_cosamp": sc.cosamp(A, Y, 2),
        "learned_dictionary": sc.learn_dictionary(
            TABLE.to_numpy().T, 4, 2, max_iter=3, random_state=0
        ),
        "dictionary_learning": sc.DictionaryLearning(4, 2, max_iter=3, random_state=0).fit(TABLE),
    }


def manual_programs(checkout):
    """Return the Python blocks of each page of the manual that has any."""
    pages = [checkout / "README.md", *sorted((checkout / "docs").glob("*.md"))]
    blocks = {page.name: PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")) for page in pages}
    return {name: found for name, found in blocks.items() if found}


def plain(value):
    """Return a value as JSON would hold it; one of our objects becomes its public attributes."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if type(value).__module__.startswith("sparsecert"):
        names = [name for name in dir(value) if name[0] != "_"]
        return {name: plain(v) for name in names if not callable(v := getattr(value, name))}
    if sparse.issparse(value):
        return value.toarray().tolist()
    if isinstance(value, np.ndarray | np.generic | pd.DataFrame | pd.Series):
        return np.asarray(value).tolist()
    return str(value) if isinstance(value, np.dtype) else value


def answers(thing):
    """Return what an object holds, and what it gives when it is used."""
    if isinstance(thing, sc.Dictionary):
        return plain({"attributes": thing, "omp": sc.omp(thing, np.tile(SIGNALS, 2), 2).coef})
    if not hasattr(thing, "fit"):
        return plain(thing)
    X = SIGNALS.T if isinstance(thing, sc.SparseCoder) else TABLE
    method = "predict" if hasattr(thing, "predict") else "transform"
    again = copy.deepcopy(thing).fit(X, TARGET[: len(X)])
    found = {"parameters": thing.get_params(), "fitted_again": getattr(again, method)(X)}
    if hasattr(thing, "n_features_in_"):
        found |= {"attributes": thing, method: getattr(thing, method)(X)}
    return plain(found)


def signatures():
    """Return each public function's, class's and method's parameters: name, kind and default."""
    public = {name: getattr(sc, name) for name in sc.__all__}
    for module in ("compat", "datasets", "plot"):
        public |= {
            f"{module}.{n}": getattr(getattr(sc, module), n) for n in getattr(sc, module).__all__
        }
    for name, owner in list(public.items()):
        if inspect.isclass(owner):
            for method, function in inspect.getmembers(owner, inspect.isfunction):
                if method[0] != "_" and function.__module__.startswith("sparsecert"):
                    public[f"{name}.{method}"] = function
    return {
        name: [
            [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
            for p in inspect.signature(function).parameters.values()
            if not (p.name[0] == "_" and dataclasses.is_dataclass(function))
        ]
        for name, function in public.items()
    }


def flags():
    """Return each command's flags, with whether one takes a value and whether it may repeat."""
    return {
        name: {
            flag: {"switch": option.is_flag, "repeats": option.multiple}
            for option in command.params
            for flag in (*option.opts, *option.secondary_opts)
            if flag[0] == "-"
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def printed_json(command):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        TABLE.to_csv("table.csv", index=False)
        np.save("A.npy", A)
        np.save("y.npy", Y)
        with contextlib.redirect_stdout(io.StringIO()) as out:
            assert main([*command.split(), "--json"]) == 0
    return json.loads(out.getvalue())


if __name__ == "__main__":
    checkout, folder = map(Path, sys.argv[1:])
    folder.mkdir()
    stored = {name: pickle.dumps(thing) for name, thing in make_objects().items()}
    for name, content in stored.items():
        (folder / f"{name}.pickle").write_bytes(content)
        if hasattr(model := pickle.loads(content), "save") and hasattr(model, "n_features_in_"):
            model.save(folder / f"{name}.model")
    records = {
        "answers": {name: answers(pickle.loads(content)) for name, content in stored.items()},
        "signatures": signatures(),
        "flags": flags(),
        "manual": manual_programs(checkout),
        "json": {command: printed_json(command) for command in COMMANDS},
    }
    for name, record in records.items():
        entries = (f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in record.items())
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
