"""Compare models on the tasks that they share.

A `cell` is one model in one group of tasks, such as a region; `task` is the same for all models.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import sparse, special

CONFIDENCE = 0.95
RESAMPLES = 1000
_FEWEST_ORIGINS = 4
_CELLS_AT_ONCE = 4000

type Numbers = Int[np.ndarray, " row"]
type Scores = Float[np.ndarray, " row"]


class Ratios(NamedTuple):
    """By cell: the ratio, its interval, the tasks and origins behind it, and the origins under 1."""

    ratio: np.ndarray
    low: np.ndarray
    high: np.ndarray
    tasks: np.ndarray
    origins: np.ndarray
    origins_ahead: np.ndarray


def ratios(
    cell: Numbers, origin: Numbers, score: Scores, baseline: Scores, *, cells: int, overlap: int, seed: int
) -> Ratios:
    """Each cell's mean score over the baseline's where both have one.

    `overlap` is how many successive origins forecast the same date, and so share their luck.
    """
    both = ~np.isnan(score + baseline)
    pairs = pd.DataFrame({"score": score[both], "baseline": baseline[both]})
    sums = pairs.groupby([cell[both], origin[both]]).sum()
    owner = sums.index.get_level_values(0).to_numpy(int)
    origins = np.bincount(owner, minlength=cells)
    first, by_origin = origins.cumsum() - origins, sums.to_numpy().T
    found = np.full((3, cells), np.nan)
    for count in np.unique(origins[origins > 0]).tolist():
        alike = np.flatnonzero(origins == count)
        for part in np.array_split(alike, ceil(len(alike) / _CELLS_AT_ONCE)):
            own = by_origin[:, first[part, None] + np.arange(count)]
            found[0, part] = _divided(*own.sum(axis=-1))
            if count >= origins_needed(overlap):
                found[1:, part] = _interval(own, overlap, np.random.default_rng([seed, count]))
    ahead = np.bincount(owner[by_origin[0] < by_origin[1]], minlength=cells)
    ratio, low, high = found
    return Ratios(ratio, low, high, np.bincount(cell[both], minlength=cells), origins, ahead)


def origins_needed(overlap: int) -> int:
    """For an interval: two stretches that share no date, at the least."""
    return max(_FEWEST_ORIGINS, 2 * overlap)


def _interval(sums: Float[np.ndarray, "2 cell origin"], overlap: int, rng: np.random.Generator) -> np.ndarray:
    """Resample moving blocks of origins, joined end to start so that every origin counts alike."""
    count = sums.shape[-1]
    length = max(overlap, round(count**0.5))
    blocks = ceil(count / length)
    running = np.concatenate([sums, sums[..., :length]], axis=-1).cumsum(axis=-1)
    block_sums = running[..., length:] - running[..., :count]
    times_drawn = rng.multinomial(blocks, np.full(count, 1 / count), RESAMPLES).T.astype(float)
    resampled = np.sort(_divided(*(block_sums @ times_drawn)), axis=-1)
    tail = round(RESAMPLES * (1 - CONFIDENCE) / 2)
    ends, ratio = resampled[:, [tail, -1 - tail]].T, _divided(*sums.sum(axis=-1))
    # A few blocks understate the spread, as a small sample does; this is Student's correction for them.
    level = (1 + CONFIDENCE) / 2
    widening = special.stdtrit(1.5 * (count / length - 1), level) / special.ndtri(level)
    widening *= np.sqrt(blocks * length / (count - length))
    # Origins either side of a block's edge share luck too, and resampling parts them.
    widening /= np.sqrt(1 - (overlap**2 - 1) / (3 * overlap * length))
    with np.errstate(over="ignore", invalid="ignore"):
        widened = ratio * _divided(ends, ratio) ** widening
    return np.array([np.fmin(widened[0], ratio), np.fmax(widened[1], ratio)])


def _divided(score: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Two perfect scores are a tie."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(score == baseline, 1.0, score / baseline)


def pairwise_skill(cell: Numbers, task: Numbers, score: Scores, cells: int) -> Float[np.ndarray, " cell"]:
    """The geometric mean of a model's ratios to every model, itself included (Cramer et al. 2022).

    Each ratio is of mean scores on the tasks that the two share. One with a mean of 0 is left out.

    >>> pairwise_skill(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([1.0, 50.0, 4.0]), 2).tolist()
    [0.5, 2.0]
    """
    known = ~np.isnan(score)
    where, shape = (task[known], cell[known]), (task.max() + 1, cells)
    scores, covers = (sparse.csr_array((each, where), shape) for each in (score[known], np.ones(known.sum())))
    # totals[i, j] is the sum of i's scores on the tasks that j covers too.
    totals = (scores.T @ covers).tocsr()
    totals.eliminate_zeros()
    pairs = totals.multiply(totals.T.power(-1.0)).tocoo()
    with np.errstate(invalid="ignore"):
        return np.exp(np.bincount(pairs.row, np.log(pairs.data), cells) / np.bincount(pairs.row, None, cells))
