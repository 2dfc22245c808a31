"""What scores can be grouped by."""

from collections.abc import Iterable

from epijax.data.names import find

GROUPS = ("model", "region", "horizon", "origin")


def groups_of(names: str | Iterable[str], option: str) -> list[str]:
    """The groups within each model, since a mean over several models would rank none.

    >>> groups_of("model,Region", "--group")
    ['region']
    """
    given = names.split(",") if isinstance(names, str) else names
    return [GROUPS[at] for at in find(given, GROUPS, "grouping", option) if at]
