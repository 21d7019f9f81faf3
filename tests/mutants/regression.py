"""The regression objective: its caps, its tree, its cuts, and their allowances."""

from tests.mutants import Mutant

BOUNDS, SOLVERS, ROUNDING, MASTER = (
    f"tests/pca/regression/test_{name}.py" for name in ("bounds", "solvers", "rounding", "master")
)
CUTS, FIXING = f"{BOUNDS} -k every_cut", f"{BOUNDS} -k fixing"
ROUNDS, EARLY = f"{BOUNDS} -k narrow_master", f"{SOLVERS} -k 'early_stop and branch'"
# Interpreting an edited kernel takes less time than compiling it.
SCORES, TREE, NODE, BOX = (
    f"-p tests.mutants._interpreted {tests}"
    for tests in (
        f"{BOUNDS} -k 'scores_bound or transfers'",
        f"{BOUNDS} -k tree_reaches",
        f"{ROUNDING} -k a_node",
        f"{BOUNDS} -k bound_is_exact",
    )
)

EDITS = {
    "_problem.py": [
        ("slack for the entries", "3 * matrix.error + ", "", ROUNDING),
        ("slack for the arithmetic", " + 4 * k * EPS * largest", "", ROUNDING),
        ("slack under a ridge", "self.ridge / (4 * k)", "self.ridge**2", ROUNDING),
        (
            "offered supports",
            "max(problem.bound, problem.incumbent.bound)",
            "problem.bound",
            ROUNDING,
        ),
        ("Gershgorin's curvature", "2 * k * (magnitude", "(magnitude", ROUNDING),
        ("cap from the row", "sums(k - 1,", "sums(k - 2,", CUTS),
        ("cap from the variance", "self.diagonal - k *", "0.99 * self.diagonal - k *", CUTS),
        ("cap from all variables", "- residuals +", "- 1.01 * residuals +", ROUNDING),
        ("rounding of the inverse", "noise = p * (", "noise = 0 * (", ROUNDING),
        ("sum of the caps", "self.k - len(self.include)]", "self.k - 1]", EARLY),
    ],
    "_convexity.py": [
        ("curvature of blurred entries", "4 * k * matrix.error", "0.0", ROUNDING),
        ("curvature of the shift", "return shift + ", "return ", ROUNDING),
    ],
    "_gain.py": [
        ("unfinished regressions", "uppers.sum()", "gains.sum()", f"{BOUNDS} -k stop_at_once"),
        ("block's curvature", "eigenvalues[0] - noise", "eigenvalues[-1]", f"{BOUNDS} -k at_once"),
        ("gain of a pair", "b * (2 * slope - ridge * b)", "b * slope", CUTS),
    ],
    "_box.py": [
        ("rise inside the box", "slope * slope / curvature", "0.9 * slope**2 / curvature", BOX),
        ("rise at the wall", "max(up * (2 * slope", "max(up * (1.9 * slope", BOX),
    ],
    "_node.py": [
        ("node's margin", "return data.slack *", "return 0.0 *", NODE),
        ("last level's margin", "raised + rounding", "raised", NODE),
        ("price of a pivot", "e + (k - 1) * (pivot - (data.diagonal[j] - e))", "e", NODE),
        ("price of the last pivot", "(k - 1) * raised + ", "", NODE),
    ],
    "_bound.py": [
        ("unlisted entries", "entries[i] = data.unlisted[t] +", "entries[i] =", SCORES),
        ("explained entries", "place] + root[t] * root[s]\n", "place]\n", SCORES),
        ("end of a list", "place] + most <= least", "place] <= 2 * least", SCORES),
        ("Gershgorin's margin", " - (row_sum - least)", "", SCORES),
        ("price of a margin", "(k - 1) * (raised - outer)", "0.0", SCORES),
        ("pull on the taken", "own += c / outer", "own += 0.5 * c / outer", SCORES),
        ("unlisted transfers", "(data.unlisted[t] + root[t] * roots[i]) ** 2", "0.0", SCORES),
        ("transfers cancel", "- others * share[t]", "- r * share[t]", SCORES),
        ("closing by transfers", "return bound <= level,", "return bound <= 1.2 * level,", SCORES),
        ("closing by scores", "if score_bound <= level", "if score_rest <= level", TREE),
        ("closing by caps", "if cap_bound <= level", "if cap_bound <= 1.01 * level", TREE),
        ("dropping by score", "scores[t] <= level", "0.9 * scores[t] <= level", TREE),
        ("dropping by cap", "caps[t] <= level", "0.9 * caps[t] <= level", TREE),
    ],
    "_walk.py": [
        ("closing a leaf", "return upper <= level", "return upper <= 1.001 * level", TREE)
    ],
    "_branch.py": [("end of the walk", "event == FINISHED", "event != NEEDS_ROW", EARLY)],
    "_cuts.py": [
        ("size of the curvature", "-search.bound /", "-1.2 * search.bound /", f"{BOUNDS} -k curv"),
        ("proof of the curvature", "-search.bound /", "-search.value /", f"{BOUNDS} -k curv"),
        ("partners of an outsider", "[:, 1 - k :]", "[:, -1:]", CUTS),
        ("pairs of outsiders", "pair_gain(largest, ridge)", "0 * largest", CUTS),
        ("regressions of outsiders", " + pair_gain(rows, ridge)", "", CUTS),
        ("pairs inside", "pairs = inside + inside.T", "pairs = inside", CUTS),
    ],
    "_outer.py": [
        ("closing by one cut", "total.min() <= level", "total.min() <= 1.5 * level", FIXING),
        ("fixing out", "np.maximum(last - loose, 0)", "last", FIXING),
        ("fixing in", "np.maximum(loose - following, 0)", "loose", FIXING),
        ("beyond the master", "max(proposal.bound, beyond)", "proposal.bound", ROUNDS),
        ("blocks of the first cut", "2 * problem.k - 1", "problem.k + 1", ROUNDS),
        ("blocks of later cuts", "2 * problem.k - len(fixed)", "problem.k", ROUNDS),
    ],
    "_master.py": [
        ("HiGHS's tolerance", "_MARGIN - info", "-info", f"{MASTER} -k tolerance"),
        ("tiny coefficients", "ceiling, _MARGIN, 1)", "ceiling, 0, 1)", MASTER),
    ],
}

MUTANTS = [
    Mutant(name, f"pca/_regression/{file}", *edit) for file in EDITS for name, *edit in EDITS[file]
]
