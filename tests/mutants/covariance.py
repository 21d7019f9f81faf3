from tests.mutants import Mutant

ROUNDING = "tests/covariance/test_rounding.py"
LISTS = "tests/covariance/test_rows_and_lists.py"
TILED = "tests/covariance/test_tiled.py"
DENSE = "tests/covariance/test_dense.py"
DEFLATION = f"{TILED} -k test_deflation"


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
        "np.sqrt(2) * product.blur",
        "0 * product.blur",
        f"{ROUNDING} -k cancelled",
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
    edit("keys round down", "_keys", "    keys += mask\n", "", f"{DENSE} -k test_contract"),
    edit(
        "lists ignore the entries' error",
        "_keys",
        "magnitude += error",
        "pass",
        f"{ROUNDING} -k lists_cover",
    ),
    edit("sums end with the list", "_neighbours", "n_unlisted * of", "0 * of", LISTS),
    edit(
        "lists are padded with zero",
        "_neighbours",
        "self.unlisted[:, None], magnitude",
        "0, magnitude",
        LISTS,
    ),
    edit(
        "the symmetric part is exact",
        "_dense",
        "blur_of(result, EPS)",
        "blur_of(result, 0)",
        f"{DENSE} -k asymmetry",
    ),
    edit(
        "the diagonal bounds every entry",
        "_dense",
        "(magnitude * beyond)",
        "(0 * beyond)",
        f"{ROUNDING} -k dwarf",
    ),
    edit(
        "a correlation matrix is exact",
        "_build",
        "blur_of(result, 4 * EPS)",
        "None",
        f"{DENSE} -k correlation",
    ),
    edit(
        "deflation does not multiply errors",
        "_deflate",
        "growth = norm**2",
        "growth = norm",
        f"{ROUNDING} -k multiplies",
    ),
    edit(
        "a contraction never multiplies errors",
        "_deflate",
        "np.count_nonzero(self.U.any(axis=0))",
        "1",
        f"{ROUNDING} -k multiplies",
    ),
    edit(
        "deflation does not round",
        "_deflate",
        "base.error + rounding",
        "base.error",
        f"{ROUNDING} -k exact_matrix",
    ),
    edit(
        "deflation rounds as the diagonal does",
        "_deflate",
        "if not base.semidefinite:",
        "if False:",
        f"{ROUNDING} -k exact_matrix",
    ),
    edit(
        "a deflated submatrix keeps its error",
        "_deflate",
        "self.U[:, kept].any()",
        "self.U[:, kept].all()",
        DEFLATION,
    ),
    edit(
        "mended lists forget the unlisted", "_deflate", "0.0, old.unlisted", "0.0, 0.0", DEFLATION
    ),
    edit(
        "lists are mended for the last step only",
        "_deflate",
        "self.U[n_steps:, kept]",
        "self.U[-1:, kept]",
        DEFLATION,
    ),
]
