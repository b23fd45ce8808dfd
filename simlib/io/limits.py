"""How large an input may be."""

from simlib.errors import InputError

MAX_CELLS = 250_000_000
MAX_IDS = 2_000_000
# A sample's total then fits in int64, however many taxa it has.
MAX_COUNT = 10**12
MAX_BYTES = 1_000_000_000
MAX_DISTINCT = 20_000_000


def check_shape(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS or max(rows, columns) > MAX_IDS:
        raise InputError(
            f"The table has at least {rows:,} by {columns:,} cells. The limits are {MAX_CELLS:,} "
            f"cells and {MAX_IDS:,} rows or columns. Remove rare taxa or take fewer samples."
        )


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"The file holds more than the limit of {MAX_BYTES:,} bytes when unpacked. "
            "Remove rare taxa or take fewer samples."
        )


def check_distinct(values: int) -> None:
    if values > MAX_DISTINCT:
        raise InputError(
            f"The table has more than the limit of {MAX_DISTINCT:,} different values. "
            "Give read counts, or fewer rows."
        )
