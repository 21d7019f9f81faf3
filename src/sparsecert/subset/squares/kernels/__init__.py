"""The compiled code of the best subset search."""
