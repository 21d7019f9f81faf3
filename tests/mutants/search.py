"""The eigenvalue search, and the driver that issues every certificate."""

from tests.mutants import Mutant

TIGHT = "tests/search/test_tightness.py"
CLIQUE = f"{TIGHT} -k clique -p tests.mutants._interpreted"
LARGE = "tests/search/test_large_k.py"
LEADERS = "tests/search/test_leaders.py -k clique"
RELAXATION = "tests/search/test_relaxation.py"
DRIVER = "tests/branching/test_driver.py"
FRAMEWORK = "tests/branching/test_framework.py"


def _in(file, tests, *edits):
    return [Mutant(name, file, old, new, tests) for name, old, new in edits]


MUTANTS = [
    *_in(
        "search/_search.py",
        TIGHT,
        ("trace screen", "reach > among.value", "reach > 1.000001 * among.value"),
        ("trace screen's allowance", " - 2 * k * matrix.error", ""),
    ),
    *_in(
        "search/_problem.py",
        TIGHT,
        ("Gershgorin's bound", "diagonal + self.neighbours", "diagonal + 0.999 * self.neighbours"),
        ("trace bound", "[-k:].sum()", "[-k:].sum() * 0.999"),
        ("trace bound when indefinite", "if matrix.semidefinite:", "if True:"),
        ("row squares", "(sizes / self.scale) ** 2", "0.999 * (sizes / self.scale) ** 2"),
        ("allowance for arithmetic", "terms * EPS", "0 * EPS"),
        ("allowance for entries", "k * matrix.error", "matrix.error"),
    ),
    *_in(
        "search/_problem.py",
        "tests/search/test_search.py -k non_negative",
        ("non-negative relaxation", "np.maximum(rows, 0.0,", "np.maximum(0.9 * rows, 0.0,"),
    ),
    *_in(
        "search/_search.py",
        "tests/search/test_search.py -k 'screen_is_only or single_support'",
        ("screen of a ranking", "n_best == 1 and matrix.semi", "matrix.semi"),
        ("screen when indefinite", "matrix.semidefinite and not", "not"),
        ("only support, non-negative", "if not problem.positive:", "if True:"),
    ),
    *_in(
        "search/_proof.py",
        "tests/search/test_search.py -k other_branches",
        ("root of the open nodes", "if not self._wide_nodes:", "if True:"),
    ),
    *_in(
        "search/_proof.py",
        "tests/search/test_leaders.py -k complex",
        ("split of a complex block", 'entries.dtype.kind == "f" and ', ""),
    ),
    *_in(
        "search/_problem.py",
        "tests/search/test_search.py -k filled_ranking",
        ("size of a filler", "optional, self.k - len", "optional, self.k + len"),
    ),
    *_in(
        "search/_problem.py",
        "tests/search/test_search.py -k every_subset",
        ("included subsets: test", "[0] <= cutoff", "[0] >= cutoff"),
        ("included subsets: end", "                continue\n", "                break\n"),
        ("included subsets: children", "inside[inside != j]", "inside[inside == j]"),
    ),
    *_in(
        "search/_root.py",
        f"{LARGE} -k fixed_variables",
        ("level of the fixed variables", "max(level, bound * scale)", "bound * scale"),
    ),
    *_in(
        "search/_wide.py",
        CLIQUE,
        ("wide Gershgorin", "sums + v * largest", "sums + 0.999 * v * largest"),
        ("wide row squares", "+ v * along", "+ 0.999 * v * along"),
        ("wide close", ".sum() <= 1:", ".sum() <= 1.001:"),
        ("wide drop", "shares > 1 -", "shares > 1.001 -"),
        ("wide elimination", "- v * v\n", "- 0.999 * v * v\n"),
    ),
    *_in(
        "search/kernels/_sums.py",
        CLIQUE,
        ("sum of the largest", "return best, best_cut", "return 0.999 * best, best_cut"),
        ("unlisted entries", "unlisted[i] * unit", "unlisted[i] * unit * 0.999"),
    ),
    *_in(
        "search/kernels/_node.py",
        CLIQUE,
        ("share", "/ (1.0 + squares[a])", "/ (1.001 + squares[a])"),
        ("close", "total <= 1.0", "total <= 1.001"),
        ("drop", "floor = 1.0 -", "floor = 1.001 -"),
        ("feedback", "pull * pull * weight[a]", "0.999 * pull * pull * weight[a]"),
    ),
    *_in(
        "search/kernels/_node.py",
        CLIQUE,
        ("root's squares", "* heaviest", "* heaviest * 0.999"),
        ("inherited squares", "terms[a] * along", "terms[a] * along * 0.999"),
        ("elimination", "np.sqrt(table[WEIGHT, j])", "np.sqrt(0.999 * table[WEIGHT, j])"),
    ),
    *_in(
        "search/_split.py",
        LEADERS,
        ("leaders' margin", "MARGIN = 1e-3", "MARGIN = 0.0"),
        (
            "leaders' quick test",
            "excess[f, negative] <= need",
            "excess[f, negative] <= need + 0.02",
        ),
        ("leaders' test", "if total <= need:", "if total <= need + 0.02:"),
        ("leaders' drop", "terms[s] > least and", "terms[s] > least + 0.02 and"),
        ("leaders' condition", "largest <= 1.0 - (f + 1) * MARGIN", "largest <= 1e9"),
    ),
    *_in(
        "search/_split.py",
        LEADERS,
        ("first leader's drop", "self._r - 1, 1 - MARGIN", "self._r - 1, 1.01"),
        ("later leaders' drop", "len(prefix) * (1 - MARGIN)", "len(prefix) * 1.01"),
    ),
    *_in(
        "search/_root.py",
        RELAXATION,
        ("relaxation's penalty", "k * np.abs(U)", "0.9 * k * np.abs(U)"),
        ("relaxation's allowance", "penalty + rounding", "penalty"),
    ),
    *_in(
        "search/_factor.py",
        f"{LARGE} -k factor",
        ("factor's next eigenvalue", "self.shift + following", "self.shift + 0.99 * following"),
        ("factor's rotation", "float(shift + rounding)", "float(shift)"),
        ("factor's eigensolver", "values[0] + rounding", "values[0]"),
        ("factor's lift for a fetch", "matrix.error / problem.scale + 2", "2"),
        ("factor's trace", "left.clip(min=0), k)", "left.clip(min=0), 1)"),
        (
            "factor's remainder",
            "max() + remainder + rounding",
            "max() + 0.85 * remainder + rounding",
        ),
        ("factor's remainder's allowance", "remainder + rounding", "remainder"),
    ),
    *_in(
        "search/_spectral.py",
        f"{LARGE} -k spectral",
        ("spectral threshold", "N = r * R", "N = 0.999 * r * R"),
        ("spectral length", "np.sqrt(excess / D)", "np.sqrt(0.999 * excess / D)"),
        ("spectral length's allowance", "slip = 8", "slip = 0"),
        ("spectral shift", "values[-1] + self._shift", "values[-1]"),
        ("spectral allowance", "self._shift + rounding", "self._shift"),
        ("spectral fixing in", "level)) >= 1", "level)) >= 0.9"),
        ("spectral fixing in of too many", "== TAKEN) > self._k", "== TAKEN) > 9 * self._k"),
        ("spectral fixing out", "values)) <= 1", "values)) <= 1.01"),
    ),
    *_in(
        "search/_frobenius.py",
        f"{LARGE} -k frobenius",
        ("Frobenius cuts", "(k - 1) * self._cuts", "(k - 1.001) * self._cuts"),
        ("Frobenius short lists", "(lists.unlisted / problem.scale) ** 2", "0 * lists.unlisted"),
        ("Frobenius allowance", "8 * k * len(loads) * EPS", "0"),
    ),
    *_in(
        "search/_frobenius.py",
        f"{LARGE} -k frobenius",
        ("Frobenius parts", "loads[j] += (1.0 - part)", "loads[j] += 0.99 * (1.0 - part)"),
    ),
    *_in(
        "branching/_incumbent.py",
        TIGHT,
        ("bound's allowance", "incumbent.bound) + self.allowance", "incumbent.bound)"),
        ("ranking's allowance", "in bounds) + self.allowance", "in bounds)"),
    ),
    *_in(
        "branching/_ladder.py",
        FRAMEWORK,
        ("proof of a rung", "return self._level", "return target"),
        ("rung below the target", "not target < self._level <", "not self._level <"),
    ),
    *_in(
        "_certificate.py",
        DRIVER,
        ("status", "if gap <= gap_tol", "if gap <= gap_tol or not stop"),
        ("gap within rounding", "difference <= rounding", "difference <= 2 * rounding"),
    ),
    *_in(
        "branching/_driver.py",
        DRIVER,
        ("scale of the cap on rounding", "math.sqrt(EPS) * max(", "math.sqrt(EPS) / max("),
        ("cap on rounding", "min(self.rounding,", "max(self.rounding,"),
    ),
    *_in(
        "branching/_driver.py",
        "tests/pca/test_several.py -k exactly_zero",
        ("size of a zero diagonal", "if len(sizes) else 0.0", "if len(sizes) else math.inf"),
    ),
]
