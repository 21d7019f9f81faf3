"""Textbook OMP, and a way to put one signal through each form of ours."""

from unittest import mock

import numpy as np
import scipy.optimize

import sparsecert as sc
from sparsecert.pursuit import _omp


def draw(rng, shape, dtype=np.float64):
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def textbook(A, y, k=None, limit=0.0, *, normalize=True, positive=False):
    """Return the support and the coefficients after each step. A 2-D y shares one support."""
    dtype = np.result_type(A, y, np.float64)
    A, y = A.astype(dtype), y.astype(dtype)
    norms = np.linalg.norm(A, axis=0)
    norms[norms == 0] = 1
    unit, support, path, residual = A / norms, [], [], y
    floor = max(limit, 1e-12 * np.linalg.norm(y))
    while len(support) < (k or min(A.shape)) and np.linalg.norm(residual, axis=0).max() > floor:
        h = (unit if normalize else A).conj().T @ residual
        h = h if positive else np.linalg.norm(h.reshape(len(h), -1), axis=1)
        h[support] = 0
        if positive and h.max() < 1e-12:
            break
        support.append(int(h.argmax()))
        x = np.zeros((len(norms), *y.shape[1:]), dtype)
        if positive:
            x[support] = scipy.optimize.nnls(unit[:, support], y)[0]
            support = [j for j in support if x[j] > 0]
        else:
            x[support] = np.linalg.lstsq(unit[:, support], y)[0]
        residual = y - unit @ x
        path.append((x.T / norms).T)
    return support, path


def in_form(small, gram):
    return mock.patch.multiple(_omp, is_small=lambda *_: small, prefers_gram=lambda *_: gram)


def in_gram_form(A, y, *limits, **options):
    with in_form(small=False, gram=True):
        return sc.omp(A, y, *limits, **options)


def in_residual_form(A, y, *limits, **options):
    with in_form(small=False, gram=False):
        return sc.omp(A, y, *limits, **options)


def in_small_form(A, y, *limits, **options):
    with in_form(small="keep_path" not in options, gram=False):
        return sc.omp(A, y, *limits, **options)


def in_a_stack(A, y, *limits, **options):
    n_signals = np.shape(y)[1] if np.ndim(y) == 2 else 1
    return sc.omp(np.broadcast_to(A, (n_signals, *np.shape(A))), y, *limits, **options)


FORMS = [in_gram_form, in_residual_form, in_small_form]


def true_norms(A, y, result):
    return np.linalg.norm(y - A.astype(np.result_type(A, np.float64)) @ result.coef, axis=0)


def assert_textbook(result, A, Y, *limits, tolerance=1e-9, **options):
    for s, y in enumerate(Y.T):
        support, path = textbook(A, y, *limits, **options)
        assert result.support[s, : result.n_selected[s]].tolist() == support
        expected = path[-1] if path else np.zeros(A.shape[1])
        np.testing.assert_allclose(result.coef[:, s], expected, rtol=tolerance)
