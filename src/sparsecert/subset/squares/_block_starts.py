"""Good supports of blocks: the greedy steps and the swaps of local search, a block at a time."""

from collections.abc import Iterator

import numpy as np

from sparsecert.subset.squares._incumbent import SubsetIncumbent, top
from sparsecert.subset.squares._starts import LocalSearch, Trial


class BlockSearch(LocalSearch):
    """Local search in which a variable may have several columns."""

    def __init__(self, incumbent: SubsetIncumbent) -> None:
        super().__init__(incumbent)
        regression = self._regression
        by_variable = np.argsort(regression.variable_of, kind="stable")
        ends = np.cumsum(regression.widths)
        # Blocks of one width are worked on together: their variables, columns and own matrices.
        self._by_width: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for width in np.unique(regression.widths):
            variables = np.flatnonzero(regression.widths == width)
            columns = by_variable[ends[variables, None] + np.arange(-width, 0)]
            if width == 1:
                own = regression.matrix.diagonal[columns, None]
            else:
                own = np.array([regression.matrix.block(each) for each in columns])
            self._by_width.append((variables, columns, own + self._jitter * np.eye(width)))

    def _with_each(self, used: np.ndarray) -> np.ndarray:
        """Return the value of ``used`` with each other variable, and infinity for its own."""
        from scipy.linalg import solve_triangular

        regression, trial = self._regression, self._try(used)
        taken = regression.columns_of(used)
        both = np.hstack([trial.rows, regression.border[taken]])
        V, c = np.split(solve_triangular(trial.factor, both, lower=True), [regression.size], axis=1)
        border = regression.border - V.T.conj() @ c
        gains, ranks = np.zeros((2, regression.n_variables))
        for variables, columns, own in self._by_width:
            part = V.T[columns]
            L = np.linalg.cholesky(own - part.conj() @ part.transpose(0, 2, 1))
            gains[variables] = (np.abs(np.linalg.solve(L, border[columns])) ** 2).sum(axis=(1, 2))
            ranks[variables] = self._ranks(L, columns)
        self.work += 1e5 * len(self._by_width) + len(taken) ** 2 * regression.size
        values = np.array(
            [
                self._value(trial.residual - gain, trial.rank + int(rank), len(used) + 1)
                for gain, rank in zip(gains, ranks, strict=True)
            ]
        )
        values[used] = np.inf
        return values

    def _grow(self, seed: np.ndarray, k: int, as_omp: bool = False) -> np.ndarray:
        chosen = np.array(self._first(seed, k), np.intp)
        while len(chosen) < k:
            chosen = np.append(chosen, self._with_each(chosen).argmin())
        return chosen

    def _swaps(self, trial: Trial, count: int, improving: bool) -> Iterator[np.ndarray]:
        """Yield the ``count`` best swaps, after the best drops if sizes vary."""
        used, include = trial.used, self._incumbent.include
        rests = [used[used != j] for j in np.setdiff1d(used, include)]
        if len(used) > self._sizes[0]:
            yield from sorted(rests, key=lambda rest: self._try(rest).value)[:count]
        if rests:
            values = np.array([self._with_each(rest) for rest in rests])
            values[:, used] = np.inf
            best = top(-values.ravel(), count)
            for place in best[values.ravel()[best] < (trial.value if improving else np.inf)]:
                i, j = divmod(place, values.shape[1])
                yield np.append(rests[i], j)
