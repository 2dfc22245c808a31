"""What reading has to say short of an error: a warning where input was left out, and how it was taken."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

log = logging.getLogger("epijax.read")
"""With no handler of the user's, Python prints the warnings to standard error."""


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def collected() -> Iterator[list[logging.LogRecord]]:
    """Gather all notes in place of printing the warnings."""
    handler, level = BufferingHandler(capacity=1_000_000), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
