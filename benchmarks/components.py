"""Several components, the path over k, time limits, gaps and non-negative loadings."""

import warnings

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks import _baselines
from benchmarks._harness import THREADS, best_times, load, print_table, run, timed
from benchmarks.wide import time_in, time_in_passes
from sparsecert.covariance._dense import Dense
from tests.pca.oracles import best_non_negative

N_COMPONENTS, K = 5, 10


def factor_data(n_samples, n_features, seed=0):
    """Return samples of overlapping sparse factors, in noise of unequal spreads."""
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((12, n_features)) * (rng.random((12, n_features)) < 0.05)
    noise = rng.standard_normal((n_samples, n_features)) * rng.uniform(0.3, 1, n_features)
    return rng.standard_normal((n_samples, 12)) @ factors + noise


def centred_samples(array, precomputed):
    """Return centred samples with the data set's covariance, for a peer that takes no other."""
    if not precomputed:
        return array - array.mean(axis=0)
    values, vectors = np.linalg.eigh(array)
    root = np.sqrt(values.clip(min=0) * (len(array) - 0.5))[:, None] * vectors.T
    return np.vstack([root, -root])


def adjusted_share(X, loadings):
    """Return the scores' variance, each after regression on the earlier ones, as a share of X's."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    scores = X @ (loadings / np.where(lengths > 0, lengths, 1)).T
    return np.sum(np.linalg.qr(scores, mode="r").diagonal() ** 2) / np.sum(X**2)


def in_turn(method, X):
    """Run a peer's one-component method under Schur deflation."""
    found = []
    for _ in range(N_COMPONENTS):
        found.append(method(X, K))
        score = X @ found[-1]
        X = X - np.outer(score, score @ X / (score @ score))
    return np.array(found)


def abess(X, k):
    return _baselines.abess_pca(X, k, exchange_num=k, max_iter=100)


def joint_sklearn(X):
    """Return the default fit with the most nonzeros up to our count, and that one fit's time."""
    low, high = 0.0, np.sqrt(len(X) * X.var(axis=0).max())
    fits = []
    for _ in range(6):
        model = decomposition.SparsePCA(N_COMPONENTS, alpha=(low + high) / 2, random_state=0)
        loadings, seconds = timed(lambda model=model: model.fit(X).components_)
        if np.count_nonzero(loadings) > N_COMPONENTS * K:
            low = model.alpha
        else:
            high = model.alpha
            fits.append((loadings, seconds))
    return max(fits, key=lambda fit: np.count_nonzero(fit[0]))


def compare(name, array, precomputed):
    X = centred_samples(array, precomputed)
    rows = []

    def add(method, loadings, seconds, proved="none"):
        share = adjusted_share(X, loadings)
        rows.append([name, method, np.count_nonzero(loadings), f"{share:.3%}", proved, seconds])
        return share

    model = sc.SparsePCA(N_COMPONENTS, K, precomputed=precomputed, n_threads=THREADS)
    (our_seconds,) = best_times(lambda: model.fit(array))
    n_proved = sum(proof.status == "optimal" for proof in model.certificates_)
    ours = add("sparsecert", model.components_, our_seconds, n_proved)
    joint, joint_seconds = joint_sklearn(X)
    single, single_seconds = timed(lambda: in_turn(_baselines.sklearn_pca, X))
    peers = [
        add("abess, in turn", *timed(lambda: in_turn(abess, X))),
        add("scikit-learn, in turn", single, single_seconds),
        add("scikit-learn, one joint fit", joint, joint_seconds),
    ]
    speeds = [round(seconds / our_seconds, 1) for seconds in (single_seconds, joint_seconds)]
    return rows, [name, f"{ours / max(peers):.4f}", *map(str, speeds)]


def several(folder):
    if folder is None:
        cases = {"generated": (factor_data(100, 500), False)}
    else:
        cases = {name: load(folder, name) for name in ("riboflavin", "snp500")}
    with threadpool_limits(THREADS):
        results = [compare(name, *case) for name, case in cases.items()]
    print_table(
        "Five components of ten variables",
        ["data", "method", "nonzeros", "adjusted variance", "proved", "seconds"],
        [row for rows, _ in results for row in rows],
    )
    print_table(
        "Against the peers",
        [
            "data",
            "adjusted variance / best peer's",
            "speed / scikit-learn at 10 each, penalty search included",
            "speed / one joint fit, penalty given",
        ],
        [summary for _, summary in results],
    )


def wide_table(folder):
    if folder is None:
        return "generated", factor_data(70, 4000)
    return "riboflavin", load(folder, "riboflavin")[0]


def distinct(folder, seconds=5):
    name, X = wide_table(folder)
    rows = []
    for deflation in ("schur", "projection", "disjoint"):
        options = {"scale": True, "time_limit": seconds, "n_threads": THREADS}
        model = sc.SparsePCA(N_COMPONENTS, 50, deflation=deflation, **options).fit(X)
        shares = (model.adjusted_variance_ratio_, model.explained_variance_ratio_)
        alike = np.abs(np.triu(model.score_correlation_, 1)).max()
        gap = max(proof.gap for proof in model.certificates_)
        rows.append([deflation, *(f"{share.sum():.2%}" for share in shares), alike, f"{gap:.1%}"])
    print_table(
        f"Five components of 50 on scaled {name}, in {seconds} s",
        ["deflation", "adjusted variance", "spanned", "largest correlation", "widest gap"],
        rows,
    )


def limits(folder):
    name, X = wide_table(folder)
    options = {"scale": True, "time_limit": 1, "n_threads": THREADS}

    def fifty(deflation):
        return sc.SparsePCA(50, 30, deflation=deflation, compare_pca=False, **options).fit(X)

    calls = {
        "the 5,000 best of 30": lambda: sc.sparse_pca(X, 30, n_best=5000, **options),
        "a path over 99 sizes": lambda: sc.sparse_pca_path(X, range(2, 101), **options),
        "50 components of 30, projection": lambda: fifty("projection"),
        "50 components of 30, Schur": lambda: fifty("schur"),
    }
    sc.SparsePCA(2, 10, **options).fit(X)
    rows = []
    for work, call in calls.items():
        # Once a covariance has been formed, each Schur step passes over that and not the data.
        with time_in_passes() as passes, time_in(Dense, "neighbours") as formed:
            seconds = timed(call)[1]
        rows.append([work, seconds, sum(passes), sum(formed), seconds - sum(passes + formed)])
    print_table(
        f"Many searches under time_limit=1, on scaled {name}",
        [
            "work",
            "seconds",
            "in passes over the data",
            "over its covariance",
            "the rest",
        ],
        rows,
    )


def gaps(folder, n=2500, p=3000):
    X, _ = sc.datasets.spiked_model(n, p, 10, random_state=0)
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)
    inputs = {"error": X, "mean": holed, "median": holed, "pairwise": holed}
    calls = [
        lambda rule=rule, Y=Y: sc.sparse_pca(Y, 10, missing=rule, n_threads=THREADS)
        for rule, Y in inputs.items()
    ]
    statuses = [call().certificate.status for call in calls]
    times = best_times(*calls, repeats=1)
    print_table(
        f"Spiked model, {n:,} × {p:,}, k = 10, with 2% of the values missing",
        ["missing", "status", "seconds", "time / that without gaps"],
        [[*row, row[-1] / times[0]] for row in zip(inputs, statuses, times, strict=True)],
    )


def path(folder):
    if folder is None:
        name, G = "generated", np.cov(factor_data(100, 500), rowvar=False)
    else:
        name, G = "lymphoma500", load(folder, "lymphoma500")[0]
    sizes, options = range(1, 21), {"precomputed": True, "n_threads": THREADS}
    found = sc.sparse_pca_path(G, sizes, **options)
    together, apart = best_times(
        lambda: sc.sparse_pca_path(G, sizes, **options),
        lambda: [sc.sparse_pca(G, k, **options) for k in sizes],
        repeats=7,
    )
    n_proved = sum(c.certificate.status == "optimal" for c in found)
    print_table(
        "The path k = 1 to 20",
        ["data", "proved", "path, s", "20 separate calls, s", "speed-up"],
        [[name, n_proved, together, apart, apart / together]],
    )


def non_negative(folder):
    rng = np.random.default_rng(0)
    drawn = [np.corrcoef(rng.standard_normal((10, 15))) for _ in range(100)]
    cases = {name: [load(folder, name)[0]] for name in (("pitprops", "wine") if folder else ())}
    cases["random correlations of 10 variables"] = drawn
    options = {"precomputed": True, "positive": True, "n_threads": THREADS}
    sc.sparse_pca(drawn[0], 5, **options)
    rows = []
    for name, matrices in cases.items():
        found, seconds = timed(lambda Gs=matrices: [sc.sparse_pca(G, 5, **options) for G in Gs])
        truths, slow = timed(lambda Gs=matrices: [best_non_negative(G, 5) for G in Gs])
        n_proved = sum(c.certificate.status == "optimal" and c.loadings.min() >= 0 for c in found)
        n_equal = np.isclose([c.variance for c in found], truths, rtol=1e-6, atol=0).sum()
        rows.append([name, len(matrices), n_proved, n_equal, seconds, slow])
    print_table(
        "Non-negative loadings at k = 5",
        ["data", "matrices", "proved", "equal", "seconds", "enumeration, s"],
        rows,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Of near copies and open gaps, which the tables show.
    run(several, distinct, limits, gaps, path, non_negative)
