"""The manual's code runs, and its reference covers the public names."""

import re
from pathlib import Path

import pytest

import sparsecert as sc
from tests.released.record import manual_programs

ROOT = Path(__file__).parent.parent
PROGRAMS = manual_programs(ROOT)


@pytest.mark.parametrize("page", PROGRAMS)
def test_the_code_of_a_page_runs(page, run_program):
    run_program(PROGRAMS[page], page)


def test_the_reference_lists_exactly_the_public_names():
    listed = re.findall(
        r"^::: sparsecert\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE
    )
    assert sorted(listed) == sorted([*sc.__all__, "compat", "datasets", "plot"])
