import pytest

from benchmarks import commands
from jaxera import InputError


def test_a_case_and_the_one_that_it_reads_are_timed(monkeypatch, capsys):
    cases = {
        "unasked": "1 / 0",
        "write": "import os; os.mkdir('out')",
        "read": "import os; os.stat('@write')",
    }
    monkeypatch.setattr(commands, "CASES", cases)
    commands.main(("read",))
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [name for name, *_ in rows] == ["write", "read"]
    assert all(float(figure) > 0 for _, *figures in rows for figure in figures)


def test_a_case_that_fails_is_not_timed(monkeypatch):
    monkeypatch.setattr(commands, "CASES", {"broken": "1 / 0"})
    with pytest.raises(InputError, match=r"(?s)broken failed.*ZeroDivisionError"):
        commands.main(("broken",))
