"""The recovery guarantees: their cheap bounds, their theorems, and their allowances."""

from tests.mutants import Mutant

ROUNDING, SUMS, NOISE, UNIQUE, RECOVERY, ISOMETRY = (
    f"tests/guarantees/test_{name}.py"
    for name in ("rounding", "coherence", "noise", "uniqueness", "recovery", "isometry")
)
NULL = "tests/guarantees/test_null_space.py"
VERDICTS = f"{RECOVERY} -k 'verdicts_match or largest_k_matches'"

EDITS = {
    "_sensing.py": [
        ("row sums' entries", "gram.error + 4", "4", ROUNDING),
        ("row sums' arithmetic", " + 4 * EPS * highest", "", ROUNDING),
        ("ceilings of unread rows", "sums(count)", "sums(count - 1)", f"{SUMS} -k short_lists"),
        ("rows worth reading", "(1 + _LIST_EXCESS)", "1.5", f"{SUMS} -k short_lists"),
        ("multipartite graph", "q * (q + 1)", "q * q", f"{SUMS} -k radius"),
        ("products within a group", "self.within * (order - 1)", "0.0", ROUNDING),
        ("groups' entries", "float(reach.max()) + gram.error", "float(reach.max())", ROUNDING),
        ("groups' arithmetic", " * (1 + 16 * EPS)", "", ROUNDING),
        ("Gershgorin's radius", "row_sum(order - 1)", "row_sum(max(order - 2, 0))", ROUNDING),
        ("diagonal's error", "radius + self.rounding(1)", "radius", ROUNDING),
        ("eigenvalues' entries", "self.gram.error + 8", "8", ROUNDING),
        ("eigenvalues' arithmetic", "8 * order * EPS", "0", ROUNDING),
        ("whole spectrum", "self.rounding(self.n)", "0.0", ROUNDING),
        ("shortest column", " * (1 - (m + 4) * EPS)", "", ROUNDING),
        ("parallel columns", "8 * EPS * np.abs(left)", "1e-6", f"{RECOVERY} -k tiny_angle"),
    ],
    "_spectrum.py": [
        ("largest witness", "value - self.top.rounding", "value + self.top.rounding", ROUNDING),
        ("smallest witness", "self.bottom.rounding - self", "-self", ROUNDING),
        ("lower end", "least) - 8 * EPS", "least)", ROUNDING),
        ("upper end", "least) + 8 * EPS", "least)", ROUNDING),
        ("singular orders", "= order > sensing.m", "= order >= sensing.m", f"{ROUNDING} -k square"),
        ("interlacing", "other.order <= self.order", "other.order >= self.order", VERDICTS),
    ],
    "_isometry.py": [("adding the offset", "2 * EPS * two_sided", "0.0", ROUNDING)],
    "_conditions.py": [
        ("single precision", "precision(self.sensing.A)", "0.0", ROUNDING),
        ("shortest norm", "nonzero.min() - sensing.gram.error", "nonzero.min()", ROUNDING),
        ("longest norm", "nonzero.max() + sensing.gram.error", "nonzero.max()", ROUNDING),
        ("dividing by the shortest", " * (1 + 8 * EPS)", "", ROUNDING),
        ("dividing by the longest", " * (1 - 8 * EPS)", "", ROUNDING),
        ("sharp threshold", "1 / math.sqrt(k + 1)", "1 / math.sqrt(k)", VERDICTS),
        ("order for basis pursuit", "min(2 * k, n)", "min(2 * k - 1, n)", VERDICTS),
        ("Babel's counts", "(k - 1, k)", "(k - 1, k - 1)", VERDICTS),
        ("unequal norms", "sums) / least", "sums) / most", ROUNDING),
        ("printed bounds", "up=True", "up=False", f"{RECOVERY} -k outwards"),
        ("margin by isometry", "math.sqrt(k + 1) * delta", "math.sqrt(k) * delta", NOISE),
        ("margin's arithmetic", " - 4 * EPS", "", ROUNDING),
        ("margin by Babel", "(1 - condition.upper)", "(1 - 0.9 * condition.upper)", NOISE),
        ("units of the size", "*= smallest_column_norm(self.sensing.A)", "*= 1", NOISE),
        ("size's arithmetic", " * (1 + 16 * EPS)", "", f"{ROUNDING} -k size"),
    ],
    "_null_space.py": [
        ("entries of R", "sums * (1 + self._error) + allowance", "sums", NULL),
        ("columns of R", "self._B[:, index].T @ Y.T", "Y[index] @ self._B", NULL),
        ("the k largest", "np.sort(np.abs(columns))[:, ::-1]", "np.sort(np.abs(columns))", NULL),
        (
            "weights of the columns",
            "axis=0) if sensing.normalize else",
            "axis=0) if True else",
            NULL,
        ),
        ("distance to a null vector", "misfit / self.least_singular", "misfit", NULL),
        ("dependent columns", "(len(columns) + 1) // 2", "max(len(columns) // 2, 1)", NULL),
        ("rows against 2k", "sensing.m >= min(2 * k, sensing.n)", "sensing.m >= sensing.n", NULL),
        (
            "implied sparsity",
            "self.upper[: k + 1] = np.minimum(self.upper[: k + 1]",
            "self.upper[: k + 2] = np.minimum(self.upper[: k + 2]",
            NULL,
        ),
    ],
    "_uniqueness.py": [
        ("misfit of y", "error = misfit + ", "error = ", f"{UNIQUE} -k inexact"),
        ("rounding of y", "2 * (eps + (k + 2) * EPS) * terms", "0.0", f"{ROUNDING} -k rival"),
        ("order of independence", "min(2 * len(support),", "min(1 + len(support),", UNIQUE),
        (
            "level of independence",
            "(2 * margin) ** 2",
            "0.0",
            f"{ROUNDING} -k rival",
        ),
        (
            "level of a rival",
            "float(2 * self.error",
            "float(0 * self.error",
            f"{ROUNDING} -k rival",
        ),
        ("dropping a repeat", " and are_parallel(self.A, pair)", "", f"{UNIQUE} -k nearly"),
    ],
}

MUTANTS = [
    Mutant(name, f"guarantees/{file}", *edit) for file in EDITS for name, *edit in EDITS[file]
]
