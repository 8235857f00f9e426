import json

import numpy as np
import pandas as pd
import pytest

from jaxera.cli.sweep import Command
from jaxera.errors import InputError


@pytest.fixture
def file(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    frame["kind"] = np.where(frame["a"] * frame["b"] > 0, "same", "opposite")
    frame.to_csv(tmp_path / "signs.csv", index=False)
    return tmp_path / "signs.csv"


def test_from_a_file_to_a_ranking(file, tmp_path, capsys):
    out = tmp_path / "out"
    options = {
        "hidden": (0, 8),
        "learning_rate": (0.03,),
        "steps": 150,
        "seeds": 6,
        "first_seed": 3,
    }
    command = Command(file, "kind", out, **options)
    command.run()
    printed = capsys.readouterr()
    assert "200 rows, 2 inputs, binary" in printed.err
    assert [line.split()[0] for line in printed.out.splitlines()[:3]] == ["hidden", "8", "0"]

    table = pd.read_csv(out / "sweep.csv")
    scores = {f"{s}_{m}" for s in ("train", "validation", "test") for m in ("loss", "accuracy")}
    assert set(table) == {"seed", "hidden", "learning_rate", "diverged", *scores}
    assert sorted(table["seed"].unique()) == list(range(3, 9))
    assert json.loads((out / "summary.json").read_text())["checks"][0]["verdict"] == "holds"
    assert (out / "report.html").exists()

    saved = (out / "sweep.csv").read_bytes()
    file.write_text(file.read_text().replace("same", "opposite", 1))
    with pytest.raises(InputError, match="holds another run"):
        command.run()
    assert (out / "sweep.csv").read_bytes() == saved


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "knid"}, "there are a, b, kind"),
        ({"seeds": 0}, "--seeds"),
        ({"hidden": (-1,)}, "hidden"),
        ({"learning_rate": ()}, "learning_rate"),
        ({"test": 0.9}, "test"),
    ],
)
def test_a_mistake_writes_nothing(file, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        Command(**{"file": file, "target": "kind", "out": tmp_path / "out"} | options).run()
    assert not (tmp_path / "out").exists()
