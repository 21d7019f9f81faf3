"""The perspective bound, which needs a ridge and serves any number of variables.

For any dual point q with Σ w (y − q) = 0, and s = XᵀW(y − q), the penalised deviance of a support
is at least a base that depends on q alone, less the *prices* Σ s_j² / ridge_j of its variables. The
best q comes from a relaxation that charges ridge · ‖β_g‖² / z_g for a share z_g of each variable.
No bound depends on how well that is solved.
"""

import math

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.inputs._checks import EPS
from sparsecert.runtime._jit import kernel
from sparsecert.search.kernels._sums import STEP, SUBROUTINE
from sparsecert.subset.likelihood.kernels import _workspace as at
from sparsecert.subset.likelihood.kernels._dual import FAMILY_ERROR
from sparsecert.subset.likelihood.kernels._newton import load
from sparsecert.subset.likelihood.kernels._node import BOUND, WORK, LaneStack, copy, rank, tally
from sparsecert.subset.likelihood.kernels._passes import evaluate
from sparsecert.subset.likelihood.kernels._workspace import dot
from sparsecert.subset.squares.kernels._relax import share_out

# Tuning: the most rounds at a node, the gradient steps in each, and the variables that may join.
_MOST_ROUNDS, _N_STEPS, _JOINING = 8, 25, 12


@kernel(**STEP)
def _working_set(stack: LaneStack, joining: float) -> tuple[int, int]:
    """List the variables in use, and those whose key reaches ``joining``, and load their columns.

    The taken ones come first in ``stack.order``. Return the numbers of variables and of columns.
    """
    space, samples = stack.space, stack.space.samples
    n_variables, first, index = len(stack.keys), samples.first, space.marks[at.INDEX]
    coefficients, count, size = stack.node[n_variables:], 0, samples.n_intercepts
    index[0] = 0
    for state in (TAKEN, FREE):
        for g in range(n_variables):
            is_used = state == TAKEN or coefficients[first[g]] != 0.0 or stack.keys[g] >= joining
            if stack.node[g] == state and is_used:
                stack.order[count] = g
                count += 1
                for column in range(first[g], first[g + 1]):
                    index[size] = column
                    size += 1
    load(space, size, coefficients)
    return count, size


@kernel(**STEP)
def _proximal_step(
    stack: LaneStack, count: int, n_taken: int, room: int, curvature: float
) -> float:
    """Step from STEP to TRIAL along GRADIENT, and return the relaxation's penalty there.

    A gradient step to v is followed by β = v · z / (z + offset), for the best shares z.
    """
    space, samples, slope = stack.space, stack.space.samples, stack.goal.slope
    ahead, trial = space.by_column[at.STEP], space.by_column[at.TRIAL]
    gradient = space.by_column[at.GRADIENT]
    members, first, ridges = stack.order[:count], samples.first, samples.ridges
    sizes, offsets = space.by_column[at.VECTOR, :count], space.by_column[at.OTHER, :count]
    shares, j = space.by_column[at.SCALE, :count], samples.n_intercepts
    for i, g in enumerate(members):
        offsets[i], squares = np.inf, 0.0
        for column in range(first[g], first[g + 1]):
            offsets[i] = min(offsets[i], ridges[column] / (curvature * samples.spreads[column]))
        for column in range(first[g], first[g + 1]):
            trial[j] = ahead[j] + gradient[j] * offsets[i] / ridges[column]
            squares += ridges[column] * trial[j] ** 2
            j += 1
        sizes[i] = math.sqrt(squares)
    last_t = space.by_column[at.ROOT]  # Its first entry carries the multiplier from step to step.
    t = share_out(sizes[n_taken:], offsets[n_taken:], room, last_t[0], shares[n_taken:])
    last_t[0] = t = min(t, 1 / math.sqrt(slope + 1e-60))
    penalty, j = 0.0, samples.n_intercepts
    if j:
        trial[0] = ahead[0] + gradient[0] / (curvature * samples.spreads[0])
    for i, g in enumerate(members):
        share = 1.0 if i < n_taken else min(max(t * sizes[i] - offsets[i], 0.0), 1.0)
        penalty += share * ((sizes[i] / (share + offsets[i])) ** 2 + slope * (i >= n_taken))
        for column in range(first[g], first[g + 1]):
            trial[j] *= share / (share + offsets[i])
            trial[0] -= samples.means[column] * (trial[j] - ahead[j])
            j += 1
    return penalty


@kernel(**STEP)
def _relax(stack: LaneStack, count: int, size: int, n_taken: int, room: int) -> float:
    """Improve BETA by accelerated proximal gradient steps, and return the relaxation's value.

    The steps are those for centred columns of equal spread, and their length is backtracked.
    """
    space, samples, by_column = stack.space, stack.space.samples, stack.space.by_column
    index, residual = space.marks[at.INDEX], space.by_sample[at.RESIDUAL]
    beta, ahead, trial = by_column[at.BETA], by_column[at.STEP, :size], by_column[at.TRIAL, :size]
    gradient, value, age, curvature = by_column[at.GRADIENT], np.inf, 0, 0.0
    by_column[at.ROOT, 0] = 1.0
    copy(beta, ahead)
    for _ in range(_N_STEPS):
        point = evaluate(space, ahead, 0.0)
        if not point.loss < 1e100:
            break
        curvature = 0.9 * curvature or 2 * point.variances / samples.spreads[0] + 1e-9
        for j in range(size):
            gradient[j] = dot(samples.columns[index[j]], residual)
            gradient[j] -= samples.means[index[j]] * gradient[0]
        for _ in range(60):
            penalty = _proximal_step(stack, count, n_taken, room, curvature)
            centre, model = 0.0, point.loss * (1 + 1e-10)
            for j in range(size - 1, -1, -1):
                move = trial[j] - ahead[j] + (centre if index[j] == 0 else 0.0)
                centre += samples.means[index[j]] * move
                model += move * (curvature * samples.spreads[index[j]] * move - 2 * gradient[j])
            loss = evaluate(space, trial, 0.0).loss
            if loss <= model:
                break
            curvature *= 2
        age = 0 if loss + penalty > value else age + 1  # Restart the momentum if it leads uphill.
        value = loss + penalty
        for j in range(size):
            ahead[j], beta[j] = trial[j] + age / (age + 3) * (trial[j] - beta[j]), trial[j]
    return value


@kernel(**STEP)
def _price(stack: LaneStack, size: int) -> float:
    """Set each free variable's key to its price less its penalty, rounded up.

    Return the base less the taken variables' prices, rounded down, or minus infinity.
    """
    space, samples, goal = stack.space, stack.space.samples, stack.goal
    beta, rows = space.by_column[at.BETA, :size], space.by_sample
    eta, residual, variance = rows[at.ETA], rows[at.RESIDUAL], rows[at.VARIANCE]
    gamma, shift = FAMILY_ERROR + (len(eta) + len(samples.ridges) + 8) * EPS, 0.0
    for _ in range(6):  # Moving u by at most `shift` in every sample makes the residuals sum to 0.
        point = evaluate(space, beta, 0.0)
        if not samples.n_intercepts:
            break
        weight = point.variances * (1 - gamma) + 1e-300
        step = dot(samples.columns[0], residual) / weight
        shift = abs(step) + gamma * point.residuals / weight
        if abs(step) < 1e-7:
            break
        beta[0] += min(max(step, -2.0), 2.0)
    stack.keys[:] = 0.0
    if not (shift < 0.5 and point.loss < np.inf):
        return -np.inf
    base = point.loss * (1 - 2 * gamma) - 2 * shift**2 * point.variances - 8 * EPS * point.residuals
    for i in range(len(eta)):
        error = (2 * gamma * abs(residual[i]) + 2 * shift * variance[i]) * abs(eta[i])
        base += 2 * (residual[i] * eta[i] - error)
    error = 2 * gamma * math.sqrt(dot(residual, residual))
    error += 2 * shift * math.sqrt(dot(variance, variance))
    for g in range(len(stack.keys)):
        price = 0.0
        for column in range(samples.first[g], samples.first[g + 1] if stack.node[g] != OUT else 0):
            slope = abs(dot(samples.columns[column], residual)) + error * samples.lengths[column]
            price += slope * slope / samples.ridges[column] * (1 + 2 * gamma)
        stack.keys[g] = price - goal.each * goal.coefficients[g]
        base -= price if stack.node[g] == TAKEN else 0.0
    return base


@kernel(**SUBROUTINE)
def tighten(stack: LaneStack, room: int) -> None:
    """Raise the node's bounds, and put out the variables whose price is too low to be of use.

    The keys then rank the free variables for branching, by their size in the relaxation.
    """
    space, samples, goal, level = stack.space, stack.space.samples, stack.goal, stack.level
    node, keys, order, joining = stack.node, stack.keys, stack.order, np.inf
    coefficients, n_samples = node[len(keys) :][: len(samples.columns)], len(samples.weights)
    for _ in range(_MOST_ROUNDS):
        n_taken, n_free, paid = tally(goal, node)
        count, size = _working_set(stack, joining)
        value = _relax(stack, count, size, n_taken, room)
        base = _price(stack, size) + paid
        coefficients[:] = 0.0
        for j in range(size):
            column, beta = space.marks[at.INDEX, j], space.by_column[at.BETA, j]
            coefficients[column] = beta
            coefficients[0] += samples.means[column] * beta
        stack.counts[WORK] += _N_STEPS * (n_samples * (6 + size // 2) + 40 * size)
        stack.counts[WORK] += n_free * (10 + n_samples // 5) + 10 * len(keys)
        if not base > -np.inf:
            break

        # With r more variables a support gains at most the r largest keys, and with a given one
        # among them, its key and the r − 1 largest.
        n_ranked = rank(stack, room + count - n_taken + _JOINING)
        bound, with_one = base + goal.by_size[n_taken], np.inf
        for r in range(1, min(room, n_ranked) + 1):
            with_one = min(with_one, base + goal.by_size[n_taken + r])
            base -= keys[order[r - 1]]
            bound = min(bound, base + goal.by_size[n_taken + r])
        node[BOUND] = max(node[BOUND], bound)
        for g in range(len(keys)):
            node[g] = OUT if node[g] == FREE and with_one - keys[g] > level else node[g]
        value += paid + goal.by_size[max(n_taken, goal.least_size)]
        if node[BOUND] > level or not n_ranked or value - bound < 0.3 * (level - bound):
            break
        joining = keys[order[n_ranked - 1]]
    for g in range(len(keys)):
        squares = 0.0
        for column in range(samples.first[g], samples.first[g + 1]):
            squares += samples.ridges[column] * coefficients[column] ** 2
        keys[g] = squares if squares else -1 / (1 + max(keys[g], 0.0))
