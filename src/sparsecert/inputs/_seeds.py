"""The one reading of ``random_state``."""

from typing import Any

import numpy as np

Seed = int | np.random.Generator | np.random.RandomState | None


def as_generator(random_state: Any) -> np.random.Generator:
    """Return a Generator as it is, and a new one for anything else that can seed it."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"random_state={random_state!r} is no seed; pass a whole number, 0 or more, "
            "or a numpy.random.Generator."
        ) from error
