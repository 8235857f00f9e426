import dataclasses
import json

import numpy as np
import pytest

from benchmarks import show, sweep, with_jax
from benchmarks.networks import NETWORKS
from jaxera import InputError


@pytest.mark.parametrize(("name", "low", "high"), [("rings", 0, 0.1), ("embeddings", 0.9, 1.3)])
def test_every_peer_learns_its_task(name, low, high):
    with_torch = pytest.importorskip("benchmarks.with_torch")
    network = dataclasses.replace(NETWORKS[name], learning_rate=0.03)
    threads = with_torch.torch.get_num_threads()
    try:
        losses = [
            with_jax.vmapped(network, 2)(2),
            with_jax.vmapped(network, 2, tuned=True)(2),
            with_torch.batched(network, 2)(2),
            with_torch.looped(network)(2),
        ]
    finally:
        with_torch.torch.set_num_threads(threads)
        with_torch.torch.set_flush_denormal(False)
    assert low < min(losses) <= max(losses) < high
    if network.batch_size is None:  # nothing is random, so they take the very same steps
        np.testing.assert_allclose(losses[1:3], losses[0], rtol=0.02)


def test_a_run_prints_a_table_and_writes_its_files(tmp_path, capsys):
    sweep.Benchmark(("rings",), (1,), ("vmap",), seconds=0, out=tmp_path).run()
    ours, peer = json.loads((tmp_path / "sweep.json").read_text())["measurements"]
    assert ours["times_vmap"] == pytest.approx(ours[show.SPEED] / peer[show.SPEED])
    assert ours["timed_steps"] == 400
    assert "50 of 400 steps" in capsys.readouterr().out
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_peer_that_fails_is_shown():
    row = {"network": "rings", "members": 64, "contender": "batched", "error": "out of memory"}
    assert "failed: out of memory" in show.table([row])


def test_no_members_is_refused(tmp_path):
    with pytest.raises(InputError, match="members"):
        sweep.Benchmark(members=(0,), out=tmp_path).run()
