"""Rows and columns that are left out or set apart, and the note on one that dominates."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from sparsecert.cli.files._load import load
from sparsecert.cli.files._missing import settle_missing
from sparsecert.cli.files._table import Reading

CONTENT = "name,kind,a,target,b\np,x,1.5,1,2\nq,y,2.5,0,\nr,x,3.5,1,4\nTotal,,7.5,2,6\n"


def text(content=CONTENT, transpose=False, **options):
    Path("t.csv").write_text(content)
    return load(Path("t.csv"), Reading(samples=True, transpose=transpose, **options))


def test_columns_set_apart_are_no_variables_and_follow_the_rows():
    data = settle_missing(
        text(set_apart=dict.fromkeys(["kind", "target", "3"], "--color")), "drop_rows"
    )
    assert (data.names, data.labels, data.positions.tolist()) == (["b"], ["p", "r"], [0])
    assert {name: list(column) for name, column in data.apart.items()} == {
        "kind": ["x", "x"],
        "target": [1, 1],
        "3": [1.5, 3.5],
    }
    assert not re.search("kind|target", " ".join(data.notes))
    with pytest.raises(ValueError, match=r"'knid'.* such as 'kind'"):
        text(set_apart=dict.fromkeys(["knid"], "--color"))


def test_rows_are_set_apart_in_a_transposed_table():
    content = "gene,s,t,u\ngroup,A,B,A\ng1,1.5,2,3\nage,31,47,25\ng2,4,5.5,6\n"
    data = text(content, transpose=True, set_apart=dict.fromkeys(["group", "age"], "--color"))
    assert (data.names, data.apart["group"]) == (["g1", "g2"], ["A", "B", "A"])
    assert_array_equal(data.apart["age"], [31, 47, 25])


def test_rows_are_left_out_by_label_or_by_their_number_in_the_file():
    assert text(ignore_rows=["p", "4"]).labels == ["q"]
    assert text(ignore_rows=["q"], transpose=True).names == ["p", "r"]
    for wanted, fault in (
        ("1", "row 1, which is not among"),
        ("9", "4 rows"),
        ("p,q,r", "no data"),
    ):
        with pytest.raises(ValueError, match=fault):
            text(ignore_rows=[wanted])


def save_csv(frame):
    frame.to_csv("t.csv")
    return "t.csv"


def save_transposed(frame):
    frame.T.to_csv("t.csv")
    return "t.csv --transpose"


def save_array(frame):
    np.save("t.npy", np.ascontiguousarray(frame))
    return "t.npy"


def save_sparse(frame):
    scipy.sparse.save_npz("t.npz", scipy.sparse.csr_array(frame))
    return "t.npz"


@pytest.mark.parametrize("save", [save_csv, save_transposed, save_array, save_sparse])
@pytest.mark.parametrize("what", ["sample", "variable"])
def test_the_flag_in_the_note_on_dominance_leaves_out_the_right_numbers(run, table, save, what):
    frame = table.mask(table.abs() < 0.5, 0).rename("s{}".format)
    clean = frame.drop(index="s7") if what == "sample" else frame.drop(columns="c")
    expected = run(f"pca {save(clean)} -k 2 --json")
    assert "of the variance" not in expected.err
    if what == "sample":
        frame.loc["s7"] += 500
    else:
        frame["c"] *= 100
    line = f"pca {save(frame)} -k 2 --json"
    (flag,) = re.findall(rf"{what} .* of the variance; .*?(--ignore\S* \S+)", run(line).err)
    (ours,), (theirs,) = (r.json["components"] for r in (run(line, *shlex.split(flag)), expected))
    assert ours["support"] == theirs["support"]
    assert ours["variance"] == pytest.approx(theirs["variance"])


def test_dominance_is_judged_on_what_is_analysed(run, table):
    table["c"] *= 100
    table.to_csv("table.csv", index=False)
    table.cov().to_csv("cov.csv")
    share = table["c"].var() / table.var().sum()
    assert f"'c' in column 3 holds {share:.1%}" in run("pca table.csv -k 2").err
    assert "--exclude 'c'" in run("pca cov.csv -k 2 --precomputed").err
    assert not run("pca table.csv -k 2 --scale").err
    pd.concat([table, table[:1] * 0 + 1e6]).to_csv("table.csv", index=False)
    assert "--ignore-row 82" in run("pca table.csv -k 2 --scale").err
