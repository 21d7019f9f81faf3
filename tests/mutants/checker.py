"""The checker: its rules, its allowances, and what it takes a model to claim."""

from tests.mutants import Mutant

BOUNDS, MODELS = (
    f"-p tests.mutants._interpreted tests/checker/test_{name}.py" for name in ("bounds", "models")
)
DEFLATED, SUBSETS = f"{MODELS} -k deflated", f"{BOUNDS} -k 'subsets or blocks'"

EDITS = {
    "_core.py": [
        ("Gram's error", "(band + 2 * math.isqrt(n) + 16 + 4 * n**3 * EPS) * EPS", "0.0", BOUNDS),
        ("first shift", "X - X[weights.argmax()]", "X - X[0]", f"{BOUNDS} -k stated"),
        ("subsets' entries", "most_columns(variables, r) * (error", "(error", f"{BOUNDS} -k worst"),
        ("components' entries", " - s * M.error", " - M.error", f"{BOUNDS} -k worst"),
        ("Schur steps", "(s + 6) * EPS", "0", f"{BOUNDS} -k last_pivot"),
        ("Cholesky's shift", "(1 - s * (m + 4) * EPS)", "1.001", BOUNDS),
        ("row squares", "np.ones(m), 2, s - 1)", "np.ones(m), 2, max(s - 2, 1))", BOUNDS),
        ("feedback", "np.sqrt(caps), 1, s - 1)", "caps, 1, s - 1)", BOUNDS),
        ("dropping", "np.minimum(caps, top[-1]) + top[:-1].sum()", "top[:-1].sum()", BOUNDS),
        ("pairs", "for b in range(a):", "for b in range(a - 1):", BOUNDS),
        ("columns of r blocks", "min(len(labels), r * width)", "min(len(labels), r)", SUBSETS),
        ("a block's least safe", "key[first:end].min()", "key[first:end].max()", SUBSETS),
        ("last unsafe variable", "len(free) - size > max(", "len(free) - size - 1 > max(", BOUNDS),
        ("nothing left to choose", "free if r else", "free if True else", f"{BOUNDS} -k tie"),
        ("zero pivots", " or (pivot == 0 and row.any())", "", f"{BOUNDS} -k tie"),
        ("exact subtrees", "elif len(free):", "elif False:", BOUNDS),
        ("scaled ridge", "squares / math.fsum(weights) if scale", "squares if scale", SUBSETS),
    ],
    "_covariance.py": [
        ("pairwise entries", "errors = 4 *", "errors = 0 *", f"{MODELS} -k pairwise_matrix"),
        ("standardising", "1.5 * (M.error / squares).max() + ", "", f"{BOUNDS} -k worst"),
        ("error before deflation", "raise_diagonal(M.error)", "pass", DEFLATED),
        ("deflation's rounding", "(len(support) + 8) * EPS * peak * growth**2", "0", DEFLATED),
    ],
    "_subsets.py": [
        ("exact spans", "left is not None and left[0, 0] == 0", "True", SUBSETS),
        (
            "independence",
            "resolution = 4 * EPS *",
            "resolution = 1e-9 * EPS *",
            f"{BOUNDS} -k rests",
        ),
    ],
    "_judge.py": [
        ("witnesses within rounding", "    if is_unsure:", "    if False:", f"{BOUNDS} -k rests"),
        ("stated fill", "abs(stated[j] - fill) <= rounding", "True", f"{MODELS} -k trusted"),
    ],
    "_models.py": [
        ("status", 'proof.status == "optimal" and', "False and", f"{MODELS} -k called_optimal"),
        ("local rounding", "(np.abs(U[t, used]) @ terms) ** 2", "peak", f"{MODELS} -k dominant"),
        ("size", "if asked is None:", "if True:", f"{MODELS} -k asked"),
        ("values", "= 1e-8, 1e-12", "= 1.0, 1e-12", f"{MODELS} -k attained"),
    ],
}

MUTANTS = [Mutant(name, f"checker/{file}", *edit) for file in EDITS for name, *edit in EDITS[file]]
