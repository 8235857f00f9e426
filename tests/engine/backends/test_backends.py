"""Every back end, through `jaxera.sweep`."""

import dataclasses
import functools
import subprocess
import sys
import typing
from types import SimpleNamespace

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import jaxera
from jaxera.data.contract import Data
from jaxera.data.toys import Rings, Sentences, Sine
from jaxera.engine import member
from jaxera.engine.backends import Implementation, check, xla
from jaxera.engine.backends.choice import BACKENDS
from jaxera.engine.backends.lanes import backend as lanes
from jaxera.engine.backends.lanes.rules import table
from jaxera.engine.backends.protocol import Unsuitable
from jaxera.engine.backends.triton import adapter, launch
from jaxera.engine.backends.triton import backend as kernel
from jaxera.engine.results.weights import variables
from jaxera.models.mlp import MLP


@dataclasses.dataclass(frozen=True)
class Plane(Data):
    outputs: int = 1
    task = "regression"

    def splits(self, key):
        inputs = jax.random.normal(key, (12, 6))
        return {"train": (inputs, inputs[:, : self.outputs] - inputs[:, -1:])}


def sweep(model=None, data=None, **options):
    options = {"steps": 3, "seeds": 1, "learning_rate": 0.02, "record": 1} | options
    data = data or Rings(8, test_points=4)
    return jaxera.sweep(model or MLP(4), data, progress=False, **options)


@functools.cache
def by_hand(model, data, seed, steps, batch_size, **adam):
    """One unpadded model in a plain Optax loop. Only the random draws come from the engine."""
    data_key, model_key, step_key = member.seed_keys(seed)
    rows = jax.jit(lambda key: member.draw_splits(data, key))(data_key)["train"].rows
    model = model.clone(outputs=data.outputs)
    weights = jax.jit(model.init)(model_key, data.batch(rows, None)[0])
    optimizer = optax.adam(**adam)

    @jax.jit
    def step(weights, state, number):
        chosen = slice(None)
        if batch_size:
            key = jax.random.fold_in(step_key, number)
            chosen = member.draw_rows(key, batch_size, len(rows[0]))
        batch = data.batch(jax.tree.map(lambda x: x[chosen], rows), None)
        gradients = jax.grad(lambda w: data.loss(model, w, batch, None)[0].mean())(weights)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state

    state = optimizer.init(weights)
    for number in range(steps):
        weights, state = step(weights, state, number)
    return weights


@pytest.fixture(params=list(BACKENDS))
def implementation(request):
    if request.param == "triton":
        request.getfixturevalue("as_if_on_a_gpu")
    return request.param


@pytest.mark.parametrize(
    ("model", "data", "batch_size", "axis", "values"),
    [
        (MLP(), Rings(14, test_points=4), None, "hidden", [16, 3]),
        (MLP(8, depth=2), Rings(test_points=4), None, "points", [20, 5]),
        (MLP(2, activation="none"), Sentences(9), 10, "learning_rate", [0.005, 0.05]),
        (MLP(20, depth=2), Sine(test_points=4), 8, "points", [50, 10]),
        (MLP(0), Plane(), None, "b1", [0.5, 0.8]),
    ],
    ids=["rings", "depth", "embeddings", "generalisation", "regression"],
)
def test_a_member_equals_a_plain_loop(
    implementation, model, data, batch_size, axis, values, monkeypatch
):
    monkeypatch.setattr(adapter, "GATHERED_BYTES", 2000)  # two embedding steps to a launch
    adam = {"learning_rate": 0.02, "eps": 1e-5}
    options = {"batch_size": batch_size, "implementation": implementation, **adam}
    runs = sweep(model, data, steps=5, record=[2, 5], seeds=[7], over={axis: values}, **options)
    assert runs.attrs["implementation"] == implementation
    last = {axis: values[-1]}  # padded to the size of the first
    if axis == "hidden":
        model = model.clone(**last)
    elif axis == "points":
        data = dataclasses.replace(data, **last)
    else:
        adam |= last
    jax.tree.map(
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=2e-5),
        variables(runs, seed=7, **last),
        by_hand(model, data, 7, 5, batch_size, **adam),
    )


def test_epochs_a_start_and_selection_give_what_xla_gives(implementation):
    options = {"steps": None, "epochs": 3, "batch_size": 5, "record": 5, "select": "train_loss"}
    options |= {"start": variables(sweep(implementation="xla")), "precision": "highest"}
    if implementation != "triton":
        options["mask"] = jax.tree.map(lambda weights: weights > -0.5, options["start"])
    ours, theirs = (sweep(implementation=name, **options) for name in (implementation, "xla"))
    np.testing.assert_allclose(ours["weights"], theirs["weights"], atol=2e-5)


def test_other_draws_give_what_xla_gives(implementation):
    options = {"data_draw": 1, "weight_draw": 2, "batch_draw": 3, "batch_size": 5}
    ours, theirs = (sweep(implementation=name, **options) for name in (implementation, "xla"))
    np.testing.assert_allclose(ours["weights"], theirs["weights"], atol=2e-5)


def test_a_diverged_member_is_flagged_and_alone(implementation):
    rates = {"learning_rate": [0.02, 1e38]}
    runs = sweep(over=rates, implementation=implementation)
    assert runs["diverged"].values.ravel().tolist() == [False, True]


@pytest.mark.usefixtures("as_if_on_a_gpu")
class TestChoiceOnAGPU:
    @pytest.fixture
    def plant(self, monkeypatch):
        """Pass each launch's arrays and constants through a fault."""
        call = launch.call

        def plant(fault):
            monkeypatch.setattr(launch, "call", lambda a, c, warps: call(*fault(a, c), warps))

        return plant

    def test_auto_checks_the_kernel_once_and_uses_it(self, monkeypatch):
        assert sweep().attrs["implementation"] == "triton"
        monkeypatch.setattr(check, "_run", lambda *_: pytest.fail("checked again"))
        assert sweep(seeds=[5]).attrs["implementation"] == "triton"

    @pytest.mark.parametrize(
        "fault",
        [
            lambda arrays, constants: (arrays, constants | {"RELU": False}),
            lambda arrays, constants: ([*arrays[:5], arrays[5] * 1.01], constants),
            lambda arrays, constants: ([*arrays[:5], arrays[5].at[-1].set(np.nan)], constants),
        ],
        ids=["no activation", "gradients 1% too large", "one member is NaN"],
    )
    def test_a_wrong_kernel_gives_no_results(self, plant, fault, capsys):
        plant(fault)
        with pytest.raises(jaxera.InputError, match="differs from XLA"):
            sweep(implementation="triton")
        runs = sweep()
        assert "differs from XLA" in capsys.readouterr().err
        assert runs.identical(sweep(implementation="xla"))

    def test_a_kernel_wrong_only_at_tf32_gives_no_results(self, plant):
        plant(lambda arrays, constants: (arrays, constants | {"RELU": constants["DOT"] == "ieee"}))
        with pytest.raises(jaxera.InputError, match="at tf32"):
            sweep(data=Plane(), implementation="triton")
        assert sweep(data=Plane(), precision="highest").attrs["implementation"] == "triton"

    def test_a_saved_plan_does_not_overrule_the_check(self, plant, tmp_path):
        assert sweep(out=tmp_path).attrs["implementation"] == "triton"
        for block in tmp_path.glob("blocks/*"):
            block.unlink()
        check.passed.clear()
        xla._compile_once.cache_clear()
        plant(lambda arrays, constants: (arrays, constants | {"RELU": False}))
        assert sweep(out=tmp_path).attrs["implementation"] == "xla"

    def test_a_failure_to_compile_is_reported(self, plant, capsys):
        plant(lambda arrays, constants: 1 / 0)
        with pytest.raises(jaxera.InputError, match=r"failed to compile.*division by zero"):
            sweep(implementation="triton")
        assert sweep().attrs["implementation"] == "xla"
        assert "failed to compile" in capsys.readouterr().err

    @pytest.mark.parametrize(
        ("options", "reason"),
        [
            ({"model": nn.Dense(1)}, "only jaxera.MLP"),
            ({"model": MLP(4, activation="tanh")}, "no tanh"),
            ({"model": MLP(128, depth=2)}, "at most"),
            ({"data": Plane(outputs=2)}, "single output"),
            ({"optimizer": optax.adamw}, "only optax.adam"),
            ({"mask": {"layer_0": {"bias": np.ones(4)}}}, "no mask"),
            ({"nesterov": True}, "only optax.adam"),
            ({"learning_rate": optax.linear_schedule(0.1, 0, 3)}, "constant"),
        ],
    )
    def test_what_it_cannot_train_is_refused_by_name(self, options, reason):
        with pytest.raises(jaxera.InputError, match=reason):
            sweep(implementation="triton", **options)

    @pytest.mark.parametrize(
        "options", [{"optimizer": optax.sgd}, {"data": Rings(kernel.AUTO_BATCH + 1)}]
    )
    def test_auto_leaves_other_work_to_xla_quietly(self, options, capsys):
        assert sweep(**options).attrs["implementation"] == "xla"
        assert not capsys.readouterr().err


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="there is an accelerator")
def test_a_named_kernel_does_not_fall_back_on_a_cpu():
    with pytest.raises(jaxera.InputError, match="needs an NVIDIA GPU"):
        sweep(implementation="triton")


def test_only_recent_nvidia_gpus_qualify():
    def gpu(version, capability):
        client = SimpleNamespace(platform_version=f"PJRT C API\n{version}")
        return SimpleNamespace(
            platform="gpu", device_kind="it", client=client, compute_capability=capability
        )

    kernel.require_gpu(gpu("cuda 12090", "9.0"))
    for device in (gpu("cuda 12090", "7.5"), gpu("rocm 70000", "gfx942")):
        with pytest.raises(Unsuitable):
            kernel.require_gpu(device)


def test_importing_needs_no_triton():
    script = "import sys, jaxera.engine.backends.choice; sys.exit('triton' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_command_line_knows_every_back_end():
    assert set(typing.get_args(Implementation)) == {"auto", *BACKENDS}


class Gamma(nn.Module):
    @nn.compact
    def __call__(self, x):
        return jax.lax.lgamma(2 + nn.Dense(1)(x) ** 2)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="there is an accelerator")
class TestChoiceOnACPU:
    OWN = nn.Sequential([nn.Dense(5), nn.LayerNorm(), nn.tanh, nn.Dense(1)])

    @pytest.fixture(autouse=True)
    def fresh(self, monkeypatch):
        monkeypatch.setattr(check, "passed", set())
        yield
        lanes._compile_once.cache_clear()
        table._rule_for.cache_clear()

    def test_built_in_models_compile_nothing_with_xla(self):
        script = """
import jax, jaxera
events = []
jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
for data in (jaxera.Rings(), jaxera.Sentences(), jaxera.Sine()):
    runs = jaxera.sweep(jaxera.MLP(), data, steps=20, batch_size=8, learning_rate=0.01)
    assert runs.attrs["implementation"] == "lanes"
compiled = lambda: sum("backend_compile" in name for name in events)
assert not compiled(), compiled()
jax.jit(lambda x: x + 1)(1)
assert compiled()
"""
        subprocess.run([sys.executable, "-c", script], check=True)

    def test_a_users_model_is_checked_once_and_agrees(self, monkeypatch):
        runs = sweep(self.OWN, seeds=8)
        assert runs.attrs["implementation"] == "lanes"
        expected = sweep(self.OWN, seeds=8, implementation="xla")
        np.testing.assert_allclose(runs["test_loss"], expected["test_loss"], rtol=1e-4)
        monkeypatch.setattr(check, "_run", lambda *_: pytest.fail("checked again"))
        sweep(self.OWN, seeds=9)

    def test_a_gradient_that_is_all_rounding_is_no_fault(self):
        model = nn.Sequential([nn.Dense(4), nn.BatchNorm(), nn.tanh, nn.Dense(1)])
        runs = sweep(model, Rings(1000, test_points=4), seeds=8)
        assert runs.attrs["implementation"] == "lanes"

    def test_a_member_does_not_depend_on_its_lane_or_block(self):
        many, few = sweep(seeds=150), sweep(seeds=[3, 77, 149], implementation="lanes")
        assert few["test_loss"].equals(many["test_loss"].sel(seed=few["seed"]))

    @pytest.mark.parametrize(
        ("primitive", "wrong", "program"),
        [
            ("erf_inv", "erf", "start"),
            ("logistic", "tanh", "advance"),
            ("log1p", "expm1", "evaluate"),
        ],
    )
    def test_a_wrong_rule_gives_no_results(self, monkeypatch, capsys, primitive, wrong, program):
        monkeypatch.setitem(table.RULES, primitive, table.RULES[wrong])
        table._rule_for.cache_clear()
        ones = {"kernel_init": nn.initializers.ones}
        model = nn.Dense(1, **{} if program == "start" else ones)
        with pytest.raises(jaxera.InputError, match=f"differs from XLA .* `{program}`"):
            sweep(model, seeds=8, implementation="lanes")
        assert sweep(model, seeds=8).attrs["implementation"] == "xla"
        assert "differs from XLA" in capsys.readouterr().err

    def test_xla_starts_and_scores_where_it_must(self):
        def metrics(model, variables, batch, key):
            return {"norm": jax.numpy.linalg.matrix_norm(variables["params"]["kernel"], ord=2)}

        model = nn.Dense(1, kernel_init=nn.initializers.orthogonal())
        ours, theirs = (
            sweep(model, seeds=8, metrics=metrics, implementation=name) for name in ("lanes", "xla")
        )
        assert ours.attrs["implementation"] == "lanes"
        np.testing.assert_allclose(ours["test_norm_curve"], theirs["test_norm_curve"], rtol=1e-4)

    @pytest.mark.parametrize(
        ("model", "seeds", "steps", "expected"),
        [
            (MLP(4), 64, 10**7, "lanes"),
            (MLP(4), 1, 100, "lanes"),
            (MLP(4), 1, 10**7, "xla"),
            (nn.Dense(1), 1, 100, "xla"),  # its check would compile with XLA anyway
            (MLP(256, depth=2), 64, 100, "xla"),
        ],
    )
    def test_auto_leaves_large_models_and_long_lone_runs_to_xla(
        self, monkeypatch, model, seeds, steps, expected
    ):
        monkeypatch.setattr("jaxera.engine.sweep.complete", lambda job, groups, plans, *_: plans)
        (plan,) = sweep(model, seeds=seeds, steps=steps)
        assert plan.implementation == expected

    def test_a_missing_primitive_is_named_or_left_to_xla(self):
        with pytest.raises(jaxera.InputError, match=r"no rule for the primitive \w*gamma"):
            sweep(Gamma(), seeds=8, implementation="lanes")
        assert sweep(Gamma(), seeds=8).attrs["implementation"] == "xla"
