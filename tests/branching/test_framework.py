"""The shared pieces, assembled into a solver for a toy objective that enumeration can check."""

import itertools
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.branching._driver import Solver
from sparsecert.branching._folds import make_splits, score_folds
from sparsecert.branching._incumbent import CutoffSolver, Incumbent
from sparsecert.branching._ladder import Ladder, LevelProof
from sparsecert.branching._nodes import FREE, N_LANES, TAKEN, Frontier, Lane, branch
from sparsecert.branching._path import solve_path
from sparsecert.branching._sizes import HeldOutScores, list_sizes
from sparsecert.runtime._threads import workers

WEIGHTS = np.sort(np.random.default_rng(0).uniform(1, 2, 11))  # The first supports are the worst.


class Fit(NamedTuple):
    value: float
    bound: float


def total(support):
    return WEIGHTS[list(support)].sum()


class SumProof(LevelProof):
    """Closes a node when its largest weights, plus a margin for each, do not reach the level."""

    def __init__(self, incumbent, k):
        self.incumbent, self.k = incumbent, k
        self.frontier = Frontier([np.full(len(WEIGHTS), FREE, np.int8)], split_depth=k - 2)

    def step(self, level, budget, pool):
        def explore(nodes, max_work, max_nodes):
            found, n_nodes = [], 0
            while nodes and n_nodes < min(max_work, max_nodes):
                state, n_nodes = nodes.pop(), n_nodes + 1
                taken, free = np.flatnonzero(state == TAKEN), np.flatnonzero(state == FREE)
                r = self.k - len(taken)
                most = total(taken) + total(free[len(free) - r :]) + 0.2 * r
                if r <= len(free) and most > self.incumbent.sign * level:
                    nodes += branch(state, free[0]) if r else []
                    found += [] if r else [tuple(taken.tolist())]
            return Lane(nodes, found, n_nodes, n_nodes)

        for support in self.frontier.run_round(explore, budget, pool, max_work=2):
            self.incumbent.offer(support)
        self.work, self.done = self.frontier.work, not self.frontier.nodes


class SumSolver(CutoffSolver):
    """The largest sum of k weights, or with ``sign=-1`` the least of minus that."""

    typical = 1.0

    def __init__(self, k, n_best=1, sign=1, starts=()):
        incumbent = Incumbent(lambda s: Fit(sign * total(s), sign * total(s)), n_best, sign=sign)
        for start in [[], *starts]:
            incumbent.offer(tuple(sorted(list(dict.fromkeys([*start, *range(k)]))[:k])))
        super().__init__(incumbent, sign * 4.0 * k, 1e-12)
        self.ladder = Ladder(
            lambda: SumProof(incumbent, k), sign=sign, head_start=0, trivial_work=1
        )

    def tighten(self, target, budget, pool):
        return self.ladder.step(target, self.proved, budget, pool)


def ranked_totals(k):
    return sorted(map(total, itertools.combinations(range(len(WEIGHTS)), k)), reverse=True)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_best", [1, 4])
def test_every_stop_brackets_the_optimum_and_the_ranking(sign, n_best):
    solver, truth, bounds = SumSolver(4, n_best, sign), ranked_totals(4), set()
    while solver.is_open(1e-6):
        found = solver.certify(Budget(node_limit=7, n_threads=1), "sum", sign)
        assert sign * found.value <= truth[0] <= sign * found.bound
        listed = [total(support) for support in solver.incumbent.supports]
        assert max(set(truth) - set(listed)) <= sign * solver.runners_up_bound
        bounds.add(found.bound)
    assert (found.status, listed) == ("optimal", truth[:n_best])
    assert len(bounds) > 2 or n_best == 1  # The rungs gave bounds before the main proof ended.
    assert found.n_nodes == solver.ladder.work
    assert [each.seconds for each in found.history] == sorted(c.seconds for c in found.history)


def test_the_course_does_not_depend_on_the_threads():
    courses = [SumSolver(5).certify(Budget(n_threads=n), "sum") for n in (1, 3)]
    one, three = ((each.n_nodes, [c[1:] for c in each.history]) for each in courses)
    assert one == three


@pytest.mark.parametrize("sign", [1, -1])
def test_the_bound_of_a_support_outlives_its_rank(sign):
    fits = {(0,): (1, 9), (1,): (3, 4), (2,): (2, 2), (3,): (3.05, 3.5)}
    incumbent = Incumbent(
        lambda s: Fit(*sign * np.array(fits.pop(s))), 2, sign=sign, tie=lambda _: 0.1
    )
    assert (incumbent.offer((0,)), incumbent.cutoff) == (sign * 9, -sign * math.inf)
    for j in (1, 1, 0, 2, 3):
        incumbent.offer((j,))
    assert incumbent.supports == [(1,), (3,)]
    assert (incumbent.cutoff, incumbent.bound, incumbent.unranked_bound) == (
        sign * 3.05,
        sign * 9,
        sign * 9,
    )


def test_a_better_fit_of_a_ranked_support_replaces_it_and_nan_is_refused():
    incumbent = Incumbent(None, 2)
    for j, value, bound in ((0, 2, 2), (1, 1, 9), (1, 3, 3), (1, 0, 9)):
        incumbent.add((j,), Fit(value, bound))
    assert (incumbent.supports, incumbent.best.value, incumbent.bound) == ([(1,), (0,)], 3, 3)
    with pytest.raises(FloatingPointError):
        incumbent.add((2,), Fit(0, math.nan))


class Found(NamedTuple):
    support: np.ndarray
    certificate: object


@pytest.mark.parametrize("node_limit", [0, 40, 400, 1500, None])
def test_a_path_is_valid_and_never_worsens_at_any_limit(node_limit):
    def finish(search, budget):
        certificate = search.certify(budget, "sum")
        return Found(np.array(search.incumbent.supports[0]), certificate)

    sizes, budget = [7, 0, 3, 1, 2, 4, 5, 6, 3], Budget(node_limit=node_limit, n_threads=1)
    path = solve_path(sizes, lambda k, _, starts: SumSolver(k, starts=starts), finish, budget)
    assert [len(each.support) for each in path] == sizes
    assert budget.n_nodes <= budget.max_nodes
    for k, (_, found) in zip(sizes, path, strict=True):
        assert found.value <= ranked_totals(k)[0] <= found.bound
        assert node_limit is not None or found.status == "optimal"
    values = [path[i].certificate.value for i in np.argsort(sizes)]
    assert values == sorted(values)


@pytest.mark.parametrize("sizes", [range(1, 10**10), itertools.count(1)])
def test_an_endless_list_of_sizes_is_refused(sizes):
    with pytest.raises(ValueError, match="more than 100,000 sizes"):
        list_sizes(sizes, "n_nonzero")


class Errors(HeldOutScores):
    measure, sign = "error", -1


def test_each_rule_selects_its_size_and_an_old_pickle_keeps_the_first():
    table = np.array([[2.0, 2.2], [1.0, 2.8], [math.inf, 1.0], [math.nan, 0.0]])
    one_se, best = (Errors(np.arange(4), table, 3, rule) for rule in ("one_se", "best"))
    assert (one_se.n_nonzero, best.n_nonzero) == (0, 1)
    del vars(best)["rule"]
    assert pickle.loads(pickle.dumps(best)).n_nonzero == 0


def test_each_fold_is_fitted_size_by_size_and_scored_on_its_own_rows():
    splits = make_splits(3, 9, 0)
    table = score_folds(
        [0, 2],
        splits,
        Budget(),
        on_rows=lambda train: train.sum(),
        fit=lambda fold, k, budget, below: fold + k + (below or 0),
        score=lambda fold, fits, test: np.add(fits, test.sum()),
    )
    assert table.tolist() == [[36] * 3, [38 + train.sum() for train, _ in splits]]


def test_a_rare_class_is_spread_over_the_folds():
    is_rare = np.arange(50) % 10 == 3
    for seed in range(3):
        splits = make_splits(5, 50, seed, strata=is_rare)
        assert [(len(test), is_rare[test].sum()) for _, test in splits] == [(10, 1)] * 5


class Exponential(LevelProof):
    """A proof whose cost grows by a factor e for each unit that its level falls below 100."""

    def __init__(self, sign, finished):
        self.sign, self.finished, self.levels = sign, finished, []

    def step(self, level, budget, pool):
        self.levels.append(self.sign * level)
        cost = math.exp(100 - self.sign * level)
        self.work = min(max(cost, self.work), 1.3 * self.work + 1)
        self.done = self.work >= cost
        self.finished += [self] * self.done


@pytest.mark.parametrize("sign", [1, -1])
def test_rungs_grow_steadily_in_cost_and_prove_only_their_own_levels(sign):
    rungs, proved = [], sign * 100.0
    ladder = Ladder(lambda: Exponential(sign, rungs), sign=sign, head_start=0, trivial_work=1)
    for _ in range(1500):
        level = ladder.step(sign * 10.0, proved, None, None)
        assert sign * level == (rungs[-1].levels[-1] if rungs else 100)
        assert ladder.last.levels == sorted(ladder.last.levels)
        proved = level
    assert len(rungs) > 12
    assert rungs[-1].work / rungs[-2].work == pytest.approx(2.5, rel=0.05)
    assert 2 < ladder.work / ladder.main.work < 5  # The main proof is far from its end.


def test_a_rung_is_abandoned_once_the_target_passes_it():
    """A solver may have cut the root down to the supports that beat its target."""
    ladder = Ladder(lambda: Exponential(1, []), head_start=0, trivial_work=1e9)
    for target in [10.0] * 40 + [60.0] * 40:
        ladder.step(target, 100.0, None, None)
        assert ladder.last.levels[-1] >= target
    assert ladder.work > ladder.main.work


@pytest.mark.parametrize("sign", [1, -1])
def test_the_target_follows_the_cutoff_and_the_bounds_keep_their_allowance(sign):
    solver = SumSolver(3, 2, sign)
    assert solver.target(0.1) == -sign * math.inf
    solver.incumbent.offer((8, 9, 10))
    solver.allowance, cutoff = 0.01, total(range(3))
    assert sign * solver.target(0.1) == pytest.approx(1.09 * cutoff - 0.01)
    assert sign * solver.target(0) == pytest.approx(cutoff + 0.01)
    solver.gap_unit = 2.0
    assert sign * solver.target(0.1) == pytest.approx(cutoff + 0.17)
    for level in (11.0, 11.5, math.nan):
        solver.prove(sign * level)
    assert solver.bound == sign * solver.runners_up_bound == 11.01
    assert solver.rounding < 0.04
    found = solver.certify(Budget(node_limit=0), "sum", sign)
    assert found.gap == pytest.approx((11.01 - total((8, 9, 10))) / 2)


def test_shallow_nodes_are_split_until_every_lane_has_work():
    calls = []

    def explore(nodes, max_work, max_nodes):
        calls.append(max_nodes)
        state = nodes.pop()
        return Lane([*nodes, *branch(state, np.argmax(state == FREE))], (), 1, 1)

    frontier = Frontier([np.full(40, FREE, np.int8)], split_depth=5)
    frontier.work = 1e6
    with workers(1) as pool:
        frontier.run_round(explore, Budget(), pool)
    assert sum(max_nodes > 1 for max_nodes in calls) == N_LANES


class Countdown(Solver):
    """Needs some steps for its proof, and finds its best value only at the last of them."""

    rounding, typical = 0.0, 1.0

    def __init__(self, k, n_steps, first):
        self.k, self.left, self.first = k, n_steps, first

    value = property(lambda self: self.first if self.left else max(self.first, self.k))
    bound = property(lambda self: self.k + self.left)

    def is_open(self, gap_tol):
        return self.left > 0

    def step(self, budget, pool):
        self.left -= 1
        budget.spend(1)


def countdown_path(n_steps, node_limit):
    """Here a support is a one-element list that holds its value."""

    def begin(k, budget, starts):
        return Countdown(k, n_steps[k], max([0, *(start[0] for start in starts)]))

    def finish(search, budget):
        certificate = search.certify(budget, "test")
        return Found([certificate.value], certificate)

    path = solve_path(list(n_steps), begin, finish, Budget(node_limit=node_limit, n_threads=1))
    return [(c.status, c.value, c.bound, c.n_nodes) for _, c in path]


def test_a_path_resumes_and_passes_a_better_support_upwards():
    """Size 1 needs 60 nodes. It has 20 at first, and the last 40 end it only if it resumes."""
    assert countdown_path({1: 60, 2: 500}, 80) == [("optimal", 1, 1, 60), ("node_limit", 1, 482, 0)]


def test_a_path_longer_than_the_searches_that_it_keeps_is_finished():
    path = countdown_path(dict.fromkeys(range(1, 7), 30), 330)
    assert [each[:2] for each in path] == [("optimal", k) for k in range(1, 7)]
