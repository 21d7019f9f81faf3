"""Several components beside their peers, the deflations, and the cost of gaps."""

import warnings

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

import sparsecert as sc
from benchmarks import _baselines
from benchmarks._harness import THREADS, best_times, load, print_table, run, timed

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


def distinct(folder, seconds=5):
    name, X = "generated", factor_data(70, 4000)
    if folder is not None:
        name, X = "riboflavin", load(folder, "riboflavin")[0]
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


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Of near copies and open gaps, which the tables show.
    run(several, distinct, gaps)
