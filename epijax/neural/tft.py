"""The Temporal Fusion Transformer (Lim et al. 2021). Numbers in brackets are its equations."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from epijax.data.errors import InputError, require_count
from epijax.neural.blocks import LSTM, Dense, Dropout, Features, LayerNorm, Steps, constant, weights
from epijax.neural.inputs import Inputs, Shape, Variable

_GAIN = 3.0  # A week's change of a few percent must show beside the embedding's offset.
_LAG_GAIN = 4.0  # Adam moves all weights alike, and a logit has much further to go than the others.


class Weights(NamedTuple):
    """What a forecast drew on. Each sums to 1 over its last axis."""

    static: Float[Array, "batch static"]
    past: Float[Array, "batch window past"]
    future: Float[Array, "batch horizon future"]
    attention: Float[Array, "batch horizon window+horizon"]


class Gate(nnx.Module):
    """LayerNorm(skip + GLU(x)), with dropout before the gate [2, 5]."""

    def __init__(
        self, inputs: int, outputs: int, dropout: float, rngs: nnx.Rngs, stack: Sequence[int] = ()
    ) -> None:
        self.value, self.gate = (Dense(inputs, outputs, rngs, stack) for _ in range(2))
        self.dropout, self.norm = Dropout(dropout, rngs), LayerNorm(outputs, stack)

    def __call__(self, x: Features, skip: Features) -> Features:
        x = self.dropout(x)
        return self.norm(skip + self.value(x) * jax.nn.sigmoid(self.gate(x)))


class GatedResidual(nnx.Module):
    """The gated residual network [2 to 4]. A context has one column for each of the batch."""

    def __init__(
        self,
        sizes: tuple[int, int, int],
        dropout: float,
        rngs: nnx.Rngs,
        stack: Sequence[int] = (),
        context: int = 0,
    ) -> None:
        inputs, hidden, outputs = sizes
        self.first, self.second = Dense(inputs, hidden, rngs, stack), Dense(hidden, hidden, rngs, stack)
        self.context = Dense(context, hidden, rngs) if context else None
        self.skip = Dense(inputs, outputs, rngs, stack) if inputs != outputs else None
        self.gate = Gate(hidden, outputs, dropout, rngs, stack)

    def __call__(self, x: Features, context: Features | None = None) -> Features:
        return self.finish(self.first(x), x if self.skip is None else self.skip(x), context)

    def finish(self, hidden: Features, skip: Features, context: Features | None = None) -> Features:
        if self.context is not None and context is not None:
            hidden += jnp.tile(self.context(context), hidden.shape[-1] // context.shape[-1])
        return self.gate(self.second(jax.nn.elu(hidden)), skip)


class Selection(nnx.Module):
    """Embeds each variable, transforms it on its own, and mixes them by learnt weights [6 to 8]."""

    def __init__(
        self, variables: Sequence[Variable], hidden: int, dropout: float, rngs: nnx.Rngs, context: int = 0
    ) -> None:
        count = len(variables)
        self.categories = tuple(each.categories for each in variables)
        self.embedding = weights((count, hidden, max(3, *self.categories)), 1.0, rngs)
        self.each = GatedResidual((hidden,) * 3, dropout, rngs, (count,))
        self.choose = GatedResidual((count * hidden, hidden, count), dropout, rngs, context=context)
        # Normalised over so few variables, the logits would start far apart and could not draw level.
        self.choose.gate.norm.scale = constant((count, 1), 0.3)

    def __call__(
        self, columns: Features, missing: Features | None = None, context: Features | None = None
    ) -> tuple[Features, Features]:
        table, each, choose = self.embedding[...], self.each, self.choose
        count, _, size = table.shape
        flags = jnp.zeros_like(columns) if missing is None else missing
        # A number is [value, 1, missing] and a code is one-hot, so one table embeds both.
        plain = jnp.stack(
            [
                jax.nn.one_hot(column.astype(int), size, axis=0)
                if coded
                else jnp.pad(jnp.stack([_GAIN * column, 0 * column + 1, flag]), ((0, size - 3), (0, 0)))
                for column, flag, coded in zip(columns, flags, self.categories, strict=True)
            ]
        )

        # A layer on the embeddings is first multiplied into the table, which saves two fifths of the work.
        def on_all(layer: Dense | None) -> Features:
            assert layer is not None
            kernel = jnp.einsum("ovh,vhk->ovk", layer.kernel[...].reshape(-1, *table.shape[:2]), table)
            return kernel.reshape(len(kernel), -1) @ plain.reshape(count * size, -1) + layer.bias[...]

        shares = jax.nn.softmax(choose.finish(on_all(choose.first), on_all(choose.skip), context), axis=0)
        transformed = each.finish(
            each.first.kernel[...] @ table @ plain + each.first.bias[...], table @ plain
        )
        return (shares[:, None] * transformed).sum(axis=0), shares


class Attention(nnx.Module):
    """Heads that share their values, so that their mean weight says what was used [13 to 16].

    Only the coming steps ask. Beyond the paper, each lag has a learnt bias: without any code of position,
    attention could find a fixed lag only once the LSTM had learnt to count.
    """

    def __init__(self, shape: Shape, hidden: int, heads: int, rngs: nnx.Rngs) -> None:
        self.heads, size = heads, hidden // heads
        self.query, self.key = Dense(hidden, hidden, rngs), Dense(hidden, hidden, rngs)
        self.value, self.output = Dense(hidden, size, rngs), Dense(size, hidden, rngs)
        self.lags = constant((shape.window + shape.horizon,))

    def __call__(self, asking: Steps, steps: Steps) -> tuple[Features, Float[Array, "horizon step batch"]]:
        (_, horizon, batch), count = asking.shape, steps.shape[1]
        query = self.query.over_steps(asking).reshape(self.heads, -1, horizon, 1, batch)
        key = self.key.over_steps(steps).reshape(self.heads, -1, 1, count, batch)
        lag = np.arange(count - horizon, count)[:, None] - np.arange(count)
        bias = jnp.where(lag >= 0, _LAG_GAIN * self.lags[...][abs(lag)], -1e9)
        logits = (query * key).sum(axis=1) / query.shape[1] ** 0.5 + bias[..., None]
        shares = jax.nn.softmax(logits, axis=2).mean(axis=0)
        mixed = (shares * self.value.over_steps(steps)[:, None]).sum(axis=2)
        return self.output(mixed.reshape(len(mixed), -1)), shares


class TemporalFusionTransformer(nnx.Module):
    def __init__(
        self, shape: Shape, *, rngs: nnx.Rngs, hidden: int = 32, heads: int = 4, dropout: float = 0.1
    ) -> None:
        require_count("The setting hidden", hidden, 2, 4096)
        require_count("The setting heads", heads, 1, hidden)
        if hidden % heads:
            raise InputError(f"{hidden} hidden units cannot be shared among {heads} heads. Change one.")
        sizes = hidden, hidden, hidden
        self.static = Selection(shape.static or [Variable("")], hidden, dropout, rngs)
        self.contexts = GatedResidual(sizes, dropout, rngs, (4,))
        self.past = Selection(shape.past, hidden, dropout, rngs, hidden)
        self.future = Selection(shape.future, hidden, dropout, rngs, hidden)
        self.encoder, self.decoder = LSTM(hidden, hidden, rngs), LSTM(hidden, hidden, rngs)
        self.after_lstm, self.after_attention = (Gate(hidden, hidden, dropout, rngs) for _ in range(2))
        self.enrich = GatedResidual(sizes, dropout, rngs, context=hidden)
        self.attention = Attention(shape, hidden, heads, rngs)
        self.feed_forward, self.last = GatedResidual(sizes, dropout, rngs), Gate(hidden, hidden, 0.0, rngs)
        self.output = Dense(hidden, shape.outputs, rngs, gain=0.1)

    def __call__(self, inputs: Inputs) -> Float[Array, "batch horizon outputs"]:
        return self.explained(inputs)[0]

    def explained(self, inputs: Inputs) -> tuple[Float[Array, "batch horizon outputs"], Weights]:
        batch, window, _ = inputs.past.shape

        def flat(x: Array) -> Features:
            return x.reshape(len(x), -1)

        def steps(x: Features) -> Steps:
            return x.reshape(len(x), -1, batch)

        static, of_static = self.static(inputs.static.T if inputs.static.size else jnp.zeros((1, batch)))
        for_selection, for_enrichment, hidden, cell = self.contexts(jnp.stack([static] * 4))
        past, of_past = self.past(flat(inputs.past.T), flat(inputs.missing.T), for_selection)
        future, of_future = self.future(flat(inputs.future.T), None, for_selection)
        encoded, state = self.encoder(steps(past), (hidden, cell))
        decoded, _ = self.decoder(steps(future), state)
        local = self.after_lstm(
            jnp.hstack([flat(encoded), flat(decoded)]), jnp.hstack([past, future])
        )  # [17]
        enriched = self.enrich(local, for_enrichment)  # [18]
        ahead = np.s_[:, window * batch :]
        attended, attention = self.attention(steps(enriched[ahead]), steps(enriched))
        fused = self.feed_forward(self.after_attention(attended, enriched[ahead]))  # [20, 21]
        outputs = self.output(self.last(fused, local[ahead]))  # [22, 23]
        of_static = of_static[: inputs.static.shape[1]].T
        return steps(outputs).T, Weights(
            of_static, steps(of_past).T, steps(of_future).T, jnp.moveaxis(attention, -1, 0)
        )
