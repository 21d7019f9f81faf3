import json
from dataclasses import replace

import numpy as np
import pytest

import sparsecert as sc


def test_a_model_is_proved_on_its_data_and_refuted_on_others(run, table):
    assert run("pca table.csv -k 3 --components 2 --scale --exclude b --save m.json").status == 0
    same = run("verify m.json table.csv")
    assert same.status == 0 and same.out.startswith("Proved. Component 1: No component of 3")
    table[::-1][:60].to_csv("other.csv", index=False)
    other = run("verify m.json other.csv")
    assert other.status == 1 and other.out.startswith("other.csv is not the training data")


def test_the_file_is_read_as_the_fit_read_it(run, table):
    table = table.assign(kind=list("uvwx") * 20, w=np.arange(80) % 3 + 1)
    table.loc[3, "b"], table.loc[5, "g"] = -999, np.nan
    table.to_csv("t.csv", index=False, sep=";", decimal=",")
    fit = "subset t.csv --target a -k 3 --weights w --na -999 --ignore c --save m.json --missing"
    for rule in ("drop-rows", "median"):
        assert run(fit, rule, "--ridge", 2, "--include", "kind").status == 0
        document = run("verify m.json t.csv --json").json
        assert (document["verdict"], document["is_training_data"]) == ("proved", True)


def test_a_false_bound_gets_a_witness(run, table):
    model = sc.BestSubsetRegression(2).fit(table.drop(columns="b"), table.b.to_numpy())
    proof = model.certificate_
    model.result_ = replace(model.result_, certificate=replace(proof, bound=1.001 * proof.value))
    model.save("m.json")
    assert "pass --target" in run("verify m.json table.csv").error
    result = run("verify m.json table.csv --target b --json")
    assert result.status == 1 and json.loads(result.out)["features"] == ["d", "e"]


@pytest.mark.parametrize(
    ("flags", "words"), [("--non-negative", "Not applicable"), ("", "raise --time-limit")]
)
def test_neither_verdict_exits_with_3(run, table, flags, words, clock):
    run(f"pca table.csv -k 3 --save m.json {flags}")
    clock.tick = 1.0
    result = run("verify m.json table.csv --time-limit 0")
    assert result.status == 3 and words in result.out


def test_a_covariance_and_bad_input(run, table):
    table.cov().to_csv("cov.csv")
    run("pca cov.csv --precomputed -k 2 --save m.json")
    assert run("verify m.json cov.csv --json").json["is_training_data"]
    assert "absent.csv" in run("verify m.json absent.csv").error
    assert "table.csv" in run("verify table.csv cov.csv").error
