"""The whole audit, on a random BERT and pairs whose hypothesis gives the label away."""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import jaxera
from jaxera.cli.main import main
from jaxera.nli.audit import finetuned, frozen
from jaxera.nli.audit.run import CLAIMS
from jaxera.nli.data.sources import read_pairs
from tests.browsers import assert_reads_well
from tests.nli.conftest import cued_pairs, small_bert  # noqa: F401


@pytest.fixture(scope="module")
def options(cued_pairs, small_bert, tmp_path_factory):  # noqa: F811
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.chdir(tmp_path_factory.getbasetemp())  # the recorded command is relative to this
        yield {"data": cued_pairs, "encoder": small_bert, "learning_rate": 0.01, "progress": False}


@pytest.fixture(scope="module")
def audited(options, tmp_path_factory):
    out = tmp_path_factory.mktemp("audit")
    others = [options["data"] / "validation.csv"]
    return out, jaxera.audit(out=out, seeds=8, also_test=others, **options)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("jaxera.nli.audit.run.study_page", lambda study, claims: None)
    monkeypatch.setattr("jaxera.nli.audit.run.write_page", lambda page, folder: None)


def accuracy(study, claim="relation"):
    return study[claim].results["accuracy"].isel(test_set=0)


def test_every_claim_gets_a_verdict_a_scope_and_a_table(audited):
    out, study = audited
    checks = json.loads((out / "summary.json").read_text())["checks"]
    assert list(dict.fromkeys(check["claim"] for check in checks)) == list(CLAIMS)
    assert all(c.interval[0] <= c.estimate <= c.interval[1] for c in study.checks)
    for finding in study.findings:
        assert "frozen, trained on 600 pairs" in finding.scope
        assert ("none trains" in finding.scope) == (finding.name in ("alignment", "encoder"))
        assert finding.checks[-1].statement.endswith("validation.csv")
    assert "jax==" in study["swap"].results.attrs["versions"]
    assert len(pd.read_csv(out / "relation.csv")) == 2 * 4 * 8  # test sets, models, seeds
    drawn = {path.stem for path in (out / "figures").glob("*.png")}
    assert {"direction-fields", "fixed-point-paths", "swap-alpha-beta", "swap-confusion"} <= drawn


def test_the_page_opens_in_both_browsers(audited, visit, firefox):
    page = audited[0] / "report.html"
    assert_reads_well(page, visit, firefox)
    assert visit(page).locator(".conclusion:visible").count() == len(CLAIMS)
    assert visit(page).locator(".summary").inner_text() == audited[1]["swap"].summary != ""
    assert visit(page, "#lesson").locator(".summary:visible").count() == 0
    assert visit(page, "#lesson").locator(".badge:visible").count() == 0


def test_the_models_learn_the_cue(audited):
    assert accuracy(audited[1]).sel(condition="hypothesis alone").mean() > 0.6


def test_its_own_command_repeats_it_without_training(audited, monkeypatch, capsys, no_report):
    out, study = audited
    monkeypatch.setattr(frozen, "sweep", None)
    main([*shlex.split(study["swap"].command)[1:], "--out", str(out)])
    assert repr(study) in capsys.readouterr().out


def test_runs_of_other_seeds_merge(audited, options, tmp_path, no_report):
    for name, seeds in {"a": range(2), "b": range(2, 8)}.items():
        jaxera.audit("alignment", out=tmp_path / name, seeds=seeds, **options)
    jaxera.merge([tmp_path / "a", tmp_path / "b"], tmp_path / "all")
    study = jaxera.audit("alignment", out=tmp_path / "all", seeds=8, **options)
    whole = accuracy(audited[1], "alignment")
    np.testing.assert_allclose(accuracy(study, "alignment"), whole, atol=0.02)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"seeds": 3}, "also holds seed 3"),
        ({"epochs": 1}, "holds another run"),
        ({"update": "none"}, "no setting 'update'"),
        ({"preset": "authors"}, "add --finetune"),
        ({"steps": 0}, "steps must be"),
        ({"limit": 2}, "two or more premises"),
        ({"model": "somewhere"}, "its own encoder"),
    ],
)
def test_a_mistake_changes_nothing(audited, options, mistake, message):
    out = audited[0]
    before = (out / "study.json").stat().st_mtime_ns
    with pytest.raises(jaxera.InputError, match=message):
        jaxera.audit(out=out, **{"seeds": 8} | options | mistake)
    assert (out / "study.json").stat().st_mtime_ns == before


def test_finetuning_scores_the_best_epoch_and_its_model_can_be_audited(
    options, tmp_path, monkeypatch, no_report
):
    tuning = options | {"finetune": True, "seeds": 1, "epochs": 2, "batch_size": 128}
    test = read_pairs(options["data"])
    last, first = tmp_path / "last", tmp_path / "first"

    monkeypatch.setattr(finetuned, "best_epoch", lambda model: len(model.history["epochs"]))
    study = jaxera.audit("fixed-point", out=last, **tuning)
    model = last / "models" / "learned" / "0"
    expected = jaxera.nli.evaluate(model, test)["accuracy"]
    assert accuracy(study, "fixed-point").item() == pytest.approx(expected)
    assert "fine-tuned, trained on" in study["fixed-point"].scope

    saved = jaxera.audit("fixed-point", out=tmp_path / "saved", data=options["data"], model=model)
    assert accuracy(saved, "fixed-point").values == pytest.approx(expected)
    assert "one saved model" in saved["fixed-point"].scope

    monkeypatch.setattr(finetuned, "best_epoch", lambda model: 1)
    early = jaxera.audit("fixed-point", out=first, **tuning)
    assert early.checks[0].estimate != study.checks[0].estimate
    shutil.rmtree(first / "scores")
    assert jaxera.audit("fixed-point", out=first, **tuning).checks[0].estimate == (
        early.checks[0].estimate
    )
