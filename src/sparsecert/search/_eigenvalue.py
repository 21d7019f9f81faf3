"""The public function for an extreme sparse eigenvalue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sparsecert._certificate import Certificate
from sparsecert.branching._budget import Budget, Callback
from sparsecert.covariance import dense
from sparsecert.inputs._arrays import column_names
from sparsecert.inputs._checks import check_choice, check_count
from sparsecert.inputs._variables import Columns
from sparsecert.messages._errors import argument
from sparsecert.models._frozen import Frozen
from sparsecert.search._search import Search


@dataclass(frozen=True, eq=False, repr=False)
class SparseEigenvalue(Frozen):
    """An extreme eigenvalue over principal submatrices.

    Attributes
    ----------
    support : ndarray of shape (k,)
        The submatrix's indices, sorted.
    vector : ndarray of shape (p,)
        Its unit eigenvector, zero off the support.
    certificate : Certificate
        The eigenvalue, and the bound that no other support passes.
    """

    support: np.ndarray
    vector: np.ndarray
    certificate: Certificate

    def __repr__(self) -> str:
        support = np.array2string(self.support, separator=", ", threshold=20)
        return f"SparseEigenvalue(support={support}, {self.certificate})"


def sparse_eigenvalue(
    M: ArrayLike,
    k: int,
    *,
    which: Literal["largest", "smallest"] = "largest",
    include: Sequence[int] = (),
    exclude: Sequence[int] = (),
    start: Sequence[int] | None = None,
    gap_tol: float = 1e-6,
    time_limit: float | None = 60.0,
    node_limit: int | None = None,
    n_threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> SparseEigenvalue:
    """Find the largest or smallest eigenvalue over the k × k principal submatrices of M.

    Parameters
    ----------
    M : array of shape (p, p)
        Real symmetric or Hermitian. It need not be definite.
    k : int
        The order of the submatrices, from 1 to p.
    which : {"largest", "smallest"}, default "largest"
        The end of the spectrum to search.
    include, exclude : sequence of int
        Indices that the support must have, which count towards k, and must not have.
    start : sequence of int, optional
        A support to try, beside those that the search finds itself.
    gap_tol : float, default 1e-6
        The relative gap at which the answer counts as optimal.
    time_limit : float or None, default 60
        Seconds of searching. Reaching a limit is a normal result, with a valid bound.
    node_limit : int, optional
        A limit on the nodes searched, which unlike ``time_limit`` is the same on every machine.
    n_threads : int, optional
        By default, all cores. A search that finishes gives the same answer for any number.
    progress : bool, default False
        Whether to show the current gap on standard error.
    callback : callable, optional
        Gets the current Certificate several times a second, and stops the search by returning True.

    Returns
    -------
    SparseEigenvalue
        The support, the eigenvector, and the certificate, whose value is the eigenvalue.

    Examples
    --------
    >>> import sparsecert as sc
    >>> found = sc.sparse_eigenvalue([[2, 0, 1], [0, 2.5, 0], [1, 0, 2]], 2)
    >>> found.support.tolist(), round(found.certificate.value, 9), found.certificate.status
    ([0, 2], 3.0, 'optimal')
    """
    sign = 1 if check_choice(which, "which", ("largest", "smallest")) == "largest" else -1
    budget = Budget(gap_tol, time_limit, node_limit, n_threads, progress, callback)
    with budget.paused():
        matrix = dense(M, "M")
    size, columns = matrix.size, Columns(matrix.size, column_names(M), argument("M"))
    fixed, barred = columns.find_constraints(include, exclude)
    kept = np.delete(np.arange(size), barred)
    k = check_count(k, "k", max(1, len(fixed)), len(kept), "the rows of M that may be chosen")
    given = np.intersect1d(columns.find(start, "start"), kept)
    matrix = matrix.restrict(kept)
    search = Search(
        matrix if sign > 0 else matrix.negated(),
        k,
        budget,
        include=np.searchsorted(kept, fixed),
        starts=[np.searchsorted(kept, given)],
    )
    certificate = search.certify(budget, f"{which} eigenvalue", sign)
    support, vector = kept[search.support], np.zeros(size, dtype=matrix.dtype)
    vector[support] = search.vector
    return SparseEigenvalue(support, vector, certificate)
