"""The arrays that the kernels read and write, and the names of their rows."""

from typing import NamedTuple

import numpy as np

from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import ANY_ORDER, SUBROUTINE


class GlmData(NamedTuple):
    """A problem as the kernels read it. Arrays over columns count the intercept as column 0.

    Attributes
    ----------
    columns
        One row for each column: ones, then exact affine images of the user's, variable by variable.
    first
        Variable g has the columns ``first[g]:first[g + 1]``.
    targets, weights
        The family's encoding of y, and the positive weights.
    ridges
        The penalty is Σ ridges · β², rounded down. A column with none is *plain*.
    means, spreads, lengths
        The weighted mean (0 with no intercept), the weighted squares about it, and the plain norm.
    n_intercepts
        1 or 0.
    null_intercept, null_loss
        The fit with no variable.
    negligible
        A sample whose residual and variance sum to less than this may be left out of a dual point.
    """

    columns: np.ndarray
    first: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    ridges: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    lengths: np.ndarray
    family: int
    n_intercepts: int
    null_intercept: float
    null_loss: float
    negligible: float


# The rows of FitSpace.by_sample. RESIDUAL is w (y − μ), and VARIANCE has the weight too. Both are
# 0 for a sample that is left out. From SPARE on, the rows hold columns that replace others.
ETA, RESIDUAL, VARIANCE, SKEW, SHIFT, SCRATCH, SPARE = range(7)
# The rows of FitSpace.by_column. GRADIENT is Σ x · residual, and MAGNITUDE the sum of its terms'
# sizes. REACH is Σ x² over the samples that count. BLUR bounds a replacement's errors.
BETA, STEP, TRIAL, GRADIENT, MAGNITUDE, REACH, BLUR, ROOT, SCALE, VECTOR, OTHER = range(11)
INDEX, SLOT, INVOLVED, DROPPED = range(4)  # The rows of FitSpace.marks.
HESSIAN, FACTOR, MIX, BASIS, XI = range(5)  # The matrices of FitSpace.matrices.

TILE = 512  # Proof: the samples in one partial sum of the Hessian or the gradient.


class FitSpace(NamedTuple):
    """One thread's fit. Position j holds the column ``marks[INDEX, j]``.

    An ill-conditioned position is replaced by a combination of the original columns: column j of
    MIX has its weights, and ``marks[SLOT, j]`` its row in ``by_sample``, or else 0. FACTOR holds
    the unit lower triangle Z, and SCALE the diagonal S, for which SZ (H + ridge) ZᵀS = I. ROOT is
    √H_jj. A position with a SCALE of 0 depends on earlier ones: its row of FACTOR is that
    relation, and INVOLVED counts the relations that each position is in.
    """

    samples: GlmData
    by_sample: np.ndarray
    by_column: np.ndarray
    marks: np.ndarray
    matrices: np.ndarray
    tile: np.ndarray


def allocate(samples: GlmData, widest: int) -> FitSpace:
    """Return the memory for Newton fits of up to ``widest`` columns."""
    n_columns, n_samples = samples.columns.shape
    n_spare = min(widest, max(4, widest // 4, 2**20 // n_samples))
    return FitSpace(
        samples,
        np.empty((SPARE + n_spare, n_samples)),
        np.zeros((OTHER + 1, n_columns)),
        np.zeros((DROPPED + 1, n_columns), np.intp),
        np.empty((XI + 1, widest, widest)),
        np.empty((4, TILE)),
    )


class Totals(NamedTuple):
    """Sums over the samples at one β. All but ``loss`` leave out the negligible samples."""

    loss: float
    kept_loss: float
    residuals: float  # Of their sizes.
    variances: float


class Newton(NamedTuple):
    """The end of a fit: β attains ``value``, and no coefficients get below ``bound``.

    ``trace`` is that of the inverse Hessian of the plain columns, scaled to a unit diagonal. It is
    infinite if their dependence is unverified. ``work`` is in about nanoseconds.
    """

    value: float
    bound: float
    point: Totals
    trace: float
    work: float


@kernel(fastmath=ANY_ORDER, **SUBROUTINE)
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Return the inner product over the length of ``a``."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(fastmath={"contract"}, **SUBROUTINE)
def add_multiple(out: np.ndarray, factor: float, row: np.ndarray) -> None:
    """Add factor · row to ``out``, over the length of ``out``."""
    for i in range(len(out)):
        out[i] += factor * row[i]
