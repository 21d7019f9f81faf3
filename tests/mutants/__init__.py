"""Unsound edits that the suite must catch: one for each pruning rule and rounding allowance.

Each module here lists the ``MUTANTS`` of one area. ``make mutants`` plants them one at a time.
"""

import importlib
import pkgutil
from typing import NamedTuple


class Mutant(NamedTuple):
    """With ``new`` for ``old`` in ``file``, under src/sparsecert, one of ``tests`` must fail."""

    name: str
    file: str
    old: str
    new: str
    tests: str  # Arguments for pytest, as typed in a shell.


def by_area():
    areas = [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]
    return {area: importlib.import_module(f"{__name__}.{area}").MUTANTS for area in areas}
