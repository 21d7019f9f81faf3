"""Sparse PCA, best subsets and sparse recovery, with certificates of how good the answer is.

The public interface is the names in ``__all__`` and the modules ``compat``, ``datasets`` and
``plot``. The subpackages are private.
"""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so a command pays only for the libraries it needs.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("compat", "datasets", "plot")]
