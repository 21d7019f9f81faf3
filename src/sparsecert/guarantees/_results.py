"""The verdicts on a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from sparsecert.messages._wording import in_ascii, rounded

Verdict = Literal["proved", "refuted", "undecided", "not_applicable"]
Method = Literal["omp", "basis_pursuit"]


@dataclass(frozen=True, repr=False)
class Condition:
    """One sufficient condition for recovery, of the form "a quantity is below a threshold".

    Attributes
    ----------
    name : str
        Its key in :attr:`RecoveryGuarantee.conditions`.
    method : str
        The method that it is stated for: ``"omp"`` or ``"basis_pursuit"``. See ``methods``.
    statement : str
        The inequality, such as ``"δ₃ < 1/√3"``.
    verdict : str
        ``"proved"``; ``"refuted"``, which does not mean that recovery fails; ``"undecided"``, at
        a limit or within rounding of the threshold; or ``"not_applicable"``.
    lower, upper : float
        The quantity lies between these. They are only as close as the verdict needed.
    threshold : float
        What the quantity must be strictly below.
    reason : str
        Why the verdict is what it is.
    witnesses : tuple of tuple of int
        The sets of columns that attain ``lower``: for an isometry condition those with the
        largest and the smallest eigenvalue, and otherwise one set for each term.
    scale : float or None
        For an isometry condition, the number by which to multiply A, with unit columns if
        ``normalize`` was set, for its constant to be at most ``upper``.
    """

    name: str
    method: Method
    statement: str
    verdict: Verdict
    lower: float
    upper: float
    threshold: float
    reason: str
    witnesses: tuple[tuple[int, ...], ...]
    scale: float | None = None

    @property
    def methods(self) -> tuple[Method, ...]:
        """All that it guarantees. Tropp's two conditions cover basis pursuit as well as OMP."""
        return ("omp", "basis_pursuit") if self.name in ("coherence", "babel") else (self.method,)

    def __repr__(self) -> str:
        statement = in_ascii(self.statement)
        return f"Condition({self.name}: {statement} is {self.verdict}. {self.reason})"


@dataclass(frozen=True, repr=False)
class RecoveryGuarantee:
    """What is proved about recovering every k-sparse signal from one matrix.

    Attributes
    ----------
    k : int
        The sparsity. Where the largest was asked for and none could be proved it is 0, and the
        conditions are those for k = 1.
    normalize : bool
        The setting of the recovery methods for which the verdicts hold.
    next_verdict : str or None
        Where the largest k was asked for and is below n: ``"refuted"`` if no condition for OMP
        holds at k + 1, and ``"undecided"`` if one still may.
    noise : float or None
        The norm of the noise that was asked about.
    min_coefficient : float or None
        Under that noise, ``omp(A, y, max_residual=noise)`` finds exactly the support of every
        k-sparse signal whose non-zero coefficients all exceed this in magnitude. It is in the
        units of A as given, and infinite if nothing is guaranteed.
    """

    k: int
    normalize: bool
    _conditions: tuple[Condition, ...]
    next_verdict: Verdict | None = None
    noise: float | None = None
    min_coefficient: float | None = None

    @property
    def conditions(self) -> Mapping[str, Condition]:
        """The six conditions, by name."""
        return MappingProxyType({condition.name: condition for condition in self._conditions})

    @property
    def guaranteed(self) -> bool:
        """Whether OMP is proved to recover every k-sparse signal, in at most k steps."""
        return self._covers("omp")

    @property
    def basis_pursuit_guaranteed(self) -> bool:
        """Whether basis pursuit is proved to recover every k-sparse signal."""
        return self._covers("basis_pursuit")

    def _covers(self, method: Method) -> bool:
        return any(method in c.methods and c.verdict == "proved" for c in self._conditions)

    def __repr__(self) -> str:
        claim = "is proved" if self.guaranteed else "is not proved"
        lines = [
            f"RecoveryGuarantee: OMP (normalize={self.normalize}) {claim} to recover every "
            f"{max(self.k, 1)}-sparse signal."
        ]
        width = max(len(in_ascii(c.statement)) for c in self._conditions)
        lines += [
            f"  {c.name:<15}  {in_ascii(c.statement):<{width}}  {c.verdict:<14}  {c.reason}"
            for c in self._conditions
        ]
        if self.next_verdict == "undecided":
            lines.append(f"k = {self.k + 1} is undecided.")
        if self.guaranteed and self.min_coefficient is not None:
            lines.append(
                f"Under noise of norm {self.noise:.4g}, it finds the support if every non-zero "
                f"coefficient exceeds {rounded(self.min_coefficient, 4, up=True)}."
            )
        if any(c.verdict == "refuted" for c in self._conditions):
            lines.append("A refuted condition does not mean that recovery fails.")
        return "\n".join(lines)
