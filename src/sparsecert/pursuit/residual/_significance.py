"""The test against noise in the general form: it remembers each group's last significant step."""

from typing import Any

import numpy as np

from sparsecert.pursuit._atoms import Atoms, DenseAtoms
from sparsecert.pursuit._noise import (
    independent_signals,
    is_significant,
    most_tested,
    noise_dimension,
)
from sparsecert.pursuit._options import Options
from sparsecert.pursuit._rules import EXACT_FIT_EPS, SUMS, dot
from sparsecert.pursuit.residual._qr import State
from sparsecert.runtime._jit import kernel

# Tuning: an operator or a sparse A may be far too large for m steps. It stops after a run of
# insignificant ones: this many entries over m + n, and at least the second number.
_RUN_ENTRIES, _LEAST_RUN = 2**22, 32

# The rows of a record, which has a column for each group.
_M, _STEPS, _COUNT, _KEPT_STEPS, _KEPT_COUNT = range(5)


class SignificantSteps:
    """Tests the steps of one block of signals."""

    def __init__(self, state: State, atoms: Atoms, options: Options, eps: float) -> None:
        (m, n), n_groups = atoms.shape, len(state.counts)
        self._record = np.zeros((5, n_groups), np.intp)
        self._record[_M] = options.n_samples(m)
        _find_dimensions(state.starts, state.signals, self._record[_M])
        self._supports = np.empty((n_groups, min(m, n)), np.intp)
        longest_run = max(_LEAST_RUN, _RUN_ENTRIES // (m + n))
        self._rules: Any = (
            n if options.blocks is None else int(options.blocks.max()) + 1,
            options.noise_parts,
            2**62 if isinstance(atoms, DenseAtoms) else longest_run,
            options.positive,
            eps,
        )

    def review(self, state: State, active: np.ndarray) -> np.ndarray:
        """Test the step just taken, and return the groups that should take another."""
        signals = state.starts, state.residuals, state.norms
        groups = state.counts, state.n_steps, state.support, state.group_norms, state.group_y_norms
        records = self._record, self._supports
        return active[: _review(*signals, *groups, *records, active, *self._rules)]

    @property
    def tested(self) -> np.ndarray:
        """Whether each group has enough samples for the test."""
        return self._record[_M] > 0

    @property
    def n_steps(self) -> np.ndarray:
        """Each group's last significant step."""
        return self._record[_KEPT_STEPS]

    @property
    def supports(self) -> np.ndarray:
        """Each group's atoms after that step, in a row padded with -1."""
        counts = self._record[_KEPT_COUNT]
        width = max(1, counts.max())
        return np.where(np.arange(width) < counts[:, None], self._supports[:, :width], -1)


@kernel(**SUMS)
def _find_dimensions(starts: np.ndarray, signals: np.ndarray, sizes: np.ndarray) -> None:
    """Replace each group's number of samples by the dimension of its noise."""
    for b in range(len(sizes)):
        largest = 0
        for s in range(starts[b], starts[b + 1]):
            largest = max(largest, noise_dimension(signals[s], sizes[b]))
        sizes[b] = largest


@kernel(**SUMS)
def _review(
    starts: np.ndarray,
    residuals: np.ndarray,
    norms: np.ndarray,
    counts: np.ndarray,
    n_steps: np.ndarray,
    support: np.ndarray,
    norms_before: np.ndarray,
    y_norms: np.ndarray,
    record: np.ndarray,
    kept_support: np.ndarray,
    active: np.ndarray,
    n_choices: int,
    parts: float,
    longest_run: int,
    positive: bool,
    eps: float,
) -> int:
    """Record the significant steps; move the groups that go on to the front, and count them."""
    n_active = 0
    for b in active:
        m, count, passed = record[_M, b], counts[b], False
        if m and n_steps[b] > record[_STEPS, b]:
            group = slice(starts[b], starts[b + 1])
            left = dot(norms[group], norms[group])
            exact = left <= (EXACT_FIT_EPS * eps * y_norms[b]) ** 2
            added = max(1, count - record[_COUNT, b])  # A positive step may also drop atoms.
            step = left / norms_before[b] ** 2, exact, m, count, added, n_choices
            passed = is_significant(*step, parts)
            # Only a step that depends on the signals' independence is worth measuring it for.
            if not passed and is_significant(*step, parts * len(norms[group])):
                worth = independent_signals(residuals[group], norms[group], m - count)
                passed = is_significant(*step, parts * worth)
            record[_STEPS, b], record[_COUNT, b] = n_steps[b], count
        if passed:
            record[_KEPT_STEPS, b], record[_KEPT_COUNT, b] = n_steps[b], count
            for u in range(count):
                kept_support[b, u] = support[b, u]
        run = n_steps[b] - record[_KEPT_STEPS, b]
        most = most_tested(m, n_choices) if starts[b + 1] - starts[b] == 1 else m - 1
        # A positive fit may hold m atoms just before it drops all the wrong ones.
        if not m or not run or ((positive or count < most) and run < longest_run):
            active[n_active] = b
            n_active += 1
    return n_active
