"""Fit each region of a panel, on all cores, so that one's failure costs no other its result."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from itertools import count
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from epijax.data.cores import threads
from epijax.data.seeds import region_rng
from epijax.dynamics.solvers import Unsolvable
from epijax.inference import plausibility
from epijax.inference.estimate import Estimate, Method, Work
from epijax.inference.mode import FitFailure, Search
from epijax.inference.observed import Observed, Region
from epijax.inference.posterior import Posterior, posterior_of

type Progress = Callable[[float, int], None]
"""Called from any thread with the regions done, in part or whole, and their total."""

_CHECKED_DRAWS = 32


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()  # Finding them takes a thirtieth of a small fit.


def one_blas_thread() -> AbstractContextManager[object]:
    return _libraries().limit(limits=1, user_api="blas")


def fit_regions(observed: Observed, method: Method, seed: int, progress: Progress | None) -> list[Estimate]:
    """An estimate for each region. One that failed has no draws, and the reason as its doubt."""
    posterior = posterior_of(observed.model, observed.timeline)
    done, lock = np.zeros(len(observed.panel.regions)), Lock()

    def fit(row: int) -> Estimate:
        def reach(share: float) -> None:
            with lock:
                done[row] = share
                if progress:
                    progress(float(done.sum()), len(done))

        region = observed.region(row)
        try:
            rng = region_rng(seed, region.name, "fit")
            # Retries are not known in advance, so each step covers a part of what is left.
            return _fit(
                posterior, region, method, rng, chains, lambda step: reach(done[row] + step * (1 - done[row]))
            )
        except (FitFailure, Unsolvable, np.linalg.LinAlgError) as failure:
            return Estimate({}, (str(failure),))
        finally:
            reach(1.0)

    # BLAS threads would spin against ours. An interruption cancels the chains first, to free the regions.
    with one_blas_thread(), threads() as regions, threads() as chains:
        chains.submit(method.prepare, posterior, observed.region(0).data)
        estimates = list(regions.map(fit, range(len(done))))
    if observed.model.pooled:
        from epijax.inference.pooling import pool  # Only pooling pays for importing SciPy's distributions.

        return pool(observed.model, estimates, region_rng(seed, "", "pool"))
    return estimates


def _fit(
    posterior: Posterior,
    region: Region,
    method: Method,
    rng: np.random.Generator,
    executor: Executor,
    advance: Callable[[float], None],
) -> Estimate:
    """Fit with ever finer steps until halving them changes nothing, at the mode and in the draws."""
    plausibility.check_data(posterior.model, region)
    for halvings in count():
        search = Search(posterior, region.data)
        mode = search.best(method.starts(posterior, rng), tries=3)
        if not mode.converged:
            mode = min(
                mode, search.best(method.starts(posterior, rng), tries=12), key=lambda found: found.loss
            )
        if posterior.step_is_fine(mode.geometry.centre[None], region.data):
            estimate, vectors = method.run(Work(search, mode, rng, executor, advance))
            sample = vectors[:: max(1, len(vectors) // _CHECKED_DRAWS)]
            if posterior.step_is_fine(sample, region.data):
                doubts = plausibility.doubts(
                    posterior.model,
                    region,
                    posterior.timeline,
                    posterior.evaluate(sample, region.data).series,
                )
                return replace(estimate, doubts=(*estimate.doubts, *doubts), halvings=halvings)
        posterior = posterior.finer()
    raise AssertionError("`finer` raises at its limit")
