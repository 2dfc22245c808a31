"""Over which dates the data determine a random walk, and what it is confounded with."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import scipy.linalg
from jaxtyping import Float

from epijax.inference.identifiability.findings import CurveVerdict
from epijax.inference.identifiability.fisher import WIDEST, Fisher
from epijax.inference.identifiability.landscape import Landscape, Spot
from epijax.inference.identifiability.parameters import Parameters
from epijax.inference.identifiability.profiles import NARROW

_EXPLAINS = 0.7
_LOOSE_WALK = 0.5
"""Each step is given at least this sd, so that a stiff walk does not pass for information."""


def curve_verdicts(
    landscape: Landscape,
    anchor: Spot,
    fisher: Fisher,
    parameters: Parameters,
    verdicts: Mapping[str, str],
    time_zero: pd.Timestamp,
) -> list[CurveVerdict]:
    """From the Fisher information. A knot is determined if it is known within a factor of two either way."""
    density = parameters.density
    if not density.knots:
        return []
    origin, errors = int(landscape.data.origin), _errors(landscape, anchor, fisher, parameters)
    timeline, used = density.timeline, np.any([reports.used for reports in landscape.data.reports], axis=0)
    reported = landscape.data.edges[1:][used]
    found = []
    for name in density.knots:
        walk = density.model.walks[name]
        days = np.clip(walk.every * np.arange(walk.steps(origin) + 1), 1, origin)
        dates, own = time_zero + pd.to_timedelta(days, "D"), errors[name][: len(days)]
        others = [
            key for key in errors if key not in (name, f"{name}_start") and verdicts.get(key) != "identified"
        ]
        confounded, left = _confounders(own, {key: errors[key] for key in others})
        # Across a gap the data fix the curve's average, which must not pass for its values.
        seen = (np.abs(days[:, None] - reported) < max(walk.every, timeline.step_days)).any(axis=1)
        found.append(CurveVerdict(name, _spans(own, seen, dates), confounded, _spans(left, seen, dates)))
    return found


def _confounders(own: np.ndarray, others: dict[str, np.ndarray]) -> tuple[tuple[str, ...], np.ndarray]:
    """Those that each explain much of what is left of a typical knot's error, and the errors given them."""

    def given(names: list[str]) -> np.ndarray:
        known = scipy.linalg.orth(np.vstack([0 * own[:1], *(others[name] for name in names)]).T)
        return own - own @ known @ known.T

    def typical(names: list[str]) -> float:
        return np.median(np.linalg.norm(given(names), axis=1))

    found: list[str] = []
    while options := [[*found, name] for name in others if name not in found]:
        if not typical(best := min(options, key=typical)) < _EXPLAINS * typical(found):
            break
        found = best
    return tuple(found), given(found)


def _errors(
    landscape: Landscape, anchor: Spot, fisher: Fisher, parameters: Parameters
) -> dict[str, Float[np.ndarray, "row column"]]:
    """Each log knot and each named parameter as a combination of independent standard normal errors."""
    density, free = parameters.density, len(landscape.named)
    root = landscape.root(replace(anchor, walk_scales=np.maximum(anchor.walk_scales, _LOOSE_WALK)))
    n = len(root) - free
    root[n:, n:] = np.linalg.qr(np.vstack([root[n:, n:], np.diag(fisher.stretch) / WIDEST]), mode="r")
    errors = scipy.linalg.solve_triangular(root, np.eye(len(root)), check_finite=False)
    named = fisher.stretch[:, None] * errors[n:]

    def log_start(walk: str, vectors: np.ndarray) -> np.ndarray:
        return parameters.at_start(vectors)[walk][:, 0]

    found = {quantity.name: row[None] for quantity, row in zip(fisher.quantities, named, strict=True)}
    for walk, where in density.knots.items():
        offsets = errors[where.start - len(density.names) : where.stop - len(density.names)]
        found[walk] = fisher.slope(partial(log_start, walk)) @ named + np.pad(offsets, ((1, 0), (0, 0)))
    return found


def _spans(
    errors: Float[np.ndarray, "knot column"], seen: np.ndarray, dates: pd.DatetimeIndex
) -> tuple[tuple[str, str], ...]:
    """Runs of two determined knots or more."""
    determined = seen & (2 * 1.96 * np.linalg.norm(errors, axis=1) <= NARROW)
    edges = np.flatnonzero(np.diff(determined, prepend=False, append=False)).reshape(-1, 2)
    return tuple(
        (f"{dates[first]:%Y-%m-%d}", f"{dates[end - 1]:%Y-%m-%d}") for first, end in edges if end - first > 1
    )
