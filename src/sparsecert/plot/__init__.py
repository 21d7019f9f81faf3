"""Matplotlib figures of results. Each function draws on ``ax``, or on new axes, and returns them.

Matplotlib is the extra ``plot``. Names are always drawn as plain text.
"""

from sparsecert.plot._components import biplot, loadings
from sparsecert.plot._search import bounds, path

__all__ = ["biplot", "bounds", "loadings", "path"]
