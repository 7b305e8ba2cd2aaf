"""Dask frames and arrays."""
