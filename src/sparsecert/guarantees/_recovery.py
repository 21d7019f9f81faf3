"""Up to what sparsity recovery is certain: the order of the questions, and their shares of time."""

import bisect
import itertools
import math
from collections.abc import Callable
from typing import Any

from sparsecert.branching._budget import Budget
from sparsecert.guarantees._conditions import (
    Isometry,
    cai_zhang,
    isometry_conditions,
    judge_babel,
    judge_coherence,
    judge_isometry,
    judge_null_space,
    proof_level,
    sharp_rip,
)
from sparsecert.guarantees._noise import min_coefficient, widen_margin
from sparsecert.guarantees._null_space import NullSpace
from sparsecert.guarantees._results import Condition, RecoveryGuarantee, Verdict
from sparsecert.guarantees._sensing import Sensing, check_sparsity, with_entries
from sparsecert.guarantees._spectrum import Spectrum
from sparsecert.inputs._checks import check_amount
from sparsecert.messages._progress import progress_bar
from sparsecert.runtime._blas import serial_blas

_NAMES = ("davenport_wakin", "sharp_rip", "coherence", "babel", "candes", "cai_zhang", "null_space")
# Tuning: shares of the budget for a condition's first try, the largest k, and the noise margin.
_FIRST_SHARE, _CLIMB_SHARE, _NOISE_SHARE = 0.05, 0.75, 0.5
_NULL_SPACE_SHARE = 0.6  # Tuning: of the time left, for each side of the null space property.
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
    """Prove or refute seven sufficient conditions for recovering every k-sparse signal.

    ``davenport_wakin`` and ``sharp_rip`` cover OMP; ``candes``, ``cai_zhang`` and ``null_space``
    cover basis pursuit; and ``coherence`` and ``babel`` cover both. Only ``null_space`` is also
    necessary, so refuting another does not mean that recovery fails.

    Parameters
    ----------
    A : array, SciPy sparse matrix or Dask array of shape (m, n)
        The measurement matrix, real or complex.
    k : int, optional
        The sparsity, from 1 to n. By default the call finds the largest that it can prove for
        each method, and judges the conditions at OMP's.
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
        Bytes, or text such as ``"2GB"``. A Gram matrix that does not fit is never formed, and
        ``null_space`` is undecided if its n × n matrix does not fit.

    Returns
    -------
    RecoveryGuarantee
        Each condition's verdict, and the largest proved sparsity for each method.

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
        given, next_verdict = k, None
        if k is None:
            prover.bracket_basis_pursuit(None, budget)
            k, next_verdict = prover.largest_sparsity(budget)
        conditions, smallest = prover.judge_all(max(k, 1), noise, budget, given is not None)
        if given is None:
            prover.raise_basis_pursuit_k(budget)
        conditions.append(prover.judge_null_space(max(k, 1), conditions))
    null_space = prover.null_space
    return RecoveryGuarantee(
        k,
        sensing.normalize,
        tuple(sorted(conditions, key=lambda condition: _NAMES.index(condition.name))),
        next_verdict,
        noise,
        smallest,
        min(null_space.proved_k, given or sensing.n),
        null_space.refuted_k,
        null_space.vector,
    )


def _largest(holds: Callable[[int], bool], most: int) -> int:
    """Return the largest k from 0 to ``most`` that ``holds``, trying none above twice that."""

    def fails(k: int) -> bool:
        return k > most or not holds(k)

    beyond = next(2**power for power in itertools.count() if fails(2**power))
    return bisect.bisect_left(range(1, beyond), True, lo=beyond // 2, key=fails)


class _Prover:
    """Puts threshold questions to one matrix, keeping what it learns about each order."""

    def __init__(self, sensing: Sensing, on_step: Callable[[], None]) -> None:
        self.sensing = sensing
        self.on_step = on_step
        self.spectra: dict[int, Spectrum] = {}
        self.null_space = NullSpace(sensing, on_step)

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
        k = _largest(lambda k: self.verdict_for_omp(k, budget.share(seconds=0.0)) == "proved", n)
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

    def implies_null_space(self, k: int, budget: Budget) -> bool:
        """Try the two weakest of the other conditions for basis pursuit, and note a success."""
        if judge_babel(self.sensing, k).verdict != "proved":
            rule = cai_zhang(k, self.sensing.n)
            self.work_on(rule, budget)
            if judge_isometry(self.sensing, self.spectra[rule.order], rule).verdict != "proved":
                return False
        self.null_space.note_implied(k)
        return True

    def bracket_basis_pursuit(self, k: int | None, budget: Budget) -> None:
        """Decide the null space property at k, or else find where it ends, cheaply first."""
        found, most, at_once = self.null_space, k or self.sensing.n, budget.share(seconds=0.0)
        if k and self.implies_null_space(k, at_once):
            return
        proved = _largest(lambda k: self.implies_null_space(k, at_once), most)
        if proved == most or found.refute_by_dependence(k or proved + 1):
            return

        def part() -> Budget:
            return budget.share(seconds=_NULL_SPACE_SHARE * budget.seconds_left)

        with serial_blas:  # Its own threads slow these small products down.
            found.prove(k or proved + 1, part(), climb=k is None)
            if found.proved_k < most:
                found.refute(k, part())

    def raise_basis_pursuit_k(self, budget: Budget) -> None:
        """Give what is left of the budget to the largest k for basis pursuit."""
        found, n = self.null_space, self.sensing.n
        if found.limit == "time_limit" and found.proved_k < n:
            with serial_blas:
                found.prove(found.proved_k + 1, budget, climb=True)
        part = budget.share(_FIRST_SHARE)
        while found.proved_k < n and self.implies_null_space(found.proved_k + 1, part):
            pass

    def judge_null_space(self, k: int, others: list[Condition]) -> Condition:
        """Return the verdict on the null space property, which the other proved ones imply."""
        stronger = [
            c.name for c in others if "basis_pursuit" in c.methods and c.verdict == "proved"
        ]
        if stronger:
            self.null_space.note_implied(k)
        return judge_null_space(self.sensing, self.null_space, k, "".join(stronger[:1]))

    def judge_all(
        self, k: int, noise: float | None, budget: Budget, is_given: bool
    ) -> tuple[list[Condition], float | None]:
        """Return the verdicts but ``null_space``'s, and the least coefficient size under noise."""
        sensing = self.sensing
        conditions = [judge_coherence(sensing, k), judge_babel(sensing, k)]
        rules, sharp = isometry_conditions(k, sensing.n), sharp_rip(k, sensing.n)
        pending = [rule for rule in rules if not self.work_on(rule, budget.share(_FIRST_SHARE))]
        if is_given:
            self.bracket_basis_pursuit(k, budget)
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
