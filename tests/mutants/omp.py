from tests.mutants import Mutant

RULES, GRAM, STEPS = "pursuit/_rules.py", "pursuit/gram/_kernel.py", "pursuit/gram/_steps.py"
NOISE = "pursuit/_noise.py"
QR, MATCHING = "pursuit/residual/_qr.py", "pursuit/residual/_matching.py"
COLUMNS, SHARED = "pursuit/residual/_columns.py", "pursuit/residual/_shared.py"


def rounding(words):
    return f"tests/pursuit/test_omp_rounding.py -k '{words}'"


def noise(words):
    return f"tests/pursuit/test_noise.py -k '{words}'"


def plain(words):
    return f"tests/pursuit/test_omp.py -k '{words}'"


MUTANTS = [
    Mutant(
        "the search is not allowed for",
        NOISE,
        "_FALSE_ALARM / n_tests",
        "_FALSE_ALARM",
        noise("published_rule and float64 and residual_form"),
    ),
    Mutant(
        "centred noise has m dimensions",
        NOISE,
        "<= 1e-10 *",
        "< 0 *",
        noise("without_its_mean and residual_form"),
    ),
    Mutant(
        "a group's signals are independent",
        QR,
        "noise_parts * worth",
        "noise_parts * len(g.norms)",
        noise("dependent_noise"),
    ),
    Mutant(
        "a limit allows no rounding",
        RULES,
        "limit + LIMIT_EPS * eps * y_norm)",
        "limit)",
        rounding("exactly_the_limit and residual_form"),
    ),
    Mutant(
        "a limit allows too much",
        RULES,
        "LIMIT_EPS = 4",
        "LIMIT_EPS = 40",
        rounding("limit_missed and simultaneous"),
    ),
    Mutant(
        "an iterative method's limit allows no rounding",
        "pursuit/_problem.py",
        "limits + LIMIT_EPS * self.eps * y_norms",
        "limits",
        rounding("exactly_the_limit and cosamp"),
    ),
    Mutant(
        "ties ignore the atoms' rounding",
        RULES,
        "h + 4 * eps * residual_norm + ",
        "h + ",
        plain("ties_go and float32 and residual_form"),
    ),
    Mutant(
        "no step is negligible",
        RULES,
        "step <= 8 * eps * y_norm",
        "step <= 0",
        rounding("fit_rounding and residual_form"),
    ),
    Mutant(
        "residuals of unrounded coefficients",
        RULES,
        "    if eps == EPS:",
        "    if eps >= EPS:",
        rounding("rounded_coefficients and residual_form"),
    ),
    Mutant(
        "the Gram screen ignores its 16 bits",
        STEPS,
        " + (spread - size) * WORD_ERROR",
        "",
        rounding("narrow_winner and gram_form"),
    ),
    Mutant(
        "the Gram screen ignores float32's rounding",
        STEPS,
        "(m + count + 32) * UNIT * spread + ",
        "",
        rounding("part_outside and gram_form"),
    ),
    Mutant(
        "small scores underflow",
        STEPS,
        "SMALLEST_WEIGHT = 2.0**-40",
        "SMALLEST_WEIGHT = 0.0",
        rounding("too_small_for_single"),
    ),
    Mutant(
        "the Gram form trusts its subtraction",
        GRAM,
        "left <= target * target + noise",
        "left <= target * target",
        rounding("exactly_the_limit and gram_form"),
    ),
    Mutant(
        "the Gram form never refines",
        GRAM,
        "= 1e2, 1e8",
        "= 1e99, 1e8",
        rounding("nearly_parallel and gram_form"),
    ),
    Mutant(
        "the Gram form keeps nearly dependent atoms",
        GRAM,
        "= 1e2, 1e8",
        "= 1e2, 1e99",
        "tests/pursuit/test_gram_form.py -k too_close",
    ),
    Mutant(
        "a limit without atoms allows no rounding",
        GRAM,
        "left <= limit * limit + LIMIT_EPS * eps * spread**2",
        "left <= limit * limit",
        rounding("exactly_the_limit and from_gram"),
    ),
    Mutant(
        "single-precision products are taken as exact",
        MATCHING,
        "return n_roundings * ",
        "return 0 * ",
        rounding("the_screen_keeps and residual_form"),
    ),
    Mutant(
        "correlations have no noise",
        COLUMNS,
        "len(sizes), 4 * eps * norm, 0",
        "len(sizes), 0.0, 0",
        rounding("huge_atom and residual_form"),
    ),
    Mutant(
        "one pass of Gram and Schmidt",
        COLUMNS,
        "if left >= norm / 2:",
        "if left >= 0:",
        rounding("orthonormal_basis"),
    ),
    Mutant(
        "the residual keeps a trace of the basis",
        QR,
        "signal.projected / 16",
        "0",
        rounding("tiny_residual and residual_form"),
    ),
    Mutant(
        "a cancelled coefficient stays",
        "pursuit/residual/_nonnegative.py",
        "64 * eps * feasible[u]",
        "0",
        rounding("cancels_to_rounding"),
    ),
    Mutant(
        "rounding counts as an observed atom",
        "pursuit/_atoms/_matrix.py",
        "share > 4 * np.finfo(self.dtype).eps",
        "share > 0",
        "tests/pursuit/test_omp_options.py -k nothing_observed",
    ),
    Mutant(
        "updated correlations are taken as exact",
        MATCHING,
        "return g.status.error + ",
        "return ",
        rounding("shared_screen and general"),
    ),
    Mutant(
        "a group's first correlations are taken as exact",
        SHARED,
        "choose(screened, g.weights, error,",
        "choose(screened, g.weights, 0.0,",
        rounding("shared_screen and kernel"),
    ),
    Mutant(
        "a tall group trusts its subtraction",
        SHARED,
        "limits**2 + slack",
        "limits**2",
        rounding("first_support"),
    ),
    Mutant(
        "a tall group's few rows have no ridge",
        SHARED,
        "ridge = 2 * sum(Y.shape) * EPS *",
        "ridge = 0 *",
        rounding("rank_of_a_tall_group"),
    ),
    Mutant(
        "a tall group's few rows are taken as exact",
        SHARED,
        "2 * ridge / least if ridge else 0.0",
        "0.0",
        rounding("lead_that_its_product_loses"),
    ),
    Mutant(
        "a small call keeps dependent atoms",
        "pursuit/residual/_small.py",
        "> LEAST_PIVOT",
        "> 0",
        rounding("ones_span and small_form"),
    ),
    Mutant(
        "a small call takes any scale",
        "pursuit/residual/_small.py",
        "_MODERATE = 1e100",
        "_MODERATE = 1e308",
        rounding("squares_underflow and small_form"),
    ),
    Mutant(
        "a block is taken to fit rounding",
        MATCHING,
        "idle | (best < 0)",
        "best < 0",
        "tests/pursuit/test_omp_in_a_loop.py -k fit_rounding",
    ),
    Mutant(
        "rounding counts as an observed atom under one mask",
        "pursuit/_atoms/_matrix.py",
        "DenseAtoms(matrix).norms > rounding",
        "DenseAtoms(matrix).norms > 0",
        "tests/pursuit/test_omp_options.py -k nothing_observed",
    ),
]
