"""Let many fits to data of similar length share their compiled code."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import ceil, log2

_SHARED = ContextVar("shared_shapes", default=False)
_FEWEST_DAYS = 112


@contextmanager
def shared_shapes() -> Iterator[None]:
    """Inside, `padded` rounds up. A lone fit is quicker without, and a run of them far quicker with."""
    token = _SHARED.set(True)
    try:
        yield
    finally:
        _SHARED.reset(token)


def padded(steps: int, step_days: int) -> int:
    """16, 32, 48, 64, 96, 128, 192, ... weeks. It depends on no other fit, so neither does a forecast.

    >>> with shared_shapes():
    ...     [padded(weeks, 7) for weeks in (5, 17, 33, 64, 65)]
    [16, 32, 48, 64, 96]
    """
    if not _SHARED.get():
        return steps
    least = ceil(_FEWEST_DAYS / step_days)
    doubled = least * 2 ** max(ceil(log2(steps / least)), 0)
    return 3 * doubled // 4 if doubled > 2 * least and 4 * steps <= 3 * doubled else doubled
