"""The options of the greedy methods, checked."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._arrays import as_numbers, is_dask
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._factors import number_labels
from sparsecert.messages._errors import argument, phrase
from sparsecert.pursuit._codes import Codes
from sparsecert.pursuit._problem import RecoveryProblem, check_max_residual
from sparsecert.pursuit._rules import wide
from sparsecert.runtime._jit import expect_work


class Options(NamedTuple):
    """One call's options. Each limit is one number, or an array with one for each signal."""

    n_nonzero: Any  # Above n if there is no such limit.
    max_residual: Any
    most: int  # The atoms that the largest ``n_nonzero`` allows.
    normalize: bool
    positive: bool
    keep_path: bool
    observed: Any  # None, or a mask of shape (m,) or (m, n_signals).
    blocks: Any  # None, or each atom's block, numbered from 0.
    # With no limit, steps are tested against noise of this many real numbers a sample; else 0.
    noise_parts: float = 0.0

    def n_samples(self, m: int) -> Any:
        """Return the number of observed samples: one for all the signals, or one for each."""
        return m if self.observed is None else np.asarray(self.observed.sum(axis=0))[()]

    def noise_evidence(self, codes: Codes, m: int) -> Any:
        """Return the arguments of ``noise_levels``, or None if no step was tested."""
        if not self.noise_parts:
            return None
        return codes.residual_norm, codes.counts, codes.stop, self.n_samples(m)

    def noise_test(self, m: int) -> tuple[int, float]:
        """Return the test as the kernels for one mask take it: on 0 samples if there is none."""
        return int(self.n_samples(m)) if self.noise_parts else 0, self.noise_parts

    @property
    def is_plain(self) -> bool:
        """Whether each step adds one atom of the same A for every signal, and drops none."""
        one_mask = self.observed is None or self.observed.ndim == 1
        return one_mask and not self.positive and self.blocks is None

    def of(self, columns: Any) -> "Options":
        """Return the options of some of the signals."""
        k, limit, observed = self.n_nonzero, self.max_residual, self.observed
        return self._replace(
            n_nonzero=_some(k, columns),
            max_residual=_some(limit, columns),
            observed=observed[:, columns] if np.ndim(observed) == 2 else observed,
        )

    def limits(self, columns: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the most steps and the residual limit of each of ``size`` signals."""
        counts, norms = np.empty(size, np.intp), np.empty(size)
        counts[:], norms[:] = _some(self.n_nonzero, columns), _some(self.max_residual, columns)
        return counts, norms

    def signals(self, problem: RecoveryProblem, columns: Any) -> np.ndarray:
        """Return signals as kernels read them: a row each, with 0 for what is not observed.

        This may be the caller's own memory.
        """
        rows = problem.Y[:, columns].T
        if self.observed is not None:
            rows = np.where(self.of(columns).observed.T, rows, 0)
        return for_kernels(rows, problem.dtype)

    def likely_steps(self, shape: tuple[int, int]) -> int:
        """Guess the atoms that a signal will take. Only speed depends on the guess."""
        if self.most <= shape[1]:
            return min(self.most, shape[0])
        return min(*shape, 4 + shape[0] // 8)


def for_kernels(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return the array in the one layout and precision that kernels are compiled for."""
    array = np.ascontiguousarray(array, wide(dtype))
    return array if array.flags.carray else array.copy()


def _some(limit: Any, columns: Any) -> Any:
    return limit[columns] if isinstance(limit, np.ndarray) else limit


def check_options(
    problem: RecoveryProblem,
    n_nonzero: Any,
    max_residual: Any,
    normalize: bool,
    *,
    positive: bool = False,
    keep_path: bool = False,
    observed: Any = None,
    blocks: Any = None,
) -> Options:
    """Check OMP's options against the problem, and ready the kernels for a job of its size."""
    expect_work(__name__, 1e-3 * problem.n_signals)  # Tuning: no signal is interpreted faster.
    n, positive = problem.atoms.shape[1], problem.check_positive(positive)
    check_k = problem.check_n_nonzero
    if blocks is not None:
        if positive:
            fault = "{blocks} does not combine with {positive}; drop one of them."
            raise ValueError(phrase(fault, positive=True))
        blocks = number_labels(blocks, "blocks", n, "atoms")
        sizes = np.sort(np.bincount(blocks))

        def check_k(n_nonzero: Any) -> int:
            return check_count(n_nonzero, "n_nonzero", 1, len(sizes), "the number of blocks")

    k = most = n + 1
    if n_nonzero is not None:
        k, most = _check_limit(n_nonzero, "n_nonzero", problem, check_k)
        most = most if blocks is None else int(sizes[-most:].sum())
    limit, _ = _check_limit(max_residual, "max_residual", problem, check_max_residual)
    observed = None if observed is None else _check_observed(observed, problem)
    unlimited = n_nonzero is None and max_residual is None
    parts = unlimited * (2.0 if problem.Y.dtype.kind == "c" else 1.0)
    switches = bool(normalize), positive, bool(keep_path)
    return Options(k, limit, most, *switches, observed, blocks, parts)


def _check_limit(
    limit: Any, name: str, problem: RecoveryProblem, check: Callable[[Any], Any]
) -> tuple[Any, Any]:
    """Return one limit for all the signals or an array of them, and the largest."""
    if not hasattr(limit, "__len__") or isinstance(limit, str):
        return (check(limit),) * 2
    limits = as_numbers(limit, name, (0, 1), allow_complex=False)
    if limits.shape not in ((), (problem.n_signals,)):
        fault = "{} has {} entries; pass one number, or one for each of {} signals."
        raise ValueError(phrase(fault, argument(name), len(limits), problem.n_signals))
    check(limits.min().item())
    largest = check(limits.max().item())
    return limits if limits.ndim else largest, largest


def _check_observed(observed: Any, problem: RecoveryProblem) -> Any:
    if not (is_dask(observed) and observed.ndim == 2):
        observed = np.asarray(observed)
    shapes = dict.fromkeys([problem.Y.shape[: 2 - problem.single], problem.Y.shape[:1]])
    if observed.dtype != bool or observed.shape not in shapes:
        fault = "{observed} has dtype {} and shape {}; pass a Boolean array of shape {}."
        wanted = " or ".join(map(str, shapes))
        raise ValueError(phrase(fault, observed.dtype, observed.shape, wanted))
    return observed
