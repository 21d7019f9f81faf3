"""Errors, warnings, lists and progress, as users read them."""
