"""What a model records about its training data: enough to recognise them, and none of them."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsecert.inputs._arrays import as_matrix, column_names, is_dask, is_sparse, is_table

# Tuning: the entries that are hashed at a time.
_STRIP_ENTRIES = 2**15


class Training(NamedTuple):
    """The number of samples and :func:`hash_values` of them; None where they are not known.

    A command adds how it read the file, and the rows and columns that it set aside.
    """

    n_samples: int | None = None
    values_hash: str | None = None
    reading: Mapping[str, Any] | None = None
    set_aside: Sequence[Mapping[str, Any]] = ()


def describe_training(
    X: Any, y: Any = None, weights: Any = None, *, precomputed: bool = False
) -> Training:
    """Return the record of a fit to samples, or to a ``precomputed`` covariance."""
    digest, n_rows = hashlib.sha256(), []
    for part in (X, y, weights):
        if part is not None:
            numbers = _as_numbers(part)
            n_rows.append(numbers.shape[0])
            digest.update(np.array(numbers.shape, "<u8").tobytes())
            digest.update(_column_sums(numbers).astype("<u8").tobytes())
        digest.update(b";")
    return Training(None if precomputed else int(n_rows[0]), digest.hexdigest())


def hash_values(X: Any, y: Any = None, weights: Any = None) -> str:
    """Hash the values in one pass, whatever their dtype, container, layout or chunks.

    Names do not count, and a factor counts by which rows share a level. The hash tells data apart
    that differ by accident; it is no signature.
    """
    return str(describe_training(X, y, weights).values_hash)


def _as_numbers(part: Any) -> Any:
    """Return a matrix in which each factor's levels are numbered in order of appearance."""
    import pandas as pd

    if np.ma.isMaskedArray(part):
        part = np.ma.filled(part.astype(np.float64), np.nan)
    if not hasattr(part, "shape") or len(part.shape) == 1:
        part = pd.DataFrame(part if isinstance(part, pd.Series) else np.asarray(part))
    elif is_table(part) and not is_dask(part) and not isinstance(part, pd.DataFrame):
        part = pd.DataFrame({name: np.asarray(part[name]) for name in column_names(part) or ()})
    elif isinstance(part, np.ndarray) and part.dtype.kind in "OUS":
        part = pd.DataFrame(part)
    if isinstance(part, pd.DataFrame) and any(t.kind not in "iuf" for t in set(part.dtypes)):
        columns = (column for _, column in part.infer_objects().items())
        coded = [c if c.dtype.kind in "iuf" else pd.Series(c.factorize()[0]) for c in columns]
        return np.column_stack([c.to_numpy(np.float64, na_value=np.nan) for c in coded])
    return as_matrix(part, "X")


def _column_sums(values: Any, first_row: int = 0) -> np.ndarray:
    """Return Σ_i weight(i)·bits(x_ij) modulo 2⁶⁴. A zero adds nothing, and blocks of rows add."""
    n, p = values.shape
    sums = np.zeros(p, np.uint64)
    if is_dask(values):
        import dask

        tops, lefts = (np.cumsum([0, *sizes]).tolist() for sizes in values.chunks)
        blocks = dict(np.ndenumerate(values.to_delayed()))
        tasks = [dask.delayed(_column_sums)(block, tops[i]) for (i, _), block in blocks.items()]
        for (_, j), part in zip(blocks, dask.compute(*tasks), strict=True):
            sums[lefts[j] : lefts[j + 1]] += part
    elif is_sparse(values):
        rows = values.tocsr()
        step = math.ceil(32 * _STRIP_ENTRIES * n / max(1, rows.nnz)) or 1
        for top in range(0, n, step):
            entries = rows[top : top + step].tocoo()
            entries.sum_duplicates()
            weights = _row_weights(first_row + top + entries.row.astype(np.uint64))
            np.add.at(sums, entries.col, weights * _bits(entries.data))
    else:  # Read memory in its own order.
        height = _STRIP_ENTRIES if values.flags.f_contiguous else math.ceil(_STRIP_ENTRIES / p)
        width = math.ceil(_STRIP_ENTRIES / max(1, min(n, height)))
        for top in range(0, n, height):
            weights = _row_weights(first_row + np.arange(top, min(n, top + height), dtype="u8"))
            for left in range(0, p, width):
                tile = _bits(values[top : top + height, left : left + width])
                sums[left : left + width] += np.einsum("i,ij->j", weights, tile)
    return sums


def _bits(values: np.ndarray) -> np.ndarray:
    """Return the bits of each number as a double, with one pattern for ±0 and one for NaN."""
    doubles = np.add(np.asarray(values), 0.0, dtype=np.float64)
    doubles[np.isnan(doubles)] = np.nan
    bits = doubles.view(np.uint64)
    bits ^= bits >> 37  # Small integers differ only in high bits, which a product would lose.
    return bits


def _row_weights(rows: np.ndarray) -> np.ndarray:
    """Return an odd pseudorandom number for each row, by SplitMix64's multipliers."""
    mixed = (rows + 1) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> 30) * np.uint64(0xBF58476D1CE4E5B9) | 1
