"""A 7-10-4-1 network trained by grey wolves in NumPy or, run as a script, in mealpy.

The script takes a file of the problem and prints the seconds and the loss. It needs only NumPy and mealpy.
"""

import json
import sys
import time

import numpy as np

WOLVES, STEPS, SIZE, BOUND = 150, 500, 129, 1.0


def loss(weights, inputs, targets, xp=np):
    """The mean squared error, for any leading axes of `weights`. `inputs` has a column a row of data."""
    batch = weights.shape[:-1]
    first = xp.tanh(weights[..., :70].reshape(*batch, 10, 7) @ inputs + weights[..., 70:80, None])
    second = xp.tanh(weights[..., 80:120].reshape(*batch, 4, 10) @ first + weights[..., 120:124, None])
    predicted = (weights[..., None, 124:128] @ second)[..., 0, :] + weights[..., 128:]
    return ((predicted - targets) ** 2).mean(axis=-1)


def with_numpy(inputs, targets, seed):
    """The published update for the whole pack at once, in float32."""
    rng = np.random.default_rng(seed)
    pack = rng.uniform(-BOUND, BOUND, (WOLVES, SIZE)).astype(np.float32)
    leaders, best = pack[:3], np.full(3, np.inf)
    for step in range(STEPS + 1):
        losses = np.concatenate([best, loss(pack, inputs, targets)])
        order = np.argsort(losses)[:3]
        leaders, best = np.concatenate([leaders, pack])[order], losses[order]
        if step < STEPS:
            a, (r1, r2) = 2 - 2 * step / STEPS, rng.random((2, 3, WOLVES, SIZE), np.float32)
            moves = (r1 - 0.5) * np.abs(r2 * (2 * leaders[:, None]) - pack)
            pack = np.clip(leaders.mean(axis=0) - 2 * a / 3 * moves.sum(axis=0), -BOUND, BOUND)
    return float(best[0])


def with_mealpy(inputs, targets, seed):
    from mealpy import GWO, FloatVar

    problem = {
        "bounds": FloatVar(lb=[-BOUND] * SIZE, ub=[BOUND] * SIZE),
        "obj_func": lambda weights: float(loss(weights.astype(np.float32), inputs, targets)),
        "minmax": "min",
        "log_to": None,
    }
    began = time.perf_counter()
    found = GWO.OriginalGWO(STEPS, WOLVES).solve(problem, seed=seed)
    return time.perf_counter() - began, float(found.target.fitness)


if __name__ == "__main__":
    with np.load(sys.argv[1]) as file:
        print(json.dumps(with_mealpy(file["inputs"], file["targets"], seed=0)))
