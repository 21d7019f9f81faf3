"""What the scikit-learn estimators that select variables have in common."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsecert._certificate import Certificate
from sparsecert.branching._budget import Callback
from sparsecert.inputs._arrays import check_columns, column_names, is_stored
from sparsecert.inputs._variables import Names, Variables, pick_names, same_names
from sparsecert.messages._errors import warn
from sparsecert.models._applying import Formula
from sparsecert.models._saving import Document, FilePath
from sparsecert.models._training import Training, describe_training

_REMEDIES = {
    "time_limit": "raise time_limit",
    "node_limit": "raise node_limit",
    "stopped": "the callback stopped the search",
}


@dataclass(eq=False, repr=False, kw_only=True)
class SelectingEstimator(BaseEstimator, ABC):
    """The shared options, whose defaults on the class also serve pickles that lack one."""

    ridge: float = 0.0
    positive: bool = False
    include: Variables = ()
    exclude: Variables = ()
    start: Variables | None = None
    n_best: int = 1
    gap_tol: float = 1e-6
    time_limit: float | None = 60.0
    node_limit: int | None = None
    memory_limit: float | str | None = None
    n_threads: int | None = None
    progress: bool = False
    callback: Callback | None = None
    _training = Training()

    @abstractmethod
    def save(self, path: FilePath) -> None:
        """Write the fit to a JSON file, which :func:`load` opens."""

    def apply(self, table: Any) -> np.ndarray:
        """Return the scores or predictions of any table that has the chosen columns.

        Parameters
        ----------
        table : array, table, AnnData, SciPy sparse array or Dask array
            Columns are found by name, in any order, and the others are not read. Where the table
            or the fit has no names, the table must have all the columns of the fit, in their order.

        Returns
        -------
        ndarray
            A row for each sample, and a column for each of ``output_names_``. The predictions of
            one target are 1-D.
        """
        check_is_fitted(self)
        return self._formula().apply(table)

    @property
    def required_features_(self) -> list[Hashable]:
        """The columns that ``apply`` reads: their names, or positions where the fit had none."""
        check_is_fitted(self)
        formula = self._formula()
        return list(pick_names(formula.names, formula.support) or formula.support.tolist())

    @property
    def output_names_(self) -> list[str]:
        """A name for each column that ``apply`` returns."""
        check_is_fitted(self)
        return self._formula().outputs

    @abstractmethod
    def _formula(self) -> Formula: ...

    @abstractmethod
    def _adopt_saved(self, document: Document) -> None: ...

    def _restore(self, document: Document) -> Self:
        """Become the fitted estimator that a model file holds."""
        self._adopt_saved(document)
        formula = self._formula()
        self._training = Training(**document.get("training", {}))
        self._name_features(formula.size, formula.names)
        return self

    def _remember(
        self, X: Any, y: Any = None, weights: Any = None, *, precomputed: bool = False
    ) -> None:
        """Record what a model file says about the training data."""
        self._training = describe_training(X, y, weights, precomputed=precomputed)

    def _name_features(self, size: int, names: Names) -> None:
        self.n_features_in_ = size
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _check_names(self, X: Any, names: tuple[Hashable, ...]) -> None:
        """Refuse other columns than the fit's, in scikit-learn's words where it can tell."""
        fitted = self._formula().names
        if fitted is None or not same_names(fitted, names):
            validate_data(self, pd.DataFrame(columns=names), reset=False, skip_check_array=True)
            check_columns(X, fitted, self.n_features_in_)

    def _check(self, X: Any, *, reset: bool) -> Any:
        if (names := column_names(X)) is not None:  # scikit-learn compares only names of text.
            self._name_features(len(names), names) if reset else self._check_names(X, names)
            return X
        # scikit-learn's conversion would load a stored array whole and lose a mask. The functions
        # check those kinds themselves, and all values: their errors name the columns.
        as_is = is_stored(X) or np.ma.isMaskedArray(X)
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=as_is,
            accept_sparse=True,
            ensure_all_finite=False,
        )

    def _options(self, *own: str) -> dict[str, Any]:
        """Return the parameters that the functions take: not the sizes, the folds or ``own``."""
        others = {"n_nonzero", "candidates", "cv", "random_state", "rule", *own}
        return {
            key: value for key, value in self.get_params(deep=False).items() if key not in others
        }

    def _warn_unless_proved(self, proofs: Mapping[str, Certificate], for_precision: str) -> None:
        """State each gap that is left. ``for_precision`` is the remedy for that status."""
        precision = f"limited by floating-point precision: raise gap_tol, {for_precision}"
        remedies = _REMEDIES | {"precision": precision}
        unproved = "; ".join(
            f"{name} has a gap of {proof.gap:.3g} ({remedies[proof.status]})"
            for name, proof in proofs.items()
            if proof.status != "optimal"
        )
        if unproved:
            fault = f"Not proved optimal to gap_tol={self.gap_tol:g}: {unproved}."
            warn(f"{fault} Every certificate's bound holds.", ConvergenceWarning)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
