"""The subset command, against enumeration."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import sparsecert as sc


@pytest.fixture
def frame(table, rng):
    """Write sales.csv: labels, a target that follows b and f, the variables, and two more."""
    noise = rng.standard_normal((3, len(table)))
    table.insert(0, "target", 2 * table["b"] - 3 * table["f"] + 5 + 0.3 * noise[0])
    frame = table.assign(other=table["f"] + table["c"] + noise[1], w=noise[2] ** 2)
    frame = frame.rename("shop {}".format)
    frame.to_csv("sales.csv")
    return frame


PLAIN = "subset sales.csv --target target --ignore other,w"
VARIABLES = list("abcdefg")


def enumerated(frame, targets, k):
    """Return the least residual, its variables, and their coefficients after the intercept."""
    fits = []
    for names in map(list, itertools.combinations(VARIABLES, k)):
        design = np.column_stack([np.ones(len(frame)), frame[names]])
        coef, residual, *_ = np.linalg.lstsq(design, frame[targets])
        fits.append((residual.sum(), names, coef))
    return min(fits, key=lambda fit: fit[0])


@pytest.mark.parametrize("targets", ["target", ["target", "other"]], ids=["one", "several"])
def test_each_size_is_the_best_by_enumeration(run, frame, targets):
    line = PLAIN if targets == "target" else "subset sales.csv --target target,other --ignore w"
    fits = run(f"{line} -k 1-3,5 --json").json["fits"]
    for k, fit in zip((1, 2, 3, 5), fits, strict=True):
        residual, names, coef = enumerated(frame, targets, k)
        assert (fit["features"], fit["support"]) == (names, list(map(VARIABLES.index, names)))
        assert_allclose([fit["intercept"], *fit["coef"]], coef, rtol=1e-7)
        proof = fit["certificate"]
        assert (proof["objective"], proof["status"]) == ("residual", "optimal")
        assert proof["bound"] <= residual * (1 + 1e-12) == pytest.approx(proof["value"])


@pytest.mark.parametrize(
    ("flags", "options", "condition"),
    [
        ("--no-intercept --ridge 40", {"fit_intercept": False, "ridge": 40}, "ridge penalty"),
        ("--non-negative", {"positive": True}, "non-negative"),
        ("--sum-to-one --start a,c", {"sum_to_one": True}, "sum to one"),
        ("--include g --exclude 1", {"include": ["g"], "exclude": ["b"]}, "without the excluded"),
        ("--weights w", {"sample_weight": "w"}, "weighted sum"),
    ],
)
def test_flags_reach_the_library_and_the_claim(run, frame, flags, options, condition):
    if "sample_weight" in options:
        options = {"sample_weight": frame["w"]}
    expected = sc.best_subset(frame[VARIABLES], frame["target"], 2, **options)
    (fit,) = run(f"{PLAIN} -k 2 {flags} --json").json["fits"]
    assert fit["features"] == list(expected.features)
    assert_allclose(fit["coef"], expected.coef[expected.support])
    assert condition in run(f"{PLAIN} -k 2 {flags}").out


def test_the_size_is_cross_validated_by_default(run, frame):
    result = run(f"{PLAIN} --json").json
    assert (result["cross_validation"]["k"], result["fits"][0]["features"]) == (2, ["b", "f"])
    assert "pass larger --candidates" in run(f"{PLAIN} --candidates 1,2").out


def test_a_path_prints_a_table_and_the_fit_of_least_extended_bic(run, frame):
    out = run(f"{PLAIN} -k 1-4 --next-best 2").out
    assert "80 samples of 7 variables, to predict 'target'" in out
    assert out.count("optimal ") == 6 and "2 variables, R2 0.99" in out
    assert "next best" in out and "No other choice is below" in out


def test_an_early_stop_claims_only_its_bound(run, rng):
    X = rng.standard_normal((40, 121))
    np.save("wide.npy", X)
    out = run("subset wide.npy --target 121 -k 8 --node-limit 1").out
    assert "no bound above 0" in out and "raise --node-limit" in out and "--ridge" in out
    assert "to predict 'column 121'" in out
    out = run("subset wide.npy --target 121 -k 8 --node-limit 100000 --ridge 30").out
    assert "Not proved to be the best. Proved: no choice of 8" in out


@pytest.mark.parametrize("typed", ["TARGET", "2"])
def test_a_target_keeps_the_name_in_the_file(run, frame, typed):
    frame.T.to_csv("rows.csv")
    for file in ("sales.csv", "rows.csv --transpose"):
        assert "to predict 'target'" in run(f"subset {file} --target {typed} -k 1").out


def test_other_layouts_give_the_same_fit(run, frame):
    X, y = frame[VARIABLES], frame["target"]
    X.assign(y=y).T.to_csv("rows.csv")
    np.savez("arrays.npz", data=X, y=y, names=VARIABLES)
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(np.column_stack([y, X])))
    _, _, coef = enumerated(frame, "target", 2)
    for line in (
        "rows.csv --transpose --target y",
        "arrays.npz --target y",
        "sparse.npz --target 1",
    ):
        (fit,) = run(f"subset {line} -k 2 --json").json["fits"]
        assert fit["support"] == [1, 5]
        assert_allclose(fit["coef"], coef[1:])


def test_gaps_in_the_target_are_refused_or_dropped(run, frame):
    frame.loc["shop 3", "target"] = frame.loc["shop 5", "a"] = np.nan
    frame.to_csv("sales.csv")
    assert "column 'target', first in row 5; pass --missing drop-rows" in run(f"{PLAIN} -k 2").error
    (fit,) = run(f"{PLAIN} -k 2 --missing drop-rows --json").json["fits"]
    assert_allclose(fit["coef"], enumerated(frame.dropna(), "target", 2)[2][1:])


def test_the_report_holds_every_size_and_keeps_names_as_text(run, frame):
    frame.rename(columns={"b": "<b>"}).to_csv("sales.csv")
    assert run(f"{PLAIN} -k 1-3 --report r.html").status == 0
    page = Path("r.html").read_text()
    assert all(f'id="size-{k}"' in page for k in (1, 2, 3)) and page.count("<circle") == 80 + 5
    assert "&lt;b&gt;" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-k 2", "--target"),
        ("--target targte", "such as 'target'"),
        ("--target 1", "has 80 classes ('shop 0', "),
        ("--target target -k 3-1", "not a count"),
        (
            "--target target -k 1-999999999",
            "-k 10 is too large; pass at most 9 (the table has 9 variables)",
        ),
        ("--target target -k 2,3 --save m.json", "one model"),
        ("--target target -k 2 --candidates 2", "-k auto"),
        ("--target target --weights a", "--weights has a negative"),
        ("--target target --weights target", "a target too"),
        ("--target target,w --weights 11", "a target too"),
        ("--target target --target other --sum-to-one", "--sum-to-one takes one target"),
        ("--target target --missing pairwise", "--missing"),
        ("--target target -k 2 --rule best", "-k auto"),
        ("--target target --family poisson", "--family poisson needs counts"),
    ],
)
def test_bad_input_is_one_line(run, frame, flags, words):
    assert words in run(f"subset sales.csv {flags}").error


def test_a_target_with_a_repeated_name_is_not_guessed(run):
    pd.DataFrame(np.eye(4) + 0.5, columns=list("yaby")).to_csv("t.csv", index=False)
    assert "name of columns [1, 4]" in run("subset t.csv --target y -k 1").error


def test_noise_gets_no_variable(run, rng):
    np.save("noise.npy", rng.standard_normal((30, 21)))
    result = run("subset noise.npy --target 21 -k 1-4 --json").json
    assert (len(result["fits"]), result["best"]["support"]) == (4, [])
    out = run("subset noise.npy --target 21 --max-nonzero 2 --save m.json --report r.html").out
    assert "Best subset: no variable" in out
    values = run("apply m.json noise.npy --ignore 21 --json").json["values"]
    assert_allclose(values, np.full((30, 1), np.load("noise.npy")[:, 20].mean()))


def test_a_criterion_is_claimed_for_every_size(run, frame):
    out = run(f"{PLAIN} -k BIC --next-best 1").out
    assert "Proved: no choice of up to 7 variables has a smaller BIC" in out


def test_escape_codes_in_several_targets_stay_text(run, frame):
    frame.rename(columns={"other": "[b]\x1b[2J"}).to_csv("sales.csv")
    out = run("subset sales.csv --target 2,10 -k 1").out
    assert "\x1b" not in out and out.count("[b]\\x1b[2J") == 2


@pytest.fixture
def flats(rng):
    """Write flats.csv, whose rent follows a number, a factor of text and one of codes."""
    frame = pd.DataFrame({"area": rng.normal(60, 9, 60), "noise": rng.random(60)})
    frame = frame.assign(garden=rng.choice(["No", "Yes"], 60), zone=rng.integers(1, 4, 60))
    rent = frame.area + 30 * (frame.garden == "Yes") + 20 * (frame.zone == 2)
    frame.assign(rent=rent + 0.1 * rng.standard_normal(60)).to_csv("flats.csv", index=False)
    return pd.read_csv("flats.csv")


def test_factors_are_chosen_saved_and_applied(run, flats):
    line = "subset flats.csv --target rent -k 3 --factor zone"
    (fit,) = run(f"{line} --json --save m.json").json["fits"]
    assert (fit["features"], fit["support"]) == (["area", "garden", "zone"], [0, 2, 3])
    assert fit["terms"] == ["area", "garden[Yes]", "zone[2]", "zone[3]"]
    assert_allclose(fit["coef"], [1, 30, 20, 0], atol=0.1)
    flats[:1].to_csv("new.csv", index=False)
    assert_allclose(run("apply m.json new.csv --json").json["values"], [[flats.rent[0]]], atol=0.5)
    flats[:1].assign(zone=7).to_csv("new.csv", index=False)
    assert "'7' in column 'zone'" in run("apply m.json new.csv").error


@pytest.mark.parametrize(
    ("flags", "n_samples"),
    [("--exclude noise", 60), ("--missing median", 59), ("--missing drop-columns", 59)],
)
def test_gaps_cost_no_more_samples_than_they_must(run, flats, flags, n_samples):
    flats.loc[::2, "noise"] = np.nan
    flats.loc[: 59 - n_samples, "rent"] = np.nan
    flats.to_csv("flats.csv", index=False)
    out = run(f"subset flats.csv --target rent -k 2 {flags}").out
    assert f": {n_samples} samples of" in out and "garden[Yes]" in out


@pytest.mark.parametrize("classes", [(0, 1), ("No", "Yes")])
def test_two_classes_get_odds_ratios(run, frame, classes, rng):
    is_second = frame["b"] + 2 * rng.logistic(size=80) > 0
    frame.assign(target=np.where(is_second, *classes[::-1])).to_csv("sales.csv")
    expected = sc.best_subset(frame[VARIABLES], is_second, 1)
    result = run(f"{PLAIN} -k 1 --json --save m.json --resample 4 --report r.html").json
    (fit,) = result["fits"]
    assert (result["family"], result["classes"]) == ("binomial", list(classes))
    assert_allclose(fit["odds_ratio"], np.exp(expected.coef[expected.support]))
    assert (result["resampling"]["n_resamples"], len(result["resampling"]["interval"])) == (4, 1)
    values = np.array(run("apply m.json sales.csv --json").json["values"])
    assert_allclose(values[:, -1], expected.predict(frame[VARIABLES]))
    page = Path("r.html").read_text()
    assert all(words in page for words in ("odds ratio", "held-out deviance", "ROC", "Calibration"))


def test_separation_prints_no_coefficient(run, frame):
    frame.assign(target=(frame["b"] > 0).astype(int)).to_csv("sales.csv")
    (fit,) = run(f"{PLAIN} -k 1 --json").json["fits"]
    assert (fit["separated"], fit["coef"], fit["odds_ratio"]) == (True, [None], [None])
    assert "Separation" in run(f"{PLAIN} -k 1").out


@pytest.mark.parametrize(("name", "n_classes"), [("class", 4), ("Cell_type", 3), ("outcome", 2)])
def test_class_codes_are_not_taken_for_amounts(run, table, name, n_classes):
    table.assign(**{name: np.arange(80) % n_classes + 1}).to_csv("t.csv", index=False)
    assert "codes for classes; pass --family" in run(f"subset t.csv --target {name} -k 1").error
    assert run(f"subset t.csv --target {name} -k 1 --family gaussian").status == 0
