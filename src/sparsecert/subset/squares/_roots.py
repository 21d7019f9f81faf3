"""The root of a tree: the order of the columns, their frame, and the kernel that suits them."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np

from sparsecert.branching._nodes import FREE, OUT, TAKEN
from sparsecert.inputs._checks import EPS
from sparsecert.messages._errors import phrase
from sparsecert.runtime._memory import require_memory
from sparsecert.subset.squares._frames import WIDEST_COVER, DependentGroups, find_groups, root_frame
from sparsecert.subset.squares._incumbent import SubsetIncumbent
from sparsecert.subset.squares.kernels._blocks import BlockLayout, BlockStack, descend_blocks
from sparsecert.subset.squares.kernels._descend import descend
from sparsecert.subset.squares.kernels._node import COST, Frame, NodeStack, allocate

# A kernel with new memory, which still needs a node, the rows for its results, and its limits.
Descent = tuple[Callable[..., tuple[int, int, int, int]], NodeStack]
Launcher = Callable[[np.ndarray, float], Descent]  # It takes the circuits and the level.


class SubsetRoot:
    """What the trees for the supports of k single columns share.

    The frame of a root for ``larger`` supports serves too, and saves a copy for each size.

    Attributes
    ----------
    sizes, n_columns
        The numbers of variables that a support may have, and the most columns.
    """

    def __init__(
        self, incumbent: SubsetIncumbent, k: int, larger: "SubsetRoot | None" = None
    ) -> None:
        self.incumbent, self._regression, self._larger = incumbent, incumbent.regression, larger
        self.sizes, self.n_columns = range(k, k + 1), k

    @cached_property
    def _strengths(self) -> np.ndarray:
        regression = self._regression
        return (np.abs(regression.border) ** 2).sum(axis=1) / (regression.matrix.diagonal + EPS)

    @cached_property
    def _groups(self) -> DependentGroups | None:
        return find_groups(self._regression)

    @cached_property
    def order(self) -> np.ndarray:
        """The columns as the tree lists them, strongest first."""
        return np.argsort(-self._strengths, kind="stable")

    @property
    def fits_in_memory(self) -> bool:
        matrix = self._regression.matrix
        return matrix.size <= WIDEST_COVER or self._n_bytes <= matrix.spare_bytes

    @property
    def _n_bytes(self) -> int:
        """The frame, a copy while it is made, and what two threads form of it."""
        matrix = self._regression.matrix
        return (2 if self.n_columns <= 3 else 4) * matrix.size**2 * matrix.dtype.itemsize

    @cached_property
    def frame(self) -> Frame:
        if self._larger is not None and self._larger.fits_in_memory:
            return self._larger.frame
        work = f"Searching {self._regression.size:,} columns"
        require_memory(self._n_bytes, work, phrase("leave some out with {exclude}"))
        return root_frame(self._regression, self.n_columns, self.order, self._groups)

    @cached_property
    def state(self) -> np.ndarray:
        """The node that holds every support. It has a state for each column."""
        state = np.full(len(self.frame.matrix), OUT, dtype=np.int8)
        is_included = np.isin(self._regression.variable_of[self.order], self.incumbent.include)
        state[: len(self.order)] = np.where(is_included, TAKEN, FREE)
        return state

    @cached_property
    def launch(self) -> Launcher:
        return self.launcher(self.frame, 1.0, self.order[:0], 0)

    @cached_property
    def full_fit(self) -> float:
        """A bound from the fit on all the variables together, or 0 where there is none."""
        descent, path = self.launch(self.circuits(), 0.0)
        descent(self.state, *np.empty((2, self.sizes.stop + 2, len(self.state)), np.int8), 0, 1)
        return max(0.0, float(path.residuals[np.count_nonzero(self.state == TAKEN), COST]))

    def circuits(self) -> np.ndarray:
        """Return the exact circuits, as the kernel takes them."""
        known, place = self._regression.circuits.known, np.argsort(self.order)
        table = np.full((len(known), max(map(len, known), default=1)), -1)
        for row, circuit in zip(table, known, strict=True):
            row[: len(circuit)] = place[list(circuit)]
        return table

    def depths(self, nodes: list[np.ndarray]) -> np.ndarray:
        """Return the number of variables that each node has taken."""
        return np.count_nonzero(np.array(nodes) == TAKEN, axis=1)

    def launcher(self, frame: Frame, unit: float, taken: np.ndarray, rank: int) -> Launcher:
        """Return the kernel for a frame whose residuals are in ``unit``s.

        The columns ``taken``, which have this rank, were projected out of it.
        """

        def launch(circuits: np.ndarray, level: float) -> Descent:
            path, scratch = allocate(frame, self.n_columns)
            return partial(descend, frame, path, scratch, circuits, level / unit), path

        return launch


class BlockRoot(SubsetRoot):
    """The same for blocks of columns, and for all the sizes of the incumbent's goal at once.

    A level is the residual of the smallest support, and stands for the goal's value there.
    """

    def __init__(self, incumbent: SubsetIncumbent) -> None:
        super().__init__(incumbent, incumbent.goal.sizes[-1])
        self.sizes, self.n_columns = incumbent.goal.sizes, incumbent.most_columns
        n_coefficients = incumbent.coefficient_range(self.sizes[0])[0]
        self._levels = lru_cache(2)(lambda level: incumbent.goal.levels(level, n_coefficients))

    @cached_property
    def _counts(self) -> np.ndarray:
        """Whether each column can add a coefficient to those before it in its block."""
        is_redundant = self._groups is not None and self._groups.is_redundant
        return ~(self._regression.is_zero | is_redundant)

    @cached_property
    def order(self) -> np.ndarray:
        variable_of = self._regression.variable_of
        strengths = np.bincount(variable_of, self._strengths)[variable_of]
        return np.lexsort((~self._counts, variable_of, -strengths))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.flatnonzero(
            np.diff(self._regression.variable_of[self.order], prepend=-1, append=-1)
        )

    def depths(self, nodes: list[np.ndarray]) -> np.ndarray:
        return np.count_nonzero(np.array(nodes)[:, self._starts[:-1]] == TAKEN, axis=1)

    def _layout(self, frame: Frame, counts: np.ndarray) -> BlockLayout:
        starts, widths = self._starts, np.diff(self._starts)
        pairs = [np.add(np.triu_indices(n, 1), at) for at, n in zip(starts, widths, strict=False)]
        # Wherever a block has a cost, the only dependences are those within the groups. A group
        # takes no more from a block's rank than it has members outside its basis.
        group, block = frame.group[: len(counts)], np.repeat(np.arange(len(widths)), widths)
        members = np.zeros((len(widths), len(frame.group_rank) + 1), np.int64)
        np.add.at(members, (block, group), counts)
        nullities = np.append(members[:, :-1].sum(axis=0) - frame.group_rank, 0)
        least = np.maximum(np.maximum(members - nullities, 0).sum(axis=1), 1)
        most = widths
        if frame is not self.frame or self._regression.has_coarse:
            # Positive pivots do not prove independence beyond rounding here, so count one a block.
            most = (self.state[starts[:-1]] == FREE).astype(np.int64)
            least = np.ones_like(least)
        pair_starts = np.append(0, np.cumsum(widths * (widths - 1) // 2))
        first, second = np.hstack(pairs)
        return BlockLayout(starts, pair_starts, first, second, counts, least, most, self.sizes[0])

    def launcher(self, frame: Frame, unit: float, taken: np.ndarray, rank: int) -> Launcher:
        layout = self._layout(frame, self._counts[self.order] & ~np.isin(self.order, taken))
        n_rows = self.sizes.stop

        def launch(circuits: np.ndarray, level: float) -> Descent:
            path, scratch = allocate(frame, self.n_columns)
            pairs = np.empty((n_rows, 2, len(layout.first)), frame.matrix.dtype)
            chosen, depths, ranks = np.zeros((3, n_rows), np.int64)
            stack = BlockStack(chosen, depths, ranks, pairs, np.empty(len(layout.least)))
            ranks[0] = rank
            memory = path, stack, scratch
            return partial(
                descend_blocks, frame, layout, *memory, circuits, self._levels(level) / unit
            ), path

        return launch
