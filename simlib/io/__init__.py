"""Read, check, filter and write count tables and metadata."""

from simlib.io.validate import as_counts

__all__ = ["as_counts"]
