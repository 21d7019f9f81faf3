import numpy as np
import pytest

from sparsecert.pca._regression import _fit


@pytest.fixture
def start_from(monkeypatch):
    """Return a switch that replaces the heuristics by one support, to expose a wrong bound."""

    def switch(support):
        support = np.array(support)

        def offer(problem, starts):
            problem.score(support)

        monkeypatch.setattr(_fit, "try_starts", offer)

    return switch
