"""The search's compiled code."""
