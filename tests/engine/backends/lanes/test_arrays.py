"""Primitives that move and fold elements, against XLA, over odd shapes and hostile values."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

MEMBERS = 5


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


def shape_of(random, rank, least=1):
    return tuple(random.choice([n for n in (1, 2, 3, 4, 5, 7, 13) if n >= least], rank).tolist())


def values(random, *shape):
    """The first members are ordinary. The next has ties, and the last two have special values."""
    x = random.normal(size=(MEMBERS, *shape)).astype(np.float32)
    x[2] = x[2].round()
    for member, specials in ((3, [np.inf, -np.inf, -0.0]), (4, [np.nan, np.inf])):
        x[member] = np.where(random.random(shape) < 0.1, random.choice(specials, shape), x[member])
    return x


def indices(random, size, *shape):
    """Mostly within the axis, and some just outside it or as far outside as can be."""
    wild = random.choice([-1, size, -size - 1, 2**31 - 1, -(2**31), 2**28], (MEMBERS, *shape))
    return np.where(
        random.random(wild.shape) < 0.3, wild, random.integers(size, size=wild.shape)
    ).astype("i4")


def test_rearranging(agree, random):
    a, b, c = shape_of(random, 3)
    padding = [tuple(random.integers((-1, 0, 0), 3).tolist()) for _ in range(3)]

    def function(x, y):
        reshaped = [x.reshape(shape) for shape in (-1, (c, b, a), (a * b, c), (1, a, b * c, 1))]
        joined = jnp.concatenate([x, y, x[:, :0]], 1), jnp.stack([x, y], 2), jnp.tile(x, (2, 1, 3))
        parts = jnp.split(x, [c // 2], 2), jnp.unstack(x, axis=1), x[::2, ::-1, 1:], x[-1, :, 0]
        counted = lax.broadcasted_iota("i4", (a, b, c), 1), jnp.triu(x), x.T.reshape(b, -1).T + 1
        return reshaped, joined, parts, counted, lax.pad(x, y[0, 0, 0], padding), x + y[:, :1]

    agree(function, values(random, a, b, c), values(random, a, b, c), rtol=0, atol=0)


def test_reductions(agree, random):
    def function(x):
        folds = [jnp.sum, jnp.prod, jnp.max, jnp.min]
        found = [fold(x, axes) for fold in folds for axes in (0, 2, (0, 2), None)]
        found += [fold(x > 0, 1) for fold in (jnp.any, jnp.all, jnp.sum, jnp.max, jnp.argmax)]
        found += [fold(x, axis) for fold in (jnp.argmax, jnp.argmin) for axis in (0, 2)]
        found += [fold(x.view("i4"), (1,)) for fold in (jnp.min, jnp.sum, lax.reduce_xor)]
        running = (lax.cumsum, lax.cumprod, lax.cummax, lax.cummin)
        return found, [f(x, 1, reverse) for f in running for reverse in (False, True)], x[:0].sum(0)

    agree(function, values(random, *shape_of(random, 3)))


def test_long_sums_are_as_accurate_as_a_tree(on_lanes):
    total, running = on_lanes(lambda x: (x.sum(), x.cumsum()), np.full((1, 300_000), 0.1, "f4"))
    np.testing.assert_allclose([total[0], running[0, -1]], 30_000, rtol=1e-6)


@pytest.mark.parametrize("shared", [(), (1,)])
def test_products(agree, random, shared):
    b, i, j, k = shape_of(random, 4)
    forms = ["bik,bkj->bij", "bik,bkj->ji", "bik,bkj->b", "bik,ckj->bicj", "bik,clj->bl"]
    y = values(random, b, k, j)

    def function(x, y):
        whole = jnp.einsum(forms[0], (x > 0).astype(int), (y < 0).astype(int))
        return [jnp.einsum(form, x, y) for form in forms], whole

    agree(function, values(random, b, i, k), y[0] if shared else y, shared=shared, atol=1e-4)


def with_gradients(function):
    def both(*arguments):
        result, pull_back = jax.vjp(function, *arguments)
        return result, pull_back(jnp.cos(jnp.arange(result.size)).reshape(result.shape))

    return both


@pytest.mark.parametrize("rank", [1, 2])
def test_convolutions_and_their_gradients(agree, random, rank):
    groups, inputs, outputs, examples = random.integers(1, 4, 4).tolist()
    strides, spread, dilation, extent = random.integers(1, [[3], [3], [3], [4]], (4, rank)).tolist()
    padding = random.integers(0, 3, (rank, 2)).tolist()
    names = [("NHC", "HIO", "NHC"), ("NHWC", "HWIO", "NHWC")][rank - 1]

    def convolve(x, kernel):
        return lax.conv_general_dilated(
            x, kernel, strides, padding, spread, dilation, names, groups
        )

    x = values(random, examples, *shape_of(random, rank, least=5), groups * inputs)
    kernel = values(random, *extent, inputs, groups * outputs)
    agree(with_gradients(convolve), x[:3], kernel[:3], atol=1e-4)


@pytest.mark.parametrize(("start", "fold"), [(-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add)])
def test_pooling_and_its_gradient(agree, random, start, fold):
    size, stride = random.integers(1, 4, (2, 2)).tolist()

    def pools(x):
        def pool(*window):
            return with_gradients(lambda x: lax.reduce_window(x, start, fold, *window))(x)

        odd = [pool((1, *size), (1, *stride), padding) for padding in ("SAME", "VALID")]
        return odd, pool((1, 2, 1), (1, 2, 1), "VALID")

    agree(pools, values(random, 2, 6, *shape_of(random, 1, least=3))[:3])


@pytest.mark.parametrize("shared", [(), (0,), (1,)])
def test_gathers_stay_inside_their_array(agree, random, shared):
    a, b = shape_of(random, 2, least=2)

    def function(x, rows, columns):
        taken = [x.at[rows].get(mode=mode) for mode in ("clip", "fill")]
        taken += [x.at[rows, columns].get(mode="fill", fill_value=7), (x > 0)[:, columns]]
        along = jnp.take_along_axis(x, jnp.resize(rows, (a, 2)), 1)
        sliced = lax.dynamic_slice(x, (rows[0], columns[0]), (a - 1, 2))
        return taken, along, sliced, x[rows.astype("u1")], x[rows.astype("u4")]

    arguments = [values(random, a, b), indices(random, a, 6), indices(random, b, 6)]
    arguments = [x[1] if place in shared else x for place, x in enumerate(arguments)]
    agree(function, *arguments, shared=shared, rtol=0, atol=0)


@pytest.mark.parametrize("shape", [(5, 4), (9, 14), (2**17, 9)])  # the last is prefetched
def test_each_lane_reads_its_own_rows_of_a_table(agree, shape):
    random = np.random.default_rng(0)

    def function(x, rows):
        taken = x.at[rows].get(mode="clip")
        return taken, (2 * taken).T, lax.dynamic_slice(x, (rows[0], rows[1]), (2, 4))

    rows = random.integers(-2, shape[0] + 2, (19, 7), np.int32)
    agree(function, random.normal(size=shape).astype("f4"), rows, shared=(0,), rtol=0, atol=0)


@pytest.mark.parametrize("shared", [(), (0, 1)])
def test_scatters_stay_inside_their_array(agree, random, shared):
    a, b = shape_of(random, 2, least=2)

    def function(x, rows, new):
        methods = ("add", "subtract", "multiply", "min", "max")
        changed = [
            getattr(x.at[rows], m)(new, mode=mode) for m in methods for mode in ("clip", "drop")
        ]
        pulled = jax.grad(lambda x: jnp.take_along_axis(x, jnp.resize(rows, (a, 2)), 1).sum())(x)
        placed = lax.dynamic_update_slice(x, new[:2, :1], (rows[0], rows[1]))
        return changed, pulled, placed, x.at[rows[0]].set(new[0]), x.at[:, rows[1]].add(1), x + 0

    arguments = [values(random, a, b), indices(random, a, 6), values(random, 6, b)]
    arguments = [x[1] if place in shared else x for place, x in enumerate(arguments)]
    agree(function, *arguments, shared=shared)


def test_a_false_promise_of_bounds_is_clamped(on_lanes, random):
    x, rows = values(random, 4, 3), indices(random, 4, 9)
    promise = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    taken, changed = on_lanes(
        lambda x, rows: (x.at[rows].get(**promise), x.at[rows + 4].set(9.0, **promise)),
        x,
        rows % 2**30,
    )
    clamped = np.minimum(rows % 2**30, 3)
    np.testing.assert_array_equal(taken, np.take_along_axis(x, clamped[..., None], 1))
    np.testing.assert_array_equal(changed, x)


def test_sorting(agree, random):
    def function(x, y):
        by_two = lax.sort((x > 0, y.astype(int), x), 0, num_keys=2)
        return jnp.sort(x), jnp.argsort(x, 0), by_two, lax.top_k(x, 2), jnp.median(x, 1)

    shape = (*shape_of(random, 1), int(random.integers(2, 40)))
    agree(function, values(random, *shape), values(random, *shape))


@pytest.mark.parametrize("generator", ["philox4x32", "threefry2x32"])
def test_random_numbers_are_the_same_draws(agree, generator):
    def function(seed):
        keys = jax.random.split(jax.random.key(seed, impl=generator), (2, 3))
        key = jax.random.fold_in(keys[1, seed % 3], 5)
        many = jax.vmap(jax.random.fold_in)(keys.T[jnp.array([2, 0]), 0], jnp.arange(2))
        whole = jax.random.randint(key, (7,), -3, 1000), jax.random.permutation(key, 37)
        real = jax.random.normal(key, (3, 5)), jax.random.truncated_normal(key, -2, 2, (9,))
        return jax.random.key_data(many), whole, real, jax.vmap(jax.random.bernoulli)(keys[0])

    agree(function, np.array([0, 1, 77, 2**32 - 1], np.uint32), rtol=3e-6, atol=3e-7)
