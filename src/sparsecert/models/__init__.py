"""Fitted models: their common options, their files, and their outputs on new data."""
