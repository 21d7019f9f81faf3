"""Enumeration in higher precision, awkward problems, and ways to force a search's course.

The oracle decides nothing about dependent columns. It fits every part of every support that is
independent by a wide margin, lets no column stand in for another, and asks only that no such fit
lies beyond the bound.
"""

import itertools
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest import mock

import numpy as np

import sparsecert as sc
from sparsecert.branching._ladder import Ladder
from sparsecert.subset._prepare import prepare
from sparsecert.subset.squares import _starts
from sparsecert.subset.squares._perspective import Perspective
from sparsecert.subset.squares._search import SubsetSearch
from sparsecert.subset.squares._tree import SubsetTree
from sparsecert.subset.squares._weak import Dominance, LevelTest
from tests.soak.exact import subsets, widen


def _least_squares(A, B):
    """Solve a stack of problems by Gram and Schmidt. Return the residuals and the fits."""
    count, _, k = A.shape
    Q, R = np.zeros_like(A), np.zeros((count, k, k), A.dtype)
    for j in range(k):
        q = A[:, :, j]
        for _ in range(2):
            along = np.einsum("snk,sn->sk", Q.conj(), q)
            q, R[:, :, j] = q - np.einsum("snk,sk->sn", Q, along), R[:, :, j] + along
        new = np.linalg.norm(q, axis=1)
        R[:, j, j] = length = np.where(new > 0, new, np.finfo(float).max)
        Q[:, :, j] = q / length[:, None]
    coef = np.einsum("snk,snt->skt", Q.conj(), B)
    left = B - Q @ coef
    for j in reversed(range(k)):
        coef[:, j] -= np.einsum("sk,skt->st", R[:, j, j + 1 :], coef[:, j + 1 :])
        coef[:, j] /= R[:, j, j, None]
    return (np.abs(left) ** 2).sum(axis=1), coef


def stacked(X, y, fit_intercept=True, sample_weight=None, **penalty):
    """Return centred, weighted X and y, over the rows of the ridge."""
    p = X.shape[1]
    both = widen(np.column_stack([X, y]))
    w = widen(np.ones(len(X)) if sample_weight is None else sample_weight)
    for _ in range(2 * fit_intercept):
        both = both - w @ both / w.sum()
    roots = np.sqrt(_penalties(X, fit_intercept, sample_weight=sample_weight, **penalty))
    both = np.vstack([both * np.sqrt(w)[:, None], roots[:, None] * np.eye(p, both.shape[1])])
    return both[:, :p], both[:, p:]


def _fits(A, B, supports, sum_to_one, margins):
    """Return each support's residuals, and its coefficients in order of their columns' lengths.

    The residuals are infinite unless changing each column by its margin leaves them independent.
    """
    # The shortest goes first: subtracting a giant from the others would round them away.
    order = np.linalg.norm(A, axis=0)[supports].argsort(axis=1)
    supports = np.take_along_axis(supports, order, axis=1)
    columns, margins = A.T[supports].transpose(0, 2, 1), margins[supports]
    targets = np.repeat(B[None], len(supports), axis=0)
    if sum_to_one:
        columns, targets = columns[:, :, 1:] - columns[:, :, :1], targets - columns[:, :, :1]
        margins = margins[:, 1:] + margins[:, :1]
    scaled = (columns / margins[:, None]).astype(complex if np.iscomplexobj(A) else float)
    is_clear = (np.linalg.svd(scaled, compute_uv=False) > 1).sum(axis=1) == margins.shape[1]
    values = np.full((len(supports), B.shape[1]), np.inf, A.real.dtype)
    coef = np.zeros((len(supports), margins.shape[1], B.shape[1]), A.dtype)
    values[is_clear], coef[is_clear] = _least_squares(columns[is_clear], targets[is_clear])
    if sum_to_one:
        coef = np.concatenate([1 - coef.sum(axis=1, keepdims=True), coef], axis=1)
    return values, coef


def _margins(X, A, B, sum_to_one, margin, sample_weight=None, **_):
    """Return changes of the columns that are several times any that rounding could explain.

    With a small ``margin`` they are no more than the rounding of the entries.
    """
    raw = np.sqrt((np.ones(len(X)) if sample_weight is None else sample_weight) @ abs(X) ** 2)
    lengths = np.linalg.norm(A, axis=0)
    if sum_to_one:
        lengths = 10 * (lengths + np.linalg.norm(B))
    return 2e-13 * margin * lengths + max(2e-15 * margin, 2e-16) * raw + 1e-300


def least_residuals(X, y, most, exclude=(), positive=False, sum_to_one=False, margin=1.0, **rest):
    """Map each set of at most so many columns to its clearly independent parts' least residual.

    Return also the size of the largest such part of each.
    """
    A, B = stacked(X, y, **rest)
    margins = _margins(X, A, B, sum_to_one, margin, **rest)
    allowed = [j for j in range(X.shape[1]) if j not in exclude]
    least = {(): np.full(B.shape[1], np.inf) if sum_to_one else (np.abs(B) ** 2).sum(axis=0)}
    ranks = {(): 0}
    for size in range(1, min(most, len(allowed)) + 1):
        supports = subsets(allowed, size)
        values, coef = _fits(A, B, supports, sum_to_one, margins)
        is_clear = np.isfinite(values[:, 0])
        if positive:  # A non-negative fit is the plain fit on the variables that it uses.
            values[(coef < 0).any(axis=1)] = np.inf
        for i, support in enumerate(map(tuple, supports.tolist())):
            fewer = list(itertools.combinations(support, size - 1))
            parts = [values[i], *(least[each] for each in fewer)]
            least[support] = np.min(parts, axis=0) if positive else min(parts, key=np.sum)
            ranks[support] = size if is_clear[i] else max(ranks[each] for each in fewer)
    return {support: float(each.sum()) for support, each in least.items()}, ranks


def supports_of(X, sizes, blocks=None, include=(), exclude=(), **_):
    """Map the columns of each allowed support to its number of variables."""
    labels = np.arange(X.shape[1]) if blocks is None else np.asarray(blocks)
    allowed, required = sorted({*labels} - {*labels[[*exclude]]}), labels[[*include]]
    chosen = (each for k in sizes for each in subsets(allowed, k, required))
    return {tuple(np.flatnonzero(np.isin(labels, each)).tolist()): len(each) for each in chosen}


def enumerate_residuals(X, y, k, **options):
    """Return for each allowed support the least residual of its clearly independent parts."""
    supports = supports_of(X, [k], **options)
    least = least_residuals(X, y, max(map(len, supports)), **options)[0]
    return {support: least[support] for support in supports}


def _penalties(X, fit_intercept=True, ridge=0.0, scale=False, sample_weight=None, **_):
    if not scale:
        return np.full(X.shape[1], widen(ridge))
    w = np.ones(len(X)) if sample_weight is None else sample_weight
    centred = stacked(X, X[:, 0], fit_intercept, sample_weight=w)[0]
    return ridge * (abs(centred) ** 2).sum(axis=0) / w.sum()


def objective(X, y, found, sample_weight=None, sum_to_one=False, **rest):
    """Return the objective of the returned coefficients, and what their own rounding can add."""
    w = np.ones(len(X)) if sample_weight is None else sample_weight
    errors = (widen(y) - found.intercept - widen(X) @ found.coef).reshape(len(X), -1)
    sizes = (abs(y) + abs(found.intercept) + abs(X) @ abs(found.coef)).reshape(len(X), -1)
    if sum_to_one:  # The fit is that of the columns y − x, which have a scale even where y is 0.
        sizes = (
            sizes + (abs(y).ravel() * abs(found.coef).sum() + abs(X).max() * (not y.any()))[:, None]
        )
    penalties = _penalties(X, sample_weight=sample_weight, **rest)
    value = (w @ abs(errors) ** 2).sum() + (penalties @ abs(found.coef) ** 2).sum()
    return float(value), 1e-14 * float(np.sqrt((w @ sizes**2).sum()))


def assert_sound(X, y, k, convert=np.asarray, **options):
    """Solve, check every claim against enumeration, and return the answer."""
    options = {"fit_intercept": True, **options}
    found = sc.best_subset(convert(X), y, k, **options)
    proof, truth = found.certificate, enumerate_residuals(X, y, k, **options)
    value, noise = objective(X, y, found, **options)
    least, own = min(truth.values()), tuple(found.support.tolist())
    A, B = stacked(X, y, **options)
    fine = 1e-14 * float(np.linalg.norm(abs(B) + abs(A) @ abs(found.coef).reshape(A.shape[1], -1)))
    fine = noise if options.get("sum_to_one") else fine  # The oracle's own error is far below this.
    slack = 1e-3 * fine * (2 * np.sqrt(least) + fine) + 1e-14 * least
    assert own in truth
    assert not found.coef[np.setdiff1d(np.arange(X.shape[1]), own)].any()
    assert 0 <= proof.bound <= least + slack
    assert abs(np.sqrt(value) - np.sqrt(proof.value)) <= noise + 1e-9 * np.sqrt(value)
    if proof.status == "optimal":
        gap = options.get("gap_tol", 1e-6) + 1e-7
        assert np.sqrt(proof.value * (1 - gap)) <= np.sqrt(least) + 50 * (
            fine + min(noise, 1e-12 * np.linalg.norm(y))
        )
    if options.get("positive"):
        assert (found.coef >= 0).all()
    if options.get("sum_to_one"):
        assert abs(found.coef.sum() - 1) <= 1e-14 * abs(found.coef).sum()
    if options.get("n_best", 1) > 1:
        listed = {own, *(other.support for other in found.runners_up)}
        assert len(listed) == 1 + len(found.runners_up) <= options["n_best"]
        barely = enumerate_residuals(X, y, k, margin=1e-3, **options)
        for other in found.runners_up:
            assert np.sqrt(other.value) >= np.sqrt(barely[other.support]) * (1 - 1e-4) - 50 * noise
        rest = min((value for s, value in truth.items() if s not in listed), default=np.inf)
        assert found.runners_up_bound <= rest * (1 + 1e-14) + slack
    return found


def _criterion(name, X, y, options):
    """Return the textbook criterion as a function of a residual, its coefficients and its size."""
    weights, n_targets = options.get("sample_weight"), y.size // len(y)
    n, i = len(X) if weights is None else np.count_nonzero(weights), options["fit_intercept"]
    sizes = list(supports_of(X, range(X.shape[1] + 1), **options).values())
    floor = prepare(X, y, **options).objective.exact_loss
    null = max(float((abs(stacked(X, y, **options)[1]) ** 2).sum()), floor)

    def value(residual, c, size):
        residual, m = max(residual, floor), n * n_targets
        if name != "ebic":
            return m * np.log(residual / m) + (c + i) * n_targets * (
                2 if name == "aic" else np.log(m)
            )
        fit = max(n - i - c, 1e-9) * np.log(residual / null) + c * np.log(m)
        return n_targets * fit + 2 * np.log(sizes.count(size))

    return value, n * n_targets


def assert_criterion_sound(X, y, name, **options):
    """Solve under a criterion, check every claim against enumeration, and return the answer."""
    options = {"fit_intercept": True, **options}
    found = sc.best_subset(X, y, name, **options)
    proof, (value, n) = found.certificate, _criterion(name, X, y, options)
    sum_to_one, own = options.get("sum_to_one", False), tuple(found.support.tolist())
    supports = supports_of(X, range(sum_to_one, found.max_nonzero + 1), **options)
    most = max(map(len, supports))
    least, ranks = (
        least_residuals(X, y, most, **options)[0],
        least_residuals(X, y, most, margin=0.01, **options)[1],
    )
    if options.get("ridge") and not sum_to_one:
        is_zero = ~stacked(X, y, **{**options, "ridge": 0.0})[0].any(axis=0)
        ranks = {support: len(support) - is_zero[[*support]].sum() for support in ranks}
    loss, noise = objective(X, y, found, **options)
    fixed = min(supports, key=len) if options.get("include") else ()
    labels = np.arange(X.shape[1]) if options.get("blocks") is None else options["blocks"]

    def is_useful(support):
        rests = (tuple(i for i in support if labels[i] != labels[j]) for j in {*support} - {*fixed})
        return all(ranks[rest] < ranks[support] for rest in rests)

    def raised(support, by):
        return value(
            (np.sqrt(least[support]) + by) ** 2, ranks[support] - sum_to_one, supports[support]
        )

    truth = {support: raised(support, 1e-3 * noise) for support in supports if is_useful(support)}
    assert proof.bound <= min(proof.value, min(truth.values()) + 1e-10 * n)
    if np.sqrt(loss) > 1e6 * noise:
        c = found.coef.reshape(len(labels), -1).any(axis=1).sum() - sum_to_one
        assert proof.value >= value(loss, c, supports[own]) - 1e-5 * n
        assert proof.value <= value(loss, ranks[own] - sum_to_one, supports[own]) + 1e-5 * n
    if proof.status == "optimal":
        best = min(raised(support, 50 * noise) for support in truth)
        assert proof.value <= best + (options.get("gap_tol", 1e-6) + 1e-7) * n
    if options.get("n_best", 1) > 1 and not options.get("positive"):
        listed = {own, *(other.support for other in found.runners_up)}
        assert len(listed) == 1 + len(found.runners_up) <= options["n_best"]
        rest = min(
            (each for support, each in truth.items() if support not in listed), default=np.inf
        )
        assert found.runners_up_bound <= rest + 1e-10 * n
    return found


def _poor_start(search, given, budget):
    """Take the given support as it is, or else the first k variables."""
    incumbent = search.incumbent
    incumbent.offer(search._complete(given[0] if given else incumbent.include))


_PROOFS = {
    "tree": lambda search, sizes: SubsetTree(search.incumbent, sizes, search._root),
    "level": lambda search, sizes: LevelTest(search.incumbent, *sizes),
    "dominance": lambda search, sizes: Dominance(search.incumbent, *sizes),
    "perspective": lambda search, sizes: Perspective(search.incumbent, *sizes, lambda *_: None),
}


@contextmanager
def forced(bound, poor=True, ladder=False):
    """Use one bound alone, perhaps from a poor start or with rungs from the start."""

    def choose(search, bounds, budget):
        begin = partial(_PROOFS[bound], search, bounds.sizes)
        head_start = -1.0 if ladder and bound != "perspective" else np.inf
        bounds.shares = {Ladder(begin, sign=-1, head_start=head_start, trivial_work=1e3): 1.0}

    with ExitStack() as patches:

        def patch(*what):
            patches.enter_context(mock.patch.object(*what))

        patch(SubsetSearch, "_choose", choose)
        if poor:
            patch(_starts.LocalSearch, "_start", _poor_start)
            patch(_starts, "_START_WORK", np.inf)
        if ladder:
            patch(
                Ladder,
                "side_share",
                lambda _, target, proved: 1e30 if proved < 0.9 * target else 1e-30,
            )
        yield


def _dummies(rng, n, p):
    levels = np.diff([0, *sorted(rng.integers(0, p + 1, 2)), p])
    blocks = [np.eye(count)[rng.integers(count, size=n)] for count in levels[:2] if count]
    return np.column_stack([*blocks, rng.integers(-5, 6, (n, levels[2]))])


def _repeats(rng, n, p):
    X = rng.integers(-9, 10, (n, p)).astype(float)
    for _ in range(3):
        X[:, rng.integers(p)] = rng.choice([0, 1, -2]) * X[:, rng.integers(p)] + rng.integers(2)
    return X


def _near_copies(rng, n, p):
    X = rng.standard_normal((n, p))
    for j in np.sort(rng.choice(p - 1, min(p - 1, 2), replace=False)):
        X[:, j + 1] = X[:, j] + 10 ** rng.uniform(-10, -3) * rng.standard_normal(n)
    return X


def _timestamps(rng, n, p):
    """Some columns are coarse, and within their own rounding of others that differ."""
    X = rng.standard_normal((n, p))
    coarse, *near = rng.permutation(p)[:3]
    size = 10 ** rng.uniform(-5, -0.5)
    X[:, near] = X[:, [coarse]] + size * X[:, near] * rng.choice([0, 1, 1], len(near))
    X[:, coarse] += size * 10 ** rng.uniform(14, 16)
    return X


def _totals(rng, n, p):
    """Some columns are rounded combinations of others, at times with a tiny weight."""
    X = rng.standard_normal((n, p))
    for j in range(p // 2 + 1, p):
        X[:, j] = X[:, rng.integers(j, size=2)] @ [1.8, rng.choice([0, 1, 1, 1e-11])] + 32
    return X[:, rng.permutation(p)]


DESIGNS = {
    "gaussian": lambda rng, n, p: rng.standard_normal((n, p)),
    "correlated": lambda rng, n, p: rng.standard_normal((n, p)).cumsum(axis=1),
    "scales": lambda rng, n, p: rng.standard_normal((n, p)) * 10 ** rng.uniform(-4, 4, p),
    "giants": lambda rng, n, p: rng.standard_normal((n, p)) * rng.choice([1, 1, 1e8, 1e9], p),
    "means": lambda rng, n, p: rng.standard_normal((n, p)) + 10 ** rng.uniform(0, 5, p),
    "powers": lambda rng, n, p: rng.uniform(0, 1, (n, 1)) ** np.arange(1, p + 1),
    "low rank": lambda rng, n, p: rng.integers(-4, 5, (n, 3)) @ rng.integers(-2, 3, (3, p)) * 1.0,
    "dummies": _dummies,
    "repeats": _repeats,
    "near copies": _near_copies,
    "standardised dummies": lambda rng, n, p: _dummies(rng, n, p) / rng.uniform(1, 3, p) - 0.3,
}
# Dependences that are only within rounding, which may end in the status "precision".
ROUNDED_DESIGNS = {"timestamps": _timestamps, "totals": _totals}


def factors(rng, n, n_variables, noise=1.0, n_targets=None, is_complex=False, most_columns=9):
    """Return columns, a target and blocks: numbers, and factors that may be nested or full."""
    parts, codes = [], rng.integers(4, size=n)
    for _ in range(n_variables):
        codes = codes // 2 if rng.random() < 0.3 else rng.integers(rng.integers(2, 5), size=n)
        dummies = np.eye(codes.max() + 2)[codes][:, rng.choice([0, 1, 1]) : rng.choice([-1, -1, 9])]
        numbers = rng.standard_normal((n, rng.choice([1, 1, 2])))
        parts.append(dummies[:, :3] if dummies.size and rng.random() < 0.6 else numbers)
    blocks = np.repeat(np.arange(n_variables), [part.shape[1] for part in parts])[:most_columns]
    order = rng.permutation(len(blocks))
    return (
        *_with_target(rng, np.hstack(parts)[:, order], noise, n_targets, is_complex),
        blocks[order],
    )


def draw(rng, design, n, p, noise=1.0, n_targets=None, is_complex=False):
    """Return a design, and a target that about half of its columns explain up to ``noise``."""
    X = (DESIGNS | ROUNDED_DESIGNS)[design](rng, n, p)
    return _with_target(rng, X, noise, n_targets, is_complex, design == "timestamps")


def _with_target(rng, X, noise, n_targets, is_complex, by_differences=False):
    n, p = X.shape
    shape = () if n_targets is None else (n_targets,)
    coef = (rng.integers(-2, 4, (*shape, p)) * (rng.random(p) < 0.5)).T
    errors = rng.standard_normal((n, *shape))
    if is_complex:
        X = X * rng.choice([1, 1j, 1 + 1j, 2 - 1j], (n, 1)) * rng.choice([1, 1j, 1 - 1j], p)
        errors = errors + 1j * rng.standard_normal(errors.shape)
    if by_differences:  # Those between close columns then matter.
        return X, np.linalg.qr(X - X[0])[0] @ coef[: min(n, p)] + noise * errors
    return X, X @ coef + noise * errors
