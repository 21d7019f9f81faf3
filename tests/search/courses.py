"""Force small problems down each path that large ones take."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np


def _worst_variables(problem):
    problem.consider(np.argsort(problem.matrix.diagonal)[: problem.k - len(problem.include)])


# A good start hides a wrong rule.
POOR_START = {
    "_starts.start": _worst_variables,
    "_starts.grow": lambda *arguments: None,
    "_starts.from_factor": lambda *arguments: 0,
}
FACTOR_ROUTES = {
    "whole": {"_factor._LARGEST_RANK": 0},
    "Cholesky": {"_factor._LARGEST_WHOLE": 0, "_factor._BATCH": 2},
    "remainder": {
        "_factor._LARGEST_WHOLE": 0,
        "_factor._LARGEST_RANK": 0,
        "_factor._N_DIRECTIONS": 4,
    },
}
COURSES = {
    "block": {},
    "short rounds": {
        "_block._LEAST_LANE_WORK": 1,
        "_block._MOST_LANE_WORK": 1,
        "_search._HEAD_START": 1,
        "_root._RELAXATION_DELAY": 0,
        "_problem._SMALL_SIZE": 0,
        "_proof._EASY_WORK": -1e9,
        "_proof._NARROWEST_SPLIT": 0,
    },
    "root bounds": {
        "_problem._LARGE_K": 2,
        "_search._HEAD_START": 0,
        "_root._SHARE": 100,
        "_root._WINDOW": 3,
        "_root._WINDOW_WORK": 0,
    },
    "wide": {"_problem._BLOCK_LIMIT": 1, "_problem._list_length": lambda k: 2},
}


@contextmanager
def forced(settings):
    with ExitStack() as stack:
        for name, value in settings.items():
            stack.enter_context(mock.patch(f"sparsecert.search.{name}", value))
        yield
