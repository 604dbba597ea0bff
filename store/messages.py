"""Formatting of the counts and lists that appear in notes, summaries and error messages."""

from collections.abc import Iterable

DEFAULT_MAX_ITEMS = 20


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return a count followed by the phrase that agrees with it, such as "1 row has" or "1,200 rows have".

    Args:
        count: The number, which is written with thousands separators.
        singular: The phrase for a count of 1.
        plural: The phrase for any other count. The default is `singular` with a final "s".
    """
    if count == 1:
        return f"1 {singular}"
    return f"{count:,} {plural or singular + 's'}"


def format_truncated_list(items: Iterable[str], max_items: int = DEFAULT_MAX_ITEMS) -> str:
    """Join the first items with commas, and append the number of omitted ones, as in "a, b and 3 more".

    Args:
        items: The items, in the order in which they are listed.
        max_items: The maximum number of listed items.
    """
    items = list(items)
    listed_items = ", ".join(items[:max_items])
    omitted_count = len(items) - max_items
    return f"{listed_items} and {omitted_count:,} more" if omitted_count > 0 else listed_items
