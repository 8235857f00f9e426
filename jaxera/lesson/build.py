"""Compiles a lab: a set of programs for each shape that its knobs can ask for."""

import itertools
from bisect import bisect_left
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxera.engine.member import Member, Recipe, State, instantiate_model_and_data
from jaxera.engine.planning.describe import digest, fields_of
from jaxera.engine.planning.grid import Setting, settle
from jaxera.engine.planning.groups import Group, form_groups
from jaxera.lesson.lab import Lab, View
from jaxera.lesson.programs import PageProgram, code_of, member_programs, names_of, program_of
from jaxera.stats.intervals import wilson_ends

_CHUNK = 25  # steps whose minibatches are drawn at once; the results do not depend on it


def build(lab: Lab) -> dict[str, Any]:
    """JSON for the page's workers."""
    with jax.enable_x64(False), ThreadPoolExecutor(1) as llvm:
        return _compile(lab, llvm)


def _compile(lab: Lab, llvm: ThreadPoolExecutor) -> dict[str, Any]:
    codes: dict[str, Future[str]] = {}

    def described(program: PageProgram) -> dict[str, Any]:
        name = digest(program.lowered.text)
        if name not in codes:  # LLVM works on another core while the next program is traced
            codes[name] = llvm.submit(code_of, program.lowered.text)
        return program.described() | {"code": name}

    shapes: list[dict[str, Any]] = []
    judged: dict[str, Any] = {}
    choices: dict[str, dict[str, Any]] = {}
    for group, arms in _groups(lab):
        programs = member_programs(group)
        programs["look"] = program_of(
            partial(_look, lab, group.recipe), **programs["start"].results, lane=np.int32(0)
        )
        names, leaves = names_of({"varying": group.varying}), jax.tree.leaves(group.varying)
        for row, (choice, arm) in enumerate(arms):
            inputs = {name: x[row].tolist() for name, x in zip(names, leaves, strict=True)}
            choices.setdefault(choice, {})[arm] = {"shape": len(shapes), "inputs": inputs}
            if arm == "main" or lab.paired:
                judged[arm] = programs["evaluate"].results
        shapes.append({name: described(program) for name, program in programs.items()})
    return {
        "shapes": shapes,
        "choices": choices,
        "judge": described(program_of(partial(_judge, lab), **judged)),
        "tally": described(program_of(_tally, true=np.float32(0), seeds=np.float32(0))),
        "codes": {name: code.result() for name, code in codes.items()},
    }


def _settings_of(lab: Lab) -> dict[tuple[str, str], Setting]:
    """By the positions of the shaping knobs, as "0,3,1", and the arm."""
    model, data, rate = (lab.setup[part] for part in ("model", "data", "learning_rate"))
    batch_size = lab.setup.get("batch_size")
    base = Setting(model, data, optax.adam, {"learning_rate": rate}, None, None, batch_size)
    settings = {}
    for stops in itertools.product(*(enumerate(knob.stops) for knob in lab.shaping)):
        values = {k.name: stop.value for k, (_, stop) in zip(lab.shaping, stops, strict=True)}
        for arm, axes in lab.arms(**values).items():
            settings[",".join(str(place) for place, _ in stops), arm] = settle(base, dict(axes))
    return settings


def _groups(lab: Lab) -> list[tuple[Group, list[tuple[str, str]]]]:
    """The engine pads widths and rows, so that most positions of the knobs share their programs."""
    settings, bands, found = _settings_of(lab), defaultdict(list), []
    for key, setting in settings.items():
        bands[bisect_left(lab.narrow, fields_of(setting.model)["hidden"])].append(key)
    for keys in bands.values():
        for group in form_groups([settings[key] for key in keys], "default", _CHUNK):
            found.append((group, [keys[index] for index in group.indices]))
    return found


def _look(lab: Lab, recipe: Recipe, member: Member, state: State, lane: jax.Array) -> Any:
    varying = member.varying
    model: Any
    model, data = instantiate_model_and_data(recipe, {}, varying)
    train = data.batch(*member.splits["train"])
    view = View(model, state.variables, train, varying.train_rows, varying.units, lane)
    return {"seen": lab.look(view)}


def _judge(lab: Lab, **arms: dict[str, Any]) -> dict[str, Any]:
    """A seed that diverged counts against the claim."""
    score = lab.score({name: arm["scores"] for name, arm in arms.items()})
    holds = finite = jnp.stack([arm["finite"] for arm in arms.values()]).all()
    if lab.goal.above is not None:
        holds &= score >= lab.goal.above
    if lab.goal.below is not None:
        holds &= score < lab.goal.below
    return {"judged": {"score": score, "holds": holds, "finite": finite}}


def _tally(true: jax.Array, seeds: jax.Array) -> dict[str, Any]:
    low, high = jnp.clip(jnp.stack(wilson_ends(true, seeds)), 0, 1)
    return {"tally": {"share": true / seeds, "low": low, "high": high}}
