"""The eigenvalue search, and the driver that issues every certificate."""

from tests.mutants import Mutant

TIGHT = "tests/search/test_tightness.py"
CLIQUE = f"{TIGHT} -k clique"
LEADERS = "tests/search/test_leaders.py -k clique"
RELAXATION = "tests/search/test_relaxation.py"
DRIVER = "tests/test_driver.py"


def _in(file, tests, *edits):
    return [Mutant(name, file, old, new, tests) for name, old, new in edits]


MUTANTS = [
    *_in(
        "search/_search.py",
        TIGHT,
        ("trace screen", "reach > among.value", "reach > 1.000001 * among.value"),
        ("trace screen's allowance", " - 2 * k * matrix.error", ""),
        ("bound's allowance", "self.value) + self._problem.allowance", "self.value)"),
        ("ranking's allowance", "floor) + self._problem.allowance", "floor)"),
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
        "search/_wide.py",
        CLIQUE,
        ("wide Gershgorin", "sums + v * _largest", "sums + 0.999 * v * _largest"),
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
        "search/kernels/_prune.py",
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
        "search/kernels/_leaders.py",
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
        "search/_relaxation.py",
        RELAXATION,
        ("relaxation's penalty", "self._problem.k * np.abs", "0.9 * self._problem.k * np.abs"),
        ("relaxation's allowance", "penalty + rounding", "penalty"),
    ),
    *_in(
        "_certificate.py",
        DRIVER,
        ("status", "if gap <= gap_tol", "if gap <= gap_tol or not stop"),
        ("gap within rounding", "difference <= rounding", "difference <= 2 * rounding"),
    ),
    *_in(
        "_driver.py",
        DRIVER,
        ("cap on rounding", "min(self.rounding,", "max(self.rounding,"),
    ),
]
