"""The base of every result type."""

from typing import Any

import numpy as np


class Frozen:
    """Makes the arrays of a frozen dataclass read-only, after unpickling too.

    Pass only arrays that the result owns, never a caller's.
    """

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Frozen.__post_init__(self)
