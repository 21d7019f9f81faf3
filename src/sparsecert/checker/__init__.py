"""Proving a certificate again from the raw data, with no code of the solvers. Private."""

from sparsecert.checker._components import verify_component
from sparsecert.checker._judge import Verification
from sparsecert.checker._models import verify
from sparsecert.checker._subsets import verify_subset

__all__ = ["Verification", "verify", "verify_component", "verify_subset"]
