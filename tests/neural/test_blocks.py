import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from epijax.neural.blocks import LSTM, Dropout, LayerNorm
from epijax.neural.inputs import Variable
from epijax.neural.recurrent import Convolution
from epijax.neural.tft import Selection

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def test_the_lstm_and_its_gradient_are_those_of_flaxs_cell():
    ours, theirs = LSTM(3, 4, nnx.Rngs(0)), nnx.OptimizedLSTMCell(3, 4, rngs=nnx.Rngs(0))
    graph, (graph_of_theirs, _) = nnx.graphdef(ours), nnx.split(theirs)

    def by_us(kernel, x, hidden, cell):
        layer = nnx.merge(graph, jax.tree.map(lambda _: kernel, nnx.state(ours)))
        steps, (_, cell) = layer(x, (hidden, cell))
        return jnp.sin(steps).sum() + (cell**2).sum()

    def by_flax(kernel, x, hidden, cell):
        layer = nnx.merge(graph_of_theirs, nnx.state(theirs), copy=True)
        layer.dense_h.kernel, layer.dense_i.kernel = nnx.Param(kernel[:, :4].T), nnx.Param(kernel[:, 4:7].T)
        layer.dense_h.bias = nnx.Param(kernel[:, 7])
        carry, total = (cell.T, hidden.T), 0
        for step in range(x.shape[1]):
            carry, output = layer(carry, x[:, step].T)
            total += jnp.sin(output).sum()
        return total + (carry[0] ** 2).sum()

    arguments = normal(16, 8), normal(3, 5, 2), normal(4, 2), normal(4, 2)
    found, expected = (jax.jit(jax.value_and_grad(f, (0, 1, 2, 3)))(*arguments) for f in (by_us, by_flax))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4), found, expected)


def test_layer_norm_is_flaxs():
    x = normal(5, 7)
    assert_allclose(LayerNorm(5)(x), nnx.LayerNorm(5, epsilon=1e-5, rngs=nnx.Rngs(0))(x.T).T, atol=1e-5)


def test_dropout_is_unbiased_and_fresh_each_time():
    layer = Dropout(0.3, nnx.Rngs(0))
    first, second = (np.asarray(layer(jnp.ones(100_000))) for _ in range(2))
    assert (first.mean(), np.mean(first == 0)) == pytest.approx((1, 0.3), abs=0.01)
    assert abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max() < 0.015
    layer.eval()
    assert (layer(jnp.ones(9)) == 1).all()


@pytest.mark.parametrize(("pooling", "pool"), [("max", np.max), ("average", np.mean)])
def test_convolution_and_pooling_end_on_the_newest_step(pooling, pool):
    layer, x = Convolution(1, 1, 3, pooling, 2, nnx.Rngs(0)), normal(7)
    filtered = np.correlate(np.pad(x, (3, 0)), layer.filters.kernel[...][0]).clip(0)
    assert_allclose(layer(x[None, :, None]).ravel(), pool(filtered.reshape(4, 2), axis=1), atol=1e-6)


def test_selection_equals_the_papers_plain_form():
    layer = Selection([Variable("number"), Variable("code", 4)], 6, 0.0, nnx.Rngs(0), context=6)
    numbers, codes, context = normal(5), np.array([0, 3, 1, 1, 2]), normal(6, 5)
    table = np.asarray(layer.embedding[...])
    embedded = np.stack([3 * table[0, :, :1] * numbers + table[0, :, 1:2], table[1][:, codes]])
    shares = jax.nn.softmax(layer.choose(embedded.reshape(12, 5), context), axis=0)
    found = layer(jnp.stack([numbers, codes]), None, context)
    assert_allclose(found[1], shares, atol=1e-4)
    assert_allclose(found[0], (shares[:, None] * layer.each(embedded)).sum(axis=0), atol=1e-4)
