import numpy as np
import pytest

from sparsecert.search import _block, _problem, _proof, _search, _starts


@pytest.fixture
def poor_start(monkeypatch):
    """Start from the worst variable and never climb, since a good start hides a wrong rule."""

    def start(problem, best):
        worst = np.argsort(problem.matrix.diagonal)[: problem.k - len(problem.include)]
        best.offer(worst)

    monkeypatch.setattr(_starts, "start", start)
    monkeypatch.setattr(_starts, "grow", lambda *arguments: None)


@pytest.fixture(params=["block", "short rounds", "wide"])
def course(request, monkeypatch):
    """Force small problems down each path that large ones take."""
    if request.param == "short rounds":
        monkeypatch.setattr(_block, "_LEAST_LANE_WORK", 1)
        monkeypatch.setattr(_block, "_MOST_LANE_WORK", 1)
        monkeypatch.setattr(_search, "_HEAD_START", 1)
        monkeypatch.setattr(_proof, "_EASY_WORK", -1e9)
        monkeypatch.setattr(_proof, "_NARROWEST_SPLIT", 0)
    if request.param == "wide":
        monkeypatch.setattr(_problem, "_BLOCK_LIMIT", 1)
        monkeypatch.setattr(_problem, "_list_length", lambda k: 2)
