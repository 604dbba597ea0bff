"""Index ranges, which divide the rows or columns of a matrix among tasks."""


def split_range(length: int, indices: range) -> list[range]:
    """Return consecutive subranges that cover a range.

    Args:
        length: The length of each subrange. The last one may be shorter.
        indices: The range to split.
    """
    return [indices[start : start + length] for start in range(0, len(indices), length)]


def convert_range_to_slice(indices: range) -> slice:
    """Return a range as a slice, with which NumPy returns a view and not a copy.

    Args:
        indices: A range with step 1.
    """
    return slice(indices.start, indices.stop)
