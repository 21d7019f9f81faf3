"""Components of every kind of input, with gaps too, under every deflation."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from scipy import sparse

import sparsecert as sc
from sparsecert.covariance import _build, _deflate, regress_out
from sparsecert.pca._problem import DEFLATIONS, prepare
from sparsecert.pca._several import fit_components
from tests.soak import exact


def awkward_samples(rng):
    """Return factors and noise, with some of: zeros, copies, ties, giants and large means."""
    n, p = int(rng.integers(3, 25)), int(rng.integers(4, 10))
    X = rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) * 10 ** rng.choice([0, 0, 0, 3, 6.0])
    X += rng.normal(size=(n, p)) * rng.choice([1, 1, 1, 1e-6, 0])
    has = rng.random(6) < 0.25
    if has[0]:
        X = np.round(X)
    if has[1]:
        X *= rng.random((n, p)) < 0.5
    if has[2]:
        X[:, 1] = X[:, 0] * (1 + rng.choice([0, 1e-9]))
    if has[3]:
        X *= 10 ** rng.uniform(-3, 3, p)
    if has[4]:
        X[:, -1] += 1e7
    X[0] += X.min(axis=0) == X.max(axis=0)  # Constant columns have tests of their own.
    return X * 2.0 ** (has[5] * rng.integers(-200, 200))


@contextmanager
def any_kind(rng, X, options):
    """Yield X as one kind of input, half the time on the tiled path with very short lists."""
    kind = rng.choice(["array", "sparse", "dask"], p=[0.6, 0.39, 0.01])
    if kind == "dask":
        import dask.array as da

        X = da.from_array(X, chunks=(7, 3))
    changes, make_plan = {}, _build.make_plan
    if rng.random() < 0.5:
        changes = {"form": False, "form_up_to": 0, "side": max(5, X.shape[1] // 3)}
        changes |= {"can_keep_tiles": kind != "dask" and rng.random() < 0.5}
        changes |= {"can_form": options["missing"] == "pairwise"}
        changes |= {"longest_list": int(rng.integers(1, 4)), "spare_bytes": rng.choice([0, 1e6])}
    with (
        mock.patch.object(_build, "make_plan", lambda *a: make_plan(*a)._replace(**changes)),
        mock.patch.object(_deflate, "_MOST_READ_AGAIN", rng.choice([0, 0.5, 1])),
        mock.patch.object(_deflate, "_LOOSENING", rng.choice([0.25, 10])),
    ):
        yield sparse.csr_array(X) if kind == "sparse" else X


def any_options(rng, p):
    order = rng.permutation(p).tolist()
    return {
        "scale": bool(rng.random() < 0.3),
        "center": bool(rng.random() < 0.8),
        "include": order[:1] if rng.random() < 0.2 else [],
        "exclude": order[-1:] if rng.random() < 0.2 else [],
        "start": order[1:3],
        "node_limit": [None, None, 0, 3][rng.integers(4)],
        "n_threads": 1,
    }


def assert_holds(component, G, allowed, include, unit):
    """Check a component of G, which the oracle knows to within rounding of ``unit``."""
    proof, k = component.certificate, len(component.support)
    best = exact.top_eigenvalues(G, exact.subsets(allowed, k, include)).max()
    u = exact.widen(component.loadings)
    noise = 100 * np.finfo(exact.WIDE).eps * unit
    assert set(include) <= set(component.support) <= set(allowed)
    assert proof.bound >= best - noise
    if proof.status == "optimal":
        assert u @ G @ u >= best - 2e-6 * abs(best) - 3e-8 * typical(G, allowed) - noise


def typical(G, allowed):
    sizes = np.sort(np.abs(G.diagonal()[allowed]))
    return np.median(sizes[sizes > 0]) if sizes.any() else 0


def with_gaps(rng, X, options):
    """Return X with gaps half of the time, the options for those, and the exact covariance."""
    method = str(rng.choice(["error", "error", "error", "mean", "median", "pairwise"]))
    is_gap = (rng.random(X.shape) < 0.4) & (method != "error")
    is_gap[:2] = is_gap[X.argmin(axis=0)] = is_gap[X.argmax(axis=0)] = False
    X, options = np.where(is_gap, np.nan, X), options | {"missing": method}
    if method == "pairwise":
        return X, options, exact.pairwise_covariance(X, options["center"], options["scale"])
    fill = 0 if method == "error" else prepare(X, missing=method).covariance.fill
    filled = np.where(is_gap, fill, X)
    return X, options, exact.covariance(filled, options["center"], options["scale"])


def check_one_component(rng):
    X = awkward_samples(rng)
    p = X.shape[1]
    k, (X, options, G) = int(rng.integers(1, p)), with_gaps(rng, X, any_options(rng, p))
    with any_kind(rng, X, options) as given:
        found = sc.sparse_pca(given, k, **options)
    allowed = sorted(set(range(p)) - set(options["exclude"]))
    assert_holds(found, G, allowed, options["include"], G.diagonal()[allowed].max())


def check_several_components(rng):
    X = awkward_samples(rng)
    p, deflation = X.shape[1], str(rng.choice(DEFLATIONS))
    X, options, G = with_gaps(rng, X, any_options(rng, p))
    sizes = rng.integers(1, p // 3 + 1 if deflation == "disjoint" else p, size=min(3, p - 2))
    sizes = sizes[np.cumsum(sizes) < p] if deflation == "disjoint" else sizes
    if rng.random() < 0.25:  # A given matrix, which is often indefinite.
        G = G.astype(float) * (1 + rng.choice([0, 0.3]) * rng.uniform(-1, 1, (p, p)))
        X = (G + G.T) / 2
        G = exact.widen(X)
        options |= {"scale": False, "missing": "error", "precomputed": True}
    with any_kind(rng, X, options) as given, recorded_skips() as skipped:
        problem = prepare(given, len(sizes), deflation, **options)
        found = fit_components(problem, sizes, compare_pca=False)
    allowed, include = sorted(set(range(p)) - set(options["exclude"])), options["include"]
    unit = np.abs(G[np.ix_(allowed, allowed)]).max()
    for t, component in enumerate(found.components):
        assert_holds(component, G, allowed, include, unit)
        if deflation == "disjoint":
            allowed, include = sorted(set(allowed) - set(component.support)), []
        elif (key := (t, component.loadings[allowed].tobytes())) not in skipped:
            G = exact.deflated(G, component.loadings, deflation)
        else:
            proof = component.certificate
            most = 1e-9 * unit + 2 * skipped[key] * (proof.status != "optimal")
            assert proof.value <= most, "A score of some variance was not regressed on."
            break


def wide_samples(rng, p, k):
    """Return samples that are multiples of 2⁻¹⁰, and two planted groups of k among p variables.

    Some have a factor on every variable, near copies, unequal units or a timestamp.
    """
    n, has = int(rng.integers(8, 120)), rng.random(4) < 0.35
    X, groups = rng.normal(size=(n, p)), rng.permutation(p)[: 2 * k].reshape(2, k)
    for group in groups:
        X[:, group] += rng.normal(size=(n, 1)) * rng.choice([-1, 1], k) * rng.choice([0.5, 1, 3])
    if has[0]:
        X += rng.normal(size=(n, 1)) * rng.uniform(-2, 2, p)
    if has[1]:
        X[:, rng.integers(p, size=3)] = X[:, groups[0, :1]] + 2e-3 * rng.normal(size=(n, 3))
    if has[2]:
        X *= 10 ** rng.uniform(-1, 1, p)
    X = np.round(X * 1024) / 1024
    X[:, groups[0, 0]] += has[3] * 1.7e12
    return X, np.sort(groups)


def wide_options(rng):
    limit = [0, 30, 500][rng.integers(3)]
    return {"scale": rng.random() < 0.5, "missing": "error", "node_limit": limit, "n_threads": 1}


def assert_below(G, supports, component):
    """Check that the exact values of some supports of G do not exceed a component's bound."""
    values = exact.top_eigenvalues(G, np.array(supports))
    assert values.max() <= component.certificate.bound + 1e-15 * np.abs(values).max()


def check_planted_supports_of_wide_samples(rng):
    k = int(rng.integers(2, 9))
    X, groups = wide_samples(rng, int(rng.integers(100, 250)), k)
    options, deflation = wide_options(rng), str(rng.choice(["schur", "projection"]))
    with any_kind(rng, X, options) as given:
        problem = prepare(given, 3, deflation, **options)
        found = fit_components(problem, k, compare_pca=False).components
    # Any support will do, so the other components' are tried as well.
    supports = np.array([*groups, *(component.support for component in found)])
    used = np.unique(supports)
    G = exact.covariance(X[:, used], scale=options["scale"])
    for component in found:
        assert_below(G, used.searchsorted(supports), component)
        G = exact.deflated(G, component.loadings[used], deflation)


def check_related_problems_agree(rng):
    """A smaller k or an excluded column gains nothing; order and exact shifts change nothing."""
    p, k = int(rng.integers(30, 80)), int(rng.integers(2, 7))
    X, options = wide_samples(rng, p, k)[0], wide_options(rng)
    G, order = exact.covariance(X, scale=options["scale"]), rng.permutation(p)
    with any_kind(rng, X, options) as given:
        smaller, found = sc.sparse_pca_path(given, [k - 1, k], **options)
        without = sc.sparse_pca(given, k, exclude=rng.choice(found.support), **options)
    shifted = X[:, order] + np.round(10 ** rng.uniform(0, 11, p)) * (rng.random(p) < 0.3)
    with any_kind(rng, shifted, options) as given:
        moved = sc.sparse_pca(given, k, **options)
    assert smaller.variance <= found.variance * (1 + 1e-12)
    assert_below(G, [smaller.support], found)
    assert_below(G, [without.support, order[moved.support]], found)
    assert_below(G, [found.support], moved)


@contextmanager
def recorded_skips():
    """Yield the error of each score that a Schur step skips, by the step's number and loadings."""
    skipped = {}

    def step(matrix, loadings):
        n_steps, base = 0, matrix
        while hasattr(base.store, "steps"):
            n_steps, base = n_steps + len(base.store.steps.U), base.store.steps.base
        result, key = regress_out(matrix, loadings), (n_steps, loadings.tobytes())
        skipped.pop(key, None)  # An earlier component may have changed since.
        if result is matrix:
            skipped[key] = matrix.error * np.abs(loadings).sum() ** 2
        return result

    with mock.patch("sparsecert.pca._turns.regress_out", step):
        yield skipped
