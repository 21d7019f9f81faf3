"""Lists of sizes, and the choice of one by cross-validation."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sparsecert.inputs._checks import check_choice, check_count
from sparsecert.messages._errors import argument, phrase, warn
from sparsecert.models._frozen import Frozen

USUAL_SIZES = (*range(1, 11), 12, 15, 20)
_MOST_SIZES = 100_000  # In one list. A longer one is refused before it is built.


def list_sizes(sizes: Any, name: str, smallest: int = 1) -> list[int]:
    """Return ``sizes`` as a list, not empty, of counts of at least ``smallest``."""
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise TypeError(phrase("{} is not a list; pass one such as [2, 5].", argument(name, sizes)))
    listed = list(itertools.islice(sizes, _MOST_SIZES + 1))
    if len(listed) > _MOST_SIZES:
        fault = "{} lists more than {} sizes; pass fewer, such as [2, 5]."
        raise ValueError(phrase(fault, argument(name), f"{_MOST_SIZES:,}"))
    if not listed:
        raise ValueError(phrase("{} is empty; pass sizes such as [2, 5].", argument(name)))
    return [check_count(k, name, smallest) for k in listed]


def check_rule(rule: Any) -> str:
    """Return ``rule`` if it names a way to choose a size from held-out scores."""
    return check_choice(rule, "rule", ("one_se", "best"))


def check_includes(k: int, name: str, include: np.ndarray) -> int:
    """Return the size ``k`` if it leaves room for the included variables."""
    if k < len(include):
        fault = "{} is less than the {} variables in {include}, which count towards it; {}."
        remedy = "raise it, or include fewer"
        raise ValueError(phrase(fault, argument(name, k), len(include), remedy))
    return k


@dataclass(frozen=True, repr=False, eq=False)
class HeldOutScores(Frozen):
    """A score for each candidate size on each fold, and the size that they select.

    Attributes
    ----------
    candidates : ndarray of shape (n_candidates,)
        The sizes that were tried, rising.
    scores : ndarray of shape (n_candidates, n_folds)
        Each fit's score on the samples that were held out of it.
    largest_possible : int or None
        The largest size that the data allows.
    rule : {"one_se", "best"}
        Select the smallest size within one standard error of the best mean, or the best mean.
    """

    candidates: np.ndarray
    scores: np.ndarray
    largest_possible: int | None = None
    rule: str = "one_se"  # Pickles that store no rule were fitted with this one.
    measure: ClassVar[str]
    sign: ClassVar[int]  # 1 where a higher score is better, and -1 where a lower one is.

    @property
    def mean(self) -> np.ndarray:
        """Each candidate's mean score over the folds."""
        return self.scores.mean(axis=1)

    @property
    def standard_error(self) -> np.ndarray:
        """The standard error of each mean."""
        with np.errstate(invalid="ignore"):  # An infinite score has no spread.
            return self.scores.std(axis=1, ddof=1) / math.sqrt(self.scores.shape[1])

    @property
    def n_nonzero(self) -> int:
        """The size that ``rule`` selects. Among equal means it is the smallest."""
        merit = np.where(np.isnan(self.mean), -np.inf, self.sign * self.mean)
        margin = self.standard_error[merit.argmax()] if self.rule == "one_se" else 0.0
        good = merit >= merit.max() - margin
        return int(self.candidates[good.argmax()])

    @property
    def chose_largest(self) -> bool:
        """Whether the largest of several candidates won, so that a larger size may be better."""
        is_last = len(self.candidates) > 1 and self.n_nonzero == self.candidates[-1]
        return bool(is_last and self.n_nonzero != self.largest_possible)

    def warn_if_largest(self) -> None:
        """Warn if a size beyond the candidates may be better."""
        if self.chose_largest:
            note = "Cross-validation chose {}, the largest size tried; pass larger {candidates}."
            warn(phrase(note, self.n_nonzero))

    def __repr__(self) -> str:
        lines = [f"    k  {self.measure:>17}  standard error"]
        for k, mean, error in zip(self.candidates, self.mean, self.standard_error, strict=True):
            mark = "  <- chosen" if k == self.n_nonzero else ""
            mark += ", the largest tried" * (bool(mark) and self.chose_largest)
            lines.append(f"{k:5d}  {mean:17.5g}  {error:14.2g}{mark}")
        return "\n".join(lines)
