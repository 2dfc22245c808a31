"""The error for anything that the user can put right."""

from numbers import Integral


class InputError(ValueError):
    """A file, option or model is wrong. The message says what was found, what was expected and what to do."""


def require_count(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} is {value!r}; give a whole number from {least} to {most:,}.")
