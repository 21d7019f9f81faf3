"""Best subset regression."""

from tests.mutants import Mutant

BOUNDS, ROUNDING = "tests/subset/test_bounds.py", "tests/subset/test_rounding.py"
FUNCTIONS = "tests/subset/test_functions.py"
DEPENDENCE = "tests/subset/test_dependence.py"
BLOCKS = "tests/subset/test_blocks.py"
CUTOFF = "branching/_incumbent.py"
PLAIN = "-p tests.mutants._interpreted"
TREE = f"{PLAIN} {BOUNDS} -k 'tree or circuit'"
FACTORS = f"{PLAIN} {BLOCKS} -k 'not wide and not keep'"


def _in(file, tests, *edits):
    return [Mutant(name, f"subset/squares/{file}", old, new, tests) for name, old, new in edits]


MUTANTS = [
    *_in(
        "kernels/_descend.py",
        FACTORS,
        ("cost of a block", "costs[g] > level - full_fit", "costs[g] > 0.99 * (level - full_fit)"),
        ("gain of a block", "gains[g] < need", "gains[g] < 1.001 * need"),
        ("too few blocks", "n_free < layout.smallest", "n_free <= layout.smallest"),
        (
            "support of blocks",
            "fit.residuals[depth] > level",
            "fit.residuals[depth] > 0.999 * level",
        ),
        ("last block", "depth + 2, rank + 2)", "depth + 3, rank + 3)"),
    ),
    *_in("kernels/_gains.py", FACTORS, ("pivot within a block", "pivot -= square(weight)", "pass")),
    *_in(
        "kernels/_node.py",
        FACTORS,
        ("entries within a block", "pairs[depth, m] -= row", "pairs[depth, m] -= 0 * row"),
        (
            "rank of a block",
            "        else:\n            fit.piv",
            "        else:\n            added += 1\n            fit.piv",
        ),
    ),
    *_in(
        "_tree.py",
        FACTORS,
        ("rank of coarse columns", "is_coarse = self._regression.has_coarse", "is_coarse = False"),
        ("rank of a projected basis", "rank=rank)", "rank=len(taken) + 1)"),
    ),
    *_in(
        "_incumbent.py",
        BLOCKS,
        ("levels of larger supports", "reversed(range(sizes[-1]))", "()"),
        ("charge for the size", "(by_size - by_size[0])", "1.01 * (by_size - by_size[0])"),
        ("coefficients of included columns", "k - len(self.include) + self._n_included", "k"),
    ),
    *_in(
        "kernels/_descend.py",
        TREE,
        ("full fit", "level < full_fit:  # This", "level < full_fit + 0.01:  # This"),
        ("costs", "size + max(n_forced, 1)", "size + n_forced + 1"),
        ("signed leaf", "columns[:depth]) > level", "columns[:depth]) > 0.9 * level"),
    ),
    *_in(
        "kernels/_gains.py",
        TREE,
        ("singles' pivot", "if pivots[i] > 0.0 else np.nan", ""),
        ("pairs", "1.0 / np.sqrt(need)", "0.999 / np.sqrt(need)"),
        ("sign of a single", "entries[i].real < 0", "entries[i].real < 0.3"),
    ),
    *_in(
        "kernels/_node.py",
        TREE,
        ("cost", "residuals[depth] += _step", "residuals[depth] += 2 * _step"),
        ("circuit", "if has_last and n_missing == 0", "if n_missing == 0"),
        ("small pivot", "is_accurate &= _completes", "is_accurate |= _completes"),
    ),
    *_in(
        "kernels/_full_fit.py",
        TREE,
        ("tilt", "max(-tilt[j], -coefficient / spread)", "-coefficient / spread"),
        ("sign of a stand-in", "j, not stands_in", "j, True"),
        (
            "cost of a stand-in",
            "TAKEN if frame.is_basic[j]",
            "state[variable_of[j]] if frame.is_basic[j]",
        ),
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
        "_tree.py", TREE, ("root's full fit", "max(0.0, float(path", "max(0.0, 1.01 * float(path")
    ),
    *_in(
        "_search.py",
        BOUNDS,
        ("exact fit", "_LARGEST_EXACT = 1e3", "_LARGEST_EXACT = 1e13"),
    ),
    Mutant(
        "refitted support",
        CUTOFF,
        "* self.incumbent.bound)",
        "* self.incumbent.best.value)",
        BOUNDS,
    ),
    Mutant("unranked support", CUTOFF, "self.incumbent.unranked_bound, ", "", BOUNDS),
    *_in(
        "_dependence.py",
        DEPENDENCE,
        ("stand-in within rounding", "if inexact is None or", "if by_span or"),
        ("too many parts", "not pending, not seen", "True, not seen"),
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
        "_weak.py",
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
        "_weak.py",
        f"{BOUNDS} -k level",
        ("level's gain", "regression.total - level -", "1.01 * regression.total - level -"),
        ("error of b", "self._error = self._regression.error +", "self._error ="),
        ("circuit in a ranking", "found and incumbent.n_best == 1:", "found:"),
        ("circuit with signs", " or regression.positive:", ":"),
    ),
    *_in(
        "_weak.py",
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
