"""Reading the tables and arrays that users have, as they saved them."""

from sparsecert.cli.files._cells import clean_name, is_number
from sparsecert.cli.files._formats import read
from sparsecert.cli.files._matrix import FileMatrix, find_variables, load, refuse_missing_codes
from sparsecert.cli.files._missing import (
    DROPPING_RULES,
    MISSING_RULES,
    find_missing,
    settle_missing,
)
from sparsecert.cli.files._names import distinct
from sparsecert.cli.files._table import Reading, require

__all__ = [
    "DROPPING_RULES",
    "MISSING_RULES",
    "FileMatrix",
    "Reading",
    "clean_name",
    "distinct",
    "find_missing",
    "find_variables",
    "is_number",
    "load",
    "read",
    "refuse_missing_codes",
    "require",
    "settle_missing",
]
