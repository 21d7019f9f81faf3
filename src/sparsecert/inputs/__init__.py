"""The arrays, tables, names and numbers that users pass, and the checks on them."""
