from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from benchmarks.peers import wolves as network
from benchmarks.wolves import problem
from epijax import InputError
from epijax.optimize import GreyWolf, minimize
from epijax.optimize.wolves import _uniform_pair


def sphere(x):
    return jnp.sum(x**2)


def rosenbrock(x):
    return jnp.sum(100 * (x[1:] + 1 - (x[:-1] + 1) ** 2) ** 2 + x[:-1] ** 2)


def rastrigin(x):
    return jnp.sum(x**2 + 10 - 10 * jnp.cos(2 * np.pi * x))


def ackley(x):
    bowl, ripples = jnp.sqrt(jnp.mean(x**2)), jnp.mean(jnp.cos(2 * np.pi * x))
    return 20 + np.e - 20 * jnp.exp(-0.2 * bowl) - jnp.exp(ripples)


FUNCTIONS, EDGES = (sphere, rosenbrock, rastrigin, ackley), np.array([100, 30, 5.12, 32])


@partial(jax.jit, static_argnums=0)
def hunt(update, which, shift, key):
    """The paper's protocol: 30 wolves, 30 dimensions and 500 iterations. Each minimum is 0, at `shift`."""

    def loss(x):
        return jax.lax.switch(which, FUNCTIONS, (x - shift) * jnp.asarray(EDGES)[which])

    start = jax.random.uniform(jax.random.fold_in(key, 1), (1, 30), minval=-1, maxval=1)
    return minimize(loss, start, GreyWolf(30, (-1, 1), update=update), 500, key=key).loss


def median_loss(update, which, shifted):
    shifts = shifted * np.random.default_rng(0).uniform(-0.8, 0.8, (15, 30))
    return np.median([hunt(update, which, shift, jax.random.key(i)) for i, shift in enumerate(shifts)])


@pytest.mark.parametrize(("which", "most"), [(0, 0.01), (1, 300), (2, 90), (3, 0.1)])
def test_the_default_beats_the_published_update_on_shifted_functions(which, most):
    assert median_loss("unbiased", which, True) < min(most, median_loss("published", which, True))


def test_only_the_published_update_is_drawn_to_the_origin():
    assert median_loss("published", 0, False) < 1e-20
    assert median_loss("published", 0, True) > 100
    assert 0.5 < median_loss("unbiased", 0, False) / median_loss("unbiased", 0, True) < 2


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0.0, 3.0])
def test_the_default_trains_a_network_as_well_as_the_published_update(shift):
    inputs, targets = problem()

    @partial(jax.jit, static_argnums=0)
    def train(update, key):
        wolves, start = GreyWolf(bounds=(shift - 1, shift + 1), update=update), jnp.full((1, 129), shift)
        return minimize(lambda w: network.loss(w - shift, inputs, targets, jnp), start, wolves, 500, key=key)

    ours, published = (
        np.median([train(update, jax.random.key(seed)).loss for seed in range(9)])
        for update in ("unbiased", "published")
    )
    assert ours < 1.02 * published


def test_a_shift_of_the_problem_shifts_the_whole_path(x64):
    @jax.jit
    def path(shift):
        return minimize(lambda x: rastrigin(x - shift), shift + jnp.ones((1, 3)), GreyWolf(10), 30).path

    np.testing.assert_allclose(path(1000.0) - 1000, path(0.0), atol=1e-8)


def test_a_pytree_stays_within_its_bounds_and_the_path_is_the_best_so_far():
    def loss(p):
        return sphere(p["w"] - 5) + sphere(p["b"] + 3)

    wolves = GreyWolf(20, ({"w": 0, "b": -np.inf}, {"w": np.array([1.0, 9.0]), "b": 0}))
    found = minimize(loss, {"w": jnp.zeros((2, 2), int), "b": jnp.array([0.0, 7.0])}, wolves, 100)
    np.testing.assert_allclose([*found.best["w"], found.best["b"]], [1, 5, -3], atol=0.03)
    assert found.path["w"].shape == (2, 101, 2)
    assert found.path["w"][..., 0].max() <= 1
    assert found.path["b"].max() <= 0
    assert (np.diff(found.losses) <= 0).all()
    np.testing.assert_allclose(jax.vmap(jax.vmap(loss))(found.path), found.losses, rtol=1e-6)


def test_a_loss_that_is_not_finite_never_leads_and_the_start_is_a_wolf():
    def loss(x):
        return jnp.where(x == 0.25, 1.0, jnp.where(x < 0, -jnp.inf, jnp.nan))

    found = minimize(loss, jnp.array([0.25]), GreyWolf(5), 10)
    assert (found.path == 0.25).all()
    assert found.loss == 1


def test_a_key_takes_the_place_of_the_seed():
    def losses(seed, key=None):
        return minimize(sphere, jnp.ones((1, 2)), GreyWolf(5, seed=seed), 3, key=key).losses

    np.testing.assert_array_equal(losses(1), losses(0, jax.random.key(1)))
    assert (losses(1) != losses(0)).any()


def test_wolves_find_the_basin_and_a_gradient_search_its_floor():
    def loss(x):
        return rastrigin(x - 2)

    start = jnp.full((1, 2), -3.0)
    assert minimize(loss, start, steps=20).loss > 1
    rough = minimize(loss, start, GreyWolf(bounds=(-5, 5)), 30)
    np.testing.assert_allclose(minimize(loss, rough.best[None], steps=20).best, 2, atol=1e-4)


def test_the_cheap_random_numbers_are_uniform_and_independent():
    tags = jax.random.bits(jax.random.key(0), (20_000,), jnp.uint32)
    draws = np.array([u for salt in (0, 1, 2**31) for u in _uniform_pair(tags ^ np.uint32(salt), float)])
    assert min(stats.kstest(row, "uniform", (-1, 2)).pvalue for row in draws) > 0.001
    assert np.abs(np.corrcoef([*draws, *draws**2]) - np.eye(12)).max() < 0.03


def test_equal_settings_are_one_key():
    same = [GreyWolf(bounds=({"w": np.zeros(2)}, 1)), GreyWolf(bounds=[{"w": jnp.zeros(2)}, 1.0])]
    assert len({*same, GreyWolf(bounds=({"w": np.ones(2)}, 1)), GreyWolf()}) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wolves": 2}, "wolves is 2"),
        ({"spread": 0}, "positive"),
        ({"update": "old"}, "published"),
        ({"bounds": 1}, "a pair"),
        ({"bounds": (0, None)}, "open side"),
        ({"bounds": (1, 0)}, "above its upper"),
        ({"bounds": (np.zeros(3), 1)}, "do not match"),
        ({"bounds": ({"w": 0}, 1)}, "do not match"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        minimize(sphere, jnp.zeros((1, 2)), GreyWolf(**settings))
