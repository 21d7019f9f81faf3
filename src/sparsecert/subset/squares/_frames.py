"""The dense problems that the tree searches, and their rounding allowances.

**The allowance is a negative ridge.** Write z = (β, −1), so that a residual is zᴴGz for the
bordered Gram matrix G. If each entry of G errs by δ and z has s nonzeros, then zᴴGz errs by at most
δ‖z‖₁² ≤ sδ‖z‖². So no true residual is below that of G − τI, for τ = sδ. Cholesky's method on n
columns is exact for a matrix within γ = (n + 1) EPS / 2 of its own, entry by entry, so a larger δ
covers every step on the fit side. A support with huge coefficients then has a negative pivot or a
residual far too low, and is never pruned: it goes back to the data.

**The cost side** needs no more. The full fit gives ‖Rβ − c‖² + ρ, with R and c as computed. Column
wⱼ of Z solves Rᴴwⱼ = eⱼ with a backward error of γ, so wⱼᴴ(Rβ − c) = βⱼ − β̂ⱼ, to within γ‖wⱼ‖‖z‖₁.
For any λ on the variables that are left out, with Λ = Σ|λⱼ|‖wⱼ‖ and P = ZᴴZ, it follows that

    ‖Rβ − c‖² ≥ 2λᴴβ̂ − λᴴPλ − γΛ² − γ‖z‖₁².

The last term is one more γ in δ. Forming P and eliminating on it each add a γΛ² or two, and
Λ² ≤ n Σ|λⱼ|²Pⱼⱼ. So steps on P with its diagonal inflated by a few nγ never overstate a cost,
however ill-conditioned C is. They only lose strength.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.subset.squares._refit import FactoredColumns, sensitivity
from sparsecert.subset.squares._regression import StandardForm
from sparsecert.subset.squares.kernels._node import Frame
from sparsecert.subset.squares.kernels._steps import LANES

# Tuning: a full fit on more variables takes a kernel over a second.
WIDEST_COVER = 1024
# Tuning: the multiples of the allowance below which a pivot and a residual go back to the data.
_LEAST_PIVOT, _LEAST_RESIDUAL = 16, 1e5
_LARGEST_ERROR = 0.01  # Tuning: the relative error beyond which a new frame is of no use.
_MOST_INEXACT = 16  # Tuning: the dependences that may prove inexact before the rest go untried.

_Bordered = tuple[np.ndarray, np.ndarray, float]
_Groups = tuple[np.ndarray, np.ndarray]


class DependentGroups(NamedTuple):
    """The exact dependences among all the columns."""

    label: np.ndarray  # The same for those that share one, and -1 for those in none.
    is_basic: np.ndarray  # A group's basic members span it.
    is_redundant: np.ndarray  # In the span of others of its block. Their group has no basis.


def allowance(error: float, n_nonzero: int, depth: int) -> float:
    """Return τ, for entries that err by ``error`` and sums of up to ``depth`` terms.

    The fit side needs one γ, the inverse one, a border of squared norm up to 2 two, and the running
    sums two. (depth + 8) EPS is twice γ, which covers complex arithmetic.
    """
    return (n_nonzero + 1) * (error + 8 * (depth + 8) * EPS)


def _frame(
    regression: StandardForm, k: int, gram: _Bordered, error: float, groups: _Groups | None = None
) -> Frame:
    """Take the allowances from (C, b, ‖y‖²), whose entries are at most 1 and err by ``error``."""
    (matrix, border, total), size = gram, len(gram[0])
    group, is_basic = groups or (np.full(size, -1), np.zeros(size, dtype=bool))
    widest = min(WIDEST_COVER, size if groups else regression.most_rank)
    depth = max(widest, k) + regression.n_targets
    # A group's basis stands in for its members, so it adds to z's nonzeros.
    tau = allowance(error, k + int(is_basic.sum()), depth)
    # Proof: five of these nγ are needed, and (depth + 8) EPS is twice γ, for complex arithmetic.
    inflation = 1 + 8 * widest * (depth + 8) * EPS

    # A variable that is exactly zero changes no fit, and nor does one orthogonal to everything.
    diagonal = matrix.diagonal().real
    np.fill_diagonal(matrix, np.where(diagonal == 0, 1.0, diagonal - tau))
    extra = -size % LANES
    return Frame(
        np.ascontiguousarray(np.pad(matrix, (0, extra)) if extra else matrix),
        np.ascontiguousarray(np.pad(border.T, ((0, 0), (0, extra)))),
        total - tau,
        inflation,
        _LEAST_PIVOT * tau,
        _LEAST_RESIDUAL * tau,
        widest,
        np.append(group, np.full(extra, -1)),
        np.append(is_basic, np.zeros(extra, dtype=bool)),
        np.bincount(group[is_basic], minlength=group.max() + 1),
        regression.positive,
    )


def root_frame(
    regression: StandardForm, k: int, order: np.ndarray, groups: DependentGroups | None = None
) -> Frame:
    """Return the frame of all the columns, in the ``order`` given, for supports of k columns."""
    bordered = regression.matrix.block(order), regression.border[order], regression.total
    ordered = (groups.label[order], groups.is_basic[order]) if groups else None
    return _frame(regression, k, bordered, regression.error, ordered)


def factorise_if_singular(regression: StandardForm) -> FactoredColumns | None:
    """Factorise all the columns from the data, unless they are many or clearly independent."""
    if regression.size > WIDEST_COVER:
        return None
    matrix = regression.matrix.block(everything := np.arange(regression.size))
    shifts = np.where(matrix.diagonal() == 0, 1.0, -regression.size * regression.error)
    try:
        np.linalg.cholesky(matrix + np.diag(shifts))
    except np.linalg.LinAlgError:
        return FactoredColumns(regression, everything)
    return None


def find_groups(regression: StandardForm) -> DependentGroups | None:
    """Group each exactly dependent column with the columns of a basis that it needs."""
    if (factored := factorise_if_singular(regression)) is None:
        return None
    if factored.rank(factored.index) >= regression.most_rank:
        return None  # Nothing is dependent, or the full fit is exact and says nothing.

    def exact_circuits(members: np.ndarray, basis: np.ndarray) -> Iterator[tuple[int, list[int]]]:
        n_inexact = 0
        for needed in factored.dependences(members, basis):
            if len(circuit := list(factored.exact_circuit(needed))) > 1:
                yield needed[-1], circuit
            if (n_inexact := n_inexact + (not circuit)) > _MOST_INEXACT:
                return

    label, is_redundant = np.full(regression.size, -1), np.zeros(regression.size, dtype=bool)
    for variable in np.flatnonzero(regression.widths > 1):
        members = regression.columns_of(np.array([variable]))
        if not factored.is_independent(members):
            is_redundant[[j for j, _ in exact_circuits(members, factored.basis(members))]] = True
    basis = factored.basis(members := np.flatnonzero(~is_redundant))
    for j, circuit in exact_circuits(members, basis):
        label[np.isin(label, label[circuit]) & (label >= 0)] = label[circuit] = j
    is_basic = (label >= 0) & np.isin(factored.index, basis)
    label[is_redundant] = regression.size
    label = np.unique(np.append(label, -1), return_inverse=True)[1][:-1] - 1
    return DependentGroups(label, is_basic, is_redundant)


def rebased_frame(
    regression: StandardForm, k: int, order: np.ndarray, basis: np.ndarray, free: np.ndarray
) -> Frame | None:
    """Project the independent variables ``basis`` out of the data, and frame the ``free`` ones.

    This restores the precision that a nearly exact fit or nearly dependent variables have cost.
    Return None if rounding errors are too large.

    Each new column is a free one or a target, less a combination of the basis, formed with an
    error e. The factor's last block is then exact for a basis that errs by θ, and for columns that
    err by e and a little more. So the true norm of a residual is at least √(1 − θ²) times the
    computed one, less Σ eⱼ|zⱼ|. And (a − b)² ≥ (1 − κ)a² − b²/κ for any κ > 0.
    """
    index, n = np.union1d(basis, free), len(basis)
    first, n_targets = np.searchsorted(index, basis), regression.n_targets
    mix = np.zeros((len(index), len(index) + n_targets), regression.dtype)
    mix[np.searchsorted(index, np.append(basis, free)), np.arange(len(index))] = 1
    R = regression.factor(index, mix)
    mix[first, n:] = -(weights := np.linalg.solve(R[:n, :n], R[:n, n:]))
    R, error = regression.factor(index, mix), regression.observations.factor_error(len(index))
    theta = sensitivity(R[:n, :n], regression.observations.factor_error(n))
    if not theta < _LARGEST_ERROR:
        return None
    errors = regression.mixing_error(weights) + error * np.linalg.norm(R[:, n:], axis=0)
    errors += theta * np.linalg.norm(R[:n, n:], axis=0)
    columns, target = R[n:, n:-n_targets], R[n:, -n_targets:]
    unit, target_error = float(np.linalg.norm(target)), float(np.linalg.norm(errors[len(free) :]))
    if not target_error < _LARGEST_ERROR * unit:
        return None
    kappa = max(target_error / unit, 1e-9)
    lengths = np.linalg.norm(columns, axis=0) + errors[: len(free)]
    columns, shrink = columns / lengths, 1 - kappa - theta**2
    losses = (k + 1) * (np.append(errors[: len(free)] / lengths, target_error / unit)) ** 2 / kappa

    at = np.argsort(order)[free]
    matrix = np.zeros((len(order), len(order)), regression.dtype)
    border = np.zeros((len(order), n_targets), regression.dtype)
    matrix[np.ix_(at, at)] = shrink * columns.T.conj() @ columns - np.diag(losses[:-1])
    border[at] = shrink * columns.T.conj() @ target / unit
    bordered = matrix, border, float(shrink - losses[-1])
    return _frame(regression, k, bordered, 2 * (len(columns) + 8) * EPS)._replace(unit=unit**2)
