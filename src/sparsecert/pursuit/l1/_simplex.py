"""Small real problems with no noise, as linear programs for HiGHS."""

import numpy as np
import scipy.sparse

from sparsecert.pursuit.l1._program import L1Program

# Tuning: up to these sizes the simplex method is the fastest, and takes well under a second.
_MOST_ROWS = 256
_MOST_ENTRIES = 2**16


def solve_linear(program: L1Program) -> tuple[np.ndarray, np.ndarray] | None:
    """Return x and λ, if the problem suits the simplex method and that finds them."""
    B, b, matrix = program.B, program.b, program.B.atoms.matrix
    linear = B.dtype.kind == "f" and not program.sigma
    if not linear or matrix is None or len(b) > _MOST_ROWS or matrix.size > _MOST_ENTRIES:
        return None
    from sparsecert.runtime._highs import minimise

    (kept,) = np.nonzero(B.usable)
    columns = scipy.sparse.csc_array(matrix[:, kept])
    columns.data /= np.repeat(B.scales[kept], np.diff(columns.indptr))
    signs = [1] if program.positive else [1, -1]  # The variables are x⁺ and x⁻.
    costs = np.tile(program.weights[kept], len(signs))
    lp = minimise(
        costs,
        scipy.sparse.hstack([sign * columns for sign in signs]),
        rows=(b, b),
        columns=(np.zeros_like(costs), np.full_like(costs, np.inf)),
        primal_feasibility_tolerance=1e-10,
        simplex_iteration_limit=10 * len(b),
    )
    if lp is None or lp.getModelStatus().name != "kOptimal":
        return None
    solution = lp.getSolution()
    parts = np.maximum(solution.col_value, 0).reshape(len(signs), -1)
    return B.scatter(kept, signs @ parts), np.array(solution.row_dual)
