"""Matplotlib figures of results. Each function draws on ``ax``, or on new axes, and returns them.

Matplotlib is the extra ``plot``. Names are always drawn as plain text.
"""

from sparsecert.plot._atoms import atoms
from sparsecert.plot._components import loadings, score_correlation, scree
from sparsecert.plot._scores import biplot, scores
from sparsecert.plot._search import bounds, path

__all__ = ["atoms", "biplot", "bounds", "loadings", "path", "score_correlation", "scores", "scree"]
