"""What the checker depends on, its limits, and bad input."""

import _thread
import ast
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from sparsecert import verify_component, verify_subset
from sparsecert.checker import _core, _judge

CORE = Path(_core.__file__)


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    plain = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    return plain | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


def test_the_core_is_short_and_stands_alone():
    assert len(CORE.read_text(encoding="utf-8").splitlines()) <= 300
    libraries = {name.split(".")[0] for name in imports(CORE)} - sys.stdlib_module_names
    assert libraries <= {"numpy", "scipy", "numba"}


def test_no_solver_is_imported_even_indirectly():
    seen, waiting = set(), [*CORE.parent.glob("*.py")]
    while waiting:
        for name in imports(waiting.pop()) - seen:
            if name.startswith("sparsecert."):
                seen.add(name)
                path = CORE.parents[2].joinpath(*name.split("."))
                waiting.append(path / "__init__.py" if path.is_dir() else path.with_suffix(".py"))
    shared = {"checker", "inputs", "messages", "models", "runtime", "_certificate"}
    assert {name.split(".")[1] for name in seen} <= shared


def test_the_core_runs_as_plain_python(rng):
    X = rng.standard_normal((20, 6))
    for bound, n_found in ((100.0, 0), (0.1, 1)):
        M = _core.sample_covariance(X, True, lambda: None)
        question = _core.component_question(M, np.arange(6), 3, bound)
        assert min(1, len(list(_core.violations(question, lambda *_: None)))) == n_found


@pytest.fixture
def hard(rng):
    """The arguments of a true claim that takes far too long to prove."""
    return rng.standard_normal((30, 90)), rng.standard_normal(30), 12, 1e-7


def test_time_running_out_is_undecided(hard, clock):
    clock.tick = 1.0
    found = verify_subset(*hard, time_limit=8)
    assert found.verdict == "undecided" and "raise time_limit" in found.reason


def test_ctrl_c_ends_the_search(hard, monkeypatch):
    explore, threads = _judge.explore, []

    def interrupted(*arguments):
        if not threads:
            threads.append(threading.current_thread())
            _thread.interrupt_main()
        return explore(*arguments)

    monkeypatch.setattr(_judge, "explore", interrupted)
    with pytest.raises(KeyboardInterrupt):
        verify_subset(*hard, time_limit=None)
    threads[0].join(100)
    assert not threads[0].is_alive()


def test_too_little_memory_is_refused_at_once():
    wide = np.broadcast_to(1.0, (2, 10**6))
    with pytest.raises(MemoryError, match="Checking a bound"):
        verify_component(wide, 2, 1.0)
    with pytest.raises(MemoryError, match="raise memory_limit"):
        verify_subset(wide[:, :1000], [1, 2], 2, 1.0, memory_limit="1MB")


def test_extreme_bounds_and_degenerate_data():
    X, y = np.array([[1.0, 5, 0], [2, 5, 0], [4, 5, 0]]), [1, 0, 1]
    verdicts = [verify_component(X, 2, bound).verdict for bound in (np.inf, 0, -np.inf)]
    assert verdicts == ["proved", "refuted", "refuted"]
    verdicts = [verify_subset(X, y, 2, bound).verdict for bound in (-np.inf, 0, 0.6, 0.7, np.inf)]
    assert verdicts == ["proved"] * 3 + ["refuted"] * 2
    assert verify_component(X, 3, 1.0, scale=True).verdict == "proved"
    assert verify_component(X[:, 1:], 2, 0.0).verdict == "proved"
    assert verify_subset(X, [3, 3, 3], 1, 1e-300).verdict == "refuted"
    for other in (verify_subset(1j * X, y, 1, 1.0), verify_subset(X, np.c_[y, y], 1, 1.0)):
        assert other.verdict == "not_applicable"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bound": np.nan}, "bound is nan"),
        ({"bound": 2**60 + 1}, "float64 holds exactly"),
        ({"X": 2**60 + np.eye(3, dtype=int)}, "float64 rounds"),
        ({"bound": "1"}, "bound must be a number"),
        ({"n_nonzero": 4}, "n_nonzero=4 is too large"),
        ({"n_nonzero": 1, "include": [0, 1]}, "at least 2"),
        ({"X": np.full((3, 3), np.nan)}, "NaN"),
        ({"X": np.full((3, 3), np.inf), "missing": "mean"}, "infinity"),
        ({"X": 1e200 * np.eye(3)}, "too large"),
        ({"time_limit": -1}, "time_limit"),
        ({"missing": "zero"}, "missing"),
    ],
)
def test_bad_input(change, message):
    arguments = {"X": np.eye(3), "n_nonzero": 2, "bound": 1.0} | change
    for call, more in ((verify_component, {}), (verify_subset, {"y": [1, 2, 4]})):
        with pytest.raises((TypeError, ValueError), match=message):
            call(**arguments, **more)


def test_bad_covariances_targets_and_weights():
    with pytest.raises(ValueError, match="not symmetric"):
        verify_component([[1, 1], [0, 1]], 1, 1.0, precomputed=True)
    with pytest.raises(ValueError, match="y has shape"):
        verify_subset(np.eye(3), [1, 2], 1, 1.0)
    for weights in ([1, -1, 1], 0, 1e308):
        with pytest.raises(ValueError, match="sample_weight"):
            verify_subset(np.eye(3), [1, 2, 3], 1, 1.0, sample_weight=weights)
