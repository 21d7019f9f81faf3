"""Best subset regression."""

from tests.mutants import Mutant

BOUNDS, ROUNDING = "tests/subset/test_bounds.py", "tests/subset/test_rounding.py"
FUNCTIONS = "tests/subset/test_functions.py"
DEPENDENCE = "tests/subset/test_dependence.py"
BLOCKS = "tests/subset/test_blocks.py"
PLAIN = "-p tests.mutants._interpreted"
TREE = f"{PLAIN} {BOUNDS} -k 'tree or circuit'"


def _in(file, tests, *edits):
    return [Mutant(name, f"subset/squares/{file}", old, new, tests) for name, old, new in edits]


MUTANTS = [
    *_in(
        "kernels/_blocks.py",
        f"{PLAIN} {BLOCKS} -k 'not wide and not keep'",
        (
            "cost of a block",
            "stack.costs[g] > level - full_fit",
            "stack.costs[g] > 0.99 * (level - full_fit)",
        ),
        ("gain of a block", "FIT, g) < need", "FIT, g) < 1.001 * need"),
        ("entries within a block", "pairs[m] -= row", "pairs[m] -= 0 * row"),
        ("pivot within a block", "pivot -= square(weight)", "pass"),
        ("rank of a block", " and path.pivots[depth, FIT, j] > frame.least_pivot", ""),
        ("too few blocks", "k + n_free < layout.smallest", "k + n_free <= layout.smallest"),
        (
            "support of blocks",
            "residuals[depth, FIT] > level",
            "residuals[depth, FIT] > 0.999 * level",
        ),
        (
            "last block",
            "_level(levels, k + 2, stack.ranks[k] + 2)",
            "_level(levels, k + 3, stack.ranks[k] + 3)",
        ),
    ),
    *_in(
        "_roots.py",
        f"{PLAIN} {BLOCKS} -k 'not wide and not keep'",
        ("rank of coarse columns", " or self._regression.has_coarse", ""),
        ("rank of a projected basis", "ranks[0] = rank", "ranks[0] = len(taken) + 1"),
    ),
    *_in(
        "_goal.py",
        BLOCKS,
        ("levels of larger supports", "reversed(range(sizes[-1]))", "()"),
        ("charge for the size", "(by_size - by_size[0])", "1.01 * (by_size - by_size[0])"),
    ),
    *_in(
        "_incumbent.py",
        BLOCKS,
        ("coefficients of included columns", "k - len(self.include) + self._n_included", "k"),
    ),
    *_in(
        "kernels/_descend.py",
        TREE,
        ("full fit", "if slack < 0.0:", "if slack < 0.01:"),
        ("costs", "n_forced > r or", "n_forced >= r or"),
        ("too few free", "n_free < r:", "n_free <= r:"),
        ("leaf", "FIT] > level:", "FIT] > 0.999 * level:"),
        ("signed leaf", "path.taken) > level", "path.taken) > 0.9 * level"),
    ),
    *_in(
        "kernels/_steps.py",
        TREE,
        ("singles", "gain[j] < need", "gain[j] < 1.001 * need"),
        ("singles' pivot", "pivots[j] > 0.0 and ", ""),
        ("pairs", "scale = 1.0 / np.sqrt(need)", "scale = 0.999 / np.sqrt(need)"),
        ("sign of a single", "entries[i].real < 0", "entries[i].real < 0.3"),
    ),
    *_in(
        "kernels/_node.py",
        TREE,
        ("cost", "COST] += cost", "COST] += 2 * cost"),
        ("circuit", "if has_last and n_missing == 0", "if n_missing == 0"),
        ("small pivot", "is_accurate = _completes_circuit(circuits, path.taken[:child])", "pass"),
    ),
    *_in(
        "kernels/_full_fit.py",
        TREE,
        ("tilt", "max(-tilt[j], -coefficient / spread)", "-coefficient / spread"),
        ("sign of a stand-in", "j, not stands_in", "j, True"),
        ("cost of a stand-in", "and wanted == TAKEN)", "and wanted == state[j])"),
    ),
    *_in(
        "_frames.py",
        ROUNDING,
        ("negative ridge", "return (n_nonzero + 1) * (", "return 0 * ("),
        ("inflation", "1 + 8 * widest", "1 + 0.0 * widest"),
        ("rebased columns", "losses = (k + 1) *", "losses = 0 *"),
    ),
    *_in("_frames.py", TREE, ("error of the sums", "(error + 8 *", "(8 *")),
    *_in(
        "_tree.py",
        BOUNDS,
        ("node given up", "give_up(range(size,", "give_up(range(most + 1,"),
    ),
    *_in(
        "_roots.py", TREE, ("root's full fit", "max(0.0, float(path", "max(0.0, 1.01 * float(path")
    ),
    *_in(
        "_search.py",
        BOUNDS,
        ("exact fit", "_LARGEST_EXACT = 1e3", "_LARGEST_EXACT = 1e13"),
        ("refitted support", "self.incumbent.bound)", "self.incumbent.best.value)"),
        ("unranked support", "self.incumbent.unranked_bound, ", ""),
    ),
    *_in(
        "_dependence.py",
        DEPENDENCE,
        ("stand-in within rounding", "if inexact is None or", "if by_span or"),
        ("too many parts", "not pending, not seen", "True, not seen"),
    ),
    *_in(
        "_exact.py",
        DEPENDENCE,
        ("unchecked relation", "dtype=object)).any()", "dtype=object)).all()"),
        ("relation's sum", "if sum_to_one:", "if False:"),
    ),
    *_in(
        "_frames.py",
        DEPENDENCE,
        ("inexact group", "list(factored.exact_circuit(needed))", "list(needed)"),
    ),
    *_in(
        "_tree.py",
        DEPENDENCE,
        ("one part of a node", "for part in found.parts)", "for part in found.parts[:1])"),
    ),
    *_in(
        "_level.py",
        DEPENDENCE,
        ("inexact copy", "if is_exact and pair", "if pair"),
        ("coarser copy", "np.argsort(relative,", "np.argsort(-relative,"),
        ("included column", "np.setdiff1d(node.taken, incumbent.include))", "node.taken)"),
    ),
    *_in(
        "_regression.py",
        ROUNDING,
        ("error of the entries", "base.error + 12 * observations.error", "0.0"),
        ("error of mixing", "return 2 * EPS * (len", "return 0 * EPS * (len"),
    ),
    *_in("_observations.py", ROUNDING, ("error of a factor", "return 4 * EPS * n", "return 0 * n")),
    *_in(
        "_gram.py",
        ROUNDING,
        ("lists' scale", "(scale * scale.max())", "(0.9 * scale * scale.max())"),
        ("lists' terms", "is_read, moves)", "is_read, 0 * moves)"),
        ("unproved eigenvalue", "if factorise(allowance + margin))", "if True)"),
        ("eigenvalue's allowance", "2 * len(K) * (error + ", "2 * len(K) * ("),
        ("targets left out", "2 * (left + skew", "2 * (skew"),
    ),
    *_in(
        "_refit.py",
        ROUNDING,
        ("turn of the span", "return error * math.sqrt(", "return 0 * math.sqrt("),
    ),
    *_in(
        "_refit.py",
        f"{PLAIN} {FUNCTIONS} -k 'signs or cash'",
        (
            "cone of a dependent support",
            "by_span=not regression.positive",
            "by_span=True",
        ),
        ("saturated objective", "residual > _SATURATED", "residual > 2"),
    ),
    *_in(
        "_refit.py",
        ROUNDING,
        ("one cone for all targets", "lowers.min(axis=0)", "lowers[lowers.sum(axis=1).argmin()]"),
    ),
    *_in(
        "_level.py",
        f"{BOUNDS} -k level",
        ("level's gain", "regression.total - level -", "1.01 * regression.total - level -"),
        ("error of b", "self._error = self._regression.error +", "self._error ="),
        ("circuit in a ranking", "found and incumbent.n_best == 1:", "found:"),
        ("circuit with signs", " or regression.positive or", " or"),
    ),
    *_in(
        "_dominance.py",
        f"{BOUNDS} -k dominance",
        ("caps", "np.divide(gains, room,", "np.divide(0.999 * gains, room,"),
        ("radii", "radii += moves", "radii *= 0.9 + moves"),
        ("movement of the radii", "radii += moves", "radii += 0 * moves"),
        ("discs' allowance", "= allowance(regression.error,", "= allowance(0.0,"),
    ),
    *_in(
        "_perspective.py",
        f"{BOUNDS} -k perspective",
        ("perspective bound", "if bound > level:", "if bound > 0.999 * level:"),
        ("priced out", "prices[best[: r - 1]].sum()", "prices[best[1:r]].sum()"),
        ("priced in", "without[:r] > level", "without[:r] + prices[best[r]] > level"),
        (
            "a huge price cancelled",
            "without[:r] >",
            "without[r] + (prices[best[:r]] - prices[best[r]]) >",
        ),
        ("prices' allowance", "delta = regression.error +", "delta ="),
    ),
]
