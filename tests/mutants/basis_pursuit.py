"""Basis pursuit's duality gap, and its proof of infeasibility."""

from tests.mutants import Mutant

GAP, FIT, ATOMS = "pursuit/l1/_gap.py", "pursuit/l1/_program.py", "pursuit/_unit_atoms.py"
PARTS = "tests/pursuit/test_duality_gap.py"
WHOLE = "tests/pursuit/test_basis_pursuit.py"

MUTANTS = [
    Mutant("the dual ignores the noise", GAP, "- sigma - 2 * B.error", "- 2 * B.error", PARTS),
    Mutant("no rounding in the dual", GAP, "- sigma - 2 * B.error", "- sigma", PARTS),
    Mutant("no rounding in a correlation", GAP, " + B.error * B.reach", "", PARTS),
    Mutant("an operator is exact", ATOMS, " + 2 * self.eps", "", PARTS),
    Mutant("estimated norms are true", ATOMS, " * (4 if rough else 1)", "", PARTS),
    Mutant("no column is long", ATOMS, "maximum(lengths / self.scales, 1)", "ones(1)", PARTS),
    Mutant("the dual skips repeats", GAP, "/ weights)", "/ weights * B.usable)", PARTS),
    Mutant("the dual has the wrong weights", GAP, "/ weights)", "/ weights**2)", PARTS),
    Mutant("the dual is one-sided", GAP, "self.program.pull(correlations)", "correlations", PARTS),
    Mutant("the value is not rounded up", GAP, " * (1 + (len(coef) + 8) * EPS)", "", PARTS),
    Mutant("the gap is not rounded up", GAP, " * (1 + 2 * EPS))", ")", f"{PARTS} -k near_one"),
    Mutant("a near miss is feasible", GAP, "residual + slack", "residual + 1e3 * slack", PARTS),
    Mutant("huge terms allow any miss", GAP, "sum()), math.sqrt(eps))", "sum()), 1)", PARTS),
    Mutant("rounding proves infeasibility", FIT, "program.eps + slack)", "program.eps)", PARTS),
    Mutant("a small correlation is none", FIT, "max() <= noise:", "max() <= 1e-9:", PARTS),
    Mutant("a fit may be negative", FIT, "end.x.min() >= 0", "True", f"{WHOLE} -k cone"),
    Mutant(
        "opposite columns are repeats",
        ATOMS,
        "mark if signed else np.abs(mark)",
        "np.abs(mark)",
        f"{WHOLE} -k positive_forbids",
    ),
    Mutant(
        "a wide gap counts as closed",
        "pursuit/l1/_closing.py",
        "self.gap <= self._gap_tol",
        "self.gap <= self._gap_tol + 1e-9",
        f"{WHOLE} -k beyond_the_precision",
    ),
    Mutant(
        "the weights are ignored",
        ATOMS,
        "self.scales / divisors",
        "self.scales * 1.0",
        f"{WHOLE} -k weights",
    ),
    Mutant(
        "a dearer repeat is kept",
        ATOMS,
        "lengths, lengths / divisors",
        "lengths, lengths",
        f"{WHOLE} -k weights",
    ),
    Mutant(
        "any adjoint will do",
        "pursuit/_basis_pursuit.py",
        "problem.atoms.check_adjoint()",
        "pass",
        "tests/pursuit/test_operators.py -k wrong_adjoint",
    ),
]
