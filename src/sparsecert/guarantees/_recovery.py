"""Up to what sparsity recovery is certain: the order of the questions, and their shares of time."""

import bisect
import itertools
import math
from collections.abc import Callable
from typing import Any

from sparsecert.branching._budget import Budget
from sparsecert.guarantees._conditions import (
    Isometry,
    isometry_conditions,
    judge_babel,
    judge_coherence,
    judge_isometry,
    proof_level,
    sharp_rip,
)
from sparsecert.guarantees._noise import min_coefficient, widen_margin
from sparsecert.guarantees._results import Condition, RecoveryGuarantee, Verdict
from sparsecert.guarantees._sensing import Sensing, check_sparsity, with_entries
from sparsecert.guarantees._spectrum import Spectrum
from sparsecert.inputs._checks import check_amount
from sparsecert.messages._progress import progress_bar

_NAMES = ("davenport_wakin", "sharp_rip", "coherence", "babel", "candes", "cai_zhang")
# Tuning: shares of the budget for a condition's first try, the largest k, and the noise margin.
_FIRST_SHARE, _CLIMB_SHARE, _NOISE_SHARE = 0.05, 0.75, 0.5
_USUAL_REACH = 16  # Tuning: the k to plan for when it is not given.


def certify_recovery(
    A: Any,
    k: int | None = None,
    *,
    normalize: bool = True,
    noise: float | None = None,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    memory_limit: Any = None,
) -> RecoveryGuarantee:
    """Prove or refute six sufficient conditions for recovering every k-sparse signal.

    ``davenport_wakin`` and ``sharp_rip`` cover OMP, ``candes`` and ``cai_zhang`` basis pursuit, and
    ``coherence`` and ``babel`` both. A refuted condition does not mean that recovery fails.

    Parameters
    ----------
    A : array, SciPy sparse matrix or Dask array of shape (m, n)
        The measurement matrix, real or complex.
    k : int, optional
        The sparsity, from 1 to n. By default, the largest at which OMP can be guaranteed.
    normalize : bool
        The recovery method's own setting. A guarantee holds only for the one it was proved under.
    noise : float, optional
        A bound on the norm of the noise in y. The result's ``min_coefficient`` then says how
        large the coefficients must be for OMP to be sure of their support.
    time_limit : float or None
        Seconds for all the searching, after the pass that forms AᴴA. The conditions share them.
    node_limit : int, optional
        The same limit in search nodes.
    n_threads : int, optional
        By default, all available cores.
    progress : bool
        Whether to show progress on standard error.
    memory_limit : int or str, optional
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed.

    Returns
    -------
    RecoveryGuarantee

    Notes
    -----
    Multiplying all of A by one number does not change recovery, so the restricted isometry
    constants are taken at the best such number: δ = (U − L)/(U + L), where U and L are the
    extreme sparse eigenvalues of AᴴA. An order above n is capped at n.

    Examples
    --------
    >>> from sparsecert.datasets import identity_hadamard
    >>> g = certify_recovery(identity_hadamard(64), 2)
    >>> g.guaranteed, g.conditions["sharp_rip"].verdict
    (True, 'proved')
    """
    A = with_entries(A)
    if k is not None:
        k = check_sparsity(k, A)
    if noise is not None:
        noise = check_amount(noise, "noise")
    budget = Budget(
        time_limit=time_limit,
        node_limit=node_limit,
        n_threads=n_threads,
        progress=progress,
        memory_limit=memory_limit,
    )
    sensing = Sensing(A, normalize, budget, order=2 * (k or _USUAL_REACH))
    total = budget.seconds if math.isfinite(budget.seconds) else None
    with progress_bar(budget.progress, "Checking conditions", total) as show:
        prover = _Prover(sensing, lambda: show(budget.elapsed))
        next_verdict = None
        if k is None:
            k, next_verdict = prover.largest_sparsity(budget)
        conditions, smallest = prover.judge_all(max(k, 1), noise, budget)
    ordered = tuple(sorted(conditions, key=lambda condition: _NAMES.index(condition.name)))
    return RecoveryGuarantee(k, sensing.normalize, ordered, next_verdict, noise, smallest)


class _Prover:
    """Puts threshold questions to one matrix, keeping what it learns about each order."""

    def __init__(self, sensing: Sensing, on_step: Callable[[], None]) -> None:
        self.sensing = sensing
        self.on_step = on_step
        self.spectra: dict[int, Spectrum] = {}

    def spectrum(self, order: int) -> Spectrum:
        if order not in self.spectra:
            self.spectra[order] = Spectrum(self.sensing, order)
        for other in self.spectra.values():
            self.spectra[order].learn_from(other)
        return self.spectra[order]

    def work_on(self, rule: Isometry, budget: Budget) -> bool:
        """Search for a verdict, and return whether more searching is of no use."""
        level = proof_level(self.sensing, rule.order, rule.threshold)
        return self.spectrum(rule.order).narrow(level, rule.threshold, budget, self.on_step)

    def verdict_for_omp(self, k: int, budget: Budget) -> Verdict:
        """Judge the two weakest conditions for OMP. Each of the other two implies one of them."""
        by_babel = judge_babel(self.sensing, k).verdict
        if by_babel == "proved":
            return by_babel
        rule = sharp_rip(k, self.sensing.n)
        self.work_on(rule, budget)
        verdict = judge_isometry(self.sensing, self.spectra[rule.order], rule).verdict
        return "undecided" if (verdict, by_babel) == ("refuted", "undecided") else verdict

    def largest_sparsity(self, budget: Budget) -> tuple[int, Verdict | None]:
        """Return the largest k that could be proved, and the verdict on the next."""
        n = self.sensing.n

        def needs_search(k: int) -> bool:
            return k > n or self.verdict_for_omp(k, budget.share(seconds=0.0)) != "proved"

        beyond = next(2**power for power in itertools.count() if needs_search(2**power))
        k = bisect.bisect_left(range(1, beyond), True, lo=beyond // 2, key=needs_search)
        # Each further k costs many times the last, so single steps waste the least.
        part = budget.share(_CLIMB_SHARE)
        while k < n:
            # The verdicts reported for k = 0 are those for 1, so they must get no more work later.
            verdict = self.verdict_for_omp(k + 1, part if k else budget)
            if verdict != "proved":
                return k, verdict
            k += 1
            if k < n:
                self.spectra.pop(k, None)  # Frees the blocks of searches that are done with.
        return k, None

    def judge_all(
        self, k: int, noise: float | None, budget: Budget
    ) -> tuple[list[Condition], float | None]:
        """Return the six verdicts, and the least coefficient size if there is noise."""
        sensing = self.sensing
        conditions = [judge_coherence(sensing, k), judge_babel(sensing, k)]
        rules, sharp = isometry_conditions(k, sensing.n), sharp_rip(k, sensing.n)
        pending = [rule for rule in rules if not self.work_on(rule, budget.share(_FIRST_SHARE))]
        if noise:
            part = budget.share(_NOISE_SHARE)
            self.work_on(sharp, part)
            widen_margin(sensing, self.spectrum(sharp.order), k, part, self.on_step)
        pending = self.share_out(pending, budget)
        for rule in rules:
            limit = str(budget.stop) if rule in pending else ""
            conditions.append(judge_isometry(sensing, self.spectrum(rule.order), rule, limit))
        if noise is None:
            return conditions, None
        return conditions, min_coefficient(sensing, self.spectrum(sharp.order), k, noise)

    def share_out(self, pending: list[Isometry], budget: Budget) -> list[Isometry]:
        """Give the orders equal turns until the budget ends, and return the conditions left open.

        Within an order the higher threshold goes first: proving the lower one would prove it too,
        at greater cost, and a change of level loses a search's progress.
        """
        while pending and not budget.stop:
            by_threshold = sorted(pending, key=lambda rule: rule.threshold)
            turns = sorted({rule.order: rule for rule in by_threshold}.items())
            for place, (_, rule) in enumerate(turns):
                if self.work_on(rule, budget.share(1 / (len(turns) - place))):
                    pending = [other for other in pending if other != rule]
                    break
        return pending
