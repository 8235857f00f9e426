"""The map, on a random BERT and pairs whose hypothesis gives the label away."""

import shlex

import numpy as np
import pandas as pd
import pytest
from jax.flatten_util import ravel_pytree

import jaxera
from jaxera import nli
from jaxera.cli.main import main
from jaxera.nli.audit.rate_map import training
from jaxera.nli.audit.rate_map.together import Lane, split, trainer_of


def test_each_lane_ends_where_its_own_training_would(cued_pairs, small_bert):
    options = {"preset": "authors-tiny", "encoder": small_bert, "epochs": 1, "progress": False}
    options |= {"steps": 1, "dropout": 0.0}  # for a quicker compilation
    lanes = [Lane(0.001), Lane(0.01, alignment=0.5, scalars=False)]
    first, last = split(nli.train(cued_pairs, trainer=trainer_of(lanes), **options), lanes)
    alone = nli.train(cued_pairs, **options, **lanes[-1]._asdict())
    assert last.settings == alone.settings
    start = nli.pretrained(encoder=small_bert, head="plain").params

    def distance(one, other):
        return np.linalg.norm(ravel_pytree(one)[0] - ravel_pytree(other)[0])

    for part in ("encoder", "classifier"):
        moved = distance(alone.params[part], start[part])
        assert distance(last.params[part], alone.params[part]) < 0.02 * moved
        assert distance(first.params[part], alone.params[part]) > 0.3 * moved


def test_a_stopped_map_resumes_and_its_command_repeats_it(
    cued_pairs, small_bert, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(cued_pairs.parent)  # the recorded command is relative to this
    options = {"seeds": 1, "rates": [0.001], "epochs": 2, "encoder": small_bert, "progress": False}
    add, added = training.Scores.add, []

    def stop_once(scores, model, subject, measures):
        added.append(model)
        if len(added) == 5:
            raise KeyboardInterrupt
        add(scores, model, subject, measures)

    monkeypatch.setattr(training.Scores, "add", stop_once)
    with pytest.raises(KeyboardInterrupt):
        nli.map_swap(tmp_path, cued_pairs, **options)
    study = nli.map_swap(tmp_path, cued_pairs, **options)
    assert added.count("0.001-epoch-1") == 1

    table = pd.read_csv(tmp_path / "map.csv")
    cells = [[model, epoch] for model in ("0.001", "0.006", "no-scalars") for epoch in (1, 2)]
    assert table[["model", "epoch"]].values.tolist() == cells
    assert table["cosine"].nunique() == len(cells)
    assert (tmp_path / "figures" / "map-grid.png").exists()
    assert "map-grid" in jaxera.figures(tmp_path)

    score = next(tmp_path.glob("scores/0.001-epoch-1/0/geometry*"))
    score.rename(tmp_path / "lost")
    with pytest.raises(jaxera.InputError, match="lacks a score"):
        nli.map_swap(tmp_path, cued_pairs, **options)
    (tmp_path / "lost").rename(score)
    monkeypatch.setattr(training, "train", None)
    monkeypatch.setattr("jaxera.nli.audit.rate_map.run.write_page", lambda page, folder: None)
    main([*shlex.split(study["map"].command)[1:], "--out", str(tmp_path)])
    assert repr(study) in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "map.csv"), table)

    assert jaxera.merge([tmp_path], merged := tmp_path.with_suffix(".merged")) is None
    assert repr(nli.map_swap(merged, cued_pairs, **options)) == repr(study)  # and trains nothing
