"""Proving a certificate again from the raw data, with no code of the solvers. Private."""
