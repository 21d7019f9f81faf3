"""Lists of sizes, and the choice of one by cross-validation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sparsecert.inputs._checks import check_count
from sparsecert.inputs._seeds import as_generator
from sparsecert.messages._errors import argument, phrase, warn
from sparsecert.models._frozen import Frozen

Split = tuple[np.ndarray, np.ndarray]

USUAL_SIZES = (*range(1, 11), 12, 15, 20)


def list_sizes(sizes: Any, name: str) -> list[int]:
    """Return ``sizes`` as a list of counts that is not empty."""
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise TypeError(phrase("{} is not a list; pass one such as [2, 5].", argument(name, sizes)))
    counts = [check_count(k, name) for k in sizes]
    if not counts:
        raise ValueError(phrase("{} is empty; pass sizes such as [2, 5].", argument(name)))
    return counts


def check_includes(k: int, name: str, include: np.ndarray) -> int:
    """Return the size ``k`` if it leaves room for the included variables."""
    if k < len(include):
        fault = "{} is less than the {} variables in {include}, which count towards it; {}."
        remedy = "raise it, or include fewer"
        raise ValueError(phrase(fault, argument(name, k), len(include), remedy))
    return k


def apply_splitter(cv: Any, n_samples: int, y: Any, groups: Any) -> int | Iterable[Split]:
    """Return an estimator's ``cv`` as a number of folds, or as the folds themselves."""
    if hasattr(cv, "get_n_splits"):
        return cv.split(np.zeros((n_samples, 1)), y, groups)
    return 5 if cv is None else cv


def make_splits(cv: int | Iterable[Split], n_samples: int, random_state: Any) -> list[Split]:
    """Return the training and the held-out rows of each fold."""
    rows = np.arange(n_samples)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        splits = [(np.unique(rows[train]), rows[test]) for train, test in cv]
    else:
        n_folds = check_count(cv, "cv", 2, n_samples, f"n_samples={n_samples}")
        fold_of = as_generator(random_state).permutation(n_samples) % n_folds
        splits = [(rows[fold_of != f], rows[fold_of == f]) for f in range(n_folds)]
    if len(splits) < 2 or any(len(train) < 2 or not len(test) for train, test in splits):
        fault = "{cv} must give at least 2 folds, each with 2 samples to fit and 1 held out; {}."
        raise ValueError(phrase(fault, "pass other folds, or more samples"))
    return splits


@dataclass(frozen=True, repr=False, eq=False)
class HeldOutScores(Frozen):
    """A score for each of the rising ``candidates`` and each fold. ``sign`` · score is a merit.

    ``largest_possible`` is the largest size that the data allows.
    """

    candidates: np.ndarray
    scores: np.ndarray
    largest_possible: int | None = None
    measure: ClassVar[str]
    sign: ClassVar[int]

    @property
    def mean(self) -> np.ndarray:
        """Each candidate's mean score over the folds."""
        return self.scores.mean(axis=1)

    @property
    def standard_error(self) -> np.ndarray:
        """The standard error of each mean."""
        return self.scores.std(axis=1, ddof=1) / math.sqrt(self.scores.shape[1])

    @property
    def n_nonzero(self) -> int:
        """The smallest candidate whose mean is within one standard error of the best mean."""
        merit = self.sign * self.mean
        good = merit >= merit.max() - self.standard_error[merit.argmax()]
        return int(self.candidates[good.argmax()])

    @property
    def chose_largest(self) -> bool:
        """Whether the largest of several candidates won, so that a larger size may be better."""
        is_last = len(self.candidates) > 1 and self.n_nonzero == self.candidates[-1]
        return bool(is_last and self.n_nonzero != self.largest_possible)

    def warn_if_largest(self) -> None:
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
