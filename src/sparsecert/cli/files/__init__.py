"""Reading the tables and arrays that users have, as they saved them.

``_load`` picks a reader and finishes its result. Text and sheets pass through ``_layout``, which
finds the header, ``_rows``, which finds the samples, and ``_columns``, which finds the variables.
"""

from sparsecert.cli.files._load import load
from sparsecert.cli.files._missing import (
    MISSING_RULES,
    find_missing,
    refuse_missing_codes,
    settle_missing,
)
from sparsecert.cli.files._names import distinct, find_variables
from sparsecert.cli.files._table import FileMatrix, Reading, require

__all__ = [
    "MISSING_RULES",
    "FileMatrix",
    "Reading",
    "distinct",
    "find_missing",
    "find_variables",
    "load",
    "refuse_missing_codes",
    "require",
    "settle_missing",
]
