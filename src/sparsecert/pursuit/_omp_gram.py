"""OMP from a Gram matrix and correlations alone, for scikit-learn's interface."""

from typing import Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.inputs._arrays import as_numbers, check_finite
from sparsecert.pursuit._atoms import reciprocal
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._options import check_options
from sparsecert.pursuit._problem import check_problem
from sparsecert.pursuit._recovery import Recovery
from sparsecert.pursuit._rules import narrow, selection_weights, wide
from sparsecert.pursuit.gram._form import blocks, empty_screen_gram, place, pursue
from sparsecert.pursuit.gram._steps import Tables
from sparsecert.runtime._memory import require_memory


def omp_gram(
    gram: Any,
    Xy: Any,
    n_nonzero: int | None = None,
    *,
    max_residual: float | None = None,
    norms_squared: Any = None,
    normalize: bool = False,
    keep_path: bool = False,
    n_threads: int | None = None,
) -> Recovery:
    """Run OMP given only AᴴA, Aᴴy and, for ``max_residual``, each signal's ‖y‖².

    Without A there is no true residual. Its norm comes by subtraction, reads 0 ("exact_fit") below
    about √eps · ‖y‖, and is NaN without ``norms_squared``.
    """
    gram = as_numbers(gram, "Gram")
    check_finite(gram, "Gram")
    n = len(gram)
    if gram.shape != (n, n) or gram.diagonal().real.min() < 0:
        raise ValueError("Gram is not square, or has a negative diagonal entry; pass AᴴA.")
    problem = check_problem(gram, Xy, None, Budget(time_limit=None, n_threads=n_threads), "Xy")
    options = check_options(problem, n_nonzero, max_residual, normalize, keep_path=keep_path)
    options = options._replace(noise_parts=0.0)  # The test against noise needs the length of y.
    y_norms = _signal_norms(norms_squared, problem.n_signals, max_residual is not None)
    dtype, capacity = wide(problem.dtype), min(options.most, n)
    require_memory(2 * gram.size * dtype.itemsize, "Scaling Gram", "use fewer atoms")

    norms = np.sqrt(gram.diagonal().real, dtype=np.float64)
    scales = reciprocal(norms)
    unit = np.multiply(gram.T, scales, dtype=dtype, order="C")
    unit *= scales[:, None]
    screen = empty_screen_gram(n, dtype)
    for first in range(0, n, 256):
        place(unit[first : first + 256], screen, first, 0)
    no_atoms = np.empty((n, 0), dtype)
    weights = selection_weights(norms, options.normalize)
    tables = Tables(no_atoms, unit, no_atoms.astype(narrow(dtype)), screen, scales, weights)

    def solve(columns: slice) -> Codes:
        signals = np.multiply(problem.Y[:, columns].T, scales, dtype=dtype, order="C")
        return pursue(problem, options, columns, tables, capacity, signals, y_norms[columns])

    return problem.result(problem.run(solve, blocks(problem, 0, capacity, options)))


def _signal_norms(norms_squared: Any, n_signals: int, needed: bool) -> np.ndarray:
    """Return each signal's norm, or NaN where they are not given."""
    if norms_squared is None:
        if needed:
            raise ValueError(
                "A limit on the residual needs norms_squared; pass each signal's ‖y‖²."
            )
        return np.full(n_signals, np.nan)
    squares = as_numbers(norms_squared, "norms_squared", (0, 1), allow_complex=False).reshape(-1)
    check_finite(squares, "norms_squared")
    if len(squares) not in (1, n_signals) or squares.min() < 0:
        raise ValueError(f"norms_squared does not fit; pass ‖y‖² for each of {n_signals} signals.")
    return np.sqrt(np.full(n_signals, squares, np.float64))
