"""Restricted isometry constants, coherence, and the recovery theorems built on them."""
