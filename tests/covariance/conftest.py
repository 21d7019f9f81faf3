import pytest

from sparsecert.covariance import _build
from sparsecert.covariance.passes import _samples, _terms


@pytest.fixture
def force_tiles(monkeypatch):
    """Return a switch that sends even small inputs down the tiled path, in tiny uneven tiles."""
    make_plan = _build.make_plan

    def switch(**changes):
        changes = {"form": False, "form_up_to": 0, "can_form": False, "side": 7} | changes
        monkeypatch.setattr(_build, "make_plan", lambda *a: make_plan(*a)._replace(**changes))
        monkeypatch.setattr(_samples, "_THREADED_ENTRIES", 0)
        monkeypatch.setattr(_samples.SparseSamples, "height", _samples.Samples.height)

    return switch


@pytest.fixture
def tiles(monkeypatch):
    """The type and the number of entries of every product of two pieces."""
    seen, product = [], _terms.product

    def record(*arguments):
        tile = product(*arguments)
        seen.append((tile.dtype, tile.size))
        return tile

    monkeypatch.setattr(_terms, "product", record)
    return seen
