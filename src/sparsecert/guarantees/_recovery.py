"""Up to what sparsity recovery is certain: the order of the questions, and their shares of time."""

import bisect
import itertools
import math
from collections.abc import Callable
from typing import Any

from sparsecert.branching._budget import Budget
from sparsecert.guarantees._conditions import Evidence, Rule, rules
from sparsecert.guarantees._results import RecoveryGuarantee, Verdict
from sparsecert.guarantees._sensing import Sensing, check_sparsity, with_entries
from sparsecert.inputs._checks import check_amount
from sparsecert.messages._progress import progress_bar
from sparsecert.runtime._blas import serial_blas

# Tuning: shares of the budget for a condition's first try, the largest k, and the noise margin.
_FIRST_SHARE, _CLIMB_SHARE, _NOISE_SHARE = 0.05, 0.75, 0.5
_NULL_SPACE_SHARE = 0.6  # Tuning: of the time left, for each side of the null space property.
_USUAL_REACH = 16  # Tuning: the k to plan for when it is not given.
# Tuning: shares of the best noise margin that the witnesses allow, proved in turn. The last tenth
# would cost more than all the rest.
_MARGIN_SHARES = (0.25, 0.5, 0.75, 0.9)
# The higher threshold of an order comes first: proving the lower one would prove it too, at greater
# cost, and a change of level loses a search's progress.
_ISOMETRIES = ("sharp_rip", "cai_zhang", "davenport_wakin", "candes")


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
    given = None if k is None else check_sparsity(k, A)
    noise = None if noise is None else check_amount(noise, "noise")
    budget = Budget(
        time_limit=time_limit,
        node_limit=node_limit,
        n_threads=n_threads,
        progress=progress,
        memory_limit=memory_limit,
    )
    sensing = Sensing(A, normalize, budget, order=2 * (given or _USUAL_REACH))
    total = budget.seconds if math.isfinite(budget.seconds) else None
    with progress_bar(budget.progress, "Checking conditions", total) as show:
        sensing.on_step = lambda: show(budget.elapsed)
        prover = _Prover(sensing)
        k, next_verdict = (given, None) if given else prover.largest_sparsity(budget)
        prover.settle(max(k, 1), budget, with_null_space=bool(given), with_noise=bool(noise))
        if not given:
            prover.raise_basis_pursuit_k(budget)
    return RecoveryGuarantee(
        k,
        sensing.normalize,
        prover.judge_all(max(k, 1)),
        next_verdict,
        noise,
        None if noise is None else prover.min_coefficient(max(k, 1), noise),
        min(prover.null_space.proved_k, given or sensing.n),
        prover.null_space.refuted_k,
        prover.null_space.vector,
    )


def _largest(holds: Callable[[int], bool], most: int) -> int:
    """Return the largest k from 0 to ``most`` that ``holds``, trying none above twice that."""

    def fails(k: int) -> bool:
        return k > most or not holds(k)

    beyond = next(2**power for power in itertools.count() if fails(2**power))
    return bisect.bisect_left(range(1, beyond), True, lo=beyond // 2, key=fails)


class _Prover(Evidence):
    """Decides which evidence to look for next, and how much of the budget it gets."""

    def verdict(self, k: int, isometry: str, budget: Budget, *, to_refute: bool = True) -> Verdict:
        """Judge ``babel`` or else a method's weakest condition on δ. Its others imply one."""
        by_babel = self.judge_sums(rules(k, self.sensing.n)["babel"]).verdict
        if by_babel == "proved":
            return by_babel
        rule = rules(k, self.sensing.n)[isometry]
        self.search(rule, budget, to_refute=to_refute)
        verdict = self.judge_isometry(rule).verdict
        return "undecided" if (verdict, by_babel) == ("refuted", "undecided") else verdict

    def largest_sparsity(self, budget: Budget) -> tuple[int, Verdict | None]:
        """Return the largest k that could be proved for OMP, and the verdict on the next."""
        self.bracket_null_space(None, budget)
        n, at_once = self.sensing.n, budget.share(seconds=0.0)
        proved = _largest(lambda k: self.verdict(k, "sharp_rip", at_once) == "proved", n)
        # Each further k costs many times the last, so single steps waste the least.
        part = budget.share(_CLIMB_SHARE)
        for k in range(proved, n):
            self.spectra.pop(k, None)  # Frees the blocks of searches that are done with.
            # The verdicts reported for k = 0 are those for 1, so they must get no more work later.
            if (verdict := self.verdict(k + 1, "sharp_rip", part if k else budget)) != "proved":
                return k, verdict
        return n, None

    def implies_null_space(self, k: int, budget: Budget) -> bool:
        """Try the other conditions for basis pursuit, and note a success."""
        if proved := self.verdict(k, "cai_zhang", budget, to_refute=False) == "proved":
            self.null_space.note_implied(k)
        return proved

    def bracket_null_space(self, k: int | None, budget: Budget) -> None:
        """Decide the null space property at k, or else find where it ends, cheaply first."""
        found, most, at_once = self.null_space, k or self.sensing.n, budget.share(seconds=0.0)
        if k and self.implies_null_space(k, at_once):
            return
        proved = _largest(lambda k: self.implies_null_space(k, at_once), most)
        if proved == most or found.refute_by_dependence(k or proved + 1):
            return
        with serial_blas:  # Its own threads slow these small products down.
            part = budget.share(seconds=_NULL_SPACE_SHARE * budget.seconds_left)
            found.prove(k or proved + 1, part, climb=k is None)
            if found.proved_k < most:
                found.refute(k, budget.share(seconds=_NULL_SPACE_SHARE * budget.seconds_left))

    def raise_basis_pursuit_k(self, budget: Budget) -> None:
        """Give what is left of the budget to the largest k for basis pursuit."""
        found, n = self.null_space, self.sensing.n
        if found.limit == "time_limit" and found.proved_k < n:
            with serial_blas:
                found.prove(found.proved_k + 1, budget, climb=True)
        part = budget.share(_FIRST_SHARE)
        while found.proved_k < n and self.implies_null_space(found.proved_k + 1, part):
            pass

    def settle(self, k: int, budget: Budget, with_null_space: bool, with_noise: bool) -> None:
        """Try each condition on δ briefly, and at last give the orders left open equal turns."""
        isometries = [rules(k, self.sensing.n)[name] for name in _ISOMETRIES]
        pending = [rule for rule in isometries if not self.search(rule, budget.share(_FIRST_SHARE))]
        if with_null_space:
            self.bracket_null_space(k, budget)
        if with_noise:
            self.widen_margin(k, isometries[0], budget.share(_NOISE_SHARE))
        while pending and not budget.stop:
            turns = {rule.order: rule for rule in reversed(pending)}
            for place, (_, rule) in enumerate(sorted(turns.items())):
                if self.search(rule, budget.share(1 / (len(turns) - place))):
                    pending.remove(rule)
                    break
        self.limits = dict.fromkeys(pending, str(budget.stop))

    def widen_margin(self, k: int, sharp: Rule, budget: Budget) -> None:
        """Tighten the bound on δ_{k+1}: one that only just beats the threshold leaves no margin."""
        self.search(sharp, budget)
        spectrum, shares = self.spectrum(sharp.order), list(_MARGIN_SHARES)
        while shares and self.judge_isometry(sharp).verdict == "proved":
            target = sharp.threshold - shares[0] * (sharp.threshold - spectrum.lower)
            worthwhile = self.isometry_margin(k, target, spectrum.scale) > self.babel_margin(k)
            if worthwhile and not spectrum.narrow(target, target, budget):
                return
            if spectrum.lower < target:  # Otherwise a better witness has moved this target.
                shares.pop(0)
