"""The one training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from epijax.neural.losses import LOSSES, Prior
from epijax.neural.network import Member, Network
from epijax.neural.sampling import Corpus, Origins
from epijax.neural.windows import Batch, Framing, Targets
from epijax.optimize import GreyWolf, minimize

SCHEDULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cosine": lambda done: np.minimum(done / 0.05, 0.05 + 0.475 * (1 + np.cos(np.pi * done))),
    "constant": np.ones_like,
}
"""From the share of the steps that are done, to a factor on the learning rate."""

CHECKS = 10
_TOLERANCE = (
    1.01  # One stretch of dates is a noisy judge, so a longer-trained network may be this much worse.
)
_CATCH_UP, _CATCH_UP_RATE = 0.25, 0.2


@dataclass(frozen=True)
class Learner:
    """What the compiled steps depend on."""

    network: Network
    loss: str
    batch: int
    optimiser: optax.GradientTransformation | None
    clip: float
    weight_decay: float

    @property
    def steps_a_call(self) -> int:
        return ceil(1024 / self.batch)

    @property
    def _stepper(self) -> optax.GradientTransformation:
        # The learning rate comes as data, so that no schedule or rate compiles anew.
        own = self.optimiser or optax.adamw(1.0, b2=0.99, weight_decay=self.weight_decay)
        return optax.chain(optax.clip_by_global_norm(self.clip), own)

    @partial(jax.jit, static_argnums=0)
    def mean_loss(self, outputs: Array, prior: Prior, batch: Batch) -> Array:
        known = ~jnp.isnan(batch.targets.low)
        targets = Targets(*(jnp.where(known, each, 0.0) for each in batch.targets))
        losses = LOSSES[self.loss](outputs, prior, batch.frame, targets)
        return jnp.where(known, losses, 0.0).sum() / jnp.maximum(known.sum(), 1)

    @partial(jax.jit, static_argnums=0)
    def start(self, weights: Array) -> Any:
        return self._stepper.init(weights)

    @partial(jax.jit, static_argnums=0)
    def advance(
        self, member: Member, state: Any, prior: Prior, batches: Batch, rates: Float[Array, " step"]
    ) -> tuple[tuple[Member, Any], Float[Array, " step"]]:
        """A step for each of `rates`, and each one's loss."""

        def loss(parts: list[Array], rest: list[Array], batch: Batch) -> tuple[Array, list[Array]]:
            outputs, rest = self.network.learn(parts, rest, batch.inputs)
            return self.mean_loss(outputs, prior, batch), rest

        def step(carried: tuple[Member, Any], now: tuple[Batch, Array]) -> tuple[tuple[Member, Any], Array]:
            ((weights, rest), state), (batch, rate) = carried, now
            (value, rest), parts = jax.value_and_grad(loss, has_aux=True)(
                self.network.split(weights), rest, batch
            )
            slope = jnp.concatenate([part.ravel() for part in parts])
            # One batch that overflows must not spoil the weights for good.
            update, state = self._stepper.update(jnp.where(jnp.isfinite(slope), slope, 0.0), state, weights)
            return (Member(weights + rate * update, rest), state), value

        batches = jax.tree.map(lambda leaf: leaf.reshape(len(rates), -1, *leaf.shape[1:]), batches)
        return jax.lax.scan(step, (member, state), (batches, rates))

    @partial(jax.jit, static_argnums=(0, 1, 2))
    def hunt(self, pack: GreyWolf, steps: int, member: Member, prior: Prior, batch: Batch, key: Array) -> Any:
        def loss(weights: Array) -> Array:
            return self.mean_loss(
                self.network.predict(Member(weights, member.rest), batch.inputs), prior, batch
            )

        found = minimize(loss, member.weights[None], pack, steps, key=key)
        return found.best, found.losses[0]


class Check(NamedTuple):
    step: int
    training: float
    validation: float


@dataclass(frozen=True)
class Trainer:
    """A learner, and the data that every seed learns from."""

    learner: Learner
    corpus: Corpus
    framing: Framing
    prior: Prior
    held_back: list[Batch]
    learning_rate: float
    advanced: Callable[[int], None]
    """Told of steps done. It may raise, to end the training."""

    def descend(
        self,
        member: Member,
        origins: Origins,
        steps: int,
        schedule: Callable[[np.ndarray], np.ndarray],
        patience: int,
        rng: np.random.Generator,
    ) -> tuple[Member, int, list[Check]]:
        """The best member by the held-back windows, the steps that it took, and the record of the checks."""
        size = self.learner.steps_a_call
        calls = ceil(steps / size)
        rates = np.pad(schedule(np.arange(1, steps + 1) / steps), (0, calls * size - steps)).reshape(
            calls, size
        )
        state, best, checks = self.learner.start(member.weights), (member, 0), list[Check]()
        least, waited, done = np.inf, 0, 0
        for stretch in np.array_split(rates, min(CHECKS, calls)):
            member, state, loss = self._run(member, state, stretch, lambda n: self._drawn(origins, n, rng))
            done = min(done + stretch.size, steps)
            checks.append(Check(done, loss, self.judge(member)))
            if not self.held_back or checks[-1].validation <= least * _TOLERANCE:
                best, least, waited = (member, done), min(least, checks[-1].validation), 0
            elif (waited := waited + 1) >= patience:
                break
        return *best, checks

    def catch_up(
        self, member: Member, older: Origins, newer: Origins, steps: int, rng: np.random.Generator
    ) -> Member:
        """A short, gentle run that takes in the held-back dates, which are the most like those to come."""
        size = self.learner.steps_a_call
        count = ceil(_CATCH_UP * steps)
        rates = np.pad(
            _CATCH_UP_RATE * SCHEDULES["cosine"](np.arange(1, count + 1) / count), (0, -count % size)
        )

        def mixed(count: int) -> Origins:
            recent = rng.random(count) < max(0.3, newer.size / (newer.size + older.size))
            both = zip(self._drawn(newer, count, rng), self._drawn(older, count, rng), strict=True)
            return Origins(*(np.where(recent, *pair) for pair in both))

        return self._run(member, self.learner.start(member.weights), rates.reshape(-1, size), mixed)[0]

    def hunt(
        self, member: Member, origins: Origins, pack: GreyWolf, steps: int, rng: np.random.Generator
    ) -> tuple[Member, list[Check]]:
        """Wolves must all be judged alike, so they get one fixed batch."""
        chosen = rng.choice(origins.size, min(origins.size, self.learner.batch), replace=False)
        # Padding to a power of two repeats some windows, and spares most fits a compilation.
        batch = self._batch(
            origins.take(np.resize(chosen, min(1 << len(chosen).bit_length(), self.learner.batch)))
        )
        key = jax.random.key(rng.integers(2**31))
        weights, losses = self.learner.hunt(pack, steps, member, self.prior, batch, key)
        member = member._replace(weights=weights)
        self.advanced(steps)
        checks = [Check(step, loss, np.nan) for step, loss in enumerate(np.asarray(losses).tolist())]
        return member, [*checks[:-1], checks[-1]._replace(validation=self.judge(member))]

    def judge(self, member: Member) -> float:
        learner = self.learner
        losses = [
            learner.mean_loss(learner.network.predict(member, batch.inputs), self.prior, batch)
            for batch in self.held_back
        ]
        return float(np.mean(losses)) if losses else np.nan

    def _run(
        self,
        member: Member,
        state: Any,
        rates: Float[np.ndarray, "call step"],
        draw: Callable[[int], Origins],
    ) -> tuple[Member, Any, float]:
        losses = []
        for row in (self.learning_rate * rates).astype(np.float32):
            batches = self._batch(draw(len(row) * self.learner.batch))
            (member, state), loss = self.learner.advance(member, state, self.prior, batches, row)
            losses.append(np.asarray(loss))
            self.advanced(len(row))
        return member, state, float(np.mean(losses))

    def _batch(self, origins: Origins) -> Batch:
        return self.framing.batch(self.corpus.windows(origins, self.framing.horizon))

    @staticmethod
    def _drawn(origins: Origins, count: int, rng: np.random.Generator) -> Origins:
        return origins.take(rng.integers(origins.size, size=count))
