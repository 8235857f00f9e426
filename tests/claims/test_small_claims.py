import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxera
from jaxera.claims import Activations, Depth, Embeddings, Generalisation
from jaxera.cli.main import main

COLUMNS = {
    "activations": {"seed", "hidden", "train_accuracy", "test_accuracy"},
    "depth": {"seed", "model", "train_accuracy", "test_accuracy"},
    "embeddings": {"seed", "dim", "neighbour_rate", "loss", "best_loss"},
    "generalisation": {"seed", "points", "train_loss", "test_loss", "test_accuracy"},
}
# Means from a separate implementation in PyTorch, on 512 seeds (128 for generalisation).
REFERENCE = [
    ("activations", "train_accuracy", [0.534, 0.741, 0.905, 0.972, 0.997, 0.998, 0.999]),
    ("activations", "test_accuracy", [0.505, 0.714, 0.886, 0.959, 0.987, 0.990, 0.991]),
    ("depth", "train_accuracy", [0.534, 0.534, 0.9995]),
    ("depth", "test_accuracy", [0.505, 0.505, 0.988]),
    ("embeddings", "best_loss", [1.073] * 4),
    ("generalisation", "train_loss", [0.0, 0.184, 0.342]),
    ("generalisation", "test_loss", [7.0, 0.865, 0.360]),
    ("generalisation", "test_accuracy", [0.738, 0.836, 0.887]),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("claims")
    main(["claims", "--seeds", "32", "--out", str(out)])
    return out


def test_the_figures_agree_with_the_reference(folder):
    study = jaxera.load(folder)
    for claim, metric, expected in REFERENCE:
        values = study[claim].results[metric].transpose(..., "seed").values
        error = values.std(1, ddof=1) / np.sqrt(32)
        assert (abs(values.mean(1) - expected) < 4 * error + 0.004).all(), (claim, metric)
    for name, columns in COLUMNS.items():
        table = pd.read_csv(folder / f"{name}.csv")
        assert columns <= set(table)
        assert len(table) == study[name].results["diverged"].size
    checks = json.loads((folder / "summary.json").read_text())["checks"]
    assert [check["verdict"] for check in checks] == [check.verdict for check in study.checks]
    assert {"claim", "statement", "estimate", "interval"} <= checks[0].keys()
    for check in study["depth"].checks + study["embeddings"].checks:
        assert check.verdict == "holds" or "for the median seed it holds" in check.evidence


def verdicts(claim):
    return [check.verdict for check in jaxera.verify(claim, seeds=8, progress=False).checks]


def test_the_interval_of_a_neighbour_rate_stays_between_0_and_1():
    first, last, *_ = jaxera.verify(Embeddings(dims=(2,)), seeds=8, progress=False).checks
    assert 0 <= first.interval[0] < last.interval[1] <= 1


def test_checks_fail_on_rings_that_a_line_separates():
    assert verdicts(Activations(offset=8.0, hidden=(2,)))[::2] == ["fails", "fails"]
    assert verdicts(Depth(offset=8.0))[1] == "fails"


def test_without_an_activation_no_width_is_claimed_to_be_enough():
    claim = Activations(hidden=(8,), activation="none", chance_margin=0.3, steps=50)
    assert verdicts(claim) == ["holds"] * 3


def test_a_study_from_before_a_field_existed_takes_more_seeds(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats" / "study-1", tmp_path / "old")
    finding = jaxera.load(folder)["activations"]
    assert "activation" not in finding.settings
    claim, seeds = finding.small_claim(), finding.results.sizes["seed"] + 1
    assert jaxera.verify(claim, seeds=seeds, out=folder, progress=False).checks[0].seeds == seeds
    with pytest.raises(jaxera.InputError, match="holds another run"):
        jaxera.verify(replace(claim, activation="tanh"), seeds=seeds, out=folder)


def test_checks_fail_without_training():
    assert verdicts(Embeddings(learning_rate=0.0, steps=5))[1:] == ["fails"] * 3
    untrained = verdicts(Generalisation(learning_rate=0.0, steps=5))
    assert [untrained[0], *untrained[-2:]] == ["fails"] * 3


def test_merged_claims_equal_one_run_and_the_command_reproduces_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    claim = Activations(hidden=(2, 3), steps=20, snapshots=4)
    jaxera.verify(claim, seeds=range(4), out="a")
    jaxera.verify(claim, seeds=range(4, 8), out="b")
    main(["merge", "a", "b", "--out", "merged"])
    main([*jaxera.load("merged")["activations"].command.split()[1:], "--out", "whole"])
    for name in ("activations.csv", "summary.json"):
        assert (tmp_path / "merged" / name).read_text() == (tmp_path / "whole" / name).read_text()
    (tmp_path / "whole" / "activations.nc").write_bytes(b"broken")
    with pytest.raises(jaxera.InputError, match=r"activations\.nc is damaged"):
        jaxera.load("whole")


@dataclass(frozen=True)
class Learns(jaxera.Claim):
    statement = "Training lowers the <b>loss</b>."

    def run(self, sweep):
        return sweep(jaxera.MLP(), jaxera.Rings(), steps=20, learning_rate=0.03)

    def checks(self, runs):
        fall = runs["train_loss_curve"].sel(step=0) - runs["train_loss"]
        yield jaxera.check_mean("It <i>falls</i>", fall, above=0, statistic="median")


def test_a_users_claim_gets_verdicts_and_a_report(tmp_path):
    study = jaxera.verify(Learns(), seeds=8, out=tmp_path)
    assert [(check.claim, check.verdict) for check in study.checks] == [("learns", "holds")]
    assert jaxera.load(tmp_path).checks == study.checks
    for page in (study._repr_html_(), (tmp_path / "report.html").read_text()):
        assert "It &lt;i&gt;falls" in page
