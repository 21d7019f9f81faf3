import pytest

from sparsecert.covariance import _build
from sparsecert.covariance.passes import _samples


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
