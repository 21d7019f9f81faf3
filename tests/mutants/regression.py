"""The regression objective: its caps, its tree, its cuts, and their allowances."""

from tests.mutants import Mutant

BOUNDS, SOLVERS, ROUNDING, MASTER, LEADERS = (
    f"tests/pca/regression/test_{name}.py"
    for name in ("bounds", "solvers", "rounding", "master", "leaders")
)
CUTS, FIXING = f"{BOUNDS} -k every_cut", f"{BOUNDS} -k fixing"
ROUNDS, EARLY = f"{BOUNDS} -k narrow_master", f"{SOLVERS} -k 'early_stop and branch'"
# Interpreting an edited kernel takes less time than compiling it.
SCORES, TREE, NODE, BOX, TABLE, LEADER = (
    f"-p tests.mutants._interpreted {tests}"
    for tests in (
        f"{BOUNDS} -k scores_bound",
        f"{BOUNDS} -k tree_reaches",
        f"{ROUNDING} -k a_node",
        f"{BOUNDS} -k bound_is_exact",
        f"{LEADERS} -k every_pair",
        f"{LEADERS} -k never_ruled_out",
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
        ("sum of the caps", "others[: k - len(include)]", "others[: k - 1]", EARLY),
        ("curvature of blurred entries", "4 * k * matrix.error", "0.0", ROUNDING),
        ("curvature of the shift", "return shift + ", "return ", ROUNDING),
    ],
    "_gain.py": [
        ("unfinished regressions", "uppers.sum()", "gains.sum()", f"{BOUNDS} -k stop_at_once"),
        ("block's curvature", "eigenvalues[0] - noise", "eigenvalues[-1]", f"{BOUNDS} -k at_once"),
        ("gain of a pair", "b * (2 * slope - ridge * b)", "b * slope", CUTS),
        ("rise inside the box", "slope * slope / curvature", "0.9 * slope**2 / curvature", BOX),
        ("rise at the wall", "max(up * (2 * slope", "max(up * (1.9 * slope", BOX),
    ],
    "_node.py": [
        ("node's margin", "return data.slack *", "return 0.0 *", NODE),
        ("last level's margin", "raised + rounding", "raised", NODE),
        ("price of a pivot", "e + (k - 1) * (pivot - (data.diagonal[j] - e))", "e", NODE),
        ("price of the last pivot", "(k - 1) * raised + ", "", NODE),
        ("unlisted entries", "range(length + others)", "range(length)", SCORES),
        ("explained entries", "1), size + root[t] * partner)", "1), size)", SCORES),
        ("end of a list", "size + most <= least", "size <= least", SCORES),
        ("Gershgorin's margin", " - (row_sum - least)", "", SCORES),
        ("price of a margin", "(k - 1) * (raised - outer)", "0.0", SCORES),
        ("pull on the taken", "own + c / outer", "own + 0.5 * c / outer", SCORES),
        ("closing by a sum", "not rest + top[-1] <= level", "not rest <= level", TREE),
        ("dropping by a sum", "values[t] <= level", "0.9 * values[t] <= level", TREE),
        ("leaders of a new node", "f + 1, False", "f + 1, True", TREE),
    ],
    "_leaders.py": [
        ("error in the lists", "cache.rows(rows)) + error", "cache.rows(rows))", TABLE),
        ("error in the pairs", "neighbour[s, d]]) + error", "neighbour[s, d]])", TABLE),
        ("rounding of the table", "_RAISED = 1 + 1e-9", "_RAISED = 1", TABLE),
        ("the partner's list", "squares[t, d] + own[neighbour[t, d]]", "0.0", TABLE),
        ("columns in neither list", "squares[s, -1] + squares[t, -1]", "0.0", TABLE),
        ("the pair's own entry", "2 * squares[s, i]", "squares[s, i]", TABLE),
        ("a share's explained part", "math.sqrt(e * reach)", "0.0", LEADER),
        ("a share's pull", "e + c / margin", "e + c / variance", LEADER),
        ("a share's margin", "(margin + entry)", "(margin + 2 * entry)", LEADER),
        ("the leader's largest row", "n_counted < others", "n_counted < others - 2", LEADER),
        ("the leader's surplus", "(others + 1) * own", "others * own", LEADER),
        ("unlisted partners", "low - others * squares[-1]", "low", LEADER),
        ("the low end of an interval", "sums[i] - low", "sums[i] - 1.2 * high", LEADER),
        ("partners that lose little", " - top.sum() >=", " - top[0] >=", LEADER),
        ("leaders of low score", "r * scores[s] <= need", "(r - 1) * scores[s] <= need", LEADER),
    ],
    "_branch.py": [
        ("end of the walk", "event == FINISHED", "event != NEEDS_ROW", EARLY),
        ("caps of the taken", "capped += data", "capped += 0.9 * data", TREE),
        ("closing a leaf", "stack) <= level", "stack) <= 1.001 * level", TREE),
    ],
    "_outer.py": [
        ("size of the curvature", "-search.bound /", "-1.2 * search.bound /", f"{BOUNDS} -k curv"),
        ("proof of the curvature", "-search.bound /", "-search.value /", f"{BOUNDS} -k curv"),
        ("partners of an outsider", "[:, 1 - k :]", "[:, -1:]", CUTS),
        ("pairs of outsiders", "pair_gain(largest, ridge)", "0 * largest", CUTS),
        ("regressions of outsiders", " + pair_gain(rows, ridge)", "", CUTS),
        ("pairs inside", "pairs = inside + inside.T", "pairs = inside", CUTS),
        ("closing by one cut", "total.min() <= level", "total.min() <= 1.5 * level", FIXING),
        ("fixing out", "np.maximum(last - loose, 0)", "last", FIXING),
        ("fixing in", "np.maximum(loose - following, 0)", "loose", FIXING),
        ("beyond the master", "max(bound, beyond)", "bound", ROUNDS),
        ("blocks of the first cut", "2 * problem.k - 1", "problem.k + 1", ROUNDS),
        ("blocks of later cuts", "2 * problem.k - len(always)", "problem.k", ROUNDS),
        ("HiGHS's tolerance", "_MARGIN - info", "-info", f"{MASTER} -k tolerance"),
        ("tiny coefficients", "ceiling, _MARGIN, 1)", "ceiling, 0, 1)", MASTER),
    ],
}

MUTANTS = [
    Mutant(name, f"pca/_regression/{file}", *edit) for file in EDITS for name, *edit in EDITS[file]
]
