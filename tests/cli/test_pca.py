import csv
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose

import sparsecert as sc


def ranked(G, k):
    """Every support with its largest eigenvalue, best first."""
    supports = itertools.combinations(range(len(G)), k)
    return sorted((np.linalg.eigvalsh(G[np.ix_(s, s)])[-1], list(s)) for s in supports)[::-1]


def first(result):
    return result.json["components"][0]


def test_json_holds_the_optimum_and_nothing_else(run, table):
    result = run("pca table.csv -k 3 --json")
    G, component = table.cov().to_numpy(), first(result)
    value, support = ranked(G, 3)[0]
    assert list(result.json) == ["components"] and result.err == ""
    assert list(component) == ["features", "support", "loadings", "variance", "certificate"]
    assert (component["support"], component["features"]) == (support, ["b", "d", "e"])
    u = np.array(component["loadings"])
    assert_allclose([component["variance"], u @ G[np.ix_(support, support)] @ u], value)
    certificate = component["certificate"]
    assert list(certificate) == ["objective", "value", "bound", "gap", "status"]
    assert certificate["status"] == "optimal" and certificate["bound"] >= value


def test_other_forms_of_the_same_data(run, table):
    expected = first(run("pca table.csv -k 3 --json"))
    table.T.to_csv("genes.tsv", sep="\t")
    table.cov().to_csv("cov.csv")
    table.cov().to_csv("rows.csv", header=False)
    np.save("X.npy", table)
    scipy.io.mmwrite("X.mtx", scipy.sparse.coo_array(table.T))
    named = ["genes.tsv --transpose", "cov.csv --precomputed", "rows.csv --precomputed"]
    for source in [*named, "X.npy", "X.mtx --transpose"]:
        component = first(run(f"pca {source} -k 3 --json"))
        assert component["features"] == (expected["features"] if source in named else None)
        assert_allclose(component["loadings"], expected["loadings"])
    assert "pass --precomputed" in run("pca cov.csv -k 3").err


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--scale", {"scale": True}),
        ("--no-center", {"center": False}),
        ("--include c --exclude 1,e", {"include": ["c"], "exclude": ["b", "e"]}),
        ("--non-negative", {"positive": True}),
        ("--objective regression --ridge 0.5", {"objective": "regression", "ridge": 0.5}),
        (
            "--objective regression --solver outer-approximation",
            {"objective": "regression", "solver": "outer_approximation"},
        ),
        ("--threads 1 --memory-limit 1GB --gap-tol 1e-9 --time-limit 20", {"gap_tol": 1e-9}),
    ],
)
def test_flags_reach_the_library(run, table, flags, options):
    component = first(run(f"pca table.csv -k 3 --json {flags}"))
    expected = sc.sparse_pca(table, 3, **options)
    assert tuple(component["features"]) == expected.features
    assert_allclose(component["certificate"]["value"], expected.certificate.value)
    assert component["certificate"]["objective"] == expected.certificate.objective


def test_several_components_with_their_files(run, table):
    labels = [f"s{i}" for i in range(len(table))]
    table.set_axis(labels).to_csv("table.csv")
    flags = "--deflation disjoint --loadings l.csv --scores s.csv"
    document = run(f"pca table.csv -k 3,2 --json {flags}").json
    assert [c["features"] for c in document["components"]] == [["b", "d", "e"], ["a", "f"]]
    loadings, scores = (pd.read_csv(name, index_col=0) for name in ("l.csv", "s.csv"))
    assert list(scores.index) == labels
    assert_allclose(scores, (table - table.mean())[loadings.index] @ loadings)
    total = table.var().sum()
    assert_allclose(document["explained_variance_ratio"], scores.var() / total)
    assert_allclose(document["pca_variance_ratio"], np.linalg.eigvalsh(table.cov())[:-3:-1] / total)
    text = run("pca table.csv -k 2 --components 2").out
    assert "Ordinary PCA" in text and "not say that these components together" in text


def test_near_copies_are_named_with_a_remedy_that_works(run, rng):
    factors = rng.standard_normal((60, 3)) * [6, 4, 3]
    X = factors.repeat([6, 2, 2], axis=1) + 0.5 * rng.standard_normal((60, 10))
    np.save("X.npy", X)
    default = "pca X.npy -k 2 --components 3"
    line = f"{default} --deflation projection"
    result = run(f"{line} --json --scores s.csv --report r.html")
    scores = pd.read_csv("s.csv", index_col=0)
    assert_allclose(result.json["score_correlation"], scores.corr())
    adjusted = np.linalg.cholesky(scores.cov()).diagonal() ** 2 / X.var(axis=0, ddof=1).sum()
    assert_allclose(result.json["adjusted_variance_ratio"], adjusted)
    pairs = sorted(pair["components"] for pair in result.json["near_copies"])
    assert pairs == [[0, 1], [0, 2], [1, 2]]
    for text in (result.err, run(line).out, Path("r.html").read_text(encoding="utf-8")):
        assert text.count("near cop") == 1 and "--deflation schur" in text
    distinct = run(f"{default} --json")
    assert distinct.json["near_copies"] == [] and distinct.err == ""
    text, shares = run(default).out, distinct.json["adjusted_variance_ratio"]
    assert "after regression on the earlier scores" in text
    assert f"adds {shares[1]:.1%} of the total" in text
    assert f"Variance explained: {sum(shares):.1%} with" in text


def test_a_few_columns_in_other_units_are_named_with_the_flag(run, table):
    table[["a", "c"]] *= 1000 / table[["a", "c"]].std() * [1, 0.9]
    table.to_csv("table.csv", index=False)
    note = run("pca table.csv -k 3").err
    assert "variables 'a', 'c' hold 99.9% or more" in note and "--scale" in note
    for remedy in ("--scale", "--exclude a,c"):
        assert not run(f"pca table.csv -k 3 {remedy}").err


def test_resampling_ends_at_the_time_limit_with_its_count(run, table, clock):
    clock.tick = 1e-3
    result = run("pca table.csv -k 3 --resample 20000 --time-limit 1 --json")
    n_done = result.json["resampling"]["n_resamples"]
    assert 1 < n_done < 1000 and clock.now < 101.5
    assert f"Only {n_done} of the 20,000" in result.err and "--time-limit" in result.err


def test_auto_says_when_it_picks_its_largest_candidate(run, table):
    assert "largest" in run("pca table.csv -k auto --candidates 1,2").out
    result = run("pca table.csv -k auto --candidates 1,2 --json")
    assert result.json["cross_validation"]["chose_largest"] and "--candidates" in result.err


def test_each_component_has_its_own_frequencies(run, table):
    line = "pca table.csv -k 3,2 --deflation disjoint --resample 4"
    resampling = run(f"{line} --json").json["resampling"]
    assert resampling["features"] == ["a", "b", "d", "e", "f"]
    assert resampling["component_frequency"] == [[0, 1, 1, 1, 0], [1, 0, 0, 0, 1]]
    assert run(line).out.split("in component 2")[1].split() == ["a", "100%", "f", "100%"]


def test_auto_prints_the_path_and_picks_the_planted_size(run, table):
    lines = run("pca table.csv -k auto --candidates 1,2,3,6").out.splitlines()
    assert [line.split()[0] for line in lines[4:8]] == ["1", "2", "3", "6"]
    assert "chosen" in lines[6]
    result = run("pca table.csv -k auto --json")
    assert result.json["cross_validation"]["k"] == len(first(result)["support"]) == 3
    assert "held-out variance" in result.err


def test_the_rule_best_picks_the_best_mean(run):
    np.save("X.npy", sc.datasets.spiked_model(150, 12, 6, random_state=1)[0])
    usual, best = (
        run(f"pca X.npy -k auto --json --rule {rule}").json["cross_validation"]
        for rule in ("one-se", "best")
    )
    assert usual["k"] < best["k"] == best["candidates"][np.argmax(best["mean"])]


def test_next_best_and_resampling(run, table):
    result = run("pca table.csv -k 3 --next-best 2 --resample 6 --json")
    truth, component = ranked(table.cov().to_numpy(), 3), first(result)
    assert [other["support"] for other in component["next_best"]] == [s for _, s in truth[1:3]]
    assert component["next_best_bound"] >= truth[3][0]
    assert result.json["resampling"]["features"] == ["b", "d", "e"]
    assert result.json["resampling"]["frequency"] == [1, 1, 1]
    assert first(run("pca table.csv -k 7 --next-best 2 --json"))["next_best"] == []


def test_an_early_stop_is_a_result_that_claims_only_its_bound(run, rng):
    np.save("X.npy", rng.standard_normal((20, 40)))
    result = run("pca X.npy -k 8 --node-limit 0")
    assert result.status == 0 and "Certificate: node_limit" in result.out
    assert "Not proved to be the best" in result.out and "raise --node-limit" in result.out
    printed = float(result.out.split("variance above ")[1].split(";")[0])
    assert printed >= first(run("pca X.npy -k 8 --node-limit 0 --json"))["certificate"]["bound"]


def test_a_claim_lists_its_conditions(run, table):
    out = run("pca table.csv -k 3 --include c --exclude b --non-negative").out
    assert "non-negative loadings, with the included variables, without the excluded" in out


@pytest.fixture
def holes(table):
    table.loc[[4, 9], "a"] = table.loc[9, "c"] = np.nan
    table.to_csv("table.csv", index=False)
    scipy.sparse.save_npz("table.npz", scipy.sparse.csr_array(table))
    return table


def test_missing_values_are_named(run, holes):
    message = run("pca table.csv -k 3").error
    assert "3 missing values (NaN) in column 'a', 'c', first in row 6; pass --missing" in message
    holes.loc[0, "g"] = np.inf
    holes.to_csv("table.csv", index=False)
    assert "infinity in column 'g'" in run("pca table.csv --missing mean").error


@pytest.mark.parametrize("name", ["table.csv", "table.npz"])
@pytest.mark.parametrize("rule", ["drop-rows", "drop-columns", "mean", "median"])
def test_missing_values_are_settled_on_request(run, holes, name, rule):
    if rule.startswith("drop"):
        clean = holes.dropna(axis=int(rule == "drop-columns"))
    else:
        clean = holes.fillna(holes.agg(rule))
    result = run(f"pca {name} -k 5 --json --missing {rule}")
    value, support = ranked(clean.cov().to_numpy(), 5)[0]
    assert list(holes.columns[first(result)["support"]]) == list(clean.columns[support])
    assert_allclose(first(result)["variance"], value)
    record = result.json["missing"]
    assert "missing value" in result.err and record["method"] == rule
    if rule.startswith("drop"):
        assert record["n_dropped"] == 2
    else:
        assert (record["n_missing"], record["support"], record["counts"]) == (3, [0, 2], [2, 1])
        assert_allclose(record["fill"], holes.agg(rule)[["a", "c"]])


def test_pairwise_covariance_is_recorded_and_its_scores_take_the_mean(run, holes):
    result = run("pca table.csv -k 5 --missing pairwise --json --scores s.csv --report r.html")
    assert_allclose(first(result)["variance"], ranked(holes.cov().to_numpy(), 5)[0][0])
    centred = (holes - holes.mean()).fillna(0)[first(result)["features"]]
    assert_allclose(pd.read_csv("s.csv").PC1, centred @ first(result)["loadings"])
    assert result.json["missing"]["method"] == "pairwise"
    assert "3 missing values left out pair by pair" in Path("r.html").read_text(encoding="utf-8")


def test_text_is_set_aside_and_recorded_with_the_result_and_the_model(run, table):
    table.assign(site=["north", "south"] * 40, day=["a", "b", "c", "d"] * 20).to_csv(
        "table.csv", index=False
    )
    result = run("pca table.csv -k 3 --json --save m.json")
    assert first(result)["features"] == ["b", "d", "e"]
    assert "'day'" in str(result.json["set_aside"])
    training = json.loads(Path("m.json").read_text())["training"]
    assert (training["n_samples"], training["set_aside"]) == (80, result.json["set_aside"])


def test_a_model_of_correlations_scores_samples_only_with_their_means_and_scales(run, table):
    table.corr().to_csv("corr.csv")
    table.mean()[::-1].to_csv("means.csv")
    table.std().to_frame().T.to_csv("scales.csv", index=False)
    ((table - table.mean()) / table.std()).to_csv("standard.csv", index=False)
    run("pca corr.csv --precomputed -k 3 --save m.json")
    expected = sc.SparsePCA(1, 3, scale=True).fit_transform(table)
    for given in (
        "table.csv --mean means.csv --scale scales.csv",
        "standard.csv --mean 0 --scale 1",
    ):
        assert_allclose(run(f"apply m.json {given} --json").json["values"], expected)
    assert "samples' --mean and --scale" in run("apply m.json table.csv").error
    assert "samples' --scale" in run("apply m.json table.csv --mean 0").error
    assert "one row or one column" in run("apply m.json table.csv --mean corr.csv").error
    assert "--scale must be positive" in run("apply m.json table.csv --scale 0").error
    run("pca table.csv -k 3 --save samples.json")
    assert "leave it out" in run("apply samples.json table.csv --mean 0").error


def test_constant_and_repeated_columns_get_notes(run, table):
    table.assign(c=5.0).set_axis(list("abcbefg"), axis=1).to_csv("table.csv", index=False)
    result = run("pca table.csv -k 3 --scale --json")
    assert first(result)["features"] == ["b", "b (2)", "e"]
    assert "never chosen: c." in result.err and "repeats of the name 'b'" in result.err
    assert result.err.count("\n") == 2


def test_names_stay_text(run, table):
    names = ["[bold]a[/x]", "=1+1", "\x1b[2Jc", "@d;=2", ":smile:", "-f", "é\u202eg"]
    frame = table.set_axis(names, axis=1).assign(**{"\x1b[31m": "+SUM(A1)"})
    frame.to_csv("table.csv", index=False)
    result = run("pca table.csv -k 7 --loadings l.csv --scores s.csv")
    assert not {"\x1b", "\u202e"} & set(result.out + result.err)
    assert all(name in result.out for name in ("[bold]a[/x]", ":smile:", "\\x1b[2Jc"))
    with open("l.csv", encoding="utf-8-sig") as handle:
        assert {"'=1+1", "'@d;=2", "'-f", "é\\u202eg"} < {row[0] for row in csv.reader(handle)}
    assert Path("s.csv").read_text().splitlines()[1].startswith('"\'+SUM(A1)",')
    assert first(run("pca table.csv -k 7 --json"))["features"] == names


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-k 8", "-k 8 is too large; pass at most 7"),
        ("-k 0", "-k 0 is too small"),
        ("-k 2.5", "-k 2.5 is not a count"),
        ("-k 3,2 --components 3", "2 counts for --components 3"),
        ("--components 0", "--components 0"),
        (
            "-k 3 --include bb",
            "--include holds 'bb', which is not in table.csv; it has names such as 'b'",
        ),
        ("-k 3 --exclude 7", "positions from 0 to 6"),
        ("-k 3 --ridge 1", "--objective regression"),
        ("-k 1 --objective regression", "at least 2"),
        ("--deflation hotelling", "--deflation hotelling is not known"),
        ("--time-limit nan", "--time-limit nan"),
        ("--memory-limit lots", "--memory-limit"),
        ("--memory-limit 1kB", "needs"),
        ("--precomputed", "needs a square matrix"),
        ("--precomputed --scores s.csv", "--scores needs samples"),
        ("--candidates 2,3", "add -k auto"),
        ("--color height --report r.html", "height"),
        ("--missing zero", "--missing"),
        ("--header 0", "number from 1, or none"),
        ("--header 500", "row 500 is no header"),
        ("--sep ab", "--sep"),
        ("--encoding klingon", "--encoding"),
    ],
)
def test_bad_input_is_one_line(run, table, flags, words):
    table.assign(label="x").to_csv("table.csv", index=False)  # Its note must not add a line.
    assert words in run(f"pca table.csv {flags}").error


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-k 8", "(the table has 7 variables)"),
        ("-k 1 --include a,b", "-k 1 is less than the 2 variables in --include"),
        ("--include a --exclude a", "--include and --exclude both"),
        ("--ridge 1", "--ridge 1.0 does not apply to --objective variance"),
        ("--objective regression --non-negative", "--non-negative does not apply"),
    ],
)
def test_the_librarys_errors_speak_of_real_flags(run, table, flags, words):
    assert words in run(f"pca table.csv {flags}").error
