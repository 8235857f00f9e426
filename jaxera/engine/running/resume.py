"""Trains whatever a sweep's folder still lacks, on one host or on several."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr

from jaxera.engine.backends.protocol import Plan
from jaxera.engine.planning.axes import columns_of
from jaxera.engine.planning.describe import describe, digest
from jaxera.engine.planning.groups import Group
from jaxera.engine.planning.timetable import Timetable
from jaxera.engine.results.dataset import Record, join_records
from jaxera.engine.results.layouts import trees_of
from jaxera.engine.results.store import block_name
from jaxera.engine.running import identity
from jaxera.engine.running.blocks import Job
from jaxera.engine.running.lengthening import at_saved_length
from jaxera.engine.running.replay import require_same_results
from jaxera.engine.running.schedule import await_blocks, cut_blocks, train_blocks
from jaxera.errors import InputError
from jaxera.storage import hosts, reproduction
from jaxera.storage.files import MANIFEST, read_manifest, write_json


def complete(
    job: Job,
    groups: Sequence[Group],
    plans: Sequence[Plan],
    settings: Mapping[str, Any],
    axes: dict[str, Any],
    asked_stops: list[int],
    sources: list[dict[str, str]],
) -> xr.Dataset:
    """`settings` describe what was asked for. Without a folder, everything is lacking."""
    folder, computed = job.store.folder, {**settings, **identity.computations_of(groups)}
    outline = _outline_of(axes, job, trees_of(groups), digest(computed)) | _facts_of(groups)
    # Saved plans are reused only on the same occasion: one must not overrule the kernel's check.
    implementations = [plan.implementation for plan in plans]
    occasion = digest(describe([job.seeds, implementations, job.devices[0].device_kind]))

    if folder is None and jax.process_count() > 1:
        raise InputError("a run over several hosts needs an output folder that they all share")
    held = identity.saved_settings(folder, "sweep", computed)
    with hosts.lead_folder(folder, "sweep", held) as manifest:
        with hosts.together(digest([settings, occasion])):
            done: list[Record] = []
            if folder and manifest:
                if job.store.has_results():
                    done = _take_over(job, groups, plans, manifest, computed, outline)
                if manifest.get("occasion") != occasion:
                    manifest |= {"occasion": occasion, "plans": plans}
                members = len(job.layouts) * len(job.seeds)
                manifest |= {"settings": computed, "outline": outline, "members": members}
                write_json(folder / MANIFEST, manifest | {"asked_stops": asked_stops})
                reproduction.record(folder, sources, job.seeds)
        with hosts.together():  # no host writes until all have read, so they cut the same blocks
            done, begun = (
                done if hosts.leads() else job.store.read_blocks(),
                job.store.read_progress(),
            )
            if folder:
                plans = [Plan(*plan) for plan in read_manifest(folder)["plans"]]

        pending = np.ones((len(job.layouts), len(job.seeds)), bool)
        for record in done:
            pending[record["setting"], np.searchsorted(job.seeds, record["seed"])] = False
        blocks = cut_blocks(groups, plans, job, pending, begun)
        done += train_blocks(blocks[jax.process_index() :: jax.process_count()], job)
        if jax.process_count() > 1:
            await_blocks(blocks, job)
            done = job.store.read_blocks()
        runs = join_records(done, outline)
        with hosts.together():
            if hosts.leads():
                job.store.finish(runs)
    return runs


def _take_over(
    job: Job,
    groups: Sequence[Group],
    plans: Sequence[Plan],
    manifest: Mapping[str, Any],
    settings: Mapping[str, Any],
    outline: Mapping[str, Any],
) -> list[Record]:
    """The finished blocks of a folder, which must hold this run or a shorter one."""
    folder = job.store.folder
    assert folder
    done, saved = job.store.read_blocks(), manifest["settings"]
    identity.require_same_settings(folder, saved, at_saved_length(settings, saved))
    timetable = Timetable.from_outline(manifest.get("outline", outline))
    longer, begun = timetable.stops != job.timetable.stops, job.store.read_progress()
    # Once the steps have grown, members that had finished are among those under way.
    _require_same_seeds(folder, done + begun * (folder / "shorter").exists(), job.seeds)
    as_saved = dataclasses.replace(job, timetable=timetable)
    _require_same_run(as_saved, groups, plans, done + begun, manifest, outline)
    if not longer:
        return done
    job.store.reopen(resumable=job.timetable.stops[: len(timetable.stops)] == timetable.stops)
    return []


def _require_same_run(
    job: Job,
    groups: Sequence[Group],
    plans: Sequence[Plan],
    saved: Sequence[Record],
    manifest: Mapping[str, Any],
    outline: Mapping[str, Any],
) -> None:
    """A group whose traced program is not among the saved must show that it trains the same."""
    folder = job.store.folder
    if _layouts_in(manifest.get("outline", outline)) != _layouts_in(outline):
        raise identity.another_run(folder, "its models have other weights by name, shape or type")
    # A checkpoint of seeds that are no longer asked for is never read.
    saved = [record for record in saved if np.isin(record["seed"], job.seeds).all()]
    starts_known = _require_same_start(job, saved)
    programs = manifest["settings"].get("programs", "").split()
    same_plans = bool(programs) and manifest.get("plans") == json.loads(json.dumps(plans))
    doubtful = [
        (group, plan)
        for group, plan in zip(groups, plans, strict=True)
        if not starts_known or identity.program_digest(group) not in programs
    ]
    for group, plan in doubtful:
        require_same_results(job, group, plan, saved, same_plans)
    # A checkpoint is ahead of its last record, and a replay cannot vouch for the steps between.
    unsure = {index for group, _ in doubtful if group.programs for index in group.indices}
    for record in saved:
        if unsure.intersection(record["setting"]):
            job.store.drop_checkpoint(block_name(record["setting"], record["seed"]))


def _require_same_start(job: Job, saved: Sequence[Record]) -> bool:
    """False for records that do not say which weights they started from, as in format 1."""
    known = True
    for record in saved:
        given = job.stages.digests(record["setting"], record["seed"])
        if given is not None and "start" not in record:
            known = False
        elif given is not None and (other := record["seed"][record["start"] != given]).size:
            reason = f"seed {other[0]} started from other weights, or had another mask"
            raise identity.another_run(job.store.folder, reason)
    return known


def _layouts_in(outline: Mapping[str, Any]) -> list[Any]:
    return [outline["layouts"][index] for index in outline["layout_of_setting"]]


def _outline_of(axes: dict[str, Any], job: Job, trees: list[Any], name: str) -> dict[str, Any]:
    """All that reading the blocks needs, so that a saved run opens without its code."""
    texts = [json.dumps(pair) for pair in zip(job.layouts, trees, strict=True)]
    distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    return {
        "axes": [[axis, list(labels)] for axis, labels in axes.items()],
        "columns": columns_of(axes),
        **job.timetable.outline(),
        **({"select": job.rule.metric} if job.rule else {}),
        "layouts": [json.loads(text)[0] for text in distinct],
        "trees": [json.loads(text)[1] for text in distinct],
        "layout_of_setting": [distinct[text] for text in texts],
        "identity": name,
    }


def _require_same_seeds(folder: Path, done: Sequence[Record], seeds: np.ndarray) -> None:
    """More seeds are welcome. Fewer would drop rows from the folder's tables."""
    trained = np.concatenate([seeds[:0], *(record["seed"] for record in done)])
    if not np.isin(trained, seeds).all():
        raise InputError(
            f"{folder} holds another run, of seeds {trained.min()} to {trained.max()}; "
            "ask for all of those or more, or choose a new output folder"
        )


def _facts_of(groups: Sequence[Group]) -> dict[str, Any]:
    """The entries of a folder's outline that `with_facts` reads."""
    scales = {name: x for group in groups for name, x in group.recipe.data.metric_scales.items()}
    sharing = [[group.indices.tolist(), group.sharing] for group in groups if group.sharing]
    return {"scales": describe(scales), "sharing": sharing}
