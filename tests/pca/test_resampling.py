import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold

import sparsecert as sc
from tests.pca.oracles import noise, table


@pytest.mark.parametrize("seed", range(3))
def test_cross_validation_finds_the_planted_size(seed):
    X, u = sc.datasets.spiked_model(2000, 50, 5, loadings="equal", random_state=seed)
    model = sc.SparsePCACV(candidates=[2, 4, 5, 6, 10] if seed else None).fit(X)
    assert model.n_nonzero_ == 5
    assert_array_equal(model.results_[0].support, np.flatnonzero(u))
    assert model.certificates_[0].status == "optimal"
    (chosen,) = [line for line in str(model.cross_validation_).splitlines() if "chosen" in line]
    assert chosen.split()[0] == "5"


@pytest.mark.parametrize("deflation", ["schur", "disjoint"])
def test_folds_are_scored_on_samples_that_they_never_saw(rng, deflation):
    X = table(rng).to_numpy()
    options = {"scale": True, "deflation": deflation, "exclude": [0]}
    model = sc.SparsePCACV(2, [3, 2], KFold(3), **options).fit(X)
    for k, row in zip([2, 3], model.cross_validation_.scores, strict=True):
        for score, (train, test) in zip(row, KFold(3).split(X), strict=True):
            # At k = 2 the two loadings tie in size, which leaves their sign, not their span, open.
            Q = np.linalg.qr(sc.SparsePCA(2, k, **options).fit(X[train]).components_.T)[0]
            held_out = (X[test] - X[train].mean(axis=0)) / X[train].std(axis=0, ddof=1)
            assert score == pytest.approx(((held_out @ Q) ** 2).sum() / len(test))


def test_one_standard_error_rule():
    # The best mean is 10 with a standard error of 1, so 9.1 is near enough and 8.9 is not.
    scores = np.array([[8.9, 8.9], [9.1, 9.1], [9.0, 11.0], [9.5, 9.5]])
    result = sc.CrossValidation(np.array([1, 2, 3, 4]), scores)
    assert result.standard_error[2] == pytest.approx(1)
    assert result.n_nonzero == 2


def test_the_rule_best_takes_the_best_mean():
    X, _ = sc.datasets.spiked_model(150, 12, 6, random_state=1)
    cautious, best = (sc.SparsePCACV(rule=rule).fit(X) for rule in ("one_se", "best"))
    scores = best.cross_validation_
    assert cautious.n_nonzero_ < best.n_nonzero_ == scores.candidates[scores.mean.argmax()]
    assert len(best.results_[0].support) == best.n_nonzero_


def test_default_candidates_respect_the_constraints(rng):
    model = sc.SparsePCACV(2, cv=2, include=["a", "b"], deflation="disjoint").fit(table(rng))
    assert model.cross_validation_.candidates.tolist() == [2, 3, 4]


def test_seed_and_groups_decide_the_folds(rng):
    X = table(rng)
    first, again, other = (
        sc.SparsePCACV(1, [2], 2, seed).fit(X).cross_validation_.scores for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    grouped = sc.SparsePCACV(1, [2], GroupKFold(2)).fit(X, groups=np.arange(60) // 30)
    halves = sc.SparsePCACV(1, [2], KFold(2)).fit(X)
    assert_allclose(grouped.cross_validation_.mean, halves.cross_validation_.mean)


def test_a_column_that_is_constant_in_one_fold_does_no_harm(rng):
    X = table(rng, 20, 4).assign(d=np.eye(20)[0])
    model = sc.SparsePCACV(candidates=[2, 4], scale=True, include="d").fit(X)
    assert np.isfinite(model.cross_validation_.scores).all()
    assert "d" in model.results_[0].features


def test_frequency_separates_planted_variables_from_ties(rng):
    X = table(rng, 400, 6)
    X[:] = rng.standard_normal(X.shape)
    X[["b", "e"]] += 2 * rng.standard_normal((400, 1))
    result = pickle.loads(pickle.dumps(sc.selection_frequency(X, 3, n_resamples=20)))
    assert result.table().iloc[:2].to_dict() == {"b": 1, "e": 1}
    assert 0 < result.table().iloc[2] < 1
    assert result.frequency.sum() == pytest.approx(3)
    assert (result.n_resamples, result.n_proved) == (20, 20)
    assert "b  100%" in repr(result)
    assert_array_equal(sc.selection_frequency(X, 3, n_resamples=20).frequency, result.frequency)


def test_a_target_makes_it_resample_the_best_subset(rng):
    X = table(rng, n_features=5)
    y = X["b"] - X["e"] + 0.01 * rng.standard_normal(60)
    result = sc.selection_frequency(X, 2, y=y, n_resamples=3, exclude="a")
    assert (result.frequency.tolist(), result.n_resamples) == ([0, 1, 0, 0, 1], 3)


def test_frequency_counts_a_variable_once_across_components(rng):
    result = sc.selection_frequency(table(rng), 3, n_components=2, include="a", n_resamples=4)
    assert result.frequency[0] == 1
    assert 3 < result.frequency.sum() <= 5


def test_resamples_report_what_was_not_proved_and_can_be_stopped(rng):
    limited = sc.selection_frequency(noise(rng), 20, n_resamples=3, node_limit=30)
    assert (limited.n_resamples, limited.n_proved) == (3, 0)
    stopped = sc.selection_frequency(noise(rng), 20, callback=lambda certificate: True)
    assert stopped.n_resamples == 1
    assert stopped.frequency.sum() == 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: sc.selection_frequency(X.cov(), 2, precomputed=True), "needs samples"),
        (lambda X: sc.selection_frequency(X[:2], 2), "2 samples; resampling needs at least 3"),
        (lambda X: sc.selection_frequency(X, 2, n_resamples=0), "n_resamples=0"),
        (lambda X: sc.selection_frequency(X, 2, random_state=-1), "random_state=-1"),
        (lambda X: sc.selection_frequency(X, 2, y=X["a"], n_components=2), "not apply with y"),
        (lambda X: sc.SparsePCACV(rule="min").fit(X), "rule='min' is not known"),
        (lambda X: sc.SparsePCACV(1, range(1, 10**10)).fit(X), "candidates lists more than"),
        (lambda X: sc.sparse_pca_path(X, range(1, 10**10)), "n_nonzero lists more than"),
        (lambda X: sc.SparsePCACV(cv=1).fit(X), "cv=1 is too small"),
        (lambda X: sc.SparsePCACV(cv=2).fit(X[:3]), "cv must give"),
        (lambda X: sc.SparsePCACV(candidates=[2, 9]).fit(X), "candidates=9 is too large"),
    ],
)
def test_bad_arguments_are_named(rng, call, message):
    with pytest.raises(ValueError, match=message):
        call(table(rng))
