"""The pairwise covariance: each entry from the samples that have both of its variables."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsecert.covariance.passes._moments import Moments
from sparsecert.covariance.passes._product import rounding_factor, upper_tiles
from sparsecert.covariance.passes._samples import Job, Samples, split
from sparsecert.covariance.passes._terms import TINY
from sparsecert.inputs._arrays import dense, is_sparse
from sparsecert.inputs._checks import EPS


class Pairwise(NamedTuple):
    """The entries, and the fewest samples behind any entry of each row.

    Entry (i, j) is within ``error_root[i] * error_root[j]``. With fewer than two samples it is 0.
    """

    array: np.ndarray
    error_root: np.ndarray
    fewest: np.ndarray


def pairwise(data: Samples, moments: Moments, center: bool, n_threads: int) -> Pairwise:
    """Form the matrix from samples that still have their gaps; ``moments`` are the filled ones'."""
    array, fewest = np.empty((data.size, data.size)), np.full(data.size, np.inf)
    columns = np.arange(data.size)
    places = list(upper_tiles(split(data.size, max(1, data.side // 2))))

    def job(*place: slice) -> Job:
        term = partial(_sums, [moments.shift[part] for part in place])
        return Job(place, tuple(columns[part] for part in place), term, partial(_entries, center))

    def receive(place: tuple[slice, slice], result: tuple[np.ndarray, ...]) -> None:
        tile, *counts = result
        array[place] = (tile + tile.T) / 2 if place[0] == place[1] else tile
        array[place[::-1]] = array[place].T
        for part, count in zip(place, counts, strict=True):
            fewest[part] = np.minimum(fewest[part], count)

    data.run((job(*place) for place in places), len(places), receive, n_threads)
    # The product errs by γ‖yᵢ‖‖yⱼ‖ and each of the two means by as much, and a fourth γ covers the
    # rest. No pair has fewer samples than either of its rows' fewest. TINY covers underflow.
    squares = moments.squares + TINY * moments.nonzero
    error_root = np.sqrt(4 * rounding_factor(data, EPS / 2) * squares / np.maximum(fewest - 1, 1))
    return Pairwise(array, error_root, fewest)


def _sums(shifts: list[np.ndarray], *pieces: Any) -> np.ndarray:
    """Return [Y O]ᵀ[Y′ O′], where O marks the values that are there and Y is zero elsewhere."""
    factors = [piece.tocsr() if is_sparse(piece) else piece for piece in pieces]
    total: Any = 0
    for rows in split(pieces[0].shape[0], max(64, 2 * pieces[0].shape[1])):
        left, right = (
            _with_marks(dense(factor[rows]) - shift)
            for factor, shift in zip(factors, shifts, strict=True)
        )
        total += left.T @ right
    return total


def _with_marks(values: np.ndarray) -> np.ndarray:
    is_gap = np.isnan(values)
    return np.hstack([np.where(is_gap, 0.0, values), ~is_gap])


def _entries(center: bool, sums: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a tile, and the fewest samples behind each of its rows and of its columns."""
    (products, left), (right, counts) = (np.hsplit(half, 2) for half in np.vsplit(sums, 2))
    if center:
        products = products - left / np.maximum(counts, 1) * right
    tile = np.where(counts > 1, products / np.maximum(counts - 1, 1), 0.0)
    return tile, counts.min(axis=1), counts.min(axis=0)
