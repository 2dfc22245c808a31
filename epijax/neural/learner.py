"""The compiled steps of training."""

from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from epijax.data.cores import threads
from epijax.neural.losses import LOSSES, Prior
from epijax.neural.network import Member, Network, in_float32
from epijax.neural.windows import Batch, Targets
from epijax.optimize import GreyWolf, minimize

type Learning = tuple[Member, Any]
"""A member, and its optimiser's state."""

type Slope = tuple[Float[Array, ""], Float[Array, " size"], list[Array]]
"""A batch's summed loss, its gradient, and the network's rest afterwards."""

_WIDE = {"xla_cpu_prefer_vector_width": 512}  # A third faster where the CPU has such vectors.
_HEAVY = 10_000_000  # weights x windows
_PIECE = 128


@dataclass(frozen=True)
class Learner:
    """All that the compiled code depends on."""

    network: Network
    loss: str
    batch: int
    optimiser: optax.GradientTransformation | None
    clip: float
    weight_decay: float

    @property
    def steps_a_call(self) -> int:
        return ceil(1024 / self.batch)

    @partial(jax.jit, static_argnums=0)
    def start(self, member: Member) -> Learning:
        return member, self._stepper.init(member.weights)

    def advance(
        self, learning: Learning, prior: Prior, batches: Batch, rates: Float[np.ndarray, " step"]
    ) -> tuple[Learning, Float[np.ndarray, " step"]]:
        """A step for each of `rates`, and each one's loss.

        On a CPU a heavy step goes in pieces, which fit the cache and keep every core busy.
        """
        sizes = [size for size in range(16, _PIECE + 1) if self.batch % size == 0 and size < self.batch]
        if not sizes or self.batch * learning[0].weights.size < _HEAVY or jax.default_backend() != "cpu":
            learning, losses = self._in_one_call(learning, prior, batches, rates)
            return learning, np.asarray(losses)
        batches, found = jax.tree.map(np.asarray, batches), []

        @in_float32()
        def piece(first: int) -> Slope:
            rows = jax.tree.map(lambda leaf: leaf[first : first + sizes[-1]], batches)
            return jax.block_until_ready(self._of_piece(learning[0], prior, rows))

        with threads() as executor:
            for first, rate in zip(range(0, self.batch * len(rates), self.batch), rates, strict=True):
                slopes = list(executor.map(piece, range(first, first + self.batch, sizes[-1])))
                targets = batches.targets.low[first : first + self.batch]
                learning, loss = self._of_pieces(learning, slopes, targets, rate)
                found.append(loss)
        return learning, np.array(found)

    @partial(jax.jit, static_argnums=0)
    def mean_loss(self, outputs: Array, prior: Prior, batch: Batch) -> Array:
        return self._summed_loss(outputs, prior, batch) / _known(batch.targets.low)

    @partial(jax.jit, static_argnums=(0, 1, 2), compiler_options=_WIDE)
    def hunt(self, pack: GreyWolf, steps: int, member: Member, prior: Prior, batch: Batch, key: Array) -> Any:
        def loss(weights: Array) -> Array:
            return self.mean_loss(
                self.network.predict(Member(weights, member.rest), batch.inputs, "__call__"), prior, batch
            )

        found = minimize(loss, member.weights[None], pack, steps, key=key)
        return found.best, found.losses[0]

    @property
    def _stepper(self) -> optax.GradientTransformation:
        # The learning rate comes as data, so that no schedule or rate compiles anew.
        own = self.optimiser or optax.adam(1.0, b2=0.99)
        return optax.chain(optax.clip_by_global_norm(self.clip), own)

    def _summed_loss(self, outputs: Array, prior: Prior, batch: Batch) -> Array:
        known = ~jnp.isnan(batch.targets.low)
        targets = Targets(*(jnp.where(known, each, 0.0) for each in batch.targets))
        return jnp.where(known, LOSSES[self.loss](outputs, prior, batch.frame, targets), 0.0).sum()

    def _slope(self, member: Member, prior: Prior, batch: Batch) -> Slope:
        def loss(parts: list[Array]) -> tuple[Array, list[Array]]:
            outputs, rest = self.network.learn(parts, member.rest, batch.inputs)
            return self._summed_loss(outputs, prior, batch), rest

        (value, rest), slopes = jax.value_and_grad(loss, has_aux=True)(self.network.split(member.weights))
        return value, jnp.concatenate([each.ravel() for each in slopes]), rest

    def _step(
        self, learning: Learning, slopes: list[Slope], targets: Array, rate: Array
    ) -> tuple[Learning, Array]:
        (member, state), (values, gradients, rests) = learning, zip(*slopes, strict=True)
        value, slope = sum(values) / _known(targets), sum(gradients) / _known(targets)
        # One batch that overflows must not spoil the weights for good.
        update, state = self._stepper.update(
            jnp.where(jnp.isfinite(slope), slope, 0.0), state, member.weights
        )
        if self.optimiser is None:
            update -= self.weight_decay * self.network.kernels * member.weights
        return (Member(member.weights + rate * update, rests[-1]), state), value

    _of_piece = jax.jit(_slope, static_argnums=0, compiler_options=_WIDE)
    _of_pieces = jax.jit(_step, static_argnums=0)

    @partial(jax.jit, static_argnums=0, compiler_options=_WIDE)
    def _in_one_call(
        self, learning: Learning, prior: Prior, batches: Batch, rates: Array
    ) -> tuple[Learning, Array]:
        def step(learning: Learning, now: tuple[Batch, Array]) -> tuple[Learning, Array]:
            batch, rate = now
            return self._step(learning, [self._slope(learning[0], prior, batch)], batch.targets.low, rate)

        batches = jax.tree.map(lambda leaf: leaf.reshape(len(rates), self.batch, *leaf.shape[1:]), batches)
        return jax.lax.scan(step, learning, (batches, rates))


def _known(targets: Array) -> Array:
    return jnp.maximum(jnp.sum(~jnp.isnan(targets)), 1)
