from tests.mutants import Mutant

SEVERAL = "tests/pca/test_several.py"

MUTANTS = [
    Mutant(
        "the covariance alone shows that nothing is left",
        "pca/_turns.py",
        "looks_empty and _explain_all(self._problem, self.found[:t])",
        "looks_empty",
        f"{SEVERAL} -k huge_factor",
    ),
    Mutant(
        "half the samples' digits are rounding",
        "pca/_turns.py",
        "64 * EPS",
        "EPS**0.5",
        f"{SEVERAL} -k huge_factor",
    ),
    Mutant(
        "an earlier value serves as a bound",
        "pca/_problem.py",
        "*better], proof.bound)",
        "*better], proof.value)",
        f"{SEVERAL} -k earlier_value",
    ),
]
