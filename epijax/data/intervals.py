"""The chance of a suppressed cell, as a short sum over the counts that it may hide."""

from math import ceil, log2
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

MOST_TERMS = 128


class Terms(NamedTuple):
    """P(cell) is the sum of `weights` times P(`counts`), or 1 less that sum where it is `open` above.

    An exact report is one term of weight 1.
    """

    counts: Float[np.ndarray, "report term"]
    weights: Float[np.ndarray, "report term"]
    open: Bool[np.ndarray, " report"]
    low: Float[np.ndarray, " report"]
    high: Float[np.ndarray, " report"]

    @classmethod
    def of(cls, low: np.ndarray, high: np.ndarray, size: int) -> "Terms":
        """An interval of more than `size` counts is summed in blocks, each by its middle."""
        first, width = _summed(low, high)
        used = np.clip(width, 1, size)[:, None]
        block, index = width[:, None] / used, np.minimum(np.arange(size), used - 1)
        counts = np.maximum(first[:, None] + (index + 0.5) * block - 0.5, 0)
        return cls(counts, block * (np.arange(size) < used), np.isinf(high), low, high)

    def log_chance(self, log_probs: Float[Any, "report term"]) -> Float[Any, " report"]:
        xp = log_probs.__array_namespace__()
        peak = xp.max(log_probs, axis=-1)
        share = xp.sum(self.weights * xp.exp(log_probs - peak[:, None]), axis=-1)
        inside = peak + xp.log(share + 1e-300)
        return xp.where(self.open, xp.log(xp.maximum(-xp.expm1(inside), 1e-12)), inside)


def terms_for(intervals: Float[np.ndarray, "... 2"]) -> int:
    """Enough for the widest, as a power of two so that data sets share compiled code."""
    widest = np.nanmax(_summed(intervals[..., 0], intervals[..., 1])[1], initial=2)
    return min(2 ** ceil(log2(widest)), MOST_TERMS)


def _summed(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first count of the sum, and how many there are."""
    return np.where(np.isinf(high), 0.0, low), np.where(np.isinf(high), low, high - low + 1)
