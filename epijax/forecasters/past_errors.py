"""Turn a simple rule's past errors into sample paths."""

import numpy as np
from jaxtyping import Float

PATHS = 1000

ENOUGH = 9
"""The next error exceeds all of n earlier ones once in n + 1 times, so a 90% interval needs this many."""

type Paths = Float[np.ndarray, "horizon path"]
type ByOrigin = Float[np.ndarray, "origin horizon"]

_POWER = 0.25


def changes(values: Float[np.ndarray, " step"]) -> Float[np.ndarray, " change"]:
    """From each value to the next. Across a gap of k steps, a random walk goes the root of k as far."""
    known = np.flatnonzero(np.isfinite(values))
    return np.diff(values[known]) / np.sqrt(np.diff(known))


def walk(last: float, past: Float[np.ndarray, " change"], horizon: int, rng: np.random.Generator) -> Paths:
    """At each step add a `past` change or its negative, put the median back on `last`, and cut off at 0."""
    both = np.sort(np.concatenate([past, -past]))
    # Evenly spaced quantiles, shuffled, leave far less to chance than independent draws.
    moves = np.interp((np.arange(PATHS) + 0.5) / PATHS, np.linspace(0, 1, len(both)), both)
    paths, now, middle = np.empty((horizon, PATHS)), np.full(PATHS, last), (PATHS - 1) // 2
    for step in range(horizon):
        now = now + rng.permutation(moves)
        paths[step] = now = np.maximum(now - np.partition(now, middle)[middle] + last, 0)
    return paths


def errors_of(predicted: ByOrigin, observed: ByOrigin) -> ByOrigin:
    """On a scale on which errors made at one level of an epidemic can stand for those at another."""
    return observed**_POWER - predicted**_POWER


def replay(centre: Float[np.ndarray, " horizon"], errors: ByOrigin, rng: np.random.Generator) -> Paths:
    """Each path repeats one past origin's errors, or their negatives, so that its steps hang together."""
    errors = _completed(rng.permutation(errors[np.isfinite(errors).any(axis=1)]))
    # Two paths have no error, which makes `centre` the median.
    half = np.vstack([np.zeros(len(centre)), errors[np.arange(PATHS // 2 - 1) % len(errors)]])
    moved = np.maximum(centre**_POWER + np.vstack([half, -half]), 0) ** (1 / _POWER)
    moved[[0, len(half)]] = centre
    return rng.permutation(moved).T


def _completed(errors: ByOrigin) -> ByOrigin:
    """An unknown error is the previous row's. A horizon with too few takes an earlier one's, scaled up."""
    count = np.isfinite(errors).sum(axis=0)
    usable, steps = count >= min(ENOUGH, count.max()), np.arange(len(count))
    source = np.maximum.accumulate(np.where(usable, steps, usable.argmax()))
    errors = errors[:, source] * np.sqrt((steps + 1) / (source + 1))
    return carried(np.vstack([errors, errors]))[len(errors) :]


def carried(values: Float[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
    """Each NaN replaced by the last value above it, if there is one."""
    rows = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)
