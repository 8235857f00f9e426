from typing import NamedTuple

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import jaxera
from jaxera import InputError, Rings, sweep
from jaxera.engine.results import trees
from jaxera.models.trees import is_weight
from tests.models import styles
from tests.models.styles import STYLES, network, run_in_own_library

DATA = Rings(points=100, test_points=200)
QUICK = {"steps": 200, "seeds": 2, "learning_rate": 0.03, "record": 1, "progress": False}


def loss_of(logits, labels):
    return optax.sigmoid_binary_cross_entropy(logits[:, 0], labels).mean()


@pytest.mark.parametrize("style", STYLES)
def test_arguments_are_axes_and_the_weights_run_in_their_own_library(style):
    runs = sweep(network(style), DATA, over={"width": [1, 12]}, **QUICK)
    assert (runs["test_accuracy"].sel(width=1) < 0.8).all()
    assert (runs["test_accuracy"].sel(width=12) > 0.85).all()
    x, y = jaxera.examples(DATA, 1, "test")
    logits = run_in_own_library(style, jaxera.variables(runs, width=12, seed=1), x, width=12)
    np.testing.assert_allclose(
        loss_of(logits, y), runs["test_loss"].sel(width=12, seed=1), rtol=1e-3
    )


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="lanes needs a CPU")
@pytest.mark.parametrize("style", STYLES)
def test_each_style_trains_alike_on_lanes_and_on_xla(style):
    lanes, xla = (
        sweep(network(style, norm=True), DATA, over={"rate": [0.1]}, implementation=name, **QUICK)
        for name in ("lanes", "xla")
    )
    assert (lanes["test_accuracy"] > 0.85).all()
    np.testing.assert_allclose(lanes["test_accuracy"], xla["test_accuracy"], atol=0.02)


@pytest.mark.parametrize("style", STYLES)
def test_dropout_runs_and_batch_statistics_move(style):
    runs = sweep(network(style, norm=True), DATA, over={"rate": [0.0, 0.9]}, snapshots=1, **QUICK)
    kept, dropped = runs["train_loss"].mean("seed").values
    assert kept < 0.25 < 0.3 < dropped
    first, last = runs["snapshots"].sel(rate=0.0, snapshot_seed=0).values
    assert (first != last).mean() > 0.8  # a quarter of the numbers or more are statistics
    x, y = jaxera.examples(DATA, 0, "test")
    logits = run_in_own_library(style, jaxera.variables(runs, rate=0.9, seed=0), x, norm=True)
    np.testing.assert_allclose(
        loss_of(logits, y), runs["test_loss"].sel(rate=0.9, seed=0), rtol=1e-3
    )


@pytest.mark.parametrize("style", STYLES)
def test_a_saved_run_gives_its_weights_back_and_starts_another(style, tmp_path, monkeypatch):
    runs = sweep(network(style), DATA, out=tmp_path, **QUICK)
    monkeypatch.setattr(trees, "_swept", {})  # as in a new process
    loaded, like = jaxera.load(tmp_path), None
    if style in ("nnx", "equinox"):
        with pytest.raises(InputError, match="like="):
            jaxera.variables(loaded, seed=0)

        def make(width):
            if style == "nnx":
                return styles.NNXNet(width, rngs=nnx.Rngs(9))
            return styles.equinox_net(width, key=jax.random.key(9))

        with pytest.raises(InputError, match=r"shape .* in `like`"):
            jaxera.variables(loaded, like=make(3), seed=0)
        like = make(16)
    x, y = jaxera.examples(DATA, 0, "test")
    logits = run_in_own_library(style, jaxera.variables(loaded, like=like, seed=0), x)
    np.testing.assert_allclose(loss_of(logits, y), runs["test_loss"].sel(seed=0), rtol=1e-3)
    later = sweep(network(style), DATA, start=loaded, **QUICK | {"steps": 1})
    np.testing.assert_allclose(later["test_loss_curve"].sel(step=0), runs["test_loss"], rtol=1e-5)


@pytest.mark.parametrize("style", STYLES)
def test_the_models_own_pytree_serves_as_a_start_and_as_a_mask(style):
    first = sweep(network(style, norm=True), DATA, **QUICK)
    trained = jaxera.variables(first)
    kept = jax.tree.map(lambda x: abs(x) > 0.3 if is_weight(x) else x, trained)
    over = {"mask": {"none": None, "large": kept}}
    later = sweep(network(style, norm=True), DATA, start=trained, over=over, **QUICK)
    began = later["test_loss_curve"].sel(step=0, mask="none")
    np.testing.assert_allclose(began, first["test_loss"], rtol=1e-5)
    zeros = later["weights"].sel(mask="large").values == 0
    assert zeros.mean() > 0.05
    assert (abs(first["weights"].values[zeros]) <= 0.3).all()


class Weights(NamedTuple):
    slope: jax.Array
    order: jax.Array
    squash: object


def test_parameters_may_be_any_pytree():
    def init(key, inputs):
        return {3: Weights(jax.random.normal(key, (2,)), jnp.array([1, 0]), jnp.tanh), 4: "text"}

    def apply(params, inputs):
        return params[3].squash(inputs[:, params[3].order] @ params[3].slope)

    runs = sweep((init, apply), DATA, **QUICK)
    trained = jaxera.variables(runs, seed=0)
    assert trained[3].order.tolist() == [1, 0]
    assert trained[4] == "text"
    x, y = jaxera.examples(DATA, 0)
    np.testing.assert_allclose(
        loss_of(apply(trained, x)[:, None], y), runs["train_loss"][0], rtol=1e-4
    )


def test_a_linen_parameter_may_be_a_list_of_tuples():
    class Listed(nn.Module):
        @nn.compact
        def __call__(self, x):
            [(weights, bias)] = self.param("all", lambda key: [(jnp.zeros(2), jnp.zeros(()))])
            return x**2 @ weights + bias

    runs = sweep(Listed(), DATA, **QUICK)
    assert (runs["test_accuracy"] > 0.9).all()
    x, y = jaxera.examples(DATA, 0, "test")
    accuracy = np.mean((Listed().apply(jaxera.variables(runs, seed=0), x) > 0) == y)
    np.testing.assert_allclose(accuracy, runs["test_accuracy"][0], rtol=1e-6)


def test_one_loss_and_metric_serve_other_styles():
    def loss(model, variables, batch, key):
        outputs, changed = jaxera.apply(model, variables, batch[0], key)
        return jnp.maximum(0, 1 - outputs[:, 0] * (2 * batch[1] - 1)), changed

    def metrics(model, variables, batch, key):
        return {"right": (model.apply(variables, batch[0])[:, 0] > 0) == batch[1]}

    mlp = jaxera.Equinox(eqx.nn.MLP, in_size=2, out_size=1, width_size=16, depth=1)
    models = {"equinox": mlp, "pair": network("pair")}
    runs = sweep(mlp, DATA, over={"model": models}, loss=loss, metrics=metrics, **QUICK)
    assert (runs["test_right"] > 0.9).all()


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        return nn.Dropout(0.9, deterministic=not train)(x)


@pytest.mark.parametrize("layer", [nn.Dropout(0.9), Block()], ids=["layer", "block"])
def test_dropout_runs_inside_sequential(layer):
    plain = [nn.Dense(16), nn.tanh, nn.Dense(1)]
    models = {
        "plain": nn.Sequential(plain),
        "dropped": nn.Sequential([*plain[:2], layer, plain[2]]),
    }
    runs = sweep(models["plain"], DATA, over={"model": models}, **QUICK)
    kept, dropped = runs["train_loss"].mean("seed").values
    assert kept < 0.25 < 0.3 < dropped


class Unreachable(nn.Module):
    @nn.compact
    def __call__(self, x, noisy=False):
        return nn.Dense(1)(nn.BatchNorm(use_running_average=not noisy, name="norm")(x))


class EquinoxUnreachable(eqx.Module):
    drop: eqx.nn.Dropout
    last: eqx.nn.Linear

    def __init__(self, key):
        self.drop, self.last = eqx.nn.Dropout(0.5), eqx.nn.Linear(2, 1, key=key)

    def __call__(self, x, noisy=False, key=None):
        return self.last(self.drop(x, key=key, inference=not noisy))


class NNXUnreachable(styles.NNXNet):
    def __call__(self, x, noisy=False):
        return self.last(self.drop(self.first(x), deterministic=not noisy))


def forgets_the_mode(model, variables, batch, key):
    return model.apply(variables, batch[0])[:, 0] ** 2


@pytest.mark.parametrize(
    ("make", "loss", "layer"),
    [
        (Unreachable, None, "norm"),
        (
            lambda: nn.Sequential([nn.Dropout(0.5, deterministic=True), nn.Dense(1)]),
            None,
            "layers_0",
        ),
        (lambda: styles.LinenNet(rate=0.5), forgets_the_mode, "Dropout_0"),
        (lambda: jaxera.Equinox(EquinoxUnreachable), None, "drop"),
        (lambda: jaxera.NNX(NNXUnreachable, rate=0.5), None, "drop"),
        (lambda: nnx.bridge.to_linen(styles.NNXNet, rate=0.5), None, "drop"),
    ],
)
def test_a_layer_that_never_gets_a_training_mode_is_named(make, loss, layer):
    with pytest.raises(InputError, match=f"the layer {layer} .*training mode"):
        sweep(make(), DATA, loss=loss, **QUICK)


def test_a_layer_may_be_declared_frozen():
    class Frozen(Unreachable):
        frozen = ("norm",)

    statistics = jaxera.variables(sweep(Frozen(), DATA, **QUICK))["batch_stats"]["norm"]
    assert (statistics["var"] == 1).all()


def test_a_built_model_is_refused_with_the_way_to_give_it():
    built = eqx.nn.Linear(2, 1, key=jax.random.key(0))
    with pytest.raises(InputError, match=r"jaxera.Equinox\(Linear, ...\)"):
        sweep(built, DATA, **QUICK)
    with pytest.raises(InputError, match="not an instance of Linear"):
        jaxera.Equinox(built)


def test_an_nnx_model_may_hold_a_bare_array():
    class Masked(nnx.Module):
        def __init__(self, rngs):
            self.mask, self.out = jnp.array([1.0, 0.0]) * jnp.ones(2), nnx.Linear(2, 1, rngs=rngs)

        def __call__(self, x):
            return self.out(x * self.mask)

    runs = sweep(jaxera.NNX(Masked), DATA, **QUICK)
    trained, (x, y) = jaxera.variables(runs, seed=0), jaxera.examples(DATA, 0, "test")
    assert trained.mask.tolist() == [1, 0]
    np.testing.assert_allclose(loss_of(trained(x), y), runs["test_loss"][0], rtol=1e-3)


class Variational(nn.Module):
    training: bool = True
    always: bool = False

    @nn.compact
    def __call__(self, x):
        hidden = nn.Dense(8)(x) + 1e-6 * jax.random.normal(self.make_rng("latent"), (len(x), 8))
        return nn.Dense(1)(nn.Dropout(0.5)(nn.relu(hidden), not (self.training or self.always)))


def test_a_switch_that_is_a_field_is_off_in_the_scores_and_a_sampling_model_gets_a_key():
    runs = sweep(Variational(), DATA, **QUICK)
    weights, (x, y) = jaxera.variables(runs, seed=0), jaxera.examples(DATA, 0, "test")
    logits = Variational(training=False).apply(weights, x, rngs={"latent": jax.random.key(1)})
    np.testing.assert_allclose(loss_of(logits, y), runs["test_loss"][0], rtol=1e-3)
    with pytest.raises(InputError, match="Dropout_0 never gets an evaluation mode"):
        sweep(Variational(always=True), DATA, **QUICK)
