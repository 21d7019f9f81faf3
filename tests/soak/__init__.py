"""Seeded awkward problems for every solver, checked against enumeration in higher precision.

Each module here, but ``exact``, holds one area's checks: functions ``check_...(rng)`` that draw one
problem and assert what was claimed of it. ``make soak`` runs many, and the suite runs a few.
"""

import importlib
import pkgutil
import warnings
import zlib

import numpy as np


def all_checks():
    """Return every check, by a name such as ``search.check_largest``."""
    return {
        f"{found.name}.{name}": check
        for found in pkgutil.iter_modules(__path__)
        if found.name[0] != "_"
        for name, check in vars(importlib.import_module(f"{__name__}.{found.name}")).items()
        if name.startswith("check_") and check.__module__ == f"{__name__}.{found.name}"
    }


def run_case(name, check, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Awkward problems and early stops warn by design.
        check(np.random.default_rng([seed, zlib.crc32(name.encode())]))
