"""Missing values in a file's matrix: where they are, and whether to refuse or drop them."""

from collections.abc import Sequence
from typing import TypeVar

from sparsecert.cli.files._matrix import FileMatrix
from sparsecert.inputs._arrays import Nonfinite, find_nonfinite
from sparsecert.messages._wording import counted, listing

Data = TypeVar("Data", bound=FileMatrix)

MISSING_RULES = ("error", "drop_rows", "drop_columns", "mean", "median", "pairwise")


def _describe(data: FileMatrix, found: Nonfinite) -> str:
    """Say which columns hold such entries, and where in the file the first one is."""
    across, down = ("column", "row") if data.transposed else ("row", "column")
    names = [data.names[j] if data.names else data.columns[j] for j in found.columns]
    return f"{down} {listing(names, 10)}, first in {across} {data.rows[found.first[0]]}"


def find_missing(data: FileMatrix, remedy: str | None) -> Nonfinite | None:
    """Return where values are missing. Refuse infinity, and them too if there is a ``remedy``."""
    found = find_nonfinite(data.values)
    if infinite := found.get("infinity"):
        raise ValueError(f"{data.path}: infinity in {_describe(data, infinite)}; correct it.")
    if (gaps := found.get("NaN")) and remedy:
        count = counted(gaps.n_entries, "missing value")
        raise ValueError(f"{data.path}: {count} (NaN) in {_describe(data, gaps)}; {remedy}.")
    return gaps


def settle_missing(data: Data, rule: str, rules: Sequence[str] = (), least: int = 2) -> Data:
    """Refuse or drop the missing values of samples by variables, as one of ``rules`` says.

    Under a rule that is the library's they stay, with a note. At ``least`` so many samples remain.
    """
    rules = rules or (MISSING_RULES[:-1] if data.reading.predictors else MISSING_RULES)
    remedies = ", ".join(other.replace("_", "-") for other in rules if other != "error")
    remedy = "pass --missing " + " or ".join(remedies.rsplit(", ", 1))
    gaps = find_missing(data, remedy if rule == "error" else None)
    if gaps is None:
        return data
    where, count = _describe(data, gaps), counted(gaps.n_entries, "missing value")
    if rule in ("drop_rows", "drop_columns"):
        variables = rule == "drop_columns"
        lost = (gaps if variables else find_nonfinite(data.values.T)["NaN"]).columns
        noun, size = ("variable", len(data.columns)) if variables else ("sample", len(data.rows))
        if size - len(lost) < (1 if variables else least):
            fault = f"only {size - len(lost)} of the {noun}s are complete"
            raise ValueError(f"{data.path}: {fault}; choose another rule for --missing.")
        data = data.without(lost, "missing values", variables=variables)
        return data.noting(f"dropped {counted(len(lost), noun)} with missing values ({where}).")
    if rule == "pairwise":
        return data.noting(f"took each covariance from the complete pairs, for {count} ({where}).")
    return data.noting(f"filled {count} with the {rule} ({where}).")
