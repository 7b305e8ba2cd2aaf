"""Dask frames and arrays."""

from slopewise.table.sources.partitioned.table import PartitionedTable

__all__ = ["PartitionedTable"]
