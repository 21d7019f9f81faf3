"""Filling the cache of compiled kernels, by a small call of each method on each type of data."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

import sparsecert as sc
from sparsecert.messages._progress import progress_bar
from sparsecert.runtime._jit import always_compiled, can_cache

_Job = tuple[str, Callable[[], object]]  # What the progress bar says, and the call.
_call = functools.partial


def compile(progress: bool = False) -> None:
    """Compile every method now, and keep the code in the cache on disk.

    No program needs this: small calls start in the interpreter, and larger ones compile what they
    use. Call it while building a container image, or once on each kind of processor in a cluster,
    so that no later job waits. It takes a few minutes, and seconds once the cache is full.

    Parameters
    ----------
    progress : bool, default False
        Whether to show a progress bar on standard error.

    Returns
    -------
    None

    Raises
    ------
    OSError
        If no cache folder is writable, so that the work would be lost.
    """
    if not can_cache():
        raise OSError("No folder for compiled code is writable; name one in NUMBA_CACHE_DIR.")
    rng = np.random.default_rng(0)
    jobs = [*_components(rng), *_subsets(rng), *_pursuits(rng)]
    bar = progress_bar(progress, "Compiling", len(jobs))
    with always_compiled(), warnings.catch_warnings(action="ignore"), bar as show:
        for done, (name, job) in enumerate(jobs):
            show(done, name)
            job()


def _normal(rng: np.random.Generator, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    real, imaginary = rng.standard_normal((2, *shape))
    is_complex = np.issubdtype(dtype, np.complexfloating)
    return (real + 1j * imaginary if is_complex else real).astype(dtype)


def _components(rng: np.random.Generator) -> Iterator[_Job]:
    """Noise has no easy answer, so each search reaches all its bounds."""
    X, wide = rng.standard_normal((60, 40)), rng.standard_normal((300, 5000))
    yield "components", _call(sc.sparse_pca, X, 5)
    yield "components", _call(sc.sparse_pca, wide[:30, :300], 60, time_limit=3)
    counts = sparse.csr_array(wide * (wide > 2))
    for data in wide, wide.astype(np.float32), counts, counts.astype(np.float32):
        model = sc.SparsePCA(2, 3, time_limit=1, memory_limit="100MB")
        yield "components of wide data", _call(model.fit, data)
    regression = _call(sc.sparse_pca, objective="regression", node_limit=20_000)
    yield "the regression objective", _call(regression, X, 4)
    yield "the regression objective", _call(regression, rng.standard_normal((400, 140)), 8)
    for dtype in np.float64, np.float32, np.complex128:
        A = _normal(rng, (20, 40), dtype)
        G = A.conj().T @ A + np.tri(40, dtype=A.dtype) * 1e-13  # Symmetric but for rounding.
        yield "guarantees", _call(sc.sparse_eigenvalue, G, 4)
        yield "guarantees", _call(sc.rip_constant, A, 4)
    yield "the checker", _call(sc.verify_component, X, 3, 10.0)


def _subsets(rng: np.random.Generator) -> Iterator[_Job]:
    for dtype in np.float64, np.complex128:
        X, y = _normal(rng, (60, 300), dtype), _normal(rng, (60,), dtype)
        yield "best subsets", _call(sc.best_subset, X[:, :12], y, 4)
        yield "best subsets with a ridge", _call(sc.best_subset, X, y, 8, ridge=50, time_limit=1)
    X, counts = rng.standard_normal((60, 12)), rng.poisson(1.0, 60)
    for family, y in ("binomial", counts > 0), ("poisson", counts):
        yield f"{family} subsets", _call(sc.best_subset, X, y, "aic", family=family)
        yield f"{family} subsets", _call(sc.best_subset, X, y, 4, family=family, ridge=1.0)


def _pursuits(rng: np.random.Generator) -> Iterator[_Job]:
    dtypes = np.float64, np.float32, np.complex128, np.complex64
    for dtype, k in itertools.product(dtypes, (4, None)):
        A, Y = _normal(rng, (32, 64), dtype), _normal(rng, (32, 2000), dtype)
        name, few = f"pursuits in {np.dtype(dtype)}", Y[:, :4]
        for signals in Y[:, 0], few, Y:
            yield name, _call(sc.omp, A, signals, k)
            yield name, _call(sc.omp, sc.Dictionary(A), signals, k)
        G, products = A.conj().T @ A, A.conj().T @ few
        yield name, _call(sc.compat.orthogonal_mp_gram, G, products, n_nonzero_coefs=k)
        yield name, _call(sc.omp, A, few, k, observed=few.real < 1)
        yield name, _call(sc.omp, A, few, k, blocks=np.arange(64) // 2)
        for matrix in A, sparse.csc_array(A):
            yield name, _call(sc.omp, matrix, few, k, positive=A.dtype.kind == "f")
            yield name, _call(sc.simultaneous_omp, matrix, Y, k, groups=np.arange(2000) // 4)
        yield name, _call(sc.learn_dictionary, Y, 40, k, max_residual=4, max_iter=2, random_state=0)
