"""Reading the tables and arrays that users have, as they saved them."""

from sparsecert.cli.files._formats import read, require
from sparsecert.cli.files._matrix import (
    MISSING_RULES,
    FileMatrix,
    find_missing,
    find_variables,
    load,
    settle_missing,
)
from sparsecert.cli.files._table import Reading

__all__ = [
    "MISSING_RULES",
    "FileMatrix",
    "Reading",
    "find_missing",
    "find_variables",
    "load",
    "read",
    "require",
    "settle_missing",
]
