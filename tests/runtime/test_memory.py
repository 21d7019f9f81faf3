import pytest

from sparsecert.runtime import _memory

VERSION_1 = ("4:memory:/a/b", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
VERSION_2 = ("0::/a/b", "", "memory.max", "memory.current", "")


def test_a_refusal_gives_the_amount_needed():
    with pytest.raises(MemoryError, match=r"needs 5,000\.0 TB"):
        _memory.require_memory(5e15, "This", "ask for less")


@pytest.mark.parametrize("limited", ["a/b", "a", ""], ids=["own group", "its parent", "the root"])
@pytest.mark.parametrize("version", [VERSION_1, VERSION_2], ids=["v1", "v2"])
def test_a_containers_limit_is_a_refusal_and_its_page_cache_is_free(
    tmp_path, monkeypatch, version, limited
):
    line, controller, limit, used, prefix = version
    (tmp_path / "cgroup").write_text(f"3:cpu:/\n{line}\n")
    for group in ("a/b", "a", ""):
        folder = tmp_path / controller / group
        folder.mkdir(parents=True, exist_ok=True)
        (folder / limit).write_text("100000000\n" if group == limited else "max\n")
        (folder / used).write_text("70000000\n")
        page_cache = f"{prefix}inactive_file 5000000\n{prefix}active_file 15000000\n"
        (folder / "memory.stat").write_text(f"anon 50000000\n{page_cache}")
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(_memory, "_GROUPS", tmp_path)
    _memory.require_memory(49e6, "This", "ask for less")
    with pytest.raises(MemoryError, match=r"50\.0 MB is available"):
        _memory.require_memory(51e6, "This", "ask for less")
