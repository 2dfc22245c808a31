"""Grey wolves training a 7-10-4-1 network, beside vectorised NumPy and mealpy, on one loss.

mealpy needs an older NumPy: it runs under the interpreter that EPIJAX_MEALPY_PYTHON names, or not at all.
"""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.peers import wolves as peer
from epijax.optimize import GreyWolf, minimize

ROWS, SEEDS = 160, 7


def problem() -> tuple[np.ndarray, np.ndarray]:
    """Each day of a growing series with a weekly rhythm, scaled to at most 1, and the seven before it."""
    day = np.arange(ROWS + 7)
    cases = np.random.default_rng(0).gamma(400, (day + 1) ** 1.5 * (1 + 0.12 * np.sin(2 * np.pi * day / 7)))
    windows = sliding_window_view((cases / cases.max()).astype(np.float32), 8).T.copy()
    return windows[:7], windows[7]


@jax.jit
def train(inputs: jax.Array, targets: jax.Array, key: jax.Array) -> jax.Array:
    wolves = GreyWolf(peer.WOLVES, (-peer.BOUND, peer.BOUND))
    start = jnp.zeros((1, peer.SIZE))
    return minimize(lambda w: peer.loss(w, inputs, targets, jnp), start, wolves, peer.STEPS, key=key).loss


def medians(hunt: Callable[[int], float]) -> tuple[float, float]:
    """The seconds and the final loss, over the seeds."""
    times, losses = [], []
    for seed in range(SEEDS):
        began = time.perf_counter()
        losses.append(hunt(seed))
        times.append(time.perf_counter() - began)
    return median(times), median(losses)


def run(data: Path | None, scratch: Path) -> Iterator[dict]:
    inputs, targets = problem()
    train(inputs, targets, jax.random.key(0)).block_until_ready()
    seconds, loss = medians(lambda seed: float(train(inputs, targets, jax.random.key(seed))))
    peers = [("NumPy", 6, *medians(lambda seed: peer.with_numpy(inputs, targets, seed)))]
    if python := os.environ.get("EPIJAX_MEALPY_PYTHON"):
        np.savez(file := scratch / "wolves.npz", inputs=inputs, targets=targets)
        peers.append(("mealpy", 25, *json.loads(subprocess.check_output([python, peer.__file__, file]))))
    for name, target, peer_seconds, peer_loss in peers:
        yield {
            "case": f"{peer.WOLVES} wolves x {peer.STEPS} iterations on {peer.SIZE} weights and {ROWS} rows",
            "seconds": seconds,
            "peer_seconds": peer_seconds,
            "ratio": peer_seconds / seconds,
            "target": target,
            "peer": name,
            "loss": loss,
            "peer_loss": peer_loss,
        }
