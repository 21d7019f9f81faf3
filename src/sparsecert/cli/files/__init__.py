"""Reading the tables and arrays that users have, as they saved them."""

from sparsecert.cli.files._formats import read
from sparsecert.cli.files._matrix import FileMatrix, find_variables, load, refuse_missing_codes
from sparsecert.cli.files._missing import MISSING_RULES, find_missing, settle_missing
from sparsecert.cli.files._names import distinct
from sparsecert.cli.files._table import Reading, require

__all__ = [
    "MISSING_RULES",
    "FileMatrix",
    "Reading",
    "distinct",
    "find_missing",
    "find_variables",
    "load",
    "read",
    "refuse_missing_codes",
    "require",
    "settle_missing",
]
