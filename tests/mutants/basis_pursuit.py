"""The duality gap, the proof of infeasibility, and the residuals of the iterative methods."""

from tests.mutants import Mutant

GAP = "pursuit/l1/_gap.py"
PARTS = "tests/pursuit/test_duality_gap.py"
WHOLE = "tests/pursuit/test_basis_pursuit.py"

MUTANTS = [
    Mutant("the dual ignores the noise", GAP, "- self.sigma - 2 * error", "- 2 * error", PARTS),
    Mutant("no rounding in the dual", GAP, "- self.sigma - 2 * error", "- self.sigma", PARTS),
    Mutant("no rounding in a correlation", GAP, "(dual)) + error)", "(dual)))", PARTS),
    Mutant("an operator is exact", GAP, "EPS + 2 * self.B.eps", "EPS", PARTS),
    Mutant(
        "the dual skips repeats", GAP, "/ self.weights)", "/ self.weights * self.B.usable)", PARTS
    ),
    Mutant("the dual has the wrong weights", GAP, "/ self.weights)", "/ self.weights**2)", PARTS),
    Mutant("the value is not rounded up", GAP, " * (1 + (len(coef) + 8) * EPS)", "", PARTS),
    Mutant("a near miss is feasible", GAP, "residual + slack:", "residual + 1e3 * slack:", PARTS),
    Mutant("huge terms excuse any miss", GAP, "sum()), math.sqrt(self._eps))", "sum()), 1)", PARTS),
    Mutant("rounding proves infeasibility", GAP, "self._eps + slack)", "self._eps)", PARTS),
    Mutant("a small correlation is none", GAP, "max() <= noise:", "max() <= 1e-9:", PARTS),
    Mutant(
        "a wide gap counts as closed",
        "pursuit/_basis_pursuit.py",
        "bracket.gap <= gap_tol",
        "bracket.gap <= gap_tol + 1e-9",
        f"{WHOLE} -k beyond_the_digits",
    ),
]
