"""Small linear algebra in more than double precision, where LAPACK has none.

``WIDE`` has 64 bits of mantissa on x86-64 and 113 on Arm Linux. Where it has only 53, as on
Windows, the soak still runs, but cannot see faults of the size of a rounding error.
"""

import itertools

import numpy as np

WIDE = np.longdouble


def widen(array):
    array = np.asarray(array)
    return array.astype(np.result_type(array.dtype, WIDE))


def subsets(candidates, k, include=()):
    """Return every sorted k-subset of ``candidates`` that holds ``include``, one a row."""
    chosen = [s for s in itertools.combinations(candidates, k) if set(include) <= set(s)]
    return np.array(chosen, dtype=np.intp).reshape(len(chosen), k)


def covariance(X, center=True, scale=False):
    X = widen(X)
    for _ in range(2 * center):
        X = X - X.mean(axis=0)
    G = X.conj().T @ X / (len(X) - 1)
    roots = np.sqrt(G.diagonal().real) if scale else np.ones(len(G))
    return G / np.outer(roots, roots)


def top_eigenvalues(M, supports):
    """Return the largest eigenvalue of M on each support, as a wide Rayleigh quotient.

    The vector comes from double precision. Its error enters squared, and never raises the result.
    """
    blocks = widen(M)[supports[:, :, None], supports[:, None, :]]
    rough = blocks / (np.abs(blocks).max(axis=(1, 2), keepdims=True) + np.finfo(WIDE).tiny)
    vectors = widen(np.linalg.eigh(rough.astype(complex if M.dtype.kind == "c" else float))[1])
    v = vectors[:, :, -1]
    return np.einsum("si,sij,sj->s", v.conj(), blocks, v).real / (np.abs(v) ** 2).sum(axis=1)


def residuals(X, Y, supports, dependent=1e-17):
    """Return the least squared norm of Y − X[:, S] B for each support S, by Gram and Schmidt.

    A column adds nothing if less than ``dependent`` of its norm is new.
    """
    X, Y = widen(X), widen(Y).reshape(len(X), -1)
    left = np.repeat(Y[None], len(supports), axis=0)
    basis = []
    for columns in supports.T:
        q = X.T[columns]
        size = np.linalg.norm(q, axis=1)
        for earlier in 2 * basis:
            q = q - earlier * (earlier.conj() * q).sum(axis=1, keepdims=True)
        new = np.linalg.norm(q, axis=1)
        q = q / np.where(new > dependent * size, new, np.inf)[:, None]
        basis.append(q)
        left = left - q[:, :, None] * np.einsum("sn,snt->st", q.conj(), left)[:, None, :]
    return (np.abs(left) ** 2).sum(axis=(1, 2))


def deflated(G, loadings, deflation):
    """Return what a component leaves of G, by "projection" or by "schur"."""
    G, u = widen(G), widen(loadings)
    image = G @ u
    if deflation == "schur":
        return G - np.outer(image / (u @ image), image)
    return G - np.outer(u, image) - np.outer(image, u) + (u @ image) * np.outer(u, u)


def pairwise_covariance(X, center=True, scale=False):
    """Return each covariance from the rows where both of its columns are not NaN."""
    G = np.empty((X.shape[1],) * 2, WIDE)
    for i, j in itertools.product(range(len(G)), repeat=2):
        pair = X[:, [i, j]]
        G[i, j] = covariance(pair[~np.isnan(pair).any(axis=1)], center)[0, 1]
    roots = np.sqrt(G.diagonal()) if scale else np.ones(len(G))
    return G / np.outer(roots, roots)
