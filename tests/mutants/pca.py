from tests.mutants import Mutant

SEVERAL = "tests/pca/test_several.py"

MUTANTS = [
    Mutant(
        "the covariance alone shows that nothing is left",
        "pca/_turns.py",
        "looks_empty and _only_rounding_is_left(self._problem, self.found[:t])",
        "looks_empty",
        f"{SEVERAL} -k huge_factor",
    ),
    Mutant(
        "a residual of 1e-8 passes for rounding",
        "pca/_turns.py",
        "64 * EPS",
        "EPS**0.5",
        f"{SEVERAL} -k huge_factor",
    ),
    Mutant(
        "a residual is judged beside the largest variable",
        "pca/_turns.py",
        "problem.matrix.diagonal[part]",
        "problem.matrix.diagonal.max()",
        f"{SEVERAL} -k huge_column",
    ),
    Mutant(
        "an earlier value serves as a bound",
        "pca/_problem.py",
        "*better], proof.bound)",
        "*better], proof.value)",
        f"{SEVERAL} -k earlier_value",
    ),
]
