from tests.mutants import Mutant

ROUNDING = "tests/covariance/test_rounding.py"
LISTS = "tests/covariance/test_rows_and_lists.py"
TILED = "tests/covariance/test_tiled.py"
DENSE = "tests/covariance/test_dense.py"
DEFLATE = "tests/covariance/test_deflate.py"
SKEW = f"{DENSE} -k last_digits"
MISSING = "tests/covariance/test_missing.py"


def edit(name, file, old, new, tests):
    return Mutant(name, f"covariance/{file}.py", old, new, tests)


MUTANTS = [
    edit(
        "a sum's rounding ignores its depth",
        "passes/_product",
        "(data.depth + 8)",
        "8",
        f"{TILED} -k one_way",
    ),
    edit(
        "fetched entries are exact",
        "passes/_product",
        "root * self.length",
        "0 * self.length",
        f"{ROUNDING} -k large_mean",
    ),
    edit(
        "a vanishing column is exactly zero",
        "passes/_product",
        "2 * np.sqrt(_terms.TINY) / root",
        "0",
        f"{ROUNDING} -k too_small",
    ),
    edit(
        "a large mean is not shifted",
        "passes/_moments",
        "MEAN_SHARE = 0.6",
        "MEAN_SHARE = 2",
        f"{ROUNDING} -k large_mean",
    ),
    edit(
        "single precision is exact",
        "passes/_scan",
        "_SINGLE_UNIT = 2.0**-24",
        "_SINGLE_UNIT = 0.0",
        f"{TILED} -k one_way",
    ),
    edit(
        "a double precision pass is exact",
        "passes/_scan",
        "np.sqrt(2) * product.error_root",
        "0 * product.error_root",
        f"{ROUNDING} -k cancelled",
    ),
    edit(
        "kept tiles are exact",
        "passes/_scan",
        "176.0, 0.6",
        "176.0, 0.0",
        f"{DEFLATE} -k kept_tiles",
    ),
    edit(
        "kept tiles never overflow",
        "passes/_scan",
        "176.0, 0.6",
        "256.0, 0.6",
        f"{DEFLATE} -k kept_tiles",
    ),
    edit(
        "single precision never underflows",
        "passes/_scan",
        "(1e-10, 1e10)",
        "(0, 1e10)",
        f"{TILED} -k any_scale",
    ),
    edit(
        "single precision never overflows",
        "passes/_scan",
        "(1e-10, 1e10)",
        "(1e-10, 1e300)",
        f"{TILED} -k any_scale",
    ),
    edit(
        "keys round down", "_lists", "(bits + mask) | mask", "bits | mask", f"{DENSE} -k contract"
    ),
    edit("mended keys round down", "_lists", "    keys += mask\n", "", LISTS),
    edit("mended keys ignore the error", "_lists", "magnitude += error", "pass", LISTS),
    edit(
        "lists ignore the entries' error",
        "_lists",
        "abs(row[j]) + error",
        "abs(row[j])",
        f"{ROUNDING} -k lists_cover",
    ),
    edit("sums end with the list", "_lists", "n_unlisted * of", "0 * of", LISTS),
    edit(
        "lists are padded with zero",
        "_lists",
        "self.unlisted[:, None], magnitude",
        "0, magnitude",
        LISTS,
    ),
    edit(
        "the symmetric part is exact",
        "_dense",
        "error_roots(result, EPS)",
        "error_roots(result, 0)",
        f"{DENSE} -k asymmetry",
    ),
    edit("a skew array is exact", "_dense", "error_root if n_unequal else None", "None", SKEW),
    edit("a skew array may be further off", "_dense", "np.sqrt(1.5)", "np.sqrt(4)", SKEW),
    edit("a skew array's blocks are symmetric", "_dense", "= n_unequal > 0", "= False", SKEW),
    edit("a skew array's correlations are too", "_build", "= store.is_skew", "= False", SKEW),
    edit(
        "the diagonal bounds every entry",
        "_dense",
        "np.maximum(roots, np.sqrt(raised))",
        "roots",
        f"{ROUNDING} -k dwarf",
    ),
    edit(
        "a correlation matrix is exact",
        "_build",
        "2 * root.max() ** 2 + 4 * EPS",
        "0",
        f"{DENSE} -k correlation",
    ),
    edit(
        "pairwise sums are exact",
        "passes/_gaps",
        "4 * rounding_factor",
        "0 * rounding_factor",
        f"{MISSING} -k test_pairwise",
    ),
    edit(
        "pairwise is semidefinite",
        "_build",
        "Dense(array, error_root), np",
        "Dense(array, error_root, semidefinite=True), np",
        f"{MISSING} -k test_pairwise",
    ),
    edit(
        "projection does not multiply errors",
        "_deflate",
        "growth = norm**2",
        "growth = norm",
        f"{DEFLATE} -k multiplies",
    ),
    edit(
        "a contraction never multiplies errors",
        "_deflate",
        "np.count_nonzero(steps.U.any(axis=0))",
        "1",
        f"{DEFLATE} -k multiplies",
    ),
    edit(
        "Schur does not multiply errors",
        "_deflate",
        "each * norm**2",
        "each * norm",
        f"{DEFLATE} -k multiplies",
    ),
    edit(
        "a faint score blocks later steps",
        "_deflate",
        "result is None and len(steps.U) > 1",
        "False",
        f"{DEFLATE} -k faint",
    ),
    edit(
        "Schur's coefficients are exact",
        "_deflate",
        "residual / (least / 2) * residual",
        "0",
        f"{DEFLATE} -k inexact",
    ),
    edit(
        "Schur divides by rounding",
        "_deflate",
        "2 * each * length**2",
        "0",
        f"{DEFLATE} -k without_variance",
    ),
    edit(
        "a small variable's entries are exact",
        "_deflate",
        "base.restrict(at).error + steps.rounding(at)",
        "steps.rounding(at)",
        f"{DEFLATE} -k its_own_variables",
    ),
    edit(
        "deflation does not round",
        "_deflate",
        "* EPS * largest",
        "* 0",
        f"{DEFLATE} -k exact_indefinite",
    ),
    edit(
        "deflation rounds as the diagonal does",
        "_deflate",
        "if not base.semidefinite:",
        "if False:",
        f"{DEFLATE} -k exact_indefinite",
    ),
    edit(
        "a projected submatrix keeps its error",
        "_deflate",
        "U[:, kept].any()",
        "U[:, kept].all()",
        f"{DEFLATE} -k touches",
    ),
    edit(
        "updated lists forget the unlisted",
        "_deflate",
        "floor = (old.unlisted +",
        "floor = (0 +",
        f"{DEFLATE} -k contract",
    ),
    edit(
        "unlisted entries do not move",
        "_deflate",
        "movement * movement[~is_read].max(initial=0)",
        "0",
        f"{DEFLATE} -k loosened",
    ),
    edit(
        "listed entries do not move",
        "_deflate",
        "movement[:, None] * movement[old.index]",
        "0",
        f"{DEFLATE} -k loosened",
    ),
    edit(
        "lists are mended for the last step only",
        "_deflate",
        "U[n_steps:, kept]",
        "U[-1:, kept]",
        f"{DEFLATE} -k catch_up",
    ),
    edit(
        "a new pass ignores the correction's error",
        "passes/_scan",
        "np.sqrt(2 * less.error)",
        "0",
        f"{DEFLATE} -k new_pass",
    ),
]
