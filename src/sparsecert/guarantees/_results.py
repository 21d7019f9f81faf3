"""The verdicts on a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from sparsecert.messages._wording import in_ascii, rounded
from sparsecert.models._frozen import Frozen

Verdict = Literal["proved", "refuted", "undecided", "not_applicable"]
Method = Literal["omp", "basis_pursuit"]


@dataclass(frozen=True, repr=False)
class Condition:
    """One condition for recovery, of the form "a quantity is below a threshold".

    Attributes
    ----------
    name : str
        Its key in :attr:`RecoveryGuarantee.conditions`.
    method : str
        The method that it is stated for: ``"omp"`` or ``"basis_pursuit"``. See ``methods``.
    statement : str
        The inequality, such as ``"δ₃ < 1/√3"``.
    verdict : str
        ``"proved"``, ``"refuted"``, ``"undecided"`` or ``"not_applicable"``. Only ``null_space``
        is necessary for recovery, so refuting another does not mean that recovery fails.
    lower, upper : float
        The quantity lies between these. They are only as close as the verdict needed.
    threshold : float
        What the quantity must be strictly below.
    reason : str
        Why the verdict is what it is.
    witnesses : tuple of tuple of int
        The sets of columns that attain ``lower``: for an isometry condition those with the
        largest and the smallest eigenvalue, for ``null_space`` the largest entries of a refuting
        null vector, and otherwise one set for each term.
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
class RecoveryGuarantee(Frozen):
    """What is proved about recovering every k-sparse signal from one matrix.

    Attributes
    ----------
    k : int
        The sparsity that was given, or else the largest that is proved for OMP. If none is, it is
        0 and the conditions are those for k = 1.
    basis_pursuit_k : int
        The largest sparsity that is proved for basis pursuit, and at most a k that was given.
    basis_pursuit_fails_at : int or None
        The smallest sparsity at which basis pursuit was shown to miss some signal, if any.
    null_vector : ndarray of shape (n,) or None
        The evidence for that: A maps it to zero. Keep its ``basis_pursuit_fails_at`` largest
        entries, as weighed by basis pursuit, and that signal is not the only least solution.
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
    basis_pursuit_k: int = 0
    basis_pursuit_fails_at: int | None = None
    null_vector: np.ndarray | None = field(default=None, compare=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Fill in what older pickles lack."""
        super().__setstate__(state)
        vars(self).setdefault("basis_pursuit_k", max(self.k, 1) * self.basis_pursuit_guaranteed)

    @property
    def conditions(self) -> Mapping[str, Condition]:
        """The conditions at ``k``, by name."""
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
        if self.basis_pursuit_k:
            lines.append(f"Basis pursuit is proved up to k = {self.basis_pursuit_k}.")
        if self.basis_pursuit_fails_at:
            lines.append(f"Basis pursuit can fail from k = {self.basis_pursuit_fails_at}.")
        if self.guaranteed and self.min_coefficient is not None:
            lines.append(
                f"Under noise of norm {self.noise:.4g}, it finds the support if every non-zero "
                f"coefficient exceeds {rounded(self.min_coefficient, 4, up=True)}."
            )
        if any(c.verdict == "refuted" for c in self._conditions):
            lines.append(
                "Except for null_space, a refuted condition does not mean that recovery fails."
            )
        return "\n".join(lines)
