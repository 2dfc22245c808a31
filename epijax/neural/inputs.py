"""What a network is told when it is built, and what it is given when it is called."""

from dataclasses import dataclass
from typing import NamedTuple

from jaxtyping import Array, Bool, Float


class Variable(NamedTuple):
    """A column of inputs: a number near 0, or with `categories`, a code from 0 up."""

    name: str
    categories: int = 0


@dataclass(frozen=True)
class Shape:
    """A network is built as `Net(shape, rngs=rngs)`, and maps `Inputs` to `[batch, horizon, outputs]`."""

    window: int
    horizon: int
    outputs: int
    past: tuple[Variable, ...]
    """The first is the series itself."""
    future: tuple[Variable, ...]
    static: tuple[Variable, ...]


class Inputs(NamedTuple):
    """A batch of windows. What is missing is 0."""

    past: Float[Array, "batch window past"]
    missing: Bool[Array, "batch window past"]
    future: Float[Array, "batch horizon future"]
    static: Float[Array, "batch static"]
