import pytest

import sparsecert as sc
from sparsecert import _precompile
from sparsecert.cli import main
from sparsecert.runtime import _jit


def test_the_command_compiles_however_small_its_calls_are(monkeypatch, capsys):
    seen = []
    job = "one", lambda: seen.append(_jit._Allowance.seconds)
    monkeypatch.setattr(_jit._Allowance, "seconds", 0.5)
    for area in "_components", "_subsets", "_pursuits":
        monkeypatch.setattr(_precompile, area, lambda rng: [job])
    assert main(["compile"]) == 0 and "cached" in capsys.readouterr().out
    assert seen == [0, 0, 0] and _jit._Allowance.seconds == 0.5


def test_it_is_refused_where_the_code_could_not_be_kept(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    with pytest.raises(OSError, match="NUMBA_CACHE_DIR"):
        sc.compile()
