"""Division of a table's rows into blocks. This module imports no NumPy."""


def split_into_blocks(row_count: int, block_size: int) -> list[slice]:
    """Return consecutive slices of `block_size` rows that cover `row_count` rows.

    The last slice may be shorter; it never extends past `row_count`.

    Examples
    --------
    >>> split_into_blocks(5, 3)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    return [
        slice(start, min(start + block_size, row_count))
        for start in range(0, row_count, block_size)
    ]
