"""What an Arrow column's type says of its text."""

import pyarrow as pa

from fedfit_common.ordering import Places

from .cells import written


def is_string(kind: pa.DataType) -> bool:
    tests = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
    return any(test(kind) for test in tests)


def has_order(field: pa.Field) -> bool:
    """A Polars Categorical, unlike its Enum, lists its values as they happened to come."""
    is_unordered = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    return pa.types.is_dictionary(field.type) and not is_unordered


def places_of(categories: pa.Array) -> Places:
    levels = written(categories)[0].to_pylist()
    return {level: place for place, level in enumerate(levels) if level is not None}
