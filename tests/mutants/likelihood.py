"""Best subsets by likelihood."""

from tests.mutants import Mutant

PLAIN = "-p tests.mutants._interpreted"
BOUNDS = "tests/subset/likelihood/test_likelihood_bounds.py"
FITS = "tests/subset/likelihood/test_likelihood_fits.py"
LEVELS = f"{PLAIN} {BOUNDS} -k below_a_level"


def _in(file, tests, *edits):
    return [Mutant(name, f"subset/likelihood/{file}", old, new, tests) for name, old, new in edits]


MUTANTS = [
    *_in(
        "kernels/_dual.py",
        f"{PLAIN} {FITS} -k 'any_step or its_rounding or a_replacement'",
        ("infeasibility", "math.sqrt(2 * trace * infeasibility)", "0.0"),
        ("divergence", "u * u * ratio", "u * u * ratio * 0.9"),
        ("ridge's charge", "** 2 / ridge", "** 2 / ridge / 100"),
        ("replaced column", "n_relations > 0 or mix.any()", "n_relations > 0"),
        (
            "final rounding",
            "    return bound if",
            "    bound = gains - divergence\n    return bound if",
        ),
    ),
    *_in(
        "kernels/_factor.py",
        f"{PLAIN} {BOUNDS} -k 'poor_start and close'",
        ("dependence is exact", "return n_nonzero == 0", "return True"),
    ),
    *_in(
        "kernels/_newton.py",
        LEVELS,
        ("iterate as bound", "max(bound, dual_bound(space, point, trace, step))", "value"),
    ),
    *_in(
        "kernels/_descend.py",
        LEVELS,
        ("model as bound", "max(node[tree.LOSS_BOUND], bound)", "cover.value + 1.1 * price"),
        ("no room", "range(0 if room else", "range(0 if room > 1 else"),
        ("single support", "if not result.bound > cutoff", "if not result.bound > 0.9999 * cutoff"),
    ),
    *_in(
        "kernels/_node.py",
        LEVELS,
        ("penalty", "paid + goal.each * r +", "paid + 1.1 * goal.each * r +"),
    ),
    *_in(
        "kernels/_perspective.py",
        f"{PLAIN} {BOUNDS} -k perspective",
        ("prices", "slope * slope /", "0.9 * slope * slope /"),
        ("put out", "with_one - keys[g] > level", "with_one > level"),
    ),
    *_in(
        "_fitter.py",
        f"{BOUNDS} -k its_rank_alone",
        ("rank of a block", "np.flatnonzero((counts > 1) & (rank < counts.sum()))", "()"),
    ),
    *_in(
        "_search.py",
        f"{BOUNDS} -k early_stop",
        ("open nodes", "min(target, self._ladder.main.open_bound)", "target"),
    ),
    *_in(
        "_fitter.py",
        f"{FITS} {BOUNDS} -k 'some_repeated_rows or merged or coarse'",
        ("copies", " and np.array_equal(original, column)", ""),
        ("coarse copy", "argsort(self._units.resolution", "argsort(-self._units.resolution"),
        ("saturated fit", "total += 2 * weights", "total += 2.001 * weights"),
    ),
]
