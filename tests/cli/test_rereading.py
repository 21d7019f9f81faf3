"""Reading a file again as a saved model's fit did."""

from pathlib import Path

import numpy as np
import pytest

import sparsecert as sc
from sparsecert.cli._rereading import reread
from sparsecert.cli.files._table import Reading


def is_training_data(name, **typed):
    model = sc.load("m.json")
    found = reread(Path(name), model, Reading(**typed)).training()
    return found[:2] == model._training[:2]


@pytest.mark.parametrize(
    "command",
    [
        "pca t.csv -k 2 --missing drop-columns --ignore-row 5",
        "pca t.csv -k 2 --missing median --color kind --ignore g",
        "subset t.csv -k 1 --target b --weights w --missing drop-rows --exclude c --ignore kind",
    ],
)
def test_the_flags_of_the_fit_are_used_again(run, table, command):
    table = table.assign(kind=["u", "v"] * 40, w=np.arange(80) % 3 + 1)
    table.loc[3, "a"], table.loc[9, "c"] = -999, np.nan
    table.to_csv("t.csv", sep=":", index=False)
    assert run(f"{command} --sep : --na -999 --save m.json").status == 0
    assert is_training_data("t.csv")
    table.iloc[:, ::-1].to_csv("other.csv", index=False)
    assert is_training_data("other.csv", sep=",")
    table.loc[20, "d"] += 1e-9
    table.to_csv("t.csv", sep=":", index=False)
    assert not is_training_data("t.csv")


def test_a_model_from_the_library_finds_its_columns_by_name(table):
    X, y = table.drop(columns="b"), table["b"]
    table.iloc[:, ::-1].assign(note="text", other=np.nan).to_csv("t.csv")
    for model in (sc.SparsePCA(1, 2), sc.BestSubsetRegression(2)):
        model.fit(X, y).save("m.json")
        assert is_training_data("t.csv")
    sc.SparsePCA(1, 2, precomputed=True).fit(X.cov()).save("m.json")
    X.cov().to_csv("cov.csv")
    assert is_training_data("cov.csv")
