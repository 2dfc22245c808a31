"""Name rows and tasks in a message."""

import pandas as pd

from epijax.data.hub.tasks import NA


def in_rows(wrong: pd.Series) -> str:
    """` (row 3 and 40 more)`, from a mask whose index counts rows from 0."""
    others = int(wrong.sum()) - 1
    return f" (row {wrong.index[wrong][0] + 1:,}{f' and {others:,} more' if others else ''})"


def described(rows: pd.DataFrame) -> str:
    """The first row, as `horizon 0, location 01`."""
    return ", ".join(f"{name} {str(value)[:60]}" for name, value in rows.iloc[0].items() if value != NA)
