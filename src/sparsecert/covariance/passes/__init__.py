"""The tiled passes over dense, sparse and Dask data."""
