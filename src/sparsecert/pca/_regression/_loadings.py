"""The estimate of the spike from a support's regression coefficients."""

import numpy as np

from sparsecert.inputs._checks import EPS
from sparsecert.pca._regression._gain import Regressions
from sparsecert.search import fix_sign

_LEAST_SHARE = 0.9  # Tuning: of the support's top variance. The certificate is not on loadings.


def estimate_loadings(block: np.ndarray, ridge: float, regressions: Regressions) -> np.ndarray:
    """Return the top left singular vector of B, whose column j holds the regression of variable j.

    If the block is σ²(I + θuuᵀ) and B_jj is residual j's variance over σ², less 1, then B is u
    times a row vector. A ridge only adds to σ², on both sides of that ratio.

    Far from that model the singular vector can be the direction of least variance. Where it keeps
    too little, the result is the block's top eigenvector instead. That is also the top eigenvector
    of the unboxed B with each column divided by its residual variance, whatever σ² is.
    """
    k = len(block)
    eigenvalues, vectors = np.linalg.eigh(block)
    noise = max(eigenvalues[:-1].mean(), 0.0)  # The maximum-likelihood σ² under one spike.
    if noise + ridge > np.sqrt(EPS) * abs(eigenvalues[-1]):
        B = regressions.coef.T.copy()
        B.flat[:: k + 1] = np.maximum(np.diag(block) - regressions.gains - noise, 0)
        B.flat[:: k + 1] /= noise + ridge
        estimate = np.linalg.svd(B)[0][:, 0]
        if estimate @ block @ estimate >= _LEAST_SHARE * eigenvalues[-1]:
            return fix_sign(estimate)
    return fix_sign(vectors[:, -1])
