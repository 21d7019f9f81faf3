"""The result of every recovery method."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from sparsecert.inputs._checks import check_count
from sparsecert.models._frozen import Frozen
from sparsecert.pursuit._codes import STOPS, Codes
from sparsecert.pursuit._noise import noise_levels
from sparsecert.runtime._memory import require_memory

_SHOWN = 8


class Outcome(NamedTuple):
    """One signal's answer. ``values`` is aligned to ``support``, in A's own units."""

    support: np.ndarray
    values: np.ndarray
    residual_norm: float
    stop: str
    duality_gap: float | None = None

    def codes(self) -> Codes:
        """Return the run that holds this one signal."""
        return Codes(
            np.array([len(self.support)], np.intp),
            np.array(self.support, np.intp),
            np.array(self.values),
            np.array([self.residual_norm], np.float64),
            np.array([STOPS.index(self.stop)], np.uint8),
            None if self.duality_gap is None else np.array([self.duality_gap], np.float64),
        )


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Recovery(Frozen):
    """The sparse coefficients that a recovery method found for one signal or a batch.

    For one signal ``n_selected``, ``residual_norm``, ``stop``, ``noise_level`` and ``duality_gap``
    are scalars; for a batch they are arrays with one entry per signal.
    Only the recovery methods construct one.

    Examples
    --------
    >>> import numpy as np, sparsecert as sc
    >>> result = sc.omp(np.eye(3), [0.0, 2.0, 3.0])
    >>> result.support, result.values, result.stop
    (array([2, 1]), array([3., 2.]), 'exact_fit')
    """

    _n_atoms: int
    _single: bool
    # The fields of Codes.
    _counts: np.ndarray
    _support: np.ndarray
    _values: np.ndarray
    _residual_norm: np.ndarray
    _stop: np.ndarray
    _duality_gap: Any
    _n_steps: Any
    _path_counts: Any
    _path_support: Any
    _path_values: Any
    _noise: Any = None  # The arguments of noise_levels, if OMP stopped by itself.

    def __init__(self, *values: Any) -> None:
        # All at once: a frozen dataclass's own way would be a tenth of a small call.
        vars(self).update(zip(self.__dataclass_fields__, values, strict=True))
        self.__post_init__()

    @cached_property
    def support(self) -> np.ndarray:
        """The atoms in order of selection; for a batch (n_signals, longest), padded with -1."""
        return self._padded(self._support, -1)

    @cached_property
    def values(self) -> np.ndarray:
        """The coefficients of the atoms in ``support``, in the same shape, padded with 0."""
        return self._padded(self._values, 0)

    @cached_property
    def coef(self) -> np.ndarray:
        """The coefficients in A's own units, (n,) or (n, n_signals). Built on first use."""
        coef = self._dense(self._counts, self._support, self._values)
        return _read_only(coef[:, 0] if self._single else coef)

    @property
    def sparse_coef(self) -> scipy.sparse.sparray:
        """``coef`` as a new SciPy sparse array: CSC for a batch, 1-D COO for one signal."""
        if self._single:
            entries = (self._values, (self._support,))
            return scipy.sparse.coo_array(entries, shape=(self._n_atoms,), copy=True)
        starts = np.concatenate([[0], np.cumsum(self._counts)])
        shape = (self._n_atoms, len(self._counts))
        columns = scipy.sparse.csc_array((self._values, self._support, starts), shape, copy=True)
        columns.sort_indices()
        return columns

    @property
    def n_selected(self) -> Any:
        """The number of atoms in each signal's support."""
        return self._each(self._counts)

    @property
    def residual_norm(self) -> Any:
        """‖y − A coef‖ for each signal, over its observed samples."""
        return self._each(self._residual_norm)

    @cached_property
    def stop(self) -> Any:
        """Why the method stopped on each signal.

        For OMP, the first that holds of "exact_fit", "max_residual", "n_nonzero", "noise" (with no
        limit, what is left looks like noise) and "no_progress". Iterative methods also use
        "converged", "max_iter" and "infeasible". A signal that was cut short has "time_limit", or
        "stopped" if a callback asked for that.
        """
        return self._each(np.array(STOPS)[self._stop])

    @property
    def noise_level(self) -> Any:
        """The estimated standard deviation of the noise in one sample, for each signal.

        It is None unless OMP had no limit, or basis pursuit had ``max_residual="auto"``. It is NaN
        for a signal that was cut short, or has fewer than 16 samples.
        """
        return None if self._noise is None else self._each(noise_levels(*self._noise))

    @property
    def duality_gap(self) -> Any:
        """Basis pursuit's duality gap for each signal; None for the greedy methods."""
        return None if self._duality_gap is None else self._each(self._duality_gap)

    def coef_path(self, signal: int = 0) -> np.ndarray:
        """Return one signal's coefficients after each step.

        Needs ``omp(..., keep_path=True)``.

        Parameters
        ----------
        signal : int
            The signal's position in the batch.

        Returns
        -------
        ndarray of shape (n, steps)
        """
        if self._n_steps is None:
            raise ValueError("This result has no path; call omp with keep_path=True.")
        signal = check_count(signal, "signal", 0, len(self._counts) - 1, "the last signal")
        step_starts, entry_starts = self._path_starts
        first, last = step_starts[signal : signal + 2]
        entries = slice(entry_starts[first], entry_starts[last])
        counts = self._path_counts[first:last]
        return self._dense(counts, self._path_support[entries], self._path_values[entries])

    @cached_property
    def _path_starts(self) -> list[np.ndarray]:
        return [np.append(0, np.cumsum(counts)) for counts in (self._n_steps, self._path_counts)]

    def _dense(self, counts: np.ndarray, support: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a column of n coefficients for each count."""
        size = len(counts) * self._n_atoms
        require_memory(size * values.itemsize, "The dense array", "use sparse_coef or values")
        dense = np.zeros(size, values.dtype)
        dense[np.arange(0, size, self._n_atoms).repeat(counts) + support] = values
        return dense.reshape(len(counts), self._n_atoms).T

    def _padded(self, entries: np.ndarray, padding: int) -> np.ndarray:
        if self._single:
            return entries
        used = np.arange(self._counts.max()) < self._counts[:, None]
        rows = np.full(used.shape, padding, entries.dtype)
        rows[used] = entries
        return _read_only(rows)

    def _each(self, per_signal: np.ndarray) -> Any:
        return per_signal[0].item() if self._single else _read_only(per_signal)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        if self._single:
            terms = [
                f"{j}: {value:.4g}"
                for j, value in zip(self.support[:_SHOWN], self.values[:_SHOWN], strict=True)
            ]
            lines = [
                f"Recovery: {self.n_selected} of {self._n_atoms} atoms, "
                f"residual norm {self.residual_norm:.3g} ({self.stop})",
                ", ".join(terms + ["..."] * (self.n_selected > _SHOWN)),
            ]
        else:
            stops = zip(STOPS, np.bincount(self._stop), strict=False)
            counts = " to ".join(map(str, np.unique([self._counts.min(), self._counts.max()])))
            lines = [
                f"Recovery of {len(self._stop):,} signals: {counts} of {self._n_atoms} atoms, "
                f"residual norm at most {self._residual_norm.max():.3g}",
                ", ".join(f"{stop}: {count:,}" for stop, count in stops if count),
            ]
        if self._duality_gap is not None:
            lines.append(f"duality gap at most {self._duality_gap.max():.3g}")
        return "\n  ".join(filter(None, lines))
