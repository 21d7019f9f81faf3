"""The split on leaders, working alone, must find every set above its level."""

import numpy as np
import pytest

from sparsecert.branching._budget import Budget
from sparsecert.branching._nodes import FREE, TAKEN
from sparsecert.covariance import dense
from sparsecert.runtime._threads import workers
from sparsecert.search import Search
from sparsecert.search._block import BlockTree
from sparsecert.search._problem import Eigenproblem
from sparsecert.search._split import LeaderSplit, extend
from tests.search.courses import forced
from tests.search.oracles import REAL_KINDS, clique, draw, maximum


def split_alone(M, k, level, include=()):
    """Return True if the split finds a set above the level, False if it closes, else None."""
    include = np.array(include, dtype=np.int64)
    problem = Eigenproblem(dense(M), k, include)
    best = problem.incumbent
    problem.consider(np.argsort(M.diagonal())[: k - len(include)])
    root, variables = np.full(len(M), FREE, dtype=np.int8), np.arange(len(M))
    root[include] = TAKEN
    tree = BlockTree(problem, variables, problem.block(variables))
    split = LeaderSplit(tree, root, level / problem.scale)
    with workers(1) as pool:
        while best.cutoff < level and not split.done:
            if np.isinf(split.work):
                return None
            split.step(split.level, Budget(), pool)
    return best.cutoff >= level


@pytest.mark.parametrize("kind", REAL_KINDS)
def test_agrees_with_enumeration(kind, poor_start):
    answers = []
    for seed in range(8):
        M, _, rng = draw(kind, seed, (10, 15))
        k, include = int(rng.integers(4, 8)), [3][: seed % 2]
        truth, step = maximum(M, k, include), 1e-9 * np.abs(M).max()
        answers.append(split_alone(M, k, truth + step, include))
        assert answers[-1] is not True
        assert split_alone(M, k, truth - step, include) is not False
    assert False in answers


@pytest.mark.parametrize("k", [3, 4, 5, 7])
def test_finds_the_one_best_set_in_noise(k, poor_start):
    """Here most variables are ruled out, so sets are extended on short lists inside the kernel."""
    for seed in range(3):
        rng = np.random.default_rng(seed)
        M = np.corrcoef(rng.normal(size=(36 if k == 7 else 90, 200))) * (-1) ** seed
        tree = Search(dense(M), k, Budget())
        assert tree.certify(Budget(gap_tol=0), "test").status == "optimal"
        assert split_alone(M, k, tree.value - 1e-9) is True


@pytest.mark.parametrize("k", [3, 4, 7])
def test_finds_a_clique_that_is_only_just_above_the_level(k, rng, poor_start):
    """Among few variables a set is extended call by call, and among many within the kernel."""
    for size in (2 * k, 5 * k) * 4:
        M, strength = clique(rng, k, size)
        assert split_alone(M, k, 1 + (k - 1) * strength - 1e-11) is True


def test_a_complex_block_is_left_to_the_tree(rng, poor_start):
    """The split knows only real signs, and would see nothing in imaginary entries."""
    upper = np.triu(rng.normal(size=(12, 12)), 1)
    M = np.eye(12) + 1j * (upper - upper.T)
    with forced({"_proof._EASY_WORK": -1e9, "_proof._NARROWEST_SPLIT": 0}):
        found = Search(dense(M), 5, Budget()).certify(Budget(n_threads=1), "test")
    assert found.value == pytest.approx(maximum(M, 5))


def survivors(W, prefix, allowed, r=5):
    """Return the sets of one more leader that may begin a support of r variables."""
    found = np.zeros((20, len(prefix) + 1), np.int64)
    count, _ = extend(W.astype(np.float32), r, np.array(prefix), np.array(allowed), 2**30, found)
    return found[:count].tolist()


def test_every_pair_of_a_clique_survives_the_quick_test():
    W = 0.2501 * (1 - np.eye(8))
    assert np.linalg.eigvalsh(W[:5, :5])[-1] > 1
    assert survivors(W, [1], [1, 2, 3, 4]) == [[1, j] for j in (2, 3, 4, 5)]


def test_the_leaders_of_a_star_survive_as_those_of_a_clique_do():
    W = np.zeros((5, 5))
    W[0, 1:] = W[1:, 0] = 0.55
    assert np.linalg.eigvalsh(W)[-1] > 1
    assert [1, 2, 3, 4] in survivors(W, [1, 2, 3], [3])
