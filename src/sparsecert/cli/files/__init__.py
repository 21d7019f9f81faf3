"""Reading the tables and arrays that users have, as they saved them.

``_load`` picks a reader and finishes its result. Text and sheets pass through ``_layout``, which
finds the header, ``_rows``, which finds the samples, and ``_columns``, which finds the variables.
"""
