"""How stable the supports are when the samples are redrawn."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.branching._budget import Budget
from sparsecert.branching._resampling import resample
from sparsecert.covariance import Matrix, MissingValues
from sparsecert.inputs._checks import check_count
from sparsecert.inputs._variables import Names, pick_names
from sparsecert.messages._wording import format_rows
from sparsecert.models._frozen import Frozen
from sparsecert.pca._problem import ComponentProblem, prepare
from sparsecert.pca._results import Component
from sparsecert.pca._several import score_correlation
from sparsecert.pca._turns import solve_in_turn
from sparsecert.pca._validation import CrossValidation as CrossValidation  # Where pickles look.

if TYPE_CHECKING:
    import pandas as pd

    from sparsecert.subset._resampling import SubsetSelection


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Frozen):
    """How often each variable was chosen in random halves of the samples.

    Attributes
    ----------
    frequency : ndarray of shape (n_features,)
        The share of the resamples in which the variable had a nonzero loading.
    names : tuple or None
        The names of all the variables, or None where the input had none.
    n_resamples : int
        The resamples that were fitted: fewer than asked if ``time_limit`` or the callback ended
        the call.
    n_proved : int
        The resamples whose components were all proved optimal.
    component_frequency : ndarray of shape (n_components, n_features)
        The same for each component of all the samples. Each resample's components are matched to
        those one to one, by their scores' correlations and their loadings.
    missing : MissingValues or None
        The gaps in all the samples. Each resample deals with its own by the same method.
    """

    frequency: np.ndarray
    names: Names
    n_resamples: int
    n_proved: int
    component_frequency: np.ndarray | None = None
    missing: MissingValues | None = None

    def table(self, by_component: bool = False) -> "pd.Series | pd.DataFrame":
        """Return the frequencies of the variables that were ever chosen, largest first.

        Parameters
        ----------
        by_component : bool, default False
            Whether to add a column for each component.

        Returns
        -------
        Series, or DataFrame with ``by_component``
        """
        import pandas as pd

        order = np.argsort(-self.frequency, kind="stable")[: np.count_nonzero(self.frequency)]
        rows = () if self.component_frequency is None else self.component_frequency
        columns = {"any": self.frequency} | {f"PC{t + 1}": row for t, row in enumerate(rows)}
        labels = list(pick_names(self.names, order) or order.tolist())
        table = pd.DataFrame({name: row[order] for name, row in columns.items()}, labels)
        return table if by_component else table["any"].rename("frequency")

    def __repr__(self) -> str:
        table = self.table(by_component=True)
        rows: list[tuple[object, str]] = [("", "  ".join(f"{name:>4}" for name in table))]
        if len(table.columns) <= 2:  # One component's frequencies are those of any.
            table, rows = table[["any"]], []
        for label, *shares in table.itertuples():
            rows.append((label, "  ".join(f"{share:4.0%}" for share in shares)))
        title = f"Selection in {self.n_resamples} resamples, {self.n_proved} proved optimal"
        return "\n".join([title, *format_rows(rows)])


def selection_frequency(
    X: Any,
    n_nonzero: int | Iterable[int] | str,
    *,
    y: Any = None,
    n_components: int = 1,
    deflation: str = "schur",
    n_resamples: int = 50,
    random_state: Any = 0,
    **options: Any,
) -> "Selection | SubsetSelection":
    """Count how often each variable is chosen when the samples are redrawn.

    A certificate is about the data in hand. This shows which variables would survive a new
    sample. For components, a resample is a random half of the rows, centred and scaled on its own.
    For the best subset of a target ``y``, it is a bootstrap sample.

    Parameters
    ----------
    X : array, DataFrame, AnnData, SciPy sparse array, memory map or Dask array
        Samples by features.
    n_nonzero : int, sequence of int, or str
        One count, or one for each component. With ``y``, a count or "aic", "bic" or "ebic".
    y : array of shape (n_samples,), optional
        A target. With it, the selection that is repeated is that of :func:`best_subset`.
    n_components : int, default 1
        With several, a variable counts in ``frequency`` when any of them uses it, and
        ``component_frequency`` tells them apart.
    deflation : {"schur", "projection", "disjoint"}, default "schur"
        What each component leaves to the next: the residuals of regression on its score, the data
        projected away from its loadings, or the unused variables.
    n_resamples : int, default 50
        The number of resamples to fit.
    random_state : int, Generator or None, default 0
        The seed of the draws.
    **options
        Any keyword of :func:`sparse_pca`, or with ``y`` of :func:`best_subset`. One ``time_limit``
        covers all the resamples and their passes over the data. If it ends them early, a warning
        and the result's ``n_resamples`` give the count.

    Returns
    -------
    Selection, or SubsetSelection with ``y``
        Each variable's ``frequency``, and ``table()`` to rank them by name.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsecert as sc
    >>> X = np.random.default_rng(0).standard_normal((200, 5))
    >>> X[:, 3] += 2 * X[:, 1]
    >>> sc.selection_frequency(X, 2, n_resamples=10).frequency.tolist()
    [0.0, 1.0, 0.0, 1.0, 0.0]
    """
    if y is None:
        problem = prepare(X, n_components, deflation, **options)
        return count_selections(problem, n_nonzero, n_resamples, random_state, problem.budget)
    if (n_components, deflation) != (1, "schur"):
        raise ValueError("n_components and deflation do not apply with y; leave them out.")
    from sparsecert.subset._resampling import resample_subsets

    draws = {"n_resamples": n_resamples, "random_state": random_state}
    return resample_subsets(X, y, n_nonzero, **draws, **options)


def count_selections(
    problem: ComponentProblem,
    n_nonzero: Any,
    n_resamples: int,
    random_state: Any,
    budget: Budget,
    whole: Sequence[Component] = (),
) -> Selection:
    """Fit random halves of the samples. ``whole`` are the components of them all, if known."""
    sizes, covariance = problem.check_sizes(n_nonzero), problem.covariance
    n_resamples = check_count(n_resamples, "n_resamples")
    n_samples = problem.count_samples("resampling")
    if len(sizes) > 1 and not whole:
        whole = solve_in_turn(problem, sizes, budget.share(1 / min(n_resamples + 1, 10)))

    def select(rows: np.ndarray, part: Budget) -> list[Component]:
        # No start comes from another resample: it would make a support look more stable.
        return solve_in_turn(problem.on_rows(rows), sizes, part)

    in_any, in_each = np.zeros(len(covariance.mean)), np.zeros((len(sizes), len(covariance.mean)))
    n_done = n_proved = 0
    fits = resample(select, n_samples, budget, n_resamples=n_resamples, random_state=random_state)
    for found in fits:
        is_chosen = np.array([component.loadings != 0 for component in found])
        in_each += is_chosen[_matching(whole, found, covariance.matrix) if len(sizes) > 1 else 0]
        in_any += is_chosen.any(axis=0)
        n_proved += all(component.certificate.status == "optimal" for component in found)
        n_done += 1
    return Selection(
        in_any / n_done, covariance.names, n_done, n_proved, in_each / n_done, covariance.missing
    )


def _matching(whole: Sequence[Component], found: list[Component], matrix: Matrix) -> np.ndarray:
    """Return the order in which a resample's components best match those of all the samples.

    Scores recognise a factor that other variables carry, and loadings tell near copies apart.
    """
    from scipy.optimize import linear_sum_assignment

    both, n = np.array([component.loadings for component in (*whole, *found)]), len(whole)
    used = np.flatnonzero(both.any(axis=0))
    of_scores = score_correlation(both[:, used], matrix.block(used))
    likeness = np.abs(of_scores[:n, n:]) + np.abs(both[:n] @ both[n:].T)
    return linear_sum_assignment(likeness, maximize=True)[1]
