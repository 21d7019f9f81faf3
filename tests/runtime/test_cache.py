"""The cache of compiled kernels, on a small package of two kernels in two files."""

import importlib
import io
import sys

import numba
import pytest

import sparsecert
from sparsecert.runtime import _cache, _compiler, _jit

HEAD = "from sparsecert.runtime._jit import kernel\n"
FILES = {
    "_toy_constant": "FACTOR = 2\nOPTIONS = {'fastmath': {'contract'}}\n",
    "_toy_callee": HEAD + "from sparsecert._toy_constant import FACTOR, OPTIONS\n"
    "@kernel(**OPTIONS)\ndef callee(x):\n    return FACTOR * x + 1\n",
    "_toy_caller": HEAD + "from sparsecert._toy_callee import callee\n"
    "@kernel()\ndef caller(x):\n    return callee(x)\n",
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Return a function that imports the caller as a new process would."""
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.setattr(sparsecert, "__path__", [*sparsecert.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def forget():
        _cache._fingerprint.cache_clear()
        for name in FILES:
            sys.modules.pop(f"sparsecert.{name}", None)

    def start():
        forget()
        return importlib.import_module("sparsecert._toy_caller").caller

    yield start
    forget()


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_unchanged_sources_are_not_compiled_again(start):
    assert start()(10) == 21
    caller = start()
    assert caller(10) == 21
    assert caller.stats.cache_hits and not caller.stats.cache_misses


def test_a_small_call_uses_the_cache_but_does_not_fill_it(start, tmp_path, allowance):
    allowance(60)
    assert start()(10) == 21 and not list(tmp_path.rglob("*.nbi"))
    with _jit.always_compiled():
        start()(10)
    caller = start()
    assert caller(10) == 21 and caller.stats.cache_hits


def test_a_change_in_another_file_is_compiled(start, tmp_path):
    assert start()(10) == 21
    edit(tmp_path / "_toy_callee.py", "+ 1", "+ 5")
    assert start()(10) == 25
    edit(tmp_path / "_toy_constant.py", "2", "3")
    assert start()(10) == 35


def test_a_change_of_imported_options_is_compiled(start, tmp_path):
    start()(10)
    edit(tmp_path / "_toy_constant.py", "contract", "nsz")
    caller = start()
    assert caller(10) == 21 and not caller.stats.cache_hits


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_file_is_replaced(start, tmp_path, suffix):
    start()(10)
    files = list(tmp_path.rglob(f"*.{suffix}"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert start()(10) == 21
    caller = start()
    assert caller(10) == 21 and caller.stats.cache_hits


def test_a_failed_write_leaves_no_old_code_in_use(start, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    start()(10)
    edit(tmp_path / "_toy_callee.py", "+ 1", "+ 5")
    monkeypatch.setattr(_cache._CacheFiles, "_save_data", refuse)
    assert [start()(10), start()(10)] == [25, 25]


def test_no_cache_folder_need_be_writable(start, tmp_path, monkeypatch):
    def refuse(self):  # Root may write anywhere, so Numba's own test of a folder is made to fail.
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    assert start()(10) == 21
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("on_terminal", [True, False])
def test_compiling_is_announced_once_on_a_terminal(start, monkeypatch, on_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: on_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(_compiler._Notice, "given", False)
    numba.njit(lambda: 0)()
    assert not screen.getvalue()
    start()(10)
    assert screen.getvalue().count("compiling") == on_terminal
