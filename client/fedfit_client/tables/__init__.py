"""A site's tables: any source, as an unchanging snapshot that is read in parts of typed columns.

A reader for each format fills a `Store` with raw Arrow columns. A column is decoded when it is first used:
`cells` cleans it, `survey` decides its kind, and `decoded` keeps the result for later reads.
"""

from .opening import frame_table, has_changed, open_table
from .source import Source, is_table, stem
from .table import Part, Table

__all__ = ["Part", "Source", "Table", "frame_table", "has_changed", "is_table", "open_table", "stem"]
